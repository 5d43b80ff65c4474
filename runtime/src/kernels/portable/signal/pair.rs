//! Arithmetic on two `i16` at once.

/// The parts of a complex fraction with 15 bits after the sign, or two samples.
///
/// A sum or a product that overflows must pass through [`store`](Self::store), which wraps it, before
/// any step but a further sum.
pub trait Pair: Copy {
    /// From memory.
    fn load(parts: &[i16; 2]) -> Self;

    /// To memory.
    fn store(self) -> [i16; 2];

    /// `[self + other, self − other]`
    fn cross(self, other: Self) -> [Self; 2];

    /// `[self + i · other, self − i · other]`
    fn cross_turned(self, other: Self) -> [Self; 2];

    /// `(self + other) / 2` and the conjugate of `(self − other) / 2`, rounded down.
    fn cross_halved(self, other: Self) -> [Self; 2];

    /// The imaginary part is negated, and wraps.
    fn conjugate(self) -> Self;

    /// Times `32767 / count`, with ties upward. `count` is at least 2.
    fn divided(self, count: usize) -> Self;

    /// The complex product, with ties upward.
    fn times(self, factor: &[i16; 2]) -> Self;

    /// `bits`, with those of both magnitudes set in one half or the other.
    fn or_magnitudes(self, bits: u32) -> u32;
}

/// A register for each part.
#[derive(Clone, Copy)]
pub struct WidePair(i32, i32);

#[inline(always)]
fn rounded(product: i32) -> i32 {
    product.wrapping_add(1 << 14) >> 15
}

impl Pair for WidePair {
    #[inline(always)]
    fn load(&[re, im]: &[i16; 2]) -> Self {
        Self(re.into(), im.into())
    }

    #[inline(always)]
    fn store(self) -> [i16; 2] {
        [self.0 as i16, self.1 as i16]
    }

    #[inline(always)]
    fn cross(self, Self(re, im): Self) -> [Self; 2] {
        [
            Self(self.0.wrapping_add(re), self.1.wrapping_add(im)),
            Self(self.0.wrapping_sub(re), self.1.wrapping_sub(im)),
        ]
    }

    #[inline(always)]
    fn cross_turned(self, Self(re, im): Self) -> [Self; 2] {
        self.cross(Self(im.wrapping_neg(), re))
    }

    #[inline(always)]
    fn cross_halved(self, other: Self) -> [Self; 2] {
        let [sum, difference] = self.cross(other);
        [Self(sum.0 >> 1, sum.1 >> 1), Self(difference.0 >> 1, difference.1.wrapping_neg() >> 1)]
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self(self.0, (self.1 as i16).wrapping_neg().into())
    }

    #[inline(always)]
    fn divided(self, count: usize) -> Self {
        let factor = i32::from(i16::MAX) / count as i32;
        Self(rounded(self.0.wrapping_mul(factor)), rounded(self.1.wrapping_mul(factor)))
    }

    #[inline(always)]
    fn times(self, factor: &[i16; 2]) -> Self {
        let Self(re, im) = Self::load(factor);
        Self(
            rounded(self.0.wrapping_mul(re).wrapping_sub(self.1.wrapping_mul(im))),
            rounded(self.0.wrapping_mul(im).wrapping_add(self.1.wrapping_mul(re))),
        )
    }

    #[inline(always)]
    fn or_magnitudes(self, bits: u32) -> u32 {
        bits | self.0.unsigned_abs() | self.1.unsigned_abs()
    }
}
