//! Square roots of `u64`, in 32-bit steps.

use core::ops::Range;

use crate::kernels::{Checked, Kernel, Scratch, regions::keep_rolled};

/// The nearest root of each element. That of a 32-bit number stays within 16 bits, as that of any
/// other does within 32.
pub struct NearestRoot;

impl NearestRoot {
    /// It has nothing to configure.
    #[inline]
    pub const fn new() -> Checked<Self> {
        Checked::new(Self, Scratch::NONE)
    }
}

impl Kernel for NearestRoot {
    type Reads<'a> = &'a [u64];
    type Write<'a> = &'a mut [u32];

    #[inline]
    fn run(&self, x: &[u64], y: &mut [u32], _: &mut [u32], _: Range<usize>) {
        for (&x, y) in x.iter().zip(y) {
            keep_rolled();
            let (floor, rest) = floor_root(x, !cfg!(microfuse_target = "armv6m"));
            let has_room = floor != 0xffff && floor != u32::MAX;
            *y = floor + u32::from(rest > floor.into() && has_room);
        }
    }
}

/// The root rounded down, and what its square falls short by. On a core that has no instruction to
/// divide, trying one bit after another is quicker.
#[inline(always)]
fn floor_root(x: u64, can_divide: bool) -> (u32, u64) {
    if x == 0 {
        return (0, 0);
    }
    let spare_bits = x.leading_zeros() / 2;
    let normal = x << (2 * spare_bits);
    let (high, low) = ((normal >> 32) as u32, normal as u32);
    let upper = if can_divide {
        // A tangent is within 7% of the root, so two of Newton's steps leave at most 1 too much.
        let improved = |root: u32| (root + high.checked_div(root).unwrap_or(0)) / 2;
        let root = improved(improved((high >> 24) * 181 + 23_260)).min(0xffff);
        root - u32::from(root * root > high)
    } else {
        greatest(0, |root| root * root <= high)
    };
    // One more step gives the lower half, again at most 1 too much. The rest has 17 bits.
    let rest = (high - upper * upper) << 15 | low >> 17;
    let lower = if can_divide {
        rest.checked_div(upper).unwrap_or(0).min(0xffff)
    } else {
        greatest(spare_bits, |lower| lower * upper <= rest)
    };
    let root = (upper << 16 | lower) >> spare_bits;
    match x.overflowing_sub(u64::from(root) * u64::from(root)) {
        (rest, false) => (root, rest),
        (rest, true) => (root - 1, rest.wrapping_add(2 * u64::from(root) - 1)),
    }
}

/// The greatest number of 16 bits that `fits`, of those whose `last_bits` are zero.
#[inline(always)]
fn greatest(last_bits: u32, fits: impl Fn(u32) -> bool) -> u32 {
    let mut number = 0;
    for bit in (last_bits..16).rev() {
        if fits(number + (1 << bit)) {
            number += 1 << bit;
        }
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_with_the_standard_library_around_squares_of_every_size() {
        let spread = (0..60_000_u32).map(|n| n.wrapping_mul(0x9e37_79b9) >> (n % 32));
        let upper_halves = (0x8000..=0xffff).flat_map(|n| [n << 16, n << 16 | 0xffff]);
        for root in spread.chain(upper_halves).map(u64::from) {
            for x in [root * root, root * root + root, root * root + 2 * root] {
                let expected = (x.isqrt() as u32, x - x.isqrt().pow(2));
                assert_eq!([floor_root(x, true), floor_root(x, false)], [expected; 2], "{x}");
            }
        }
    }
}
