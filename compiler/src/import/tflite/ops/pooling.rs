//! Pooling. Quantised values are pooled as they are stored, so the scale does not change.

use super::{convolution::window, prelude::*};

pub fn max(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let y = pool(graph, call, call.input(0)?, WindowOp::Max)?;
    Activation::fused(call, 5)?.apply(graph, call, y)
}

pub fn average(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let y = if call.is_recentred {
        // Ties go away from zero, so it matters where zero is.
        let unsigned = graph.flip(x, U8)?;
        let mean = pool(graph, call, unsigned, WindowOp::Mean)?;
        graph.flip(mean, I8)?
    } else {
        pool(graph, call, x, WindowOp::Mean)?
    };
    Activation::fused(call, 5)?.apply(graph, call, y)
}

pub fn l2(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let squares = graph.binary(Mul, call.input(0)?, call.input(0)?)?;
    let mean = pool(graph, call, squares, WindowOp::Mean)?;
    let y = graph.unary(UnaryOp::Sqrt, mean)?;
    Activation::fused(call, 5)?.apply(graph, call, y)
}

fn pool(graph: &mut Graph, call: &OperatorCall, x: Value, op: WindowOp) -> Result<Value> {
    let sizes = [call.positive_option(4, "height", 0)?, call.positive_option(3, "width", 0)?];
    let [rows, columns] = window(graph, call, x, sizes, [1, 1])?;
    let window = vec![WindowAxis::UNIT, rows, columns, WindowAxis::UNIT];
    graph.add(Op::ReduceWindow { op, window }, &[x])
}
