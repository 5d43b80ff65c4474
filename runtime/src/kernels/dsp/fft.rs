//! The passes of radix 4 of an `i16` Fourier transform, which need every register.

use super::{instructions::enable_dsp, pair::PackedPair};
use crate::kernels::{
    assembly::routine,
    portable::signal::{Passes, Point},
};

impl Passes for PackedPair {
    type Pair = Self;

    #[inline(always)]
    fn fours<const INVERSE: bool>(z: &mut [Point], twiddles: &[[Point; 3]]) {
        if let (span @ 1.., Some(last)) = (twiddles.len(), z.len().checked_sub(4 * twiddles.len()))
        {
            let z = z.as_mut_ptr();
            // SAFETY: a block of four spans fits at `z`, and at every point up to `last`.
            unsafe { fours::<INVERSE>(z, z.add(last), twiddles.as_ptr(), span) }
        }
    }
}

/// # Safety
///
/// `span` is not zero, and `twiddles` has that many. `z` is at most `last`, and both are in one
/// slice, which has `4 · span` points from `last` on.
#[unsafe(naked)]
unsafe extern "C" fn fours<const INVERSE: bool>(
    z: *mut Point,
    last: *mut Point,
    twiddles: *const [Point; 3],
    span: usize,
) {
    routine! {
        names: {
            even: r0, odd: r1, twiddles: r2, two_legs: r3, a: r4, b: r5, c: r6, d: r7, w: r8, t: r9,
            quarter: r10, high_half: r11, half: r12, end: lr,
        },
        constants: { INVERSE: INVERSE },
        macros: [divide, times],
        code: [enable_dsp!(), r"
        .macro divide x
            smlabb t, \x, quarter, high_half
            smlatb \x, \x, quarter, high_half
            pkhtb \x, \x, t, asr #16
        .endm
        .macro times x, by
            divide \x
            smlsd t, \x, \by, half
            smladx \x, \x, \by, half
            lsls \x, #1
            pkhtb \x, \x, t, asr #15
        .endm

            push {{r1, r2, r4-r11, lr}}
            lsls two_legs, #3
            add end, twiddles, two_legs
            add end, end, two_legs, lsr #1
            movw quarter, #2 * 8191
            mov high_half, #1 << 15
            mov half, #1 << 14
        2:  add odd, even, two_legs, lsr #1
        3:  ldr b, [odd]
            ldr c, [even, two_legs]
            ldr d, [odd, two_legs]
            ldr a, [twiddles, #4]
            ldr w, [twiddles, #8]
            times c, a
            times d, w
            ldr a, [even]
            ldr w, [twiddles], #12
            times b, w
            divide a
            sadd16 w, a, c
            ssub16 a, a, c
            sadd16 t, b, d
            ssub16 b, b, d
            ssub16 c, w, t
            sadd16 w, w, t
            .if {INVERSE}
                ssax d, a, b
                sasx b, a, b
            .else
                sasx d, a, b
                ssax b, a, b
            .endif
            str c, [even, two_legs]
            str d, [odd, two_legs]
            str w, [even], #4
            str b, [odd], #4
            cmp twiddles, end
            bne 3b
            ldr t, [sp]
            ldr twiddles, [sp, #4]
            adds even, odd, two_legs
            cmp even, t
            bls 2b
            pop {{r1, r2, r4-r11, pc}}
        "],
    }
}
