//! Fourier transforms, windows and mel filters. A last axis of 1 is real, and one of 2 is complex.

use std::f64::consts::TAU;

use super::prelude::*;
use crate::list::MapEach;

/// `x` with a last axis of 2, and its rank without that.
fn as_complex(g: &mut Graph, x: Value) -> Result<(Value, usize)> {
    let [_, .., 1 | 2] = g.dims(x) else {
        let error = error!("{} is neither a real signal nor a complex one", g.ty(x));
        return Err(error.help("give it a last axis of 1 if it is real, or of 2 if it is complex"));
    };
    let rank = g.rank(x) - 1;
    Ok((g.resize_axis(x, rank, 2)?, rank))
}

fn forward(g: &mut Graph, z: Value, axis: usize, length: usize, onesided: bool) -> Result<Value> {
    if onesided && let Some(re) = g.as_real(z) {
        let re = g.remove_unit_dims(re, &[g.rank(re) - 1])?;
        return g.transform(Transform::Rfft, re, axis, length);
    }
    let bins = g.transform(Transform::Fft, z, axis, length)?;
    g.resize_axis(bins, axis, if onesided { length / 2 + 1 } else { length })
}

pub(crate) fn dft(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let (z, rank) = as_complex(g, c.input(0)?)?;
    let axis = match c.opset() {
        ..20 => c.int("axis", 1)?,
        _ => c.single(g, "axis", 2)?.unwrap_or(-2),
    };
    let axis = axis_of(axis, rank + 1)?;
    ensure!(axis < rank, "its axis cannot be the last, which holds the real and imaginary parts");
    let (inverse, onesided) = (c.flag("inverse", false)?, c.flag("onesided", false)?);
    let length = match c.single(g, "dft_length", 1)? {
        Some(length) => size_of(length)?,
        None if inverse && onesided => 2 * g.dims(z)[axis].saturating_sub(1),
        None => g.dims(z)[axis],
    };
    match (inverse, onesided) {
        (false, _) => forward(g, z, axis, length, onesided),
        (true, false) => g.transform(Transform::Ifft, z, axis, length),
        (true, true) => {
            let samples = g.transform(Transform::Irfft, z, axis, length)?;
            g.insert_unit_dims(samples, &[rank])
        }
    }
}

pub(crate) fn stft(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let (x, window) = (c.input(0)?, c.optional(2));
    let hop = size_of(c.required_single(g, "frame_step", 1)?)?;
    // PyTorch leaves out the last axis of a real signal.
    let (x, is_real) = match *g.dims(x) {
        [batch, samples] | [batch, samples, 1] => (g.reshape(x, &[batch, samples])?, true),
        [_, _, 2] => (x, false),
        _ => bail!("its signal must be `[batch, samples, 1 or 2]`, not {}", g.ty(x)),
    };
    let size = match c.single(g, "frame_length", 3)? {
        Some(size) => size_of(size)?,
        None => window.map_or(g.dims(x)[1], |window| g.ty(window).count()),
    };
    let mut frames = g.frames(x, 1, size, hop)?;
    if let Some(window) = window {
        if g.dims(window) != [size] {
            let error =
                error!("its window is {}, but its frames have {size} samples", g.ty(window));
            return Err(error.help("pad the window with zeros to `frame_length`"));
        }
        let window = if is_real { window } else { g.insert_unit_dims(window, &[1])? };
        frames = g.binary(Mul, frames, window)?;
    }
    let z = if is_real { g.complex_from_real(frames)? } else { frames };
    forward(g, z, 2, size, c.flag("onesided", true)?)
}

/// The table `x` in the type that the operator asks for, as a constant unless it is vast.
fn table(g: &mut Graph, c: &OperatorCall, x: Value) -> Result<Value> {
    let x = g.convert(x, c.element("output_datatype")?.unwrap_or(F32))?;
    Ok(c.known(g, x).map_or(x, |tensor| g.constant(tensor)))
}

/// `a − b · cos θ + d · cos 2θ`, where θ makes one turn along the window.
pub(crate) fn window(g: &mut Graph, c: &OperatorCall, [a, b, d]: [f64; 3]) -> Result<Value> {
    let size = size_of(c.required_single(g, "size", 0)?)?;
    let period = size as f64 - if c.flag("periodic", true)? { 0.0 } else { 1.0 };
    let steps = g.iota(F64, &[size], 0)?;
    let window = g.formula([steps], |[steps]| {
        let cosine = |turns: f64| (steps * (turns * TAU / period)).unary(UnaryOp::Cos);
        cosine(2.0) * d - cosine(1.0) * b + a
    })?;
    table(g, c, window)
}

pub(crate) fn hamming_window(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let terms = match c.opset() {
        ..29 => [25.0 / 46.0, 21.0 / 46.0, 0.0],
        _ => [c.float("alpha", 0.54)?, c.float("beta", 0.46)?, 0.0],
    };
    window(g, c, terms)
}

/// ONNX rounds each triangle's corners down to whole bins, and stops a step short of the upper edge.
pub(crate) fn mel_weight_matrix(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let number = |index| -> Result<_> { Ok(c.constant(g, index)?.reshape(&[])?.get(0).float()) };
    let (bands, length) = (size_of(number(0)? as i64)?, size_of(number(1)? as i64)?);
    let (rate, low, high) = (number(2)?, number(3)?, number(4)?);
    let bins_per_hertz = (length + 1) as f64 / rate;
    if !(0.0 <= low && low <= high && rate > 0.0 && high * bins_per_hertz < (length / 2 + 2) as f64)
    {
        let error = error!("its bands cannot reach from {low} to {high} Hz at a rate of {rate} Hz");
        return Err(error.help("keep both edges, in order, between 0 and half the sample rate"));
    }
    let [low, high] = [low, high].map_each(|hertz| 2595.0 * libm::log10(1.0 + hertz / 700.0));
    let (corners, bins) = (g.iota(F64, &[bands + 2], 0)?, g.iota(F64, &[length / 2 + 1, 1], 0)?);
    let ten = g.scalar(F64, 10);
    let weights = g.formula([corners, bins, ten], |[corners, bin, ten]| {
        let mels = corners * ((high - low) / (bands + 2) as f64) + low;
        let hertz = (ten.binary(Pow, mels / 2595) - 1) * 700;
        let corners = (hertz * (length + 1) / rate).unary(UnaryOp::Floor);
        let [start, peak, end] = [0, 1, 2].map_each(|first| corners.slice(0, first, bands));
        let slopes = ((bin - start) / (peak - start)).min((end - bin) / (end - peak));
        bin.binary(Ne, peak).select(slopes.max(0), 1)
    })?;
    table(g, c, weights)
}
