//! The number systems of a convolution, as operations on vectors.

use microfuse_contract::kernels::x86::Layout;

use super::simd::{Simd, read};
use crate::{kernels::Levels, plain::Plain};

/// A number system.
pub trait Numbers {
    /// An element of the input.
    type Input: Plain;
    /// An element of the output.
    type Output: Plain;
    /// How its windows and its blocks are laid out.
    const LAYOUT: Layout;

    /// Eight words of a window, from the input at `start`.
    fn gather<S: Simd>(simd: S, input: &[Self::Input], start: usize) -> S::Vector;

    /// A word of padding.
    fn padding(&self) -> i32;

    /// The weights of one step.
    ///
    /// # Safety
    ///
    /// `step` points to a step of the layout.
    unsafe fn weights<S: Simd>(simd: S, step: *const i32) -> S::Vector;

    /// Adds the products of a word of the window, in every lane of `x`, with a step.
    fn add<S: Simd>(simd: S, sum: S::Vector, x: S::Vector, weights: S::Vector) -> S::Vector;

    /// The outputs for a block's sums.
    ///
    /// # Safety
    ///
    /// `trailer` points to a trailer of the layout.
    unsafe fn finish<S: Simd>(
        &self,
        simd: S,
        sum: S::Vector,
        trailer: *const i32,
    ) -> [Self::Output; 8];
}

/// From `i8` to `i8`.
#[derive(Clone, Copy)]
pub struct Int8(pub Levels);

impl Numbers for Int8 {
    type Input = i8;
    type Output = i8;
    const LAYOUT: Layout = Layout::INT8;

    #[inline(always)]
    fn gather<S: Simd>(simd: S, input: &[i8], start: usize) -> S::Vector {
        simd.widen(read(input, start))
    }

    #[inline(always)]
    fn padding(&self) -> i32 {
        (self.0.input_zero_point as u16 as u32 * 0x1_0001) as i32
    }

    #[inline(always)]
    unsafe fn weights<S: Simd>(simd: S, step: *const i32) -> S::Vector {
        // SAFETY: the caller vouches for four words.
        simd.widen(unsafe { *step.cast() })
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sum: S::Vector, x: S::Vector, weights: S::Vector) -> S::Vector {
        simd.dot(sum, x, weights)
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, simd: S, sum: S::Vector, trailer: *const i32) -> [i8; 8] {
        // SAFETY: the caller vouches for sixteen words.
        let [mantissas, shifts] = unsafe { *trailer.cast::<[[i32; 8]; 2]>() };
        simd.narrow(simd.rescale(sum, simd.load(mantissas), simd.load(shifts)), self.0)
    }
}

/// From `i8` to the sums themselves.
#[derive(Clone, Copy)]
pub struct Int8Sums(pub Levels);

impl Numbers for Int8Sums {
    type Input = i8;
    type Output = i32;
    const LAYOUT: Layout = Layout::INT8_SUMS;

    #[inline(always)]
    fn gather<S: Simd>(simd: S, input: &[i8], start: usize) -> S::Vector {
        Int8::gather(simd, input, start)
    }

    #[inline(always)]
    fn padding(&self) -> i32 {
        Int8(self.0).padding()
    }

    #[inline(always)]
    unsafe fn weights<S: Simd>(simd: S, step: *const i32) -> S::Vector {
        // SAFETY: a step is the same size for both.
        unsafe { Int8::weights(simd, step) }
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sum: S::Vector, x: S::Vector, weights: S::Vector) -> S::Vector {
        simd.dot(sum, x, weights)
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, simd: S, sum: S::Vector, _: *const i32) -> [i32; 8] {
        simd.words(sum)
    }
}

/// `f32` throughout. The fields are the least and greatest output.
#[derive(Clone, Copy)]
pub struct Float(pub f32, pub f32);

impl Numbers for Float {
    type Input = f32;
    type Output = f32;
    const LAYOUT: Layout = Layout::FLOAT;

    #[inline(always)]
    fn gather<S: Simd>(simd: S, input: &[f32], start: usize) -> S::Vector {
        simd.load(read(input, start).map(|x| x.to_bits() as i32))
    }

    #[inline(always)]
    fn padding(&self) -> i32 {
        0
    }

    #[inline(always)]
    unsafe fn weights<S: Simd>(simd: S, step: *const i32) -> S::Vector {
        // SAFETY: the caller vouches for eight words.
        simd.load(unsafe { *step.cast() })
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sum: S::Vector, x: S::Vector, weights: S::Vector) -> S::Vector {
        simd.multiply_add(sum, x, weights)
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, simd: S, sum: S::Vector, _: *const i32) -> [f32; 8] {
        // Comparisons let NaN through, where `max` and `min` would not.
        simd.words(sum).map(|word| {
            let sum = f32::from_bits(word as u32);
            let raised = if sum < self.0 { self.0 } else { sum };
            if raised > self.1 { self.1 } else { raised }
        })
    }
}
