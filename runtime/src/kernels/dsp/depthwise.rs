//! Depthwise convolution with any window, a pixel at a time, from a list of its taps.

use core::ops::Range;

use microfuse_contract::kernels::dsp::{self as contract, Layout};

use super::{
    Ending, Finish, Rescaled, Scaled, ending::Level, finish::rescale, instructions::enable_dsp,
    taps::Windows,
};
use crate::{
    kernels::{Checked, Kernel, Shape, assembly::routine, band::Band, fulfil},
    plain::Plain,
};

/// What a routine needs to compute one pixel. Its last block ends at the last channel.
#[repr(C)]
pub struct Job {
    weights: *const u32,
    /// The addresses of the taps, and the end of that list.
    taps: [*const u32; 2],
    /// Bytes from a pixel's first block to its last.
    last: usize,
}

/// The arithmetic of a [`Depthwise`] layer.
///
/// # Safety
///
/// [`pixel`](Self::pixel) reads and writes no more than the layout says.
pub unsafe trait Lanes {
    /// An element of the input and of the output.
    type Element: Plain;
    /// How its blocks are laid out.
    const LAYOUT: Layout;

    /// Computes a pixel from the inputs `shift` bytes past each tap of `job`.
    ///
    /// # Safety
    ///
    /// Those inputs and `output` are whole pixels, and the weights have every block.
    unsafe fn pixel(&self, shift: usize, output: *mut Self::Element, job: &Job);

    /// Whatever is left to do once a band is stored.
    fn complete(&self, outputs: &mut [Self::Element]);
}

/// A convolution in which each output channel reads the input channel of the same index.
pub struct Depthwise<L: Lanes> {
    shape: Shape,
    weights: &'static [u32],
    padding: &'static [L::Element],
    lanes: L,
}

impl<L: Lanes> Depthwise<L> {
    /// See [`contract::depthwise`]. `padding` is one pixel of it.
    pub const fn new(
        shape: Shape,
        weights: &'static [u32],
        padding: &'static [L::Element],
        lanes: L,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::depthwise(&shape, L::LAYOUT), weights);
        assert!(padding.len() == shape.input_channels);
        Checked::new(Self { shape, weights, padding, lanes }, scratch)
    }
}

impl<L: Lanes> Kernel for Depthwise<L> {
    type Reads<'a> = &'a [L::Element];
    type Write<'a> = &'a mut [L::Element];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(
        &self,
        input: &[L::Element],
        output: &mut [L::Element],
        scratch: &mut [u32],
        rows: Range<usize>,
    ) {
        let (taps, channels) = (self.shape.taps(), self.shape.input_channels);
        let listed = taps.div_ceil(L::LAYOUT.taps) * L::LAYOUT.taps;
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let (list, size) = (scratch.as_mut_ptr(), size_of::<L::Element>());
        let job = Job {
            weights: self.weights.as_ptr(),
            taps: [list, list.wrapping_add(listed)],
            last: (channels - L::LAYOUT.channels) * size,
        };
        let mut windows = Windows::new(&self.shape, band, input, self.padding);
        let pixels = band.rows * self.shape.output[1];
        // SAFETY: the list has room, and the slices hold the band.
        unsafe {
            for pixel in 0..pixels {
                let shift = windows.relist(list.cast(), listed);
                self.lanes.pixel(shift, output.as_mut_ptr().add(pixel * channels), &job);
                windows.advance();
            }
            Lanes::complete(&self.lanes, output.get_unchecked_mut(..pixels * channels));
        }
    }
}

// SAFETY: the layout describes `pixel_s8`.
unsafe impl<const SIGNED: bool> Lanes for Rescaled<SIGNED> {
    type Element = i8;
    const LAYOUT: Layout = Layout::RESCALED;

    #[inline(always)]
    unsafe fn pixel(&self, shift: usize, output: *mut i8, job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { pixel_s8::<SIGNED>(shift, output, job) }
    }

    #[inline(always)]
    fn complete(&self, outputs: &mut [i8]) {
        Finish::complete(self, outputs);
    }
}

// SAFETY: the layout describes `pixel`.
unsafe impl<T: Level> Lanes for Scaled<T> {
    type Element = T;
    const LAYOUT: Layout = Layout::DEFERRED;

    unsafe fn pixel(&self, shift: usize, output: *mut T, job: &Job) {
        let (mut weights, mut block, mut sums) = (job.weights, 0, [0; 4]);
        while block < job.last + 4 * size_of::<T>() {
            let offset = block.min(job.last);
            // SAFETY: the caller's promise, for the four channels at `offset`.
            unsafe {
                weights = block_sums::<T>(weights, shift + offset, &job.taps, &mut sums);
                self.convert(
                    &sums,
                    offset / size_of::<T>(),
                    &mut *output.byte_add(offset).cast::<[T; 4]>(),
                );
            }
            block += 4 * size_of::<T>();
        }
    }

    #[inline(always)]
    fn complete(&self, _: &mut [T]) {}
}

/// Sums the four channels that lie `shift` bytes past each of `taps`, and returns the next weights.
///
/// # Safety
///
/// There is a tap, those channels are readable, and `weights` has a word for each tap.
#[unsafe(naked)]
unsafe extern "C" fn block_sums<T: Level>(
    weights: *const u32,
    shift: usize,
    taps: &[*const u32; 2],
    sums: &mut [u32; 4],
) -> *const u32 {
    routine! {
        names: {
            weights: r0, shift: r1, tap: r2, sums: r3, end: r4, even: r5, odd: r6, further: r7,
            sum0: r8, sum1: r9, sum2: r10, sum3: r11, x0: r12, x1: lr,
        },
        constants: { BYTES: size_of::<T>() },
        code: [enable_dsp!(), r"
            push {{r4-r11, lr}}
            ldm r2, {{tap, end}}
            adds further, shift, #4
            .irp channel, 0, 1, 2, 3
                mov sum\channel, #0
            .endr
        2:  ldr x1, [tap], #4
            ldr odd, [weights], #4
            ldr x0, [x1, shift]
            .if {BYTES} == 2
                ldr x1, [x1, further]
            .endif
            sxtb16 even, odd
            sxtb16 odd, odd, ror #8
            .if {BYTES} == 2
                smlabb sum0, x0, even, sum0
                smlatb sum1, x0, odd, sum1
                smlabt sum2, x1, even, sum2
            .else
                sxtb16 x1, x0, ror #8
                sxtb16 x0, x0
                smlabb sum0, x0, even, sum0
                smlabb sum1, x1, odd, sum1
                smlatt sum2, x0, even, sum2
            .endif
            smlatt sum3, x1, odd, sum3
            cmp tap, end
            bne 2b
            stm sums, {{sum0, sum1, sum2, sum3}}
            pop {{r4-r11, pc}}
        "],
    }
}

/// See [`Lanes::pixel`].
#[unsafe(naked)]
unsafe extern "C" fn pixel_s8<const SIGNED: bool>(shift: usize, output: *mut i8, job: &Job) {
    routine! {
        names: {
            shift: r0, spare: r1, weights: r2, tap: r3, x0: r4, x1: r5, w0: r6, w1: r7,
            sum0: r8, sum1: r9, sum2: r10, sum3: r11, pairs: r12, end: lr,
            // After the loop.
            output: r3, mantissa: r4, addend: r5, shifts: r6, remaining: r7,
        },
        constants: { SIGNED: SIGNED },
        macros: [rescale, products],
        code: [enable_dsp!(), rescale!(), r"
        // In each product one factor keeps its place in the high byte, which gives the 256.
        .macro products first, second, x, w
            sxtb16 spare, \x
            and x0, \w, #0xFF00FF00
            smlad \first, spare, x0, \first
            and \x, #0xFF00FF00
            sxtb16 \w, \w
            smlad \second, \x, \w, \second
        .endm

        .set .Loutput, 0
        .set .Ltaps, 4
        .set .Lremaining, 8
            push {{r4-r11, lr}}
            ldm r2, {{weights, tap, r4, r5}}
            mov end, r4
            push {{r1, tap, r5}}
        2:  ldm weights!, {{sum0, sum1, sum2, sum3}}
        3:  ldr x0, [tap], #8
            ldr w1, [weights, #4]
            ldr x1, [tap, #-4]
            ldr w0, [weights], #8
            ldr x0, [x0, shift]
            ldr x1, [x1, shift]
            pkhbt pairs, x0, x1, lsl #16
            pkhtb x1, x1, x0, asr #16
            products sum0, sum1, pairs, w0
            products sum2, sum3, x1, w1
            cmp tap, end
            bne 3b

            ldr output, [sp, #.Loutput]
            ldr remaining, [sp, #.Lremaining]
            ldr shifts, [weights], #4
            .irp channel, 0, 1, 2, 3
                ldm weights!, {{mantissa, addend}}
                rescale sum\channel, mantissa, addend, shifts, spare
                strb sum\channel, [output, #\channel]
                .if \channel < 3
                    lsrs shifts, #8
                .endif
            .endr
            cbz remaining, 4f
            movs spare, #4                  // or less, so as to end at the last channel
            cmp remaining, spare
            it lo
            movlo spare, remaining
            add shift, spare
            add output, spare
            subs remaining, spare
            str output, [sp, #.Loutput]
            str remaining, [sp, #.Lremaining]
            ldr tap, [sp, #.Ltaps]
            b 2b
        4:  add sp, #12
            pop {{r4-r11, pc}}
        "],
    }
}
