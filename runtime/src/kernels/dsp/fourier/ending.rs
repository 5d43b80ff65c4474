//! From the transform of a real signal's pairs of samples to its own bins.

use core::{cell::Cell, ops::Range};

use microfuse_contract::kernels::fourier as contract;

use crate::kernels::{assembly::routine, dsp::instructions::enable_dsp, portable::fourier::Ending};

/// Gives `EACH` of the bins from `START` to `END` of a real signal of `2 · POINTS` samples.
pub struct Last<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>;

const fn common(a: Range<usize>, b: Range<usize>) -> Range<usize> {
    (if a.start > b.start { a.start } else { b.start })..if a.end < b.end { a.end } else { b.end }
}

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8>
    Last<POINTS, START, END, EACH>
{
    const PAIRS: Range<usize> = {
        assert!(POINTS <= contract::MOST_POINTS && START < END && END <= POINTS + 1);
        contract::pairs(POINTS, &(START..END), 1)
    };
    /// The pairs whose lower bin is wanted, and those whose higher one is.
    const LOW: Range<usize> = common(START..END, Self::PAIRS);
    const HIGH: Range<usize> = common(POINTS + 1 - END..POINTS + 1 - START, Self::PAIRS);
    const FLOATS: usize = if EACH == contract::COMPLEX { 2 } else { 1 };

    /// # Safety
    ///
    /// `pairs` are among `LOW` and `HIGH` as the flags say, and the slices are as `run` checks them.
    #[inline(always)]
    unsafe fn finish<const LOW: bool, const HIGH: bool>(
        pairs: Range<usize>,
        (factors, work, output): (&[f32], &[Cell<f32>], &[Cell<f32>]),
    ) {
        if pairs.start < pairs.end {
            let (low, above) = (pairs.start, POINTS + 1 - pairs.start);
            let place = |bin: usize| {
                output.as_ptr().wrapping_add(bin.wrapping_sub(START).wrapping_mul(Self::FLOATS))
            };
            let job = Job {
                points: [
                    work.as_ptr().wrapping_add(2 * low),
                    work.as_ptr().wrapping_add(2 * above),
                ],
                factors: factors.as_ptr().wrapping_add(2 * (low - Self::PAIRS.start)),
                count: pairs.end - low,
                outputs: [place(low), place(above)],
            };
            // SAFETY: the caller's promise.
            unsafe { untangle::<EACH, LOW, HIGH>(&job) }
        }
    }
}

impl<const POINTS: usize, const START: usize, const END: usize, const EACH: u8> Ending
    for Last<POINTS, START, END, EACH>
{
    const FACTORS: usize = 2 * (Self::PAIRS.end - Self::PAIRS.start);
    const OUTPUTS: usize = (END - START) * Self::FLOATS;

    #[inline(always)]
    fn run(factors: &[f32], work: &[Cell<f32>], output: &[Cell<f32>]) {
        let Some([first, .., last]) = work.as_chunks::<2>().0.get(..POINTS + 1) else { return };
        if factors.len() < Self::FACTORS || output.len() < Self::OUTPUTS {
            return;
        }
        // The transform repeats, so bin 0 pairs with itself.
        last[0].set(first[0].get());
        last[1].set(first[1].get());
        let slices = (factors, work, output);
        // SAFETY: each range is part of those that its flags name. If both `LOW` and `HIGH` have
        // pairs then they end together, in the middle, so these three cover them.
        unsafe {
            Self::finish::<true, false>(const { common(Self::LOW, 0..Self::HIGH.start) }, slices);
            Self::finish::<false, true>(const { common(Self::HIGH, 0..Self::LOW.start) }, slices);
            Self::finish::<true, true>(const { common(Self::LOW, Self::HIGH) }, slices);
        }
    }
}

/// The second of each two pointers lies just above what it goes down through.
#[repr(C)]
struct Job {
    points: [*const Cell<f32>; 2],
    factors: *const f32,
    count: usize,
    outputs: [*const Cell<f32>; 2],
}

/// # Safety
///
/// The job's pointers cover its count, which is not zero; of its outputs, only `LOW` and `HIGH` ones.
#[unsafe(naked)]
unsafe extern "C" fn untangle<const EACH: u8, const LOW: bool, const HIGH: bool>(job: &Job) {
    routine! {
        names: { low: r0, high: r1, factors: r2, count: r3, up: r4, down: r12 },
        constants: { COMPLEX: EACH == contract::COMPLEX, ROOT: EACH == contract::MAGNITUDE, LOW: LOW, HIGH: HIGH },
        macros: [finish],
        code: [enable_dsp!(), r"
        .fpu fpv4-sp-d16
        .macro finish store, to, re, im
            .if {COMPLEX}
                \store \to!, {{\re, \im}}
            .else
                vmul.f32 \re, \re, \re
                vmul.f32 \im, \im, \im
                vadd.f32 \re, \re, \im
                .if {ROOT}
                    vsqrt.f32 \re, \re
                .endif
                \store \to!, {{\re}}
            .endif
        .endm
            push {{r4, lr}}
            ldm r0, {{r0-r4, r12}}
        2:  vldmia low!, {{s0, s1}}
            vldmdb high!, {{s2, s3}}
            vsub.f32 s6, s0, s2
            vadd.f32 s7, s1, s3
            vldmia factors!, {{s4, s5}}
            vmul.f32 s8, s6, s4
            vmul.f32 s9, s7, s5
            vmul.f32 s6, s6, s5
            vmul.f32 s7, s7, s4
            vsub.f32 s8, s8, s9
            vadd.f32 s9, s6, s7
            subs count, #1
            .if {HIGH}
                vsub.f32 s0, s0, s8
                vsub.f32 s1, s9, s1
            .endif
            .if {LOW}
                vadd.f32 s2, s2, s8
                vsub.f32 s3, s9, s3
            .endif
            .if {HIGH}
                finish vstmdb, down, s0, s1
            .endif
            .if {LOW}
                finish vstmia, up, s2, s3
            .endif
            bne 2b
            pop {{r4, pc}}"],
    }
}
