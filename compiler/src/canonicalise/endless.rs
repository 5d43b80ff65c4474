//! Gives every loop its limit: the one that can be proved, or else the user's `max_trips`.

use std::sync::Arc;

use crate::{Result, error::error, ir::*, list::IntoList, wording::thousands};

/// `graph` with no loop that lacks a limit. One that `max_trips` cuts short reports a fault.
pub(crate) fn limit_loops(graph: Graph, max_trips: Option<usize>) -> Result<Graph> {
    if let Some(trips) = max_trips.filter(|trips| !(1..=Loop::MOST_TRIPS).contains(trips)) {
        let most = thousands(Loop::MOST_TRIPS);
        let error = error!("`max_trips` is {trips}").help(format!("give a count from 1 to {most}"));
        return Err(error.blame("max_trips"));
    }
    match graph.contains_op(&lacks_limit) {
        true => impose(&super::run(&graph)?, max_trips),
        false => Ok(graph),
    }
}

fn lacks_limit(op: &Op) -> bool {
    matches!(op, Op::Loop(spec) if !spec.has_limit())
}

fn impose(graph: &Graph, max_trips: Option<usize>) -> Result<Graph> {
    graph.rebuild(|new, id, operands| {
        let node = graph.node(id);
        let mut op = node.op.clone();
        if lacks_limit(&op) && max_trips.is_none() {
            return Err(node.locate(unproved()));
        }
        for nested in op.subgraphs_mut().into_iter().filter(|it| it.contains_op(&lacks_limit)) {
            *nested = Arc::new(impose(nested, max_trips)?);
        }
        match (&op, max_trips) {
            (Op::Loop(spec), Some(limit)) if !spec.has_limit() => {
                // The condition is copied, and with it any loop that it holds.
                let help = "compute a loop's condition in its body, rather than nest loops in it";
                cut(new, spec, limit, operands).map_err(|error| node.locate(error.help(help)))
            }
            _ => new.add_multiple(op, operands),
        }
    })
}

fn unproved() -> crate::Error {
    error!("nothing in the model bounds the trips of this loop, so a run might never end")
        .help(
            "set `max_trips = 200`, or however many trips it may need; `faults()` then says \
             whether a run reached that. Or add `and step < 200` to the loop's condition",
        )
        .blame("max_trips")
}

/// The loop with `limit`, and a requirement that its condition fails where it stops.
fn cut(graph: &mut Graph, spec: &Loop, limit: usize, operands: &[Value]) -> Result<Vec<Value>> {
    // It carries one more value, the number of trips that it has made.
    let (none, origin) = (graph.scalar(ElementType::I32, 0), graph.origin.clone());
    let counting = [&[none], operands].concat();
    let types = graph.types(&[&[none], &counting[..]].concat());
    let adapt = |old: &Graph, counts: bool| {
        Graph::function(types.clone(), |new, parameters| {
            new.origin = origin.clone();
            let mut results = new.inline(old, &[&parameters[..1], &parameters[2..]].concat())?;
            if counts {
                results.insert(0, new.binary_with(BinaryOp::Add, parameters[0], 1)?);
            }
            Ok(results)
        })
    };
    let Some(condition) = &spec.condition else { return Err(unproved()) };
    let (test, body) = (adapt(condition, false)?, adapt(&spec.body, true)?);
    let limited = Loop { limit, carried: spec.carried + 1, condition: Some(test), body };
    let last = graph.add_multiple(Op::Loop(limited), &counting)?;
    let goes_on = graph.inline(condition, &[&last, &operands[spec.carried..]].concat())?[0];
    let has_ended = graph.unary(UnaryOp::Not, goes_on)?;
    last[1..].iter().map(|&x| graph.require(x, has_ended, Fault::ReachedMaxTrips)).into_list()
}
