//! Copies windows of the input into scratch, widened and interleaved as a tile reads them.
//!
//! A route says where each word of a window lies, so one loop serves every stride, dilation and
//! channel count. A word may run past the taps that it is for, as those bytes meet zero weights.

use super::instructions::{enable_dsp, even_bytes, odd_bytes, splat};
use crate::kernels::assembly::routine;

/// Each word of `i8` becomes its even bytes, widened, and itself with seven bits flipped in each.
pub(super) const FLIPPED: u8 = 0;
/// Each word of `i8` becomes its odd bytes and its even bytes, widened.
pub(super) const WIDENED: u8 = 1;
/// Each word of `i16` is copied.
pub(super) const COPIED: u8 = 2;

/// Where a word or a byte of a window lies. Both are in bytes from the window's first cell.
#[repr(C)]
#[derive(Clone, Copy)]
struct Position {
    offset: isize,
    /// The part of the offset that is along the row.
    column: isize,
}

/// The positions of a window: whole words, then stray bytes in fours, then one that is never used.
#[repr(C)]
pub(super) struct Route {
    positions: *const Position,
    words: usize,
    /// Words made of stray bytes.
    strays: usize,
    /// Bytes from one window to the next along a row.
    step: usize,
    /// Bytes from a window's first cell to the end of the furthest read.
    reach: usize,
    /// Steps of four elements. A window fills two words of scratch for each.
    pub steps: usize,
}

// SAFETY: `positions` comes from a shared `'static` slice, and is only read.
unsafe impl Sync for Route {}

impl Route {
    /// `positions` holds pairs of an offset and a column, the first `words` of them for whole words.
    pub const fn new(
        positions: &'static [u32],
        words: usize,
        step: usize,
        element_bytes: usize,
    ) -> Self {
        let count = positions.len() / 2 - 1;
        assert!(0 < words && words <= count && (count - words).is_multiple_of(4));
        let (mut index, mut reach) = (0, 0);
        while index < count {
            assert!(positions[2 * index] < 1 << 30 && positions[2 * index + 1] < 1 << 30);
            let end = positions[2 * index] as usize + if index < words { 4 } else { 1 };
            reach = if end > reach { end } else { reach };
            index += 1;
        }
        let strays = (count - words) / 4;
        assert!((words + strays).is_multiple_of(element_bytes) && count < 1 << 20);
        Self {
            positions: positions.as_ptr().cast(),
            words,
            strays,
            step,
            reach,
            steps: (words + strays) / element_bytes,
        }
    }

    /// Whether all that is read of a window at `offset`, which is not negative, lies in `image`.
    #[inline(always)]
    pub fn fits(&self, image: &Image, offset: isize) -> bool {
        offset as usize + self.reach <= image.bytes.len()
    }
}

/// An instance of [`inner`].
pub(super) type Inner = unsafe extern "C" fn(*mut u32, &[*const u8; 3], &Route, usize);

/// An instance of [`outer`].
pub(super) type Outer = unsafe fn(&Image, &Route, [isize; 2], *mut u32, usize);

/// Gathers `tiles` tiles, whose windows need no padding. Each is `PIXELS` steps on from the last.
///
/// # Safety
///
/// `tiles` is not zero, `PIXELS` is 1 to 3, every window has the route's reach in readable bytes,
/// and `columns` has room for them all.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn inner<const FORM: u8, const PIXELS: usize>(
    columns: *mut u32,
    windows: &[*const u8; 3],
    route: &Route,
    tiles: usize,
) {
    routine! {
        names: {
            columns: r0, position: r1, count: r2, offset: r3, word0: r4, word1: r5, word2: r6, spare: r7,
            window0: r8, window1: r9, window2: r10, tiles: r11, route: r12,
        },
        fields: Route { positions, words, strays, step },
        constants: {
            PIXELS: PIXELS,
            BYTES: PIXELS * if FORM == COPIED { 4 } else { 8 },
            FORM: FORM,
            FLIPPED: FLIPPED,
            COPIED: COPIED,
        },
        macros: [store_first, store, store_all],
        code: [enable_dsp!(), r"
        // The first pixel's first word is stored last, and moves on to the next columns.
        .macro store_first word, pixel
            .if \pixel
                str \word, [columns, #4 * \pixel]
            .else
                str \word, [columns], #{BYTES}
            .endif
        .endm

        .macro store word, pixel
            .if {FORM} == {COPIED}
                store_first \word, \pixel
            .else
                .if {FORM} == {FLIPPED}
                    sxtb16 spare, \word
                    eor \word, #0x007F007F
                .else
                    sxtb16 spare, \word, ror #8
                    sxtb16 \word, \word
                .endif
                str \word, [columns, #4 * (\pixel + {PIXELS})]
                store_first spare, \pixel
            .endif
        .endm

        .macro store_all
            .irp pixel, 2, 1, 0
                .if \pixel < {PIXELS}
                    store word\pixel, \pixel
                .endif
            .endr
        .endm

            push {{r4-r11, lr}}
            ldm r1, {{window0, window1, window2}}
            mov route, r2
            mov tiles, r3
        2:  ldr position, [route, #{positions}]
            ldr count, [route, #{words}]
            ldr offset, [position]
        3:  .irp pixel, 0, 1, 2
                .if \pixel < {PIXELS}
                    ldr word\pixel, [window\pixel, offset]
                .endif
            .endr
            ldr offset, [position, #8]!
            store_all
            subs count, #1
            bne 3b

            ldr count, [route, #{strays}]
            cmp count, #0
            beq 5f
        4:  .irp pixel, 0, 1, 2
                .if \pixel < {PIXELS}
                    ldrb word\pixel, [window\pixel, offset]
                .endif
            .endr
            .irp shift, 8, 16, 24
                ldr offset, [position, #8]!
                .irp pixel, 0, 1, 2
                    .if \pixel < {PIXELS}
                        ldrb spare, [window\pixel, offset]
                        orr word\pixel, word\pixel, spare, lsl #\shift
                    .endif
                .endr
            .endr
            ldr offset, [position, #8]!
            store_all
            subs count, #1
            bne 4b

        5:  subs tiles, #1
            it eq
            popeq {{r4-r11, pc}}
            ldr spare, [route, #{step}]
            movs count, #{PIXELS}
            .irp pixel, 0, 1, 2
                mla window\pixel, spare, count, window\pixel
            .endr
            b 2b
        "],
    }
}

/// The rows of one call, with padding all around them.
pub(super) struct Image<'a> {
    pub bytes: &'a [u8],
    /// Bytes in a row. Any further along it are padding.
    row: usize,
    /// A word of padding.
    padding: u32,
}

impl<'a> Image<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], row: usize, zero_point: i8) -> Self {
        Self { bytes, row, padding: splat(zero_point) }
    }

    /// `word`, which starts at `column`, with padding for its bytes that are outside the row.
    #[inline(always)]
    fn masked(&self, word: u32, column: isize) -> u32 {
        if (column + 3) as usize >= self.row + 3 {
            return self.padding;
        }
        let outside = |bytes: isize| if bytes > 0 { 8 * bytes as u32 } else { 0 };
        let inside = u32::MAX.wrapping_shl(outside(-column))
            & u32::MAX.wrapping_shr(outside(column + 4 - self.row as isize));
        word & inside | self.padding & !inside
    }

    /// A word at either end of the image.
    #[inline(never)]
    fn straddling(&self, offset: isize, column: isize) -> u32 {
        let byte = |index: isize| self.byte(offset + index, column + index);
        byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24
    }

    #[inline(always)]
    fn byte(&self, offset: isize, column: isize) -> u32 {
        match self.bytes.get(offset as usize) {
            Some(&byte) if (column as usize) < self.row => byte.into(),
            _ => self.padding & 0xFF,
        }
    }
}

/// Gathers one window that may lie anywhere: at `offset` in the image, and `column` in its row.
///
/// # Safety
///
/// `columns` has room for two words for each of the route's steps, `pixels` apart.
pub(super) unsafe fn outer<const FORM: u8>(
    image: &Image,
    route: &Route,
    [offset, column]: [isize; 2],
    mut columns: *mut u32,
    pixels: usize,
) {
    // A word is whole if it starts before these.
    let (in_image, in_row) = (image.bytes.len().saturating_sub(3), image.row.saturating_sub(3));
    // SAFETY: the route has all these positions, a word is read only from within the image, and the
    // caller vouches for `columns`.
    unsafe {
        let (mut position, end) = (route.positions, route.positions.add(route.words));
        while position != end {
            let (offset, column) = (offset + (*position).offset, column + (*position).column);
            let word = if (offset as usize) < in_image {
                let word = image.bytes.as_ptr().offset(offset).cast::<u32>().read_unaligned();
                if (column as usize) < in_row { word } else { image.masked(word, column) }
            } else if ((offset + 3) as usize) < image.bytes.len() + 3 {
                image.straddling(offset, column)
            } else {
                image.padding
            };
            columns = store::<FORM>(word, columns, pixels);
            position = position.add(1);
        }
        let end = end.add(4 * route.strays);
        while position != end {
            let mut word = 0u32;
            for _ in 0..4 {
                word = word >> 8
                    | image.byte(offset + (*position).offset, column + (*position).column) << 24;
                position = position.add(1);
            }
            columns = store::<FORM>(word, columns, pixels);
        }
    }
}

/// Stores `word` in its form, and returns where the next one goes.
///
/// # Safety
///
/// `columns` has room for that form's words, `pixels` apart.
#[inline(always)]
unsafe fn store<const FORM: u8>(word: u32, columns: *mut u32, pixels: usize) -> *mut u32 {
    let (first, second) = match FORM {
        FLIPPED => (even_bytes(word), word ^ 0x007F_007F),
        WIDENED => (odd_bytes(word), even_bytes(word)),
        _ => (word, word),
    };
    // SAFETY: the caller's promise.
    unsafe {
        columns.write(first);
        if FORM == COPIED {
            return columns.wrapping_add(pixels);
        }
        columns.add(pixels).write(second);
    }
    columns.wrapping_add(2 * pixels)
}
