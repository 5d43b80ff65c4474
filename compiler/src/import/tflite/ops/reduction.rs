//! Reductions along axes, and running totals.

use super::{arithmetic::finish_total, prelude::*, shape::resolve_axes};
use crate::list::MapEach;

/// Of the stored values.
pub fn plain(graph: &mut Graph, call: &OperatorCall, op: BinaryOp) -> Result<Value> {
    reduce(graph, call, |graph, x, axes| graph.reduce(op, x, axes))
}

pub fn sum(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    match is_quantized(graph, call)? {
        true => reduce(graph, call, |graph, _, axes| quantized_sum(graph, call, axes, false)),
        false => plain(graph, call, Add),
    }
}

pub fn product(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    match is_quantized(graph, call)? {
        true => reduce(graph, call, |graph, _, axes| quantized_product(graph, call, axes)),
        false => plain(graph, call, Mul),
    }
}

pub fn mean(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    reduce(graph, call, |graph, x, axes| match graph.element(x) {
        F32 | I64 => graph.mean(x, axes),
        I32 => {
            let wide = graph.convert(x, I64)?;
            let mean = graph.mean(wide, axes)?;
            graph.convert(mean, I32)
        }
        _ => quantized_sum(graph, call, axes, true),
    })
}

/// Applies `remove` to the axes that input 1 lists, and puts them back if the options say so.
fn reduce(
    graph: &mut Graph,
    call: &OperatorCall,
    remove: impl FnOnce(&mut Graph, Value, &[usize]) -> Result<Value>,
) -> Result<Value> {
    let x = call.input(0)?;
    let axes = match graph.rank(x) {
        // A scalar ignores its axes.
        0 => Vec::new(),
        rank => resolve_axes(call.ints(graph, 1)?, rank)?,
    };
    let y = remove(graph, x, &axes)?;
    if call.options.get(0)? { graph.insert_unit_dims(y, &axes) } else { Ok(y) }
}

fn quantized_sum(
    graph: &mut Graph,
    call: &OperatorCall,
    axes: &[usize],
    is_mean: bool,
) -> Result<Value> {
    let (x, input) = (call.input(0)?, call.input_quantization(0)?);
    let terms: usize = axes.iter().map(|&axis| graph.dims(x)[axis]).product();
    let mut scale =
        multiplier(f64::from(input.scale) / f64::from(call.output_quantization()?.scale))?;
    if is_mean && terms > 0 {
        // The division by the count goes into the mantissa, and truncates.
        let bits = (terms.ilog2() as i32).min(31 + scale.shift);
        scale = Multiplier {
            mantissa: ((i64::from(scale.mantissa) << bits) / terms as i64) as i32,
            shift: scale.shift - bits,
        };
    }
    let input_zero_point = input.zero_point.wrapping_mul(terms as i32);
    let output = Requantize { input_zero_point, ..Activation::NONE.output(call)? };
    graph.add(QuantizedMean { axes: sorted_axes(axes), multiplier: scale, output }.into(), &[x])
}

/// Each factor is followed by the same share of the rescaling, so that the product stays in range.
fn quantized_product(graph: &mut Graph, call: &OperatorCall, axes: &[usize]) -> Result<Value> {
    let (input, output) = (call.input_quantization(0)?, call.output_quantization()?);
    let factors = centred(graph, call, 0)?;
    let count: usize = axes.iter().map(|&axis| graph.dims(factors)[axis]).product();
    let share = libm::pow(output.scale.into(), 1.0 / count as f64);
    let scale = multiplier(f64::from(input.scale) / share)?;
    let wide = |spec| Requantize { rounding: Rounding::Wide, ..spec };
    // The second accumulator says whether a factor has been seen.
    let types = [I32, Bool, I32, Bool].map_each(|element| Type::new(element, []));
    let body = Graph::function(types, |body, inputs| {
        let product = body.formula([inputs[0], inputs[2]], |[a, b]| a.to(I64) * b.to(I64))?;
        let product = body.requantize(product, &[scale], wide(Requantize::to(I32)))?;
        Ok(vec![body.select(inputs[1], product, inputs[2])?, inputs[3]])
    })?;
    let dims = graph.dims(factors).to_vec();
    let operands =
        [factors, graph.fill(Bool, &dims, true)?, graph.scalar(I32, 0), graph.scalar(Bool, false)];
    let product = graph.add_multiple(Op::Fold { axes: axes.to_vec(), body }, &operands)?[0];
    let product = graph.convert(product, I64)?;
    graph.requantize(product, &[scale], wide(Activation::NONE.output(call)?))
}

/// ARG_MAX and ARG_MIN: the first element that `beats` all before it and is beaten by none after.
pub fn position(graph: &mut Graph, call: &OperatorCall, beats: BinaryOp) -> Result<Value> {
    let x = call.input(0)?;
    let axis = resolve_axis(call.int(graph, 1)?, graph.rank(x))?;
    let position = graph.arg_extreme(x, axis, beats)?;
    graph.convert(position, call.index_element(0)?)
}

pub fn cumsum(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let axis = resolve_axis(call.int(graph, 1)?, graph.rank(x))?;
    let (exclusive, reverse) = (call.options.get(0)?, call.options.get(1)?);
    if !is_narrow(graph, x) {
        return graph.cumulative(Add, x, axis, exclusive, reverse);
    }
    let steps = centred(graph, call, 0)?;
    let totals = graph.cumulative(Add, steps, axis, exclusive, reverse)?;
    finish_total(graph, call, totals)
}

/// Along the last axis.
pub fn l2_normalization(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    ensure!(Activation::fused(call, 0)? == Activation::NONE, "it cannot have a fused activation");
    let x = call.input(0)?;
    let (axis, is_quantized) = (resolve_axis(-1, graph.rank(x))?, is_narrow(graph, x));
    let x = if is_quantized { centred(graph, call, 0)? } else { x };
    let squares = graph.binary(Mul, x, x)?;
    let total = graph.reduce_keeping_dims(Add, squares, &[axis])?;
    if !is_quantized {
        return graph.formula([x, total], |[x, total]| x / total.unary(UnaryOp::Sqrt).max(1e-6));
    }
    expect_output(call, 1.0 / 128.0, 0)?;
    graph.formula([x, total], |[x, total]| {
        let [mantissa, shift] = gemmlowp::inverse_sqrt(total);
        match call.is_recentred {
            true => gemmlowp::requantize(x << 7, mantissa, shift, Requantize::to(I8)),
            false => gemmlowp::requantize(x, mantissa, shift + 7, Requantize::to(I8)),
        }
    })
}
