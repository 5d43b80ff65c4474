//! Matrix products with constant weights become convolutions, which the tuned kernels run.

use super::{Rewriter, algebra::as_binary, axes::*};
use crate::{
    ir::*,
    list::{IntoList, MapEach},
};

/// A `dot` with one constant side and no batch → a dense layer, for floats and for widened bytes.
pub(super) fn dot_into_dense(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (weights, x) = r.split_operands(value, |x| r.facts(x).fixed.is_some())?;
    let Op::Dot(axes) = r.op(value).clone() else {
        return None;
    };
    let (element, dims) = (r.element(value), r.dims(value).to_vec());
    if dims[..axes.batch[0].len()].iter().any(|&size| size != 1) {
        return None;
    }
    let side = usize::from(weights != r.operands(value)[0]);
    let ((x, zero_point), weights) = match element {
        ElementType::I32 => (as_bytes(r, x)?, narrowed(r, weights)?),
        _ if element.is_float() && r.is_constant(weights) => ((x, 0), weights),
        _ => return None,
    };
    // Terms are summed in the order of the axes of `x`, so that only the weights are rearranged.
    let order = order_of(&axes.contracting[1 - side]);
    let (x, rows, depth) = as_rows(r, x, &axes, 1 - side, &order)?;
    let (weights, units, _) = as_rows(r, weights, &axes, side, &order)?;
    let operands = [
        r.reshape(x, &[1, rows, 1, depth])?,
        r.reshape(weights, &[units, 1, 1, depth])?,
        r.constant(Tensor::filled(element, &[units], 0).ok()?)?,
    ];
    let dense = Conv { window: [WindowAxis::UNIT; 2], groups: 1, zero_point };
    let mut sums = r.emit(Op::Conv(dense), &operands)?;
    if side == 0 {
        sums = r.transpose(sums, &[0, 3, 2, 1])?;
    }
    r.reshape(sums, &dims)
}

/// One `side` of a product with its contracted axes last, in the given `order`; its number of rows;
/// and their length.
fn as_rows(
    r: &mut Rewriter,
    operand: Value,
    axes: &DotAxes,
    side: usize,
    order: &[usize],
) -> Option<(Value, usize, usize)> {
    let free = axes.free(side, r.rank(operand));
    let summed = permuted(&axes.contracting[side], order);
    let [rows, depth] =
        [&free, &summed].map_each(|axes| permuted(r.dims(operand), axes).iter().product());
    let permutation = [&axes.batch[side][..], &free, &summed].concat();
    Some((r.transpose(operand, &permutation)?, rows, depth))
}

/// The `i8` tensor and the zero point whose difference is `value`, perhaps reshaped and transposed.
fn as_bytes(r: &mut Rewriter, value: Value) -> Option<(Value, i32)> {
    let (mut centred, mut moves) = (value, Vec::new());
    while matches!(r.op(centred), Op::Reshape(_) | Op::Transpose(_)) {
        moves.push(centred);
        centred = r.operands(centred)[0];
    }
    let (wide, zero_point) = match as_binary(r, centred) {
        Some((BinaryOp::Sub, wide, number)) => (wide, r.as_scalar(number)?.int()),
        Some((BinaryOp::Add, wide, number)) => (wide, -r.as_scalar(number)?.int()),
        _ => (centred, 0),
    };
    let zero_point = i8::try_from(zero_point).ok()?;
    matches!(r.op(wide), Op::Convert(_)).then_some(())?;
    let bytes = r.find_operand(wide, |x| r.element(x) == ElementType::I8)?;
    let moved = moves.iter().rev().try_fold(bytes, |x, &step| r.reapply(step, &[x]))?;
    Some((moved, zero_point.into()))
}

/// `weights` as a constant of `i8`, if each fits.
fn narrowed(r: &mut Rewriter, weights: Value) -> Option<Value> {
    let stored = r.facts(weights).fixed?.stored;
    (r.ty(weights).count() <= stored).then_some(())?;
    r.spend(r.ty(weights).count() as u64)?;
    let wide = r.evaluate(weights)?.ints();
    let bytes = wide.iter().map(|&w| Some(i8::try_from(w).ok()? as u8));
    let bytes: Vec<_> = bytes.into_list::<Option<_>>()?;
    r.constant(Tensor::from_bytes(ElementType::I8, r.dims(weights), &bytes).ok()?)
}
