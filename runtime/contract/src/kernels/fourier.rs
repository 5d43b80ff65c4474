//! Fourier transforms of `f32`, by decimation in time.
//!
//! The first pass reads the input and stores its butterflies in digit-reversed order, so that the
//! others work in place and leave the bins in order. A back end computes `lanes` butterflies at once.
//!
//! | Table | Layout |
//! | --- | --- |
//! | Order | For each butterfly of the first pass, the point at which it stores. Helium's has that point's two floats, for a whole number of vectors |
//! | Twiddles | For each later pass, `[place / lanes][leg − 1][place % lanes]` |
//! | Factors | One for each of the [`pairs`] |
//!
//! A real signal of `2n` samples is transformed as `n` complex points `z`. With `d = z[k] − z[n − k]*`
//! and the factor `t = (1 − i · e^(−πi k / n)) / 2`, its bin `k` is `z[n − k]* + t d`, and its bin
//! `n − k` is `(z[k] − t d)*`.

use core::ops::Range;

/// A spectrum gives each bin's two parts.
pub const COMPLEX: u8 = 0;
/// It gives `re² + im²`.
pub const POWER: u8 = 1;
/// It gives the root of that.
pub const MAGNITUDE: u8 = 2;

/// The most complex points.
pub const MOST_POINTS: usize = 1 << 18;

/// The working memory of a real transform: its points, and room to read a last vector of bins.
#[inline]
pub const fn scratch_bytes(points: usize) -> u64 {
    8 * (points as u64 + 4)
}

/// The `k` for which bin `k` or bin `points − k` is among `bins`, in whole vectors. With two lanes
/// that leaves out the middle one, which needs no factor.
#[inline]
pub const fn pairs(points: usize, bins: &Range<usize>, lanes: usize) -> Range<usize> {
    const fn least(a: usize, b: usize) -> usize {
        if a < b { a } else { b }
    }
    let start = least(bins.start, points + 1 - bins.end);
    let end = least(least(bins.end, points + 1 - bins.start), points / 2 + 1);
    if lanes == 1 { start..end } else { start & !1..least(end.next_multiple_of(2), points / 2) }
}
