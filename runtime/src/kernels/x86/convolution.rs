//! Convolution and dense layers: windows are gathered into words, and each word scales a step.

use core::{mem::MaybeUninit, ops::Range};

use microfuse_contract::kernels::x86::{self as contract, WINDOW_WORDS};

use super::{
    numbers::Numbers,
    simd::{Simd, write},
};
use crate::kernels::{
    Checked, Kernel, Shape,
    band::Band,
    fulfil,
    regions::{Batch, Line, Walk},
};

/// Pixels in a tile.
const TILE: usize = 4;

/// A convolution in one group.
pub struct Convolution<N> {
    shape: Shape,
    filter: &'static [i32],
    numbers: N,
    /// Words in a window.
    steps: usize,
    /// Windows gathered at a time.
    slots: usize,
}

impl<N: Numbers + Copy> Convolution<N> {
    /// See [`contract::convolution`].
    pub const fn new(shape: Shape, filter: &'static [i32], numbers: N) -> Checked<Self> {
        let scratch = fulfil(contract::convolution(&shape, N::LAYOUT), filter);
        let steps = (shape.taps() * shape.input_channels).div_ceil(N::LAYOUT.per_word);
        let slots = WINDOW_WORDS / steps;
        Checked::new(
            Self {
                shape,
                filter,
                numbers,
                steps,
                slots: if slots < TILE { 1 } else { slots / TILE * TILE },
            },
            scratch,
        )
    }
}

impl<N: Numbers + Copy> Kernel for Convolution<N> {
    type Reads<'a> = &'a [N::Input];
    type Write<'a> = &'a mut [N::Output];

    #[inline(never)]
    fn run(&self, input: &[N::Input], output: &mut [N::Output], _: &mut [u32], rows: Range<usize>) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let length = band.rows * self.shape.output[1] * self.shape.output_channels;
        let mut windows = MaybeUninit::<[i32; WINDOW_WORDS + 8]>::uninit();
        let mut run = Run {
            layer: self,
            input,
            output: output.get_mut(..length).unwrap_or_default(),
            done: 0,
            windows: windows.as_mut_ptr().cast(),
        };
        self.shape.batches(&band, self.slots, &mut run);
    }
}

/// Fills the windows of a [`Run`]. Offsets count elements, and lie within its slots.
struct Stores<'a, S: Simd, N: Numbers> {
    simd: S,
    input: &'a [N::Input],
    windows: *mut i32,
    padding: S::Vector,
}

impl<S: Simd, N: Numbers> Stores<'_, S, N> {
    const LANES: usize = 8 * N::LAYOUT.per_word;

    #[inline(always)]
    fn store(&self, at: usize, vector: S::Vector) {
        let place = self.windows.wrapping_byte_add(at * (4 / N::LAYOUT.per_word));
        // SAFETY: `at` lies in a slot, and a vector's room follows the last of them.
        unsafe { place.cast::<[i32; 8]>().write_unaligned(self.simd.words(vector)) }
    }

    #[inline(always)]
    fn copy(&self, from: usize, to: usize, length: usize) {
        let mut index = 0;
        while index < length {
            self.store(to + index, N::gather(self.simd, self.input, from + index));
            index += Self::LANES;
        }
    }

    #[inline(always)]
    fn pad(&self, mut at: usize, end: usize) {
        while at < end {
            self.store(at, self.padding);
            at += Self::LANES;
        }
    }
}

struct Run<'a, N: Numbers> {
    layer: &'a Convolution<N>,
    input: &'a [N::Input],
    output: &'a mut [N::Output],
    /// Pixels of the output that earlier batches computed.
    done: usize,
    /// Room for the slots, and for one vector more.
    windows: *mut i32,
}

impl<N: Numbers + Copy> Batch for Run<'_, N> {
    fn gather(&mut self, line: &Line, slot: usize) {
        dispatch!(simd => self.gather_with(simd, *line, slot));
    }

    fn multiply(&mut self, pixels: usize) {
        dispatch!(simd => self.multiply_with(simd, pixels));
        self.done += pixels;
    }
}

impl<N: Numbers + Copy> Run<'_, N> {
    /// Each store is a whole vector. What it spills past its run, the next store overwrites.
    #[inline(always)]
    fn gather_with<S: Simd>(&self, simd: S, line: Line, slot: usize) {
        let (shape, pitch) = (self.layer.shape, self.layer.steps * N::LAYOUT.per_word);
        let (channels, [down, across]) = (shape.input_channels, shape.tap_steps());
        let (runs, length) = shape.runs(&line, channels);
        let stores = Stores::<S, N> {
            simd,
            input: self.input,
            windows: self.windows,
            padding: simd.splat(self.layer.numbers.padding()),
        };
        let whole = runs == 1 && line.taps == shape.size;
        if whole && length == pitch && line.step == pitch {
            return stores.copy(line.start, slot * pitch, line.count * pitch);
        }
        let first = (line.skipped[0] * shape.size[1] + line.skipped[1]) * channels;
        for pixel in 0..line.count {
            let (window, start) = ((slot + pixel) * pitch, line.start + pixel * line.step);
            let mut written = window;
            for row in 0..line.taps[0] {
                if whole {
                    stores.copy(start + row * down, written, length);
                    written += length;
                    continue;
                }
                for run in 0..runs {
                    let to = window + first + (row * shape.size[1] + run) * channels;
                    stores.pad(written, to);
                    stores.copy(start + row * down + run * across, to, length);
                    written = to + length;
                }
            }
            stores.pad(written, window + pitch);
        }
    }

    #[inline(always)]
    fn multiply_with<S: Simd>(&mut self, simd: S, pixels: usize) {
        let mut slot = 0;
        while slot + TILE <= pixels {
            self.all_channels::<S, TILE, 2>(simd, slot);
            slot += TILE;
        }
        for slot in slot..pixels {
            self.all_channels::<S, 1, 4>(simd, slot);
        }
    }

    /// A partial block goes first, since it spills into the next pixel.
    #[inline(always)]
    fn all_channels<S: Simd, const PIXELS: usize, const BLOCKS: usize>(
        &mut self,
        simd: S,
        slot: usize,
    ) {
        let channels = self.layer.shape.output_channels;
        let (whole, mut block) = (channels / 8, 0);
        if !channels.is_multiple_of(8) {
            self.tile::<S, PIXELS, 1>(simd, slot, whole);
        }
        while block + BLOCKS <= whole {
            self.tile::<S, PIXELS, BLOCKS>(simd, slot, block);
            block += BLOCKS;
        }
        for block in block..whole {
            self.tile::<S, PIXELS, 1>(simd, slot, block);
        }
    }

    /// The slots from `slot` on have been gathered, and the blocks from `first` on exist.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "indices also address the filter")]
    fn tile<S: Simd, const PIXELS: usize, const BLOCKS: usize>(
        &mut self,
        simd: S,
        slot: usize,
        first: usize,
    ) {
        let (steps, numbers) = (self.layer.steps, self.layer.numbers);
        let (channels, length) = (self.layer.shape.output_channels, N::LAYOUT.block(steps));
        let (start, output) = ((self.done + slot) * channels + 8 * first, &mut *self.output);
        // SAFETY: every word read is in one of those slots or blocks.
        unsafe {
            let (windows, filter) =
                (self.windows.add(slot * steps), self.layer.filter.as_ptr().add(first * length));
            let mut sums = [[simd.splat(0); PIXELS]; BLOCKS];
            for block in 0..BLOCKS {
                sums[block] = [simd.load(*filter.add(block * length).cast()); PIXELS];
            }
            for step in 0..steps {
                for block in 0..BLOCKS {
                    let weights =
                        N::weights(simd, filter.add(block * length + 8 + step * N::LAYOUT.step()));
                    for pixel in 0..PIXELS {
                        let x = simd.splat(*windows.add(pixel * steps + step));
                        sums[block][pixel] = N::add(simd, sums[block][pixel], x, weights);
                    }
                }
            }
            for block in 0..BLOCKS {
                let trailer = filter.add((block + 1) * length - N::LAYOUT.trailer);
                for pixel in 0..PIXELS {
                    let values = numbers.finish(simd, sums[block][pixel], trailer);
                    write(output, start + pixel * channels + 8 * block, values);
                }
            }
        }
    }
}
