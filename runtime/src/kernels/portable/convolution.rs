//! Convolution and depthwise convolution, `LANES` output channels at a time.

use core::ops::Range;

use microfuse_contract::kernels::portable as contract;

use super::{
    Arithmetic,
    walk::{Window, blocks, windows},
};
use crate::kernels::{Checked, Kernel, Shape, fulfil};

/// A convolution in any number of groups, or a dense layer.
pub struct Convolution<A: Arithmetic, const LANES: usize> {
    shape: Shape,
    groups: usize,
    group_inputs: usize,
    group_outputs: usize,
    filter: &'static [[A::Weight; LANES]],
    bias: &'static [A::Sum],
    arithmetic: A,
}

impl<A: Arithmetic, const LANES: usize> Convolution<A, LANES> {
    /// See [`contract::convolution`].
    pub const fn new(
        shape: Shape,
        groups: usize,
        filter: &'static [A::Weight],
        bias: &'static [A::Sum],
        arithmetic: A,
    ) -> Checked<Self> {
        let scratch =
            fulfil(contract::convolution(&shape, groups, LANES, size_of::<A::Weight>()), filter);
        assert!(bias.len() == shape.output_channels);
        let (group_inputs, group_outputs) =
            (shape.input_channels / groups, shape.output_channels / groups);
        let filter = filter.as_chunks().0;
        Checked::new(
            Self { shape, groups, group_inputs, group_outputs, filter, bias, arithmetic },
            scratch,
        )
    }

    fn pixel(&self, window: &Window<A::Input>, output: &mut [A::Output]) -> Option<()> {
        let (depth, mut filter) = (self.group_inputs, self.filter);
        for group in 0..self.groups {
            for first in blocks::<LANES>(self.group_outputs) {
                let first = group * self.group_outputs + first;
                let mut sums: [_; LANES] = *self.bias.get(first..)?.first_chunk()?;
                window.taps(|tap, pixel| {
                    let inputs = pixel.get(group * depth..)?.get(..depth)?;
                    for (&x, weights) in inputs.iter().zip(filter.get(tap * depth..)?) {
                        for (sum, &weight) in sums.iter_mut().zip(weights) {
                            *sum = self.arithmetic.add(*sum, x, weight);
                        }
                    }
                    Some(())
                })?;
                filter = filter.get(self.shape.taps() * depth..)?;
                store(&self.arithmetic, sums, first, output)?;
            }
        }
        Some(())
    }
}

impl<A: Arithmetic, const LANES: usize> Kernel for Convolution<A, LANES> {
    type Reads<'a> = &'a [A::Input];
    type Write<'a> = &'a mut [A::Output];

    #[inline(never)]
    fn run(&self, input: &[A::Input], output: &mut [A::Output], _: &mut [u32], rows: Range<usize>) {
        windows(&self.shape, input, output, rows, |window, pixel| self.pixel(window, pixel));
    }
}

/// A convolution in which each output channel reads the input channel of the same index.
pub struct Depthwise<A: Arithmetic, const LANES: usize> {
    shape: Shape,
    filter: &'static [[A::Weight; LANES]],
    bias: &'static [A::Sum],
    arithmetic: A,
}

impl<A: Arithmetic, const LANES: usize> Depthwise<A, LANES> {
    /// See [`contract::depthwise`].
    pub const fn new(
        shape: Shape,
        filter: &'static [A::Weight],
        bias: &'static [A::Sum],
        arithmetic: A,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise(&shape, LANES, size_of::<A::Weight>()), filter);
        assert!(bias.len() == shape.output_channels);
        let filter = filter.as_chunks().0;
        Checked::new(Self { shape, filter, bias, arithmetic }, scratch)
    }

    fn pixel(&self, window: &Window<A::Input>, output: &mut [A::Output]) -> Option<()> {
        let mut filter = self.filter;
        for first in blocks::<LANES>(self.shape.output_channels) {
            let mut sums: [_; LANES] = *self.bias.get(first..)?.first_chunk()?;
            window.taps(|tap, pixel| {
                let inputs: &[_; LANES] = pixel.get(first..)?.first_chunk()?;
                for ((sum, &x), &weight) in sums.iter_mut().zip(inputs).zip(filter.get(tap)?) {
                    *sum = self.arithmetic.add(*sum, x, weight);
                }
                Some(())
            })?;
            filter = filter.get(self.shape.taps()..)?;
            store(&self.arithmetic, sums, first, output)?;
        }
        Some(())
    }
}

impl<A: Arithmetic, const LANES: usize> Kernel for Depthwise<A, LANES> {
    type Reads<'a> = &'a [A::Input];
    type Write<'a> = &'a mut [A::Output];

    #[inline(never)]
    fn run(&self, input: &[A::Input], output: &mut [A::Output], _: &mut [u32], rows: Range<usize>) {
        windows(&self.shape, input, output, rows, |window, pixel| self.pixel(window, pixel));
    }
}

/// Finishes the channels from `first` on into their places in `pixel`.
#[inline(always)]
fn store<A: Arithmetic, const LANES: usize>(
    arithmetic: &A,
    sums: [A::Sum; LANES],
    first: usize,
    pixel: &mut [A::Output],
) -> Option<()> {
    for (lane, &sum) in sums.iter().enumerate() {
        *pixel.get_mut(first + lane)? = arithmetic.finish(sum, first + lane)?;
    }
    Some(())
}
