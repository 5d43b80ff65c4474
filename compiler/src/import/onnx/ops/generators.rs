//! Operators that make a tensor from attributes and shapes.

use super::prelude::*;
use crate::list::MapEach;

/// The bias of a layer that has none.
pub(crate) fn zeros(g: &mut Graph, element: ElementType, count: usize) -> Result<Value> {
    Ok(g.constant(Tensor::filled(element, &[count], 0)?))
}

pub(crate) fn constant(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let tensor = if let Some(tensor) = c.tensor("value")? {
        tensor.clone()
    } else if let Some(ints) = c.ints("value_ints") {
        Tensor::vector(I64, ints.iter().copied())
    } else if let Some(floats) = c.floats("value_floats") {
        Tensor::vector(F32, floats.iter().copied())
    } else if c.ints("value_int").is_some() {
        Tensor::scalar(I64, c.required_int("value_int")?)
    } else if c.floats("value_float").is_some() {
        Tensor::scalar(F32, c.float("value_float", 0.0)?)
    } else {
        return Err(unsupported("a constant that is not dense and numeric"));
    };
    Ok(g.constant(tensor))
}

pub(crate) fn constant_of_shape(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let dims = c.dims(g, 0)?;
    let value =
        c.tensor("value")?.map_or(Ok(Tensor::scalar(F32, 0)), |value| value.reshape(&[]))?;
    g.fill(value.element(), &dims, value.get(0))
}

pub(crate) fn shape(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let dims = g.dims(c.input(0)?);
    let rank = dims.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (bound(c.int("start", 0)?), bound(c.int("end", rank)?));
    let sizes = Tensor::vector(I64, dims[start..end.max(start)].iter().copied());
    Ok(g.constant(sizes))
}

pub(crate) fn size(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    Ok(g.scalar(I64, g.ty(c.input(0)?).count()))
}

pub(crate) fn range(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let element = g.element(c.input(0)?);
    let [start, limit, step] = [0, 1, 2].map_each(|index| c.constant(g, index)?.reshape(&[]));
    let (start, limit, step) = (start?.get(0), limit?.get(0), step?.get(0));
    ensure!(step.float() != 0.0, "its step is 0");
    let is_finite = [start, limit, step].iter().all(|number| number.float().is_finite());
    ensure!(is_finite, "its start, limit and step must be finite");
    let span = match (limit, start) {
        (Scalar::Int(limit), Scalar::Int(start)) => (limit - start) as f64,
        _ => limit.float() - start.float(),
    };
    let count = size_of((span / step.float()).ceil().max(0.0) as i64)?;
    let steps = g.iota(element, &[count], 0)?;
    let offsets = g.binary_with(Mul, steps, step)?;
    g.binary_with(Add, offsets, start)
}

/// How far each cell of a matrix, in the last two of `dims`, lies above the main diagonal.
fn diagonals(g: &mut Graph, dims: &[usize]) -> Result<Value> {
    let &[.., rows, columns] = dims else { bail!("it takes a matrix, not the shape {dims:?}") };
    let (row, column) = (g.iota(I32, &[rows, 1], 0)?, g.iota(I32, &[columns], 0)?);
    g.binary(Sub, column, row)
}

pub(crate) fn eye_like(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let ty = g.ty(c.input(0)?).clone();
    ensure!(ty.dims().len() == 2, "it takes a matrix, not {ty}");
    let diagonals = diagonals(g, ty.dims())?;
    let is_one = g.binary_with(Eq, diagonals, c.int("k", 0)? as f64)?;
    g.convert(is_one, c.element("dtype")?.unwrap_or(ty.element))
}

pub(crate) fn trilu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let x = c.input(0)?;
    let ty = g.ty(x).clone();
    let diagonals = diagonals(g, ty.dims())?;
    // As a float, the bound saturates to `i32`.
    let bound = c.single(g, "k", 1)?.unwrap_or(0) as f64;
    let kept = g.binary_with(if c.flag("upper", true)? { Ge } else { Le }, diagonals, bound)?;
    let zero = g.scalar(ty.element, 0);
    g.select(kept, x, zero)
}
