//! The rows that one call of a kernel computes.

use core::ops::Range;

use super::Shape;

/// The rows of one call. Its input acts as a whole image, with padding on every side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    /// The input row of the first window's first tap: zero, or negative in the padding.
    pub top: isize,
    /// Rows of input. There may be none.
    pub height: usize,
    /// Rows of output. There is at least one.
    pub rows: usize,
}

impl Band {
    /// The band for the output `rows` of `shape`, if they exist and slices of these lengths hold it.
    pub fn of(shape: &Shape, rows: Range<usize>, input: usize, output: usize) -> Option<Self> {
        if rows.start >= rows.end || rows.end > shape.output[0] {
            return None;
        }
        let (count, image) = (rows.end - rows.start, shape.input[0] as isize);
        let top = (rows.start * shape.stride[0]) as isize - shape.padding[0] as isize;
        let span = (count - 1) * shape.stride[0] + (shape.size[0] - 1) * shape.dilation[0] + 1;
        let (first, end) = (if top < 0 { 0 } else { top }, top + span as isize);
        let end = if end > image { image } else { end };
        let band = Self {
            top: top - first,
            height: if end > first { end - first } else { 0 } as usize,
            rows: count,
        };
        let fits = band.height * shape.input_row() <= input
            && count * shape.output[1] * shape.output_channels <= output;
        if fits { Some(band) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRIDED: Shape = Shape::new([[7, 4], [4, 2], [3, 3], [2, 2], [1, 1], [1, 1]], [5, 3]);

    #[test]
    fn a_band_is_clamped_to_the_image() {
        let band = |rows| Band::of(&STRIDED, rows, 999, 999).map(|b| (b.top, b.height));
        assert_eq!(band(0..1), Some((-1, 2)));
        assert_eq!(band(1..3), Some((0, 5)));
        assert_eq!(band(3..4), Some((0, 2)));
    }

    #[test]
    fn missing_rows_and_short_slices_have_no_band() {
        assert!(Band::of(&STRIDED, 1..2, 60, 6).is_some());
        assert!(Band::of(&STRIDED, 1..2, 59, 6).is_none());
        assert!(Band::of(&STRIDED, 1..2, 60, 5).is_none());
        assert!(Band::of(&STRIDED, 2..2, 999, 999).is_none());
        assert!(Band::of(&STRIDED, 3..usize::MAX, 999, 999).is_none());
    }
}
