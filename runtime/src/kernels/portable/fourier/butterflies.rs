//! Transforms of a few points, in registers.

use core::{cell::Cell, f32::consts::FRAC_1_SQRT_2, ops};

/// The largest radix.
pub(super) const LEGS: usize = 8;

const SIN_THIRD: f32 = 0.866_025_4;
/// Of one fifth of a turn, and of two.
const COS_FIFTHS: [f32; 2] = [0.309_017, -0.809_017];
const SIN_FIFTHS: [f32; 2] = [0.951_056_54, 0.587_785_24];

/// A complex number.
#[derive(Clone, Copy)]
pub(super) struct Point(pub f32, pub f32);

impl Point {
    pub const ZERO: Self = Self(0.0, 0.0);

    #[inline(always)]
    pub fn load([re, im]: &[Cell<f32>; 2]) -> Self {
        Self(re.get(), im.get())
    }

    #[inline(always)]
    pub fn store(self, [re, im]: &[Cell<f32>; 2]) {
        re.set(self.0);
        im.set(self.1);
    }

    /// `self − i · other` and `self + i · other`.
    #[inline(always)]
    fn across(self, other: Self) -> [Self; 2] {
        [Self(self.0 + other.1, self.1 - other.0), Self(self.0 - other.1, self.1 + other.0)]
    }
}

macro_rules! operators {
    ($($name:ident::$method:ident($a:ident, $b:ident: $other:ty) = $result:expr;)*) => {$(
        impl ops::$name<$other> for Point {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: $other) -> Self {
                let $a = self;
                $result
            }
        }
    )*};
}

operators! {
    Add::add(a, b: Point) = Point(a.0 + b.0, a.1 + b.1);
    Sub::sub(a, b: Point) = Point(a.0 - b.0, a.1 - b.1);
    Mul::mul(a, b: f32) = Point(a.0 * b, a.1 * b);
    Mul::mul(a, b: Point) = Point(a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0);
}

/// The transform of the first `RADIX` points.
#[inline(always)]
pub(super) fn butterfly<const RADIX: usize>(x: [Point; LEGS]) -> [Point; LEGS] {
    let [a, b, c, d, e, f, g, h] = x;
    match RADIX {
        2 => [a + b, a - b, c, d, e, f, g, h],
        3 => {
            let sum = b + c;
            let [one, two] = (a - sum * 0.5).across((b - c) * SIN_THIRD);
            [a + sum, one, two, d, e, f, g, h]
        }
        4 => {
            let [a, b, c, d] = four(a, b, c, d);
            [a, b, c, d, e, f, g, h]
        }
        5 => {
            let ([cos1, cos2], [sin1, sin2]) = (COS_FIFTHS, SIN_FIFTHS);
            let (outer, inner, wide, narrow) = (b + e, c + d, b - e, c - d);
            let [one, four] = (a + outer * cos1 + inner * cos2).across(wide * sin1 + narrow * sin2);
            let [two, three] =
                (a + outer * cos2 + inner * cos1).across(wide * sin2 - narrow * sin1);
            [a + outer + inner, one, two, three, four, f, g, h]
        }
        _ => {
            let ([p, q, r, s], [t, u, v, w]) = (four(a, c, e, g), four(b, d, f, h));
            // An eighth of a turn.
            let u = Point(u.0 + u.1, u.1 - u.0) * FRAC_1_SQRT_2;
            let w = Point(w.0 + w.1, w.1 - w.0) * FRAC_1_SQRT_2;
            let ([two, six], [three, seven]) = (r.across(v), s.across(w));
            [p + t, q + u, two, three, p - t, q - u, six, seven]
        }
    }
}

#[inline(always)]
fn four(a: Point, b: Point, c: Point, d: Point) -> [Point; 4] {
    let (even, odd, [one, three]) = (a + c, b + d, (a - c).across(b - d));
    [even + odd, one, even - odd, three]
}

/// Bins `k` and `n − k` of a real signal, from those of its pairs of samples. The conjugate of the
/// `factor` goes the other way.
#[inline(always)]
pub(super) fn untangle(low: Point, high: Point, factor: Point) -> [Point; 2] {
    let step = Point(low.0 - high.0, low.1 + high.1) * factor;
    [Point(high.0 + step.0, step.1 - high.1), Point(low.0 - step.0, step.1 - low.1)]
}
