//! Running a graph on the host.

use std::collections::HashSet;

use super::{Constant, Graph};
use crate::{
    Fault, Result, eval,
    ir::{self, NodeId, Tensor},
    list::IntoList,
};

/// An operator of the source model, and one of its results.
type Intermediate = (String, Constant);

/// The reference interpreter: slow, and the definition of what generated code must compute.
///
/// Like a generated model, it keeps the graph's state from one run to the next.
#[derive(Clone, Debug)]
pub struct Evaluator<'a> {
    graph: &'a Graph,
    states: Vec<Tensor>,
    faults: Vec<Fault>,
}

impl<'a> Evaluator<'a> {
    /// Starts from the graph's initial state.
    pub fn new(graph: &'a Graph) -> Self {
        let states = eval::initial_states(graph.ir());
        Self { graph, states, faults: Vec::new() }
    }

    /// Computes the outputs from one tensor for each input. A failed run leaves the state alone.
    pub fn run(&mut self, inputs: &[Constant]) -> Result<Vec<Constant>> {
        self.run_observed(inputs, &mut |_, _| {})
    }

    /// What the last run did that the model's own format calls an error, each kind once.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Returns to the initial state.
    pub fn reset(&mut self) {
        *self = Self::new(self.graph);
    }

    fn run_observed(
        &mut self,
        inputs: &[Constant],
        observe: &mut dyn FnMut(NodeId, &[Tensor]),
    ) -> Result<Vec<Constant>> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.0.clone()).into_list();
        let (graph, faults) = (self.graph.ir(), &mut self.faults);
        faults.clear();
        let outputs = eval::trace(graph, &inputs, &mut self.states, &mut |step| {
            faults.extend(step.fault().filter(|fault| !faults.contains(fault)));
            if std::ptr::eq(step.graph, graph) {
                observe(step.id, step.results);
            }
            Ok(())
        })?;
        Ok(outputs.into_iter().map(Constant).into_list())
    }
}

/// As [`Evaluator::run`], and gives each of the source model's operators with what it computed.
pub fn run_with_layers(
    evaluator: &mut Evaluator,
    inputs: &[Constant],
) -> Result<(Vec<Constant>, Vec<Intermediate>)> {
    let (graph, mut layers) = (evaluator.graph.ir(), Vec::new());
    let shown = operator_results(graph);
    let outputs = evaluator.run_observed(inputs, &mut |id, results| {
        for (value, result) in graph.values(id).iter().zip(results) {
            let origin = graph.node(id).origin.as_ref().filter(|_| shown.contains(value));
            layers.extend(origin.map(|origin| (origin.to_string(), Constant(result.clone()))));
        }
    })?;
    Ok((outputs, layers))
}

/// The values that depend on an input or a state, and are read outside the operator that made them.
fn operator_results(graph: &ir::Graph) -> HashSet<ir::Value> {
    let mut results: HashSet<ir::Value> = graph.results.iter().copied().collect();
    for (_, node) in graph.nodes() {
        results.extend(node.operands.iter().filter(|operand| {
            let maker = graph.node(operand.node);
            maker.varies && !maker.op.is_input() && maker.origin != node.origin
        }));
    }
    results
}
