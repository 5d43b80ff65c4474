//! Transposes sink towards the outputs until they meet and cancel.
//!
//! A channels-first network arrives with each convolution between two transposes. The second one
//! travels through whatever follows, and is undone by the first one of the next convolution.

use super::{Rewriter, axes::*, broadcasts::transposed, reshapes::reshaped};
use crate::{ir::*, list::IntoList};

/// What `value` transposes, and how, if it is a transpose.
pub(super) fn as_transpose(r: &Rewriter, value: Value) -> Option<(Value, Vec<usize>)> {
    match r.op(value) {
        Op::Transpose(permutation) => Some((r.operands(value)[0], permutation.clone())),
        _ => None,
    }
}

/// `transpose(transpose(x))` → `transpose(x)`, or `x`.
pub(super) fn merge_transposes(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (inner, second) = as_transpose(r, value)?;
    let (x, first) = as_transpose(r, inner)?;
    r.transpose(x, &permuted(&first, &second))
}

/// A transpose that only moves axes of size 1 → a reshape.
pub(super) fn transpose_of_unit_axes(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, permutation) = as_transpose(r, value)?;
    moves_nothing(r.dims(x), &permutation).then(|| r.reshape_like(x, value))?
}

/// `transpose(reshape(transpose(x)))` → `reshape(transpose(x))`, where the reshape only merges axes.
pub(super) fn merge_across_reshape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (merged, permutation) = as_transpose(r, value)?;
    let inner = reshaped(r, merged).filter(|&inner| as_transpose(r, inner).is_some())?;
    let destinations = order_of(&permutation);
    let keys: Vec<_> = (runs_of(r.dims(merged), r.dims(inner))?.into_iter())
        .map(|run| run.map_or(0, |axis| destinations[axis]))
        .into_list();
    let moved = r.transpose(inner, &order_of(&keys))?;
    r.reshape_like(moved, value)
}

/// `reshape(transpose(x))` → `transpose(reshape(x))`, unless it merges axes that are apart in `x`.
pub(super) fn sink_through_reshape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, permutation) = as_transpose(r, r.operands(value)[0])?;
    let (source, dims) = (r.dims(x), r.dims(value).to_vec());
    // Each run of axes that stay neighbours: its elements, and its last axis in `x`.
    let (mut runs, mut ends) = (Vec::new(), Vec::<usize>::new());
    for axis in permutation.into_iter().filter(|&axis| source[axis] != 1) {
        let follows =
            |end: usize| end < axis && source[end + 1..axis].iter().all(|&size| size == 1);
        match runs.last_mut().zip(ends.last_mut()) {
            Some((run, end)) if follows(*end) => (*run, *end) = (*run * source[axis], axis),
            _ => {
                runs.push(source[axis]);
                ends.push(axis);
            }
        }
    }
    let keys: Vec<_> = (runs_of(&runs, &dims)?.into_iter())
        .map(|run| run.map_or(0, |run| ends[run] + 1))
        .into_list();
    let order = order_of(&keys);
    let x = r.reshape(x, &permuted(&dims, &order))?;
    r.transpose(x, &order_of(&order))
}

/// The permutation of one of `inputs` that is worth undoing on them all, and them with it undone.
///
/// It is worth it if no input gains a transpose, or if it restores the order of a convolution that
/// no other input is already in.
fn untransposed(
    r: &mut Rewriter,
    inputs: &[Value],
    rank: usize,
) -> Option<(Vec<usize>, Vec<Value>)> {
    let pays = |(source, permutation): &(Value, Vec<usize>)| {
        let inverse = order_of(permutation);
        let is_free = |x: Value| match as_transpose(r, x) {
            Some((own, first)) if first.len() == rank => {
                moves_nothing(r.dims(own), &permuted(&first, &inverse))
            }
            _ => r.is_constant(x) || moves_nothing(&with_rank(r.dims(x), rank), &inverse),
        };
        let gives_way = |x: Value| r.facts(*source).conv_order && !r.facts(x).conv_order;
        permutation.len() == rank && inputs.iter().all(|&x| is_free(x) || gives_way(x))
    };
    let mut candidates = inputs.iter().filter_map(|&x| as_transpose(r, x));
    let (_, permutation) = candidates.find(pays)?;
    let inverse = order_of(&permutation);
    let inputs = inputs.iter().map(|&x| transposed(r, x, &inverse));
    Some((permutation, inputs.into_list::<Option<_>>()?))
}

/// `f(transpose(x), y)` → `transpose(f(x, transpose⁻¹(y)))`.
pub(super) fn sink_through_elementwise(r: &mut Rewriter, value: Value) -> Option<Value> {
    let operands = r.operands(value).to_vec();
    let (permutation, operands) = untransposed(r, &operands, r.rank(value))?;
    let result = r.reapply(value, &operands)?;
    r.transpose(result, &permutation)
}

/// `concatenate(transpose(x), y)` → `transpose(concatenate(x, transpose⁻¹(y)))`.
pub(super) fn sink_through_concatenate(r: &mut Rewriter, value: Value) -> Option<Value> {
    let &Op::Concatenate(axis) = r.op(value) else {
        return None;
    };
    let parts = r.operands(value).to_vec();
    let (permutation, parts) = untransposed(r, &parts, r.rank(value))?;
    let result = r.emit(Op::Concatenate(permutation[axis]), &parts)?;
    r.transpose(result, &permutation)
}

/// `move(transpose(x))` → `transpose(move(x))`, for a slice, pad, reverse, gather or broadcast.
pub(super) fn sink_through_movement(r: &mut Rewriter, value: Value) -> Option<Value> {
    let mut operands = r.operands(value).to_vec();
    let (x, mut permutation) = as_transpose(r, operands[0])?;
    let inverse = order_of(&permutation);
    let op = match *r.op(value) {
        Op::Slice(ref axes) => Op::Slice(permuted(axes, &inverse)),
        Op::Pad(ref axes) => Op::Pad(permuted(axes, &inverse)),
        Op::Reverse(ref axes) => Op::Reverse(permuted(&permutation, axes)),
        Op::Broadcast(ref dims) if dims.len() == inverse.len() => {
            Op::Broadcast(permuted(dims, &inverse))
        }
        Op::Gather { axis, batch: 0 } => {
            // The axes of the indices take the place of the one that they pick along.
            let source_axis = permutation[axis];
            permutation.splice(axis..=axis, vec![source_axis; r.rank(operands[1])]);
            permutation = ranks_of(&permutation);
            Op::Gather { axis: source_axis, batch: 0 }
        }
        _ => return None,
    };
    operands[0] = x;
    let result = r.emit(op, &operands)?;
    r.transpose(result, &permutation)
}

/// Whether terms that were combined along `axes` of `x`, in that order, give the same in the
/// order of `x` itself.
fn combines_alike(r: &Rewriter, x: Value, axes: &[usize]) -> bool {
    !r.element(x).is_float() || moves_nothing(r.dims(x), axes)
}

/// `reduce(transpose(x))` → `transpose(reduce(x))`.
pub(super) fn sink_through_reduce(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, mut permutation) = as_transpose(r, r.operands(value)[0])?;
    let &Op::Reduce { op, ref axes } = r.op(value) else {
        return None;
    };
    let mut axes = permuted(&permutation, axes);
    combines_alike(r, x, &axes).then_some(())?;
    permutation.retain(|axis| !axes.contains(axis));
    axes.sort_unstable();
    let result = r.emit(Op::Reduce { op, axes }, &[x])?;
    r.transpose(result, &ranks_of(&permutation))
}

/// `layer(transpose(x))` → `transpose(layer(x))`, for a composite that works along some axes.
pub(super) fn sink_through_composite(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, mut permutation) = as_transpose(r, *r.operands(value).first()?)?;
    let Op::Composite(layer) = r.op(value) else {
        return None;
    };
    let (Reach::Rows(axes) | Reach::Reduces(axes)) = layer.reach() else {
        return None;
    };
    let (axes, moved) = (permuted(&permutation, axes), layer.with_axes(|axis| permutation[axis]));
    combines_alike(r, x, &axes).then_some(())?;
    if let Reach::Reduces(_) = layer.reach() {
        permutation.retain(|axis| !axes.contains(axis));
    }
    let result = r.emit(moved, &[x])?;
    r.transpose(result, &ranks_of(&permutation))
}

/// `reduce_window(transpose(x))` → `transpose(reduce_window(x))`, unless only the first has its
/// channels last, as the kernels want.
pub(super) fn sink_through_window(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, permutation) = as_transpose(r, r.operands(value)[0])?;
    let &Op::ReduceWindow { op, ref window } = r.op(value) else {
        return None;
    };
    let sliding = (0..window.len()).filter(|&axis| window[axis].size > 1);
    let sliding: Vec<_> = sliding.map(|axis| permutation[axis]).into_list();
    let moved = permuted(window, &order_of(&permutation));
    let has_channels_last = |window: &[WindowAxis]| window.last() == Some(&WindowAxis::UNIT);
    if (has_channels_last(window) && !has_channels_last(&moved)) || !combines_alike(r, x, &sliding)
    {
        return None;
    }
    let result = r.emit(Op::ReduceWindow { op, window: moved }, &[x])?;
    r.transpose(result, &permutation)
}
