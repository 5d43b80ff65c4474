//! Comparisons, and choices by their results.

use super::{arithmetic::aligned, prelude::*};

pub fn compare(graph: &mut Graph, call: &OperatorCall, op: BinaryOp) -> Result<Value> {
    let is_quantized = is_quantized(graph, call)?;
    let mut side = |index| {
        let x = call.input(index)?;
        match graph.element(x) {
            // The real number with 8 fractional bits, so that values closer than that are equal.
            narrow if is_quantized && (narrow == I8 || matches!(op, Eq | Ne)) => {
                aligned(graph, call, index, 8, call.input_quantization(index)?.scale)
            }
            // The runtimes compare other `i16` as stored, which is right only on one scale.
            I16 if is_quantized => graph.dequantize(x, call.input_quantization(index)?),
            _ => Ok(x),
        }
    };
    let (a, b) = (side(0)?, side(1)?);
    graph.binary(op, a, b)
}

/// A condition of one dimension chooses along the first axis, rather than the last.
pub fn select(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (mut condition, if_true) = (call.input(0)?, call.input(1)?);
    if graph.rank(condition) == 1 {
        condition = graph.insert_unit_dims(condition, &Vec::from_iter(1..graph.rank(if_true)))?;
    }
    graph.select(condition, if_true, call.input(2)?)
}

pub fn select_v2(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.select(call.input(0)?, call.input(1)?, call.input(2)?)
}
