//! Layers that fold the taps of each channel into one vector: pools, sums and float depthwise.

use core::ops::Range;

use microfuse_contract::kernels::helium as contract;

use crate::kernels::{
    Checked, Kernel, Scratch, Shape,
    assembly::routine,
    band::Band,
    fulfil,
    regions::{Line, Walk},
    start_sums,
};

/// A line of pixels. Steps are in bytes, and only `rows` and `columns` may be zero (together).
#[repr(C)]
struct Job {
    input: *const u8,
    output: *mut u8,
    pixels: usize,
    pixel_step: usize,
    channels: usize,
    rows: usize,
    columns: usize,
    column_step: usize,
    /// From the end of one row of taps to the next.
    row_skip: usize,
    /// The least and greatest output, as the bits of a lane.
    limits: [u32; 2],
    /// For a mean, the reciprocal of the count of taps in Q0.31.
    factor: u32,
    filter: *const f32,
    /// From a block's bias to its first tap inside the input, and over the taps that a row lacks.
    filter_skips: [usize; 2],
    block_step: usize,
}

impl Job {
    #[inline(always)]
    fn new<T>(shape: &Shape, line: &Line, input: &[T], output: *mut T, limits: [u32; 2]) -> Self {
        let ([down, across], bytes) = (shape.tap_steps(), size_of::<T>());
        Self {
            input: input.as_ptr().wrapping_add(line.start).cast(),
            output: output.cast(),
            pixels: line.count,
            pixel_step: line.step * bytes,
            channels: shape.output_channels,
            rows: line.taps[0],
            columns: line.taps[1],
            column_step: across * bytes,
            row_skip: (down * bytes).wrapping_sub(line.taps[1] * across * bytes),
            limits,
            factor: 0,
            filter: core::ptr::null(),
            filter_skips: [0; 2],
            block_step: 0,
        }
    }
}

/// Defines a routine that runs `begin`, `tap` for each tap at `x` (with `row` after each row) and
/// `finish` on each block of channels. The predicate holds the block's lanes, `q6` and `q7` the
/// limits. Lanes have `bits`; an input element has `reads` bytes, and an output element `writes`.
macro_rules! reduction {
    (
        $(#[$doc:meta])*
        $name:ident { bits: $bits:literal, reads: $reads:literal, writes: $writes:literal },
        fields: [$($field:ident),*],
        pixel: $pixel:expr, begin: $begin:expr, tap: $tap:expr, row: $row:expr, finish: $finish:expr,
    ) => {
        $(#[$doc])*
        ///
        /// # Safety
        ///
        /// The job's pointers cover its counts.
        #[unsafe(naked)]
        unsafe extern "C" fn $name(job: &Job) {
            routine! {
                names: {
                    job: r0, pixel: r1, y: r2, pixels: r3, left: r4, rows: r5, columns: r6,
                    x: r7, block: r8, column_step: r9, spare: r10, filter: r11, w: r12,
                },
                fields: Job { pixel_step, channels, rows, columns, row_skip, limits, $($field),* },
                constants: { BITS: $bits, LANES: 128 / $bits, READS: $reads, WRITES: $writes },
                code: [
                    enter!(),
                    "
                    ldrd x, spare, [job, #{limits}]
                    vdup.{BITS} q6, x
                    ldm job, {{pixel, y, pixels}}
                    vdup.{BITS} q7, spare
                    ldrd columns, column_step, [job, #{columns}]
                2:  @ each pixel
                    ldr left, [job, #{channels}]
                    mov block, pixel",
                    $pixel,
                    "
                3:  @ each block
                    vctp.{BITS} left
                    ldr rows, [job, #{rows}]
                    mov x, block",
                    $begin,
                    "
                    cbz rows, 6f
                    .p2align 2
                4:  dls lr, columns
                5:",
                    $tap,
                    "
                    add.w x, x, column_step
                    le lr, 5b
                    ldr spare, [job, #{row_skip}]
                    add x, spare",
                    $row,
                    "
                    subs rows, #1
                    bne 4b
                6:",
                    $finish,
                    "
                    add block, #{LANES} * {READS}
                    adds y, #{LANES} * {WRITES}
                    subs left, #{LANES}
                    bgt 3b
                    movs rows, #{WRITES}
                    mla y, left, rows, y  @ back over the lanes that were not stored
                    ldr spare, [job, #{pixel_step}]
                    add pixel, spare
                    subs pixels, #1
                    bne 2b",
                    leave!(),
                ],
            }
        }
    };
}

macro_rules! add_tap {
    () => {
        "vpst
        vldrbt.s32 q1, [x]
        vadd.i32 q0, q0, q1"
    };
}

reduction! {
    /// The maximum, which starts from the lower limit.
    max_s8 { bits: 8, reads: 1, writes: 1 },
    fields: [],
    pixel: "",
    begin: "vmov q0, q6",
    tap: "vpst
        vldrbt.8 q1, [x]
        vmax.s8 q0, q0, q1",
    row: "",
    finish: "vmin.s8 q0, q0, q7
        vpst
        vstrbt.8 q0, [y]",
}

reduction! {
    /// The mean. The factor is a little too large, which takes ties away from zero.
    mean_s8 { bits: 32, reads: 1, writes: 1 },
    fields: [factor],
    pixel: "ldr w, [job, #{factor}]",
    begin: "vmov.i32 q0, #0",
    tap: add_tap!(),
    row: "",
    finish: "vqrdmulh.s32 q0, q0, w
        vmax.s32 q0, q0, q6
        vmin.s32 q0, q0, q7
        vpst
        vstrbt.32 q0, [y]",
}

reduction! {
    /// Adds the taps to the output.
    sum_s8 { bits: 32, reads: 1, writes: 4 },
    fields: [],
    pixel: "",
    begin: "vpst
        vldrwt.32 q0, [y]",
    tap: add_tap!(),
    row: "",
    finish: "vpst
        vstrwt.32 q0, [y]",
}

reduction! {
    /// The bias plus the taps times their weights.
    depthwise_f32_1x4 { bits: 32, reads: 4, writes: 4 },
    fields: [filter, filter_skips, block_step],
    pixel: "ldr filter, [job, #{filter}]",
    begin: "ldr w, [job, #{filter_skips}]
        ldr spare, [job, #{block_step}]
        vldrw.32 q0, [filter]
        add w, filter
        add filter, spare",
    tap: "vldrw.32 q2, [w], #16
        vpst
        vldrwt.32 q1, [x]
        vfma.f32 q0, q1, q2",
    row: "ldr spare, [job, #{filter_skips} + 4]
        add w, spare",
    finish: concat!(
        clamp_floats!("q0"),
        "
        vctp.32 left
        vpst
        vstrwt.32 q0, [y]"
    ),
}

/// Calls `compute` with each line of the `rows`, and a job for it that lies within the slices.
#[inline(always)]
fn jobs<T>(
    shape: &Shape,
    (input, output): (&[T], &mut [T]),
    rows: Range<usize>,
    limits: [u32; 2],
    compute: impl Fn(&Line, &mut Job),
) {
    if let Some(band) = Band::of(shape, rows, input.len(), output.len()) {
        let mut next = output.as_mut_ptr();
        shape.lines(&band, |line| {
            compute(line, &mut Job::new(shape, line, input, next, limits));
            next = next.wrapping_add(line.count * shape.output_channels);
        });
    }
}

/// The `MEAN`, or else the maximum, of the cells of each window that lie inside the input.
pub struct Pooling<const MEAN: bool> {
    shape: Shape,
    limits: [u32; 2],
}

impl<const MEAN: bool> Pooling<MEAN> {
    /// Results are clamped to `min..=max`.
    pub const fn new(shape: Shape, min: i8, max: i8) -> Checked<Self> {
        let scratch = fulfil::<u8>(contract::pooling(&shape, MEAN), &[]);
        let limits = [min as u32, max as u32];
        Checked::new(Self { shape, limits }, scratch)
    }
}

impl<const MEAN: bool> Kernel for Pooling<MEAN> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], _: &mut [u32], rows: Range<usize>) {
        jobs(&self.shape, (input, output), rows, self.limits, |_, job| {
            if MEAN {
                let reciprocal = (1u32 << 31).checked_div((job.rows * job.columns) as u32);
                job.factor = (reciprocal.unwrap_or(0) + 1).min(i32::MAX as u32);
            }
            // SAFETY: the job lies within the slices.
            unsafe { if MEAN { mean_s8(job) } else { max_s8(job) } }
        });
    }
}

/// Adds pixels into one sum for each channel.
pub struct ChannelSums;

impl ChannelSums {
    /// The kernel, which needs no constants.
    pub const fn new() -> Checked<Self> {
        Checked::new(Self, Scratch::NONE)
    }
}

impl Kernel for ChannelSums {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i32];

    #[inline(never)]
    fn run(&self, input: &[i8], sums: &mut [i32], _: &mut [u32], rows: Range<usize>) {
        start_sums(sums, rows);
        let Some(pixels @ 1..) = input.len().checked_div(sums.len()) else {
            return;
        };
        let job = Job {
            input: input.as_ptr().cast(),
            output: sums.as_mut_ptr().cast(),
            pixels: 1,
            pixel_step: 0,
            channels: sums.len(),
            rows: 1,
            columns: pixels,
            column_step: sums.len(),
            row_skip: 0,
            limits: [0; 2],
            factor: 0,
            filter: core::ptr::null(),
            filter_skips: [0; 2],
            block_step: 0,
        };
        // SAFETY: the one window is the input's whole pixels, and there is a sum for each channel.
        unsafe { sum_s8(&job) }
    }
}

/// A depthwise convolution of `f32`.
pub struct FloatDepthwise {
    shape: Shape,
    filter: &'static [f32],
    limits: [u32; 2],
}

impl FloatDepthwise {
    /// See [`contract::float_depthwise`].
    pub const fn new(shape: Shape, filter: &'static [f32], min: f32, max: f32) -> Checked<Self> {
        let scratch = fulfil(contract::float_depthwise(&shape), filter);
        Checked::new(Self { shape, filter, limits: [min.to_bits(), max.to_bits()] }, scratch)
    }
}

impl Kernel for FloatDepthwise {
    type Reads<'a> = &'a [f32];
    type Write<'a> = &'a mut [f32];

    #[inline(never)]
    fn run(&self, input: &[f32], output: &mut [f32], _: &mut [u32], rows: Range<usize>) {
        let (shape, width) = (&self.shape, self.shape.size[1]);
        jobs(shape, (input, output), rows, self.limits, |line, job| {
            let skipped = line.skipped[0] * width + line.skipped[1];
            job.filter = self.filter.as_ptr();
            job.filter_skips = [16 * (1 + skipped), 16 * (width - line.taps[1])];
            job.block_step = 16 * (1 + shape.taps());
            // SAFETY: the job lies within the slices, and `new` checked the filter's length.
            unsafe { depthwise_f32_1x4(job) }
        });
    }
}
