//! Known bytes on both sides of a model, which a stray write changes, and garbage within it.

use core::{hint::black_box, ops::Range};

type Guard = [u8; 256];

const PATTERN: u8 = 0xA5;

/// A model between two guards.
#[repr(C)]
pub struct Guarded<M> {
    before: Guard,
    model: M,
    after: Guard,
}

impl<M> Guarded<M> {
    /// Puts guards around `model`.
    pub const fn new(model: M) -> Self {
        Guarded { before: [PATTERN; _], model, after: [PATTERN; _] }
    }

    /// The model. The optimiser can assume nothing about it, nor about the guards afterwards.
    pub fn model(&mut self) -> &mut M {
        &mut black_box(self).model
    }

    /// Whether both guards are as they were made.
    pub fn is_intact(&self) -> bool {
        is_intact(&self.before) && is_intact(&self.after)
    }
}

#[inline(never)]
fn is_intact(guard: &Guard) -> bool {
    black_box(guard).iter().all(|&byte| byte == PATTERN)
}

/// Overwrites `bytes` of `model` with noise, to show that nothing depends on them.
///
/// # Safety
///
/// The range is within the model, and any value is valid there.
pub unsafe fn scramble<M>(model: &mut M, bytes: Range<usize>, mut seed: u32) {
    let start = core::ptr::from_mut(model).cast::<u8>();
    for offset in bytes {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        // SAFETY: the caller vouches for the place and the value.
        unsafe { start.add(offset).write((seed >> 24) as u8) };
    }
}
