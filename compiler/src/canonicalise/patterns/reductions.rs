//! Folds and windows that are plain reductions.

use super::{Rewriter, axes::permuted, reshapes::reshaped};
use crate::{
    ir::{BinaryOp::*, *},
    list::{IntoList, MapEach},
};

/// A reduction of one element → that element. A float sum stays, because it turns −0.0 into 0.0.
pub(super) fn reduce_of_unit_axes(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = r.operands(value)[0];
    let is_float_sum = matches!(r.op(value), Op::Reduce { op: Add, .. }) && r.element(x).is_float();
    (r.ty(x).count() == r.ty(value).count() && !is_float_sum).then(|| r.reshape_like(x, value))?
}

/// `reduce(reshape(x))` → `reshape(reduce(x))`, where the reshape only adds or removes ones.
pub(super) fn reduce_above_reshape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&Op::Reduce { op, ref axes }, &[terms]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let x = reshaped(r, terms)?;
    let [theirs, ours] = [terms, x].map_each(|it| {
        let long = (0..r.rank(it)).filter(|&axis| r.dims(it)[axis] != 1);
        long.into_list::<Vec<_>>()
    });
    (permuted(r.dims(terms), &theirs) == permuted(r.dims(x), &ours)).then_some(())?;
    let pairs = theirs.iter().zip(ours);
    let axes = pairs.filter(|(axis, _)| axes.contains(axis)).map(|(_, axis)| axis).into_list();
    let total = r.emit(Op::Reduce { op, axes }, &[x])?;
    r.reshape_like(total, value)
}

/// A fold whose body is one reducing operation → `reduce`, then that operation on the initial value.
pub(super) fn fold_into_reduce(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let (Op::Fold { axes, body }, &[x, initial]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let (step, element) = (body.results[0], r.element(value));
    let (&Op::Binary(op), &[a, b]) = (body.op(step), body.operands(step)) else {
        return None;
    };
    let starts_plainly =
        r.as_constant(initial) == Some(&Tensor::scalar(element, op.identity(element)?));
    // Floats neither associate nor, between 0.0 and −0.0, commute under `min` and `max`.
    let commutes = !element.is_float() || matches!(op, Add | Mul);
    let associates = !element.is_float() || matches!(op, Min | Max);
    let in_order = body.parameters() == [a, b] || (commutes && body.parameters() == [b, a]);
    if !in_order || !(starts_plainly || associates) {
        return None;
    }
    let axes = axes.clone();
    let total = r.emit(Op::Reduce { op, axes }, &[x])?;
    match starts_plainly {
        true => Some(vec![total]),
        false => r.emit_all(Op::Binary(op), &[initial, total]),
    }
}

/// A window that covers some axes whole, without padding, and leaves the others alone → `reduce`.
pub(super) fn window_into_reduce(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&Op::ReduceWindow { op, ref window }, &[x]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let mut axes = Vec::new();
    for (axis, (slide, &size)) in window.iter().zip(r.dims(x)).enumerate() {
        match (slide.low, slide.high, slide.size) {
            (0, 0, 1) if r.dims(value)[axis] == size => {}
            (0, 0, taps) if taps == size => axes.push(axis),
            _ => return None,
        }
    }
    let (element, cells) = (r.element(x), r.ty(x).count() / r.ty(value).count());
    let (step, wide) = op.step(element);
    let terms = r.emit(Op::Convert(wide), &[x])?;
    let mut total = r.emit(Op::Reduce { op: step, axes }, &[terms])?;
    if op == WindowOp::Mean {
        let divide = if wide.is_float() { Div } else { DivRounded };
        total = r.binary_with(divide, total, cells.into())?;
    }
    let total = r.emit(Op::Convert(element), &[total])?;
    r.reshape_like(total, value)
}
