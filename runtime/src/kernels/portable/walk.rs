//! Visits the windows of a band, and the taps of a window.

use core::ops::Range;

use crate::kernels::{Shape, band::Band};

/// The window of one output pixel.
pub(super) struct Window<'a, T> {
    shape: &'a Shape,
    input: &'a [T],
    height: usize,
    /// The row and column of the first tap, which wrap around in the padding.
    corner: [usize; 2],
}

impl<'a, T> Window<'a, T> {
    /// Calls `visit` for each tap inside the image, with its index and the input from its pixel on.
    #[inline(always)]
    pub fn taps(&self, mut visit: impl FnMut(usize, &'a [T]) -> Option<()>) -> Option<()> {
        let shape = self.shape;
        for row in 0..shape.size[0] {
            let y = self.corner[0].wrapping_add(row * shape.dilation[0]);
            for column in 0..shape.size[1] {
                let x = self.corner[1].wrapping_add(column * shape.dilation[1]);
                if y < self.height && x < shape.input[1] {
                    let start = (y * shape.input[1] + x) * shape.input_channels;
                    visit(row * shape.size[1] + column, self.input.get(start..)?)?;
                }
            }
        }
        Some(())
    }
}

/// Calls `visit` with each output pixel of `rows` and its window, until one gives `None`.
#[inline(always)]
pub(super) fn windows<I, O>(
    shape: &Shape,
    input: &[I],
    mut output: &mut [O],
    rows: Range<usize>,
    mut visit: impl FnMut(&Window<I>, &mut [O]) -> Option<()>,
) -> Option<()> {
    let band = Band::of(shape, rows, input.len(), output.len())?;
    for row in 0..band.rows {
        for column in 0..shape.output[1] {
            let window = Window {
                shape,
                input,
                height: band.height,
                corner: [
                    (row * shape.stride[0]).wrapping_add_signed(band.top),
                    (column * shape.stride[1]).wrapping_sub(shape.padding[1]),
                ],
            };
            let (pixel, rest) = output.split_at_mut_checked(shape.output_channels)?;
            visit(&window, pixel)?;
            output = rest;
        }
    }
    Some(())
}

/// The first channel of each block of `LANES`. The last block overlaps the one before it, so that
/// none is partial; that needs `channels >= LANES`.
#[inline(always)]
pub(super) fn blocks<const LANES: usize>(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(LANES)).map(move |block| (block * LANES).min(channels - LANES))
}
