//! The costliest passes of an `i16` Fourier transform, where the Rust compiler spills at every step.

use crate::kernels::{
    assembly::routine,
    portable::signal::{Passes, Point, WidePair},
};

/// Passes for a core with eight registers to compute in.
pub struct NarrowPasses;

impl Passes for NarrowPasses {
    type Pair = WidePair;

    #[inline(always)]
    fn fours<const INVERSE: bool>(z: &mut [Point], twiddles: &[[Point; 3]]) {
        if let (span @ 1.., Some(last)) = (twiddles.len(), z.len().checked_sub(4 * twiddles.len()))
        {
            let z = z.as_mut_ptr();
            // SAFETY: a block of four spans fits at `z`, and at every point up to `last`.
            unsafe { fours::<INVERSE>(z, z.add(last), twiddles.as_ptr(), span) }
        }
    }

    #[inline(always)]
    fn unpack(z: &mut [Point], factors: &[Point]) {
        if (1..=z.len()).contains(&factors.len()) {
            let (z, factors) = (z.as_mut_ptr_range(), factors.as_ptr_range());
            // SAFETY: there is a factor, and a point from either end for each.
            unsafe { unpack::<15>(z.start, z.end, factors.start, factors.end) }
        }
    }
}

/// `half` holds 2^14. `divide` takes its factor from `by`, and `times` uses `u`, `v` and `t`.
macro_rules! fractions {
    () => {
        r"
        .macro fetch re, im, from, offset
            ldrh \re, [\from, #\offset]
            ldrh \im, [\from, #\offset + 2]
            sxth \re, \re
            sxth \im, \im
        .endm
        .macro divide re, im, by
            .irp part, \re, \im
                muls \part, \by, \part
                add \part, half
                asrs \part, #15
            .endr
        .endm
        .macro times offset
            fetch u, v, factors, \offset
            movs t, x
            muls t, u, t
            muls x, v, x
            muls v, y, v
            muls y, u, y
            adds y, x
            subs x, t, v
            add x, half
            add y, half
        .endm
        "
    };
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
            z: r0, quarter: r1, factors: r2, x: r3, y: r4, u: r5, v: r6, t: r7,
            odd_re: r8, odd_im: r9, side_re: r10, side_im: r11, half: r12, stride: lr,
        },
        constants: { INVERSE: INVERSE },
        macros: [fetch, divide, times, leg, turn],
        code: [fractions!(), r"
        .macro leg offset
            fetch x, y, z, 0
            divide x, y, quarter
            times \offset
            asrs x, #15
            asrs y, #15
        .endm
        .macro turn middle, side, offset, plus, minus
            mov t, \side
            subs t, \middle, t
            add \middle, \side
            strh \middle, [\plus, #\offset]
            strh t, [\minus, #\offset]
        .endm
        ", enter!(), r"
            lsls r3, #2
            mov stride, r3
            lsls r4, r3, #1
            adds r3, r4
            adds r3, r2
            push {{r1-r3}}
            movs t, #1
            lsls quarter, t, #13
            subs quarter, #1
            lsls t, #14
            mov half, t
        2:  add z, stride
        3:  leg 0
            mov odd_re, x
            mov odd_im, y
            add z, stride
            add z, stride
            leg 8
            mov u, odd_re
            mov v, odd_im
            add odd_re, x
            add odd_im, y
            subs u, x
            subs v, y
            mov side_re, u
            mov side_im, v
            mov t, stride
            subs z, t
            leg 4
            mov t, stride
            subs z, t
            subs z, t
            fetch u, v, z, 0
            divide u, v, quarter
            @ (t, x) becomes the sum of the even legs, and (u, v) their difference.
            adds t, u, x
            subs u, x
            adds x, v, y
            subs v, y
            mov y, odd_re
            add y, t
            strh y, [z]
            mov y, odd_im
            add y, x
            strh y, [z, #2]
            mov y, odd_re
            subs t, y
            mov y, odd_im
            subs x, y
            add z, stride
            mov y, stride
            adds y, z
            strh t, [y]
            strh x, [y, #2]
            add y, stride
            .if {INVERSE}
                turn u, side_im, 0, y, z
                turn v, side_re, 2, z, y
            .else
                turn u, side_im, 0, z, y
                turn v, side_re, 2, y, z
            .endif
            adds z, #4
            adds factors, #12
            ldr t, [sp, #8]
            cmp factors, t
            beq 4f
            b 3b
        4:  adds z, y, #4
            ldr factors, [sp, #4]
            ldr t, [sp]
            cmp z, t
            bhi 5f
            b 2b
        5:  add sp, #12
        ", leave!()],
    }
}

/// It is generic only so that a program without a transform does not assemble it.
///
/// # Safety
///
/// There is at least one factor, and there are as many points from `low` up to `end`.
#[unsafe(naked)]
unsafe extern "C" fn unpack<const FRACTION_BITS: usize>(
    low: *mut Point,
    end: *mut Point,
    factors: *const Point,
    factors_end: *const Point,
) {
    routine! {
        names: {
            low: r0, high: r1, factors: r2, x: r3, y: r4, u: r5, v: r6, t: r7,
            even_re: r8, even_im: r9, factors_end: r10, half: r12,
        },
        constants: { BITS: FRACTION_BITS },
        macros: [fetch, divide, times],
        code: [fractions!(), enter!(), r"
            mov factors_end, r3
            movs t, #1
            lsls t, #{BITS} - 1
            mov half, t
        2:  subs high, #4
            mov t, half
            subs t, #1
            fetch x, y, low, 0
            ldrh u, [high]
            ldrh v, [high, #2]
            negs v, v
            sxth u, u
            sxth v, v
            divide x, y, t
            divide u, v, t
            mov even_re, x
            mov even_im, y
            add even_re, u
            add even_im, v
            subs x, u
            subs y, v
            times 0
            .irp part, x, y
                lsls \part, #16 - {BITS}
                asrs \part, #16
            .endr
            mov u, even_re
            mov v, even_im
            adds t, u, x
            asrs t, #1
            strh t, [low]
            adds t, v, y
            asrs t, #1
            strh t, [low, #2]
            subs u, x
            asrs u, #1
            strh u, [high]
            subs y, v
            asrs y, #1
            strh y, [high, #2]
            adds low, #4
            adds factors, #4
            cmp factors, factors_end
            bne 2b
        ", leave!()],
    }
}
