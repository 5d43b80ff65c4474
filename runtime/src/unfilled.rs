//! Shows, in debug builds, that `run_with` or a loan of the buffer has left part of an input unset.
//!
//! The input is marked first, with values that no sensor gives: one particular NaN, or for integers
//! noise, of which no long run and no large share comes about by chance.

use crate::plain::Plain;

/// An element of an input.
pub trait Markable: Plain {
    /// Whether a single mark cannot be data.
    const IS_TELLING: bool = false;

    /// The mark of the element at `position`.
    fn mark(position: usize) -> Self;

    /// Whether it is that mark.
    fn is_mark(self, position: usize) -> bool;
}

fn noise(position: usize) -> u64 {
    let bits = (position as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Markable for $integer {
            fn mark(position: usize) -> Self {
                noise(position) as Self
            }

            fn is_mark(self, position: usize) -> bool {
                self == Self::mark(position)
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);

macro_rules! floats {
    ($($float:ty = $bits:literal),*) => {$(
        impl Markable for $float {
            const IS_TELLING: bool = true;

            fn mark(_: usize) -> Self {
                Self::from_bits($bits)
            }

            fn is_mark(self, _: usize) -> bool {
                self.to_bits() == $bits
            }
        }
    )*};
}

floats!(f32 = 0x7fed_f111, f64 = 0x7ffd_f111_edf1_11ed);

/// Marks every element of `input` as unset.
pub fn mark_unset<T: Markable>(input: &mut [T]) {
    input.iter_mut().enumerate().for_each(|(position, element)| *element = T::mark(position));
}

/// Where marks start that are too many to be data. Each test errs less than once in 10⁹ runs.
fn first_unset<T: Markable>(input: &[T]) -> Option<usize> {
    let elements = |bytes: usize| if T::IS_TELLING { 1 } else { bytes.div_ceil(size_of::<T>()) };
    let (mut length, mut total, mut first) = (0, 0, None);
    for (position, element) in input.iter().enumerate() {
        length = if element.is_mark(position) { length + 1 } else { 0 };
        if length == elements(8) {
            return Some(position + 1 - length);
        } else if length > 0 {
            total += 1;
            first.get_or_insert(position);
        }
    }
    // A fill that stops just short, or one that skips a channel of interleaved samples.
    let tail = (length >= elements(4)).then(|| input.len() - length);
    tail.or(first.filter(|_| total >= elements(24).max(input.len() / 32)))
}

/// # Panics
///
/// If part of `input`, which `name` describes, is as [`mark_unset`] left it.
pub fn assert_set<T: Markable>(input: &[T], name: &str) {
    if let Some(position) = first_unset(input) {
        panic!(
            "element {position} of {name} was not set; a run overwrites its input, so set every \
             element each time"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after<T: Markable, const N: usize>(set: usize) -> Option<usize> {
        let mut input = [T::default(); N];
        mark_unset(&mut input);
        input[..set].fill(T::default());
        first_unset(&input)
    }

    #[test]
    fn what_cannot_be_data_is_found() {
        assert_eq!([after::<f32, 9>(8), after::<f32, 9>(9)], [Some(8), None]);
        assert_eq!([after::<i8, 20>(16), after::<i8, 20>(17)], [Some(16), None]);
        assert_eq!([after::<i32, 1>(0), after::<u8, 3>(0)], [Some(0), None]);
        assert_eq!(after::<i16, 300>(297), Some(297));
    }

    #[test]
    fn a_channel_that_is_never_set_is_found_but_no_constant_is() {
        let mut input = [0_i8; 3 * 128];
        mark_unset(&mut input);
        input.chunks_mut(3).for_each(|sample| sample[..2].fill(0));
        assert_eq!(first_unset(&input), Some(2));
        assert!((i8::MIN..=i8::MAX).all(|level| first_unset(&[level; 768]).is_none()));
    }
}
