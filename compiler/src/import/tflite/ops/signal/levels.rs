//! What follows a filter bank: square root, noise reduction, gain control and logarithm.

use super::*;

pub fn square_root(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    signal::square_root(graph, call.input(0)?, call.input(1)?)
}

pub fn spectral_subtraction(
    graph: &mut Graph,
    call: &OperatorCall,
    scope: &mut Scope,
) -> Result<Vec<Value>> {
    let ((x, length), options) = (vector(graph, call, 0, U32)?, options(call)?);
    options.size("num_channels", length..=length)?;
    let alternating = |name: &str| -> Result<_> {
        Ok([options.size(name, ANY)?, options.size(&format!("alternate_{name}"), ANY)?])
    };
    let smoothing = signal::Smoothing {
        gain: alternating("smoothing")?,
        decay: alternating("one_minus_smoothing")?,
        least: options.size("min_signal_remaining", ANY)?,
        extra_bits: options.size("smoothing_bits", 0..=31)?,
        bits: options.size("spectral_subtraction_bits", 0..=63)?,
        is_clamped: options.flag("clamping"),
    };
    scope.with_memory(graph, call, [Type::new(U32, [length])], |graph, [noise]| {
        let [y, noise] = signal::subtract_noise(graph, [x, noise], &smoothing)?;
        Ok(([noise], vec![y, noise]))
    })
}

pub fn pcan(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let shift = options(call)?.size("snr_shift", 0..=63)?;
    signal::pcan(graph, [call.input(0)?, call.input(1)?, call.input(2)?], shift)
}

pub fn log(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let options = options(call)?;
    let correction = options.size("input_correction_bits", 0..=31)?;
    signal::log(graph, call.input(0)?, correction, options.size("output_scale", ANY)?)
}
