//! Depthwise convolution with a long window: one channel by a run of pixels.
//!
//! A run lies along a row, or down a layer that is one pixel wide. The cells under it are copied to
//! a patch, four channels at a time, which settles the padding and fixes every offset. Each input
//! is then paired with its neighbour once, and multiplied for every output that it touches.

use core::ops::Range;

use microfuse_contract::kernels::dsp as contract;

use super::{Finish, Rescaled, finish::rescale, instructions::enable_dsp, taps::Windows};
use crate::kernels::{Checked, Kernel, Shape, assembly::routine, band::Band, fulfil};

#[repr(C)]
struct Job {
    weights: *const u32,
    /// The addresses of the patch's cells.
    list: *const u32,
    /// The patch, which starts where the list ends, and the end of its last line.
    patch: [*mut u32; 2],
    /// Input channels.
    channels: usize,
    /// Output channels for each input channel.
    multiplier: usize,
}

/// A depthwise layer whose window is up to 12 long in the direction of its runs.
pub struct DepthwiseRuns<const SIGNED: bool> {
    shape: Shape,
    /// The layer with each run as one output, and its patch as the window.
    patches: Shape,
    weights: &'static [u32],
    padding: &'static [i8],
    multiplier: usize,
    /// Pixels in a run.
    pixels: usize,
    convolve: unsafe extern "C" fn(usize, *mut i8, &Job, usize),
    finish: Rescaled<SIGNED>,
}

impl<const SIGNED: bool> DepthwiseRuns<SIGNED> {
    /// See [`contract::depthwise_runs`]. The window has `TAPS` and a `STRIDE` along runs of
    /// `PIXELS`. `padding` is one pixel of it.
    pub const fn new<const TAPS: usize, const STRIDE: usize, const PIXELS: usize>(
        shape: Shape,
        weights: &'static [u32],
        padding: &'static [i8],
        finish: Rescaled<SIGNED>,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise_runs(&shape, PIXELS), weights);
        let (axis, channels) = (contract::run_axis(&shape), shape.input_channels);
        assert!(
            shape.size[axis] == TAPS && shape.stride[axis] == STRIDE && padding.len() == channels
        );
        let patches = contract::patches(&shape, PIXELS);
        let multiplier = shape.output_channels / channels;
        let convolve = match (shape.taps() > TAPS, multiplier > 1) {
            (false, false) => convolve::<SIGNED, TAPS, STRIDE, PIXELS, false, false>,
            (true, false) => convolve::<SIGNED, TAPS, STRIDE, PIXELS, true, false>,
            (_, true) => convolve::<SIGNED, TAPS, STRIDE, PIXELS, true, true>,
        };
        Checked::new(
            Self { shape, patches, weights, padding, multiplier, pixels: PIXELS, convolve, finish },
            scratch,
        )
    }
}

impl<const SIGNED: bool> Kernel for DepthwiseRuns<SIGNED> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], scratch: &mut [u32], rows: Range<usize>) {
        let (shape, cells) = (&self.shape, self.patches.taps());
        let listed = (cells + 3) & !3;
        let Some(band) = Band::of(shape, rows, input.len(), output.len()) else {
            return;
        };
        let list = scratch.as_mut_ptr();
        let job = Job {
            weights: self.weights.as_ptr(),
            list,
            patch: [list.wrapping_add(listed), list.wrapping_add(listed + cells)],
            channels: shape.input_channels,
            multiplier: self.multiplier,
        };
        let (pixels, channels) = (band.rows * shape.output[1], shape.output_channels);
        let line = if contract::run_axis(shape) == 0 { pixels } else { shape.output[1] };
        let (mut windows, mut done, mut in_line) =
            (Windows::new(&self.patches, band, input, self.padding), 0, line);
        // SAFETY: the list and the patch have room, and the slices hold the band. Only the pixels
        // of a run that are in its line are stored.
        unsafe {
            while done < pixels {
                let (shift, count) =
                    (windows.relist(list.cast(), listed), in_line.min(self.pixels));
                (self.convolve)(shift, output.as_mut_ptr().add(done * channels), &job, count);
                windows.advance();
                done += count;
                in_line = if in_line == count { line } else { in_line - count };
            }
            self.finish.complete(output.get_unchecked_mut(..pixels * channels));
        }
    }
}

/// Computes the first `count` pixels of a run, from the cells `shift` bytes past those listed.
/// Only with `LINES` may the window have several, and only if `MULTIPLIED` an input several
/// outputs.
///
/// # Safety
///
/// The cells are whole pixels, and their list and the patch are a multiple of four long. `count` is
/// from 1 to `PIXELS`, and `output` has room for that many.
#[unsafe(naked)]
unsafe extern "C" fn convolve<
    const SIGNED: bool,
    const TAPS: usize,
    const STRIDE: usize,
    const PIXELS: usize,
    const LINES: bool,
    const MULTIPLIED: bool,
>(
    shift: usize,
    output: *mut i8,
    job: &Job,
    count: usize,
) {
    routine! {
        names: {
            cells: r0, weights: r1, x0: r2, x1: r3, x2: r4,
            // Pairs of taps and pixels share nine registers.
            w0: r5, w1: r6, w2: r7, w3: r8, w4: r9, w5: r10,
            sum5: r8, sum4: r9, sum3: r10, sum2: r11, sum1: r12, sum0: lr,
            // While copying.
            list: r0, patch: r6, shift: r7, end: r8,
            // After the loop.
            spare: r0, mantissa: r2, addend: r3, right: r4, output: r5, stride: r6,
        },
        constants: {
            SIGNED: SIGNED,
            LINES: LINES,
            MULTIPLIED: MULTIPLIED,
            PIXELS: PIXELS,
            STRIDE: STRIDE,
            PAIRS: TAPS.div_ceil(2),
            CELLS: (PIXELS - 1) * STRIDE + TAPS,
        },
        macros: [rescale, load_weights, unpack, load, pair, products, two],
        code: [enable_dsp!(), rescale!(), r"
        .macro load_weights first, unused
            .if \first < {PAIRS}
                ldr w\first, [weights], #4
            .endif
        .endm
        .macro unpack first, second
            .if \second < {PAIRS}
                and w\second, x2, w\first, lsl #8
            .endif
            .if \first < {PAIRS}
                ands w\first, x2
            .endif
        .endm

        .macro load x, cell
            .if \cell < {CELLS}
                ldrsb \x, [cells, #4 * (\cell)]
            .endif
        .endm

        // `x` holds a cell. Adds the products of the taps that start on it, with `next` beside it.
        .macro pair x, next, cell
            .if \cell + 1 < {CELLS} && (\cell) % {STRIDE} == 0
                pkhbt \x, \x, \next, lsl #16
            .endif
            .irp taps, 0, 1, 2, 3, 4, 5
                products \x, \cell, \taps
            .endr
        .endm
        .macro products x, cell, taps
            .irp pixel, 0, 1, 2, 3, 4, 5
                .if \taps < {PAIRS} && \pixel < {PIXELS} && {STRIDE} * \pixel + 2 * \taps == \cell
                    smlad sum\pixel, \x, w\taps, sum\pixel
                .endif
            .endr
        .endm
        .macro two held, first, second, cell
            load \first, \cell+1
            load \second, \cell+2
            pair \held, \first, \cell
            pair \first, \second, \cell+1
        .endm

        .set .Lshift, 0
        .set .Loutput, 4
        .set .Lentry, 8
        .set .Lcells, 12
        .set .Llist, 16
        .set .Lpatch, 20
        .set .Lend, 24
        .set .Lremaining, 28
        .set .Lmultiplier, 32
        .set .Lrepeats, 36
        .set .Lstride, 40
            push {{r4-r11, lr}}
            ldm r2, {{r4-r9}}
            mov r10, r9
            mul r11, r8, r9
            subs r2, r3, #1
            mla r1, r2, r11, r1                 // a run is stored from its last pixel back
            rsb r3, r3, #{PIXELS}
            movw r2, #:lower16:((7f - 6f) / {PIXELS})
            adr r12, 6f
            mla r2, r3, r2, r12
            orr r2, #1
            sub r8, #4
            mov r3, r6
            push {{r0-r3, r5-r11}}
            mov weights, r4

        2:  ldr list, [sp, #.Llist]
            ldr patch, [sp, #.Lpatch]
            ldr shift, [sp, #.Lshift]
            mov end, patch
        3:  ldr r3, [list, #4]
            ldr r4, [list, #8]
            ldr r5, [list, #12]
            ldr r2, [list], #16
            .irp word, r3, r4, r5, r2
                ldr \word, [\word, shift]
            .endr
            stm patch!, {{r2-r5}}
            cmp list, end
            bne 3b
            ldr cells, [sp, #.Lcells]

        4:  ldr sum0, [weights], #4
            .irp pixel, 1, 2, 3, 4, 5
                .if \pixel < {PIXELS}
                    mov sum\pixel, sum0
                .endif
            .endr
        5:  mov x2, #0xFF00FF00
            load x0, 0
            .irp action, load_weights, unpack
                \action 0, 1
                \action 2, 3
                \action 4, 5
            .endr
            .irp cell, 0, 6, 12, 18
                two x0, x1, x2, \cell
                two x2, x0, x1, \cell+2
                two x1, x2, x0, \cell+4
            .endr
            .if {LINES}
                adds cells, #4 * {CELLS}
                ldr x0, [sp, #.Lend]
                cmp cells, x0
                blo 5b
            .endif

            ldm weights!, {{mantissa, addend, right}}
            ldr output, [sp, #.Loutput]
            ldr stride, [sp, #.Lstride]
            adds spare, output, #1
            str spare, [sp, #.Loutput]
            ldr pc, [sp, #.Lentry]
            .p2align 2
        6:  .irp pixel, 5, 4, 3, 2, 1, 0
                .if \pixel < {PIXELS}
                    rescale sum\pixel, mantissa, addend, right, spare
                    strb sum\pixel, [output]
                    subs output, stride
                .endif
            .endr

        7:  ldr cells, [sp, #.Lcells]
            .if {MULTIPLIED}
                ldr x0, [sp, #.Lrepeats]
                ldr x1, [sp, #.Lmultiplier]
                subs x0, #1
                str x0, [sp, #.Lrepeats]
                bne 4b
                str x1, [sp, #.Lrepeats]
            .endif
            adds cells, #1
            str cells, [sp, #.Lcells]
            lsls x0, cells, #30
            bne 4b

            // The next block moves on by four channels or by those that remain, and starts at
            // the first that is new.
            ldr x0, [sp, #.Lremaining]
            ldr x1, [sp, #.Lshift]
            cbz x0, 9f
            movs x2, #4
            cmp x0, x2
            it lo
            movlo x2, x0
            subs x0, x2
            add x1, x2
            subs cells, x2
            str x0, [sp, #.Lremaining]
            str x1, [sp, #.Lshift]
            str cells, [sp, #.Lcells]
            b 2b
        9:  add sp, #44
            pop {{r4-r11, pc}}
        "],
    }
}
