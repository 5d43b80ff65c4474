//! A subgraph lowered on its own, to become the body of a loop or a branch.

use std::collections::HashMap;

use crate::{
    Result, eval,
    import::tflite::{
        scope::Scope,
        variables::{Key, Variable},
    },
    ir::{Graph, Tensor, Value},
    list::IntoList,
};

/// Elements in the largest computed value that a body takes as a constant: enough for any shape.
const MOST_COMPUTED: usize = 64;

/// Making a body at all takes about as long as lowering so many small operators.
const OPERATORS_PER_BODY: usize = 8;

/// Its graph takes the arguments that are not known, then `variables`. It gives the subgraph's
/// outputs, then the new values of `variables`.
pub struct Function {
    pub graph: Graph,
    pub variables: Vec<Variable>,
}

impl Function {
    /// Lowers subgraph `index` for `arguments` of `caller`. Those that are `known` become its own
    /// constants, so that it can use them as weights, shapes and handles.
    pub fn lower(
        caller: &Graph,
        scope: &mut Scope,
        index: u32,
        arguments: &[Value],
        known: &[Option<Tensor>],
    ) -> Result<Self> {
        let mut graph = Graph::default();
        graph.origin = caller.origin.clone();
        let inputs = arguments.iter().zip(known).map(|(&argument, known)| match known {
            Some(tensor) => Ok(graph.constant(tensor.clone())),
            None => graph.parameter(caller.ty(argument).clone()),
        });
        let inputs: Vec<_> = inputs.into_list::<Result<_>>()?;
        let outer = scope.lowering.variables.enter();
        let outputs = scope.lowering.call(&mut graph, index as usize, &inputs);
        let variables = scope.lowering.variables.leave(outer);
        graph.results = outputs?;
        graph.results.extend(variables.iter().map(|variable| variable.current));
        // Its nodes are copied once more, into the graph of the loop or the branch.
        scope.lowering.count_operators(OPERATORS_PER_BODY + graph.node_count(), 0)?;
        Ok(Self { graph, variables })
    }

    pub fn outputs(&self) -> &[Value] {
        &self.graph.results[..self.graph.results.len() - self.variables.len()]
    }

    pub fn writes_variables(&self) -> bool {
        let parameters = self.graph.parameters().iter().rev();
        let mut pairs = self.variables.iter().rev().zip(parameters);
        pairs.any(|(variable, &before)| variable.current != before)
    }

    /// Appends this function to `graph`, and gives its outputs. `values` follows `shared`, and is
    /// brought up to date.
    pub fn apply(
        &self,
        graph: &mut Graph,
        arguments: &[Value],
        shared: &Shared,
        values: &mut [Value],
    ) -> Result<Vec<Value>> {
        let positions = self.variables.iter().map(|variable| shared.positions[&variable.key]);
        let mut arguments = arguments.to_vec();
        arguments.extend(positions.clone().map(|position| values[position]));
        let mut outputs = graph.inline(&self.graph, &arguments)?;
        let updated = outputs.split_off(self.outputs().len());
        positions.zip(updated).for_each(|(position, value)| values[position] = value);
        Ok(outputs)
    }
}

/// The variables that any of some functions touches.
#[derive(Default)]
pub struct Shared {
    keys: Vec<Key>,
    positions: HashMap<Key, usize>,
    /// Their values in the caller's graph, before the call.
    pub values: Vec<Value>,
}

impl Shared {
    pub fn read(graph: &mut Graph, scope: &mut Scope, functions: [&Function; 2]) -> Result<Self> {
        let mut shared = Self::default();
        for Variable { key, initial, .. } in
            functions.iter().flat_map(|function| &function.variables)
        {
            if !shared.positions.contains_key(key) {
                shared.positions.insert(*key, shared.keys.len());
                shared.keys.push(*key);
                let value = scope.lowering.variables.read(graph, *key, &|| Ok(initial.clone()))?;
                shared.values.push(value);
            }
        }
        Ok(shared)
    }

    /// Takes the variables' new values off the end of `results`.
    pub fn write(
        &self,
        graph: &mut Graph,
        scope: &mut Scope,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        let values = results.split_off(results.len() - self.keys.len());
        let mut pairs = self.keys.iter().zip(values);
        pairs.try_for_each(|(&key, value)| scope.lowering.variables.write(graph, key, value))
    }
}

/// The value of `argument`, if it is stored in the file, or small and known at build time.
pub fn known(graph: &Graph, argument: Value) -> Option<Tensor> {
    match graph.ty(argument).count() {
        ..=MOST_COMPUTED => eval::constant(graph, argument),
        _ => graph.as_constant(argument).cloned(),
    }
}
