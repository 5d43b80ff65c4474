//! Explicit padding becomes the padding of the window that reads it, which is never stored.

use super::{Rewriter, algebra::as_binary, axes::permuted};
use crate::{
    ir::*,
    list::{IntoList, MapEach},
};

/// The cells around `value` and the constant that fills them, if it is a pad without interior
/// cells, perhaps seen through transposes and reshapes that keep the padded axes whole.
fn padding_of(r: &Rewriter, value: Value) -> Option<(Vec<PadAxis>, Scalar)> {
    let operands = r.operands(value);
    match r.op(value) {
        Op::Pad(axes) if axes.iter().all(|axis| axis.interior == 0) => {
            Some((axes.clone(), r.as_scalar(operands[1])?))
        }
        Op::Transpose(permutation) if !matches!(r.op(operands[0]), Op::Transpose(_)) => {
            let (axes, fill) = padding_of(r, operands[0])?;
            Some((permuted(&axes, permutation), fill))
        }
        Op::Reshape(dims) if matches!(r.op(operands[0]), Op::Pad(_)) => {
            let (source, fill) = padding_of(r, operands[0])?;
            let mut axes = vec![PadAxis::default(); dims.len()];
            let (from, to) = (r.dims(operands[0]), strides(dims));
            for (index, stride) in strides(from).into_iter().enumerate() {
                if source[index] != PadAxis::default() {
                    let same = |&axis: &usize| (dims[axis], to[axis]) == (from[index], stride);
                    axes[(0..dims.len()).find(same)?] = source[index];
                }
            }
            Some((axes, fill))
        }
        _ => None,
    }
}

/// `value` without the padding that [`padding_of`] finds.
fn unpadded(r: &mut Rewriter, value: Value) -> Option<Value> {
    let operand = r.operands(value)[0];
    match r.op(value) {
        Op::Pad(_) => Some(operand),
        Op::Reshape(dims) => {
            let inner = |(axis, size): (PadAxis, &usize)| size - axis.low - axis.high;
            let (axes, _) = padding_of(r, value)?;
            let dims: Vec<_> = axes.into_iter().zip(dims).map(inner).into_list();
            let x = unpadded(r, operand)?;
            r.reshape(x, &dims)
        }
        _ => {
            let x = unpadded(r, operand)?;
            r.reapply(value, &[x])
        }
    }
}

fn widened(window: WindowAxis, padding: PadAxis) -> WindowAxis {
    WindowAxis { low: window.low + padding.low, high: window.high + padding.high, ..window }
}

/// `conv(pad(x, zero_point))` → `conv(x)`. Such cells add nothing, provided that weights are finite.
pub(super) fn pad_into_conv(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&Op::Conv(conv), &[padded, filter, bias]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let (axes, fill) = padding_of(r, padded)?;
    if fill.float() != f64::from(conv.zero_point) || [axes[0], axes[3]] != [PadAxis::default(); 2] {
        return None;
    }
    if r.element(filter).is_float() {
        let mut weights = r.as_constant(filter)?.scalars();
        weights.all(|w| w.float().is_finite()).then_some(())?;
    }
    let window = [0, 1].map_each(|axis| widened(conv.window[axis], axes[axis + 1]));
    let x = unpadded(r, padded)?;
    r.emit(Op::Conv(Conv { window, ..conv }), &[x, filter, bias])
}

/// `reduce_window(pad(x))` → `reduce_window(x)`, where the padding is the operation's identity, or
/// where it can never be the maximum of a window.
pub(super) fn pad_into_window(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&Op::ReduceWindow { op, ref window }, &[padded]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    let (axes, fill) = padding_of(r, padded).filter(|_| op != WindowOp::Mean)?;
    let window: Vec<_> =
        window.iter().zip(axes).map(|(&window, padding)| widened(window, padding)).into_list();
    let element = r.element(value);
    let x = unpadded(r, padded)?;
    let sees_a_cell = |axis: usize| window[axis].always_sees_input(r.dims(x)[axis]);
    let is_identity = op.step(element).0.identity(element) == Some(fill);
    let never_wins = op == WindowOp::Max && is_at_least(r, x, fill);
    (is_identity || (never_wins && (0..window.len()).all(sees_a_cell)))
        .then(|| r.emit(Op::ReduceWindow { op, window }, &[x]))?
}

/// Whether no element of `x` is below `bound`. For floats, that takes a ReLU at that very bound.
fn is_at_least(r: &Rewriter, mut x: Value, bound: Scalar) -> bool {
    if let Scalar::Int(bound) = bound {
        return r.interval(x).low >= bound;
    }
    while matches!(r.op(x), Op::Reshape(_) | Op::Transpose(_)) {
        x = r.operands(x)[0];
    }
    let bound = Tensor::scalar(r.element(x), bound);
    matches!(as_binary(r, x), Some((BinaryOp::Max, _, floor)) if r.as_constant(floor) == Some(&bound))
}
