//! The matrix product: up to three pixels by two channels, four inputs deep at each step.
//!
//! `smlad` multiplies halfwords, so bytes need unpacking. Inputs are widened once for all channels.
//! A word of weights would take two more instructions, but one is enough: each halfword is stored
//! as `h = 256·v + w` and multiplied as it is, and with inputs `a` and `b`
//!
//! ```text
//! h·a + w·(256·b + 127 − a) = 256·(v·a + w·b) + 127·w
//! ```
//!
//! The bracket on the left is the inputs' own halfword with seven bits flipped, and `127·w` goes
//! into the bias. Tiles that store [`RawSums`](super::RawSums) need all 32 bits, so they unpack twice.

use microfuse_contract::kernels::dsp::Tiling;

use super::{Finish, finish::rescale, instructions::enable_dsp};
use crate::kernels::assembly::{routine, skipped};

/// Steps in the loop. With the code around it, the largest tile then takes just under 1 KiB.
const UNROLL: usize = 9;

/// The weights of one group, and where their outputs go.
#[repr(C)]
pub(super) struct Filter {
    words: *const u32,
    /// In the low half, bytes from one output pixel to the next. In the high half, bytes from the
    /// first pair's outputs to the last one's. One load then serves for both.
    spacing: usize,
    steps: usize,
    /// Steps of the loop to jump over. The first step comes before the loop.
    skip: usize,
    /// Bytes from the end of the outputs of a tile's first pixel to the next tile.
    gap: usize,
}

// SAFETY: `words` comes from a shared `'static` slice, and is only read.
unsafe impl Sync for Filter {}

impl Filter {
    /// The filter at the start of `words`. `tiling` has a contract, and gave the last argument.
    pub const fn new<F: Finish>(
        words: &'static [u32],
        tiling: Tiling,
        [channels, stride]: [usize; 2],
    ) -> Self {
        let (Tiling { steps, pixels, .. }, size) = (tiling, size_of::<F::Output>());
        Self {
            words: words.as_ptr(),
            spacing: ((channels - 2) * size) << 16 | (stride * size),
            steps,
            skip: skipped::<UNROLL>(steps - 1),
            gap: (pixels * stride - channels) * size,
        }
    }

    /// The filter that is so many `words` further on.
    #[inline(always)]
    pub fn after(&self, words: usize) -> Self {
        Self { words: self.words.wrapping_add(words), ..*self }
    }
}

/// Multiplies `tiles` tiles of `PIXELS` pixels by every channel of `filter`.
///
/// # Safety
///
/// `filter` is one group made for `F`, and for `PIXELS` unless `tiles` is 1. That is not zero.
/// `PIXELS` is 1 or 2, or 3 unless sums are stored. `columns` holds `[tile][step][2][pixel]` words,
/// and `output` has room for the group's channels at each pixel.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn multiply<F: Finish, const PIXELS: usize>(
    columns: *const u32,
    output: *mut F::Output,
    filter: &Filter,
    tiles: usize,
) {
    routine! {
        names: {
            // Both point at the word last read, so that the last load of a run can advance them.
            inputs: r0, weights: r1,
            w0: r2, w1: r3, x0: r4, x1: r5, x2: r6, end: r7,
            sum00: r8, sum01: r9, sum02: r10, sum10: r11, sum11: r12, sum12: lr,
            // Free when there is no third pixel.
            y0: r6, y1: r10, unpacked: lr,
            // After the loop.
            spare: r0, mantissa0: r2, addend0: r3, mantissa1: r4, addend1: r5, shifts: r6,
            // On the stack, the high half of `spacing` is the low half of the last pair's address.
            output: r2, spacing: r3, room: r6,
        },
        constants: {
            PIXELS: PIXELS,
            LAST: PIXELS - 1,
            UNROLL: UNROLL,
            SIZE: size_of::<F::Output>(),
            SUMS: F::SUMS,
            SIGNED: F::SIGNED,
        },
        macros: [rescale, products, step, finish, store],
        code: [enable_dsp!(), rescale!(), r"
        // The first products of a channel start from its bias, in the last pixel's register.
        .macro products channel, operand, plane, first=0, bias
            .irp pixel, 0, 1, 2
                .if \pixel < {PIXELS} && \first
                    smlad sum\channel\pixel, \plane\pixel, \operand, \bias
                .elseif \pixel < {PIXELS}
                    smlad sum\channel\pixel, \plane\pixel, \operand, sum\channel\pixel
                .endif
            .endr
        .endm

        .macro step first=0
            ldr x0, [inputs, #4]
            .if {PIXELS} == 1
                ldr y0, [inputs, #8]!
            .elseif {PIXELS} == 2
                ldr x1, [inputs, #8]
                ldr y0, [inputs, #12]
                ldr y1, [inputs, #16]!
            .else
                ldr x1, [inputs, #8]
                ldr x2, [inputs, #12]
            .endif
            ldr w0, [weights, #4]
            ldr w1, [weights, #8]!
            .if {SUMS}
                sxtb16 unpacked, w0, ror #8
                products 0, unpacked, x, \first, sum0{LAST}
                sxtb16 unpacked, w1, ror #8
                products 1, unpacked, x, \first, sum1{LAST}
            .else
                products 0, w0, x, \first, sum0{LAST}
                products 1, w1, x, \first, sum1{LAST}
            .endif
            sxtb16 w0, w0
            sxtb16 w1, w1
            .if {PIXELS} == 3
                ldr x0, [inputs, #16]
                ldr x1, [inputs, #20]
                ldr x2, [inputs, #24]!
                products 0, w0, x
                products 1, w1, x
            .else
                products 0, w0, y
                products 1, w1, y
            .endif
        .endm

        .macro finish channel
            .irp pixel, 0, 1, 2
                .if \pixel < {PIXELS}
                    rescale sum\channel\pixel, mantissa\channel, addend\channel, shifts, spare
                .endif
            .endr
        .endm

        .macro store sum, address:vararg
            .if {SUMS}
                str \sum, \address
            .else
                strb \sum, \address
            .endif
        .endm

        .set .Lcolumns, 0
        .set .Loutput, 4
        .set .Lentry, 8
        .set .Ltiles, 12
        .set .Lweights, 16
        .set .Lspacing, 20
        .set .Ltile_bytes, 24
        .set .Lgap, 28
            push {{r4-r11, lr}}
            ldm r2, {{r4-r8}}
            add r5, r5, r1, lsl #16
            subs r0, #4
            subs r4, #4
            movs r2, #8 * {PIXELS}
            muls r6, r2
            movw r2, #:lower16:(3f - 2f)
            adr r12, 2f
            mla r2, r7, r2, r12
            orr r2, #1
            push {{r0-r6, r8}}
            adds end, r0, r6
            mov weights, r4
            b 4f

            .p2align 2
        2:  step
        3:  .rept {UNROLL} - 1
                step
            .endr
            cmp inputs, end
            bne 2b

            .if !{SUMS}
                ldr mantissa0, [weights, #4]
                ldr addend0, [weights, #8]
                ldr mantissa1, [weights, #12]
                ldr addend1, [weights, #16]
                ldr shifts, [weights, #20]!
                finish 0
                lsrs shifts, #8
                finish 1
            .endif
            ldr output, [sp, #.Loutput]
            ldr spacing, [sp, #.Lspacing]
            .if {PIXELS} > 1
                uxtah spare, output, spacing
                store sum01, [spare]
                store sum11, [spare, #{SIZE}]
            .endif
            .if {PIXELS} > 2
                uxtah spare, spare, spacing
                store sum02, [spare]
                store sum12, [spare, #{SIZE}]
            .endif
            store sum10, [output, #{SIZE}]
            store sum00, [output], #2 * {SIZE}
            subs room, spacing, output, lsl #16 // negative once no whole pair is left
            bmi 5f

        8:  str output, [sp, #.Loutput]
        4:  ldr inputs, [sp, #.Lcolumns]
            ldr sum0{LAST}, [weights, #4]
            ldr sum1{LAST}, [weights, #8]!
            step 1
            ldr pc, [sp, #.Lentry]

        7:  subs output, #{SIZE}                // back, so as to end at the last channel
            b 8b

        5:  tst room, #{SIZE} << 16
            bne 7b
            ldr r4, [sp, #.Ltiles]
            ldr r5, [sp, #.Ltile_bytes]
            ldr weights, [sp, #.Lweights]
            ldr room, [sp, #.Lgap]
            subs r4, #1
            beq 6f
            str r4, [sp, #.Ltiles]
            str end, [sp, #.Lcolumns]
            add end, r5
            add output, room
            .irp bit, 0, 1
                .if {PIXELS} & (1 << \bit)
                    add spacing, spacing, spacing, lsl #16 + \bit
                .endif
            .endr
            str spacing, [sp, #.Lspacing]
            b 8b

        6:  add sp, #32
            pop {{r4-r11, pc}}
        "],
    }
}

/// An instance of [`multiply`].
pub(super) type Multiply<F> =
    unsafe extern "C" fn(*const u32, *mut <F as Finish>::Output, &Filter, usize);
