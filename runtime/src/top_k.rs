//! The best few of a classifier's scores.

use core::{array, fmt, iter::Flatten, ops::Deref, slice};

use arrayvec::ArrayVec;

/// A class and its score, from [`top_k`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ranked<T> {
    /// The position among the scores.
    pub index: usize,
    /// The score there.
    pub score: T,
}

/// Up to `K` classes, best first, from [`top_k`]. Use it as a slice.
#[derive(Clone, PartialEq, Eq)]
pub struct TopK<T, const K: usize>(ArrayVec<Ranked<T>, K>);

impl<T, const K: usize> Deref for TopK<T, K> {
    type Target = [Ranked<T>];

    fn deref(&self) -> &[Ranked<T>] {
        &self.0
    }
}

impl<T: Copy, const K: usize> IntoIterator for TopK<T, K> {
    type Item = Ranked<T>;
    type IntoIter = Flatten<array::IntoIter<Option<Ranked<T>>, K>>;

    fn into_iter(self) -> Self::IntoIter {
        array::from_fn(|place| self.get(place).copied()).into_iter().flatten()
    }
}

impl<'a, T, const K: usize> IntoIterator for &'a TopK<T, K> {
    type Item = &'a Ranked<T>;
    type IntoIter = slice::Iter<'a, Ranked<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: fmt::Debug, const K: usize> fmt::Debug for TopK<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl<T: defmt::Format, const K: usize> defmt::Format for TopK<T, K> {
    fn format(&self, f: defmt::Formatter) {
        self.0.as_slice().format(f);
    }
}

/// The `K` highest scores, best first; fewer if there are not that many.
///
/// Of equal scores the earlier comes first, and NaN is left out. Quantised scores rank as the
/// numbers that they stand for, so there is no need to dequantise them.
///
/// ```
/// let best = microfuse::top_k::<2, _>(&[-90_i8, 14, -128, 70]);
/// assert_eq!((best[0].index, best[0].score), (3, 70));
/// assert_eq!(best[1].index, 1);
/// ```
pub fn top_k<const K: usize, T: Copy + PartialOrd>(scores: &[T]) -> TopK<T, K> {
    let mut best = ArrayVec::<Ranked<T>, K>::new();
    for (index, &score) in scores.iter().enumerate() {
        if score.partial_cmp(&score).is_none() {
            continue;
        }
        // The newcomer takes the first place that it beats, and each later entry moves down one.
        let mut moving = Ranked { index, score };
        for entry in best.iter_mut().skip_while(|entry| entry.score >= score) {
            core::mem::swap(entry, &mut moving);
        }
        // With `K` entries already, the worst drops out.
        let _ = best.try_push(moving);
    }
    TopK(best)
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    #[test]
    fn agrees_with_a_stable_sort_on_every_short_list() {
        for length in 0..=5 {
            for code in 0..1_u32 << (2 * length) {
                let scores: std::vec::Vec<_> = (0..length).map(|n| code >> (2 * n) & 3).collect();
                let mut sorted: std::vec::Vec<_> = scores.iter().copied().enumerate().collect();
                sorted.sort_by_key(|&(_, score)| core::cmp::Reverse(score));
                sorted.truncate(3);
                let best = top_k::<3, _>(&scores);
                assert!(best.iter().map(|it| (it.index, it.score)).eq(sorted), "{scores:?}");
            }
        }
    }

    #[test]
    fn leaves_out_nan() {
        let best = top_k::<3, _>(&[f32::NAN, f32::NEG_INFINITY, f32::NAN, 2.0]);
        assert!((&best).into_iter().map(|it| it.index).eq([3, 1]));
        assert!(best.into_iter().map(|it| it.index).eq([3, 1]));
        assert!(top_k::<0, _>(&[1.0]).is_empty());
    }
}
