//! Operators that read or change a shape, and move no data.

use super::prelude::*;
use crate::list::{IntoList, MapEach};

pub fn reshape(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let is_vector = |shape| graph.rank(shape) == 1 && graph.element(shape).is_integer();
    let wanted = if call.optional_input(1).is_some_and(is_vector) {
        call.ints(graph, 1)?
    } else {
        match &call.listed_option(0)?[..] {
            // Old converters wrote a scalar's shape as [0], or left the shape to the output tensor.
            [] | [0] => call.output_info(0)?.shape.iter().map(|&size| size.into()).into_list(),
            listed => listed.to_vec(),
        }
    };
    let dims = eval::resolve_dims(&wanted, graph.ty(x).count())?;
    graph.reshape(x, &dims)
}

pub fn expand_dims(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let axis = resolve_axis(call.int(graph, 1)?, graph.rank(x) + 1)?;
    graph.insert_unit_dims(x, &[axis])
}

pub fn squeeze(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let mut axes = resolve_axes(call.listed_option(0)?, graph.rank(x))?;
    if axes.is_empty() {
        axes.extend((0..graph.rank(x)).filter(|&axis| graph.dims(x)[axis] == 1));
    }
    graph.remove_unit_dims(x, &axes)
}

/// Sorted and without repeats.
pub fn resolve_axes(axes: Vec<i64>, rank: usize) -> Result<Vec<usize>> {
    let mut axes: Vec<_> =
        axes.into_iter().map(|axis| resolve_axis(axis, rank)).into_list::<Result<_>>()?;
    axes.sort_unstable();
    axes.dedup();
    Ok(axes)
}

pub fn shape(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let dims = graph.dims(call.input(0)?).iter().copied();
    Ok(graph.constant(Tensor::vector(call.index_element(0)?, dims)))
}

pub fn rank(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    Ok(graph.scalar(I32, graph.rank(call.input(0)?)))
}

/// The shape to which two shapes broadcast.
pub fn broadcast_args(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    let length = graph.ty(a).count().max(graph.ty(b).count());
    let [a, b] = [a, b].map_each(|shape| {
        let low = length - graph.ty(shape).count();
        graph.pad(shape, &[PadAxis { low, ..PadAxis::default() }], 1)
    });
    graph.formula([a?, b?], |[a, b]| a.binary(Eq, 1).select(b, a))
}

pub fn range(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let number = |index| {
        let tensor = call.constant(graph, index)?;
        ensure!(tensor.count() == 1, "its input {index} must be one number");
        Ok(tensor.get(0).float())
    };
    let (start, limit, delta) = (number(0)?, number(1)?, number(2)?);
    let element = graph.element(call.input(0)?);
    let count = match element {
        F32 => f64::from((limit - start) as f32 / delta as f32),
        _ => (limit - start) / delta,
    };
    ensure!(
        count >= 0.0 && count.is_finite(),
        "steps of {delta} do not lead from {start} to {limit}"
    );
    let steps = graph.iota(element, &[count.ceil() as usize], 0)?;
    graph.formula([steps], |[steps]| steps * delta + start)
}
