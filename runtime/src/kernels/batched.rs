//! A kernel over a batch, whose "rows" are whole images.

use core::ops::Range;

use super::{Checked, Kernel, Scratch};
use crate::plain::Plain;

/// Runs a kernel of one read on each image in turn.
pub struct Batched<K> {
    kernel: K,
    input: usize,
    spanned: usize,
    output: usize,
    rows: usize,
}

impl<K> Batched<K> {
    /// An image has `input` elements, of which the kernel's windows span the first `spanned`. It
    /// becomes `output` elements in so many `rows`.
    pub const fn new(
        kernel: Checked<K>,
        [input, spanned, output, rows]: [usize; 4],
    ) -> Checked<Self>
    where
        Self: Kernel,
    {
        let scratch = kernel.scratch;
        let kernel = kernel.into_kernel();
        Checked::new(
            Self { kernel, input, spanned, output, rows },
            Scratch::fixed(scratch.bytes(rows)),
        )
    }
}

impl<K, I: Plain, O: Plain> Kernel for Batched<K>
where
    K: for<'a> Kernel<Reads<'a> = &'a [I], Write<'a> = &'a mut [O]>,
{
    type Reads<'a> = &'a [I];
    type Write<'a> = &'a mut [O];
    const USES_SCRATCH: bool = K::USES_SCRATCH;

    fn run(
        &self,
        mut input: &[I],
        mut output: &mut [O],
        scratch: &mut [u32],
        images: Range<usize>,
    ) {
        for _ in images {
            let Some((image, later_inputs)) = input.split_at_checked(self.input) else {
                return;
            };
            let Some((result, later_outputs)) = output.split_at_mut_checked(self.output) else {
                return;
            };
            self.kernel.run(
                image.get(..self.spanned).unwrap_or(image),
                result,
                scratch,
                0..self.rows,
            );
            (input, output) = (later_inputs, later_outputs);
        }
    }
}
