//! Convolution and dense layers of `i8`. Windows that are not contiguous are gathered first.

use core::{marker::PhantomData, ops::Range};

use microfuse_contract::kernels::helium as contract;

use super::gemm::{Job, gemm_s8_1x4, gemm_s8_2x4};
use crate::{
    kernels::{
        Checked, Kernel, Levels, Shape,
        assembly::routine,
        band::Band,
        fulfil,
        regions::{Batch, Line, Walk, keep_rolled},
    },
    plain::Plain,
};

/// A convolution to `i8`, or to its `i32` sums, `PIXELS` (1 or 2) at a time. The `gemm` module
/// explains the rest.
pub struct Convolution<
    O,
    const PIXELS: usize,
    const STEPS: usize,
    const RAGGED: bool,
    const TIES: bool,
>(Plan, PhantomData<O>);

/// What every tile shape shares, so that the code around the routines exists once.
struct Plan {
    shape: Shape,
    filter: &'static [u32],
    levels: Levels,
    /// Bytes in an element of the output.
    output_bytes: u8,
    /// Input and output channels of a group.
    group: [usize; 2],
    /// Words of the filter for a group.
    group_words: usize,
    /// Inputs in a group's window.
    depth: usize,
    direct_step: Option<usize>,
    /// Windows gathered at a time.
    slots: usize,
}

type Gemm = unsafe extern "C" fn(&mut Job);

impl<O: Plain, const PIXELS: usize, const STEPS: usize, const RAGGED: bool, const TIES: bool>
    Convolution<O, PIXELS, STEPS, RAGGED, TIES>
{
    const GEMM: Gemm = match (PIXELS, size_of::<O>()) {
        (1, 1) => gemm_s8_1x4::<STEPS, RAGGED, TIES, false>,
        (1, 4) => gemm_s8_1x4::<STEPS, RAGGED, false, true>,
        (2, 1) => gemm_s8_2x4::<RAGGED, TIES, false>,
        (2, 4) => gemm_s8_2x4::<RAGGED, false, true>,
        _ => panic!("no such routine"),
    };

    /// See [`contract::convolution`].
    pub const fn new(
        shape: Shape,
        groups: usize,
        filter: &'static [u32],
        levels: Levels,
        slots: usize,
    ) -> Checked<Self> {
        let scratch =
            fulfil(contract::convolution(&shape, groups, size_of::<O>() > 1, slots), filter);
        let group = [shape.input_channels / groups, shape.output_channels / groups];
        let (depth, group_words) =
            (shape.taps() * group[0], (filter.len() - contract::SPARE_WORDS) / groups);
        let direct_step = contract::direct_step(&shape, groups);
        assert!(STEPS == contract::routine_steps(depth) && (RAGGED || group[1].is_multiple_of(4)));
        let plan = Plan {
            shape,
            filter,
            levels,
            output_bytes: size_of::<O>() as u8,
            group,
            group_words,
            depth,
            direct_step,
            slots,
        };
        Checked::new(Self(plan, PhantomData), scratch)
    }
}

impl<O: Plain, const PIXELS: usize, const STEPS: usize, const RAGGED: bool, const TIES: bool> Kernel
    for Convolution<O, PIXELS, STEPS, RAGGED, TIES>
{
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [O];
    const USES_SCRATCH: bool = true;

    #[inline(always)]
    fn run(&self, input: &[i8], output: &mut [O], scratch: &mut [u32], rows: Range<usize>) {
        let output = (output.as_mut_ptr().cast(), output.len());
        // SAFETY: `new` matched the plan to this routine, and the output to both. The call brings the scratch.
        unsafe { self.0.run(Self::GEMM, input, output, scratch, rows) }
    }
}

impl Plan {
    /// # Safety
    ///
    /// `gemm` suits the plan, and `output` is the start and length of a slice of its elements.
    /// `scratch` is what the contract asks for.
    #[inline(never)]
    unsafe fn run(
        &self,
        gemm: Gemm,
        input: &[i8],
        (output, length): (*mut u8, usize),
        scratch: &mut [u32],
        rows: Range<usize>,
    ) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), length) else {
            return;
        };
        let (pixels, pitch) = (band.rows * self.shape.output[1], (self.depth + 3) & !3);
        let (bytes, channels) = (self.output_bytes as usize, self.group[1]);
        let output_step = self.shape.output_channels * bytes;
        let mut job = Job {
            input: input.as_ptr(),
            output,
            pixels,
            input_step: self.direct_step.unwrap_or(pitch),
            output_step,
            output_skip: output_step.wrapping_sub(((channels + 3) & !3) * bytes),
            filter: self.filter.as_ptr(),
            depth: self.depth,
            channels,
            zero_point: self.levels.zero_point as i32,
            min: self.levels.min as i32,
            max: self.levels.max as i32,
        };
        if self.direct_step.is_some() {
            // SAFETY: the band fits the slices, and its windows are evenly spaced inside the input.
            unsafe { gemm(&mut job) }
        } else {
            let mut gatherer = Gatherer {
                plan: self,
                gemm,
                input: input.as_ptr(),
                windows: scratch.as_mut_ptr().cast(),
                job: &mut job,
            };
            gatherer.run(&band);
        }
    }
}

/// Built only when the input and the job's output fit the band, and `windows` has room for its slots.
struct Gatherer<'a> {
    plan: &'a Plan,
    gemm: Gemm,
    /// At the group's first channel.
    input: *const i8,
    windows: *mut i8,
    job: &'a mut Job,
}

impl Gatherer<'_> {
    #[inline(never)]
    fn run(&mut self, band: &Band) {
        let (plan, mut output) = (self.plan, self.job.output);
        let end = self.input.wrapping_add(plan.shape.input_channels);
        while self.input != end {
            plan.shape.batches(band, plan.slots, self);
            output = output.wrapping_add(plan.group[1] * plan.output_bytes as usize);
            self.input = self.input.wrapping_add(plan.group[0]);
            self.job.filter = self.job.filter.wrapping_add(plan.group_words);
            self.job.output = output;
        }
    }
}

impl Batch for Gatherer<'_> {
    #[inline(always)]
    fn gather(&mut self, line: &Line, slot: usize) {
        let (shape, pitch) = (&self.plan.shape, self.job.input_step);
        let (channels, [down, across]) = (self.plan.group[0], shape.tap_steps());
        let windows = self.windows.wrapping_add(slot * pitch);
        if line.taps[0] * line.taps[1] != shape.taps() {
            // SAFETY: the line's slots are within the scratch.
            unsafe { fill(windows, line.count * pitch, self.plan.levels.input_zero_point) }
        }
        let (runs, bytes) = shape.runs(line, channels);
        let first = (line.skipped[0] * shape.size[1] + line.skipped[1]) * channels;
        for run in 0..runs {
            keep_rolled();
            let transfer = Transfer {
                from: self.input.wrapping_add(line.start + run * across),
                to: windows.wrapping_add(first + run * channels),
                pixels: line.count,
                pixel_steps: [line.step, pitch],
                rows: line.taps[0],
                row_steps: [down, shape.size[1] * channels],
                bytes,
            };
            // SAFETY: the line's taps lie inside the input, and its slots within the scratch.
            unsafe { copy(&transfer) }
        }
    }

    #[inline(always)]
    fn multiply(&mut self, pixels: usize) {
        (self.job.input, self.job.pixels) = (self.windows, pixels);
        // SAFETY: the slots were just filled, and the output has room for the band's every pixel.
        unsafe { (self.gemm)(self.job) };
        self.job.output = self.job.output.wrapping_add(pixels * self.job.output_step);
    }
}

/// Rows of bytes to copy for each of some pixels. Steps are `[from, to]`, and no count is zero.
#[repr(C)]
struct Transfer {
    from: *const i8,
    to: *mut i8,
    pixels: usize,
    pixel_steps: [usize; 2],
    rows: usize,
    row_steps: [usize; 2],
    bytes: usize,
}

/// The loop over pixels is innermost, since rows are often shorter than a vector.
///
/// # Safety
///
/// The transfer's pointers cover its counts.
#[unsafe(naked)]
unsafe extern "C" fn copy(transfer: &Transfer) {
    routine! {
        names: {
            job: r0, from: r1, to: r2, pixels: r3, from_step: r4, to_step: r5, rows: r6,
            left: r7, done: r8, source: r9, target: r10,
        },
        fields: Transfer { row_steps, bytes },
        code: ["
            .cpu cortex-m55
            push {{r4-r10, lr}}
            ldm job, {{from, to, pixels, from_step, to_step, rows}}
        2:  @ each row
            ldr left, [job, #{bytes}]
            mov done, #0
        3:  @ each vector of the row
            add source, from, done
            add target, to, done
            subs left, #16
            blt 5f
            .p2align 2
            dls lr, pixels
        4:  vldrb.8 q0, [source]
            add.w source, source, from_step
            vstrb.8 q0, [target]
            add.w target, target, to_step
            le lr, 4b
            add done, #16
            bne 3b
            b 7f
        5:  adds left, #16
            vctp.8 left
            .p2align 2
            dls lr, pixels
        6:  vpstt
            vldrbt.8 q0, [source]
            vstrbt.8 q0, [target]
            add.w source, source, from_step
            add.w target, target, to_step
            le lr, 6b
        7:  ldrd source, target, [job, #{row_steps}]
            add from, source
            add to, target
            subs rows, #1
            bne 2b
            pop {{r4-r10, pc}}"],
    }
}

/// # Safety
///
/// `to` has room for `bytes`, which is not zero.
#[unsafe(naked)]
unsafe extern "C" fn fill(to: *mut i8, bytes: usize, value: i8) {
    core::arch::naked_asm!(
        ".cpu cortex-m55
        mov r3, lr
        vdup.8 q0, r2
        dlstp.8 lr, r1
    2:  vstrb.8 q0, [r0], #16
        letp lr, 2b
        bx r3"
    )
}
