//! Convolution and dense layers of `i8`.
//!
//! With 128 added to both, an input times a weight fits sixteen unsigned bits, so one multiply
//! serves two pixels that share a word. One running sum takes the products whole and another their
//! upper halves; the lower pixel's sum is what the second leaves of the first. The 128 in the
//! weights comes off through the total of a pixel's inputs, and the 128 in the inputs through the bias.
//!
//! A ReLU leaves about half its outputs at −128, which is then zero, so their products can be skipped.

use core::{marker::PhantomData, ops::Range, slice};

use microfuse_contract::kernels::scalar as contract;

use super::{
    jobs::{CHUNK, Channel, Clamp, Finish, Product, SUMS, Spread},
    loops,
};
use crate::{
    kernels::{
        Checked, Kernel, Levels, Shape,
        band::Band,
        fulfil,
        regions::{Batch, Line, Walk, keep_rolled},
    },
    plain::Plain,
};

type Gemm = unsafe extern "C" fn(&mut Product);

/// A convolution in one group, to `i8` or to its `i32` sums. A tile is two pixels by four channels,
/// or one by up to eight.
pub struct Convolution<O, const PIXELS: usize> {
    shape: Shape,
    filter: &'static [u32],
    channels: &'static [Channel],
    clamp: Clamp,
    gemm: Gemm,
    input_zero_point: i8,
    /// Inputs in a window.
    depth: usize,
    direct_step: Option<usize>,
    output: PhantomData<O>,
}

impl<O: Plain, const PIXELS: usize> Convolution<O, PIXELS> {
    /// See [`contract::convolution`]. The biases include the input's zero point. A `sparse` layer
    /// expects many inputs of −128.
    pub const fn new(
        shape: Shape,
        filter: &'static [u32],
        channels: &'static [i32],
        levels: Levels,
        lanes: usize,
        sparse: bool,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::convolution(&shape, PIXELS, lanes), filter);
        let (depth, channels) = (shape.taps() * shape.input_channels, channels.as_chunks().0);
        let gemm = match (PIXELS, lanes, sparse) {
            (2, 4, false) => loops::gemm_u8_2x4::<false>,
            (2, 4, true) => loops::gemm_u8_2x4::<true>,
            (1, 8, false) => loops::gemm_u8_1xn::<8, false>,
            (1, 8, true) => loops::gemm_u8_1xn::<8, true>,
            (1, 2, _) => loops::gemm_u8_1xn::<2, true>,
            (1, 1, _) => loops::gemm_u8_1xn::<1, false>,
            _ => panic!("no such tile"),
        };
        assert!(channels.len() == shape.output_channels && matches!(size_of::<O>(), 1 | 4));
        Checked::new(
            Self {
                shape,
                filter,
                channels,
                clamp: Clamp::new(levels),
                gemm,
                input_zero_point: levels.input_zero_point,
                depth,
                direct_step: shape.direct_step(),
                output: PhantomData,
            },
            scratch,
        )
    }
}

impl<O: Plain, const PIXELS: usize> Kernel for Convolution<O, PIXELS> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [O];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [O], scratch: &mut [u32], rows: Range<usize>) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let scratch = scratch.as_mut_ptr();
        let mut run = Run {
            layer: self,
            input: input.as_ptr(),
            output: output.as_mut_ptr(),
            sums: scratch.cast(),
            window: scratch.wrapping_add(SUMS).cast(),
            starts: [0; 2],
        };
        match self.direct_step {
            Some(step) => run.direct(band.rows * self.shape.output[1], step),
            None => self.shape.batches(&band, PIXELS, &mut run),
        }
    }
}

/// Built only when the input and the output fit the band, and scratch holds the sums and a window.
struct Run<'a, O, const PIXELS: usize> {
    layer: &'a Convolution<O, PIXELS>,
    input: *const i8,
    output: *mut O,
    sums: *mut i32,
    window: *mut u8,
    /// What the sums of each slot start from.
    starts: [i32; 2],
}

/// What cancels the 128 in each weight, for inputs of this `total`.
#[inline(always)]
fn start(total: u32) -> i32 {
    (total << 7).wrapping_neg() as i32
}

impl<O: Plain, const PIXELS: usize> Run<'_, O, PIXELS> {
    /// Computes `pixels` whose windows are unbroken runs of the input, `step` apart.
    #[inline(always)]
    fn direct(&mut self, pixels: usize, step: usize) {
        let mut job = Spread {
            from: self.input,
            to: self.window.cast(),
            rows: 1,
            bytes: self.layer.depth,
            skips: [0; 2],
        };
        for pixel in 0..pixels {
            let slot = pixel & (PIXELS - 1);
            self.starts[slot & 1] = if PIXELS == 2 {
                job.to = self.window.cast::<u16>().wrapping_add(slot);
                // SAFETY: the run lies inside the input, and the window has a word for each byte.
                start(unsafe { loops::spread(&job) })
            } else {
                self.window = job.from.cast_mut().cast();
                start(self.total())
            };
            if slot + 1 == PIXELS || pixel + 1 == pixels {
                self.multiply(slot + 1);
            }
            job.from = job.from.wrapping_add(step);
            keep_rolled();
        }
    }

    /// The total of a lone pixel's window, with 128 added to each input.
    #[inline(always)]
    fn total(&self) -> u32 {
        // SAFETY: the window is `depth` bytes of the input, or of scratch.
        let window = unsafe { slice::from_raw_parts(self.window, self.layer.depth) };
        let mut total = 0u32;
        for &x in window {
            total = total.wrapping_add((x ^ 0x80) as u32);
        }
        total
    }

    /// Spreads the window at `from` over one half of each word, and totals it.
    #[inline(never)]
    fn spread(&self, line: &Line, from: *const i8, slot: usize) -> u32 {
        let (shape, depth) = (&self.layer.shape, self.layer.depth);
        let (channels, [down, across]) = (shape.input_channels, shape.tap_steps());
        let window = self.window.cast::<u16>().wrapping_add(slot);
        let (runs, bytes) = shape.runs(line, channels);
        let missing = depth - line.taps[0] * runs * bytes;
        let padding = self.layer.input_zero_point as u8 ^ 0x80;
        if missing > 0 {
            for index in 0..depth {
                // SAFETY: the window has `depth` words.
                unsafe { *window.add(2 * index) = padding as u16 };
            }
        }
        let first = (line.skipped[0] * shape.size[1] + line.skipped[1]) * channels;
        let mut total = (missing as u32).wrapping_mul(padding as u32);
        for run in 0..runs {
            keep_rolled();
            let job = Spread {
                from: from.wrapping_add(run * across),
                to: window.wrapping_add(2 * (first + run * channels)),
                rows: line.taps[0],
                bytes,
                skips: [down.wrapping_sub(bytes), 4 * (shape.size[1] * channels - bytes)],
            };
            // SAFETY: the line's taps lie inside the input, and each has its place in the window.
            total = total.wrapping_add(unsafe { loops::spread(&job) });
        }
        total
    }

    /// Copies the window at `from` as it is.
    #[inline(never)]
    fn copy(&self, line: &Line, from: *const i8) {
        let (shape, window) = (&self.layer.shape, self.window.cast::<i8>());
        let (channels, [down, across]) = (shape.input_channels, shape.tap_steps());
        for row in 0..shape.size[0] {
            for column in 0..shape.size[1] {
                let to = window.wrapping_add((row * shape.size[1] + column) * channels);
                let row = row.wrapping_sub(line.skipped[0]);
                let column = column.wrapping_sub(line.skipped[1]);
                let (from, step) = match row < line.taps[0] && column < line.taps[1] {
                    true => (from.wrapping_add(row * down + column * across), 1),
                    false => (&raw const self.layer.input_zero_point, 0),
                };
                for index in 0..channels {
                    keep_rolled();
                    // SAFETY: the tap is in the window, and inside the input or else one byte.
                    unsafe { *to.add(index) = *from.add(index * step) };
                }
            }
        }
    }
}

impl<O: Plain, const PIXELS: usize> Batch for Run<'_, O, PIXELS> {
    #[inline(always)]
    fn gather(&mut self, line: &Line, slot: usize) {
        let mut from = self.input.wrapping_add(line.start);
        for slot in slot..slot + line.count {
            self.starts[slot & 1] = start(if PIXELS == 2 {
                self.spread(line, from, slot)
            } else {
                self.copy(line, from);
                self.total()
            });
            from = from.wrapping_add(line.step);
            keep_rolled();
        }
    }

    #[inline(never)]
    fn multiply(&mut self, pixels: usize) {
        let (layer, channels) = (self.layer, self.layer.channels.len());
        let mut first = 0;
        while first < channels {
            keep_rolled();
            let count = CHUNK.min(channels - first);
            let mut product = Product {
                input: self.window,
                filter: layer.filter.as_ptr().wrapping_add(first / 4 * layer.depth).cast(),
                sums: self.sums,
                channels: count,
                depth: layer.depth,
                starts: self.starts,
            };
            let mut finish = Finish {
                sums: self.sums,
                channels: layer.channels.as_ptr().wrapping_add(first),
                output: self.output.wrapping_add(first).cast(),
                pixels,
                count,
                stride: 1,
                skips: [4 * (CHUNK - count), (channels - count) * size_of::<O>()],
                clamp: &layer.clamp,
            };
            // SAFETY: the filter has whole blocks, whose sums fit a chunk. The output has room for
            // the band's every pixel.
            unsafe {
                (layer.gemm)(&mut product);
                match size_of::<O>() {
                    1 => loops::finish(&mut finish),
                    _ => finish.store_sums(),
                }
            }
            first += count;
        }
        self.output = self.output.wrapping_add(pixels * channels);
    }
}
