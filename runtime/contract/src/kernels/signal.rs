//! Real Fourier transforms of `i16`, by decimation in time, on `n` points of two samples each.
//!
//! | Table | Layout |
//! | --- | --- |
//! | Order | Forward: for each of the first `n / radix` points, the butterfly of the first pass that it leads. Inverse: for points 1 to `n / 2`, the place in digit-reversed order |
//! | Twiddles | For each pass after the first, `[place][leg − 1]`. Then a factor for each of bins 1 to `n / 2` |

use super::Contract;

/// The radices in the order of their passes, which decides the rounding.
pub const RADICES: [usize; 4] = [5, 3, 2, 4];

/// How many passes of each of the [`RADICES`] a transform of so many `points` has.
#[inline]
pub const fn passes(mut points: usize) -> Option<[u8; 4]> {
    require!(2 <= points && points <= 1 << 15);
    let twos = points.trailing_zeros() as u8;
    let mut counts = [0, 0, twos % 2, twos / 2];
    points >>= twos;
    while points > 1 {
        let kind = if points.is_multiple_of(5) { 0 } else { 1 };
        require!(points.is_multiple_of(RADICES[kind]));
        points /= RADICES[kind];
        counts[kind] += 1;
    }
    Some(counts)
}

/// The radix of the first pass, and the [`passes`] after it.
#[inline]
pub const fn first_and_later(points: usize) -> Option<(usize, [u8; 4])> {
    let Some(mut counts) = passes(points) else { return None };
    let mut kind = 0;
    while counts[kind] == 0 {
        kind += 1;
    }
    counts[kind] -= 1;
    Some((RADICES[kind], counts))
}

/// For a transform of `points` that reads so many `numbers`, which must come in pairs.
#[inline]
pub const fn transform(points: usize, numbers: usize) -> Option<Contract> {
    require!(numbers > 0 && numbers.is_multiple_of(2));
    let Some((first, _)) = first_and_later(points) else { return None };
    Some(Contract::new(points - first + points / 2, 1, 0))
}
