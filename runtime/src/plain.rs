//! The types that can be laid over raw bytes.

/// A number for which every bit pattern is a value.
///
/// # Safety
///
/// The type has no padding, no invalid bit pattern, and an alignment of at most 8.
pub unsafe trait Plain: Copy + Default + 'static {}

macro_rules! plain {
    ($($number:ty)*) => {$(
        // SAFETY: a primitive integer or float of at most 8 bytes.
        unsafe impl Plain for $number {}
    )*};
}

plain!(i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);

/// A kernel's scratch, as floats.
#[inline(always)]
pub(crate) fn floats(scratch: &mut [u32]) -> &[core::cell::Cell<f32>] {
    // SAFETY: both types have one size and alignment, and take any bits. The borrow is exclusive.
    unsafe { &*(core::ptr::from_mut(scratch) as *const [core::cell::Cell<f32>]) }
}
