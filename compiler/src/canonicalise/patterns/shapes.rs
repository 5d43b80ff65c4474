//! Shapes that are known become constants.

use super::Rewriter;
use crate::{eval, ir::*, list::IntoList};

fn shape_constant(r: &mut Rewriter, width: ElementType, x: Value) -> Option<Value> {
    let shape = Tensor::vector(width, r.dims(x).iter().copied());
    r.constant(shape)
}

/// `shape(x)` → a constant, for a static `x`.
pub(super) fn static_shape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let x = r.find_operand(value, |x| r.ty(x).is_static())?;
    shape_constant(r, r.element(value), x)
}

/// The static operands of a `shape_n` give constants, and the others stay in a smaller one.
pub(super) fn static_shape_n_operands(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    r.find_operand(value, |x| r.ty(x).is_static())?;
    let (width, operands) = (r.element(value), r.operands(value).to_vec());
    let mut unknown = operands.clone();
    unknown.retain(|&x| !r.ty(x).is_static());
    let mut measured = r.emit_all(Op::ShapeN(width), &unknown)?.into_iter();
    let shape = |x| match r.ty(x).is_static() {
        true => shape_constant(r, width, x),
        false => measured.next(),
    };
    operands.into_iter().map(shape).into_list()
}

/// `shape_n(x)` → `shape(x)`, whatever is known of `x`.
pub(super) fn shape_n_of_one(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let &[x] = r.operands(value) else { return None };
    r.emit_all(Op::Shape(r.element(value)), &[x])
}

/// `dynamic_reshape(x, constant)` → `reshape(x)`, for a static `x`.
pub(super) fn known_reshape(r: &mut Rewriter, value: Value) -> Option<Value> {
    let &[x, dims] = r.operands(value) else {
        return None;
    };
    if !r.ty(x).is_static() || r.facts(dims).fixed.is_none() {
        return None;
    }
    let dims = eval::resolve_dims(&r.evaluate(dims)?.ints(), r.ty(x).count()).ok()?;
    r.reshape(x, &dims)
}
