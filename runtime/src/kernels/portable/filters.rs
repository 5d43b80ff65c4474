//! Linear filters in direct form I.
//!
//! A row of the input is the latest outputs, the latest samples, and then the new samples. A row of
//! the output is those outputs, and then the new ones. All of them, and all factors, go oldest first.

use core::{array::from_fn, cell::Cell, ops::Range};

use crate::{
    kernels::{Checked, Kernel, Scratch, regions::keep_rolled},
    operands::ReadCell,
};

/// A filter that is short enough to keep its factors and its history in registers.
pub struct Recursion<const TAPS: usize, const POLES: usize> {
    samples: usize,
    taps: &'static [f32; TAPS],
    feedback: &'static [f32; POLES],
}

impl<const TAPS: usize, const POLES: usize> Recursion<TAPS, POLES> {
    /// For rows of so many new `samples`.
    pub const fn new(
        samples: usize,
        taps: &'static [f32],
        feedback: &'static [f32],
    ) -> Checked<Self> {
        assert!(samples > 0 && TAPS > 0);
        let taps = taps.as_array().expect("the taps have the wrong size");
        let feedback = feedback.as_array().expect("the feedback has the wrong size");
        Checked::new(Self { samples, taps, feedback }, Scratch::NONE)
    }

    #[inline(always)]
    fn row(&self, x: &[ReadCell<f32>], y: &[Cell<f32>]) -> Option<()> {
        let (taps, feedback) = (*self.taps, *self.feedback);
        let ((latest, x), (repeated, y)) =
            (x.split_first_chunk::<POLES>()?, y.split_first_chunk::<POLES>()?);
        let mut outputs: [f32; POLES] = from_fn(|k| latest[k].get());
        let first = x.first_chunk::<TAPS>()?;
        // The first is shifted out unread.
        let mut inputs: [f32; TAPS] = from_fn(|k| first[k.saturating_sub(1)].get());
        repeated.iter().zip(outputs).for_each(|(y, output)| y.set(output));
        for (x, y) in x.get(TAPS - 1..)?.iter().zip(y) {
            inputs = shifted(inputs, x.get());
            // Adding to −0 changes nothing, so the compiler leaves that out.
            let sum = add_products(add_products(-0.0, &taps, &inputs), &feedback, &outputs);
            outputs = shifted(outputs, sum);
            y.set(sum);
        }
        Some(())
    }
}

impl<const TAPS: usize, const POLES: usize> Kernel for Recursion<TAPS, POLES> {
    type Reads<'a> = &'a [ReadCell<f32>];
    type Write<'a> = &'a [Cell<f32>];

    #[inline]
    fn run(&self, mut x: Self::Reads<'_>, mut y: Self::Write<'_>, _: &mut [u32], _: Range<usize>) {
        while let Some((row, later_x)) = x.split_at_checked(POLES + TAPS - 1 + self.samples)
            && let Some((outputs, later_y)) = y.split_at_checked(POLES + self.samples)
        {
            keep_rolled();
            self.row(row, outputs);
            (x, y) = (later_x, later_y);
        }
    }
}

/// Outputs that [`Taps`] sums at a time, and the taps that it takes for them at a time. Their
/// samples overlap, so 15 loads serve 32 products.
const OUTPUTS: usize = 8;
const CHUNK: usize = 4;

type Operands<'a> = (&'a [ReadCell<f32>], &'a [Cell<f32>]);

/// A filter of any length without feedback.
pub struct Taps {
    samples: usize,
    taps: &'static [f32],
}

impl Taps {
    /// For rows of so many new `samples`.
    pub const fn new(samples: usize, taps: &'static [f32]) -> Checked<Self> {
        assert!(samples > 0 && !taps.is_empty());
        Checked::new(Self { samples, taps }, Scratch::NONE)
    }

    /// Computes as many blocks of `N` as `y` holds, and gives what is left of both.
    #[inline(always)]
    fn blocks<'a, const N: usize>(
        &self,
        x: &'a [ReadCell<f32>],
        y: &'a [Cell<f32>],
    ) -> Option<Operands<'a>> {
        let ((chunks, last_taps), (blocks, last_y)) =
            (self.taps.as_chunks::<CHUNK>(), y.as_chunks::<N>());
        let mut x = x;
        for block in blocks {
            keep_rolled();
            let (mut sums, mut under) = ([0.0; N], x);
            for taps in chunks {
                keep_rolled();
                let window = under.get(..N + CHUNK - 1)?;
                for (n, sum) in sums.iter_mut().enumerate() {
                    *sum = add_products(*sum, taps, &from_fn(|k| window[n + k].get()));
                }
                under = under.get(CHUNK..)?;
            }
            for tap in last_taps {
                keep_rolled();
                sums.iter_mut()
                    .zip(under.first_chunk::<N>()?)
                    .for_each(|(sum, x)| *sum += tap * x.get());
                under = under.get(1..)?;
            }
            block.iter().zip(sums).for_each(|(y, sum)| y.set(sum));
            x = x.get(N..)?;
        }
        Some((x, last_y))
    }
}

impl Kernel for Taps {
    type Reads<'a> = &'a [ReadCell<f32>];
    type Write<'a> = &'a [Cell<f32>];

    #[inline]
    fn run(&self, mut x: Self::Reads<'_>, mut y: Self::Write<'_>, _: &mut [u32], _: Range<usize>) {
        while let Some((row, later_x)) = x.split_at_checked(self.taps.len() - 1 + self.samples)
            && let Some((outputs, later_y)) = y.split_at_checked(self.samples)
        {
            keep_rolled();
            if let Some((row, outputs)) = self.blocks::<OUTPUTS>(row, outputs) {
                self.blocks::<1>(row, outputs);
            }
            (x, y) = (later_x, later_y);
        }
    }
}

#[inline(always)]
fn add_products<const N: usize>(sum: f32, factors: &[f32; N], values: &[f32; N]) -> f32 {
    factors.iter().zip(values).fold(sum, |sum, (factor, value)| sum + factor * value)
}

/// `history` without its oldest.
#[inline(always)]
fn shifted<const N: usize>(history: [f32; N], newest: f32) -> [f32; N] {
    from_fn(|k| history.get(k + 1).copied().unwrap_or(newest))
}
