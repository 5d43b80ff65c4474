//! Elementwise operations on single elements.

use super::ScalarFunction;
use crate::{fixed_point::Multiplier, ir::*};

/// An elementwise `op` or a `Map`, on `arguments` of which the first has the type `element`.
pub(crate) fn apply(op: &Op, arguments: &[Scalar], element: ElementType) -> Scalar {
    let x = arguments[0];
    match op {
        Op::Unary(op) => unary(*op, x, element),
        Op::Binary(op) => binary(*op, x, arguments[1], element),
        Op::Select => arguments[if x.int() != 0 { 1 } else { 2 }],
        Op::Convert(to) => x.cast(*to),
        Op::Bitcast(to) => Scalar::read(*to, Tensor::scalar(element, x).bytes()),
        Op::Lookup(table) => table.get((x.int() - element.range().start()) as usize),
        Op::Requantize(spec) => {
            let multiplier = Multiplier {
                mantissa: arguments[1].int() as i32,
                shift: arguments[2].int() as i32,
            };
            let mut centred =
                (x.int() as i64).wrapping_sub(spec.input_zero_point.into()) << spec.input_shift;
            if element != ElementType::I64 {
                centred = (centred as i32).into();
            }
            let scaled = multiplier.apply(centred, spec.rounding);
            scaled.wrapping_add(spec.zero_point).clamp(spec.min, spec.max).into()
        }
        Op::Map(body) => ScalarFunction::new(body).call(arguments)[0],
        Op::Composite(layer) => match layer.body(vec![Type::new(element, []); arguments.len()]) {
            Ok(body) => ScalarFunction::new(&body).call(arguments)[0],
            Err(_) => unreachable!("{} has been typed already", op.name()),
        },
        _ => unreachable!("{} is not elementwise", op.name()),
    }
}

pub(crate) fn unary(op: UnaryOp, x: Scalar, element: ElementType) -> Scalar {
    let result = match x {
        Scalar::Float(x) => Scalar::Float(float_unary(op, x)),
        Scalar::Int(x) => {
            let bits = (x as u128) << (128 - element.bits());
            Scalar::Int(match op {
                UnaryOp::Neg => -x,
                UnaryOp::Abs => x.abs(),
                UnaryOp::Sign => x.signum(),
                UnaryOp::Not if element == ElementType::Bool => 1 - x,
                UnaryOp::Not => !x,
                UnaryOp::LeadingZeros => bits.leading_zeros().min(element.bits()).into(),
                UnaryOp::CountOnes => bits.count_ones().into(),
                _ => unreachable!("{} takes floats", op.name()),
            })
        }
    };
    result.cast(element)
}

/// From `libm`, not from the host's library, so that every host folds a constant alike.
fn float_unary(op: UnaryOp, x: f64) -> f64 {
    use UnaryOp::*;
    match op {
        Neg => -x,
        Abs => x.abs(),
        Sign if x == 0.0 => x,
        Sign => x.signum(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round(),
        RoundEven => x.round_ties_even(),
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Cbrt => libm::cbrt(x),
        Exp => libm::exp(x),
        Expm1 => libm::expm1(x),
        Log => libm::log(x),
        Log1p => libm::log1p(x),
        Logistic => 1.0 / (1.0 + libm::exp(-x)),
        Tanh => libm::tanh(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Asinh => libm::asinh(x),
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Not | LeadingZeros | CountOnes => unreachable!("{} takes integers", op.name()),
    }
}

/// `element` is the type of both operands.
pub(crate) fn binary(op: BinaryOp, a: Scalar, b: Scalar, element: ElementType) -> Scalar {
    use BinaryOp::*;
    match op {
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Lt => (a < b).into(),
        Le => (a <= b).into(),
        Gt => (a > b).into(),
        Ge => (a >= b).into(),
        Min if a < b || a.float().is_nan() => a,
        Max if a > b || a.float().is_nan() => a,
        Min | Max => b,
        // Rounding an exact-enough `f64` result gives the correctly rounded `f32` one.
        _ if element.is_float() => {
            Scalar::Float(float_binary(op, a.float(), b.float())).cast(element)
        }
        _ => Scalar::Int(integer_binary(op, a.int(), b.int(), element.bits())).cast(element),
    }
}

fn float_binary(op: BinaryOp, a: f64, b: f64) -> f64 {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => libm::fmod(a, b),
        BinaryOp::Pow => libm::pow(a, b),
        BinaryOp::Atan2 => libm::atan2(a, b),
        _ => unreachable!("{} takes integers", op.name()),
    }
}

fn integer_binary(op: BinaryOp, a: i128, b: i128, bits: u32) -> i128 {
    use BinaryOp::*;
    let amount = u32::try_from(b).map_or(bits, |amount| amount.min(bits));
    match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | DivRounded if b == 0 => -1,
        Div => a / b,
        DivRounded => (a + a.signum() * (b.abs() / 2)) / b,
        Rem => a.checked_rem(b).unwrap_or(a),
        Pow if b < 0 && a.abs() != 1 => 0,
        Pow => (0..64).rev().fold(1, |power: i128, bit| {
            power.wrapping_mul(power).wrapping_mul(if (b >> bit) & 1 == 1 { a } else { 1 })
        }),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount,
        Shr => a >> amount,
        _ => unreachable!("{} is not integer arithmetic", op.name()),
    }
}
