//! The kernels for cores without SIMD. Each also takes a [`Channel`] for each output channel.

use super::{Contract, Scratch, Shape};

/// Words at the start of scratch, which hold sums on their way to requantisation.
pub const SUMS: usize = 64;

/// The constants of one output channel: its bias, and the two words of [`split`].
///
/// A sum and its bias together stay 2^20 short of overflow.
pub type Channel = [i32; 3];

/// `low << 16 | shift` and `high`, where the `mantissa` is `(high << 16) + low` with a signed `low`.
/// The `shift` is from 1 to 31, to the right.
#[inline(always)]
pub const fn split(mantissa: i32, shift: u32) -> [i32; 2] {
    let low = mantissa << 16 | shift as i32;
    [low, (mantissa >> 16) - (low >> 31)]
}

/// A convolution in one group, in tiles of `pixels` by `lanes` channels.
///
/// The filter holds bytes, `[block][tap][input][lane]`, plus 128, and ends on a word. Scratch holds
/// the sums, then for pairs of pixels a word for each input of a window, and for single pixels a
/// byte, unless they can be read in place.
#[inline]
pub const fn convolution(shape: &Shape, pixels: usize, lanes: usize) -> Option<Contract> {
    require!(shape.is_addressable() && matches!((pixels, lanes), (2, 4) | (1, 1 | 2 | 8)));
    let depth = shape.taps() * shape.input_channels;
    let window = match (pixels, shape.direct_step()) {
        (2, _) => depth,
        (_, None) => depth.div_ceil(4),
        (_, Some(_)) => 0,
    };
    let bytes = shape.output_channels.next_multiple_of(lanes) as u64 * depth as u64;
    let scratch = Scratch::fixed(4 * (SUMS + window) as u64);
    Some(Contract { weight_bytes: bytes.next_multiple_of(4), scratch })
}

/// A depthwise convolution that is not dilated across. It makes a *pass* over the input for each
/// output that a channel has.
///
/// The filter is `[pass][tap][input channel]`, and the channels' constants are in passes too.
#[inline]
pub const fn depthwise(shape: &Shape) -> Option<Contract> {
    require!(shape.is_addressable() && shape.is_solid(1));
    require!(shape.output_channels.is_multiple_of(shape.input_channels));
    let weight_bytes = shape.output_channels as u64 * shape.taps() as u64;
    Some(Contract { weight_bytes, scratch: Scratch::fixed(4 * SUMS as u64) })
}
