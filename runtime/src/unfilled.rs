//! Shows, in debug builds, that the closure of `run_with` has left part of an input unset.
//!
//! The input is marked first, with values that no sensor gives: one particular NaN, or for integers
//! noise, of which eight bytes in a row do not come about by chance.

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

/// Where the first run of marks starts that is too long to be data.
fn first_unset<T: Markable>(input: &[T]) -> Option<usize> {
    // Fewer than four bytes may be data even if they are the whole input.
    let bytes = if T::IS_TELLING { 1 } else { size_of_val(input).clamp(4, 8) };
    let (telling, mut length) = (bytes.div_ceil(size_of::<T>()), 0);
    input.iter().enumerate().find_map(|(position, element)| {
        length = if element.is_mark(position) { length + 1 } else { 0 };
        (length == telling).then(|| position + 1 - telling)
    })
}

/// # Panics
///
/// If part of `input`, which `name` describes, is as [`mark_unset`] left it.
pub fn assert_set<T: Markable>(input: &[T], name: &str) {
    if let Some(position) = first_unset(input) {
        panic!(
            "`run_with` did not set element {position} of {name}; a run overwrites its input, so \
             set every element each time"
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
        assert_eq!([after::<i8, 20>(12), after::<i8, 20>(13)], [Some(12), None]);
        assert_eq!([after::<i32, 1>(0), after::<u8, 3>(0)], [Some(0), None]);
    }
}
