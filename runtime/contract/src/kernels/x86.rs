//! The kernels for x86-64, which need no scratch.
//!
//! A window is a row of words, each an `f32` or a pair of inputs. A filter comes in blocks of eight
//! channels: the biases, a *step* of weights for each word of the window, and then a trailer.

use super::{Contract, Shape};

/// The most words in a window. As many are gathered at a time, and fit a first-level cache.
pub const WINDOW_WORDS: usize = 4096;

/// The most taps of a depthwise layer.
pub const MOST_TAPS: usize = 128;

/// How a number system lays out its windows and its blocks.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Elements in a word of a window: 1 or 2.
    pub per_word: usize,
    /// Words in a block's trailer.
    pub trailer: usize,
}

impl Layout {
    /// A step is `[channel][2]`, and the trailer eight mantissas and eight shifts to the right. The
    /// biases include the input's zero point.
    pub const INT8: Self = Self { per_word: 2, trailer: 16 };
    /// As [`INT8`](Self::INT8), with no trailer, since the output is the sums themselves.
    pub const INT8_SUMS: Self = Self { per_word: 2, trailer: 0 };
    /// A step is eight floats.
    pub const FLOAT: Self = Self { per_word: 1, trailer: 0 };

    /// Words in a step.
    #[inline(always)]
    pub const fn step(self) -> usize {
        8 / self.per_word
    }

    /// Words in a block of so many `steps`.
    #[inline(always)]
    pub const fn block(self, steps: usize) -> usize {
        8 + steps * self.step() + self.trailer
    }
}

/// A convolution in one group.
#[inline]
pub const fn convolution(shape: &Shape, layout: Layout) -> Option<Contract> {
    require!(shape.is_addressable());
    let steps = (shape.taps() * shape.input_channels).div_ceil(layout.per_word);
    require!(steps <= WINDOW_WORDS);
    Some(Contract::new(shape.output_channels.div_ceil(8), layout.block(steps), 0))
}

/// A depthwise convolution of `i8`, laid out as [`Layout::INT8`] with a step for each two taps.
#[inline]
pub const fn depthwise(shape: &Shape) -> Option<Contract> {
    require!(shape.is_addressable() && shape.input_channels == shape.output_channels);
    require!(shape.taps() <= MOST_TAPS);
    let block = Layout::INT8.block(shape.taps().div_ceil(2));
    Some(Contract::new(shape.output_channels.div_ceil(8), block, 0))
}
