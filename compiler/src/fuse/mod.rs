//! Groups operations into loop nests, so that the tensors between them never exist.
//!
//! A fusion has one result. A producer goes into all of its consumers or into none, so no fusion
//! can make a cycle. Parameters and constants stay outside, as operands.

mod decide;
mod kinds;

#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

pub(crate) use decide::Decision;
pub(crate) use kinds::{is_contiguous_concatenation, view_offset};

use crate::{Input, Result, ir::*, list::IntoList};

/// Fuses a canonical graph and the bodies of its loops and cases, and records each decision.
pub(crate) fn run(graph: &Graph, input: Input, decisions: &mut Vec<Decision>) -> Result<Graph> {
    let (live, read) = (graph.live_nodes(), graph.read_values());
    let members = decide::members(graph, input, decisions);
    let inside: HashSet<_> = members.values().flatten().collect();
    let mut fused = Graph::for_pass();
    let mut copies: HashMap<Value, Value> = HashMap::new();
    let copied = |copies: &HashMap<_, _>, values: &[Value]| {
        values.iter().map(|value| copies[value]).into_list::<Vec<_>>()
    };
    for (id, node) in graph.nodes().filter(|(id, _)| !inside.contains(id)) {
        fused.origin = node.origin.clone();
        if let Some(members) = members.get(&id) {
            for root in graph.values(id).into_iter().filter(|value| read.contains(value)) {
                let (op, operands) = fusion(graph, root, members)?;
                copies.insert(root, fused.add(op, &copied(&copies, &operands))?);
            }
        } else if live[id.index()] || matches!(node.op, Op::Parameter { .. } | Op::State { .. }) {
            let op = fuse_nested(&node.op, decisions)?;
            let results = fused.add_multiple(op, &copied(&copies, &node.operands))?;
            copies.extend(graph.values(id).into_iter().zip(results));
        }
    }
    fused.results = copied(&copies, &graph.results);
    fused.next_states = copied(&copies, &graph.next_states);
    fused.keeps_faults = graph.keeps_faults;
    fused.inputs = graph.inputs.clone();
    fused.outputs = graph.outputs.clone();
    Ok(fused)
}

fn fuse_nested(op: &Op, decisions: &mut Vec<Decision>) -> Result<Op> {
    let mut op = op.clone();
    if matches!(op, Op::Loop(_) | Op::Case(_)) {
        for nested in op.subgraphs_mut() {
            *nested = Arc::new(run(nested, Input::Whole, decisions)?);
        }
    }
    Ok(op)
}

/// The fusion of `root` with the nodes `inside` it, which are in order, and its operands.
fn fusion(graph: &Graph, root: Value, inside: &[NodeId]) -> Result<(Op, Vec<Value>)> {
    let (mut body, mut operands) = (Graph::default(), Vec::new());
    let mut copies: HashMap<Value, Value> = HashMap::new();
    for &id in inside.iter().chain([&root.node]) {
        let node = graph.node(id);
        for &operand in &node.operands {
            if let Entry::Vacant(copy) = copies.entry(operand) {
                body.origin = None;
                copy.insert(body.parameter(graph.ty(operand).clone())?);
                operands.push(operand);
            }
        }
        body.origin = node.origin.clone();
        let arguments: Vec<_> = node.operands.iter().map(|operand| copies[operand]).into_list();
        let results = body.add_multiple(node.op.clone(), &arguments)?;
        copies.extend(graph.values(id).into_iter().zip(results));
    }
    body.results = vec![copies[&root]];
    Ok((Op::Fusion(Arc::new(body)), operands))
}
