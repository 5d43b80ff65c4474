//! Depthwise convolution of `i8`: two taps of eight channels in each multiply.

use core::{mem::MaybeUninit, ops::Range};

use microfuse_contract::kernels::x86::{self as contract, MOST_TAPS};

use super::{
    numbers::{Int8, Numbers},
    simd::{Simd, read, write},
};
use crate::kernels::{
    Checked, Kernel, Levels, Shape,
    band::Band,
    fulfil,
    regions::{Line, Walk},
};

/// A depthwise convolution with one output for each input channel.
pub struct Depthwise {
    shape: Shape,
    filter: &'static [i32],
    numbers: Int8,
    /// What a tap in the padding reads, for two blocks.
    padding: [i8; 16],
}

/// A tap reads from `base` plus the masked offset, so one in the padding stays where it is.
#[derive(Clone, Copy)]
struct Tap {
    base: *const i8,
    mask: usize,
}

impl Depthwise {
    /// See [`contract::depthwise`].
    pub const fn new(shape: Shape, filter: &'static [i32], levels: Levels) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise(&shape), filter);
        Checked::new(
            Self { shape, filter, numbers: Int8(levels), padding: [levels.input_zero_point; 16] },
            scratch,
        )
    }

    /// The taps of the line's first pixel, in pairs.
    fn locate<'a>(
        &self,
        line: &Line,
        input: &[i8],
        table: &'a mut [MaybeUninit<Tap>; MOST_TAPS],
    ) -> &'a [[Tap; 2]] {
        let ([down, across], width) = (self.shape.tap_steps(), self.shape.size[1]);
        let count = self.shape.taps().next_multiple_of(2);
        for entry in &mut table[..count] {
            entry.write(Tap { base: self.padding.as_ptr(), mask: 0 });
        }
        for row in 0..line.taps[0] {
            for column in 0..line.taps[1] {
                table[(line.skipped[0] + row) * width + line.skipped[1] + column].write(Tap {
                    base: input.as_ptr().wrapping_add(line.start + row * down + column * across),
                    mask: usize::MAX,
                });
            }
        }
        // SAFETY: the first `count` entries were just written.
        unsafe { core::slice::from_raw_parts(table.as_ptr().cast(), count / 2) }
    }

    /// Computes `line` into the start of `output`. A partial block spills into the next pixel.
    ///
    /// # Safety
    ///
    /// `taps` were located for `line`, which belongs to a band that fits `input`.
    #[inline(always)]
    unsafe fn line<S: Simd>(
        &self,
        simd: S,
        line: Line,
        taps: &[[Tap; 2]],
        input: &[i8],
        output: &mut [i8],
    ) {
        let (channels, [down, across]) = (self.shape.output_channels, self.shape.tap_steps());
        let last_tap = line.start
            + line.taps[0].saturating_sub(1) * down
            + line.taps[1].saturating_sub(1) * across;
        let blocks = channels.div_ceil(8);
        for pixel in 0..line.count {
            let (offset, mut block) = (pixel * line.step, 0);
            let room = input.len().saturating_sub(last_tap + offset) / 8;
            while block < blocks {
                let offsets = Offsets {
                    offset: offset + 8 * block,
                    block,
                    output: pixel * channels + 8 * block,
                };
                // SAFETY: the blocks exist, and unless they are guarded lie inside the input for
                // even the last tap.
                block += unsafe {
                    match blocks.min(room).saturating_sub(block) {
                        0 => self.blocks::<S, 1, true>(simd, taps, offsets, input, output),
                        1 => self.blocks::<S, 1, false>(simd, taps, offsets, input, output),
                        _ => self.blocks::<S, 2, false>(simd, taps, offsets, input, output),
                    }
                };
            }
        }
    }

    /// Computes `BLOCKS` blocks, and returns that count.
    ///
    /// # Safety
    ///
    /// The blocks exist. Unless `GUARDED`, every tap can read them whole.
    #[inline(always)]
    unsafe fn blocks<S: Simd, const BLOCKS: usize, const GUARDED: bool>(
        &self,
        simd: S,
        taps: &[[Tap; 2]],
        offsets: Offsets,
        input: &[i8],
        output: &mut [i8],
    ) -> usize {
        let length = Int8::LAYOUT.block(taps.len());
        let filter = self.filter.as_ptr().wrapping_add(offsets.block * length);
        let load = |tap: Tap, block: usize| {
            let from = tap.base.wrapping_add((offsets.offset & tap.mask) + 8 * block);
            match GUARDED && tap.mask != 0 {
                true => read(input, from.addr() - input.as_ptr().addr()),
                // SAFETY: the tap is in the padding, or the caller vouches for it.
                false => unsafe { *from.cast::<[i8; 8]>() },
            }
        };
        // SAFETY: every word read is in one of the blocks.
        unsafe {
            let mut sums = [simd.splat(0); BLOCKS];
            for (block, sum) in sums.iter_mut().enumerate() {
                *sum = simd.load(*filter.add(block * length).cast());
            }
            for (step, &[first, second]) in taps.iter().enumerate() {
                for (block, sum) in sums.iter_mut().enumerate() {
                    let weights = Int8::weights(simd, filter.add(block * length + 8 + 4 * step));
                    *sum =
                        simd.dot(*sum, simd.zip(load(first, block), load(second, block)), weights);
                }
            }
            for (block, &sum) in sums.iter().enumerate() {
                let values = self.numbers.finish(simd, sum, filter.add((block + 1) * length - 16));
                write(output, offsets.output + 8 * block, values);
            }
        }
        BLOCKS
    }
}

/// Where some blocks of a pixel lie.
#[derive(Clone, Copy)]
struct Offsets {
    /// From each tap's base.
    offset: usize,
    /// In the filter.
    block: usize,
    /// In the line's output.
    output: usize,
}

impl Kernel for Depthwise {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];

    fn run(&self, input: &[i8], output: &mut [i8], _: &mut [u32], rows: Range<usize>) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let channels = self.shape.output_channels;
        let (mut start, end) = (0, band.rows * self.shape.output[1] * channels);
        let mut table = [MaybeUninit::uninit(); MOST_TAPS];
        self.shape.lines(&band, |line| {
            let taps = self.locate(line, input, &mut table);
            let output = output.get_mut(start..end).unwrap_or_default();
            // SAFETY: the taps were just located, and the band fits the input.
            unsafe { dispatch!(simd => self.line(simd, *line, taps, input, output)) };
            start += line.count * channels;
        });
    }
}
