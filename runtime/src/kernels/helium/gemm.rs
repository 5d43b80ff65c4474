//! Rows of `i8` times a packed filter, requantised: the inner loops of convolution.
//!
//! `vmlava` adds sixteen products into an even core register. A block of the filter takes its
//! channels in the order 0, 2, 1, 3, because `vmov` fills two alternate lanes. With `SUMS`, the sums
//! themselves are stored, as `i32`.

use crate::kernels::assembly::routine;

/// Output pixels to compute, each from `depth` contiguous inputs.
#[repr(C)]
pub(super) struct Job {
    pub input: *const i8,
    pub output: *mut u8,
    /// At least one.
    pub pixels: usize,
    /// Bytes from one pixel's inputs to the next one's.
    pub input_step: usize,
    /// Bytes from one pixel's outputs to the next one's, and from the end of its last block there.
    pub output_step: usize,
    pub output_skip: usize,
    pub filter: *const u32,
    pub depth: usize,
    pub channels: usize,
    pub zero_point: i32,
    pub min: i32,
    pub max: i32,
}

/// Stores the lanes of `$value` at `$y`, or if the channels are `RAGGED` those in the predicate.
macro_rules! store {
    ($value:literal, $y:literal) => {
        concat!(
            ".if {RAGGED} && {SUMS}\n",
            concat!("vpst\nvstrwt.32 ", $value, ", [", $y, "], #16\n"),
            ".elseif {RAGGED}\n",
            concat!("vpst\nvstrbt.32 ", $value, ", [", $y, "], #4\n"),
            ".elseif {SUMS}\n",
            concat!("vstrw.32 ", $value, ", [", $y, "], #16\n"),
            ".else\n",
            concat!("vstrb.32 ", $value, ", [", $y, "], #4\n"),
            ".endif"
        )
    };
}

/// One pixel by four channels.
///
/// The pixel's `STEPS` stay in registers. With 5, the first four do, and a loop takes all the rest.
///
/// # Safety
///
/// The job's pointers cover its counts, `STEPS` is the contract's for the depth, and `RAGGED` is
/// set unless the channels fill their blocks.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn gemm_s8_1x4<
    const STEPS: usize,
    const RAGGED: bool,
    const TIES: bool,
    const SUMS: bool,
>(
    job: &mut Job,
) {
    routine! {
        names: {
            job: r0, x: r1, depth: r2, y: r3, w: r5, left: r7, zero: r9, pixels: r11, pixel: r12,
            sum0: r4, sum2: r6, sum1: r8, sum3: r10,
        },
        fields: Job { input, pixels, input_step, output_skip, filter, depth, channels, zero_point, min },
        constants: { STEPS: STEPS, RAGGED: RAGGED, TIES: TIES, SUMS: SUMS },
        code: [
            enter!(),
            "
            ldrd sum0, sum1, [job, #{min}]
            vdup.32 q6, sum0
            ldrd pixel, y, [job, #{input}]
            vdup.32 q7, sum1
            ldr pixels, [job, #{pixels}]
            ldr zero, [job, #{zero_point}]
            ldr depth, [job, #{depth}]
            sub depth, #16 * ({STEPS} - 1)  @ what the last step holds
        2:  @ each pixel
            ldr w, [job, #{filter}]
            ldr left, [job, #{channels}]
            ldrd sum0, sum2, [w], #8
            ldrd sum1, sum3, [w], #8
            .irp step, 0, 1, 2, 3
                .if \\step + 1 < {STEPS}
                    vldrb.8 q\\step, [pixel, #16 * \\step]
                .elseif \\step + 1 == {STEPS}
                    vctp.8 depth
                    vpst
                    vldrbt.8 q\\step, [pixel, #16 * \\step]
                .endif
            .endr
            .if {STEPS} < 5
                adds x, left, #3
                lsrs x, #2
                dls lr, x
            .endif
            .p2align 2
        3:  @ each block
            .irp step, 0, 1, 2, 3
                .if \\step < {STEPS}
                    .irp sum, sum0, sum2, sum1, sum3
                        vldrb.8 q4, [w], #16
                        vmlava.s8 \\sum, q\\step, q4
                    .endr
                .endif
            .endr
            .if {STEPS} == 5
                add x, pixel, #64
                dlstp.8 lr, depth
        4:      vldrb.8 q5, [x], #16
                .irp sum, sum0, sum2, sum1, sum3
                    vldrb.8 q4, [w], #16
                    vmlava.s8 \\sum, q5, q4
                .endr
                letp lr, 4b
            .endif
            vmov q5[2], q5[0], sum0, sum2
            .if {SUMS}
                ldrd sum0, sum2, [w], #8
                vmov q5[3], q5[1], sum1, sum3
            .else
                vldrw.32 q4, [w], #16
                vmov q5[3], q5[1], sum1, sum3
                vqrdmulh.s32 q5, q5, q4",
                lower_negatives!("q5", "q4"),
                "
                vldrw.32 q4, [w], #16
                vqrdmlash.s32 q5, q4, zero
                vmax.s32 q5, q5, q6
                ldrd sum0, sum2, [w], #8
                vmin.s32 q5, q5, q7
            .endif
            ldrd sum1, sum3, [w], #8
            .if {RAGGED}
                vctp.32 left
            .endif",
            store!("q5", "y"),
            "
            subs.w left, left, #4
            .if {STEPS} < 5
                le lr, 3b
            .else
                bgt 3b
            .endif
            ldr x, [job, #{input_step}]
            ldr left, [job, #{output_skip}]
            add pixel, x
            add y, left
            subs pixels, #1
            bne 2b",
            leave!(),
        ],
    }
}

/// Two channels of two pixels, into the lanes `$low` and `$high` of `q4` and `q5`.
macro_rules! channel_pair {
    ($high:literal, $low:literal) => {
        concat!(
            "
            ldrd lower0, lower1, [w]
            ldrd upper0, upper1, [w], #8
            vldrb.8 q2, [w]
            dlstp.8 lr, depth
        4:  vldrb.8 q0, [x0], #16
            vmlava.s8 upper0, q0, q2
            vldrb.8 q1, [x1], #16
            vmlava.s8 lower0, q1, q2
            vldrb.8 q3, [w, #16]
            vmlava.s8 upper1, q0, q3
            vldrb.8 q2, [w, #32]!
            vmlava.s8 lower1, q1, q3
            letp lr, 4b
            ",
            concat!("vmov q4[", $high, "], q4[", $low, "], upper0, upper1\n"),
            "sub x0, rewind\n",
            concat!("vmov q5[", $high, "], q5[", $low, "], lower0, lower1\n"),
            "sub x1, rewind",
        )
    };
}

/// Two pixels by four channels, with one load for each multiply. An odd last pixel is
/// computed twice.
///
/// # Safety
///
/// The job's pointers cover its counts, and `RAGGED` is set unless the channels fill their blocks.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn gemm_s8_2x4<
    const RAGGED: bool,
    const TIES: bool,
    const SUMS: bool,
>(
    job: &mut Job,
) {
    routine! {
        names: {
            job: r0, x0: r1, x1: r3, y0: r2, y1: r7, w: r5, left: r9, depth: r11, rewind: r12,
            upper0: r4, upper1: r6, lower0: r8, lower1: r10,
        },
        fields: Job {
            input, pixels, input_step, output_step, output_skip, filter, depth, channels, zero_point, min,
        },
        constants: { RAGGED: RAGGED, TIES: TIES, SUMS: SUMS },
        code: [
            enter!(),
            "
            ldrd upper0, upper1, [job, #{min}]
            vdup.32 q6, upper0
            ldrd x0, y0, [job, #{input}]
            vdup.32 q7, upper1
            ldr depth, [job, #{depth}]
            add rewind, depth, #15
            bic rewind, #15
            ldrd upper0, upper1, [job, #{pixels}]  @ and the input step
        2:  @ each pair of pixels
            ldr w, [job, #{filter}]
            ldr lower0, [job, #{output_step}]
            ldr left, [job, #{channels}]
            subs upper0, #2
            str upper0, [job, #{pixels}]
            ittee ge
            addge x1, x0, upper1
            addge y1, y0, lower0
            movlt x1, x0
            movlt y1, y0
            .p2align 2
        3:  @ each block",
            channel_pair!(2, 0),
            channel_pair!(3, 1),
            "
            .if {RAGGED}
                vctp.32 left
            .endif
            .if {SUMS}",
                store!("q4", "y0"),
            ".else
                vldrw.32 q0, [w], #16
                vqrdmulh.s32 q4, q4, q0
                vldrw.32 q1, [w], #16
                vqrdmulh.s32 q5, q5, q0",
                lower_negatives!("q4", "q0"),
                lower_negatives!("q5", "q0"),
                "
                ldr.w upper0, [job, #{zero_point}]
                vqrdmlash.s32 q4, q1, upper0
                vmax.s32 q4, q4, q6
                vqrdmlash.s32 q5, q1, upper0
                vmax.s32 q5, q5, q6
                vmin.s32 q4, q4, q7",
                store!("q4", "y0"),
                "vmin.s32 q5, q5, q7
            .endif",
            store!("q5", "y1"),
            "
            subs.w left, left, #4
            bgt 3b
            ldr upper0, [job, #{pixels}]
            ldr upper1, [job, #{input_step}]
            ldr left, [job, #{output_skip}]
            add y0, y1, left
            add x0, x1, upper1
            cmp upper0, #0
            bgt 2b",
            leave!(),
        ],
    }
}
