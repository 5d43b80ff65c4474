//! Pooling and sums over pixels, four channels to a word.

use core::ops::Range;

use microfuse_contract::kernels::dsp as contract;

use super::{finish::clamp, instructions::enable_dsp};
use crate::kernels::{
    Checked, Kernel, Scratch, Shape, assembly::routine, band::Band, fulfil, start_sums,
};

/// The maximum of a rectangle of cells is stored.
const MAX: u8 = 0;
/// Their mean is stored.
const MEAN: u8 = 1;
/// Their sum is added to an `i32`.
const ADD: u8 = 2;

/// The cells to reduce, and the channels of each. Distances are in bytes.
#[repr(C)]
struct Rectangle {
    rows: usize,
    /// From one row of cells to the next.
    down: usize,
    /// From one cell to the next.
    across: usize,
    /// From a row's first cell to its last.
    width: usize,
    cells: usize,
    /// From the first block of four channels to the last, which ends at the last channel.
    last: usize,
}

/// The mean or the maximum of the cells of each window that lie inside the input.
pub struct Pooling<const IS_MEAN: bool> {
    shape: Shape,
    min: i8,
    max: i8,
}

impl<const IS_MEAN: bool> Pooling<IS_MEAN> {
    /// Results are clamped to `min..=max`.
    pub const fn new(shape: Shape, min: i8, max: i8) -> Checked<Self> {
        let scratch = fulfil::<u8>(contract::pooling(&shape, IS_MEAN), &[]);
        Checked::new(Self { shape, min, max }, scratch)
    }
}

/// The first of the `size` cells from `start` that are below `limit`, and how many they are.
#[inline(always)]
fn clip(start: isize, size: usize, limit: usize) -> (usize, usize) {
    let first = if start < 0 { 0 } else { start };
    let end = start + size as isize;
    let end = if end > limit as isize { limit as isize } else { end };
    (first as usize, if end > first { (end - first) as usize } else { 0 })
}

impl<const IS_MEAN: bool> Kernel for Pooling<IS_MEAN> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], _: &mut [u32], rows: Range<usize>) {
        let (shape, channels) = (&self.shape, self.shape.input_channels);
        let Some(band) = Band::of(shape, rows, input.len(), output.len()) else {
            return;
        };
        let mut rectangle = Rectangle {
            rows: 0,
            down: shape.input_row(),
            across: channels,
            width: 0,
            cells: 0,
            last: channels - 4,
        };
        let reduce = if IS_MEAN { reduce::<MEAN> } else { reduce::<MAX> };
        let mut written = 0;
        for row in 0..band.rows {
            let (top, rows) =
                clip(band.top + (row * shape.stride[0]) as isize, shape.size[0], band.height);
            rectangle.rows = rows;
            for column in 0..shape.output[1] {
                let start = (column * shape.stride[1]) as isize - shape.padding[1] as isize;
                let (left, columns) = clip(start, shape.size[1], shape.input[1]);
                rectangle.cells = rows * columns;
                if rectangle.cells > 0 {
                    rectangle.width = (columns - 1) * channels;
                    // SAFETY: the rectangle is clipped to the band, which both slices hold.
                    unsafe {
                        let corner = input.as_ptr().add(top * rectangle.down + left * channels);
                        reduce(corner, output.as_mut_ptr().add(written).cast(), &rectangle);
                    }
                }
                written += channels;
            }
        }
        clamp(output.get_mut(..written).unwrap_or_default(), self.min, self.max);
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
        let channels = sums.len();
        let (pixels, whole) = (input.len().checked_div(channels).unwrap_or(0), channels & !3);
        let mut done = 0;
        while done < pixels && whole > 0 {
            let cells = (pixels - done).min(contract::MOST_CELLS);
            let width = (cells - 1) * channels;
            let rectangle =
                Rectangle { rows: 1, down: 0, across: channels, width, cells, last: whole - 4 };
            // SAFETY: the cells are pixels of the input, and their blocks do not overlap in `sums`.
            unsafe {
                reduce::<ADD>(
                    input.as_ptr().add(done * channels),
                    sums.as_mut_ptr().cast(),
                    &rectangle,
                )
            };
            done += cells;
        }
        for channel in whole..channels {
            // SAFETY: a channel of the sums, and of each whole pixel.
            unsafe {
                let mut sum = *sums.get_unchecked(channel);
                for pixel in 0..pixels {
                    sum = sum.wrapping_add(*input.get_unchecked(pixel * channels + channel) as i32);
                }
                *sums.get_unchecked_mut(channel) = sum;
            }
        }
    }
}

/// Reduces a rectangle of cells to one pixel. It walks each row from right to left.
///
/// # Safety
///
/// The rectangle has a cell, all its cells are readable from `corner` on, and `output` has room for
/// one pixel: of `i32` to `ADD` to, or else of `i8`.
#[unsafe(naked)]
unsafe extern "C" fn reduce<const KIND: u8>(
    corner: *const i8,
    output: *mut u8,
    rectangle: &Rectangle,
) {
    routine! {
        names: {
            corner: r0, output: r1, rectangle: r2, word: r3, rows: r4, down: r5, across: r6, width: r7,
            cells: r8, remaining: r9, even: r10, odd: r11, row: r12, offset: lr,
        },
        constants: {
            KIND: KIND,
            MAX: MAX,
            MEAN: MEAN,
            OUTPUT_SHIFT: if KIND == ADD { 2 } else { 0 },
        },
        macros: [store],
        code: [enable_dsp!(), r"
        .macro store channel, sums, rotation
            .if {KIND} == {MEAN}
                sxth word, \sums, ror #\rotation
                asr offset, word, #31           // half the count, away from zero
                eor row, offset, cells, lsr #1
                sub row, offset
                add word, row
                sdiv word, word, cells
                strb word, [output, #\channel]
            .else
                ldr word, [output, #4 * \channel]
                sxtah word, word, \sums, ror #\rotation
                str word, [output, #4 * \channel]
            .endif
        .endm

            push {{r4-r11, lr}}
            ldm rectangle, {{rows, down, across, width, cells, remaining}}
        2:  mov row, corner
            .if {KIND} == {MAX}
                mov even, #0x80808080
            .else
                mov even, #0
                mov odd, #0
            .endif
        3:  mov offset, width
        4:  ldr word, [row, offset]
            .if {KIND} == {MAX}
                ssub8 odd, word, even
                sel even, word, even
            .else
                sxtab16 even, even, word
                sxtab16 odd, odd, word, ror #8
            .endif
            subs offset, across
            bhs 4b
            add row, down
            subs rows, #1
            bne 3b

            .if {KIND} == {MAX}
                str even, [output]
            .else
                store 0, even, 0
                store 1, odd, 0
                store 2, even, 16
                store 3, odd, 16
            .endif
            ldr rows, [rectangle]
            adds corner, #4
            adds output, #4 << {OUTPUT_SHIFT}
            subs remaining, #4
            bhs 2b
            cmn remaining, #4
            it eq
            popeq {{r4-r11, pc}}
            add corner, remaining               // back, so as to end at the last channel
            add output, output, remaining, lsl #{OUTPUT_SHIFT}
            mov remaining, #0
            b 2b
        "],
    }
}
