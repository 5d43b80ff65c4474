//! Elementwise operations broadcast by themselves, so nothing need be repeated for them.

use super::{Rewriter, axes::*};
use crate::{ir::*, list::IntoList};

/// What `value` repeats, if it is a broadcast.
fn repeated(r: &Rewriter, value: Value) -> Option<Value> {
    matches!(r.op(value), Op::Broadcast(_)).then(|| r.operands(value)[0])
}

/// `f(broadcast(x), y)` → `f(x, y)`, and then a broadcast if that is smaller.
/// A reshape that only puts ones in front is a broadcast too.
pub(super) fn drop_broadcasts(r: &mut Rewriter, value: Value) -> Option<Value> {
    let beneath = |r: &Rewriter, x: Value| match r.op(x) {
        Op::Transpose(_) => repeated(r, r.operands(x)[0]),
        Op::Reshape(dims) if r.ty(x).count() < r.ty(value).count() => {
            let own = r.operands(x)[0];
            (dims.len() > r.rank(own) && dims.ends_with(r.dims(own))).then_some(own)
        }
        _ => repeated(r, x),
    };
    r.find_operand(value, |x| beneath(r, x).is_some())?;
    let mut operands = r.operands(value).to_vec();
    for operand in &mut operands {
        *operand = match (beneath(r, *operand), r.op(*operand)) {
            (Some(x), Op::Transpose(permutation)) => transposed(r, x, &permutation.clone())?,
            (x, _) => x.unwrap_or(*operand),
        };
    }
    let smaller = r.reapply(value, &operands)?;
    r.spread_like(smaller, value)
}

/// Transposes `x` as if it had as many axes as `permutation`.
pub(super) fn transposed(r: &mut Rewriter, x: Value, permutation: &[usize]) -> Option<Value> {
    if r.rank(x) == 0 {
        return Some(x);
    }
    let x = r.reshape(x, &with_rank(r.dims(x), permutation.len()))?;
    r.transpose(x, permutation)
}

/// A constant operand with one value everywhere → a scalar. Any other loses its leading ones.
pub(super) fn shrink_constants(r: &mut Rewriter, value: Value) -> Option<Value> {
    // Multipliers and shifts stay in pairs, whichever of them happens to be uniform.
    let is_paired = matches!(r.op(value), Op::Requantize(_));
    let shrunk = |r: &Rewriter, x: Value| {
        let tensor = r.as_constant(x).filter(|_| r.rank(x) > 0)?;
        match tensor.splat() {
            Some(_) if !is_paired => tensor.pick(&[], [0]).ok(),
            _ if r.dims(x)[0] == 1 => tensor.reshape(without_leading_ones(r.dims(x))).ok(),
            _ => None,
        }
    };
    r.find_operand(value, |x| shrunk(r, x).is_some())?;
    let mut operands = r.operands(value).to_vec();
    for operand in &mut operands {
        if let Some(tensor) = shrunk(r, *operand) {
            *operand = r.constant(tensor)?;
        }
    }
    let smaller = r.reapply(value, &operands)?;
    r.spread_like(smaller, value)
}

/// Two broadcasts → one, and one that repeats nothing → a reshape.
pub(super) fn merge_broadcasts(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = r.operands(value)[0];
    match r.ty(x).count() == r.ty(value).count() {
        true => r.reshape_like(x, value),
        false => r.spread_like(repeated(r, x)?, value),
    }
}

/// `reshape(broadcast(x))` → `broadcast(reshape(x))`, unless it mixes repeated axes with others.
pub(super) fn reshape_of_broadcast(r: &mut Rewriter, value: Value) -> Option<Value> {
    let wide = r.operands(value)[0];
    let x = repeated(r, wide)?;
    let dims = operand_after_reshape(r.dims(x), r.dims(wide), r.dims(value))?;
    let x = r.reshape(x, without_leading_ones(&dims))?;
    r.spread_like(x, value)
}

/// `transpose(broadcast(x))` → `broadcast(reshape(x))`, where the elements of `x` keep their order.
pub(super) fn transpose_of_broadcast(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = repeated(r, r.operands(value)[0])?;
    let Op::Transpose(permutation) = r.op(value) else {
        return None;
    };
    let dims = with_rank(r.dims(x), permutation.len());
    moves_nothing(&dims, permutation).then_some(())?;
    let x = r.reshape(x, without_leading_ones(&permuted(&dims, permutation)))?;
    r.spread_like(x, value)
}

/// `slice(broadcast(x))` → `broadcast(slice(x))`.
pub(super) fn slice_of_broadcast(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = repeated(r, r.operands(value)[0])?;
    let Op::Slice(axes) = r.op(value) else {
        return None;
    };
    let own = |(&axis, &size): (&SliceAxis, &usize)| match size {
        1 => super::movement::whole(1),
        _ => axis,
    };
    let axes = axes[axes.len() - r.rank(x)..].iter().zip(r.dims(x));
    let x = r.emit(Op::Slice(axes.map(own).into_list()), &[x])?;
    r.spread_like(x, value)
}
