//! One vector by a matrix, up to five channels at a time, with no scratch.
//!
//! Every weight is used once, so loads and unpacking are most of the work. Weights are multiplied
//! as they are loaded, in the manner of [`tile`](super::tile), and inputs are widened in registers.

use core::ops::Range;

use microfuse_contract::kernels::dsp::{self as contract, CHUNK, Lines};

use super::{Ending, Finish, RawSums, finish::rescale, instructions::enable_dsp};
use crate::kernels::{
    Checked, Kernel, Shape,
    assembly::{routine, skipped},
    fulfil,
};

/// Steps in the loop: just under 1 KiB for five channels.
const UNROLL: usize = 11;

/// Blocks of channels, as a routine reads them.
#[repr(C)]
struct Matrix {
    words: *const u32,
    /// Steps after the first.
    steps: usize,
    /// Steps of the loop to jump over.
    skip: usize,
    /// Bytes from the first block's outputs to the last one's.
    last: usize,
}

// SAFETY: `words` comes from a shared `'static` slice, and is only read.
unsafe impl Sync for Matrix {}

impl Matrix {
    /// # Safety
    ///
    /// `inputs` is not empty, and the matrix was made for its length and for these parameters.
    /// `output` has room for every block.
    #[inline(always)]
    unsafe fn apply<F: Finish, const CHANNELS: usize, const SHARED: bool>(
        &self,
        inputs: &[i8],
        output: *mut F::Output,
    ) {
        let tail = match *inputs {
            [.., _, _, _, _] => {
                // SAFETY: the last four bytes of the slice.
                unsafe { inputs.as_ptr().add(inputs.len() - 4).cast::<u32>().read_unaligned() }
            }
            _ => inputs.iter().rfold(0, |word, &x| word << 8 | x as u8 as u32),
        };
        // SAFETY: the caller's promise.
        unsafe { multiply::<F, CHANNELS, SHARED>(inputs.as_ptr(), output, self, tail) }
    }
}

/// Calls `work` on the input and output of each pixel in `rows`, and returns all those outputs.
#[inline(always)]
fn pixels<'a, T>(
    shape: &Shape,
    rows: Range<usize>,
    mut input: &[i8],
    output: &'a mut [T],
    mut work: impl FnMut(&[i8], &mut [T]),
) -> Option<&'a mut [T]> {
    let count = rows.end.min(shape.output[0]).checked_sub(rows.start)? * shape.output[1];
    let output = output.get_mut(..count * shape.output_channels)?;
    input = input.get(..count * shape.input_channels)?;
    let mut unwritten = &mut *output;
    while let Some((inputs, rest)) = input.split_at_checked(shape.input_channels) {
        let outputs;
        (outputs, unwritten) = unwritten.split_at_mut_checked(shape.output_channels)?;
        work(inputs, outputs);
        input = rest;
    }
    Some(output)
}

/// A dense or pointwise layer, `CHANNELS` at a time. All channels are scaled alike if `SHARED`.
pub struct Dense<F, const CHANNELS: usize, const SHARED: bool> {
    shape: Shape,
    matrix: Matrix,
    finish: F,
}

impl<F: Finish, const CHANNELS: usize, const SHARED: bool> Dense<F, CHANNELS, SHARED> {
    /// See [`contract::dense`].
    pub const fn new(shape: Shape, words: &'static [u32], finish: F) -> Checked<Self> {
        let lines = match (F::SUMS, SHARED) {
            (false, false) => Lines::Each,
            (false, true) => Lines::Shared,
            (true, false) => Lines::Absent,
            (true, true) => panic!("raw sums have no line to share"),
        };
        let scratch = fulfil(contract::dense(&shape, CHANNELS, lines), words);
        let steps = (shape.input_channels - 1) / 4;
        let matrix = Matrix {
            words: words.as_ptr(),
            steps,
            skip: skipped::<UNROLL>(steps),
            last: (shape.output_channels - CHANNELS) * size_of::<F::Output>(),
        };
        Checked::new(Self { shape, matrix, finish }, scratch)
    }
}

impl<F: Finish, const CHANNELS: usize, const SHARED: bool> Kernel for Dense<F, CHANNELS, SHARED> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [F::Output];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [F::Output], _: &mut [u32], rows: Range<usize>) {
        let written = pixels(&self.shape, rows, input, output, |inputs, outputs| {
            // SAFETY: the slices are one pixel each of the shape that `new` made the matrix for.
            unsafe { self.matrix.apply::<F, CHANNELS, SHARED>(inputs, outputs.as_mut_ptr()) }
        });
        if let Some(outputs) = written {
            Finish::complete(&self.finish, outputs);
        }
    }
}

/// A dense layer whose sums or scales are beyond [`Dense`]. It sums 512 inputs at a time.
pub struct DeepDense<E, const CHANNELS: usize> {
    shape: Shape,
    words: &'static [u32],
    ending: E,
}

impl<E: Ending<Input = i8>, const CHANNELS: usize> DeepDense<E, CHANNELS> {
    /// See [`contract::deep_dense`].
    pub const fn new(shape: Shape, words: &'static [u32], ending: E) -> Checked<Self> {
        assert!(E::DEFERRED);
        let scratch = fulfil(contract::deep_dense(&shape, CHANNELS), words);
        Checked::new(Self { shape, words, ending }, scratch)
    }

    /// The sums of the block at `words`, which moves on to the next.
    ///
    /// # Safety
    ///
    /// `words` is at a block, and `inputs` is one pixel.
    unsafe fn sums(mut inputs: &[i8], words: &mut *const u32) -> [u32; CHANNELS] {
        let (mut totals, mut sums) = ([0u32; CHANNELS], [0; CHANNELS]);
        while let Some((chunk @ [_, ..], rest)) = inputs.split_at_checked(inputs.len().min(CHUNK)) {
            let steps = (chunk.len() - 1) / 4;
            let matrix = Matrix { words: *words, steps, skip: skipped::<UNROLL>(steps), last: 0 };
            // SAFETY: `new` counted a block of this many steps for each chunk.
            unsafe { matrix.apply::<RawSums, CHANNELS, false>(chunk, sums.as_mut_ptr()) };
            *words = words.wrapping_add(CHANNELS * (steps + 2));
            let mut parts = sums.iter();
            for total in &mut totals {
                *total = total.wrapping_add_signed(parts.next().copied().unwrap_or_default());
            }
            inputs = rest;
        }
        totals
    }
}

impl<E: Ending<Input = i8>, const CHANNELS: usize> Kernel for DeepDense<E, CHANNELS> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [E::Output];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [E::Output], _: &mut [u32], rows: Range<usize>) {
        pixels(&self.shape, rows, input, output, |inputs, outputs| {
            let mut words = self.words.as_ptr();
            for block in 0..outputs.len().div_ceil(CHANNELS) {
                let first = (block * CHANNELS).min(outputs.len() - CHANNELS);
                // SAFETY: `new` counted this many blocks.
                let sums = unsafe { Self::sums(inputs, &mut words) };
                if let Some(outputs) = outputs.get_mut(first..first + CHANNELS) {
                    self.ending.convert(&sums, first, outputs);
                }
            }
        });
    }
}

/// Multiplies a vector, whose last word is `tail`, by every block of `matrix`.
///
/// # Safety
///
/// `inputs` has a word for each of the matrix's steps, and `output` has room for every block.
#[unsafe(naked)]
unsafe extern "C" fn multiply<F: Finish, const CHANNELS: usize, const SHARED: bool>(
    inputs: *const i8,
    output: *mut F::Output,
    matrix: &Matrix,
    tail: u32,
) {
    routine! {
        names: {
            // `weights` points at the word last read, so that a run's last load can advance it.
            inputs: r0, weights: r1, w0: r2, w1: r3, w2: r4, w3: r5, w4: r6, word: r7,
            sum0: r8, sum1: r9, sum2: r10, sum3: r11, sum4: r12, even: lr,
            // After the loop.
            spare: r0, mantissa: r2, addend: r3, shift: r4, output: r5, last: r6,
        },
        constants: {
            CHANNELS: CHANNELS,
            BLOCK_BYTES: CHANNELS * size_of::<F::Output>(),
            UNROLL: UNROLL,
            SHARED: SHARED,
            SUMS: F::SUMS,
            SIGNED: F::SIGNED,
        },
        macros: [rescale, load, products, step],
        code: [enable_dsp!(), rescale!(), r"
        .macro load name
            .irp channel, 0, 1, 2, 3, 4
                .if \channel < {CHANNELS} - 1
                    ldr \name\channel, [weights, #4 * \channel + 4]
                .elseif \channel < {CHANNELS}
                    ldr \name\channel, [weights, #4 * \channel + 4]!
                .endif
            .endr
        .endm

        .macro products
            load w
            sxtb16 even, word
            eor word, #0x007F007F
            .irp channel, 0, 1, 2, 3, 4
                .if \channel < {CHANNELS}
                    smlad sum\channel, even, w\channel, sum\channel
                    sxtb16 w\channel, w\channel
                    smlad sum\channel, word, w\channel, sum\channel
                .endif
            .endr
        .endm

        .macro step
            ldr word, [inputs], #4
            products
        .endm

        .set .Linputs, 0
        .set .Loutput, 4
        .set .Lentry, 8
        .set .Ltail, 12
        .set .Lend, 16
        .set .Llast, 20
        .set .Lshared, 24
            push {{r4-r11, lr}}
            ldm r2, {{r4-r7}}
            .if {SHARED}
                ldm r4!, {{r8-r10}}
            .endif
            movw r2, #:lower16:(3f - 2f)
            adr r12, 2f
            mla r2, r6, r2, r12
            orr r2, #1
            add r5, r0, r5, lsl #2
            add r7, r1
            push {{r0-r3, r5, r7-r10}}
            subs weights, r4, #4
            b 4f

            .p2align 2
        2:  step
        3:  .rept {UNROLL} - 1
                step
            .endr
            ldr w0, [sp, #.Lend]
            cmp inputs, w0
            bne 2b

            ldr output, [sp, #.Loutput]
            ldr last, [sp, #.Llast]
            .if {SHARED}
                ldr mantissa, [sp, #.Lshared]
                ldr addend, [sp, #.Lshared + 4]
                ldr shift, [sp, #.Lshared + 8]
            .endif
            .irp channel, 0, 1, 2, 3, 4
                .if \channel < {CHANNELS} && {SUMS}
                    asr sum\channel, #8
                    str sum\channel, [output, #4 * \channel]
                .elseif \channel < {CHANNELS}
                    .if !{SHARED}
                        ldr mantissa, [weights, #4]
                        ldr addend, [weights, #8]
                        ldr shift, [weights, #12]!
                    .endif
                    rescale sum\channel, mantissa, addend, shift, spare
                    strb sum\channel, [output, #\channel]
                .endif
            .endr
            adds output, #{BLOCK_BYTES}
            cmp output, last
            bhi 6f
        5:  str output, [sp, #.Loutput]

        4:  ldr inputs, [sp, #.Linputs]
            load sum
            ldr word, [sp, #.Ltail]
            products
            ldr pc, [sp, #.Lentry]

        6:  subs output, #{BLOCK_BYTES}
            cmp output, last
            mov output, last
            bne 5b
            add sp, #36
            pop {{r4-r11, pc}}
        "],
    }
}
