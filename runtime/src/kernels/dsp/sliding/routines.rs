//! The assembly of the sliding convolution.

use crate::kernels::{assembly::routine, dsp::instructions::enable_dsp};

/// Steps in the loop, which is then at most 900 bytes.
pub(super) const UNROLL: usize = 4;

/// The weights as one output row reads them.
#[repr(C)]
pub(super) struct Filter {
    pub words: *const u32,
    /// Output channels.
    pub channels: usize,
    /// Bytes from the start of a record to its bias, and to the word before the first weight used.
    pub bias: usize,
    pub lead: usize,
    /// Bytes of weights left over at the end.
    pub trail: usize,
    pub steps: usize,
    /// Steps of the loop to jump over.
    pub skip: usize,
}

/// What the gathering of a row needs to know.
#[repr(C)]
pub(super) struct Pixel {
    pub channels: usize,
    pub padding: *const i8,
}

/// An instance of [`gather`].
pub(super) type Gather = unsafe extern "C" fn(*mut u32, *const i8, u32, &Pixel);

/// An instance of [`multiply`].
pub(super) type Multiply = unsafe extern "C" fn(*const u32, *mut i8, &Filter);

/// Widens one row of the columns under a run of `PIXELS − SHORT`, into `[step][2][column]` words.
///
/// # Safety
///
/// Each column from `first` on is readable unless its bit of `padded` is set, and there is room.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn gather<
    const TAPS: usize,
    const PIXELS: usize,
    const SHORT: usize,
>(
    columns: *mut u32,
    first: *const i8,
    padded: u32,
    pixel: &Pixel,
) {
    routine! {
        names: {
            columns: r0, spare: r1, word0: r2, word1: r3, word2: r12, offset: lr,
            column0: r4, column1: r5, column2: r6, column3: r7,
            column4: r8, column5: r9, column6: r10, column7: r11,
            // Before the loop.
            first: r1, padded: r2, padding: r12,
        },
        fields: Pixel { channels, padding },
        constants: { COLUMNS: TAPS + PIXELS - SHORT - 1 },
        macros: [load, store, three],
        code: [enable_dsp!(), r"
        .macro load word, column
            .if \column < {COLUMNS}
                ldr \word, [column\column, offset]
            .endif
        .endm
        .macro store word, column
            .if \column < {COLUMNS}
                sxtb16 spare, \word
                eor \word, #0x007F007F
                str spare, [columns, #4 * \column]
                str \word, [columns, #4 * (\column + {COLUMNS})]
            .endif
        .endm
        .macro three a, b, c
            load word0, \a
            load word1, \b
            load word2, \c
            store word0, \a
            store word1, \b
            store word2, \c
        .endm

            push {{r4-r11, lr}}
            ldr offset, [r3, #{channels}]
            ldr padding, [r3, #{padding}]
            .irp column, 0, 1, 2, 3, 4, 5, 6, 7
                .if \column < {COLUMNS}
                    mov column\column, first
                    add first, offset
                .endif
            .endr
            cbz padded, 2f
            .irp column, 0, 1, 2, 3, 4, 5, 6, 7
                .if \column < {COLUMNS}
                    lsrs padded, #1
                    it cs
                    movcs column\column, padding
                .endif
            .endr
        2:  sub offset, #4
        3:  three 0, 1, 2
            three 3, 4, 5
            three 6, 7, 8
            adds columns, #8 * {COLUMNS}
            subs offset, #4
            bhs 3b
            cmn offset, #4                      // a last word overlaps the one before
            mov offset, #0
            bne 3b
            pop {{r4-r11, pc}}
        "],
    }
}

/// Multiplies a run of `PIXELS − SHORT` by every channel of `filter`.
///
/// # Safety
///
/// `columns` holds the filter's steps, and `output` has room for the run's pixels.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn multiply<
    const TAPS: usize,
    const PIXELS: usize,
    const SHORT: usize,
>(
    columns: *const u32,
    output: *mut i8,
    filter: &Filter,
) {
    routine! {
        names: {
            // Within the loop both point at the word last read.
            inputs: r0, weights: r1, x0: r2, x1: r3, x2: r4,
            // Taps and pixels share nine registers. If one is left over, it holds a fourth input.
            w0: r5, w1: r6, w2: r7, w3: r8, w4: r9,
            sum5: r8, sum4: r9, sum3: r10, sum2: r11, sum1: r12, sum0: lr,
            // After the loop.
            spare: r0, mantissa: r2, addend: r3, shift: r4, output: r5, stride: r6, last: r7,
        },
        constants: {
            TAPS: TAPS,
            PIXELS: PIXELS - SHORT,
            COLUMNS: TAPS + PIXELS - SHORT - 1,
            SLOTS: if TAPS + PIXELS - SHORT == 9 { 3 } else { 4 },
            UNROLL: UNROLL,
        },
        macros: [products, load, consume, step, for_sums, scale, scale_signed, store, copy],
        code: [enable_dsp!(), r"
        .if {TAPS} == 3
            x3 .req r8
        .elseif {TAPS} == 4
            x3 .req r9
        .else
            x3 .req r10
        .endif

        .macro products x, column, tap
            .irp pixel, 0, 1, 2, 3, 4, 5
                .if \tap < {TAPS} && \pixel < {PIXELS} && \pixel + \tap == \column
                    smlad sum\pixel, \x, w\tap, sum\pixel
                .endif
            .endr
        .endm

        // A step has two words for each column. `index` counts them, first words first.
        .macro load x, index
            .if \index < 2 * {COLUMNS} - 1
                ldr \x, [inputs, #4 * (\index) + 4]
            .elseif \index < 2 * {COLUMNS}
                ldr \x, [inputs, #4 * (\index) + 4]!
            .endif
        .endm

        .macro consume x, index
            .irp tap, 0, 1, 2, 3, 4
                .if \index == {COLUMNS} && \tap < {TAPS}
                    sxtb16 w\tap, w\tap
                .endif
                .if \index < 2 * {COLUMNS}
                    products \x, (\index)%{COLUMNS}, \tap
                .endif
            .endr
        .endm

        .macro step
            .irp tap, 0, 1, 2, 3, 4
                .if \tap < {TAPS} - 1
                    ldr w\tap, [weights, #4 * \tap + 4]
                .elseif \tap < {TAPS}
                    ldr w\tap, [weights, #4 * \tap + 4]!
                .endif
            .endr
            .irp round, 0, 1, 2, 3, 4, 5
                .irp action, load, consume
                    .irp slot, 0, 1, 2, 3
                        .if \slot < {SLOTS}
                            \action x\slot, \round*{SLOTS}+\slot
                        .endif
                    .endr
                .endr
            .endr
        .endm

        .macro for_sums action, from=0
            .irp pixel, 0, 1, 2, 3, 4, 5
                .if \from <= \pixel && \pixel < {PIXELS}
                    \action sum\pixel
                .endif
            .endr
        .endm
        .macro copy sum
            mov \sum, sum0
        .endm
        .macro scale sum
            smmla \sum, \sum, mantissa, addend
        .endm
        .macro scale_signed sum
            asr spare, \sum, #31
            add spare, addend, spare, lsl #7
            smmla \sum, \sum, mantissa, spare
        .endm
        .macro store sum
            asr \sum, \sum, shift
            ssat \sum, #8, \sum
            strb \sum, [spare]
            add spare, stride
        .endm

        .set .Linputs, 0
        .set .Loutput, 4
        .set .Lentry, 8
        .set .Llast, 12
        .set .Lstride, 16
        .set .Lbias, 20
        .set .Llead, 24
        .set .Ltrail, 28
        .set .Lend, 32
            push {{r4-r11, lr}}
            ldm r2, {{r4-r10}}
            subs r0, #4
            movs r2, #8 * {COLUMNS}
            mla r9, r9, r2, r0
            movw r2, #:lower16:(3f - 2f)
            adr r12, 2f
            mla r2, r10, r2, r12
            orr r2, #1
            adds r3, r1, r5
            push {{r0-r3, r5-r9}}
            mov weights, r4
            b 5f

            .p2align 2
        2:  step
        3:  .rept {UNROLL} - 1
                step
            .endr
            ldr x0, [sp, #.Lend]
            cmp inputs, x0
            bne 2b

            ldr spare, [sp, #.Ltrail]
            ldr output, [sp, #.Loutput]
            ldr stride, [sp, #.Lstride]
            ldr last, [sp, #.Llast]
            add weights, spare
            adds weights, #4
            ldm weights!, {{mantissa, addend, shift}}
            cmp shift, #0
            blt 6f
            for_sums scale
        4:  mov spare, output
            for_sums store
            adds output, #1
            str output, [sp, #.Loutput]
            cmp output, last
            beq 7f

        5:  ldr x0, [sp, #.Lbias]
            ldr x1, [sp, #.Llead]
            ldr inputs, [sp, #.Linputs]
            ldr sum0, [weights, x0]
            add weights, x1
            for_sums copy, 1
            ldr pc, [sp, #.Lentry]

        6:  for_sums scale_signed
            b 4b
        7:  add sp, #36
            pop {{r4-r11, pc}}
        .unreq x3
        "],
    }
}
