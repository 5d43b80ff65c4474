//! SVDF: a dense layer gives features, and each unit filters the history of `rank` of them.
//!
//! The history is kept time first, so that the filter is a grouped convolution.

use super::{prelude::*, weighted::hybrid_dense};

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const HISTORY: usize = 4;

pub fn svdf(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let (x, time_weights) = (call.input(0)?, call.input(TIME_WEIGHTS)?);
    let rank = call.positive_option(0, "rank", 0)?;
    let (&[batch, _], &[features, length @ (1..)]) = (graph.dims(x), graph.dims(time_weights))
    else {
        bail!("its input and its time weights must be matrices")
    };
    ensure!(
        features.is_multiple_of(rank),
        "{features} features do not divide into units of rank {rank}"
    );
    let units = features / rank;

    let info = call.input_info(HISTORY)?;
    let history = scope.variable(graph, info, &[batch, length, 1, features])?;
    let newest = newest_features(graph, call)?;
    let newest = graph.reshape(newest, &[batch, 1, 1, features])?;
    let history = graph.shift_in(history, newest, 1)?;
    scope.set_variable(graph, info.index, history)?;

    let filter = graph.formula([time_weights], |[weights]| {
        let weights = weights.reshape(&[units, rank, 1, length]);
        weights.then(|graph, weights| graph.transpose(weights, &[0, 3, 2, 1]))
    })?;
    let filter = match (graph.element(x), graph.element(filter)) {
        (F32, I8) => graph.dequantize(filter, call.input_quantization(TIME_WEIGHTS)?)?,
        _ => filter,
    };
    let filter = call.folded(graph, filter);
    let y = filter_history(graph, call, history, filter)?;
    Ok(vec![graph.reshape(y, &[batch, units])?])
}

fn newest_features(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, weights) = (call.input(0)?, call.input(FEATURE_WEIGHTS)?);
    let features = graph.dims(call.input(TIME_WEIGHTS)?)[0];
    if let (F32, I8, 2) = (graph.element(x), graph.element(weights), graph.rank(weights)) {
        let scale = Tensor::scalar(F32, call.weight_scale(FEATURE_WEIGHTS)?);
        return hybrid_dense(graph, x, weights, scale, call.options.get(2)?);
    }
    if graph.element(x) == F32 {
        let bias = graph.constant(Tensor::filled(F32, &[features], 0)?);
        return graph.dense(x, weights, bias, 0);
    }
    let (input, history) = (call.input_quantization(0)?, call.input_quantization(HISTORY)?);
    let element = call.input_info(HISTORY)?.element()?;
    ensure!(matches!(element, I8 | I16), "its state must be i8 or i16, not {element}");
    let bias = graph.constant(Tensor::filled(I32, &[features], 0)?);
    let sums = graph.dense(x, weights, bias, input.zero_point)?;
    let scale = input.scale * call.weight_scale(FEATURE_WEIGHTS)? / history.scale;
    let spec = Requantize { zero_point: history.zero_point, ..Requantize::to(element) };
    graph.requantize(sums, &[multiplier(scale)?], spec)
}

fn filter_history(
    graph: &mut Graph,
    call: &OperatorCall,
    history: Value,
    filter: Value,
) -> Result<Value> {
    let (units, size) = (graph.dims(filter)[0], graph.dims(filter)[1]);
    let is_float = graph.element(history) == F32;
    let bias = match call.optional_input(BIAS) {
        Some(bias) => bias,
        None => graph.constant(Tensor::filled(if is_float { F32 } else { I32 }, &[units], 0)?),
    };
    let mut conv = Conv {
        window: [WindowAxis { size, ..WindowAxis::UNIT }, WindowAxis::UNIT],
        groups: units,
        zero_point: 0,
    };
    if is_float {
        let sums = graph.add(Op::Conv(conv), &[history, filter, bias])?;
        return Activation::fused(call, 1)?.apply(graph, call, sums);
    }
    let by = call.input_quantization(HISTORY)?;
    conv.zero_point = by.zero_point;
    let sums = graph.add(Op::Conv(conv), &[history, filter, bias])?;
    let scale = by.scale * call.weight_scale(TIME_WEIGHTS)? / call.output_quantization()?.scale;
    // The integer operator ignores its fused activation.
    graph.requantize(sums, &[multiplier(scale)?], Activation::NONE.output(call)?)
}
