//! From a stream of scores to events.

use core::ops::Add;

use crate::{Ranked, SlidingWindow, top_k};

/// What a [`Detector`] takes: an integer of up to 32 bits, or a float.
pub trait Score: Averaged {}

/// The arithmetic of a [`Score`], which also seals it.
pub trait Averaged: Copy + PartialOrd {
    /// Holds the sum of [`MOST_RUNS`] scores.
    type Sum: Copy + Default + PartialOrd + Add<Output = Self::Sum> + From<Self>;

    /// For integers it rounds down, so it reaches a threshold just when the exact mean does.
    fn mean<const RUNS: usize>(sum: Self::Sum) -> Self;
}

/// This many of the largest `u16` fit an `i32`.
const MOST_RUNS: usize = 1 << 15;

macro_rules! integers {
    ($($integer:ty: $sum:ty),*) => {$(
        impl Score for $integer {}

        impl Averaged for $integer {
            type Sum = $sum;

            fn mean<const RUNS: usize>(sum: $sum) -> Self {
                // `div_euclid` links a panic wherever it is not inlined.
                (sum / RUNS as $sum - <$sum>::from(sum % (RUNS as $sum) < 0)) as Self
            }
        }
    )*};
}

integers!(i8: i32, u8: i32, i16: i32, u16: i32, i32: i64, u32: i64);

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Score for $float {}

        impl Averaged for $float {
            type Sum = Self;

            fn mean<const RUNS: usize>(sum: Self) -> Self {
                sum / RUNS as Self
            }
        }
    )*};
}

floats!(f32, f64);

/// Turns a classifier's scores, run after run, into one event for each thing that happens.
///
/// It averages each of the `CLASSES` scores over the last `RUNS` runs, and gives no event before it
/// has that many. The class with the highest mean is *present* if that mean is at least the
/// threshold. It gives one event, and no other until it has been absent. A class with a NaN among
/// those runs is left out.
///
/// ```
/// use microfuse::Detector;
///
/// // Silence, "yes" and "no", from an int8 softmax: 64 stands for a chance of 0.75.
/// let mut words = Detector::<i8, 3, 2>::new(64).hold_off(10).ignore::<0>();
/// let (silence, yes) = ([127, -128, -128], [-120, 110, -118]);
/// let heard = [silence, yes, silence, yes, yes, yes].map(|scores| words.push(&scores));
/// assert_eq!(heard.map(|event| event.map(|it| it.index)), [None, None, None, None, Some(1), None]);
/// ```
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Detector<T, const CLASSES: usize, const RUNS: usize> {
    recent: SlidingWindow<[T; CLASSES], RUNS, 1>,
    threshold: T,
    ignored: [bool; CLASSES],
    /// In runs.
    hold_off: u32,
    /// Runs of the last event's hold-off that are still to come.
    held: u32,
    /// The class of the last event, for as long as it stays present.
    reported: Option<usize>,
}

impl<T: Score, const CLASSES: usize, const RUNS: usize> Detector<T, CLASSES, RUNS> {
    /// A detector with no hold-off. `threshold` is in the scores' own units, quantised or not.
    pub const fn new(threshold: T) -> Self {
        const { assert!(RUNS > 0 && RUNS <= MOST_RUNS, "RUNS must be from 1 to 32,768") };
        let recent = SlidingWindow::new();
        Self { recent, threshold, ignored: [false; CLASSES], hold_off: 0, held: 0, reported: None }
    }

    /// Gives no event in the `runs` runs after one. A class that has become present meanwhile
    /// gives its event then, if it still is.
    #[must_use]
    pub const fn hold_off(mut self, runs: u32) -> Self {
        self.hold_off = runs;
        self
    }

    /// Gives no event for class number `CLASS`, such as silence. While it leads, no other is present.
    ///
    /// A class that the scores lack does not build:
    ///
    /// ```compile_fail,E0080
    /// let _ = microfuse::Detector::<i8, 3, 2>::new(64).ignore::<3>();
    /// ```
    #[must_use]
    pub const fn ignore<const CLASS: usize>(mut self) -> Self {
        const { assert!(CLASS < CLASSES, "CLASS counts from 0, and must be below CLASSES") };
        self.ignored[CLASS] = true;
        self
    }

    /// Takes one run's scores, and gives the class and its mean score if they make an event.
    #[must_use = "an event is given only once"]
    pub fn push(&mut self, scores: &[T; CLASSES]) -> Option<Ranked<T>> {
        let present = self.present_after(scores);
        let class = present.map(|it| it.index);
        if class != self.reported {
            self.reported = None;
        }
        if self.held > 0 {
            self.held -= 1;
            return None;
        }
        let event = present.filter(|_| self.reported.is_none())?;
        (self.reported, self.held) = (class, self.hold_off);
        Some(event)
    }

    /// Forgets every run and event, as is right after a gap in the stream.
    pub fn clear(&mut self) {
        self.recent.clear();
        (self.held, self.reported) = (0, None);
    }

    /// The sums are made afresh, since running sums of floats would drift, and keep a NaN for good.
    fn present_after(&mut self, scores: &[T; CLASSES]) -> Option<Ranked<T>> {
        let mut sums = [T::Sum::default(); CLASSES];
        for scores in self.recent.push(*scores)?.iter() {
            sums.iter_mut().zip(&scores).for_each(|(sum, &score)| *sum = *sum + score.into());
        }
        let Ranked { index, score: sum } = *top_k::<1, _>(&sums).first()?;
        let score = T::mean::<RUNS>(sum);
        (score >= self.threshold && !*self.ignored.get(index)?).then_some(Ranked { index, score })
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    /// The run, class and score of each event.
    fn events<T: Score, const CLASSES: usize, const RUNS: usize>(
        detector: &mut Detector<T, CLASSES, RUNS>,
        stream: &[[T; CLASSES]],
    ) -> Vec<(usize, usize, T)> {
        let event = |(run, scores)| detector.push(scores).map(|it| (run, it.index, it.score));
        stream.iter().enumerate().filter_map(event).collect()
    }

    #[test]
    fn a_spike_is_smoothed_away_and_a_long_event_counts_once() {
        let stream = [0, 0, 255, 0, 0, 200, 200, 200, 200, 0, 250, 250, 250].map(|score| [score]);
        let mut detector = Detector::<u8, 1, 3>::new(200);
        assert_eq!(events(&mut detector, &stream), [(7, 0, 200), (12, 0, 250)]);
    }

    #[test]
    fn a_hold_off_drops_what_ends_within_it_and_delays_what_lasts() {
        let (first, second, neither) = ([9, 0], [0, 9], [0, 0]);
        let stream = [first, neither, first, second, second, second, second, second, second, first];
        let mut detector = Detector::<i16, 2, 1>::new(5).hold_off(3);
        assert_eq!(events(&mut detector, &stream), [(0, 0, 9), (4, 1, 9), (9, 0, 9)]);
        detector.clear();
        assert_eq!(events(&mut detector, &[first]), [(0, 0, 9)]);
    }

    #[test]
    fn an_ignored_class_hides_those_below_it_and_starts_no_hold_off() {
        let mut detector = Detector::<i8, 2, 1>::new(5).hold_off(9).ignore::<0>();
        assert_eq!(events(&mut detector, &[[9, 8], [7, 8]]), [(1, 1, 8)]);
    }

    #[test]
    fn integer_means_are_exact_at_the_threshold_and_at_the_ends_of_their_range() {
        let stream = [[-3], [-4], [-2]];
        assert_eq!(events(&mut Detector::<i8, 1, 2>::new(-3), &stream), [(2, 0, -3)]);
        let stream = [[u32::MAX]; 3];
        assert_eq!(events(&mut Detector::<_, 1, 3>::new(u32::MAX), &stream), [(2, 0, u32::MAX)]);
        let stream = [[u16::MAX]; MOST_RUNS];
        let found = events(&mut Detector::<_, 1, MOST_RUNS>::new(1), &stream);
        assert_eq!(found, [(MOST_RUNS - 1, 0, u16::MAX)]);
    }

    #[test]
    fn a_nan_counts_only_while_it_is_among_the_runs() {
        let stream = [[f32::NAN, 0.0], [1.0, 0.0], [0.5, 0.0]];
        assert_eq!(events(&mut Detector::<_, 2, 2>::new(0.5), &stream), [(2, 0, 0.75)]);
    }
}
