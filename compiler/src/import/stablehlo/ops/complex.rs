//! Fourier transforms, and what operations do to complex tensors, which have a last axis of 2 here.

use std::sync::Arc;

use super::Lowering;
use crate::{
    Result,
    error::{bail, ensure},
    import::stablehlo::{
        call::OperatorCall,
        syntax::{Operation, Region},
    },
    ir::{BinaryOp::*, Graph, Op, Transform, Type, UnaryOp, Value},
};

const BY_PARTS: &str = "write it with the `real` and `imag` parts";

/// How an operation comes to work on complex tensors.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Its usual lowering serves.
    Same,
    /// Its usual lowering runs on the real parts, and again on the imaginary ones.
    Linear,
    /// Its usual lowering runs on each pair of parts of its first two operands.
    Bilinear,
    Unary(fn(&mut Graph, Value) -> Result<Value>),
    Binary(fn(&mut Graph, Value, Value) -> Result<Value>),
    Own(fn(&mut OperatorCall) -> Result<Value>),
}

/// Nothing, if the operation does not take complex tensors.
pub(crate) fn rule(name: &str) -> Option<Rule> {
    use Rule::*;
    Some(match name.split_once('.')?.1 {
        "add" | "subtract" | "negate" | "constant" | "complex" | "real" | "imag" | "fft" => Same,
        "call" | "composite" | "custom_call" | "case" | "if" | "while" => Same,
        "optimization_barrier" | "get_dimension_size" | "concatenate" | "reverse" => Same,
        "reshape" | "dynamic_reshape" | "broadcast_in_dim" | "dynamic_broadcast_in_dim" => Same,
        "slice" | "transpose" => Linear,
        "pad" | "gather" | "scatter" | "reduce" | "reduce_window" | "dynamic_slice" => Linear,
        "dynamic_pad" | "dynamic_gather" | "dynamic_update_slice" | "real_dynamic_slice" => Linear,
        "dot" | "dot_general" | "convolution" | "dynamic_conv" => Bilinear,
        "abs" => Unary(Graph::magnitude),
        "square" => Unary(|graph, z| graph.complex_product(z, z)),
        "exponential" => Unary(exponential),
        "log" => Unary(logarithm),
        "sqrt" => Unary(square_root),
        "sign" => Unary(sign),
        "multiply" => Binary(Graph::complex_product),
        "divide" => Binary(Graph::complex_quotient),
        "power" => Binary(power),
        "compare" => Own(compare),
        "convert" => Own(convert),
        "select" => Own(select),
        "iota" | "dynamic_iota" => Own(iota),
        _ => return None,
    })
}

pub(super) fn lower(call: &mut OperatorCall, usual: Lowering, rule: Rule) -> Result<Vec<Value>> {
    Ok(vec![match rule {
        Rule::Same => return usual.apply(call),
        Rule::Linear => {
            let scales = scales(call.operation);
            if scales && call.graph.as_real(call.operands::<3>()?[2]).is_none() {
                bail!("it can only multiply by real numbers; {BY_PARTS}");
            }
            let re = on_parts(call, usual, [0, 0])?;
            let im = on_parts(call, usual, [1, usize::from(!scales)])?;
            call.graph.rejoin(re, im)?
        }
        Rule::Bilinear => bilinear(call, usual)?,
        Rule::Unary(lowering) => lowering(call.graph, call.operands::<1>()?[0])?,
        Rule::Binary(lowering) => {
            let [a, b] = call.operands()?;
            lowering(call.graph, a, b)?
        }
        Rule::Own(lowering) => lowering(call)?,
    }])
}

/// The result of `usual` on one part of the first operand, and one part of each other complex one.
fn on_parts(call: &mut OperatorCall, usual: Lowering, parts: [usize; 2]) -> Result<Value> {
    let whole = call.operands.clone();
    for (number, &operand) in whole.iter().enumerate() {
        if call.operation.takes_complex(number) {
            call.operands[number] = call.graph.complex_part(operand, parts[number.min(1)])?;
        }
    }
    let results = usual.apply(call)?;
    call.operands = whole;
    ensure!(results.len() == 1, "with complex numbers, it must have one result");
    Ok(results[0])
}

fn bilinear(call: &mut OperatorCall, usual: Lowering) -> Result<Value> {
    let [a, b, ..] = call.operands[..] else { bail!("it takes two operands") };
    let mut parts_of = |number, z| match call.operation.takes_complex(number) {
        true if call.graph.as_real(z).is_none() => 2,
        _ => 1,
    };
    let (left, right) = (parts_of(0, a), parts_of(1, b));
    let mut sums = [None; 2];
    for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        if i < left && j < right {
            let term = on_parts(call, usual, [i, j])?;
            sums[i ^ j] = Some(match sums[i ^ j] {
                Some(sum) => call.graph.binary(if i == j { Sub } else { Add }, sum, term)?,
                None => term,
            });
        }
    }
    let re = sums[0].expect("the real parts are always multiplied");
    match sums[1] {
        Some(im) => call.graph.complex(re, im),
        None => call.graph.complex_from_real(re),
    }
}

/// Whether `region` only applies the operation `name` to its two arguments.
fn only_applies(region: &Region, name: &str) -> bool {
    let ([a, b], [only], [result]) =
        (&region.arguments[..], &region.operations[..], region.returned())
    else {
        return false;
    };
    let is_read = |name| only.operands.iter().any(|operand| operand.name == name);
    only.name == name && only.results == [(result.name, 1)] && is_read(a.name) && is_read(b.name)
}

/// Whether the operation is a scatter that multiplies.
fn scales(operation: &Operation) -> bool {
    operation.name == "stablehlo.scatter"
        && operation.regions.iter().any(|region| only_applies(region, "stablehlo.multiply"))
}

/// What the operation's one region does to each part of two complex numbers.
pub(crate) fn body_on_parts(call: &OperatorCall) -> Result<Arc<Graph>> {
    let [region] = call.regions()?;
    let op = match (&region.arguments[..], region.returned()) {
        ([_, second], [result]) if result.name == second.name => None,
        _ if only_applies(region, "stablehlo.add") => Some(Add),
        _ if scales(call.operation) => Some(Mul),
        _ => bail!("its body can only add complex numbers; {BY_PARTS}"),
    };
    Graph::function(vec![Type::new(call.result_type()?.element, []); 2], |body, x| {
        Ok(vec![op.map_or(Ok(x[1]), |op| body.binary(op, x[0], x[1]))?])
    })
}

pub(super) fn fft(call: &mut OperatorCall) -> Result<Value> {
    let ([mut x], lengths) = (call.operands()?, call.sizes(&["fft_length", "length"])?);
    let (last, others) = match call.word(&["fft_type", "type"]).unwrap_or_default() {
        "FFT" => (Transform::Fft, Transform::Fft),
        "IFFT" => (Transform::Ifft, Transform::Ifft),
        "RFFT" => (Transform::Rfft, Transform::Fft),
        "IRFFT" => (Transform::Irfft, Transform::Ifft),
        other => bail!("`{other}` is none of FFT, IFFT, RFFT and IRFFT"),
    };
    let (count, graph) = (lengths.len(), &mut *call.graph);
    let rank = if last == Transform::Rfft { graph.rank(x) } else { graph.parts_axis(x)? };
    ensure!((1..=rank).contains(&count), "it needs from 1 to {rank} lengths, not {count}");
    for step in 0..count {
        // Real samples are the first thing read, or the last thing written.
        let n = if last == Transform::Irfft { step } else { count - 1 - step };
        let transform = if n == count - 1 { last } else { others };
        x = graph.transform(transform, x, rank - count + n, lengths[n])?;
    }
    Ok(x)
}

pub(super) fn from_parts(call: &mut OperatorCall) -> Result<Value> {
    let ([re, im], graph) = (call.operands()?, &mut *call.graph);
    // This is how JAX spells a conjugate, whose product with `z` is then seen to be a power.
    if let (Some(z), Op::Unary(UnaryOp::Neg)) = (graph.as_part(re, 0), graph.op(im))
        && graph.as_part(graph.operands(im)[0], 1) == Some(z)
    {
        return graph.conjugate(z);
    }
    graph.complex(re, im)
}

/// A real tensor has parts too.
pub(super) fn part(call: &mut OperatorCall, part: usize) -> Result<Value> {
    let ([x], graph) = (call.operands()?, &mut *call.graph);
    let z = if call.operation.takes_complex(0) { x } else { graph.complex_from_real(x)? };
    graph.complex_part(z, part)
}

/// To a real type, the imaginary part is dropped.
fn convert(call: &mut OperatorCall) -> Result<Value> {
    let ([x], to) = (call.operands()?, call.result_type()?.element);
    let x = call.graph.convert(x, to)?;
    match (call.operation.takes_complex(0), call.operation.gives_complex()) {
        (true, true) => Ok(x),
        (false, _) => call.graph.complex_from_real(x),
        (true, false) => {
            let re = part(call, 0)?;
            call.graph.convert(re, to)
        }
    }
}

fn iota(call: &mut OperatorCall) -> Result<Value> {
    let counts = super::movement::iota(call)?;
    let re = call.graph.complex_part(counts, 0)?;
    call.graph.complex_from_real(re)
}

fn select(call: &mut OperatorCall) -> Result<Value> {
    let ([condition, a, b], graph) = (call.operands()?, &mut *call.graph);
    let condition = graph.insert_unit_dims(condition, &[graph.rank(condition)])?;
    graph.select(condition, a, b)
}

fn compare(call: &mut OperatorCall) -> Result<Value> {
    let (each, join) = match call.word(&["comparison_direction", ""]) {
        Some("EQ") => (Eq, And),
        Some("NE") => (Ne, Or),
        _ => bail!("complex numbers have no order; compare their `abs`, `real` or `imag`"),
    };
    let ([a, b], graph) = (call.operands()?, &mut *call.graph);
    let parts = graph.binary(each, a, b)?;
    graph.reduce(join, parts, &[graph.parts_axis(a)?])
}

fn exponential(graph: &mut Graph, z: Value) -> Result<Value> {
    let parts = graph.complex_parts(z)?;
    let [re, im] = graph.formulas(parts, |[re, im]| {
        let size = re.unary(UnaryOp::Exp);
        // The size may be infinite.
        [size * im.unary(UnaryOp::Cos), im.binary(Eq, 0).select(im, size * im.unary(UnaryOp::Sin))]
    })?;
    graph.complex(re, im)
}

fn logarithm(graph: &mut Graph, z: Value) -> Result<Value> {
    let ([re, im], size) = (graph.complex_parts(z)?, graph.magnitude(z)?);
    let (log, angle) = (graph.unary(UnaryOp::Log, size)?, graph.binary(Atan2, im, re)?);
    graph.complex(log, angle)
}

/// The larger part of the root comes from a sum that cannot cancel, and the other from that one.
fn square_root(graph: &mut Graph, z: Value) -> Result<Value> {
    let ([re, im], size) = (graph.complex_parts(z)?, graph.magnitude(z)?);
    let [re, im] = graph.formulas([re, im, size], |[re, im, size]| {
        let large = ((size + re.unary(UnaryOp::Abs)) * 0.5).unary(UnaryOp::Sqrt);
        let small = large.binary(Eq, 0).select(large, im / (large * 2));
        let (is_left, signed) = (re.lt(0), im.lt(0).select(-large, large));
        [is_left.select(small.unary(UnaryOp::Abs), large), is_left.select(signed, small)]
    })?;
    graph.complex(re, im)
}

fn sign(graph: &mut Graph, z: Value) -> Result<Value> {
    let size = graph.magnitude(z)?;
    let size = graph.insert_unit_dims(size, &[graph.rank(size)])?;
    graph.formula([z, size], |[z, size]| size.binary(Eq, 0).select(z, z / size))
}

/// `exp(b · log a)`, where the logarithm of zero is kept finite, so that its powers are 0 and 1.
fn power(graph: &mut Graph, a: Value, b: Value) -> Result<Value> {
    let log = logarithm(graph, a)?;
    let log = graph.binary_with(Max, log, -1e30)?;
    let exponent = graph.complex_product(b, log)?;
    exponential(graph, exponent)
}
