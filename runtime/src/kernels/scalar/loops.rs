//! The inner loops in Rust, for RISC-V and other cores with plenty of registers.
//!
//! Tiles are unrolled by hand and walk raw pointers, so that they stay tight in builds for size.

use super::jobs::{CHUNK, Finish, Product, Spread, Taps};

/// Repeats a statement with `$index` bound to each listed constant.
macro_rules! unrolled {
    ($index:ident in [$($value:literal),*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
}

/// # Safety
///
/// The job's pointers cover its counts.
#[inline(always)]
pub(super) unsafe fn spread(job: &Spread) -> u32 {
    let (mut from, mut to, mut total) = (job.from, job.to, 0u32);
    for _ in 0..job.rows {
        let end = from.wrapping_add(job.bytes);
        while from != end {
            // SAFETY: both pointers are within a row.
            unsafe {
                let input = *from as u8 ^ 0x80;
                *to = input as u16;
                total = total.wrapping_add(input as u32);
                // The second pixel's halfwords end two bytes short of a whole step.
                (from, to) = (from.add(1), to.wrapping_add(2));
            }
        }
        from = from.wrapping_add(job.skips[0]);
        to = to.wrapping_byte_add(job.skips[1]);
    }
    total
}

/// # Safety
///
/// The job's pointers cover its counts.
#[inline(never)]
pub(super) unsafe extern "C" fn gemm_u8_2x4<const SPARSE: bool>(job: &mut Product) {
    let (mut weights, mut sums) = (job.filter, job.sums);
    let [first, second] = job.starts.map(|start| start as u32);
    for _ in 0..job.channels.div_ceil(4) {
        let (mut both, mut upper) = ([first.wrapping_add(second << 16); 4], [second; 4]);
        let mut input = job.input.cast::<u32>();
        let end = input.wrapping_add(job.depth);
        // SAFETY: a block reads `depth` inputs and four weights for each, and writes four sums
        // for each pixel.
        unsafe {
            loop {
                let pair = *input;
                if !SPARSE || pair != 0 {
                    unrolled!(lane in [0, 1, 2, 3] {
                        let products = pair.wrapping_mul(*weights.add(lane) as u32);
                        both[lane] = both[lane].wrapping_add(products);
                        upper[lane] = upper[lane].wrapping_add(products >> 16);
                    });
                }
                (input, weights) = (input.add(1), weights.add(4));
                if input == end {
                    break;
                }
            }
            unrolled!(lane in [0, 1, 2, 3] {
                *sums.add(lane) = both[lane].wrapping_sub(upper[lane] << 16) as i32;
                *sums.add(CHUNK + lane) = upper[lane] as i32;
            });
            sums = sums.add(4);
        }
    }
}

/// # Safety
///
/// The job's pointers cover its counts, and `LANES` is at most 8.
#[inline(never)]
pub(super) unsafe extern "C" fn gemm_u8_1xn<const LANES: usize, const SPARSE: bool>(
    job: &mut Product,
) {
    let (mut weights, mut sums) = (job.filter, job.sums);
    for _ in 0..job.channels.div_ceil(LANES) {
        let (mut totals, mut input) = ([job.starts[0]; 8], job.input);
        let end = input.wrapping_add(job.depth);
        // SAFETY: a block reads `depth` inputs and `LANES` weights for each, and writes `LANES` sums.
        unsafe {
            loop {
                let x = (*input ^ 0x80) as i32;
                if !SPARSE || x != 0 {
                    unrolled!(lane in [0, 1, 2, 3, 4, 5, 6, 7] {
                        if lane < LANES {
                            totals[lane] = totals[lane].wrapping_add(x * *weights.add(lane) as i32);
                        }
                    });
                }
                (input, weights) = (input.add(1), weights.add(LANES));
                if input == end {
                    break;
                }
            }
            unrolled!(lane in [0, 1, 2, 3, 4, 5, 6, 7] {
                if lane < LANES {
                    *sums.add(lane) = totals[lane];
                }
            });
            sums = sums.add(LANES);
        }
    }
}

/// # Safety
///
/// The job's pointers cover its counts.
#[inline(never)]
pub(super) unsafe fn depthwise_s8_1x4(job: &mut Taps) {
    for pixel in 0..job.pixels {
        let input = job.input.wrapping_add(pixel * job.pixel_step);
        let (sums, mut channel) = (job.sums.wrapping_add(pixel * job.channels), 0);
        // SAFETY: each block lies within the job's channels.
        unsafe {
            while channel + 4 <= job.channels {
                depthwise_block::<4>(job, input, sums, channel);
                channel += 4;
            }
            while channel < job.channels {
                depthwise_block::<1>(job, input, sums, channel);
                channel += 1;
            }
        }
    }
}

/// # Safety
///
/// `input` and `sums` belong to a pixel of the job, which has `LANES` channels from `first` on.
#[inline(always)]
unsafe fn depthwise_block<const LANES: usize>(
    job: &Taps,
    input: *const i8,
    sums: *mut i32,
    first: usize,
) {
    let (mut x, mut w) = (input.wrapping_add(first), job.filter.wrapping_add(first));
    let mut totals = [0i32; 4];
    for _ in 0..job.rows {
        let end = w.wrapping_add(job.span);
        loop {
            unrolled!(lane in [0, 1, 2, 3] {
                if lane < LANES {
                    // SAFETY: the tap lies inside the input and the filter.
                    let (x, w) = unsafe { (*x.add(lane) as i32, *w.add(lane) as i32) };
                    totals[lane] = totals[lane].wrapping_add((x - job.zero_point) * w);
                }
            });
            (x, w) = (x.wrapping_add(job.tap_step), w.wrapping_add(job.tap_step));
            if w == end {
                break;
            }
        }
        x = x.wrapping_add(job.row_steps[0].wrapping_sub(job.span));
        w = w.wrapping_add(job.row_steps[1].wrapping_sub(job.span));
    }
    unrolled!(lane in [0, 1, 2, 3] {
        if lane < LANES {
            // SAFETY: the pixel has a sum for each channel.
            unsafe { *sums.add(first + lane) = totals[lane] };
        }
    });
}

/// # Safety
///
/// The job's pointers cover its counts.
#[inline(never)]
pub(super) unsafe fn finish(job: &mut Finish) {
    // SAFETY: the clamp is valid.
    let clamp = unsafe { job.clamp.read() };
    let (mut sums, mut output) = (job.sums, job.output);
    for _ in 0..job.pixels {
        let (mut channel, end) = (job.channels, output.wrapping_add(job.count * job.stride));
        while output != end {
            // SAFETY: all three pointers are within a pixel's `count` channels.
            unsafe {
                let [bias, low, high] = *channel;
                *output = clamp.requantize(bias.wrapping_add(*sums), low, high);
                (sums, channel, output) =
                    (sums.add(1), channel.add(1), output.wrapping_add(job.stride));
            }
        }
        sums = sums.wrapping_byte_add(job.skips[0]);
        output = output.wrapping_add(job.skips[1]);
    }
}
