//! The hot loops, one module a back end. The compiler's `kernels` module configures them.
//!
//! Every kernel keeps these promises:
//!
//! - It is a `static` built by a `const fn`, which rejects an inconsistent layer at build time.
//! - `run` is safe for any arguments. It touches nothing outside them, and never panics: given
//!   slices that are too short, which the compiler's checker rules out, it does nothing.
//! - That holds, and `run` ends, whatever bytes its weights have by then: they may lie in external
//!   flash that is erased. No address, count or jump comes from them. A table of offsets is a
//!   separate array, which `new` checks and which stays with the program.
//! - `new` multiplies sizes with `strict_mul`, as release builds wrap even at build time.
//! - Slices have only the alignment of their element type, and scratch starts as garbage.
//! - Its stack use is small and independent of the layer.

#[cfg(microfuse_cortex_m)]
mod assembly;
#[cfg(microfuse_dsp)]
pub mod dsp;
#[cfg(microfuse_helium)]
pub mod helium;
mod levels;
pub mod portable;
mod regions;
pub mod scalar;
mod shape;
#[cfg(microfuse_target = "x86_64")]
pub mod x86;

use core::{cell::Cell, ops::Range};

use crate::plain::Plain;
pub use levels::{HalvedSum, Levels};
pub use shape::Shape;

/// A convolution, dense layer or pool, computed a band of rows at a time.
pub trait Layer {
    /// The element type that it reads.
    type Input: Plain;
    /// The element type that it writes.
    type Output: Plain;

    /// Computes the output rows `rows`, of which there is at least one.
    ///
    /// `output` holds exactly those rows. `input` holds exactly the rows of the image that their
    /// windows span: from `rows.start · stride − padding` up to `(rows.end − 1) · stride − padding
    /// + extent`, both clamped to the image.
    fn run(
        &self,
        input: &[Self::Input],
        output: &mut [Self::Output],
        scratch: &mut [u32],
        rows: Range<usize>,
    );
}

/// The quantised sum of two tensors.
pub trait Combine {
    /// Takes slices of one length. `output` may overlap an input that starts at or after it, so
    /// the kernel works upward, and reads an element before it writes the one of the same index.
    fn run(&self, left: &[Cell<i8>], right: &[Cell<i8>], output: &[Cell<i8>]);
}

/// Running sums for a mean or a global pool.
pub trait Accumulate {
    /// Adds each pixel of `input` to `sums`, which has one entry a channel.
    fn run(&self, input: &[i8], sums: &mut [i32]);
}
