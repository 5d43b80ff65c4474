//! Operations that move elements without computing on them.

use super::{distinct_axes, one_for_each_axis, without_axes};
use crate::{
    Result,
    error::{bail, ensure},
    ir::*,
    limits,
    list::IntoList,
};

/// The dimensions of the result, whose elements have the type of the first operand, `x`.
pub(super) fn result_dims(op: &Op, x: &Type, others: &[&Type]) -> Result<Vec<usize>> {
    let dims = x.dims();
    Ok(match (op, others) {
        (Op::Reshape(to), []) => {
            let reshaped = Type::new(x.element, to.clone());
            reshaped.check_size()?;
            ensure!(reshaped.count() == x.count(), "{to:?} has another number of elements");
            to.clone()
        }
        (Op::Transpose(permutation), []) => {
            one_for_each_axis(permutation.len(), dims)?;
            distinct_axes(permutation, dims.len())?;
            permutation.iter().map(|&axis| dims[axis]).into_list()
        }
        (Op::Broadcast(to), []) => {
            let fits = broadcast_dims(dims, to).as_ref() == Some(to);
            ensure!(fits, "it does not broadcast to {to:?}");
            to.clone()
        }
        (Op::Slice(axes), []) => {
            one_for_each_axis(axes.len(), dims)?;
            axes.iter().zip(dims).map(|(axis, &size)| slice(axis, size)).into_list::<Result<_>>()?
        }
        (Op::Reverse(axes), []) => distinct_axes(axes, dims.len()).map(|()| dims.to_vec())?,
        (Op::Pad(axes), [value]) => pad(axes, x, value)?,
        (&Op::Concatenate(axis), _) => concatenate(axis, x, others)?,
        (&Op::Gather { axis, batch }, [indices]) => gather(axis, batch, dims, indices)?,
        (&Op::Scatter(combine), [indices, updates]) => scatter(combine, x, indices, updates)?,
        (Op::DynamicSlice(sizes), starts) => block(dims, sizes, starts).map(|()| sizes.clone())?,
        (Op::DynamicUpdateSlice, [update, starts @ ..]) => {
            ensure!(update.element == x.element, "the element types differ");
            block(dims, update.dims(), starts).map(|()| dims.to_vec())?
        }
        _ => bail!("wrong number of operands"),
    })
}

fn slice(&SliceAxis { start, size, stride }: &SliceAxis, available: usize) -> Result<usize> {
    ensure!((1..=limits::TENSOR_BYTES).contains(&stride), "a stride of {stride} is out of range");
    let span = if size == 0 { 0 } else { (size - 1).saturating_mul(stride).saturating_add(1) };
    ensure!(
        start.saturating_add(span) <= available,
        "{size} elements from {start}, {stride} apart, run past a dimension of {available}"
    );
    Ok(size)
}

fn pad(axes: &[PadAxis], x: &Type, value: &Type) -> Result<Vec<usize>> {
    one_for_each_axis(axes.len(), x.dims())?;
    ensure!(value.is_scalar() && value.element == x.element, "it pads with a scalar {}", x.element);
    let padded = |(&PadAxis { low, high, interior }, &size): (&PadAxis, &usize)| {
        // The result's own limit would not catch `interior` along an axis of one cell.
        let widest = low.max(high).max(interior);
        ensure!(widest <= limits::TENSOR_BYTES, "a padding of {widest} cells is out of range");
        Ok(size.saturating_sub(1).saturating_mul(interior).saturating_add(low + size + high))
    };
    axes.iter().zip(x.dims()).map(padded).into_list()
}

fn concatenate(axis: usize, first: &Type, others: &[&Type]) -> Result<Vec<usize>> {
    let across = without_axes(first.dims(), &[axis])?;
    let mut dims = first.dims().to_vec();
    for other in others {
        let alike =
            other.element == first.element && without_axes(other.dims(), &[axis])? == across;
        ensure!(alike, "the operands differ other than along axis {axis}");
        dims[axis] += other.dims()[axis];
    }
    Ok(dims)
}

fn gather(axis: usize, batch: usize, dims: &[usize], indices: &Type) -> Result<Vec<usize>> {
    distinct_axes(&[axis], dims.len())?;
    ensure!(indices.element.is_integer(), "indices must be integers");
    ensure!(dims[axis] > 0 || indices.count() == 0, "there is nothing to pick from");
    ensure!(
        batch <= axis && indices.dims().get(..batch) == Some(&dims[..batch]),
        "the first {batch} dimensions do not pair up"
    );
    Ok([&dims[..axis], &indices.dims()[batch..], &dims[axis + 1..]].concat())
}

fn scatter(
    combine: Option<BinaryOp>,
    x: &Type,
    indices: &Type,
    updates: &Type,
) -> Result<Vec<usize>> {
    let (&[count], [_, row @ ..]) = (indices.dims(), x.dims()) else {
        bail!("it takes a tensor with rows, and a vector of indices")
    };
    ensure!(indices.element.is_integer(), "indices must be integers");
    let expected = Type::new(x.element, [&[count], row].concat());
    ensure!(*updates == expected, "the updates must be {expected}");
    ensure!(
        combine.is_none_or(|op| op.accepts(x.element) && !op.is_comparison()),
        "it cannot combine them"
    );
    Ok(x.dims().to_vec())
}

fn block(dims: &[usize], sizes: &[usize], starts: &[&Type]) -> Result<()> {
    let fits = sizes.len() == dims.len() && sizes.iter().zip(dims).all(|(size, dim)| size <= dim);
    ensure!(fits, "a block of {sizes:?} does not fit");
    let is_index = |start: &&Type| start.is_scalar() && start.element.is_integer();
    ensure!(
        starts.len() == dims.len() && starts.iter().all(is_index),
        "it takes one scalar integer an axis"
    );
    Ok(())
}
