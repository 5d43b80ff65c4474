//! Functions of one quantised number, computed at build time and kept as tables.

use super::{call::OperatorCall, quantization::Activation};
use crate::{
    Result, eval,
    ir::{ElementType::*, Graph, Op, Quantization, Tensor, UnaryOp, Value},
    list::MapEach,
};

/// Appends an elementwise function to a graph.
pub(super) type Function<'a> = &'a dyn Fn(&mut Graph, Value) -> Result<Value>;

/// The values of `function` at `points`.
pub(super) fn sample(points: Tensor, function: Function) -> Result<Tensor> {
    let mut graph = Graph::default();
    let points = graph.constant(points);
    graph.results = vec![function(&mut graph, points)?];
    Ok(eval::call(&graph, &[])?.remove(0))
}

/// `function` of `x`: one [`Op::Lookup`] if `x` is `i8`, and otherwise its own operations.
pub(super) fn tabulated(graph: &mut Graph, x: Value, function: Function) -> Result<Value> {
    if graph.element(x) != I8 {
        return function(graph, x);
    }
    let table = sample(Tensor::vector(I8, i8::MIN..=i8::MAX), function)?;
    graph.add(Op::Lookup(table), &[x])
}

/// A `function` of floats, applied to the real numbers that the first input stands for.
pub(super) fn real_function(
    graph: &mut Graph,
    call: &OperatorCall,
    function: Function,
) -> Result<Value> {
    let x = call.input(0)?;
    if graph.element(x) == F32 {
        return function(graph, x);
    }
    let (input, output) = (call.input_quantization(0)?, call.output_quantization()?);
    if graph.element(x) == I16 {
        let table = interpolation_table(input, output, function)?;
        return graph.formula([x], |[x]| x.to(I32).interpolate(table).to(I16));
    }
    let to = Activation::NONE.output(call)?.to;
    tabulated(graph, x, &|graph, x| {
        let real = graph.dequantize(x, input)?;
        let y = function(graph, real)?;
        graph.formula([y], |[y]| {
            let steps = (y * (1.0 / output.scale)).unary(UnaryOp::Round).to(I32);
            (steps.to(I64) + output.zero_point).saturate(to)
        })
    })
}

/// Intervals into which [`interpolation_table`] cuts the range of `i16`.
const INTERVALS: usize = 512;

/// The `i16` results of `function` at both ends of each interval. Each is nudged to share the
/// error of a straight line between its interval's start and middle.
pub(super) fn interpolation_table(
    input: Quantization,
    output: Quantization,
    function: Function,
) -> Result<Tensor> {
    let ends =
        |by: Quantization| [-32768, 32767].map_each(|end| by.scale * (end - by.zero_point) as f32);
    let ([first, last], [least, greatest]) = (ends(input), ends(output));
    let step = (last - first) / INTERVALS as f32;
    let start = |interval: usize| first + interval as f32 * step;
    let points = (0..=INTERVALS).flat_map(|n| [start(n), start(n) + step / 2.0]);
    let values = sample(Tensor::vector(F32, points.chain([last])), function)?.floats();
    let steps = |point: usize| values[point] as f32 * (65536.0 / (greatest - least));
    let entry = |interval: usize| {
        let [start, middle, end] = [0, 1, 2].map_each(|offset| steps(2 * interval + offset));
        let error = ((end + start.round()) / 2.0).round() - middle.round();
        start.round() - (error / 2.0).round()
    };
    let entries = (0..INTERVALS).map(entry);
    Ok(Tensor::vector(I16, entries.chain([steps(values.len() - 1).round()])))
}
