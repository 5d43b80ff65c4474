//! The passes of a Fourier transform, two butterflies to a vector.
//!
//! Points stay as pairs of floats. The complex instructions then do as much as plain ones would on
//! separate parts, in half the registers. Every instruction on floats takes the same unit, so loads
//! and stores go between them.

use core::{cell::Cell, ops::Range};

use microfuse_contract::kernels::fourier as contract;

use crate::{
    kernels::{
        assembly::routine,
        portable::fourier::{Ending, Pass, Passes, Tables},
    },
    operands::ReadCell,
};

/// A first pass of so many `GROUPS` of four points, which reads `SAMPLES` floats.
pub struct First<
    const RADIX: usize,
    const GROUPS: usize,
    const SAMPLES: usize,
    const WINDOWED: bool,
>;

impl<const GROUPS: usize, const SAMPLES: usize, const WINDOWED: bool> Passes
    for First<4, GROUPS, SAMPLES, WINDOWED>
{
    const POINTS: usize = 4 * GROUPS;
    const SAMPLES: usize = SAMPLES;
    const TABLES: [usize; 3] =
        [if WINDOWED { SAMPLES } else { 0 }, 2 * GROUPS.next_multiple_of(2), 0];

    #[inline(always)]
    fn run(samples: &[ReadCell<f32>], tables: &Tables, work: &[Cell<f32>]) {
        const { assert!(0 < GROUPS && GROUPS <= contract::MOST_POINTS && SAMPLES <= 8 * GROUPS) };
        let ([window, order, _], points) = (Self::TABLES, work.len() / 2);
        let has_tables = tables.window.len() >= window && tables.order.len() >= order;
        if has_tables && samples.len() >= SAMPLES && points >= Self::POINTS {
            let (window, order) = (tables.window.as_ptr(), tables.order.as_ptr());
            // SAFETY: each slice has just been seen to be long enough.
            unsafe {
                first::<GROUPS, SAMPLES, WINDOWED>(samples.as_ptr(), window, order, work.as_ptr())
            }
        }
    }
}

/// Offsets are clamped, so that the stores stay inside `work` whatever `order` holds.
///
/// # Safety
///
/// `x` has `SAMPLES` floats, as has `window` if it is used. `order` has `2 · GROUPS` words, and `work`
/// has `8 · GROUPS` floats.
#[unsafe(naked)]
unsafe extern "C" fn first<const GROUPS: usize, const SAMPLES: usize, const WINDOWED: bool>(
    x: *const ReadCell<f32>,
    window: *const f32,
    order: *const u32,
    work: *const Cell<f32>,
) {
    routine! {
        names: {
            x0: r0, window0: r1, order: r2, work: r3, x1: r4, x2: r5, x3: r6, window1: r7, window2: r8,
            window3: r9, left: r10, spare: r11, step: r12,
        },
        constants: {
            LEG: 2 * GROUPS,
            WHOLE: SAMPLES / (2 * GROUPS),
            PART: SAMPLES % (2 * GROUPS),
            WINDOWED: WINDOWED,
        },
        macros: [leg],
        code: [enter!(), r"
        .macro leg number
            .if \number < {WHOLE}
                vldrw.32 q\number, [x\number], #16
                .if {WINDOWED}
                    vldrw.32 q4, [window\number], #16
                    vmul.f32 q\number, q\number, q4
                .endif
            .elseif \number == {WHOLE} && {PART}
                usat spare, #31, left
                vctp.32 spare
                sub left, #4
                .if {WINDOWED}
                    vpstt
                    vldrwt.32 q\number, [x\number], #16
                    vldrwt.32 q4, [window\number], #16
                    vmul.f32 q\number, q\number, q4
                .else
                    vpst
                    vldrwt.32 q\number, [x\number], #16
                .endif
            .else
                vmov.i32 q\number, #0
            .endif
        .endm
            ldr step, ={LEG}
            ldr left, ={PART}
            add x1, x0, step, lsl #2
            add x2, x1, step, lsl #2
            add x3, x2, step, lsl #2
            add window1, window0, step, lsl #2
            add window2, window1, step, lsl #2
            add window3, window2, step, lsl #2
            lsl spare, step, #2
            sub spare, #7
            vdup.32 q7, spare
            dlstp.32 lr, step
            .p2align 2
        2:  leg 0
            leg 2
            vadd.f32 q5, q0, q2
            leg 1
            vsub.f32 q0, q0, q2
            leg 3
            vadd.f32 q2, q1, q3
            vldrw.32 q6, [order], #16
            vsub.f32 q1, q1, q3
            vmin.u32 q6, q6, q7
            vadd.f32 q3, q5, q2
            vstrw.32 q3, [work, q6, uxtw #2]
            add spare, work, #16
            vsub.f32 q3, q5, q2
            vstrw.32 q3, [spare, q6, uxtw #2]
            add spare, work, #8
            vcadd.f32 q2, q0, q1, #270
            vstrw.32 q2, [spare, q6, uxtw #2]
            add spare, work, #24
            vcadd.f32 q3, q0, q1, #90
            vstrw.32 q3, [spare, q6, uxtw #2]
            letp lr, 2b",
            leave!(),
            ".ltorg",
        ],
    }
}

/// A pass that merges each `RADIX` transforms of `SPAN` points.
pub struct Later<const RADIX: usize, const SPAN: usize>;

impl<const RADIX: usize, const SPAN: usize> Pass for Later<RADIX, SPAN> {
    const TWIDDLES: usize = 2 * (RADIX - 1) * SPAN;

    #[inline(always)]
    fn run(twiddles: &[f32], work: &[Cell<f32>]) {
        const { assert!(2 <= RADIX && RADIX <= 5 && 0 < SPAN && SPAN.is_multiple_of(2)) };
        let groups = work.len() / (2 * RADIX * SPAN);
        if groups > 0 && twiddles.len() >= Self::TWIDDLES {
            // SAFETY: there are that many groups, and their twiddles.
            unsafe { later::<RADIX>(work.as_ptr(), twiddles.as_ptr(), groups, SPAN / 2) }
        }
    }
}

/// # Safety
///
/// `work` has `groups` of `RADIX` legs of so many `vectors`, and `twiddles` has all but one such leg.
/// Neither count is zero.
#[unsafe(naked)]
unsafe extern "C" fn later<const RADIX: usize>(
    work: *const Cell<f32>,
    twiddles: *const f32,
    groups: usize,
    vectors: usize,
) {
    routine! {
        names: {
            xa: r0, twiddle: r1, groups: r2, vectors: r3, xb: r4, xc: r5, xd: r6, xe: r7,
            cos1: r8, cos2: r9, sin1: r10, sin2: r11, back: r12,
        },
        constants: { RADIX: RADIX },
        macros: [turned],
        code: [enter!(), r"
        .macro turned to, from, leg
            vldrw.32 q6, [\from]
            vldrw.32 q7, [twiddle, #16 * (\leg - 1)]
            vcmul.f32 \to, q6, q7, #0
            vcmla.f32 \to, q6, q7, #90
        .endm
            .if {RADIX} == 3
                mov cos1, #0xbf000000
                ldr sin1, =0x3f5db3d7
            .elseif {RADIX} == 5
                ldr cos1, =0x3e9e377a
                ldr cos2, =0xbf4f1bbd
                ldr sin1, =0x3f737871
                ldr sin2, =0x3f167918
            .endif
            mov back, #16 * ({RADIX} - 1)
            mul back, vectors, back
        2:  add xb, xa, vectors, lsl #4
            add xc, xa, vectors, lsl #5
            add xd, xb, vectors, lsl #5
            .if {RADIX} == 5
                add xe, xa, vectors, lsl #6
            .endif
            dls lr, vectors
            .p2align 2
        3:  .if {RADIX} == 2
                vldrw.32 q6, [xb]
                vldrw.32 q7, [twiddle], #16
                vcmul.f32 q1, q6, q7, #0
                vldrw.32 q0, [xa]
                vcmla.f32 q1, q6, q7, #90
                vadd.f32 q2, q0, q1
                vstrw.32 q2, [xa], #16
                vsub.f32 q3, q0, q1
                vstrw.32 q3, [xb], #16
            .elseif {RADIX} == 3
                vldrw.32 q6, [xb]
                vldrw.32 q7, [twiddle], #32
                vcmul.f32 q1, q6, q7, #0
                vldrw.32 q4, [xc]
                vcmla.f32 q1, q6, q7, #90
                vldrw.32 q5, [twiddle, #-16]
                vcmul.f32 q2, q4, q5, #0
                vldrw.32 q0, [xa]
                vcmla.f32 q2, q4, q5, #90
                vadd.f32 q3, q1, q2
                vsub.f32 q1, q1, q2
                vadd.f32 q2, q0, q3
                vstrw.32 q2, [xa], #16
                vmul.f32 q1, q1, sin1
                vfma.f32 q0, q3, cos1
                vcadd.f32 q2, q0, q1, #270
                vstrw.32 q2, [xb], #16
                vcadd.f32 q3, q0, q1, #90
                vstrw.32 q3, [xc], #16
            .elseif {RADIX} == 4
                vldrw.32 q1, [xc]
                vldrw.32 q4, [twiddle, #16]
                vcmul.f32 q2, q1, q4, #0
                vldrw.32 q3, [xb]
                vcmla.f32 q2, q1, q4, #90
                vldrw.32 q5, [twiddle], #48
                vcmul.f32 q1, q3, q5, #0
                vldrw.32 q0, [xa]
                vcmla.f32 q1, q3, q5, #90
                vldrw.32 q6, [xd]
                vsub.f32 q3, q0, q2
                vldrw.32 q4, [twiddle, #-16]
                vadd.f32 q0, q0, q2
                vcmul.f32 q2, q6, q4, #0
                vcmla.f32 q2, q6, q4, #90
                vadd.f32 q4, q1, q2
                vadd.f32 q5, q0, q4
                vstrw.32 q5, [xa], #16
                vsub.f32 q0, q0, q4
                vstrw.32 q0, [xc], #16
                vsub.f32 q1, q1, q2
                vcadd.f32 q2, q3, q1, #270
                vstrw.32 q2, [xb], #16
                vcadd.f32 q6, q3, q1, #90
                vstrw.32 q6, [xd], #16
            .else
                turned q3, xb, 1
                turned q5, xe, 4
                vadd.f32 q1, q3, q5     @ outer
                vsub.f32 q3, q3, q5     @ wide
                turned q4, xc, 2
                turned q5, xd, 3
                vadd.f32 q2, q4, q5     @ inner
                vldrw.32 q0, [xa]
                vsub.f32 q4, q4, q5     @ narrow
                add twiddle, #64
                vadd.f32 q5, q0, q1
                vmov q6, q0
                vadd.f32 q5, q5, q2
                vstrw.32 q5, [xa], #16
                vfma.f32 q0, q1, cos1
                vfma.f32 q6, q1, cos2
                vfma.f32 q0, q2, cos2
                vfma.f32 q6, q2, cos1
                vmul.f32 q1, q3, sin1
                vmul.f32 q2, q3, sin2
                vfma.f32 q1, q4, sin2
                vmul.f32 q4, q4, sin1
                vcadd.f32 q5, q0, q1, #270
                vstrw.32 q5, [xb], #16
                vcadd.f32 q7, q0, q1, #90
                vstrw.32 q7, [xe], #16
                vsub.f32 q2, q2, q4
                vcadd.f32 q5, q6, q2, #270
                vstrw.32 q5, [xc], #16
                vcadd.f32 q7, q6, q2, #90
                vstrw.32 q7, [xd], #16
            .endif
            le lr, 3b
            add xa, back
            sub twiddle, back
            subs groups, #1
            bne 2b",
            leave!(),
            ".ltorg",
        ],
    }
}

/// Gives `EACH` of the bins from `START` to `END` of a real signal of `2 · POINTS` samples.
pub struct Last<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>;

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>
    Last<POINTS, START, END, EACH>
{
    const PAIRS: Range<usize> = {
        assert!(POINTS.is_multiple_of(4) && POINTS <= contract::MOST_POINTS);
        assert!(START < END && END <= POINTS + 1);
        contract::pairs(POINTS, &(START..END), 2)
    };
}

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8> Ending
    for Last<POINTS, START, END, EACH>
{
    const FACTORS: usize = 2 * (Self::PAIRS.end - Self::PAIRS.start);
    const OUTPUTS: usize = (END - START) * if EACH == contract::COMPLEX { 2 } else { 1 };

    #[inline(always)]
    fn run(factors: &[f32], work: &[Cell<f32>], output: &[Cell<f32>]) {
        let Some(points) = work.as_chunks::<2>().0.get(..POINTS + 4) else { return };
        if factors.len() < Self::FACTORS || output.len() < Self::OUTPUTS {
            return;
        }
        // The transform repeats, so bin 0 pairs with itself. So does the middle one.
        points[POINTS][0].set(points[0][0].get());
        points[POINTS][1].set(points[0][1].get());
        points[POINTS / 2][1].set(-points[POINTS / 2][1].get());
        let (point, pairs) = (|number: usize| work.as_ptr().wrapping_add(2 * number), Self::PAIRS);
        // SAFETY: the pairs lie within the first `POINTS + 1` points, and have their factors. Three
        // more points follow the last bin, and the output has room.
        unsafe {
            untangle(
                point(pairs.start),
                point(POINTS - pairs.start),
                factors.as_ptr(),
                pairs.len() / 2,
            );
            finish::<EACH>(point(START), output.as_ptr(), Self::OUTPUTS);
        }
    }
}

/// Works in place, up from `low` and down from `high`.
///
/// # Safety
///
/// Those and `factors` each have so many `vectors` of two points.
#[unsafe(naked)]
unsafe extern "C" fn untangle(
    low: *const Cell<f32>,
    high: *const Cell<f32>,
    factors: *const f32,
    vectors: usize,
) {
    routine! {
        names: { low: r0, high: r1, factors: r2, vectors: r3, spare: r4, other: r5 },
        code: [enter!(), "
            add spare, high, #16
            add other, high, #20
            vmov d14, spare, other
            add spare, high, #8
            add other, high, #12
            vmov d15, spare, other
            mov spare, #0
            mov other, #0x80000000
            vmov d12, spare, other
            vmov d13, spare, other
            wls lr, vectors, 3f
            .p2align 2
        2:  vldrw.32 q1, [q7, #-16]!
            veor q1, q1, q6
            vldrw.32 q0, [low]
            vsub.f32 q2, q0, q1
            vldrw.32 q3, [factors], #16
            vcmul.f32 q4, q2, q3, #0
            vcmla.f32 q4, q2, q3, #90
            vsub.f32 q0, q0, q4
            veor q0, q0, q6
            vadd.f32 q1, q1, q4
            vstrw.32 q0, [q7]
            vstrw.32 q1, [low], #16
            le lr, 2b
        3:",
            leave!(),
        ],
    }
}

/// Helium has no square root. This one starts from an estimate of `1 / √x` by the bits of `x`, and
/// takes three steps of Goldschmidt's iteration, which leave it within two ulp.
///
/// # Safety
///
/// `output` has `count` floats, and `bins` has the points for them in whole vectors of results.
#[unsafe(naked)]
unsafe extern "C" fn finish<const EACH: u8>(
    bins: *const Cell<f32>,
    output: *const Cell<f32>,
    count: usize,
) {
    routine! {
        names: { bins: r0, output: r1, count: r2, spare: r3 },
        constants: { COMPLEX: EACH == contract::COMPLEX, ROOT: EACH == contract::MAGNITUDE },
        code: [enter!(), "
            .if {ROOT}
                ldr spare, =0x5f375a86
                vdup.32 q6, spare
                vmov.f32 q7, #0.5
                mov spare, #0x7f800000
                vdup.32 q5, spare
                mov spare, #0x00800000
            .endif
            dlstp.32 lr, count
            .p2align 2
        2:  .if {COMPLEX}
                vldrw.32 q0, [bins], #16
            .else
                vld20.32 {{q0, q1}}, [bins]
                vld21.32 {{q0, q1}}, [bins]!
                vmul.f32 q0, q0, q0
                vfma.f32 q0, q1, q1
            .endif
            .if {ROOT}
                vshr.u32 q2, q0, #1
                vsub.i32 q2, q6, q2
                vmul.f32 q3, q0, q2     @ the root
                vsub.i32 q2, q2, spare  @ half of its inverse
                .rept 2
                    vmov q4, q7
                    vfms.f32 q4, q3, q2
                    vfma.f32 q3, q3, q4
                    vfma.f32 q2, q2, q4
                .endr
                vmov q4, q7
                vfms.f32 q4, q3, q2
                vfma.f32 q3, q3, q4
                vpt.u32 hi, q5, q0      @ an infinity or a NaN stays
                vmovt q0, q3
            .endif
            vstrw.32 q0, [output], #16
            letp lr, 2b",
            leave!(),
            ".ltorg",
        ],
    }
}
