//! The passes of a Fourier transform on a scalar floating-point unit.
//!
//! They do the arithmetic of the portable ones, on the same tables.

mod butterflies;
mod ending;

use core::cell::Cell;

use butterflies::pass;
pub use ending::Last;
use microfuse_contract::kernels::fourier as contract;

use crate::{
    kernels::portable::fourier::{Pass, Passes, Tables},
    operands::ReadCell,
};

const fn check(radix: usize, span: usize) {
    assert!(matches!(radix, 2..=5 | 8) && 0 < span && span <= contract::MOST_POINTS);
}

/// A first pass of so many `GROUPS` of `RADIX` points, which reads `SAMPLES` floats.
pub struct First<
    const RADIX: usize,
    const GROUPS: usize,
    const SAMPLES: usize,
    const WINDOWED: bool,
>;

impl<const RADIX: usize, const GROUPS: usize, const SAMPLES: usize, const WINDOWED: bool> Passes
    for First<RADIX, GROUPS, SAMPLES, WINDOWED>
{
    const POINTS: usize = RADIX * GROUPS;
    const SAMPLES: usize = SAMPLES;
    const TABLES: [usize; 3] = [if WINDOWED { SAMPLES } else { 0 }, GROUPS, 0];

    #[inline(always)]
    fn run(samples: &[ReadCell<f32>], tables: &Tables, work: &[Cell<f32>]) {
        const { check(RADIX, GROUPS) };
        const { assert!(SAMPLES <= 2 * RADIX * GROUPS) };
        let has_tables = tables.window.len() >= Self::TABLES[0] && tables.order.len() >= GROUPS;
        if has_tables && samples.len() >= SAMPLES && work.len() >= 2 * Self::POINTS {
            let (x, window, order) =
                (samples.as_ptr(), tables.window.as_ptr(), tables.order.as_ptr());
            // SAFETY: each slice has just been seen to be long enough.
            unsafe { first::<RADIX, GROUPS, SAMPLES, WINDOWED>(x, window, order, work.as_ptr()) }
        }
    }
}

/// Places are clamped, so that the stores stay inside `work` whatever `order` holds.
///
/// # Safety
///
/// `x` has `SAMPLES` floats, as has `window` if it is used. `order` has `SPAN` words, and `work` has
/// `RADIX · SPAN` points.
#[unsafe(naked)]
unsafe extern "C" fn first<
    const RADIX: usize,
    const SPAN: usize,
    const SAMPLES: usize,
    const WINDOWED: bool,
>(
    x: *const ReadCell<f32>,
    window: *const f32,
    order: *const u32,
    work: *const Cell<f32>,
) {
    pass! {
        names: { x: r0, window: r1, order: r2, work: r3, left: r4, place: r5, last: r6 },
        constants: {
            WHOLE: SAMPLES / (2 * SPAN),
            PART: SAMPLES % (2 * SPAN),
            WINDOWED: WINDOWED,
            LAST_PART: 15 + 2 * RADIX,
        },
        macros: [fill],
        code: r"
        @ The legs that the samples cover, then the one in which they end.
        .macro fill bank, base
            legs vldr, \bank, \base, {WHOLE}
            .if {PART}
                mov place, #0
                vmov \bank\(){WHOLE}r, \bank\(){WHOLE}i, place, place
                leg \base, {WHOLE}
                ldr place, ={STRIDE} / 4 - {PART}
                subs place, left, place
                it gt
                at vldrgt, \bank\(){WHOLE}r, \base, {WHOLE}, 0
                cmp place, #1
                it gt
                at vldrgt, \bank\(){WHOLE}i, \base, {WHOLE}, 4
            .endif
        .endm
            ldr left, ={STRIDE} / 4
            ldr last, ={RADIX} * ({STRIDE} / 8 - 1)
        2:  fill a, x
            .if {WINDOWED}
                fill b, window
                adds window, #8
            .endif
            .irp number, 0, 1, 2, 3, 4, 5, 6, 7
                .if \number < {WHOLE} || (\number == {WHOLE} && {PART})
                    .if {WINDOWED}
                        both vmul, a\number, a\number, b\number
                    .endif
                .elseif \number < {RADIX}
                    mov place, #0
                    vmov a\number\()r, a\number\()i, place, place
                .endif
            .endr
            ldr place, [order], #4
            butterfly
            cmp place, last
            it hi
            movhi place, last
            add place, work, place, lsl #3
            adds x, #8
            vstm place, {{s16-s{LAST_PART}}}
            subs left, #2
            bne 2b",
    }
}

/// A pass that merges each `RADIX` transforms of `SPAN` points.
pub struct Later<const RADIX: usize, const SPAN: usize>;

impl<const RADIX: usize, const SPAN: usize> Pass for Later<RADIX, SPAN> {
    const TWIDDLES: usize = 2 * (RADIX - 1) * SPAN;

    #[inline(always)]
    fn run(twiddles: &[f32], work: &[Cell<f32>]) {
        const { check(RADIX, SPAN) };
        let groups = work.len() / (2 * RADIX * SPAN);
        if groups > 0 && twiddles.len() >= Self::TWIDDLES {
            // SAFETY: there are that many groups, and their twiddles.
            unsafe { later::<RADIX, SPAN>(work.as_ptr(), twiddles.as_ptr(), groups) }
        }
    }
}

/// # Safety
///
/// `work` has `groups`, at least one, of `RADIX` legs of `SPAN` points. `twiddles` has all but one leg.
#[unsafe(naked)]
unsafe extern "C" fn later<const RADIX: usize, const SPAN: usize>(
    work: *const Cell<f32>,
    twiddles: *const f32,
    groups: usize,
) {
    pass! {
        names: { work: r0, twiddle: r1, groups: r2, left: r3, back: r4 },
        constants: { LAST_PART: 13 + 2 * RADIX },
        macros: [turn],
        code: r"
        .macro turn number, w
            .if \number < {RADIX}
                both vmul, b7, a\number, \w
                vmul.f32 \w\()i, a\number\()r, \w\()i
                vmul.f32 \w\()r, a\number\()i, \w\()r
                vsub.f32 a\number\()r, b7r, b7i
                vadd.f32 a\number\()i, \w\()i, \w\()r
            .endif
        .endm
            ldr back, ={STRIDE} * ({RADIX} - 1)
        2:  ldr left, ={STRIDE} / 8
        3:  legs vldr, a, work, {RADIX}
            vldm twiddle!, {{s16-s{LAST_PART}}}
            turn 1, b0
            turn 2, b1
            turn 3, b2
            turn 4, b3
            turn 5, b4
            turn 6, b5
            turn 7, b6
            subs left, #1
            butterfly
            legs vstr, b, work, {RADIX}
            add work, #8
            bne 3b
            add work, back
            sub twiddle, back
            subs groups, #1
            bne 2b",
    }
}
