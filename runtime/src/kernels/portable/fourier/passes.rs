//! The passes in plain Rust, written so that a Cortex-M4F keeps each butterfly in its registers.

use core::cell::Cell;

use microfuse_contract::kernels::fourier as contract;

use super::{
    Ending, Pass, Passes, Tables,
    butterflies::{LEGS, Point, butterfly, untangle},
};
use crate::{kernels::regions::keep_rolled, math::precise::sqrt, operands::ReadCell};

/// Runs `$body` for each `$leg` below `$radix`. A loop would stay one when built for size.
macro_rules! each_leg {
    ($leg:ident < $radix:ident => $body:expr) => {
        each_leg!($leg, $radix, $body, 0 1 2 3 4 5 6 7)
    };
    ($leg:ident, $radix:ident, $body:expr, $($number:literal)*) => {
        $(if const { $number < $radix } {
            let $leg: usize = $number;
            $body;
        })*
    };
}

/// A first pass of so many `GROUPS` of `RADIX` points, which reads `SAMPLES` floats.
pub struct First<
    const RADIX: usize,
    const GROUPS: usize,
    const SAMPLES: usize,
    const WINDOWED: bool,
>;

impl<const RADIX: usize, const GROUPS: usize, const SAMPLES: usize, const WINDOWED: bool> Passes
    for First<RADIX, GROUPS, SAMPLES, WINDOWED>
{
    const POINTS: usize = RADIX * GROUPS;
    const SAMPLES: usize = SAMPLES;
    const TABLES: [usize; 3] = [if WINDOWED { SAMPLES } else { 0 }, GROUPS, 0];

    #[inline(never)]
    fn run(samples: &[ReadCell<f32>], tables: &Tables, work: &[Cell<f32>]) {
        let Some(samples) = samples.first_chunk::<SAMPLES>() else { return };
        let Some(window) = tables.window.get(..const { Self::TABLES[0] }) else { return };
        let Some(order) = tables.order.first_chunk::<GROUPS>() else { return };
        let Some(work) = work.as_chunks().0.get(..Self::POINTS) else { return };
        for (group, &place) in order.iter().enumerate() {
            keep_rolled();
            let mut x = [Point::ZERO; LEGS];
            each_leg!(leg < RADIX => {
                let index = 2 * (group + leg * GROUPS);
                x[leg] = Point(sample(samples, window, index), sample(samples, window, index + 1));
            });
            let y = butterfly::<RADIX>(x);
            let place = (place as usize).min(Self::POINTS - RADIX);
            let Some(points) = work.get(place..).and_then(<[_]>::first_chunk::<RADIX>) else {
                return;
            };
            each_leg!(leg < RADIX => if let Some(point) = points.get(leg) { y[leg].store(point) });
        }
    }
}

#[inline(always)]
fn sample(samples: &[ReadCell<f32>], window: &[f32], index: usize) -> f32 {
    match (samples.get(index), window.get(index)) {
        (Some(sample), Some(factor)) => sample.get() * factor,
        (Some(sample), None) => sample.get(),
        (None, _) => 0.0,
    }
}

/// A pass that merges each `RADIX` transforms of `SPAN` points.
pub struct Later<const RADIX: usize, const SPAN: usize>;

impl<const RADIX: usize, const SPAN: usize> Pass for Later<RADIX, SPAN> {
    const TWIDDLES: usize = 2 * (RADIX - 1) * SPAN;

    #[inline(never)]
    fn run(twiddles: &[f32], work: &[Cell<f32>]) {
        let Some(twiddles) = twiddles.as_chunks().0.get(..(RADIX - 1) * SPAN) else { return };
        for legs in work.as_chunks::<2>().0.as_chunks::<SPAN>().0.as_chunks::<RADIX>().0 {
            for place in 0..SPAN {
                keep_rolled();
                let mut x = [Point::ZERO; LEGS];
                each_leg!(leg < RADIX => if let Some(points) = legs.get(leg) {
                    x[leg] = Point::load(&points[place]);
                    if leg > 0 && let Some(&[re, im]) = twiddles.get(place * (RADIX - 1) + leg - 1) {
                        x[leg] = x[leg] * Point(re, im);
                    }
                });
                let y = butterfly::<RADIX>(x);
                each_leg!(leg < RADIX => if let Some(points) = legs.get(leg) { y[leg].store(&points[place]) });
            }
        }
    }
}

/// Gives `EACH` of the bins from `START` to `END` of a real signal of `2 · POINTS` samples.
pub struct Last<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>;

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>
    Last<POINTS, START, END, EACH>
{
    const PAIRS: core::ops::Range<usize> = contract::pairs(POINTS, &(START..END), 1);

    #[inline(always)]
    fn finish(output: &[Cell<f32>], bin: usize, point: Point) {
        let index = bin.wrapping_sub(START);
        if EACH == contract::COMPLEX {
            if let Some(parts) = output.as_chunks().0.get(index) {
                point.store(parts);
            }
        } else if let Some(cell) = output.get(index) {
            let power = point.0 * point.0 + point.1 * point.1;
            cell.set(if EACH == contract::POWER { power } else { sqrt(power) });
        }
    }
}

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8> Ending
    for Last<POINTS, START, END, EACH>
{
    const FACTORS: usize = 2 * (Self::PAIRS.end - Self::PAIRS.start);
    const OUTPUTS: usize = (END - START) * if EACH == contract::COMPLEX { 2 } else { 1 };

    #[inline(never)]
    fn run(factors: &[f32], work: &[Cell<f32>], output: &[Cell<f32>]) {
        let Some(factors) = factors.get(..Self::FACTORS) else { return };
        let Some(output) = output.get(..Self::OUTPUTS) else { return };
        let Some(work @ [first, .., last]) = work.as_chunks().0.get(..POINTS + 1) else { return };
        // The transform repeats, so bin 0 pairs with itself.
        Point::load(first).store(last);
        for (pair, &[re, im]) in Self::PAIRS.zip(factors.as_chunks().0) {
            keep_rolled();
            let (Some(low), Some(high)) = (work.get(pair), work.get(POINTS - pair)) else { return };
            let [low, high] = untangle(Point::load(low), Point::load(high), Point(re, im));
            Self::finish(output, POINTS - pair, high);
            Self::finish(output, pair, low);
        }
    }
}
