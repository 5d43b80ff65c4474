//! Operations that hold graphs of their own.

use std::sync::Arc;

use super::without_axes;
use crate::{
    Result,
    error::{bail, ensure},
    ir::*,
    list::IntoList,
};

/// The result types of `callee`, if it takes `arguments`.
pub(super) fn call(callee: &Graph, arguments: &[&Type]) -> Result<Vec<Type>> {
    let parameters = callee.types(callee.parameters());
    if !parameters.iter().eq(arguments.iter().copied()) {
        let parameters: Vec<_> = parameters.iter().map(ToString::to_string).into_list();
        bail!("its body takes ({})", parameters.join(", "));
    }
    Ok(callee.types(&callee.results))
}

/// As [`call`], for a graph that works on single elements.
pub(super) fn scalar_call(callee: &Graph, arguments: &[ElementType]) -> Result<Vec<ElementType>> {
    let is_scalar = |node: &Node| {
        let is_leaf = matches!(node.op, Op::Parameter { .. } | Op::Constant(_));
        (is_leaf || node.op.is_elementwise() || matches!(node.op, Op::Map(_)))
            && node.types[0].is_scalar()
    };
    let live = callee.live_nodes();
    let mut used = callee.nodes().filter(|(id, _)| live[id.index()]);
    ensure!(used.all(|(_, node)| is_scalar(node)), "its body must be elementwise, on scalars");
    let arguments: Vec<_> = arguments.iter().map(|&element| Type::new(element, [])).into_list();
    Ok(call(callee, &arguments.iter().into_list::<Vec<_>>())?
        .iter()
        .map(|ty| ty.element)
        .into_list())
}

pub(super) fn fold(axes: &[usize], body: &Graph, operands: &[&Type]) -> Result<Vec<Type>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    ensure!(
        !inputs.is_empty() && inputs.len() == initial.len(),
        "each input needs one initial value"
    );
    ensure!(
        inputs.iter().all(|input| input.dims() == inputs[0].dims()),
        "the inputs' shapes differ"
    );
    ensure!(initial.iter().all(|ty| ty.is_scalar()), "initial values must be scalars");
    let arguments: Vec<_> = initial.iter().chain(inputs).map(|ty| ty.element).into_list();
    let results = scalar_call(body, &arguments)?;
    ensure!(results == arguments[..initial.len()], "its body must return the accumulators' types");
    let dims = without_axes(inputs[0].dims(), axes)?;
    Ok(results.into_iter().map(|element| Type::new(element, dims.clone())).into_list())
}

pub(super) fn repeat(spec: &Loop, operands: &[&Type]) -> Result<Vec<Type>> {
    let (limit, most) = (spec.limit, Loop::MOST_TRIPS);
    ensure!(
        limit <= most || (!spec.has_limit() && spec.condition.is_some()),
        "{limit} trips are over the limit of {most}"
    );
    let counter = Type::new(ElementType::I32, []);
    let arguments = [&[&counter], operands].concat();
    if let Some(condition) = &spec.condition {
        ensure!(
            call(condition, &arguments)? == [Type::new(ElementType::Bool, [])],
            "its condition must give one bool"
        );
    }
    let results = call(&spec.body, &arguments)?;
    let carried = operands.get(..spec.carried);
    ensure!(
        carried.is_some_and(|carried| results.iter().eq(carried.iter().copied())),
        "its body changes the type or shape of a value that it carries"
    );
    Ok(results)
}

pub(super) fn case(
    branches: &[Arc<Graph>],
    index: &Type,
    arguments: &[&Type],
) -> Result<Vec<Type>> {
    ensure!(*index == Type::new(ElementType::I32, []), "the index must be a scalar i32");
    let [first, others @ ..] = branches else { bail!("it needs a branch") };
    let results = call(first, arguments)?;
    for branch in others {
        ensure!(call(branch, arguments)? == results, "its branches give different types or shapes");
    }
    Ok(results)
}
