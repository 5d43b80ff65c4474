//! `f32` layers on a scalar floating-point unit, read in place through lists of taps.
//!
//! On a Cortex-M4 a multiply and an add take a cycle each, where the fused instruction takes three.
//! Each add comes a few instructions after its multiply, so that it does not wait for it.

use core::ops::Range;

use microfuse_contract::kernels::dsp::{self as contract, FLOAT_PIXELS, Layout};

use super::{Lanes, depthwise::Job, instructions::enable_dsp, taps::Windows};
use crate::{
    kernels::{Checked, Kernel, Shape, assembly::routine, band::Band, fulfil},
    scalar::unvectorised,
};

/// The bounds of an output, which may be infinite. NaN passes through.
pub struct Bounds(pub f32, pub f32);

impl Bounds {
    #[inline(never)]
    fn clamp(&self, values: &mut [f32]) {
        let Self(min, max) = *self;
        if min.to_bits() != f32::NEG_INFINITY.to_bits() {
            for value in &mut *values {
                *value = unvectorised(if *value < min { min } else { *value });
            }
        }
        if max.to_bits() != f32::INFINITY.to_bits() {
            for value in values {
                *value = unvectorised(if *value > max { max } else { *value });
            }
        }
    }
}

/// One group's weights, and where their outputs go.
#[repr(C)]
struct Filter {
    weights: *const f32,
    taps: usize,
    /// Inputs of the group in a pixel.
    depth: usize,
    /// Bytes from one output pixel to the next.
    stride: usize,
    /// Bytes from the first block's outputs to the last one's, which ends at the last channel.
    last: usize,
    /// Bytes from the start of an input pixel to the group's inputs.
    shift: usize,
}

/// A convolution in any number of groups, or a dense layer, `CHANNELS` at a time.
///
/// If it is `WIDE`, four pixels share each load of weights.
pub struct FloatConvolution<const CHANNELS: usize, const WIDE: bool> {
    shape: Shape,
    groups: usize,
    /// The inputs, outputs and weights of a group.
    group: [usize; 3],
    weights: &'static [f32],
    padding: &'static [f32],
    bounds: Bounds,
}

impl<const CHANNELS: usize, const WIDE: bool> FloatConvolution<CHANNELS, WIDE> {
    /// See [`contract::float_convolution`]. `padding` is one pixel of zeros, or nothing if no window
    /// needs it.
    pub const fn new(
        shape: Shape,
        groups: usize,
        weights: &'static [f32],
        padding: &'static [f32],
        bounds: Bounds,
    ) -> Checked<Self> {
        let scratch = fulfil(contract::float_convolution(&shape, groups, CHANNELS, WIDE), weights);
        assert!(padding.len() == shape.input_channels || !shape.is_padded());
        let (inputs, outputs) = (shape.input_channels / groups, shape.output_channels / groups);
        let words = weights.len() / groups;
        Checked::new(
            Self { shape, groups, group: [inputs, outputs, words], weights, padding, bounds },
            scratch,
        )
    }
}

impl<const CHANNELS: usize, const WIDE: bool> Kernel for FloatConvolution<CHANNELS, WIDE> {
    type Reads<'a> = &'a [f32];
    type Write<'a> = &'a mut [f32];
    const USES_SCRATCH: bool = true;

    #[inline(never)]
    fn run(&self, input: &[f32], output: &mut [f32], scratch: &mut [u32], rows: Range<usize>) {
        let (taps, channels, [inputs, outputs, words]) =
            (self.shape.taps(), self.shape.output_channels, self.group);
        let Some(band) = Band::of(&self.shape, rows, input.len(), output.len()) else {
            return;
        };
        let mut windows = Windows::new(&self.shape, band, input, self.padding);
        let list = scratch.as_mut_ptr().cast::<*const f32>();
        let (pixels, mut done) = (band.rows * self.shape.output[1], 0);
        // SAFETY: the list has room for a tile, whose taps are whole pixels of the band or of
        // padding, which `new` saw to be there if it is needed. The output holds the band.
        unsafe {
            while done < pixels {
                let size = if WIDE && pixels - done >= FLOAT_PIXELS { FLOAT_PIXELS } else { 1 };
                let multiply = if size > 1 {
                    multiply::<FLOAT_PIXELS, CHANNELS>
                } else {
                    multiply::<1, CHANNELS>
                };
                for pixel in 0..size {
                    windows.list(list.add(pixel), size);
                    windows.advance();
                }
                for group in 0..self.groups {
                    let filter = Filter {
                        weights: self.weights.as_ptr().add(group * words),
                        taps,
                        depth: inputs,
                        stride: 4 * channels,
                        last: 4 * (outputs - CHANNELS),
                        shift: 4 * group * inputs,
                    };
                    multiply(
                        list,
                        output.as_mut_ptr().add(done * channels + group * outputs),
                        &filter,
                    );
                }
                done += size;
            }
            self.bounds.clamp(output.get_unchecked_mut(..pixels * channels));
        }
    }
}

/// Multiplies a tile of `PIXELS` windows by every channel of `filter`.
///
/// # Safety
///
/// `list` holds `[tap][pixel]` addresses of pixels that have the group's inputs, and `output` has
/// room for the group's channels at each pixel.
#[unsafe(naked)]
unsafe extern "C" fn multiply<const PIXELS: usize, const CHANNELS: usize>(
    list: *const *const f32,
    output: *mut f32,
    filter: &Filter,
) {
    routine! {
        names: {
            list: r0, output: r1, filter: r2, count: r3, input0: r4, input1: r5, input2: r6, input3: r7,
            weights: r8, taps: r9, tap: r10, remaining: r11, shift: r12, spare: lr,
            x0: s0, x1: s1, x2: s2, x3: s3, w0: s4, w1: s5, w2: s6, w3: s7,
            product0: s8, product1: s9, product2: s10, product3: s11,
            sum00: s16, sum01: s17, sum02: s18, sum03: s19, sum10: s20, sum11: s21, sum12: s22, sum13: s23,
            sum20: s24, sum21: s25, sum22: s26, sum23: s27, sum30: s28, sum31: s29, sum32: s30, sum33: s31,
        },
        fields: Filter { weights, taps, depth, stride, last, shift },
        constants: { PIXELS: PIXELS, CHANNELS: CHANNELS, LAST_SUM: 15 + 4 * PIXELS },
        macros: [
            for_pixels, for_channels, load_x, load_w, load_bias, product, total, row, bump, start,
            steps, store, store_row,
        ],
        code: [enable_dsp!(), r"
        .fpu fpv4-sp-d16
        .macro for_pixels action, argument
            .irp pixel, 0, 1, 2, 3
                .if \pixel < {PIXELS}
                    \action \pixel, \argument
                .endif
            .endr
        .endm
        .macro for_channels action, argument
            .irp channel, 0, 1, 2, 3
                .if \channel < {CHANNELS}
                    \action \channel, \argument
                .endif
            .endr
        .endm

        .macro load_x pixel, step
            vldr x\pixel, [input\pixel, #4 * \step]
        .endm
        .macro load_w channel, step
            vldr w\channel, [weights, #4 * ({CHANNELS} * \step + \channel)]
        .endm
        .macro load_bias channel, pixel
            vldr sum\pixel\channel, [weights, #4 * \channel]
        .endm
        .macro product channel, pixel
            vmul.f32 product\channel, x\pixel, w\channel
        .endm
        .macro total channel, pixel
            vadd.f32 sum\pixel\channel, sum\pixel\channel, product\channel
        .endm
        .macro store channel, pixel
            vstr sum\pixel\channel, [spare, #4 * \channel]
        .endm

        .macro start pixel, unused
            for_channels load_bias, \pixel
        .endm
        .macro row pixel, unused
            for_channels product, \pixel
            for_channels total, \pixel
        .endm
        .macro bump pixel, distance
            add input\pixel, \distance
        .endm
        .macro store_row pixel, unused
            for_channels store, \pixel
            add spare, count
        .endm

        .macro steps count
            .irp step, 0, 1, 2, 3
                .if \step < \count
                    for_pixels load_x, \step
                    for_channels load_w, \step
                    for_pixels row
                .endif
            .endr
            for_pixels bump, #4*\count
            add weights, #4 * {CHANNELS} * \count
        .endm

            push {{r4-r11, lr}}
            vpush {{s16-s{LAST_SUM}}}
            ldr weights, [filter, #{weights}]
            ldr remaining, [filter, #{last}]
            ldr shift, [filter, #{shift}]
        2:  ldr taps, [filter, #{taps}]
            for_pixels start
            add weights, #4 * {CHANNELS}
            mov tap, list
        3:  ldr count, [filter, #{depth}]
            .if {PIXELS} == 1
                ldr input0, [tap], #4
            .else
                ldm tap!, {{input0, input1, input2, input3}}
            .endif
            for_pixels bump, shift
            subs count, #4
            blo 5f
        4:  steps 4
            subs count, #4
            bhs 4b
        5:  adds count, #4
            beq 7f
        6:  steps 1
            subs count, #1
            bne 6b
        7:  subs taps, #1
            bne 3b

            ldr count, [filter, #{stride}]
            mov spare, output
            for_pixels store_row
            adds output, #4 * {CHANNELS}
            subs remaining, #4 * {CHANNELS}
            bhs 2b
            add output, remaining               // back, so as to end at the last channel
            cmn remaining, #4 * {CHANNELS}
            mov remaining, #0
            bne 2b
            vpop {{s16-s{LAST_SUM}}}
            pop {{r4-r11, pc}}
        "],
    }
}

/// Depthwise arithmetic on blocks of 4 or 8 `CHANNELS`.
pub struct FloatLanes<const CHANNELS: usize>(pub Bounds);

// SAFETY: the layout describes `pixel_f32`.
unsafe impl<const CHANNELS: usize> Lanes for FloatLanes<CHANNELS> {
    type Element = f32;
    const LAYOUT: Layout = Layout::float(CHANNELS);

    #[inline(always)]
    unsafe fn pixel(&self, shift: usize, output: *mut f32, job: &Job) {
        // SAFETY: the caller's promise.
        unsafe { pixel_f32::<CHANNELS>(shift, output, job) }
    }

    #[inline(always)]
    fn complete(&self, outputs: &mut [f32]) {
        self.0.clamp(outputs);
    }
}

/// See [`Lanes::pixel`]. Inputs are in `s0` on, weights in `s8` on, and sums in `s16` on.
#[unsafe(naked)]
unsafe extern "C" fn pixel_f32<const CHANNELS: usize>(shift: usize, output: *mut f32, job: &Job) {
    routine! {
        names: {
            shift: r0, output: r1, weights: r2, list: r3, end: r4, remaining: r5, tap: r6,
            input: r7,
        },
        constants: {
            BYTES: 4 * CHANNELS,
            LAST_INPUT: CHANNELS - 1,
            LAST_WEIGHT: CHANNELS + 7,
            LAST_SUM: CHANNELS + 15,
        },
        macros: [lanes],
        code: [enable_dsp!(), r"
        .fpu fpv4-sp-d16
        .macro lanes instruction, a, b, c, d, e, f, g, h
            \instruction s\a, s\a, s\e
            \instruction s\b, s\b, s\f
            \instruction s\c, s\c, s\g
            \instruction s\d, s\d, s\h
        .endm

            push {{r4-r7}}
            vpush {{s16-s{LAST_SUM}}}
            ldm r2, {{weights, list, end, remaining}}
        2:  vldm weights!, {{s16-s{LAST_SUM}}}
            mov tap, list
        3:  ldr input, [tap], #4
            add input, shift
            vldm input, {{s0-s{LAST_INPUT}}}
            vldm weights!, {{s8-s{LAST_WEIGHT}}}
            lanes vmul.f32, 0, 1, 2, 3, 8, 9, 10, 11
            .if {BYTES} == 32
                lanes vmul.f32, 4, 5, 6, 7, 12, 13, 14, 15
            .endif
            lanes vadd.f32, 16, 17, 18, 19, 0, 1, 2, 3
            .if {BYTES} == 32
                lanes vadd.f32, 20, 21, 22, 23, 4, 5, 6, 7
            .endif
            cmp tap, end
            bne 3b

            vstm output!, {{s16-s{LAST_SUM}}}
            adds shift, #{BYTES}
            subs remaining, #{BYTES}
            bhs 2b
            add shift, remaining                // back, so as to end at the last channel
            add output, remaining
            cmn remaining, #{BYTES}
            mov remaining, #0
            bne 2b
            vpop {{s16-s{LAST_SUM}}}
            pop {{r4-r7}}
            bx lr
        "],
    }
}
