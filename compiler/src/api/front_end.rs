//! From samples to features. Each stage is spelled out, and patterns move it into the kernels.

use std::f64::consts::LOG10_E;

use super::{
    Constant, Graph, Value,
    conventions::{DctNorm, FrontEnd, Intensity, Logarithm, PadMode, Preset, check, need},
};
use crate::{
    Result,
    error::error,
    ir::{self, BinaryOp, Transform, UnaryOp},
    limits,
    list::IntoList,
    wording::thousands,
};

/// Each stage starts from the result of the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Stft,
    Spectrogram,
    Mel,
    LogMel,
    Mfcc,
}

/// Front ends. Each takes floats whose last axis is time, and puts two axes in its place, in the order
/// that [`FrontEnd::time_last`] says.
impl Graph {
    /// The complex spectrum of each frame, of `fft / 2 + 1` bins.
    pub fn stft(&mut self, x: Value, front: &FrontEnd) -> Result<Value> {
        self.front_end(x, front, Stage::Stft)
    }

    /// The power or magnitude of the [`stft`](Self::stft).
    pub fn spectrogram(&mut self, x: Value, front: &FrontEnd) -> Result<Value> {
        self.front_end(x, front, Stage::Spectrogram)
    }

    /// The [`spectrogram`](Self::spectrogram) through a [mel bank](Constant::mel_bank).
    pub fn mel_spectrogram(&mut self, x: Value, front: &FrontEnd) -> Result<Value> {
        self.front_end(x, front, Stage::Mel)
    }

    /// The logarithm of the [`mel_spectrogram`](Self::mel_spectrogram).
    pub fn log_mel(&mut self, x: Value, front: &FrontEnd) -> Result<Value> {
        self.front_end(x, front, Stage::LogMel)
    }

    /// The [`dct`](Self::dct) of the bands of [`log_mel`](Self::log_mel).
    pub fn mfcc(&mut self, x: Value, front: &FrontEnd) -> Result<Value> {
        self.front_end(x, front, Stage::Mfcc)
    }

    /// The first `coefficients` of the DCT of type II along `axis`, as a matrix product.
    pub fn dct(
        &mut self,
        x: Value,
        axis: usize,
        coefficients: usize,
        norm: DctNorm,
    ) -> Result<Value> {
        let x = self.own_floats("a DCT", x, &[axis])?;
        let (size, last) = (self.ir.dims(x)[axis], self.ir.rank(x) - 1);
        check((1..=size).contains(&coefficients), "coefficients", &format!("from 1 to {size}"))?;
        let matrix = Constant::dct(self.ir.element(x), [size, coefficients], norm)?;
        let (rows, matrix) = (self.ir.move_axis(x, axis, last)?, self.ir.constant(matrix.0));
        let y = self.ir.matmul(rows, matrix)?;
        self.build(|graph| graph.move_axis(y, last, axis))
    }

    fn front_end(&mut self, x: Value, front: &FrontEnd, last: Stage) -> Result<Value> {
        let signal = self.own_floats("a front end", x, &[0])?;
        let (front, element, time) =
            (front.filled(), self.ir.element(signal), self.ir.rank(signal) - 1);
        let mut y = self.spectra(x, time, &front)?;
        if last >= Stage::Spectrogram {
            y = match need!(front.spectrum) {
                Intensity::Power => self.power(y)?,
                Intensity::Magnitude => self.magnitude(y)?,
            };
        }
        if last >= Stage::Mel {
            let bank = self.constant(Constant::mel_bank(element, &front)?);
            y = self.matmul(y, bank)?;
        }
        if last >= Stage::LogMel {
            let bands = self.own(y)?;
            y = self.build(|graph| logarithm(graph, bands, &front))?;
        }
        if last == Stage::Mfcc {
            y = self.dct(y, time + 1, need!(front.coefficients), need!(front.dct_norm))?;
        }
        let (y, place) = (self.own(y)?, time + usize::from(need!(front.time_last)));
        self.build(|graph| graph.move_axis(y, time, place))
    }

    /// `[.., frames, bins, 2]`
    fn spectra(&mut self, mut x: Value, time: usize, front: &FrontEnd) -> Result<Value> {
        // The size from which the preset takes the other one is the one to ask for.
        if front.frame.is_none() && front.preset == Some(Preset::TfSignal) {
            return Err(front.lacks("frame"));
        }
        let (fft, frame, hop) = (need!(front.fft), need!(front.frame), need!(front.hop));
        let most = limits::TRANSFORM_POINTS;
        check((1..=most).contains(&fft), "fft", &format!("from 1 to {}", thousands(most)))?;
        check((1..=fft).contains(&frame), "frame", &format!("from 1 to `fft`, {fft}"))?;
        check(hop > 0, "hop", "at least 1")?;
        let element = self.ty(x)?.element();
        let window = Constant::window(element, need!(front.window), frame, need!(front.periodic))?;
        let size = if frame < fft && need!(front.center_window) { fft } else { frame };
        let mut window = window.0.floats();
        window.splice(..0, vec![0.0; (size - frame) / 2]);
        window.resize(size, 0.0);

        if need!(front.center) {
            x = self.pad_axis(x, time, (size / 2, size / 2), need!(front.pad_mode))?;
        }
        if front.pad_end == Some(true) {
            let samples = self.ir.dims(self.own(x)?)[time];
            let end = samples.saturating_sub(1) / hop * hop + size;
            x = self.pad_axis(x, time, (0, end.saturating_sub(samples)), PadMode::Zeros)?;
        }
        let x = self.own(x)?;
        self.build(|graph| {
            let frames = graph.frames(x, time, size, hop).map_err(|error| error.blame("frame"))?;
            let window = graph.constant(ir::Tensor::vector(element, window));
            let tapered = graph.binary(BinaryOp::Mul, frames, window)?;
            graph.transform(Transform::Rfft, tapered, time + 1, fft)
        })
    }
}

fn logarithm(graph: &mut ir::Graph, mut y: ir::Value, front: &FrontEnd) -> Result<ir::Value> {
    let (factor, is_db) = match need!(front.log) {
        Logarithm::Ln => (1.0, false),
        Logarithm::Log10 => (LOG10_E, false),
        Logarithm::PowerDb => (10.0 * LOG10_E, true),
        Logarithm::AmplitudeDb => (20.0 * LOG10_E, true),
    };
    if (front.floor, front.offset) == (None, None) {
        let error = error!("the logarithm has neither `floor` nor `offset`").blame("log");
        return Err(
            error.help("give `offset` for `log(x + offset)`, or `floor` for `log(max(x, floor))`")
        );
    }
    for (op, name, number) in
        [(BinaryOp::Add, "offset", front.offset), (BinaryOp::Max, "floor", front.floor)]
    {
        let number = number.unwrap_or(0.0);
        check((0.0..f64::INFINITY).contains(&number), name, "at least 0")?;
        if number > 0.0 {
            y = graph.binary_with(op, y, number)?;
        }
    }
    y = graph.unary(UnaryOp::Log, y)?;
    if factor != 1.0 {
        y = graph.binary_with(BinaryOp::Mul, y, factor)?;
    }

    let top_db = if is_db { need!(front.top_db) } else { front.top_db.unwrap_or(f64::INFINITY) };
    check(top_db >= 0.0, "top_db", "at least 0")?;
    check(is_db || top_db.is_infinite(), "top_db", "left out, unless `log` is in decibels")?;
    // Both libraries take the greatest across channels too, but torchaudio not across batches of those.
    let rank = graph.rank(y);
    let batch = if front.preset == Some(Preset::Torchaudio) { rank.saturating_sub(3) } else { 0 };
    let axes: Vec<_> = (batch..rank).into_list();
    let greatest = graph.reduce(BinaryOp::Max, y, &axes)?;
    let greatest = graph.insert_unit_dims(greatest, &axes)?;
    if top_db.is_finite() {
        let least = graph.binary_with(BinaryOp::Sub, greatest, top_db)?;
        y = graph.binary(BinaryOp::Max, y, least)?;
    }
    match front.relative_to_max {
        Some(true) => graph.binary(BinaryOp::Sub, y, greatest),
        _ => Ok(y),
    }
}
