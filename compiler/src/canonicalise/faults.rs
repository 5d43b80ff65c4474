//! Turns the requirements that could not be proved into arithmetic on one byte of flags.
//!
//! The byte is the graph's last state, so that it has a place of its own between runs. A loop
//! carries its share, and a branch returns it. A graph without requirements stays as it is.

use std::sync::Arc;

use crate::{Result, ir::*};

fn is_requirement(op: &Op) -> bool {
    matches!(op, Op::Require(_))
}

/// `graph` without a `Require`, or `None` if it has none.
pub(super) fn collect(graph: &Graph) -> Result<Option<Graph>> {
    if !graph.contains_op(&is_requirement) {
        return Ok(None);
    }
    let (mut new, flags) = with_flags(graph)?;
    new.state(Tensor::zero(ElementType::U8))?;
    new.next_states.push(flags);
    new.keeps_faults = true;
    Ok(Some(new))
}

/// A copy of `graph` without a `Require`, and the flags of those that fail.
fn with_flags(graph: &Graph) -> Result<(Graph, Value)> {
    let (mut shares, mut seen) = (Vec::new(), std::collections::HashSet::new());
    let mut copy = graph.rebuild(|new, id, operands| {
        let op = &graph.node(id).op;
        let mut results = match op {
            &Op::Require(fault) => {
                if seen.insert((fault, operands[1])) {
                    shares.push(flag(new, operands[1], fault)?);
                }
                return Ok(vec![operands[0]]);
            }
            _ if !op.subgraphs().iter().any(|nested| nested.contains_op(&is_requirement)) => {
                return new.add_multiple(op.clone(), operands);
            }
            Op::Loop(spec) => repeat(new, spec, operands)?,
            _ => {
                let mut op = op.clone();
                for branch in op.subgraphs_mut() {
                    let (mut copy, flags) = with_flags(branch)?;
                    copy.results.push(flags);
                    copy.outputs.clear();
                    *branch = Arc::new(copy);
                }
                new.add_multiple(op, operands)?
            }
        };
        shares.extend(results.pop());
        Ok(results)
    })?;
    let none = copy.scalar(ElementType::U8, 0);
    let flags = shares.into_iter().try_fold(none, |all, it| copy.binary(BinaryOp::Or, it, all))?;
    Ok((copy, flags))
}

/// The bit of `fault` if `holds` is false anywhere, and otherwise 0.
fn flag(graph: &mut Graph, holds: Value, fault: Fault) -> Result<Value> {
    let everywhere = graph.reduce(BinaryOp::And, holds, &Vec::from_iter(0..graph.rank(holds)))?;
    graph.formula([everywhere], |[holds]| (!holds).to(ElementType::U8) * i32::from(fault.bit()))
}

/// The loop's results, and then its flags.
fn repeat(graph: &mut Graph, spec: &Loop, operands: &[Value]) -> Result<Vec<Value>> {
    let (at, origin) = (spec.carried, graph.origin.clone());
    let condition = spec.condition.as_deref().map(with_flags).transpose()?;
    let (mut body, body_flags) = with_flags(&spec.body)?;
    body.results.push(body_flags);
    // A condition gives nothing but its verdict, so its flags are computed apart: on each trip, and
    // once more after the last, which takes the number of trips.
    let tested = condition.clone().map(|(mut test, flags)| {
        test.results = vec![flags];
        test
    });
    let own = [graph.scalar(ElementType::I32, 0), graph.scalar(ElementType::U8, 0)];
    let widened = [&operands[..at], &own, &operands[at..]].concat();
    let types = graph.types(&[&own[..1], &widened].concat());
    let original = |parameters: &[Value]| [&parameters[..=at], &parameters[at + 3..]].concat();
    let condition = condition.map(|(test, _)| {
        Graph::function(types.clone(), |new, parameters| new.inline(&test, &original(parameters)))
    });
    let body = Graph::function(types, |new, parameters| {
        new.origin = origin;
        let mut next = new.inline(&body, &original(parameters))?;
        let mut flags = new.binary(BinaryOp::Or, next.remove(at), parameters[at + 2])?;
        if let Some(tested) = &tested {
            let share = new.inline(tested, &original(parameters))?[0];
            flags = new.binary(BinaryOp::Or, flags, share)?;
        }
        next.extend([new.binary_with(BinaryOp::Add, parameters[0], 1)?, flags]);
        Ok(next)
    })?;
    let spec = Loop { limit: spec.limit, carried: at + 2, condition: condition.transpose()?, body };
    let mut last = graph.add_multiple(Op::Loop(spec.clone()), &widened)?;
    let trips = last.remove(at);
    if let Some(tested) = &tested {
        let share = graph.inline(tested, &[&[trips], &last[..at], &operands[at..]].concat())?[0];
        // A loop that has made all its trips is not tested again.
        let share =
            graph.formula([share, trips], |[it, trips]| trips.lt(spec.limit).select(it, 0))?;
        last[at] = graph.binary(BinaryOp::Or, last[at], share)?;
    }
    Ok(last)
}
