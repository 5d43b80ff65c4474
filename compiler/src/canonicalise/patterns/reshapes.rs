//! Reshapes cost nothing, but hide a producer from its reader.

use super::{Rewriter, axes::*};
use crate::{ir::*, list::IntoList};

/// What `value` reshapes, if it is a reshape.
pub(super) fn reshaped(r: &Rewriter, value: Value) -> Option<Value> {
    matches!(r.op(value), Op::Reshape(_)).then(|| r.operands(value)[0])
}

pub(super) fn beneath_reshapes(r: &Rewriter, value: Value) -> Value {
    reshaped(r, value).unwrap_or(value)
}

/// `reshape(reshape(x))` → `reshape(x)`.
pub(super) fn merge_reshapes(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = reshaped(r, r.operands(value)[0])?;
    r.reshape_like(x, value)
}

/// `f(reshape(x), y)` → `reshape(f(x, reshape(y)))`, so that `f` can be the epilogue of `x`.
///
/// It applies if `y` needs no reshape of its own, or if `x` follows a convolution and `y` does not.
pub(super) fn lift_above_reshape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let inputs = r.operands(value).to_vec();
    let mut sources = inputs.iter().filter_map(|&x| reshaped(r, x));
    let shapes = sources.find_map(|source| input_shapes(r, value, &inputs, source))?;
    let lift = |(&x, dims): (&Value, Vec<usize>)| r.reshape(x, &dims);
    let lifted: Vec<_> = inputs.iter().zip(shapes).map(lift).into_list::<Option<_>>()?;
    let result = r.reapply(value, &lifted)?;
    r.reshape_like(result, value)
}

/// The shape that each input takes if `value` is computed in the shape of `source`, if that pays.
fn input_shapes(
    r: &Rewriter,
    value: Value,
    inputs: &[Value],
    source: Value,
) -> Option<Vec<Vec<usize>>> {
    let is_whole = |x: Value| r.ty(x).count() == r.ty(value).count();
    is_whole(source).then_some(())?;
    let gains_a_conv =
        r.facts(source).on_conv && !inputs.iter().any(|&x| is_whole(x) && r.facts(x).on_conv);
    let shape = |&x: &Value| {
        let dims = operand_after_reshape(r.dims(x), r.dims(value), r.dims(source))?;
        let needed = without_leading_ones(&dims);
        match reshaped(r, x) {
            Some(own) if without_leading_ones(r.dims(own)) == needed => Some(r.dims(own).to_vec()),
            _ if r.is_constant(x) || r.rank(x) == 0 => Some(needed.to_vec()),
            _ => gains_a_conv.then_some(dims),
        }
    };
    inputs.iter().map(shape).into_list()
}
