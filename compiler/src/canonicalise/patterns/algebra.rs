//! Identities of elementwise arithmetic. For floats, only those that hold for every value, signed
//! zeros, infinities and NaN included: `x + 0.0`, `x · 0.0` and `x − x` stay.

use super::Rewriter;
use crate::{
    eval::Interval,
    ir::{BinaryOp::*, *},
};

/// The operation and operands of a binary node.
pub(super) fn as_binary(r: &Rewriter, value: Value) -> Option<(BinaryOp, Value, Value)> {
    match (r.op(value), r.operands(value)) {
        (&Op::Binary(op), &[a, b]) => Some((op, a, b)),
        _ => None,
    }
}

/// An integer result that its operands' bounds leave one value for, such as `x · 0` → that value.
pub(super) fn known_result(r: &mut Rewriter, value: Value) -> Option<Value> {
    let number = r.interval(value).as_point()?;
    r.fill(&r.ty(value).clone(), number)
}

/// `−(−x)` → `x`, and `floor(floor(x))` → `floor(x)` for each function that is its own fixed point.
pub(super) fn repeated_unary(r: &mut Rewriter, value: Value) -> Option<Value> {
    use UnaryOp::*;
    let inner = r.find_operand(value, |x| r.op(x) == r.op(value))?;
    match r.op(value) {
        Op::Unary(Neg | Not) => Some(r.operands(inner)[0]),
        Op::Unary(Abs | Sign | Floor | Ceil | Round | RoundEven) => Some(inner),
        _ => None,
    }
}

/// `constant op x` → `x op constant`, so that other patterns look on one side only.
pub(super) fn constant_to_the_right(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (op, a, b) = as_binary(r, value)?;
    let constant = r.as_constant(a).filter(|_| !r.is_constant(b))?;
    let mirrored = match op {
        // Between 0.0 and −0.0, these give their second operand.
        Min | Max if constant.element().is_float() && constant.floats().contains(&0.0) => {
            return None;
        }
        Add | Mul | Min | Max | And | Or | Xor | Eq | Ne => op,
        Lt => Gt,
        Le => Ge,
        Gt => Lt,
        Ge => Le,
        _ => return None,
    };
    r.emit(Op::Binary(mirrored), &[b, a])
}

/// `x · 1`, `x − 0`, `x + −0.0` and the like → `x`.
pub(super) fn neutral_operand(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (op, x, constant) = as_binary(r, value)?;
    let element = r.element(x);
    r.is_scalar_constant(constant).then_some(())?;
    let neutral = match op {
        Add if element.is_float() => Scalar::Float(-0.0),
        Sub | Shl | Shr => Scalar::Int(0),
        Ne | Eq if element == ElementType::Bool => Scalar::Int((op == Eq).into()),
        Div | DivRounded | Pow => Scalar::Int(1),
        _ => op.identity(element)?,
    };
    (*r.as_constant(constant)? == Tensor::scalar(element, neutral)).then_some(x)
}

/// `max(x, x)` → `x`, and for integers `x − x` → 0 and `x ≤ x` → `true`.
pub(super) fn equal_operands(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (op, x, _) = as_binary(r, value).filter(|(_, a, b)| a == b)?;
    let number = match op {
        Min | Max | And | Or => return Some(x),
        _ if r.element(x).is_float() => return None,
        Sub | Xor | Ne | Lt | Gt => 0,
        Eq | Le | Ge => 1,
        _ => return None,
    };
    r.fill(&r.ty(value).clone(), number)
}

/// `x²` → `x · x`, and a float `x / 2ⁿ` → `x · 2⁻ⁿ`. Both sides round the same real number, once.
pub(super) fn cheaper_operation(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (op, x, constant) = as_binary(r, value)?;
    let (element, number) = (r.element(x), r.as_scalar(constant)?.float());
    match op {
        // `pow` of `f64` is not rounded correctly.
        Pow if number == 2.0 && element != ElementType::F64 => r.emit(Op::Binary(Mul), &[x, x]),
        // The range keeps the reciprocal a normal `f32`, which no unit flushes to zero.
        Div if element.is_float() && matches!(libm::frexp(number.abs()), (0.5, -120..=120)) => {
            r.binary_with(Mul, x, Scalar::Float(1.0 / number))
        }
        _ => None,
    }
}

/// `(x op a) op b` → `x op (a op b)`, for scalar constants and an associative integer operation.
pub(super) fn merge_constants(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (outer, middle, b) = as_binary(r, value)?;
    let (inner, x, a) = as_binary(r, middle)?;
    let (a, b) = (r.as_scalar(a)?, r.as_scalar(b)?);
    let element = r.element(x);
    if element.is_float() || !r.has_one_reader(middle) {
        return None;
    }
    let signed = |op, number: Scalar| if op == Sub { -1 } else { 1 } * number.int();
    match (inner, outer) {
        (Add | Sub, Add | Sub) => {
            r.binary_with(Add, x, (signed(inner, a) + signed(outer, b)).into())
        }
        (Mul | Min | Max | And | Or | Xor, _) if inner == outer => {
            r.binary_with(outer, x, crate::eval::scalar::binary(outer, a, b, element))
        }
        _ => None,
    }
}

/// A `select` with a constant condition, or with one value on both sides → that side.
pub(super) fn known_select(r: &mut Rewriter, value: Value) -> Option<Value> {
    let &[condition, if_true, if_false] = r.operands(value) else {
        return None;
    };
    let holds = if_true == if_false || r.as_scalar(condition)?.int() != 0;
    r.spread_like(if holds { if_true } else { if_false }, value)
}

/// A requirement that its operands' bounds prove → the value that it guards.
pub(super) fn proved_requirement(r: &mut Rewriter, value: Value) -> Option<Value> {
    let &[x, holds] = r.operands(value) else {
        return None;
    };
    let is_true = |flags: &Tensor| !flags.bytes().contains(&0);
    (r.interval(holds) == Interval::point(1) || r.as_constant(holds).is_some_and(is_true))
        .then_some(x)
}

/// A conversion to the same type → its operand. Two in a row → one, if the first loses nothing that
/// the second keeps.
pub(super) fn merge_conversions(r: &mut Rewriter, value: Value) -> Option<Value> {
    let middle = r.operands(value)[0];
    let (via, to) = (r.element(middle), r.element(value));
    if via == to {
        return Some(middle);
    }
    let &[x] = r.operands(middle) else {
        return None;
    };
    let from = r.element(x);
    let exact = match (r.op(middle), r.op(value)) {
        (Op::Bitcast(_), Op::Bitcast(_)) => true,
        (Op::Convert(_), Op::Convert(_)) if from.is_float() => via == ElementType::F64,
        // From a float, integers saturate where they would have wrapped.
        (Op::Convert(_), Op::Convert(_)) if via.is_float() => {
            let whole = 1 << if via == ElementType::F32 { 24 } else { 53 };
            r.interval(x).is_within(Interval::new(-whole, whole))
                && r.interval(x).is_within(Interval::of(to))
        }
        (Op::Convert(_), Op::Convert(_)) => {
            let narrows_twice = via.is_integer() && to.is_integer() && to.size() <= via.size();
            narrows_twice || r.interval(x).is_within(Interval::of(via))
        }
        _ => false,
    };
    exact.then(|| r.reapply(value, &[x]))?
}
