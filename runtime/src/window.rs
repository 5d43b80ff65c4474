//! From a stream of sensor samples to overlapping model inputs.

use arrayvec::ArrayVec;

/// The last `LENGTH` samples of a stream, offered once every `HOP` samples.
///
/// The first window comes with sample number `LENGTH`. A `HOP` below `LENGTH` makes windows
/// overlap, and one above it leaves gaps. A sample of several channels is an array.
///
/// ```
/// use microfuse::SlidingWindow;
///
/// let mut recent = SlidingWindow::<[i8; 2], 3, 2>::new();
/// // As a rule, one of these is `model.lend_input().shaped()`.
/// let (mut time_major, mut channel_major) = ([[0; 2]; 3], [[0; 3]; 2]);
/// for time in 1..=6 {
///     if let Some(window) = recent.push([time, -time]) {
///         window.copy_to(&mut time_major);
///         window.transpose_to(&mut channel_major);
///     }
/// }
/// assert_eq!(time_major, [[3, -3], [4, -4], [5, -5]]);
/// assert_eq!(channel_major, [[3, 4, 5], [-3, -4, -5]]);
/// ```
#[derive(Debug)]
pub struct SlidingWindow<S, const LENGTH: usize, const HOP: usize> {
    history: ArrayVec<S, LENGTH>,
    /// The place of the oldest sample, which the next one takes once `history` is full.
    oldest: usize,
    /// Samples that pass before the next window is offered: below `HOP`.
    to_skip: usize,
}

impl<S: Copy, const LENGTH: usize, const HOP: usize> SlidingWindow<S, LENGTH, HOP> {
    /// An empty window.
    pub const fn new() -> Self {
        const { assert!(LENGTH > 0 && HOP > 0, "LENGTH and HOP must be at least 1") };
        Self { history: ArrayVec::new_const(), oldest: 0, to_skip: 0 }
    }

    /// Adds a sample, and gives the window that ends with it if one is due.
    #[must_use = "a window is offered only once"]
    pub fn push(&mut self, sample: S) -> Option<Window<'_, S, LENGTH>> {
        if self.history.try_push(sample).is_err() {
            *self.history.get_mut(self.oldest)? = sample;
            self.oldest = if self.oldest + 1 < LENGTH { self.oldest + 1 } else { 0 };
        }
        if !self.history.is_full() {
            return None;
        }
        let due = self.to_skip == 0;
        self.to_skip = if due { HOP } else { self.to_skip } - 1;
        due.then(|| self.window())
    }

    /// Forgets every sample, as is right after a gap in the stream.
    pub fn clear(&mut self) {
        self.history.clear();
        (self.oldest, self.to_skip) = (0, 0);
    }
}

impl<S, const LENGTH: usize, const HOP: usize> SlidingWindow<S, LENGTH, HOP> {
    fn window(&self) -> Window<'_, S, LENGTH> {
        let (newer, older) = self.history.split_at_checked(self.oldest).unwrap_or_default();
        Window { older, newer }
    }
}

impl<S: Copy, const LENGTH: usize, const HOP: usize> Default for SlidingWindow<S, LENGTH, HOP> {
    fn default() -> Self {
        Self::new()
    }
}

/// `LENGTH` consecutive samples, oldest first, from a [`SlidingWindow`] or an array.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a, S, const LENGTH: usize> {
    older: &'a [S],
    newer: &'a [S],
}

impl<'a, S, const LENGTH: usize> Window<'a, S, LENGTH> {
    /// Samples that lie in order already, such as a block from a sensor's FIFO.
    pub const fn new(samples: &'a [S; LENGTH]) -> Self {
        Self { older: samples, newer: &[] }
    }
}

impl<S: Copy, const LENGTH: usize> Window<'_, S, LENGTH> {
    /// The samples, for converting them on their way into a model.
    pub fn iter(&self) -> impl Iterator<Item = S> {
        self.older.iter().chain(self.newer).copied()
    }

    /// Copies the samples to a time-major `input`, such as Keras's `Conv1D` takes.
    pub fn copy_to(&self, input: &mut [S; LENGTH]) {
        input.iter_mut().zip(self.iter()).for_each(|(to, from)| *to = from);
    }
}

impl<T: Copy, const CHANNELS: usize, const LENGTH: usize> Window<'_, [T; CHANNELS], LENGTH> {
    /// Copies the samples to a channel-major `input`, such as PyTorch's `Conv1d` takes.
    pub fn transpose_to(&self, input: &mut [[T; LENGTH]; CHANNELS]) {
        for (time, sample) in (0..LENGTH).zip(self.older.iter().chain(self.newer)) {
            for (channel, value) in input.iter_mut().zip(sample) {
                if let Some(place) = channel.get_mut(time) {
                    *place = *value;
                }
            }
        }
    }

    /// Copies the samples to a flat `input` of shape `[LENGTH, CHANNELS]`.
    ///
    /// A flat array of the other layout has the same type, so prefer [`copy_to`](Self::copy_to) or
    /// [`transpose_to`](Self::transpose_to) with a [shaped input](crate::LentInput::shaped).
    ///
    /// An array of any other size does not build:
    ///
    /// ```compile_fail,E0080
    /// let mut recent = microfuse::SlidingWindow::<[i8; 2], 1, 1>::new();
    /// recent.push([1, 2]).unwrap().flatten_to(&mut [0; 3]);
    /// ```
    pub fn flatten_to<const SIZE: usize>(&self, input: &mut [T; SIZE]) {
        const { assert!(SIZE == LENGTH * CHANNELS, "the input must hold LENGTH × CHANNELS values") };
        input.iter_mut().zip(self.iter().flatten()).for_each(|(to, from)| *to = from);
    }
}

#[cfg(feature = "defmt")]
impl<S: defmt::Format, const LENGTH: usize, const HOP: usize> defmt::Format
    for SlidingWindow<S, LENGTH, HOP>
{
    fn format(&self, f: defmt::Formatter) {
        self.window().format(f);
    }
}

#[cfg(feature = "defmt")]
impl<S: defmt::Format, const LENGTH: usize> defmt::Format for Window<'_, S, LENGTH> {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "{} then {}", self.older, self.newer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_slice_windows<const LENGTH: usize, const HOP: usize>() {
        let stream: [usize; 40] = core::array::from_fn(|time| time * time);
        let mut sliding = SlidingWindow::<_, LENGTH, HOP>::new();
        for _ in 0..2 {
            let mut expected = stream.windows(LENGTH).step_by(HOP);
            for sample in stream {
                if let Some(window) = sliding.push(sample) {
                    let mut input = [0; LENGTH];
                    window.copy_to(&mut input);
                    assert_eq!(Some(&input[..]), expected.next());
                }
            }
            assert_eq!(expected.next(), None);
            sliding.clear();
        }
    }

    #[test]
    fn a_window_that_wraps_around_transposes_in_order() {
        let (mut recent, mut input) = (SlidingWindow::<[i8; 2], 3, 1>::new(), [[0; 3]; 2]);
        for time in 1..=7 {
            if let Some(window) = recent.push([time, -time]) {
                window.transpose_to(&mut input);
            }
        }
        assert_eq!(input, [[5, 6, 7], [-5, -6, -7]]);
    }

    #[test]
    fn windows_overlap_touch_or_leave_gaps_and_start_again_when_cleared() {
        agrees_with_slice_windows::<1, 1>();
        agrees_with_slice_windows::<5, 1>();
        agrees_with_slice_windows::<7, 4>();
        agrees_with_slice_windows::<4, 4>();
        agrees_with_slice_windows::<3, 8>();
    }
}
