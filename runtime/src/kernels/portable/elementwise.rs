//! Quantised addition, and sums over pixels.

use core::{cell::Cell, ops::Range};

use crate::{
    fixed_point::rescale_twice,
    kernels::{Checked, Kernel, Scratch, start_sums},
    operands::ReadCell,
};

/// How one tensor of an [`Addition`] relates to the scale of the sum.
pub struct Scaling {
    /// The tensor's own.
    pub zero_point: i32,
    /// Q0.31.
    pub mantissa: i32,
    /// Positive to the left.
    pub shift: i32,
}

impl Scaling {
    #[inline]
    fn raise(&self, x: i8) -> i32 {
        let centred = (x as i32).wrapping_sub(self.zero_point);
        rescale_twice(centred << 20, self.mantissa, self.shift)
    }
}

/// The sum of two `i8` tensors.
pub struct Addition {
    inputs: [Scaling; 2],
    output: Scaling,
    min: i8,
    max: i8,
}

impl Addition {
    /// `inputs` take each input, less its zero point and shifted left by 20, to the sum. `output`
    /// takes that to the output, which is clamped to `min..=max`.
    pub const fn new(inputs: [Scaling; 2], output: Scaling, min: i8, max: i8) -> Checked<Self> {
        Checked::new(Self { inputs, output, min, max }, Scratch::NONE)
    }
}

impl Kernel for Addition {
    type Reads<'a> = (&'a [ReadCell<i8>], &'a [ReadCell<i8>]);
    type Write<'a> = &'a [Cell<i8>];

    #[inline]
    fn run(
        &self,
        (left, right): Self::Reads<'_>,
        output: &[Cell<i8>],
        _: &mut [u32],
        _: Range<usize>,
    ) {
        let [first, second] = &self.inputs;
        for ((a, b), y) in left.iter().zip(right).zip(output) {
            let sum = first.raise(a.get()).wrapping_add(second.raise(b.get()));
            let scaled = rescale_twice(sum, self.output.mantissa, self.output.shift);
            let shifted = scaled.wrapping_add(self.output.zero_point);
            y.set(shifted.max(self.min as i32).min(self.max as i32) as i8);
        }
    }
}

/// Adds pixels into one sum for each channel.
pub struct ChannelSums;

impl ChannelSums {
    /// The kernel, which needs no constants.
    pub const fn new() -> Checked<Self> {
        Checked::new(Self, Scratch::NONE)
    }
}

impl Kernel for ChannelSums {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i32];

    #[inline]
    fn run(&self, mut input: &[i8], sums: &mut [i32], _: &mut [u32], rows: Range<usize>) {
        start_sums(sums, rows);
        while let Some((pixel @ [_, ..], rest)) = input.split_at_checked(sums.len()) {
            for (sum, &x) in sums.iter_mut().zip(pixel) {
                *sum = sum.wrapping_add(x as i32);
            }
            input = rest;
        }
    }
}
