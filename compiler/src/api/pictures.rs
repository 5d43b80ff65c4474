//! From a camera's bytes to a model's picture: unpacking, grey and resizing.

use super::{ByteOrder, Graph, Resampling, Value, YuvOrder, YuvRange, conventions::check};
use crate::{
    ElementType::{I32, I64, U8, U16},
    Result,
    error::{ensure, error},
    ir::{self, BinaryOp::*, Tensor},
};

/// The shares of red, green and blue in luma, by ITU-R BT.601.
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

/// Of the factors that mix colours.
const FRACTION_BITS: i32 = 16;

/// The longest side of a picture. It bounds the tables, and keeps sums within `i64`.
const MOST_PIXELS: usize = 1 << 14;

/// Pictures. Their last axes are the rows, the columns, and the bytes or channels of a pixel.
impl Graph {
    /// From `u8[.., 2]` to red, green and blue as `u8[.., 3]`. Red has the word's top five bits.
    ///
    /// A field's high bits fill its new low ones, so that white is 255.
    pub fn rgb565_to_rgb(&mut self, x: Value, order: ByteOrder) -> Result<Value> {
        let (x, last) = self.own_pixels(x, 2)?;
        let (g, high) = (&mut self.ir, usize::from(order == ByteOrder::Little));
        let x = g.convert(x, U16)?;
        let (high, low) = (g.slice_axis(x, last, high, 1)?, g.slice_axis(x, last, 1 - high, 1)?);
        let high = g.binary_with(Shl, high, 8)?;
        let mut y = g.binary(Or, high, low)?;
        // The product is the field twice over.
        for (op, numbers) in
            [(Shr, [11, 5, 0]), (And, [31, 63, 31]), (Mul, [33, 65, 33]), (Shr, [2, 4, 2])]
        {
            let numbers = g.constant(Tensor::vector(U16, numbers));
            y = g.binary(op, y, numbers)?;
        }
        self.build(|g| g.convert(y, U8))
    }

    /// From `u8[.., 2]` to its luma as `u8[.., 1]`, stretched to 0 to 255 if its range is limited.
    pub fn yuv422_to_grey(&mut self, x: Value, order: YuvOrder, range: YuvRange) -> Result<Value> {
        let (x, last) = self.own_pixels(x, 2)?;
        let g = &mut self.ir;
        let mut y = g.slice_axis(x, last, usize::from(order == YuvOrder::Uyvy), 1)?;
        if range == YuvRange::Limited {
            y = mix(g, &[(y, 16, &[255.0 / 219.0])])?;
        }
        Ok(self.wrap(y))
    }

    /// From `u8[.., columns, 2]` to `u8[.., columns, 3]`, by BT.601. A pair of pixels shares its chroma.
    pub fn yuv422_to_rgb(&mut self, x: Value, order: YuvOrder, range: YuvRange) -> Result<Value> {
        let (x, last) = self.own_pixels(x, 2)?;
        let (g, luma) = (&mut self.ir, usize::from(order == YuvOrder::Uyvy));
        let mut dims = g.dims(x).to_vec();
        if last == 0 || dims[last - 1] % 2 == 1 {
            let error = error!("YUV422 has pairs of pixels, but {} has an odd width", g.ty(x));
            return Err(error.help("crop it to an even width, from an even column"));
        }
        let pairs = g.reshape(x, &[&dims[..last - 1], &[dims[last - 1] / 2, 4]].concat())?;
        // Each channel picks its own bytes. Terms that a broadcast shared would be stored, as `i32`.
        let mut pick = |[left, right]: [usize; 2]| {
            let bytes = Tensor::new(I32, &[2, 3], [left, left, left, right, right, right])?;
            let bytes = g.constant(bytes);
            g.gather(pairs, bytes, last)
        };
        let (y, u, v) = (pick([luma, 2 + luma])?, pick([1 - luma; 2])?, pick([3 - luma; 2])?);
        let (black, of_luma, of_chroma) = match range {
            YuvRange::Full => (0, 1.0, 2.0),
            YuvRange::Limited => (16, 255.0 / 219.0, 255.0 / 112.0),
        };
        let (red, blue) = (of_chroma * (1.0 - LUMA[0]), of_chroma * (1.0 - LUMA[2]));
        let of_u = [0.0, -blue * LUMA[2] / LUMA[1], blue];
        let of_v = [red, -red * LUMA[0] / LUMA[1], 0.0];
        let rgb = mix(g, &[(y, black, &[of_luma]), (u, 128, &of_u), (v, 128, &of_v)])?;
        dims[last] = 3;
        self.build(|g| g.reshape(rgb, &dims))
    }

    /// From `u8[.., 3]` to `0.299 R + 0.587 G + 0.114 B` as `u8[.., 1]`.
    pub fn rgb_to_grey(&mut self, x: Value) -> Result<Value> {
        let (x, last) = self.own_pixels(x, 3)?;
        let mut terms = Vec::new();
        for channel in 0..3 {
            terms.push((self.ir.slice_axis(x, last, channel, 1)?, 0, &LUMA[channel..=channel]));
        }
        self.build(|g| mix(g, &terms))
    }

    /// Stretches `[rows, columns]` or `[.., rows, columns, channels]` to `size`, rows first.
    ///
    /// Both pictures have the same outer edges, and a pixel's value lies at its centre. Integers are
    /// the exact result, rounded once, with ties away from zero.
    pub fn resize(&mut self, x: Value, size: [usize; 2], method: Resampling) -> Result<Value> {
        let mut y = self.own_along(x, &[0, 1])?;
        let g = &mut self.ir;
        let (element, mut dims, top) = (g.element(y), g.dims(y).to_vec(), g.rank(y).max(3) - 3);
        for side in [dims[top], dims[top + 1], size[0], size[1]] {
            ensure!(
                (1..=MOST_PIXELS).contains(&side),
                "cannot resize {} to {size:?}: each side must have from 1 to {MOST_PIXELS} pixels",
                g.ty(y)
            );
        }
        let blends = element.is_float() || (element.is_integer() && element.size() <= 2);
        let expected = "\"nearest\", unless the picture has floats, or integers of 8 or 16 bits";
        check(blends || method == Resampling::Nearest, "method", expected)?;

        // One table for all the taps of an axis, so that each source has one reader, and is computed
        // only where it is picked.
        let rows = Taps::new(dims[top], size[0], method);
        let columns = Taps::new(dims[top + 1], size[1], method);
        for (axis, taps) in [(top, &rows), (top + 2, &columns)] {
            let sources = g.constant(Tensor::new(I32, &taps.dims, taps.sources.iter().copied())?);
            y = g.gather(y, sources, axis)?;
        }
        // Now `[.., rows, taps, columns, taps, ..]`.
        if method != Resampling::Nearest {
            let total = rows.total * columns.total;
            let wide = match element.size() {
                _ if element.is_float() => element,
                bytes if (total as u64) << (8 * bytes) < 1 << 31 => I32,
                _ => I64,
            };
            y = g.convert(y, wide)?;
            for (axis, taps) in [(top, &rows), (top + 2, &columns)] {
                let mut shape = taps.dims.to_vec();
                shape.resize(g.rank(y) - axis, 1);
                let weights = g.constant(Tensor::new(wide, &shape, taps.weights.iter().copied())?);
                y = g.binary(Mul, y, weights)?;
            }
            y = g.reduce(Add, y, &[top + 1, top + 3])?;
            y = g.binary_with(if wide == element { Div } else { DivRounded }, y, total)?;
            y = g.convert(y, element)?;
        }
        dims[top..top + 2].copy_from_slice(&size);
        self.build(|g| g.reshape(y, &dims))
    }

    /// Pixels of so many `bytes`, and the axis that holds those.
    fn own_pixels(&self, x: Value, bytes: usize) -> Result<(ir::Value, usize)> {
        let x = self.own_static(x)?;
        if self.ir.element(x) != U8 || self.ir.dims(x).last() != Some(&bytes) {
            let error = error!("expected pixels of {bytes} bytes, not {}", self.ir.ty(x));
            return Err(error.help(format!("give the picture as u8[rows, columns, {bytes}]")));
        }
        Ok((x, self.ir.rank(x) - 1))
    }
}

/// The sum of `(x − zero) · factors` over `terms`, rounded and saturated to `u8`.
fn mix(g: &mut ir::Graph, terms: &[(ir::Value, i32, &[f64])]) -> Result<ir::Value> {
    let mut sum = g.scalar(I32, 1 << (FRACTION_BITS - 1));
    for &(x, zero, factors) in terms {
        let fixed = |factor: &f64| (factor * f64::from(1 << FRACTION_BITS)).round() as i32;
        let factors = g.constant(Tensor::vector(I32, factors.iter().map(fixed)));
        let x = g.convert(x, I32)?;
        let x = g.binary_with(Sub, x, zero)?;
        let term = g.binary(Mul, x, factors)?;
        sum = g.binary(Add, term, sum)?;
    }
    for (op, number) in [(Shr, FRACTION_BITS), (Max, 0), (Min, 255)] {
        sum = g.binary_with(op, sum, number)?;
    }
    g.convert(sum, U8)
}

/// What each new pixel along one axis is made of.
struct Taps {
    /// Of both tables: the new pixels, and the taps of each.
    dims: [usize; 2],
    sources: Vec<usize>,
    weights: Vec<usize>,
    /// The sum of a pixel's weights.
    total: usize,
}

impl Taps {
    /// Positions are whole numbers, in a unit of which an old pixel is `new` wide, and a new one `old`.
    fn new(old: usize, new: usize, method: Resampling) -> Self {
        let spanned = |pixel: usize| ((pixel + 1) * old).div_ceil(new) - pixel * old / new;
        let (count, total) = match method {
            Resampling::Nearest => (1, 1),
            Resampling::Bilinear => (2, 2 * new),
            Resampling::Area => ((0..new).map(spanned).max().unwrap_or(1), old),
        };
        let (mut sources, mut weights) = (Vec::new(), Vec::new());
        for cell in 0..new * count {
            let (start, tap) = (cell / count * old, cell % count);
            let (source, weight) = match method {
                Resampling::Nearest => ((2 * start + old) / (2 * new), 1),
                Resampling::Bilinear => {
                    // In half units, from the first old centre to the new one.
                    let centre = (2 * start + old).saturating_sub(new);
                    (centre / total + tap, [total - centre % total, centre % total][tap])
                }
                Resampling::Area => {
                    let source = start / new + tap;
                    let end = (start + old).min((source + 1) * new);
                    (source, end.saturating_sub(start.max(source * new)))
                }
            };
            sources.push(source.min(old - 1));
            weights.push(weight);
        }
        Self { dims: [new, count], sources, weights, total }
    }
}
