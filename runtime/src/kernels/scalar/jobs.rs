//! The arguments of the inner loops. Counts are not zero unless they say so, and a loop is safe to
//! call when the pointers of its job cover its counts. A loop may use up its job.

pub(super) use microfuse_contract::kernels::scalar::{Channel, SUMS};

use crate::kernels::{Levels, regions::keep_rolled};

/// Channels in one [`Product`], and so words from its first pixel's sums to its second's.
pub(super) const CHUNK: usize = SUMS / 2;

/// Adds 128 to rows of inputs, stores each in every other halfword, and totals them.
#[repr(C)]
pub(super) struct Spread {
    pub from: *const i8,
    pub to: *mut u16,
    pub rows: usize,
    pub bytes: usize,
    /// Bytes from the end of one row to the next, in `from` and in `to`.
    pub skips: [usize; 2],
}

/// Dot products of one or two pixels with blocks of channels. Inputs and weights count with 128
/// added. A `SPARSE` loop skips the inputs that are then zero.
#[repr(C)]
pub(super) struct Product {
    /// For one pixel, its `i8`s. For two, a `u32` with an unsigned input of each in its halves.
    pub input: *const u8,
    /// `[block][depth][lane]`, from a word boundary.
    pub filter: *const u8,
    pub sums: *mut i32,
    /// Whole blocks are computed, until there are this many sums.
    pub channels: usize,
    pub depth: usize,
    /// What each pixel's sums start from.
    pub starts: [i32; 2],
}

/// Depthwise sums of a line of pixels, stored with no gaps.
#[repr(C)]
pub(super) struct Taps {
    pub input: *const i8,
    /// `[tap][channel]`, from the first tap and channel that are used.
    pub filter: *const i8,
    pub sums: *mut i32,
    pub pixels: usize,
    pub channels: usize,
    pub rows: usize,
    /// Bytes from one tap to the next in a row, in both the input and the filter.
    pub tap_step: usize,
    /// Bytes that a row of taps spans: a multiple of `tap_step`.
    pub span: usize,
    /// Bytes from one row of taps to the next, in the input and in the filter.
    pub row_steps: [usize; 2],
    pub pixel_step: usize,
    pub zero_point: i32,
}

/// Turns sums into outputs.
#[repr(C)]
pub(super) struct Finish {
    pub sums: *const i32,
    pub channels: *const Channel,
    pub output: *mut i8,
    pub pixels: usize,
    /// Channels of each pixel.
    pub count: usize,
    /// Elements from one channel's output to the next.
    pub stride: usize,
    /// Bytes from the end of one pixel to the next, in the sums and in the output.
    pub skips: [usize; 2],
    pub clamp: *const Clamp,
}

impl Finish {
    /// Stores each sum plus its bias, as an `i32`.
    ///
    /// # Safety
    ///
    /// The job's pointers cover its counts, and the output is aligned.
    #[inline(always)]
    pub(super) unsafe fn store_sums(&self) {
        let (mut sums, mut output) = (self.sums, self.output.cast::<i32>());
        for _ in 0..self.pixels {
            for channel in 0..self.count {
                // SAFETY: all three pointers are within a pixel's `count` channels.
                unsafe {
                    *output = (*self.channels.add(channel))[0].wrapping_add(*sums);
                    (sums, output) = (sums.add(1), output.wrapping_add(self.stride));
                }
                keep_rolled();
            }
            sums = sums.wrapping_byte_add(self.skips[0]);
            output = output.wrapping_byte_add(self.skips[1]);
        }
    }
}

/// The levels of the output, as whole words.
#[repr(C)]
pub(super) struct Clamp {
    /// A sum below this gives `min` whatever the multiplier, so that a ReLU skips half its work.
    pub floor: i32,
    pub zero_point: i32,
    pub min: i32,
    pub max: i32,
}

impl Clamp {
    pub(super) const fn new(levels: Levels) -> Self {
        Self {
            floor: if levels.min >= levels.zero_point { 0 } else { i32::MIN },
            zero_point: levels.zero_point as i32,
            min: levels.min as i32,
            max: levels.max as i32,
        }
    }

    /// The output for `sum`, given the last two words of a [`Channel`].
    #[inline(always)]
    pub(super) fn requantize(&self, sum: i32, low: i32, high: i32) -> i8 {
        if sum < self.floor {
            return self.min as i8;
        }
        let scaled = shift_away_from_zero(doubled_high(sum, low >> 16, high), low as u32);
        scaled.wrapping_add(self.zero_point).max(self.min).min(self.max) as i8
    }
}

/// `x · ((high << 16) + low) / 2^31`, with ties upward.
#[inline(always)]
fn doubled_high(x: i32, low: i32, high: i32) -> i32 {
    if cfg!(microfuse_target = "armv6m") {
        let x_low = x as i16 as i32;
        let x_high = x.wrapping_sub(x_low) >> 16;
        let middle = (x_low.wrapping_mul(high).wrapping_add(x_high * low))
            .wrapping_add(((x_low * low) >> 16) + (1 << 14));
        (x_high.wrapping_mul(high) << 1).wrapping_add(middle >> 15)
    } else {
        ((x as i64 * (high << 16).wrapping_add(low) as i64 + (1 << 30)) >> 31) as i32
    }
}

/// `x / 2^shift` with ties away from zero, for a shift from 1 to 31 in the low five bits.
#[inline(always)]
pub(super) fn shift_away_from_zero(x: i32, shift: u32) -> i32 {
    let doubled = x.wrapping_add(x >> 31).wrapping_shr(shift.wrapping_sub(1));
    doubled.wrapping_add(1) >> 1
}
