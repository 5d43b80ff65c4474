//! The 32-bit fixed-point functions that TFLite computes with gemmlowp, to the last bit.
//!
//! Every term is an `i32`. Qm has `m` integer bits and `31 − m` fractional ones.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use crate::{
    fixed_point::{Multiplier, Rounding},
    ir::{ElementType::*, Op, Operand, Requantize, Tensor, Term, UnaryOp},
};

/// `real` in Q0.
fn q0(real: f64) -> i32 {
    (real * 2f64.powi(31)).round() as i32
}

/// A constant in the graph of `beside`.
pub(crate) fn number(beside: Term, value: i32) -> Term {
    beside.constant(Tensor::scalar(I32, value))
}

/// [`Op::Requantize`] by a multiplier that is computed as the model runs.
pub(crate) fn requantize(
    x: Term,
    mantissa: impl Operand,
    shift: impl Operand,
    spec: Requantize,
) -> Term {
    let (mantissa, shift) = (mantissa.beside(x), shift.beside(x));
    x.then(|graph, x| graph.add(Op::Requantize(spec), &[x, mantissa, shift]))
}

/// `x` times a multiplier, rounded twice.
pub(crate) fn rescale(x: Term, by: Multiplier) -> Term {
    requantize(x, by.mantissa, by.shift, Requantize::to(I32))
}

/// The product of Qa and Qb as Q(a + b), for operands that are not both the least `i32`.
pub(crate) fn mul(a: Term, b: impl Operand) -> Term {
    requantize(a, b, 0, Requantize { rounding: Rounding::Once, ..Requantize::to(I32) })
}

/// `x / 2^bits`, with ties away from zero. This one also takes an `i64`.
pub(crate) fn shift_right(x: Term, bits: i32) -> Term {
    match bits {
        0 => x,
        // Two shifts, because adding the half first could overflow.
        _ => (((x + (x >> (8 * x.element().size() as i32 - 1))) >> (bits - 1)) + 1) >> 1,
    }
}

/// `x · 2^bits`, saturated at the upper end only.
fn shift_left(x: Term, bits: impl Operand + Copy) -> Term {
    let greatest = number(x, i32::MAX);
    x.gt(greatest >> bits).select(greatest, x << bits)
}

pub(crate) fn leading_zeros(x: Term) -> Term {
    x.unary(UnaryOp::LeadingZeros)
}

/// `e^x` in Q0, for `x ≤ 0` with 4 or 5 `integer_bits`.
pub(crate) fn exp_of_negative(x: Term, integer_bits: i32) -> Term {
    // x is a part in [−1/4, 0) less a whole number of quarters, each bit of which is one factor.
    let quarter = 1 << (29 - integer_bits);
    let part = (x & (quarter - 1)) - quarter;
    let (quarters, mut power) = (part - x, exp_near_zero(part << integer_bits));
    for bit in 0..integer_bits + 2 {
        let factor = q0(libm::exp(-f64::from(1 << bit) / 4.0));
        power = (quarters & (quarter << bit)).gt(0).select(mul(power, factor), power);
    }
    x.lt(0).select(power, i32::MAX)
}

/// `e^x` for Q0 in [−1/4, 0), by Taylor's series about −1/8 up to the fourth power.
fn exp_near_zero(x: Term) -> Term {
    let d = x + q0(0.125);
    let square = mul(d, d);
    let (cube, fourth) = (mul(square, d), mul(square, square));
    let higher = shift_right(mul(shift_right(fourth, 2) + cube, q0(1.0 / 3.0)) + square, 1);
    let centre = q0(libm::exp(-0.125));
    mul(d + higher, centre) + centre
}

/// `1 / x` in Q2, for Q0 in [1/2, 1): three steps of Newton's method from `48/17 − 32/17 · x`.
fn newton_reciprocal(x: Term) -> Term {
    let one = number(x, 1 << 29);
    let mut estimate = mul(x, q0(-32.0 / 17.0 / 4.0)) + q0(48.0 / 17.0 / 4.0);
    for _ in 0..3 {
        estimate = estimate + (mul(estimate, one - mul(x, estimate)) << 2);
    }
    estimate
}

/// `(1 + x) / 2` in Q0.
fn half_of_one_plus(x: Term) -> Term {
    (x >> 1) + (1 << 30)
}

/// `1 / (1 + x)` in Q0, for Q0 in [0, 1).
fn reciprocal_of_one_plus(x: Term) -> Term {
    shift_left(newton_reciprocal(half_of_one_plus(x)), 1)
}

/// For a positive integer `x`, the Q0 `mantissa` and the `zeros` that lead `x`, such that
/// `1 / x = mantissa · 2^(zeros − 31)`.
pub(crate) fn reciprocal(x: Term) -> [Term; 2] {
    let zeros = leading_zeros(x);
    [shift_left(newton_reciprocal(x << (zeros - 1)), 1), zeros]
}

/// From Q4 to Q0.
pub(crate) fn logistic(x: Term) -> Term {
    let upper = reciprocal_of_one_plus(exp_of_negative(-x.unary(UnaryOp::Abs), 4));
    x.lt(0).select(-upper + i32::MAX, x.gt(0).select(upper, q0(0.5)))
}

/// From Q4 to Q0, as `2 / (1 + e^(−2x)) − 1`. The bits of `x` in Q4 are those of `2x` in Q5.
pub(crate) fn tanh(x: Term) -> Term {
    let power = exp_of_negative(-x.unary(UnaryOp::Abs), 5);
    let upper = shift_left(newton_reciprocal(half_of_one_plus(power)) - (1 << 29), 2);
    x.lt(0).select(-upper, x.gt(0).select(upper, 0))
}

/// The mantissa and the shift of the multiplier `1 / √x`, for an integer `x`. Below 2 it is 1.
pub(crate) fn inverse_sqrt(x: Term) -> [Term; 2] {
    // Whole powers of 4 bring x into [2^27, 2^29), which halved is [1/4, 1) in Q3.
    let down = x.gt((1 << 29) - 1).to(I32);
    let reduced = x.max(2) >> (down * 2);
    let up = ((leading_zeros(reduced) - 1) >> 1) - 1;
    let half = shift_right((reduced << (up * 2)) >> 1, 1);
    let mut root = number(x, 1 << 28);
    for _ in 0..5 {
        let cube = shift_left(mul(mul(root, root), root), 6);
        root = shift_left(mul(root, 3 << 27) - mul(half, cube), 3);
    }
    let shift = up - down - 11;
    let mantissa = mul(root, q0(FRAC_1_SQRT_2)) << shift.max(0);
    let is_general = x.gt(1);
    [is_general.select(mantissa, i32::MAX), is_general.select(shift.min(0), 0)]
}

/// `ln x` in Q5, for Q12 that is at least 1.
pub(crate) fn log(x: Term) -> Term {
    // x = r · 2^exponent for r in [2^(−1/2), 1), where the exponent is a multiple of 1/2. Of two
    // candidates, one saturates. Exponents are in Q6, with a quarter added to centre r on 1.
    let exponent = |zeros| (number(x, 12) - zeros) << 25;
    let zeros = leading_zeros(x);
    let odd = shift_left(mul(x << (zeros - 1), q0(FRAC_1_SQRT_2)), 1);
    let places = leading_zeros(mul(x, q0(FRAC_1_SQRT_2))) - 1;
    let r = odd.min(shift_left(x, places));
    let exponent = (exponent(zeros) + (1 << 23)).max(exponent(places) - (1 << 23));

    // A rational approximation of ln(r · 2^(1/4)).
    let root = 2f64.sqrt().sqrt();
    let centre = q0(1.0 / root);
    let mean = ((r.to(U32) + centre + 1) >> 1).to(I32);
    let d = (r - centre) * 2;
    let square = mul(d, d);
    let numerator = mul(d, r) + mul(mul(d, square), q0(11.0 / 240.0 * root));
    let series = d + q0(2.0 / root - root) + mul(square, q0(root / 20.0));
    let denominator = mul(mean, series) + mul(d, q0(root / 4.0));
    let fraction = mul(shift_right(numerator, 6), reciprocal_of_one_plus(denominator));
    (mul(exponent, q0(LN_2)) + fraction) << 1
}
