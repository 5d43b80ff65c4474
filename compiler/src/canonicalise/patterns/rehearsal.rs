//! Counts a loop's trips by running, at build time, the part that its condition depends on.

use std::sync::Arc;

use super::{
    Rewriter,
    nested::{Control, Role, needed_operands},
};
use crate::{
    eval::{self, ScalarFunction},
    ir::*,
    list::{IntoList, MapEach},
};

/// Scalar operations spent on one loop. A few on scalars can then make a million trips.
const MOST_WORK: u64 = 1 << 23;

/// Scalar operations between two payments from the pass's budget.
const INSTALMENT: u64 = 1 << 12;

/// What it costs to evaluate a node on tensors at all, in scalar operations.
const NODE_WORK: u64 = 64;

/// The loop's trips, unless its condition depends on data, or following it takes too much work.
pub(super) fn rehearse(r: &mut Rewriter, spec: &Loop, call: Control) -> Option<usize> {
    // The trips of a loop whose condition may report a fault are not all that it is run for.
    spec.condition.as_ref().filter(|it| !it.contains_op(&|op| matches!(op, Op::Require(_))))?;
    let (call, key) = (without_data(r, spec, call)?, Arc::as_ptr(&spec.body));
    (!r.rehearsed().contains(&key)).then_some(())?;
    let trips = count(r, spec, &call);
    r.rehearsed().extend(trips.is_none().then_some(key));
    trips
}

fn count(r: &mut Rewriter, spec: &Loop, call: &Control) -> Option<usize> {
    let carried = call.positions(Role::Carried);
    let mut arguments = vec![Tensor::zero(ElementType::I32)];
    for &at in carried.iter().chain(&call.positions(Role::Captured)) {
        arguments.push(r.evaluate(call.arguments[at])?);
    }
    let pruned = |graph: &Graph, results: &[usize]| {
        Graph::without_dead_nodes(Graph::clone(&*call.adapt(r, graph, results)?)).ok()
    };
    let (test, step) = (pruned(spec.condition.as_ref()?, &[0])?, pruned(&spec.body, &carried)?);
    if ScalarFunction::can_run(&test) && ScalarFunction::can_run(&step) {
        on_scalars(r, spec.limit, [&test, &step], &arguments)
    } else {
        on_tensors(r, spec.limit, [&test, &step], arguments)
    }
}

/// `call` with only the arguments that its condition depends on, unless one of them is data.
fn without_data(r: &Rewriter, spec: &Loop, mut call: Control) -> Option<Control> {
    for (at, is_needed) in needed_operands(spec, 0..0).into_iter().enumerate() {
        if !is_needed {
            call.roles[at] = Role::Unused;
        } else if r.facts(call.arguments[at]).fixed.is_none() {
            return None;
        }
    }
    Some(call)
}

fn on_scalars(
    r: &mut Rewriter,
    limit: usize,
    graphs: [&Graph; 2],
    arguments: &[Tensor],
) -> Option<usize> {
    let [mut test, mut step] = graphs.map_each(ScalarFunction::new);
    let mut arguments: Vec<_> = arguments.iter().map(|tensor| tensor.get(0)).into_list();
    let work = test.work() + step.work() + arguments.len() as u64 / 2;
    repeat(r, limit, work, &mut |trip| {
        arguments[0] = Scalar::Int(trip as i128);
        let goes_on = test.call(&arguments)[0].int() != 0;
        let next = step.call(&arguments);
        arguments[1..1 + next.len()].copy_from_slice(next);
        Some(goes_on)
    })
}

fn on_tensors(
    r: &mut Rewriter,
    limit: usize,
    graphs: [&Graph; 2],
    mut arguments: Vec<Tensor>,
) -> Option<usize> {
    let nodes =
        graphs.iter().flat_map(|graph| graph.nodes().map(|(_, node)| eval::work(graph, node)));
    let work = nodes.fold(0, |sum: u64, work| sum.saturating_add(work.max(NODE_WORK)));
    let [test, step] = graphs;
    repeat(r, limit, work, &mut |trip| {
        arguments[0] = Tensor::scalar(ElementType::I32, trip);
        let goes_on = eval::call(test, &arguments).ok()?[0].get(0).int() != 0;
        let next = eval::call(step, &arguments).ok()?;
        arguments[1..1 + next.len()].clone_from_slice(&next);
        Some(goes_on)
    })
}

/// `make_trip` takes `work`, and says whether the condition held before that trip.
fn repeat(
    r: &mut Rewriter,
    limit: usize,
    work: u64,
    make_trip: &mut dyn FnMut(usize) -> Option<bool>,
) -> Option<usize> {
    let (affordable, mut unpaid) = (MOST_WORK / work.max(1), 0);
    for trip in 0..affordable as usize {
        unpaid += work.max(1);
        if unpaid >= INSTALMENT {
            r.spend(std::mem::take(&mut unpaid))?;
        }
        if trip == limit || !make_trip(trip)? {
            return Some(trip);
        }
    }
    None
}
