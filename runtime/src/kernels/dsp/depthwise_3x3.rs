//! Depthwise 3 × 3, one channel at a time, sliding along each row.
//!
//! A channel's weights and scale stay in registers, and each column of inputs is loaded once for
//! the three outputs that it touches. That leaves no register for a stride, so a routine is
//! assembled for its width and channel count, at a few hundred bytes each.

use core::ops::Range;

use microfuse_contract::kernels::dsp as contract;

use super::{Finish, Rescaled, instructions::enable_dsp};
use crate::kernels::{Checked, Kernel, Shape, assembly::routine, band::Band, fulfil};

#[repr(C)]
struct Job {
    /// Two halfwords of padding.
    padding: u32,
    /// Bytes from the end of one row's reads to the start of the next one's.
    advance: isize,
    records: *const u32,
}

// SAFETY: `records` comes from a shared `'static` slice, and is only read.
unsafe impl Sync for Job {}

type Routine = unsafe extern "C" fn(*const i8, *mut i8, &Job, usize);

/// What a routine for an edge takes in place of a count of rows.
const TOP: usize = 0;
const BOTTOM: usize = 1;

/// A depthwise layer with a 3 × 3 window, a horizontal stride of 1 or 2, and padding of at most 1.
pub struct Depthwise3x3<const SIGNED: bool> {
    shape: Shape,
    job: Job,
    inner: Routine,
    edge: Routine,
    finish: Rescaled<SIGNED>,
}

impl<const SIGNED: bool> Depthwise3x3<SIGNED> {
    /// See [`contract::depthwise_3x3`]. The parameters repeat the shape: its input channels, its
    /// horizontal input, output, stride and padding, and the output channels for each input channel.
    pub const fn new<
        const CHANNELS: usize,
        const WIDTH: usize,
        const OUTPUTS: usize,
        const STRIDE: usize,
        const LEFT: usize,
        const MULTIPLIER: usize,
    >(
        shape: Shape,
        records: &'static [u32],
        zero_point: i8,
        finish: Rescaled<SIGNED>,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise_3x3(&shape), records);
        assert!(shape.input_channels == CHANNELS && shape.output_channels / CHANNELS == MULTIPLIER);
        assert!(shape.input[1] == WIDTH && shape.output[1] == OUTPUTS);
        assert!(shape.stride[1] == STRIDE && shape.padding[1] == LEFT);
        let reach = (OUTPUTS - 1) * STRIDE + 3 - LEFT;
        let read = if reach > WIDTH { WIDTH } else { reach };
        let job = Job {
            padding: zero_point as u16 as u32 * 0x0001_0001,
            advance: ((shape.stride[0] * WIDTH - read) * CHANNELS) as isize,
            records: records.as_ptr(),
        };
        Checked::new(
            Self {
                shape,
                job,
                inner: slide::<SIGNED, false, CHANNELS, WIDTH, OUTPUTS, STRIDE, LEFT, MULTIPLIER>,
                edge: slide::<SIGNED, true, CHANNELS, WIDTH, OUTPUTS, STRIDE, LEFT, MULTIPLIER>,
                finish,
            },
            scratch,
        )
    }
}

impl<const SIGNED: bool> Kernel for Depthwise3x3<SIGNED> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], _: &mut [u32], rows: Range<usize>) {
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let (row, stride) = (self.shape.input_row(), self.shape.stride[0]);
        let written = self.shape.output[1] * self.shape.output_channels;
        let last_top = band.top + ((band.rows - 1) * stride) as isize;
        let first = usize::from(band.top < 0);
        let end = band.rows - usize::from(last_top + 3 > band.height as isize);
        // SAFETY: the slices hold the band. `new` made sure that a window lacks at most one row,
        // so only the first can lack its top and only the last its bottom.
        unsafe {
            let (from, to) = (input.as_ptr(), output.as_mut_ptr());
            if first == 1 {
                (self.edge)(from, to, &self.job, TOP);
            }
            if first < end {
                let top = (band.top + (first * stride) as isize) as usize;
                (self.inner)(from.add(top * row), to.add(first * written), &self.job, end - first);
            }
            if end < band.rows {
                (self.edge)(
                    from.add(last_top as usize * row),
                    to.add(end * written),
                    &self.job,
                    BOTTOM,
                );
            }
            self.finish.complete(output.get_unchecked_mut(..band.rows * written));
        }
    }
}

/// Outputs in one pass of the loop. A short row needs no loop, and an edge is not worth the code.
const fn unroll(edge: bool, outputs: usize, stride: usize) -> usize {
    match outputs - 1 {
        0 => 1,
        _ if edge => 1,
        short if short * stride <= 5 => short,
        _ => 4 - stride,
    }
}

/// Computes `rows` rows of every channel. At an `EDGE` it computes one from two rows of input, and
/// `rows` says whether the window lacks its [`TOP`] or its [`BOTTOM`].
///
/// # Safety
///
/// The parameters passed the checks of [`Depthwise3x3::new`], which made `job`. `input` has every
/// row that is read, `output` has room, and unless at an edge `rows` is not zero.
#[unsafe(naked)]
unsafe extern "C" fn slide<
    const SIGNED: bool,
    const EDGE: bool,
    const CHANNELS: usize,
    const WIDTH: usize,
    const OUTPUTS: usize,
    const STRIDE: usize,
    const LEFT: usize,
    const MULTIPLIER: usize,
>(
    input: *const i8,
    output: *mut i8,
    job: &Job,
    rows: usize,
) {
    routine! {
        names: {
            input: r0, output: r1,
            // A column: its lower two inputs as halfwords, and its top one.
            pair: r2, top: r3,
            // The sums of the next output and of the one after.
            near: r4, far: r5,
            // Weights, times 256. `tops2` also holds the shift, and above it the count of passes.
            pair0: r6, pair1: r7, pair2: r8, tops01: r9, tops2: r10,
            bias: r11, mantissa: r12, addend: lr,
        },
        constants: {
            SIGNED: SIGNED,
            EDGE: EDGE,
            CHANNELS: CHANNELS,
            MULTIPLIER: MULTIPLIER,
            ROW: WIDTH * CHANNELS,
            STRIDE: STRIDE,
            LEFT: LEFT,
            RIGHT: (OUTPUTS - 1) * STRIDE + 3 > LEFT + WIDTH,
            UNROLL: unroll(EDGE, OUTPUTS, STRIDE),
            PASSES: (OUTPUTS - 1).div_ceil(unroll(EDGE, OUTPUTS, STRIDE)),
            SKIP: (OUTPUTS - 1).next_multiple_of(unroll(EDGE, OUTPUTS, STRIDE)) - (OUTPUTS - 1),
        },
        macros: [advancing, column, add_column, store, complete],
        code: [enable_dsp!(), r"
        .macro advancing instruction, value, pointer, bytes={CHANNELS}
            .if \bytes < 256
                \instruction \value, [\pointer], #\bytes
            .else
                \instruction \value, [\pointer]
                addw \pointer, \pointer, #\bytes
            .endif
        .endm

        .macro column padded=0
            .if \padded
                ldr pair, [sp, #.Lpadding]
                mov top, pair
            .elseif {EDGE}
                ldrsb top, [input, #{ROW}]
                advancing ldrsb, pair, input
                pkhbt pair, pair, top, lsl #16
            .elseif {STRIDE} == 2 && 2 * {ROW} < 4096
                ldrsb pair, [input, #{ROW}]
                ldrsb far, [input, #2 * {ROW}]
                advancing ldrsb, top, input
                pkhbt pair, pair, far, lsl #16
            .else
                .if 2 * {ROW} < 4096
                    ldrsb pair, [input, #{ROW}]
                    ldrsb top, [input, #2 * {ROW}]
                .else
                    addw top, input, #{ROW}
                    ldrsb pair, [input, #{ROW}]
                    ldrsb top, [top, #{ROW}]
                .endif
                pkhbt pair, pair, top, lsl #16
                advancing ldrsb, top, input
            .endif
        .endm

        .macro add_column sum, from, index
            smlad \sum, pair, pair\index, \from
            .if !{EDGE} && \index == 0
                smlabb \sum, top, tops01, \sum
            .elseif !{EDGE} && \index == 1
                smlabt \sum, top, tops01, \sum
            .elseif !{EDGE}
                smlabt \sum, top, tops2, \sum
            .endif
        .endm

        .macro store
            .if {SIGNED}
                cmp near, #0
            .endif
            smmla near, near, mantissa, addend
            .if {SIGNED}
                it lt
                sublt near, #128
            .endif
            asr near, near, tops2
            ssat near, #8, near
            advancing strb, near, output, {CHANNELS}*{MULTIPLIER}
        .endm

        // Adds the columns that the next output lacks, and stores it.
        .macro complete padded=0
            .if {STRIDE} == 2
                column
                add_column near, near, 1
            .endif
            column \padded
            add_column near, near, 2
            store
        .endm

        .set .Linput, 0
        .set .Loutput, 4
        .set .Lend, 8
        .set .Lrows, 12
        .set .Lpadding, 16
        .set .Ladvance, 20
        .set .Lrecords, 24
        .set .Lrepeats, 28
        .set .Lrows_left, 32
            push {{r4-r11, lr}}
            ldm r2, {{r4-r6}}
            addw r2, r0, #{CHANNELS}
            movw r7, #{MULTIPLIER}
            push {{r0-r8}}

        2:  ldr near, [sp, #.Lrecords]
            ldr top, [sp, #.Lrows]
            ldm near!, {{pair0, pair2, tops2, bias, mantissa, addend}}
            str near, [sp, #.Lrecords]
            mov far, #0xFF00FF00
            and pair1, far, pair0, lsl #8
            and tops01, far, pair2, lsl #8
            and pair0, far
            and pair2, far
            .if {PASSES} > 1
                bic tops2, #0xFF << 8           // the count must not come from the weights
            .endif
            .if {EDGE}
                // The missing row is all padding, so it joins the bias.
                ldr pair, [sp, #.Lpadding]
                cbnz top, 3f
                smlad bias, pair, tops01, bias
                smlabt bias, pair, tops2, bias
                b 4f
            3:  .irp index, 0, 1, 2
                    smlabt bias, pair, pair\index, bias
                .endr
                pkhbt pair0, tops01, pair0, lsl #16
                lsr top, tops01, #16
                orr pair1, top, pair1, lsl #16
                lsr top, tops2, #16
                orr pair2, top, pair2, lsl #16
            4:
            .else
            4:  str top, [sp, #.Lrows_left]
            .endif

            column {LEFT}
            .if {STRIDE} == 1
                add_column far, bias, 0
                column
                add_column near, far, 1
                add_column far, bias, 0
            .else
                add_column near, bias, 0
            .endif
            .if {PASSES} > 1
                orr tops2, #{PASSES} << 8
            .endif
            .if {SKIP} > 0
                b 6f
            .endif
        5:  .irp index, 0, 1, 2, 3, 4
                .if \index == {SKIP}
                6:
                .endif
                .if \index < {UNROLL} && {PASSES} > 0
                    complete
                    .if {STRIDE} == 1
                        add_column near, far, 1
                        add_column far, bias, 0
                    .else
                        add_column near, bias, 0
                    .endif
                .endif
            .endr
            .if {PASSES} > 1
                sub tops2, #1 << 8
                tst tops2, #0xFF << 8
                bne 5b
            .endif
            complete {RIGHT}

            .if !{EDGE}
                ldr pair, [sp, #.Ladvance]
                ldr top, [sp, #.Lrows_left]
                add input, pair
                subs top, #1
                bne 4b
            .endif
            ldr input, [sp, #.Linput]
            ldr output, [sp, #.Loutput]
            ldr pair, [sp, #.Lend]
            adds output, #1
            str output, [sp, #.Loutput]
            .if {MULTIPLIER} > 1
                ldr top, [sp, #.Lrepeats]
                subs top, #1
                str top, [sp, #.Lrepeats]
                bne 2b
                movw top, #{MULTIPLIER}
                str top, [sp, #.Lrepeats]
            .endif
            adds input, #1
            str input, [sp, #.Linput]
            cmp input, pair
            bne 2b
            add sp, #36
            pop {{r4-r11, pc}}
        "],
    }
}
