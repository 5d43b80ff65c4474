//! IF, as a choice between two graphs that both take and give every variable of either.

use super::function::{Function, Shared, known};
use crate::{
    Result,
    error::{ensure, error},
    eval,
    import::tflite::{call::OperatorCall, scope::Scope},
    ir::{ElementType, Graph, Op, Value},
    list::{IntoList, MapEach},
};

pub fn branch(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let (condition, inputs) = (call.input(0)?, call.inputs()?);
    let arguments = &inputs[1..];
    let ty = graph.ty(condition);
    ensure!(
        ty.element == ElementType::Bool && ty.count() == 1,
        "its condition must be one bool, not {ty}"
    );
    let subgraphs: [u32; 2] = [call.options.get(1)?, call.options.get(0)?];
    if let Some(condition) = eval::constant(graph, condition) {
        let chosen = subgraphs[usize::from(condition.get(0).int() != 0)];
        return scope.lowering.call(graph, chosen as usize, arguments);
    }
    let known: Vec<_> = arguments.iter().map(|&argument| known(graph, argument)).into_list();
    let otherwise = Function::lower(graph, scope, subgraphs[0], arguments, &known)?;
    let then = Function::lower(graph, scope, subgraphs[1], arguments, &known)?;
    check_alike(&then, &otherwise)?;
    let shared = Shared::read(graph, scope, [&otherwise, &then])?;

    let unknown = arguments.iter().zip(&known).filter(|pair| pair.1.is_none());
    let mut operands: Vec<_> = unknown.map(|pair| *pair.0).into_list();
    let count = operands.len();
    operands.extend(&shared.values);
    let branches = [otherwise, then].map_each(|function| {
        Graph::function(graph.types(&operands), |body, inputs| {
            let mut variables = inputs[count..].to_vec();
            let outputs = function.apply(body, &inputs[..count], &shared, &mut variables)?;
            Ok([outputs, variables].concat())
        })
    });
    let case = Op::Case(branches.into_iter().into_list::<Result<_>>()?);
    operands.insert(0, graph.formula([condition], |[x]| x.reshape(&[]).to(ElementType::I32))?);
    let mut results = graph.add_multiple(case, &operands)?;
    shared.write(graph, scope, &mut results)?;
    Ok(results)
}

fn check_alike(then: &Function, otherwise: &Function) -> Result<()> {
    let [a, b] = [then, otherwise].map_each(|branch| branch.graph.types(branch.outputs()));
    ensure!(a.len() == b.len(), "one branch gives {} values, and the other {}", a.len(), b.len());
    match a.iter().zip(&b).find(|(a, b)| a != b) {
        None => Ok(()),
        Some((a, b)) => Err(error!("its branches give different types, {a} and {b}")
            .help("all memory is planned at build time, so give both branches the same shapes")),
    }
}
