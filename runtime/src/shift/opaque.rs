//! Counters that the optimiser cannot see through, with which generated loops bound their stack.
//! Elsewhere than on Cortex-M they are ordinary counters.

use core::hint::assert_unchecked;

use crate::arena::Shared;

/// `value`, of which the optimiser knows nothing.
#[inline(always)]
fn hidden(value: usize) -> usize {
    #[cfg(microfuse_cortex_m)]
    let mut value = value;
    #[cfg(microfuse_cortex_m)]
    // SAFETY: the block has no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

impl<const BYTES: usize> Shared<'_, BYTES> {
    /// `counter`, or `greatest` if it is out of bounds. The optimiser knows only those bounds, so
    /// it cannot work out indices ahead of this point and keep them on the stack.
    #[inline(always)]
    pub fn forget(self, counter: isize, least: isize, greatest: isize) -> isize {
        let span = greatest.wrapping_sub(least) as usize;
        let above = counter.wrapping_sub(least) as usize;
        let above = hidden(if above < span { above } else { span });
        // SAFETY: `hidden` gives back its argument, which is at most `span`.
        unsafe { assert_unchecked(above <= span) };
        least.wrapping_add(above as isize)
    }
}

#[cfg(test)]
mod tests {
    use crate::arena::Arena;

    #[test]
    fn a_forgotten_counter_stays_within_its_bounds() {
        let mut arena = Arena::<8>::ZERO;
        let arena = arena.share();
        assert_eq!([-3, -2, 0, 5, 6].map(|n| arena.forget(n, -2, 5)), [5, -2, 0, 5, 5]);
    }
}
