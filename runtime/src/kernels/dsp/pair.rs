//! Arithmetic on both halves of a register, for the kernels of an integer front end.

use super::instructions::enable_dsp;
use crate::kernels::portable::signal::Pair;

/// The real part in the lower half of a word, and the imaginary part in the upper.
#[derive(Clone, Copy)]
pub struct PackedPair(u32);

/// What the instructions leave in `{result}`. They may write it before reading an operand only if
/// it is given as `out`.
macro_rules! compute {
    ($class:ident, $($text:literal),+; $($operand:ident = $value:expr),+) => {{
        let result: u32;
        // SAFETY: arithmetic on registers alone, which every core of this module has.
        unsafe {
            core::arch::asm!(
                enable_dsp!(),
                $($text,)+
                result = $class(reg) result,
                $($operand = in(reg) $value,)+
                options(pure, nomem, nostack),
            )
        };
        result
    }};
}

/// One instruction on two or three words.
macro_rules! step {
    ($text:literal, $a:expr, $b:expr $(, $c:expr)?) => {
        compute!(lateout, $text; a = $a, b = $b $(, c = $c)?)
    };
}

/// The lower half of `re` and the upper half of `im`.
#[inline(always)]
fn join(re: u32, im: u32) -> PackedPair {
    PackedPair(step!("pkhbt {result}, {a}, {b}", re, im))
}

impl Pair for PackedPair {
    #[inline(always)]
    fn load(parts: &[i16; 2]) -> Self {
        // SAFETY: both types are four bytes, of any value.
        Self(unsafe { core::mem::transmute::<[i16; 2], u32>(*parts) })
    }

    #[inline(always)]
    fn store(self) -> [i16; 2] {
        // SAFETY: as in `load`.
        unsafe { core::mem::transmute::<u32, [i16; 2]>(self.0) }
    }

    #[inline(always)]
    fn cross(self, Self(other): Self) -> [Self; 2] {
        [
            Self(step!("sadd16 {result}, {a}, {b}", self.0, other)),
            Self(step!("ssub16 {result}, {a}, {b}", self.0, other)),
        ]
    }

    #[inline(always)]
    fn cross_turned(self, Self(other): Self) -> [Self; 2] {
        [
            Self(step!("sasx {result}, {a}, {b}", self.0, other)),
            Self(step!("ssax {result}, {a}, {b}", self.0, other)),
        ]
    }

    #[inline(always)]
    fn cross_halved(self, Self(other): Self) -> [Self; 2] {
        let re = step!("shsub16 {result}, {a}, {b}", self.0, other);
        let im = step!("shsub16 {result}, {a}, {b}", other, self.0);
        [Self(step!("shadd16 {result}, {a}, {b}", self.0, other)), join(re, im)]
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        // Twice the lower half, less the whole.
        Self(((self.0 & 0xffff) << 1).wrapping_sub(self.0))
    }

    #[inline(always)]
    fn divided(self, count: usize) -> Self {
        // With the factor doubled, each result is the upper half of its product.
        let (factor, half) = (2 * (i16::MAX as usize / count), 1 << 15);
        let re = step!("smlabb {result}, {a}, {b}, {c}", self.0, factor, half);
        let im = step!("smlatb {result}, {a}, {b}, {c}", self.0, factor, half);
        Self(step!("pkhtb {result}, {a}, {b}, asr #16", im, re))
    }

    #[inline(always)]
    fn times(self, factor: &[i16; 2]) -> Self {
        let (factor, half) = (Self::load(factor).0, 1 << 14);
        let re = step!("smlsd {result}, {a}, {b}, {c}", self.0, factor, half);
        let im = step!("smladx {result}, {a}, {b}, {c}", self.0, factor, half);
        Self(step!("pkhtb {result}, {a}, {b}, asr #15", im << 1, re))
    }

    #[inline(always)]
    fn or_magnitudes(self, bits: u32) -> u32 {
        bits | compute!(
            out, "ssub16 {result}, {zero}, {x}", "sel {result}, {result}, {x}";
            x = self.0, zero = 0
        )
    }
}
