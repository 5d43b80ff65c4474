//! The kernels for Helium. A channel of `i8` is requantised by a mantissa and a *scale* of
//! `2^(31 − shift)`, and its bias includes the input's zero point.

use super::{Contract, Scratch, Shape};

/// The most steps of sixteen inputs that stay in registers.
pub const RESIDENT_STEPS: usize = 4;

/// Words of zeros behind a convolution's filter, since routines load past its last block.
pub const SPARE_WORDS: usize = 4;

/// Which routine multiplies a window of `depth` inputs: the one for its count of steps if they stay
/// in registers, and else the next.
#[inline]
pub const fn routine_steps(depth: usize) -> usize {
    let steps = depth.div_ceil(16);
    if steps <= RESIDENT_STEPS { steps } else { RESIDENT_STEPS + 1 }
}

/// If a convolution reads its windows in place: the elements between them.
#[inline]
pub const fn direct_step(shape: &Shape, groups: usize) -> Option<usize> {
    if groups == 1 { shape.direct_step() } else { None }
}

/// A convolution of `i8` in `groups`, which stores its raw `sums` or else requantises them.
///
/// Each group has blocks of four channels, in the order 0, 2, 1, 3, padded with zeros to whole
/// *steps* of sixteen weights. For tiles of one pixel a block holds four biases and
/// `[step][channel][16]`; for tiles of two it holds, twice over, two biases and
/// `[step][channel of the pair][16]`. Unless `sums` are stored, it ends with four mantissas and four
/// scales, in the order of the channels.
///
/// Scratch takes up to `slots` windows, each in whole words. There are none if it reads in place.
#[inline]
pub const fn convolution(
    shape: &Shape,
    groups: usize,
    sums: bool,
    slots: usize,
) -> Option<Contract> {
    require!(shape.is_addressable());
    let Some([inputs, outputs]) = shape.group(groups) else { return None };
    let depth = shape.taps() * inputs;
    require!((slots == 0) == direct_step(shape, groups).is_some());
    require!(slots.saturating_mul(depth) < 1 << 29);
    let block = 4 + 16 * depth.div_ceil(16) + if sums { 0 } else { 8 };
    let words = (groups * outputs.div_ceil(4)) as u64 * block as u64 + SPARE_WORDS as u64;
    let scratch = Scratch {
        fixed: 0,
        pixel_bytes: depth.next_multiple_of(4) as u64,
        most_pixels: slots,
        width: shape.output[1],
    };
    Some(Contract { weight_bytes: 4 * words, scratch })
}

/// A depthwise convolution of `i8`, with at most the 126 taps for which a coarse sum identifies the
/// exact one. With a `fold` above one, the lanes repeat the channels that often.
///
/// A block of sixteen lanes holds the low halves of the biases (even lanes, then odd) and
/// `[tap][16]`. Then come, for the even lanes and again for the odd: the high halves of the biases,
/// and for every other one of those lanes in turn four mantissas and four scales.
///
/// Scratch takes two words a tap, and two more.
#[inline]
pub const fn depthwise(shape: &Shape, fold: usize) -> Option<Contract> {
    require!(shape.is_addressable() && shape.taps() <= 126);
    require!(shape.output_channels.is_multiple_of(shape.input_channels));
    require!(0 < fold && fold <= most_fold(shape));
    let (blocks, taps) = (shape.output_channels.div_ceil(16), shape.taps());
    Some(Contract::new(blocks, 48 + 4 * taps, 8 * (taps as u64 + 1)))
}

/// The most neighbouring pixels of a depthwise layer that can share a vector.
#[inline]
pub const fn most_fold(shape: &Shape) -> usize {
    let channels = shape.output_channels;
    let folds = shape.stride[1] == 1 && channels == shape.input_channels && channels < 16;
    if folds { 16 / channels } else { 1 }
}

/// A convolution of `f32` in one group, not dilated across.
///
/// Each block of eight channels holds the biases and then `[tap][input][8]`.
#[inline]
pub const fn float_convolution(shape: &Shape) -> Option<Contract> {
    require!(shape.is_addressable() && shape.is_solid(1));
    let depth = shape.taps() * shape.input_channels;
    Some(Contract::new(shape.output_channels.next_multiple_of(8), 1 + depth, 0))
}

/// A depthwise convolution of `f32`. Each block of four channels holds the biases and `[tap][4]`.
#[inline]
pub const fn float_depthwise(shape: &Shape) -> Option<Contract> {
    require!(shape.is_addressable() && shape.input_channels == shape.output_channels);
    Some(Contract::new(shape.output_channels.next_multiple_of(4), 1 + shape.taps(), 0))
}

/// Maximum or `mean` pooling. A mean by a reciprocal is exact for up to 2,048 taps.
#[inline]
pub const fn pooling(shape: &Shape, mean: bool) -> Option<Contract> {
    require!(shape.is_addressable() && shape.input_channels == shape.output_channels);
    require!(!mean || shape.taps() <= 2048);
    Some(Contract::FREE)
}
