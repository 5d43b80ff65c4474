//! Quantised addition. An input has only nine bits, so two short multiplies scale it exactly.

use core::{cell::Cell, ops::Range};

use microfuse_contract::kernels::scalar as contract;

use super::jobs::{Clamp, shift_away_from_zero};
use crate::{
    kernels::{Checked, HalvedSum, Kernel, Scratch},
    operands::ReadCell,
};

/// The sum of two `i8` tensors.
pub struct Addition {
    sum: HalvedSum,
    clamp: Clamp,
}

impl Addition {
    /// The kernel for `sum`.
    pub const fn new(sum: HalvedSum) -> Checked<Self> {
        assert!(sum.is_valid());
        let clamp = Clamp::new(sum.levels);
        Checked::new(Self { sum, clamp }, Scratch::NONE)
    }
}

impl Kernel for Addition {
    type Reads<'a> = (&'a [ReadCell<i8>], &'a [ReadCell<i8>]);
    type Write<'a> = &'a [Cell<i8>];

    #[inline(never)]
    fn run(
        &self,
        (left, right): Self::Reads<'_>,
        output: &[Cell<i8>],
        _: &mut [u32],
        _: Range<usize>,
    ) {
        let sum = &self.sum;
        let (finer, halved) = sum.order(left, right);
        let [finer_mantissa, mantissa] = sum.mantissas;
        let [low, high] = contract::split(mantissa, sum.shifts[1].into());
        for ((a, b), y) in finer.iter().zip(halved).zip(output) {
            // `(a << 20) · mantissa / 2^31`, with the mantissa split at bit 11.
            let a = a.get() as i32 - sum.levels.input_zero_point as i32;
            let mut a = a * (finer_mantissa >> 11) + ((a * (finer_mantissa & 0x7FF) + 0x400) >> 11);
            if sum.shifts[0] > 0 {
                a = shift_away_from_zero(a, sum.shifts[0] as u32);
            }
            let b = (b.get() as i32 - sum.halved_zero_point as i32) << 19;
            y.set(self.clamp.requantize(a + b, low, high));
        }
    }
}
