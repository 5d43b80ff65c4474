//! Depthwise convolution of `i8`, sixteen channels at a time.
//!
//! Helium cannot widen as it adds, so each sum lives in two 16-bit lanes: the *fine* one holds it
//! modulo 2^16, and the *coarse* one adds up the top bytes of its products. The coarse sum is off by
//! less than one for each tap, so the two together give the exact sum.

use core::ops::Range;

use microfuse_contract::kernels::helium as contract;

use crate::kernels::{
    Checked, Kernel, Levels, Shape,
    assembly::routine,
    band::Band,
    fulfil,
    regions::{Line, Regions, Walk, keep_rolled},
};

/// A depthwise convolution. `RAGGED` unless its channels fill their blocks, and
/// `SHARED` if an input channel has several outputs.
pub struct Depthwise<const RAGGED: bool, const TIES: bool, const SHARED: bool>(Plan);

struct Plan {
    shape: Shape,
    filter: &'static [u32],
    constants: Constants,
    zero_point: i8,
    /// Neighbouring pixels that share a vector, if they have few channels.
    fold: usize,
}

#[repr(C)]
struct Constants {
    /// The least output, the greatest, and the padding, in every lane.
    vectors: [[i8; 16]; 3],
    lanes: *const [u32; 5],
}

// SAFETY: `lanes` comes from a shared `'static` slice, and is only read.
unsafe impl Sync for Constants {}

/// Whether the blocks of `lanes` read only a pixel's `inputs`, and end after the last.
const fn lanes_stay_within(mut lanes: &[[u32; 5]], mut inputs: usize) -> bool {
    while let [words, rest @ ..] = lanes {
        let mut lane = 0;
        while lane < 16 {
            let input = words[lane / 4].to_le_bytes()[lane % 4] as usize;
            if input >= inputs || input >= 16 {
                return false;
            }
            lane += 1;
        }
        (lanes, inputs) = (rest, inputs.strict_sub(words[4] as usize));
    }
    inputs == 0
}

type Routine = unsafe extern "C" fn(&mut Job);

impl<const RAGGED: bool, const TIES: bool, const SHARED: bool> Depthwise<RAGGED, TIES, SHARED> {
    /// See [`contract::depthwise`]. No sum overflows.
    ///
    /// For each `SHARED` block, `lanes` has a byte for each lane, which counts input channels from
    /// that of the first lane, and a word that counts them to the next block. Reads go where they
    /// say, so they must not lie in a section that may be erased.
    pub const fn new(
        shape: Shape,
        filter: &'static [u32],
        lanes: &'static [u32],
        levels: Levels,
        fold: usize,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise(&shape, fold), filter);
        let (channels, lanes) = (shape.output_channels, lanes.as_chunks().0);
        assert!(RAGGED || channels.is_multiple_of(16));
        assert!(match SHARED {
            true =>
                fold == 1
                    && lanes.len() == channels.div_ceil(16)
                    && lanes_stay_within(lanes, shape.input_channels),
            false => channels == shape.input_channels,
        });
        Checked::new(
            Self(Plan {
                shape,
                filter,
                constants: Constants {
                    vectors: [[levels.min; 16], [levels.max; 16], [levels.input_zero_point; 16]],
                    lanes: lanes.as_ptr(),
                },
                zero_point: levels.zero_point,
                fold,
            }),
            scratch,
        )
    }
}

impl<const RAGGED: bool, const TIES: bool, const SHARED: bool> Kernel
    for Depthwise<RAGGED, TIES, SHARED>
{
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];
    const USES_SCRATCH: bool = true;

    #[inline(always)]
    fn run(&self, input: &[i8], output: &mut [i8], scratch: &mut [u32], rows: Range<usize>) {
        let routine = depthwise_s8_1x16::<RAGGED, TIES, SHARED>;
        // SAFETY: `new` matched the channels to this routine, and the call brings the scratch.
        unsafe { self.0.run(routine, input, output, scratch, rows) }
    }
}

impl Plan {
    /// # Safety
    ///
    /// `routine` suits the channels and the filter, and `scratch` is what the contract asks for.
    #[inline(never)]
    unsafe fn run(
        &self,
        routine: Routine,
        input: &[i8],
        output: &mut [i8],
        scratch: &mut [u32],
        rows: Range<usize>,
    ) {
        let shape = &self.shape;
        let Some(band) = Band::of(shape, rows, input.len(), output.len()) else {
            return;
        };
        let mut regions = shape.regions(&band, true);
        while regions.advance() {
            let table = scratch.as_mut_ptr().cast();
            // SAFETY: the scratch has room for the table, and the band fits the slices.
            unsafe {
                self.locate_taps(table, input.as_ptr(), &regions.line());
                self.region(routine, table, output.as_mut_ptr(), &regions);
            }
        }
    }

    /// # Safety
    ///
    /// `table` has room for every tap.
    #[inline(always)]
    unsafe fn locate_taps(&self, table: *mut Tap, input: *const i8, line: &Line) {
        let ([down, across], width) = (self.shape.tap_steps(), self.shape.size[1]);
        if line.taps[0] * line.taps[1] != self.shape.taps() {
            let base = self.constants.vectors[2].as_ptr();
            for tap in 0..self.shape.taps() {
                // SAFETY: the tap is in the table.
                unsafe { table.add(tap).write(Tap { base, moves: 0 }) };
                keep_rolled();
            }
        }
        for row in 0..line.taps[0] {
            let first = (line.skipped[0] + row) * width + line.skipped[1];
            for column in 0..line.taps[1] {
                let base = input.wrapping_add(line.start + row * down + column * across);
                // SAFETY: the line's taps are among those of the window.
                unsafe { table.add(first + column).write(Tap { base, moves: 1 }) };
                keep_rolled();
            }
        }
    }

    /// Computes the columns of `region` that make whole folds, and then the rest as one.
    ///
    /// # Safety
    ///
    /// `routine` suits the channels, `table` is the region's, and `output` has room for its band.
    #[inline(always)]
    unsafe fn region(
        &self,
        routine: Routine,
        table: *const Tap,
        output: *mut i8,
        region: &Regions,
    ) {
        let (shape, Regions { rows, columns, .. }) = (&self.shape, region);
        let (channels, [down, across]) = (shape.output_channels, shape.window_steps());
        let mut done = 0;
        while done < columns.count {
            let fold = self.fold.min(columns.count - done);
            let groups = (columns.count - done).checked_div(fold).unwrap_or(1);
            let first = rows.first * shape.output[1] + columns.first + done;
            let mut job = Job {
                offset: done * across,
                output: output.wrapping_add(first * channels),
                table,
                taps: shape.taps(),
                zero_point: self.zero_point as i32,
                rows: rows.count,
                columns: groups,
                filter: self.filter.as_ptr(),
                channels: fold * channels,
                pixel_skip: across - shape.input_channels,
                row_skips: [
                    down.wrapping_sub(groups * fold * across),
                    (shape.output[1] - groups * fold) * channels,
                ],
                constants: &self.constants,
            };
            // SAFETY: for each pixel of the region, a tap points inside the input or else to
            // sixteen bytes of padding.
            unsafe { routine(&mut job) };
            done += groups * fold;
            keep_rolled();
        }
    }
}

/// A tap reads from `base + moves · offset`, so one in the padding stays where it is.
#[repr(C)]
struct Tap {
    base: *const i8,
    moves: usize,
}

/// A region to compute. No count is zero.
#[repr(C)]
struct Job {
    /// From each tap's base to its first pixel.
    offset: usize,
    output: *mut i8,
    /// One entry more than `taps` is loaded, and ignored.
    table: *const Tap,
    taps: usize,
    zero_point: i32,
    rows: usize,
    columns: usize,
    filter: *const u32,
    channels: usize,
    /// From the end of one input pixel to the next.
    pixel_skip: usize,
    /// From the end of one row to the next, in the input and in the output.
    row_skips: [usize; 2],
    constants: *const Constants,
}

/// Joins eight sums, requantises them, and leaves them in `$fine` as 16-bit lanes.
macro_rules! finish_eight {
    ($fine:literal, $coarse:literal) => {
        concat!(
            concat!("vshr.u16 q4, ", $fine, ", #8\n"),
            "vldrh.16 q5, [w], #16\n",
            concat!("vsub.i16 ", $coarse, ", ", $coarse, ", q4\n"),
            concat!("vqrdmlah.s16 q5, ", $coarse, ", top_byte  @ the high halves\n"),
            concat!("vmov q4, ", $fine, "\n"),
            "vldrw.32 q6, [w], #16
            vmovnt.i32 q4, q5
            vqrdmulh.s32 q4, q4, q6\n",
            lower_negatives!("q4", "q6"),
            "\nvldrw.32 q7, [w], #16\n",
            concat!("vsri.32 q5, ", $fine, ", #16\n"),
            "vqrdmlash.s32 q4, q7, zero
            vldrw.32 q6, [w], #16
            vqrdmulh.s32 q5, q5, q6\n",
            lower_negatives!("q5", "q6"),
            "\nvldrw.32 q7, [w], #16\n",
            concat!("vqmovnb.s32 ", $fine, ", q4\n"),
            "vqrdmlash.s32 q5, q7, zero\n",
            concat!("vqmovnt.s32 ", $fine, ", q5"),
        )
    };
}

/// # Safety
///
/// The job's pointers cover its counts, and `RAGGED` is set unless the channels fill their blocks.
#[unsafe(naked)]
unsafe extern "C" fn depthwise_s8_1x16<const RAGGED: bool, const TIES: bool, const SHARED: bool>(
    job: &mut Job,
) {
    routine! {
        names: {
            job: r0, offset: r1, y: r2, table: r3, taps: r4, zero: r5, w: r6, left: r7,
            tap: r8, base: r9, moves: r10, columns: r11, top_byte: r12,
            // Within a `SHARED` pixel.
            lanes: r11,
        },
        fields: Job { rows, columns, filter, pixel_skip, row_skips, constants },
        constants: { RAGGED: RAGGED, TIES: TIES, SHARED: SHARED, LANES: core::mem::offset_of!(Constants, lanes) },
        code: [
            enter!(),
            "
            ldm job, {{offset, y, table, taps, zero}}
            mov top_byte, #128  @ as a Q15 factor, a shift right by 8
        2:  @ each row
            ldr columns, [job, #{columns}]
        3:  @ each pixel
            ldrd w, left, [job, #{filter}]
            .if {SHARED}
                ldr base, [job, #{constants}]
                push {{columns}}
                ldr lanes, [base, #{LANES}]
            .endif
            .p2align 2
        4:  @ each block: q0 and q1 are the fine sums of even and odd channels, q2 and q3 the coarse
            .if {SHARED}
                vldrb.8 q7, [lanes], #16
            .endif
            ldrd base, moves, [table]
            vldrh.16 q0, [w], #16
            vshr.u16 q2, q0, #8
            vldrh.16 q1, [w], #16
            vshr.u16 q3, q1, #8
            mov.w tap, table
            .if {RAGGED}
                vctp.8 left
            .endif
            dls lr, taps
        5:  vldrb.8 q5, [w], #16
            mla base, moves, offset, base
            .if {SHARED}
                vldrb.u8 q4, [base, q7]
            .elseif {RAGGED}
                vpst
                vldrbt.8 q4, [base]
            .else
                vldrb.8 q4, [base]
            .endif
            vmullb.s8 q6, q4, q5
            vadd.i16 q0, q0, q6
            vmullt.s8 q4, q4, q5
            vadd.i16 q1, q1, q4
            vqdmlah.s16 q2, q6, top_byte
            ldrd base, moves, [tap, #8]!
            vqdmlah.s16 q3, q4, top_byte
            le lr, 5b",
            finish_eight!("q0", "q2"),
            "ldr base, [job, #{constants}]",
            finish_eight!("q1", "q3"),
            "
            vldrb.8 q6, [base]
            vqmovnb.s16 q2, q0
            vldrb.8 q7, [base, #16]
            vqmovnt.s16 q2, q1
            .if {SHARED}
                ldr base, [lanes], #4
                add.w offset, offset, base
            .else
                add.w offset, offset, #16
            .endif
            vmax.s8 q2, q2, q6
            subs.w left, left, #16
            vmin.s8 q2, q2, q7
            .if {RAGGED}
                vpst
                vstrbt.8 q2, [y], #16
            .else
                vstrb.8 q2, [y], #16
            .endif
            bgt 4b
            ldr base, [job, #{pixel_skip}]
            .if {SHARED}
                pop {{columns}}
            .endif
            .if {RAGGED}
                add y, left
            .endif
            .if {RAGGED} && !{SHARED}
                add offset, left
            .endif
            add offset, base
            subs columns, #1
            bne 3b
            ldrd base, moves, [job, #{row_skips}]
            ldr left, [job, #{rows}]
            add offset, base
            add y, moves
            subs left, #1
            str left, [job, #{rows}]
            bne 2b",
            leave!(),
        ],
    }
}
