//! Fourier transforms of `f32`. [`microfuse_contract::kernels::fourier`] has the method and tables.
//!
//! The three kernels serve every back end, which brings its own [`Passes`] and [`Ending`]. Sizes are
//! constants of the types: offsets then become immediates, and a model links only its own radices.

mod butterflies;
mod passes;

use core::{cell::Cell, marker::PhantomData, ops::Range};

use butterflies::Point;
use microfuse_contract::kernels::fourier as contract;
pub use passes::{First, Last, Later};

use crate::{
    kernels::{Checked, Kernel, Scratch, regions::keep_rolled},
    operands::ReadCell,
    plain,
};

/// What [`Passes`] read from flash.
pub struct Tables {
    /// A factor for each sample, or nothing.
    pub window: &'static [f32],
    /// Where the first pass stores.
    pub order: &'static [u32],
    /// Of the later passes, in turn.
    pub twiddles: &'static [f32],
}

/// The transform of complex points, or its first few passes.
pub trait Passes {
    /// Complex points.
    const POINTS: usize;
    /// Floats that it reads. The rest of the points are zero.
    const SAMPLES: usize;
    /// The lengths of its window, order and twiddles.
    const TABLES: [usize; 3];

    /// Transforms the start of `samples` into the start of `work`.
    fn run(samples: &[ReadCell<f32>], tables: &Tables, work: &[Cell<f32>]);
}

/// A pass that merges transforms in place.
pub trait Pass {
    /// Floats that it takes from the table.
    const TWIDDLES: usize;

    /// `work` is exactly the points.
    fn run(twiddles: &[f32], work: &[Cell<f32>]);
}

impl<P: Passes, L: Pass> Passes for (P, L) {
    const POINTS: usize = P::POINTS;
    const SAMPLES: usize = P::SAMPLES;
    const TABLES: [usize; 3] = [P::TABLES[0], P::TABLES[1], P::TABLES[2] + L::TWIDDLES];

    #[inline(always)]
    fn run(samples: &[ReadCell<f32>], tables: &Tables, work: &[Cell<f32>]) {
        P::run(samples, tables, work);
        if let Some(twiddles) = tables.twiddles.get(const { P::TABLES[2] }..)
            && let Some(work) = work.get(..2 * P::POINTS)
        {
            L::run(twiddles, work);
        }
    }
}

/// From the transform of a real signal's pairs of samples to some of its own bins.
pub trait Ending {
    /// Floats that it takes from the table.
    const FACTORS: usize;
    /// Floats that it gives.
    const OUTPUTS: usize;

    /// `work` has the contract's spare points, and may be overwritten.
    fn run(factors: &[f32], work: &[Cell<f32>], output: &[Cell<f32>]);
}

/// [`Passes`] with tables of the right lengths.
struct Plan<P>(Tables, PhantomData<P>);

impl<P: Passes> Plan<P> {
    const SCRATCH: Scratch = Scratch::fixed(contract::scratch_bytes(P::POINTS));

    const fn new(tables: Tables) -> Self {
        let [window, order, twiddles] = P::TABLES;
        assert!(0 < P::POINTS && P::POINTS <= contract::MOST_POINTS);
        assert!(
            tables.window.len() == window
                && tables.order.len() == order
                && tables.twiddles.len() == twiddles,
            "the weights have the wrong size"
        );
        Self(tables, PhantomData)
    }
}

/// The spectrum of each frame of real samples. It has read a frame before it writes that one's bins.
pub struct Spectrum<P, E> {
    plan: Plan<P>,
    factors: &'static [f32],
    frames_in_row: usize,
    hop: usize,
    pitch: usize,
    ending: PhantomData<E>,
}

impl<P: Passes, E: Ending> Spectrum<P, E> {
    /// The frames of a row start `hop` samples apart, and rows `pitch` apart.
    pub const fn new(
        tables: Tables,
        factors: &'static [f32],
        [frames_in_row, hop, pitch]: [usize; 3],
    ) -> Checked<Self> {
        assert!(factors.len() == E::FACTORS, "the weights have the wrong size");
        let plan = Plan::new(tables);
        let kernel = Self { plan, factors, frames_in_row, hop, pitch, ending: PhantomData };
        Checked::new(kernel, Plan::<P>::SCRATCH)
    }
}

impl<P: Passes, E: Ending> Kernel for Spectrum<P, E> {
    type Reads<'a> = &'a [ReadCell<f32>];
    type Write<'a> = &'a [Cell<f32>];
    const USES_SCRATCH: bool = true;

    #[inline]
    fn run(
        &self,
        mut x: Self::Reads<'_>,
        mut y: Self::Write<'_>,
        scratch: &mut [u32],
        rows: Range<usize>,
    ) {
        let work = plain::floats(scratch);
        for _ in rows {
            let mut frame = x;
            for _ in 0..self.frames_in_row {
                keep_rolled();
                let Some((bins, later)) = y.split_at_checked(E::OUTPUTS) else { return };
                P::run(frame, &self.plan.0, work);
                E::run(self.factors, work, bins);
                (frame, y) = (frame.get(self.hop..).unwrap_or_default(), later);
            }
            x = x.get(self.pitch..).unwrap_or_default();
        }
    }
}

/// The transform of each row of complex points, or its `INVERSE`. It works in its output.
pub struct Complex<P, const INVERSE: bool>(Plan<P>);

impl<P: Passes, const INVERSE: bool> Complex<P, INVERSE> {
    /// The tables are the same in both directions.
    pub const fn new(tables: Tables) -> Checked<Self> {
        Checked::new(Self(Plan::new(tables)), Scratch::NONE)
    }
}

impl<P: Passes, const INVERSE: bool> Kernel for Complex<P, INVERSE> {
    type Reads<'a> = &'a [ReadCell<f32>];
    type Write<'a> = &'a [Cell<f32>];

    #[inline]
    fn run(&self, mut x: Self::Reads<'_>, mut y: Self::Write<'_>, _: &mut [u32], _: Range<usize>) {
        while let Some((points, later_x)) = x.split_at_checked(2 * P::POINTS)
            && let Some((bins, later_y)) = y.split_at_checked(2 * P::POINTS)
        {
            keep_rolled();
            P::run(points, &self.0.0, bins);
            if INVERSE {
                turn_back(bins.as_chunks().0, const { 1.0 / P::POINTS as f32 });
            }
            (x, y) = (later_x, later_y);
        }
    }
}

/// Point `k` of an inverse transform is point `−k` of the forward one, times `scale`.
#[inline(always)]
fn turn_back(points: &[[Cell<f32>; 2]], scale: f32) {
    let Some((first, others)) = points.split_first() else { return };
    (Point::load(first) * scale).store(first);
    for (low, high) in others.iter().zip(others.iter().rev()).take(points.len() / 2) {
        keep_rolled();
        let (a, b) = (Point::load(low), Point::load(high));
        (b * scale).store(low);
        (a * scale).store(high);
    }
}

/// The real signal of each row of `P::POINTS + 1` bins. It has read a row before it writes that one.
pub struct Waveform<P> {
    plan: Plan<P>,
    factors: &'static [f32],
}

impl<P: Passes> Waveform<P> {
    /// There is a factor for every pair of bins.
    pub const fn new(tables: Tables, factors: &'static [f32]) -> Checked<Self> {
        assert!(factors.len() == 2 * (P::POINTS / 2 + 1), "the weights have the wrong size");
        Checked::new(Self { plan: Plan::new(tables), factors }, Plan::<P>::SCRATCH)
    }

    /// Undoes an [`Ending`], and stores the points so that a forward transform inverts them.
    #[inline(always)]
    fn tangle(&self, bins: &[[ReadCell<f32>; 2]], work: &[[Cell<f32>; 2]]) -> Option<()> {
        let (n, scale) = (P::POINTS, const { 1.0 / P::POINTS as f32 });
        let (bins, work) = (bins.get(..n + 1)?, work.get(..n)?);
        let factors = self.factors.as_chunks().0.get(..n / 2 + 1)?;
        let read = |k: usize| bins.get(k).map(|[re, im]| Point(re.get(), im.get()));
        let (first, last) = (read(0)?.0, read(n)?.0);
        (Point(first + last, first - last) * (0.5 * scale)).store(work.first()?);
        for k in 1..n / 2 + 1 {
            keep_rolled();
            let &[re, im] = factors.get(k)?;
            let [low, high] = butterflies::untangle(read(k)?, read(n - k)?, Point(re, -im));
            (low * scale).store(work.get(n - k)?);
            (high * scale).store(work.get(k)?);
        }
        Some(())
    }
}

impl<P: Passes> Kernel for Waveform<P> {
    type Reads<'a> = &'a [ReadCell<f32>];
    type Write<'a> = &'a [Cell<f32>];
    const USES_SCRATCH: bool = true;

    #[inline]
    fn run(
        &self,
        mut x: Self::Reads<'_>,
        mut y: Self::Write<'_>,
        scratch: &mut [u32],
        _: Range<usize>,
    ) {
        let work = plain::floats(scratch);
        while let Some((bins, later_x)) = x.split_at_checked(2 * P::POINTS + 2)
            && let Some((samples, later_y)) = y.split_at_checked(2 * P::POINTS)
        {
            keep_rolled();
            self.tangle(bins.as_chunks().0, work.as_chunks().0);
            P::run(ReadCell::over(work), &self.plan.0, samples);
            (x, y) = (later_x, later_y);
        }
    }
}
