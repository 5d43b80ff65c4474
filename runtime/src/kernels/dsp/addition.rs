//! Quantised addition as one weighted sum, which the compiler has checked on every pair of inputs.

use core::{cell::Cell, ops::Range, slice};

use super::{finish::clamp, instructions::enable_dsp};
use crate::{
    kernels::{Checked, Kernel, Scratch, assembly::routine},
    operands::ReadCell,
};

/// `clamp((offset + Σ (weight · x >> 8)) >> SHIFT)` over the two inputs.
#[repr(C)]
pub struct Addition<const SHIFT: u32> {
    /// Of the left and of the right input.
    weights: [i32; 2],
    /// The zero points and the rounding.
    offset: i32,
    min: i8,
    max: i8,
}

impl<const SHIFT: u32> Addition<SHIFT> {
    /// Results are clamped to `min..=max`.
    pub const fn new(weights: [i32; 2], offset: i32, min: i8, max: i8) -> Checked<Self> {
        assert!(0 < SHIFT && SHIFT < 32);
        Checked::new(Self { weights, offset, min, max }, Scratch::NONE)
    }
}

impl<const SHIFT: u32> Kernel for Addition<SHIFT> {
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
        let length = output.len();
        if left.len() < length || right.len() < length {
            return;
        }
        let (left, right) = (left.as_ptr().cast::<i8>(), right.as_ptr().cast::<i8>());
        let output = output.as_ptr().cast::<i8>().cast_mut();
        // SAFETY: each slice has `length` cells, which may be written through a shared reference.
        // Nothing else reads them while the clamp has the output to itself.
        unsafe {
            if length >= 4 {
                add::<SHIFT>(left, right, output, length / 4, self);
            }
            for index in length & !3..length {
                let part = |weight: i32, x: i8| ((weight as i64 * x as i64) >> 8) as i32;
                let sum = (self.offset)
                    .wrapping_add(part(self.weights[0], *left.add(index)))
                    .wrapping_add(part(self.weights[1], *right.add(index)));
                *output.add(index) = (sum >> SHIFT).max(self.min.into()).min(self.max.into()) as i8;
            }
            clamp(slice::from_raw_parts_mut(output, length), self.min, self.max);
        }
    }
}

/// # Safety
///
/// `words` is not zero, and each pointer has that many.
#[unsafe(naked)]
unsafe extern "C" fn add<const SHIFT: u32>(
    left: *const i8,
    right: *const i8,
    output: *mut i8,
    words: usize,
    addition: &Addition<SHIFT>,
) {
    routine! {
        names: {
            left: r0, right: r1, output: r2, words: r3, left_weight: r4, right_weight: r5, offset: r6,
            sum: r7, left_even: r8, left_odd: r9, right_even: r10, right_odd: r11, high_bytes: r12,
        },
        constants: { SHIFT: SHIFT },
        macros: [element],
        code: [enable_dsp!(), r"
        .macro element half, parity
            smlaw\half sum, left_weight, left_\parity, offset
            smlaw\half sum, right_weight, right_\parity, sum
            ssat sum, #8, sum, asr #{SHIFT}
            strb sum, [output], #1
        .endm

            push {{r4-r11, lr}}
            ldr sum, [sp, #36]
            ldm sum, {{left_weight, right_weight, offset}}
            mov high_bytes, #0xFF00FF00
        2:  ldr left_odd, [left], #4
            ldr right_odd, [right], #4
            and left_even, high_bytes, left_odd, lsl #8
            and left_odd, high_bytes
            and right_even, high_bytes, right_odd, lsl #8
            and right_odd, high_bytes
            element b, even
            element b, odd
            element t, even
            element t, odd
            subs words, #1
            bne 2b
            pop {{r4-r11, pc}}
        "],
    }
}
