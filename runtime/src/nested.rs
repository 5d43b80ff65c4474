//! One tensor as differently nested arrays.

use core::ptr;

/// An element of a tensor, or arrays of them to any depth.
///
/// # Safety
///
/// The type is `COUNT` values of `Element` and nothing else, with the alignment of `Element`.
pub unsafe trait Nested {
    /// What the innermost arrays hold.
    type Element;
    /// The elements in all.
    const COUNT: usize;
}

macro_rules! elements {
    ($($element:ty)*) => {$(
        // SAFETY: it is one of itself.
        unsafe impl Nested for $element {
            type Element = Self;
            const COUNT: usize = 1;
        }
    )*};
}

elements!(bool i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);

// SAFETY: an array has the alignment of its items, and nothing between them.
unsafe impl<A: Nested, const N: usize> Nested for [A; N] {
    type Element = A::Element;
    const COUNT: usize = N * A::COUNT;
}

/// The same elements in the same order, nested another way.
#[inline(always)]
pub const fn reshape<A: Nested, B: Nested<Element = A::Element>>(tensor: &A) -> &B {
    const { assert!(A::COUNT == B::COUNT) };
    // SAFETY: both types are the same number of the same elements.
    unsafe { &*ptr::from_ref(tensor).cast() }
}

/// As [`reshape`], to be written.
#[inline(always)]
pub const fn reshape_mut<A: Nested, B: Nested<Element = A::Element>>(tensor: &mut A) -> &mut B {
    const { assert!(A::COUNT == B::COUNT) };
    // SAFETY: both types are the same number of the same elements, and the borrow is exclusive.
    unsafe { &mut *ptr::from_mut(tensor).cast() }
}
