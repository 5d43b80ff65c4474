//! Lists where each tap of a window lies, so that a routine never meets a border.

use crate::kernels::{Shape, band::Band};

/// The windows of one band, from left to right and then downward.
pub(super) struct Windows<'a, T> {
    shape: &'a Shape,
    band: Band,
    input: *const T,
    /// One pixel of padding.
    padding: *const T,
    /// The input row and column of the current window's first tap.
    corner: [isize; 2],
    /// The current window's column in the output.
    index: usize,
    /// The offset of the window that was last listed, if it needed no padding.
    listed_at: Option<usize>,
}

impl<'a, T> Windows<'a, T> {
    /// The first window of `band`, whose rows are `input`.
    #[inline(always)]
    pub fn new(shape: &'a Shape, band: Band, input: &'a [T], padding: &'a [T]) -> Self {
        Self {
            shape,
            band,
            input: input.as_ptr(),
            padding: padding.as_ptr(),
            corner: [band.top, -(shape.padding[1] as isize)],
            index: 0,
            listed_at: None,
        }
    }

    /// Moves to the next window.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.index += 1;
        self.corner[1] += self.shape.stride[1] as isize;
        if self.index == self.shape.output[1] {
            self.index = 0;
            self.corner =
                [self.corner[0] + self.shape.stride[0] as isize, -(self.shape.padding[1] as isize)];
        }
    }

    /// The offset in elements of the current window, if it needs no padding.
    #[inline(always)]
    fn inner_offset(&self) -> Option<usize> {
        let (shape, [row, column]) = (self.shape, self.corner);
        let bottom = row + ((shape.size[0] - 1) * shape.dilation[0]) as isize;
        let right = column + ((shape.size[1] - 1) * shape.dilation[1]) as isize;
        if row < 0
            || column < 0
            || bottom >= self.band.height as isize
            || right >= shape.input[1] as isize
        {
            return None;
        }
        Some((row as usize * shape.input[1] + column as usize) * shape.input_channels)
    }

    /// Returns how many bytes past the addresses in `list` the current window's taps lie. The list
    /// of a window without padding serves any other such window; otherwise it is written anew.
    ///
    /// # Safety
    ///
    /// `list` is the same at each call. It has `length` entries, which is at least the taps.
    #[inline(always)]
    pub unsafe fn relist(&mut self, list: *mut *const T, length: usize) -> usize {
        let offset = self.inner_offset();
        if let (Some(origin), Some(offset)) = (self.listed_at, offset) {
            return (offset - origin) * size_of::<T>();
        }
        self.listed_at = offset;
        // SAFETY: the caller's promise. Spare entries repeat the first, so that they can be read.
        unsafe {
            self.list(list, 1);
            let mut spare = self.shape.taps();
            while spare < length {
                list.add(spare).write_volatile(*list);
                spare += 1;
            }
        }
        0
    }

    /// Writes the address of each tap's pixel, which may be the pixel of padding.
    ///
    /// # Safety
    ///
    /// `list` has room for an address for each tap, `spacing` apart.
    #[inline(never)]
    pub unsafe fn list(&self, mut list: *mut *const T, spacing: usize) {
        let shape = self.shape;
        let (width, channels, step) = (shape.input[1], shape.input_channels, shape.dilation[1]);
        let (mut row, mut rows) = (self.corner[0] as usize, shape.size[0]);
        while rows > 0 {
            let limit = if row < self.band.height { width } else { 0 };
            let start = self.input.wrapping_add(row.wrapping_mul(width * channels));
            let (mut column, mut columns) = (self.corner[1] as usize, shape.size[1]);
            while columns > 0 {
                let pixel = start.wrapping_add(column.wrapping_mul(channels));
                // SAFETY: the caller's promise.
                unsafe { list.write(if column < limit { pixel } else { self.padding }) };
                (list, column, columns) =
                    (list.wrapping_add(spacing), column.wrapping_add(step), columns - 1);
            }
            (row, rows) = (row.wrapping_add(shape.dilation[0]), rows - 1);
        }
    }
}
