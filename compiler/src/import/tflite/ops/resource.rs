//! Resource variables. A handle is a constant: the number of its variable.

use super::{control::Function, prelude::*};
use crate::{import::tflite::variables::Key, list::IntoList};

pub fn handle<'a>(
    graph: &mut Graph,
    call: &OperatorCall<'a>,
    scope: &mut Scope<'a, '_>,
) -> Result<Vec<Value>> {
    let name = [call.options.get(0)?, call.options.get(1)?];
    Ok(vec![graph.scalar(I32, scope.lowering.variables.handle(name))])
}

pub fn read(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let (key, info) = (key(graph, call)?, call.output_info(0)?);
    Ok(vec![scope.lowering.variables.read(graph, key, &|| info.blank(&info.dims()?))?])
}

pub fn assign(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let (key, value) = (key(graph, call)?, call.input(1)?);
    let (info, dims) = (call.input_info(1)?, graph.dims(value).to_vec());
    scope.lowering.variables.read(graph, key, &|| info.blank(&dims))?;
    scope.lowering.variables.write(graph, key, value)?;
    scope.lowering.variables.assigned.insert(key);
    Ok(Vec::new())
}

/// Runs the initialising subgraph now, so that what it assigns is where `reset` returns to.
pub fn call_once(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let initialiser = Function::lower(graph, scope, call.options.get::<u32>(0)?, &[], &[])?;
    let mut alone = Graph::default();
    let before = initialiser.variables.iter();
    let before: Vec<_> =
        before.map(|variable| alone.constant(variable.initial.clone())).into_list();
    let after = alone.inline(&initialiser.graph, &before)?;
    for (variable, &value) in
        initialiser.variables.iter().zip(&after[initialiser.outputs().len()..])
    {
        let initial = call.allowance.known(&alone, value).ok_or_else(|| {
            error!("a variable's first value takes too long to compute")
                .help("initialise the variable with a constant")
        })?;
        scope.lowering.variables.preset(variable.key, initial)?;
    }
    Ok(Vec::new())
}

fn key(graph: &Graph, call: &OperatorCall) -> Result<Key> {
    let handle = eval::constant(graph, call.input(0)?).and_then(|handle| handle.splat());
    let handle = handle.ok_or_else(|| {
        error!("which variable it uses is not known until the model runs")
            .help("name the variable itself in each branch and loop")
    })?;
    Ok(Key::Resource(handle.int() as usize))
}
