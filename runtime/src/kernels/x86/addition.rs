//! Quantised addition, eight elements at a time.

use core::{array::from_fn, cell::Cell, ops::Range};

use super::simd::Simd;
use crate::{
    kernels::{Checked, HalvedSum, Kernel, Scratch},
    operands::ReadCell,
};

/// The sum of two `i8` tensors.
pub struct Addition(HalvedSum);

impl Addition {
    /// The kernel for `sum`.
    pub const fn new(sum: HalvedSum) -> Checked<Self> {
        assert!(sum.is_valid());
        Checked::new(Self(sum), Scratch::NONE)
    }
}

impl Kernel for Addition {
    type Reads<'a> = (&'a [ReadCell<i8>], &'a [ReadCell<i8>]);
    type Write<'a> = &'a [Cell<i8>];

    fn run(
        &self,
        (left, right): Self::Reads<'_>,
        output: &[Cell<i8>],
        _: &mut [u32],
        _: Range<usize>,
    ) {
        let (finer, halved) = self.0.order(left, right);
        dispatch!(simd => add(simd, self.0, finer, halved, output));
    }
}

#[inline(always)]
fn add<S: Simd>(
    simd: S,
    sum: HalvedSum,
    finer: &[ReadCell<i8>],
    halved: &[ReadCell<i8>],
    output: &[Cell<i8>],
) {
    let inputs = finer.as_chunks::<8>().0.iter().zip(halved.as_chunks::<8>().0);
    let (whole, rest) = output.as_chunks::<8>();
    for ((a, b), y) in inputs.zip(whole) {
        let values = add_eight(simd, sum, from_fn(|i| a[i].get()), from_fn(|i| b[i].get()));
        y.iter().zip(values).for_each(|(y, value)| y.set(value));
    }
    if !rest.is_empty() {
        let last = |input: &[ReadCell<i8>]| {
            from_fn(|i| input.get(8 * whole.len() + i).map_or(0, ReadCell::get))
        };
        let values = add_eight(simd, sum, last(finer), last(halved));
        rest.iter().zip(values).for_each(|(y, value)| y.set(value));
    }
}

#[inline(always)]
fn add_eight<S: Simd>(simd: S, sum: HalvedSum, finer: [i8; 8], halved: [i8; 8]) -> [i8; 8] {
    let pairs = simd.zip(finer, halved);
    let a = simd.dot(simd.splat(-i32::from(sum.levels.input_zero_point)), pairs, simd.splat(1));
    let b = simd.dot(simd.splat(-i32::from(sum.halved_zero_point)), pairs, simd.splat(1 << 16));
    let a = simd.add_shifted::<20>(simd.splat(0), a);
    let a = simd.rescale(a, simd.splat(sum.mantissas[0]), simd.splat(sum.shifts[0].into()));
    let total = simd.add_shifted::<19>(a, b);
    let scaled =
        simd.rescale(total, simd.splat(sum.mantissas[1]), simd.splat(sum.shifts[1].into()));
    simd.narrow(scaled, sum.levels)
}
