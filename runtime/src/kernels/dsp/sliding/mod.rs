//! Convolution with a horizontal stride of 1: one channel by a run of pixels along a row.
//!
//! The weights of one row of the window stay in registers, and each input is loaded once for every
//! output that it touches. So there are fewer loads than in a [`tile`](super::tile), whose trick
//! for the weights this shares, and far less to gather: neighbouring windows share their columns.

mod routines;

use core::ops::Range;

use microfuse_contract::kernels::dsp as contract;

use routines::{Filter, Gather, Multiply, Pixel, UNROLL, gather, multiply};

use super::finish::clamp;
use crate::kernels::{Checked, Kernel, Shape, assembly::skipped, band::Band, fulfil};

/// A convolution whose window is 3 to 5 wide. A row is cut into runs whose lengths differ by at
/// most one.
pub struct SlidingConvolution {
    shape: Shape,
    words: &'static [u32],
    padding: &'static [i8],
    /// The column at which runs become one pixel shorter.
    shorter: usize,
    /// Pixels in the longer runs.
    pixels: usize,
    /// For the longer runs and for the shorter.
    routines: [(Gather, Multiply); 2],
    bounds: [i8; 2],
}

impl SlidingConvolution {
    /// See [`contract::sliding`]. The window is `TAPS` wide, and the longer runs have `PIXELS`.
    /// `padding` is one pixel of it.
    pub const fn new<const TAPS: usize, const PIXELS: usize>(
        shape: Shape,
        words: &'static [u32],
        padding: &'static [i8],
        bounds: [i8; 2],
    ) -> Checked<Self> {
        let scratch = fulfil(contract::sliding(&shape, PIXELS), words);
        assert!(shape.size[1] == TAPS && padding.len() == shape.input_channels);
        let (width, short_runs) = (shape.output[1], contract::short_runs(&shape, PIXELS));
        let shorter = width - short_runs * (PIXELS - 1);
        let long: (Gather, Multiply) = (gather::<TAPS, PIXELS, 0>, multiply::<TAPS, PIXELS, 0>);
        let short: (Gather, Multiply) = (gather::<TAPS, PIXELS, 1>, multiply::<TAPS, PIXELS, 1>);
        let routines = [long, if short_runs > 0 { short } else { long }];
        Checked::new(
            Self { shape, words, padding, shorter, pixels: PIXELS, routines, bounds },
            scratch,
        )
    }

    /// The rows of a window at `top` that are worth computing, and the filter for just those.
    #[inline(always)]
    fn filter(&self, top: isize, height: usize) -> (Range<usize>, Filter) {
        let (size, steps) = (self.shape.size[0], self.shape.input_channels.div_ceil(4));
        let bottom = top + ((size - 1) * self.shape.dilation[0]) as isize;
        let first = usize::from(size > 1 && top < 0);
        let last = usize::from(size > 1 && top >= 0 && bottom >= height as isize);
        let used = (size - first - last) * steps;
        let filter = Filter {
            words: self.words.as_ptr(),
            channels: self.shape.output_channels,
            bias: 4 * first + 8 * last,
            lead: 8 + 4 * self.shape.size[1] * steps * first,
            trail: 4 * self.shape.size[1] * steps * last,
            steps: used,
            skip: skipped::<UNROLL>(used),
        };
        (first..size - last, filter)
    }

    /// Computes the output row whose windows start at the row `top` of `input`, which has `height`.
    ///
    /// # Safety
    ///
    /// `input` has those rows, `output` has room for one, and `scratch` for the windows of a run.
    #[inline(always)]
    unsafe fn row(
        &self,
        input: *const i8,
        [top, height]: [isize; 2],
        output: *mut i8,
        scratch: *mut u32,
    ) {
        let (shape, channels) = (&self.shape, self.shape.input_channels);
        let (rows, filter) = self.filter(top, height as usize);
        let pixel = Pixel { channels, padding: self.padding.as_ptr() };
        let mut column = 0;
        while column < shape.output[1] {
            let short = usize::from(column >= self.shorter);
            let (gather, multiply) = if short == 0 { self.routines[0] } else { self.routines[1] };
            let left = column as isize - shape.padding[1] as isize;
            let padded = below(-left) | !below(shape.input[1] as isize - left);
            let words = 2 * (shape.size[1] + self.pixels - 1 - short) * channels.div_ceil(4);
            // SAFETY: a column is read only if its bit of `padded` is clear, and then it lies in
            // the input. The run ends within the row, and `new` counted the filter's words.
            unsafe {
                for index in rows.start..rows.end {
                    let row = top + (index * shape.dilation[0]) as isize;
                    let first = input.wrapping_offset(
                        (row * shape.input[1] as isize + left) * channels as isize,
                    );
                    let padded = if 0 <= row && row < height { padded & 0xFF } else { 0xFF };
                    gather(scratch.add((index - rows.start) * words), first, padded, &pixel);
                }
                multiply(scratch, output.add(column * shape.output_channels), &filter);
            }
            column += self.pixels - short;
        }
    }
}

/// A bit for each of the first `count` columns under a run, of which there are at most eight.
#[inline(always)]
fn below(count: isize) -> u32 {
    match count {
        ..0 => 0,
        0..8 => (1 << count) - 1,
        _ => 0xFF,
    }
}

impl Kernel for SlidingConvolution {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], scratch: &mut [u32], rows: Range<usize>) {
        let shape = &self.shape;
        let Some(band) = Band::of(shape, rows, input.len(), output.len()) else {
            return;
        };
        let written = shape.output[1] * shape.output_channels;
        // SAFETY: the slices hold the band, and the call brings the scratch.
        unsafe {
            for row in 0..band.rows {
                let rows = [band.top + (row * shape.stride[0]) as isize, band.height as isize];
                self.row(
                    input.as_ptr(),
                    rows,
                    output.as_mut_ptr().add(row * written),
                    scratch.as_mut_ptr(),
                );
            }
            clamp(output.get_unchecked_mut(..band.rows * written), self.bounds[0], self.bounds[1]);
        }
    }
}
