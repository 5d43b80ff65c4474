//! Convolution and dense layers of `f32`, read in place: each input scales eight weights.

use core::ops::Range;

use microfuse_contract::kernels::helium as contract;

use crate::kernels::{
    Checked, Kernel, Shape,
    assembly::routine,
    band::Band,
    fulfil,
    regions::{Regions, Walk, keep_rolled},
};

/// A convolution in one group, not dilated across.
pub struct FloatConvolution {
    shape: Shape,
    filter: &'static [f32],
    limits: [f32; 2],
}

impl FloatConvolution {
    /// See [`contract::float_convolution`].
    pub const fn new(shape: Shape, filter: &'static [f32], min: f32, max: f32) -> Checked<Self> {
        let scratch = fulfil(contract::float_convolution(&shape), filter);
        Checked::new(Self { shape, filter, limits: [min, max] }, scratch)
    }

    /// # Safety
    ///
    /// The region belongs to a band that fits `input` and `output`.
    #[inline(always)]
    unsafe fn region(&self, input: *const f32, output: *mut f32, region: &Regions) {
        let (shape, line, Regions { rows, columns, .. }) = (&self.shape, region.line(), region);
        let (channels, width) = (shape.input_channels, shape.size[1]);
        let (run, skipped) = (line.taps[1] * channels, line.skipped[0] * width + line.skipped[1]);
        let mut job = Job {
            inputs: [input; 2],
            outputs: [output; 2],
            filter: self.filter.as_ptr(),
            channels: shape.output_channels,
            run,
            rows: line.taps[0],
            first_tap: 32 * (1 + skipped * channels),
            block_step: 32 * (1 + shape.taps() * channels),
            row_skips: [
                (4 * shape.tap_steps()[0]).wrapping_sub(4 * run),
                32 * (width * channels - run),
            ],
            limits: self.limits,
        };
        let mut slot = 0;
        for row in 0..rows.count {
            let first = (rows.first + row) * shape.output[1] + columns.first;
            for column in 0..columns.count {
                keep_rolled();
                let start = line.start + row * shape.window_steps()[0] + column * line.step;
                job.inputs[slot & 1] = input.wrapping_add(start);
                job.outputs[slot & 1] = output.wrapping_add((first + column) * job.channels);
                slot += 1;
                if slot & 1 == 0 {
                    // SAFETY: both pixels are in the region, whose taps lie inside the input.
                    unsafe { conv_f32::<2>(&job) }
                }
            }
        }
        if slot & 1 == 1 {
            // SAFETY: as above, for the first pixel alone.
            unsafe { conv_f32::<1>(&job) }
        }
    }
}

impl Kernel for FloatConvolution {
    type Reads<'a> = &'a [f32];
    type Write<'a> = &'a mut [f32];

    #[inline(never)]
    fn run(&self, input: &[f32], output: &mut [f32], _: &mut [u32], rows: Range<usize>) {
        if let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) {
            let mut regions = self.shape.regions(&band, true);
            while regions.advance() {
                // SAFETY: the band fits the slices.
                unsafe { self.region(input.as_ptr(), output.as_mut_ptr(), &regions) }
            }
        }
    }
}

/// One or two pixels whose windows are clipped alike. Steps are in bytes.
#[repr(C)]
struct Job {
    inputs: [*const f32; 2],
    outputs: [*mut f32; 2],
    filter: *const f32,
    channels: usize,
    /// Inputs in a row of taps.
    run: usize,
    /// Rows of taps. If there are any, `run` is not zero.
    rows: usize,
    /// From a block's biases to the weights of its first tap inside the input.
    first_tap: usize,
    block_step: usize,
    /// From the end of one row of taps to the next, in the input and in the filter.
    row_skips: [usize; 2],
    limits: [f32; 2],
}

/// `q0` and `q1` are the sums of the first pixel, `q2` and `q3` of the second. The last multiply of
/// each turn waits for the next, so that a load always comes between two multiplies.
///
/// # Safety
///
/// The job's pointers cover its counts for the first `PIXELS`.
#[unsafe(naked)]
unsafe extern "C" fn conv_f32<const PIXELS: usize>(job: &Job) {
    routine! {
        names: {
            job: r0, x0: r1, x1: r2, y0: r3, y1: r4, block: r5, left: r6, rows: r7, run: r8,
            w: r9, first: r10, second: r11, spare: r12,
        },
        fields: Job { inputs, outputs, filter, run, first_tap, row_skips, limits },
        constants: { PAIR: PIXELS == 2 },
        code: [
            enter!(),
            "
            ldrd first, second, [job, #{limits}]
            vdup.32 q6, first
            ldrd y0, y1, [job, #{outputs}]
            vdup.32 q7, second
            ldrd block, left, [job, #{filter}]
        2:  @ each block
            ldrd x0, x1, [job, #{inputs}]
            ldrd run, rows, [job, #{run}]
            ldrd w, spare, [job, #{first_tap}]
            vldrw.32 q0, [block]
            add w, block
            vldrw.32 q1, [block, #16]
            add block, spare
            .if {PAIR}
                vmov q2, q0
                mov second, #0
                vmov q3, q1
                vmov.i32 q5, #0
            .endif
            cbz rows, 5f
            .p2align 2
        3:  dls lr, run
            .if {PAIR}
        4:      vldrw.32 q4, [w], #16
                vfma.f32 q3, q5, second
                ldr first, [x0], #4
                vfma.f32 q0, q4, first
                vldrw.32 q5, [w], #16
                vfma.f32 q1, q5, first
                ldr second, [x1], #4
                vfma.f32 q2, q4, second
            .else
        4:      ldr first, [x0], #4
                vldrw.32 q4, [w], #16
                vfma.f32 q0, q4, first
                vldrw.32 q5, [w], #16
                vfma.f32 q1, q5, first
            .endif
            le lr, 4b
            ldrd first, spare, [job, #{row_skips}]
            add x0, first
            add x1, first
            add w, spare
            subs rows, #1
            bne 3b
        5:  .if {PAIR}
                vfma.f32 q3, q5, second",
                clamp_floats!("q2"),
                clamp_floats!("q3"),
            ".endif",
            clamp_floats!("q0"),
            clamp_floats!("q1"),
            "
            vctp.32 left
            vpst
            vstrwt.32 q0, [y0], #16
            .if {PAIR}
                vpst
                vstrwt.32 q2, [y1], #16
            .endif
            subs left, #4
            ble 6f
            vctp.32 left
            vpst
            vstrwt.32 q1, [y0], #16
            .if {PAIR}
                vpst
                vstrwt.32 q3, [y1], #16
            .endif
            subs left, #4
            bgt 2b
        6:",
            leave!(),
        ],
    }
}
