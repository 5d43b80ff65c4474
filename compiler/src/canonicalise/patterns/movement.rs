//! Slices, concatenations and their kin, where they move less than they seem to.

use super::Rewriter;
use crate::{ir::*, list::IntoList};

/// Operands in a merged concatenation. Without a bound, appending one at a time is quadratic.
const MOST_PARTS: usize = 64;

pub(super) fn whole(size: usize) -> SliceAxis {
    SliceAxis { start: 0, size, stride: 1 }
}

/// An operation that leaves its operand as it is → that operand.
pub(super) fn no_movement(r: &mut Rewriter, value: Value) -> Option<Value> {
    let operands = r.operands(value);
    let x = match r.op(value) {
        Op::Gather { .. } => return None,
        Op::Reverse(axes) if axes.iter().any(|&axis| r.dims(value)[axis] > 1) => return None,
        Op::DynamicUpdateSlice => operands[1],
        _ => operands[0],
    };
    (r.dims(x) == r.dims(value)).then_some(x)
}

/// `reverse(reverse(x))` → `reverse(x)` along the axes that only one of them names.
pub(super) fn merge_reverses(r: &mut Rewriter, value: Value) -> Option<Value> {
    let inner = r.operands(value)[0];
    let (Op::Reverse(first), Op::Reverse(second)) = (r.op(inner), r.op(value)) else {
        return None;
    };
    let axes = (0..r.rank(value)).filter(|axis| first.contains(axis) != second.contains(axis));
    r.emit(Op::Reverse(axes.into_list()), &[r.operands(inner)[0]])
}

/// `slice(slice(x))` → `slice(x)`.
pub(super) fn merge_slices(r: &mut Rewriter, value: Value) -> Option<Value> {
    let inner = r.operands(value)[0];
    let (Op::Slice(first), Op::Slice(second)) = (r.op(inner), r.op(value)) else {
        return None;
    };
    let compose = |(first, second): (&SliceAxis, &SliceAxis)| SliceAxis {
        start: first.start + second.start * first.stride,
        size: second.size,
        stride: match second.size {
            1 => 1,
            _ => first.stride * second.stride,
        },
    };
    let axes = first.iter().zip(second).map(compose).into_list();
    r.emit(Op::Slice(axes), &[r.operands(inner)[0]])
}

/// A slice that lies within one part of a concatenation, or inside padding → a slice of that part.
/// A conversion between the two comes last.
pub(super) fn slice_of_part(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (Op::Slice(axes), &[sliced]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let is_converted = matches!(r.op(sliced), Op::Convert(_));
    let joined = if is_converted { r.operands(sliced)[0] } else { sliced };
    let within = |axis: SliceAxis, offset: usize, size: usize| {
        let start = axis.start.checked_sub(offset)?;
        (start + (axis.size - 1) * axis.stride < size).then_some(SliceAxis { start, ..axis })
    };
    let (mut axes, mut part) = (axes.clone(), *r.operands(joined).first()?);
    match r.op(joined) {
        &Op::Concatenate(along) => {
            let mut end = 0;
            (part, axes[along]) = r.operands(joined).iter().find_map(|&part| {
                let size = r.dims(part)[along];
                end += size;
                Some((part, within(axes[along], end - size, size)?))
            })?;
            // A state that moves along is updated in place, unless its old rows are read later.
            let is_of_state = |&x: &Value| matches!(r.op(x), Op::State { .. });
            if matches!(r.op(part), Op::Slice(_)) && r.operands(part).iter().any(is_of_state) {
                return None;
            }
        }
        Op::Pad(padding) if padding.iter().all(|axis| axis.interior == 0) => {
            for (index, axis) in axes.iter_mut().enumerate() {
                *axis = within(*axis, padding[index].low, r.dims(part)[index])?;
            }
        }
        _ => return None,
    }
    let slice = r.emit(Op::Slice(axes), &[part])?;
    if is_converted { r.reapply(sliced, &[slice]) } else { Some(slice) }
}

/// A concatenation of concatenations along one axis → one.
pub(super) fn merge_concatenations(r: &mut Rewriter, value: Value) -> Option<Value> {
    let mut parts = Vec::new();
    for &part in r.operands(value) {
        match r.op(part) == r.op(value) && r.has_one_reader(part) {
            true => parts.extend(r.operands(part)),
            false => parts.push(part),
        }
    }
    (r.operands(value).len() + 1..=MOST_PARTS)
        .contains(&parts.len())
        .then(|| r.reapply(value, &parts))?
}

/// A dynamic slice at constant starts, or a gather at evenly rising constant indices → a slice.
pub(super) fn known_positions(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&x, positions) = r.operands(value).split_first()?;
    let mut axes: Vec<_> = r.dims(x).iter().map(|&size| whole(size)).into_list();
    let clamped = |index: Scalar, last: usize| index.int().clamp(0, last as i128) as usize;
    match *r.op(value) {
        Op::DynamicSlice(ref sizes) => {
            for ((axis, &size), &start) in axes.iter_mut().zip(sizes).zip(positions) {
                if size < axis.size {
                    axis.start = clamped(r.as_scalar(start)?, axis.size - size);
                    axis.size = size;
                }
            }
        }
        Op::Gather { axis, batch: 0 } => {
            let indices = r.as_constant(positions[0])?;
            let index = |number| clamped(indices.get(number), r.dims(x)[axis] - 1);
            let (start, size) = (index(0), indices.count());
            let stride = match size {
                1 => 1,
                _ => index(1).checked_sub(start).filter(|&stride| stride > 0)?,
            };
            (0..size).all(|number| index(number) == start + number * stride).then_some(())?;
            axes[axis] = SliceAxis { start, size, stride };
        }
        _ => return None,
    }
    let slice = r.emit(Op::Slice(axes), &[x])?;
    r.reshape_like(slice, value)
}
