//! Arithmetic on several tensors, which broadcast.

use super::prelude::*;
use crate::list::MapEach;

/// On the stored values.
pub fn plain(graph: &mut Graph, call: &OperatorCall, op: BinaryOp) -> Result<Value> {
    graph.binary(op, call.input(0)?, call.input(1)?)
}

/// As [`plain`], for an operator whose first option is a fused activation.
fn activated(graph: &mut Graph, call: &OperatorCall, op: BinaryOp) -> Result<Value> {
    let y = plain(graph, call, op)?;
    Activation::fused(call, 0)?.apply(graph, call, y)
}

/// The scales of the two inputs and of the output.
fn scales(call: &OperatorCall) -> Result<[f32; 3]> {
    let all =
        [call.input_quantization(0)?, call.input_quantization(1)?, call.output_quantization()?];
    Ok(all.map(|by| by.scale))
}

/// Input `index` less its zero point, shifted left and multiplied by `factor`, as `i32`.
pub fn aligned(
    graph: &mut Graph,
    call: &OperatorCall,
    index: usize,
    input_shift: u32,
    factor: impl Into<f64>,
) -> Result<Value> {
    let input_zero_point = call.input_quantization(index)?.zero_point;
    let spec = Requantize { input_zero_point, input_shift, ..Requantize::to(I32) };
    graph.requantize(call.input(index)?, &[multiplier(factor)?], spec)
}

/// The one type of both inputs and the output, by which the room for shifting them is chosen.
fn common_element(graph: &Graph, call: &OperatorCall) -> Result<ElementType> {
    let (a, b) = (graph.element(call.input(0)?), graph.element(call.input(1)?));
    let output = call.output_element()?;
    ensure!([a, b] == [output; 2], "it takes {a} and {b} to {output}, but needs one type for all");
    Ok(output)
}

/// Bits by which a sum's terms are raised, which leaves one to spare in an `i32`.
fn sum_headroom(graph: &Graph, call: &OperatorCall) -> Result<u32> {
    Ok(if common_element(graph, call)? == I16 { 15 } else { 20 })
}

pub fn add(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    if !is_quantized(graph, call)? {
        return activated(graph, call, Add);
    }
    let [a, b, scale] = scales(call)?.map(f64::from);
    // Refuses the scales that `quantized_add` would clamp.
    multiplier(2.0 * a.max(b) / scale / f64::from(1 << sum_headroom(graph, call)?))?;
    let term = |index| -> Result<_> { Ok((call.input(index)?, call.input_quantization(index)?)) };
    graph.quantized_add(
        [term(0)?, term(1)?],
        scale as f32,
        Activation::fused(call, 0)?.output(call)?,
    )
}

pub fn sub(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    if !is_quantized(graph, call)? {
        return activated(graph, call, Sub);
    }
    let ([a, b, output], bits) = (scales(call)?.map(f64::from), sum_headroom(graph, call)?);
    let common = 2.0 * a.max(b);
    let (a, b) =
        (aligned(graph, call, 0, bits, a / common)?, aligned(graph, call, 1, bits, b / common)?);
    let difference = graph.binary(Sub, a, b)?;
    let scale = multiplier(common / (f64::from(1 << bits) * output))?;
    graph.requantize(difference, &[scale], Activation::fused(call, 0)?.output(call)?)
}

pub fn mul(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    if !is_quantized(graph, call)? {
        return activated(graph, call, Mul);
    }
    let [a, b, output] = scales(call)?.map(f64::from);
    let product = QuantizedMul {
        zero_points: [call.input_quantization(0)?, call.input_quantization(1)?]
            .map_each(|by| by.zero_point),
        multiplier: multiplier(a * b / output)?,
        output: Activation::fused(call, 0)?.output(call)?,
    };
    graph.add(product.into(), &[call.input(0)?, call.input(1)?])
}

pub fn div(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    if !is_narrow(graph, call.input(0)?) {
        return activated(graph, call, Div);
    }
    let [a, b, output] = scales(call)?;
    let (scale, output) =
        (multiplier(a / (b * output))?, Activation::fused(call, 0)?.output(call)?);
    let operands = [centred(graph, call, 0)?, centred(graph, call, 1)?];
    graph.formula(operands, |[a, b]| {
        let a = b.lt(0).select(-a, a);
        let [inverse, zeros] = gemmlowp::reciprocal(b.unary(UnaryOp::Abs).max(1));
        let headroom = gemmlowp::leading_zeros(a.binary(Xor, a >> 31)) - 1;
        let quotient = gemmlowp::mul(a << headroom, inverse);
        let shift = zeros - headroom + (scale.shift - 31);
        // A shift stops at 31 bits, and past that nothing is left.
        let quotient = shift.gt(-32).select(quotient, 0);
        // A shift to the left would overflow, for a quotient that is far out of range anyway.
        gemmlowp::requantize(quotient, scale.mantissa, shift.min(-1), output)
    })
}

pub fn squared_difference(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let square = |graph: &mut Graph, a, b| {
        graph.formula([a, b], |[a, b]| {
            let difference = a - b;
            difference * difference
        })
    };
    if !is_narrow(graph, call.input(0)?) {
        return square(graph, call.input(0)?, call.input(1)?);
    }
    let [a, b, output] = scales(call)?.map(f64::from);
    let (common, bits) = (2.0 * a.max(b), if common_element(graph, call)? == I16 { 0 } else { 7 });
    let (a, b) =
        (aligned(graph, call, 0, bits, a / common)?, aligned(graph, call, 1, bits, b / common)?);
    let y = square(graph, a, b)?;
    let scale = multiplier(common * common / (f64::from(1 << (2 * bits)) * output))?;
    graph.requantize(y, &[scale], Activation::NONE.output(call)?)
}

pub fn add_n(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let is_quantized = is_narrow(graph, call.input(0)?);
    let term = |graph: &mut Graph, index| {
        if is_quantized { centred(graph, call, index) } else { call.input(index) }
    };
    let mut sum = term(graph, 0)?;
    for index in 1..call.values.len() {
        let is_alike =
            !is_quantized || call.input_quantization(index)? == call.input_quantization(0)?;
        ensure!(is_alike, "its inputs 0 and {index} differ in scale or zero point");
        let next = term(graph, index)?;
        sum = graph.binary(Add, sum, next)?;
    }
    if is_quantized { finish_total(graph, call, sum) } else { Ok(sum) }
}

/// The output of ADD_N or CUMSUM from a sum of centred inputs.
///
/// It rounds as TFLite Micro does, to 19 fractional bits and then to a step. The product has 64
/// bits, because those 19 leave room in an `i32` for only 16 terms.
pub fn finish_total(graph: &mut Graph, call: &OperatorCall, sum: Value) -> Result<Value> {
    const FRACTION: i32 = 19;
    let (input, output) = (call.input_quantization(0)?, call.output_quantization()?);
    // From 2¹⁶ up, any sum but zero saturates.
    let scale = multiplier((f64::from(input.scale) / f64::from(output.scale)).min(65536.0))?;
    let to = Activation::NONE.output(call)?.to;
    graph.formula([sum], |[sum]| {
        let fine = (sum.to(I64) * scale.mantissa + (1 << (30 - FRACTION))) >> (31 - FRACTION);
        (gemmlowp::shift_right(fine, FRACTION - scale.shift) + output.zero_point).saturate(to)
    })
}

/// The remainder of a truncating division, and whether its sign is not the divisor's.
fn remainder<'a>(a: Term<'a>, b: Term<'a>) -> [Term<'a>; 2] {
    let rest = a.binary(Rem, b);
    [rest, b.lt(0).select(rest.gt(0), rest.lt(0))]
}

pub fn floor_mod(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.formula([call.input(0)?, call.input(1)?], |[a, b]| {
        let [rest, is_opposed] = remainder(a, b);
        is_opposed.select(rest + b, rest)
    })
}

pub fn floor_div(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.formula([call.input(0)?, call.input(1)?], |[a, b]| {
        let [rest, is_opposed] = remainder(a, b);
        // The floor of a rounded quotient would be one too high for 1 / 0.1.
        let truncated = match a.element() {
            F32 => ((a - rest) / b).unary(UnaryOp::Round),
            _ => a / b,
        };
        truncated - is_opposed.to(a.element())
    })
}
