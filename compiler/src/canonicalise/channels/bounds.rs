//! The bounds of each channel, through operations that keep channels apart.

use std::rc::Rc;

use super::{Flow, Interval, classes::Classes, width};
use crate::{ir::*, list::IntoList};

/// The bounds of `count` channels, to which `value` broadcasts, from its type or its constant value.
pub(super) fn untracked(graph: &Graph, value: Value, count: usize) -> Rc<[Interval]> {
    let element = graph.element(value);
    match graph.as_constant(value).filter(|_| !element.is_float()) {
        Some(tensor) if tensor.count() == 1 => vec![Interval::point(tensor.get(0).int()); count],
        Some(tensor) if tensor.count() == count && width(graph, value) == count => {
            tensor.scalars().map(|x| Interval::point(x.int())).into_list()
        }
        _ => vec![Interval::of(element); count],
    }
    .into()
}

/// The bounds of the channels of `value`, which follow from its operands' by `flow`.
pub(super) fn through(
    classes: &Classes,
    graph: &Graph,
    value: Value,
    flow: Flow,
) -> Rc<[Interval]> {
    let (op, operands) = (graph.op(value), graph.operands(value));
    let (element, count) = (graph.element(value), width(graph, value));
    let own = |&x: &Value| classes.bounds(x, width(graph, x));
    match flow {
        _ if element.is_float() => return untracked(graph, value, count),
        Flow::Joined => return operands.iter().flat_map(|x| own(x).to_vec()).collect(),
        Flow::Cyclic { start } => {
            let source = own(&operands[0]);
            return source.iter().cycle().skip(start).take(count).copied().collect();
        }
        Flow::Parallel { .. } => {}
    }
    let inputs: Vec<_> = operands.iter().map(|&x| classes.bounds(x, count)).into_list();
    let (first, mut column) = (operands[0], Vec::new());
    let terms = Interval::point((graph.ty(first).count() / graph.ty(value).count()) as i128);
    let picks_or_averages = stays_within_cells(graph, value);
    let body = match op {
        Op::Composite(layer) => layer.body(graph.types(operands)).ok(),
        _ => None,
    };
    let channel = |channel: usize| {
        column.clear();
        column.extend(inputs.iter().map(|bounds| bounds[channel]));
        if let Some(body) = &body {
            return Interval::of_nodes(body, &column)[body.results[0].node.index()];
        }
        match op {
            _ if op.is_elementwise() => {
                Interval::elementwise(op, &column, graph.element(first), element)
            }
            Op::Concatenate(_) | Op::Pad(_) => column.iter().fold(column[0], |all, &x| all.hull(x)),
            Op::Reduce { op: BinaryOp::Add, .. } => column[0].times(terms).wrapped(element),
            _ if picks_or_averages => column[0],
            _ => Interval::of(element),
        }
    };
    (0..count).map(channel).collect()
}

/// Whether each result lies between the least and the greatest of some cells of the first operand.
fn stays_within_cells(graph: &Graph, value: Value) -> bool {
    let dims = graph.dims(graph.operands(value)[0]);
    match graph.op(value) {
        Op::Reduce { op, .. } => matches!(op, BinaryOp::Min | BinaryOp::Max) && !dims.contains(&0),
        Op::ReduceWindow { op, window } => {
            // The `i32` sum of this many 16-bit cells cannot wrap.
            let cells = window.iter().fold(1usize, |cells, axis| cells.saturating_mul(axis.size));
            let averages =
                *op == WindowOp::Mean && graph.element(value).size() <= 2 && cells < 1 << 15;
            (averages || matches!(op, WindowOp::Min | WindowOp::Max))
                && window.iter().zip(dims).all(|(axis, &size)| axis.always_sees_input(size))
        }
        op => op.properties().picks == Picks::First,
    }
}
