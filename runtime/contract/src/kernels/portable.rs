//! The kernels in safe Rust. A weight has `weight_bytes`, and biases are an array of their own.

use super::{Contract, Scratch, Shape};

/// A convolution in `groups`, `lanes` output channels at a time.
///
/// The filter is `[group][block][tap][input channel][lane]`. A group's last block ends at its last
/// channel, and so may overlap the one before.
#[inline]
pub const fn convolution(
    shape: &Shape,
    groups: usize,
    lanes: usize,
    weight_bytes: usize,
) -> Option<Contract> {
    require!(shape.is_addressable());
    let Some([inputs, outputs]) = shape.group(groups) else { return None };
    require!(0 < lanes && lanes <= outputs);
    let channels = groups * outputs.next_multiple_of(lanes);
    let weights = channels as u64 * (shape.taps() * inputs) as u64;
    Some(Contract { weight_bytes: weights * weight_bytes as u64, scratch: Scratch::NONE })
}

/// A depthwise convolution with one output for each input channel, `lanes` of them at a time.
///
/// The filter is `[block][tap][lane]`. The last block ends at the last channel.
#[inline]
pub const fn depthwise(shape: &Shape, lanes: usize, weight_bytes: usize) -> Option<Contract> {
    require!(shape.is_addressable() && shape.input_channels == shape.output_channels);
    // Its weights are those of a convolution of one input channel.
    convolution(&Shape { input_channels: 1, ..*shape }, 1, lanes, weight_bytes)
}

/// Maximum or mean pooling. The sum of a window fits an `i32`.
#[inline]
pub const fn pooling(shape: &Shape) -> Option<Contract> {
    require!(shape.is_addressable() && shape.input_channels == shape.output_channels);
    require!(shape.taps() < 1 << 23);
    Some(Contract::FREE)
}
