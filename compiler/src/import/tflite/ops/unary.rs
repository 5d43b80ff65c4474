//! Mathematical functions of one tensor.

use super::prelude::*;

/// On the stored values.
pub fn plain(graph: &mut Graph, call: &OperatorCall, op: UnaryOp) -> Result<Value> {
    graph.unary(op, call.input(0)?)
}

/// On the real numbers that the stored values stand for.
pub fn function(graph: &mut Graph, call: &OperatorCall, op: UnaryOp) -> Result<Value> {
    lookup::real_function(graph, call, &|graph, x| graph.unary(op, x))
}

pub fn square(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.binary(Mul, call.input(0)?, call.input(0)?)
}

pub fn abs(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    if !is_quantized(graph, call)? {
        return plain(graph, call, UnaryOp::Abs);
    }
    let (input, output) = (call.input_quantization(0)?, Activation::NONE.output(call)?);
    let scale = multiplier(input.scale / call.output_quantization()?.scale)?;
    lookup::tabulated(graph, call.input(0)?, &|graph, x| {
        let steps = graph.formula([x], |[x]| (x.to(I32) - input.zero_point).unary(UnaryOp::Abs))?;
        graph.requantize(steps, &[scale], output)
    })
}

pub fn rsqrt(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    /// Fractional bits that the inverse root of the stored value keeps.
    const BITS: i32 = 20;
    let x = call.input(0)?;
    if !is_narrow(graph, x) {
        return plain(graph, call, UnaryOp::Rsqrt);
    }
    let (input, output) = (call.input_quantization(0)?, Activation::NONE.output(call)?);
    let unit = f64::from(input.scale.sqrt() * call.output_quantization()?.scale);
    let scale = multiplier(1.0 / unit / f64::from(1 << BITS))?;
    lookup::tabulated(graph, x, &|graph, x| {
        graph.formula([x], |[x]| {
            let x = x.to(I32) - input.zero_point;
            let [mantissa, shift] = gemmlowp::inverse_sqrt(x);
            let root = gemmlowp::requantize(
                gemmlowp::number(x, 1),
                mantissa,
                shift + BITS,
                Requantize::to(I32),
            );
            x.gt(0)
                .select(gemmlowp::requantize(root, scale.mantissa, scale.shift, output), output.max)
        })
    })
}

pub fn log(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let element = graph.element(call.input(0)?);
    if element == F32 {
        return plain(graph, call, UnaryOp::Log);
    }
    let output = call.output_quantization()?;
    let least = (element.least().int() as i32 - output.zero_point) as f32 * output.scale;
    lookup::real_function(graph, call, &|graph, x| {
        graph.formula([x], |[x]| x.gt(0).select(x.unary(UnaryOp::Log), least))
    })
}

/// A quantised result is truncated, not rounded.
pub fn sqrt(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    if !is_narrow(graph, x) {
        return plain(graph, call, UnaryOp::Sqrt);
    }
    let (input, output) = (call.input_quantization(0)?, call.output_quantization()?);
    lookup::tabulated(graph, x, &|graph, x| {
        let real = graph.dequantize(x, input)?;
        graph.formula([x, real], |[x, real]| {
            let steps = (real.max(0).unary(UnaryOp::Sqrt) / output.scale).to(U16);
            (steps.to(I32) + output.zero_point).saturate(x.element())
        })
    })
}
