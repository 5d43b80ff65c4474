//! Depthwise convolution of `i8`. Taps in the padding are left out.

use core::ops::Range;

use microfuse_contract::kernels::scalar as contract;

use super::{
    jobs::{Channel, Clamp, Finish, SUMS, Taps},
    loops,
};
use crate::kernels::{
    Checked, Kernel, Levels, Shape,
    band::Band,
    fulfil,
    regions::{Line, Walk, keep_rolled},
};

/// A depthwise convolution that is not dilated across. It makes a *pass* over the input for each
/// output that a channel has.
pub struct Depthwise {
    shape: Shape,
    filter: &'static [i8],
    channels: &'static [Channel],
    clamp: Clamp,
    input_zero_point: i8,
    /// Pixels whose sums fit the scratch together.
    batch: usize,
    passes: usize,
}

impl Depthwise {
    /// See [`contract::depthwise`].
    pub const fn new(
        shape: Shape,
        filter: &'static [i8],
        channels: &'static [i32],
        levels: Levels,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise(&shape), filter);
        let (count, channels) = (shape.input_channels, channels.as_chunks().0);
        let passes = shape.output_channels / count;
        assert!(channels.len() == shape.output_channels);
        Checked::new(
            Self {
                shape,
                filter,
                channels,
                clamp: Clamp::new(levels),
                input_zero_point: levels.input_zero_point,
                batch: if count < SUMS { SUMS / count } else { 1 },
                passes,
            },
            scratch,
        )
    }

    /// # Safety
    ///
    /// The line belongs to a band that fits `input`, `output` has room for it, the pass
    /// exists, and `sums` has 64 words.
    #[inline(always)]
    unsafe fn line(
        &self,
        line: &Line,
        pass: usize,
        input: *const i8,
        output: *mut i8,
        sums: *mut i32,
    ) {
        let (channels, width) = (self.shape.input_channels, self.shape.size[1]);
        let row_steps = [self.shape.tap_steps()[0], width * channels];
        let (mut rows, mut span) = (line.taps[0], line.taps[1] * channels);
        if row_steps[0] == span && row_steps[1] == span {
            // The rows follow one another, as in a layer of one dimension.
            (rows, span) = (1, rows * span);
        }
        let skipped =
            (pass * self.shape.taps() + line.skipped[0] * width + line.skipped[1]) * channels;
        let (mut pixel, mut first) = (0, 0);
        while pixel < line.count {
            keep_rolled();
            let (pixels, count) = (self.batch.min(line.count - pixel), SUMS.min(channels - first));
            let mut taps = Taps {
                input: input.wrapping_add(line.start + pixel * line.step + first),
                filter: self.filter.as_ptr().wrapping_add(skipped + first),
                sums,
                pixels,
                channels: count,
                rows,
                tap_step: channels,
                span,
                row_steps,
                pixel_step: line.step,
                zero_point: self.input_zero_point as i32,
            };
            let mut finish = Finish {
                sums,
                channels: self.channels.as_ptr().wrapping_add(pass * channels + first),
                output: output.wrapping_add((pixel * channels + first) * self.passes + pass),
                pixels,
                count,
                stride: self.passes,
                skips: [0, (channels - count) * self.passes],
                clamp: &self.clamp,
            };
            // SAFETY: the line's taps lie inside the input, and a batch has at most 64 sums.
            unsafe {
                match rows {
                    0 => sums.write_bytes(0, SUMS),
                    _ => loops::depthwise_s8_1x4(&mut taps),
                }
                loops::finish(&mut finish);
            }
            first += count;
            if first == channels {
                (pixel, first) = (pixel + pixels, 0);
            }
        }
    }
}

impl Kernel for Depthwise {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], scratch: &mut [u32], rows: Range<usize>) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let mut output = output.as_mut_ptr();
        self.shape.lines(&band, |line| {
            for pass in 0..self.passes {
                // SAFETY: the band fits the slices, and its lines come in the order of the output.
                unsafe {
                    self.line(line, pass, input.as_ptr(), output, scratch.as_mut_ptr().cast())
                };
                keep_rolled();
            }
            output = output.wrapping_add(line.count * self.channels.len());
        });
    }
}
