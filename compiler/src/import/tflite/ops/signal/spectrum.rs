//! From a frame of samples to its spectrum, and back.

use super::*;

pub fn window(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let shift = options(call)?.size("shift", 0..=31)?;
    signal::window(graph, call.input(0)?, call.input(1)?, shift)
}

pub fn auto_scale(graph: &mut Graph, call: &OperatorCall) -> Result<Vec<Value>> {
    Ok(signal::auto_scale(graph, call.input(0)?)?.to_vec())
}

/// Bins are pairs of a real and an imaginary part. A short frame is padded with zeros.
pub fn rfft(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let rows = Rows::new(graph, call)?;
    let length = fft_length(call, rows.length)?;
    let bins = match graph.element(rows.x).is_float() {
        true => graph.transform(Transform::Rfft, rows.x, 1, length)?,
        false => signal::rfft(graph, rows.x, length)?,
    };
    rows.restore(graph, bins, &[length + 2])
}

pub fn irfft(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (rows, length) = (Rows::new(graph, call)?, fft_length(call, 2)?);
    ensure!(
        rows.length == length + 2,
        "{length} samples come from {} numbers, not {}",
        length + 2,
        rows.length
    );
    let samples = if graph.element(rows.x).is_float() {
        let bins = graph.reshape(rows.x, &[rows.count, length / 2 + 1, 2])?;
        graph.transform(Transform::Irfft, bins, 1, length)?
    } else {
        graph.add(IntegerFft { length, is_inverse: true }.into(), &[rows.x])?
    };
    rows.restore(graph, samples, &[length])
}

fn fft_length(call: &OperatorCall, least: usize) -> Result<usize> {
    let length = options(call)?.size("fft_length", least..=crate::limits::TRANSFORM_POINTS)?;
    match length % 2 {
        0 => Ok(length),
        _ => Err(error!("an FFT cannot have the length {length}").help("use an even length")),
    }
}

pub fn energy(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let ((x, length), options) = (vector(graph, call, 0, I16)?, options(call)?);
    let start = options.size("start_index", 0..=length / 2)?;
    signal::energy(graph, x, start..options.size("end_index", start..=length / 2)?)
}
