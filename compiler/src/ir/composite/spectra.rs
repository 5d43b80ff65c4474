//! Real signals: their frames, their spectra, and the way back.

use super::{Definition, Reach, attributes, exactly, fourier};
use crate::{
    Result,
    error::{ensure, error},
    ir::{element::named_enum, *},
    limits,
};

attributes! {
    /// `(x: [.., n])`: `[.., frames, size]`, where frame `f` starts at `f · hop`.
    struct Frames {
        size: usize,
        hop: usize,
    }
}

impl Frames {
    /// How many whole frames there are in so many `samples`.
    pub fn count(&self, samples: usize) -> Result<usize> {
        let Self { size, hop } = *self;
        ensure!(size > 0 && hop > 0, "a frame's size and hop must be at least 1");
        let Some(spare) = samples.checked_sub(size) else {
            let error = error!("a frame of {size} does not fit in {samples} samples");
            return Err(error.help("pad the signal, or make the frame shorter"));
        };
        Ok(spare / hop + 1)
    }
}

impl Definition for Frames {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let axis = graph.rank(x).checked_sub(1).ok_or_else(|| error!("a scalar has no frames"))?;
        let frames = self.count(graph.dims(x)[axis])?;
        let dims = [&graph.dims(x)[..axis], &[frames, self.size]].concat();
        let framed = if frames == 1 || self.hop == self.size {
            graph.slice_axis(x, axis, 0, frames * self.size)?
        } else {
            let frame = graph.iota(ElementType::I32, &[frames, self.size], 0)?;
            let offset = graph.iota(ElementType::I32, &[frames, self.size], 1)?;
            graph.formula([x, frame, offset], |[x, frame, offset]| {
                x.gather(frame * self.hop + offset, axis)
            })?
        };
        Ok(vec![graph.reshape(framed, &dims)?])
    }
}

named_enum! {
    /// What a spectrum gives for each bin.
    pub(crate) enum Bin {
        /// Its two parts, along a further axis.
        Complex = "complex",
        /// `re² + im²`
        Power = "power",
        /// The root of the power, so infinite where that is.
        Magnitude = "magnitude",
    }
}

attributes! {
    /// `(x: [.., n])`: `[.., frames, bins]`, the Fourier transform of each of its [`Frames`], times
    /// the `window` and padded with zeros to `length`. Importers make a [plain](Self::plain) one, and
    /// patterns move the rest into it.
    struct Spectrum {
        size: usize,
        hop: usize,
        /// A factor for each sample of a frame, or none at all.
        window: Tensor,
        length: usize,
        first_bin: usize,
        bins: usize,
        each: Bin,
    }
}

impl Spectrum {
    /// NumPy's `rfft`.
    pub fn plain(element: ElementType, length: usize) -> Self {
        let (window, bins) = (Tensor::vector(element, [0; 0]), length / 2 + 1);
        Self { size: length, hop: length, window, length, first_bin: 0, bins, each: Bin::Complex }
    }

    pub fn frames(&self) -> Frames {
        Frames { size: self.size, hop: self.hop }
    }
}

impl Definition for Spectrum {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let Self { size, length, first_bin, bins, .. } = *self;
        ensure!((size..=limits::TRANSFORM_POINTS).contains(&length), "its length is out of range");
        ensure!(first_bin.saturating_add(bins) <= length / 2 + 1, "it has fewer bins than that");
        let mut frames = graph.add(self.frames().into(), &[x])?;
        if self.window.dims() != [0] {
            ensure!(self.window.dims() == [size], "its window must have the size of a frame");
            let window = graph.constant(self.window.clone());
            frames = graph.binary(BinaryOp::Mul, frames, window)?;
        }
        let dims = graph.dims(frames).to_vec();
        let rows = graph.reshape(frames, &[graph.ty(frames).count() / size, size])?;
        let rows = graph.resize_axis(rows, 1, length)?;
        let points = graph.complex_from_real(rows)?;
        let all = fourier::nested(graph, points)?;
        let z = graph.slice_axis(all, 1, first_bin, bins)?;
        let y = match self.each {
            Bin::Complex => z,
            Bin::Power => graph.power(z)?,
            Bin::Magnitude => graph.power(z).and_then(|power| graph.unary(UnaryOp::Sqrt, power))?,
        };
        Ok(vec![graph.reshape(y, &[&dims[..dims.len() - 1], &graph.dims(y)[1..]].concat())?])
    }
}

attributes! {
    /// `(z: [.., length / 2 + 1, 2])`: `[.., length]`, the real signal that has this spectrum. No such
    /// signal gives an imaginary part to bin 0 or to bin `length / 2`, so those are ignored.
    struct Waveform {
        length: usize,
    }
}

impl Definition for Waveform {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([z], length) = (exactly(operands)?, self.length);
        ensure!((1..=limits::TRANSFORM_POINTS).contains(&length), "its length is out of range");
        ensure!(graph.dims(z).ends_with(&[length / 2 + 1, 2]), "it needs {} bins", length / 2 + 1);
        let axis = graph.rank(z) - 2;
        let pairs = (length - 1) / 2;
        let real_bin = |graph: &mut Graph, first, count| {
            let bin = graph.slice_axis(z, axis, first, count)?;
            let re = graph.complex_part(bin, 0)?;
            graph.complex_from_real(re)
        };
        let (zero, middle) = (real_bin(graph, 0, 1)?, real_bin(graph, length / 2, 1 - length % 2)?);
        let low = graph.slice_axis(z, axis, 1, pairs)?;
        let high = graph.add(Op::Reverse(vec![axis]), &[low])?;
        let high = graph.conjugate(high)?;
        let all = graph.concatenate(&[zero, low, middle, high], axis)?;
        let signal = graph.add(Fourier { is_inverse: true }.into(), &[all])?;
        Ok(vec![graph.complex_part(signal, 0)?])
    }
}
