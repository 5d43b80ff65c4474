//! Gives every input, and so every tensor, a static shape.

use crate::{
    Result,
    error::error,
    eval,
    ir::InputShapes,
    ir::{Graph, Node, Op, Tensor, Type, Value},
    list::IntoList,
};

/// Binds the unknown dimensions of the inputs, and infers every other shape again.
///
/// No `Shape`, `ShapeN` or `DynamicReshape` is left, in nested graphs either.
pub(crate) fn bind(graph: &Graph, input_shapes: InputShapes) -> Result<Graph> {
    let declare = |(index, &parameter): (usize, &Value)| {
        let name = graph.inputs.get(index).map_or("", |port| &port.name);
        (name, graph.ty(parameter).clone())
    };
    let declared: Vec<_> = graph.parameters().iter().enumerate().map(declare).into_list();
    with_parameters(graph, &input_shapes.bind(&declared)?)
}

/// Whether [`bind`] has nothing left to resolve, in nested graphs either.
pub(crate) fn is_bound(graph: &Graph) -> bool {
    graph.nodes().all(|(_, node)| {
        node.types.iter().all(Type::is_static)
            && !matches!(node.op, Op::Shape(_) | Op::ShapeN(_) | Op::DynamicReshape)
            && node.op.subgraphs().into_iter().all(|nested| is_bound(nested))
    })
}

fn with_parameters(graph: &Graph, types: &[Type]) -> Result<Graph> {
    graph.rebuild(|new, id, operands| {
        let node = graph.node(id);
        resolve(new, node, operands, types).map_err(|error| node.locate(error))
    })
}

/// A copy of `node` for `operands` of static shape.
fn resolve(new: &mut Graph, node: &Node, operands: &[Value], types: &[Type]) -> Result<Vec<Value>> {
    Ok(match node.op {
        Op::Parameter { index, .. } => vec![new.parameter(types[index].clone())?],
        Op::Shape(width) | Op::ShapeN(width) => {
            let shape = |&x| new.constant(Tensor::vector(width, new.dims(x).iter().copied()));
            operands.iter().map(shape).into_list()
        }
        Op::DynamicReshape => {
            let wanted = eval::constant(new, operands[1]).ok_or_else(|| {
                error!("a reshape's new shape depends on data, and memory is planned at build time")
                    .help("compute the shape from constants and the shapes of other tensors alone")
            })?;
            let dims = eval::resolve_dims(&wanted.ints(), new.ty(operands[0]).count())?;
            vec![new.reshape(operands[0], &dims)?]
        }
        _ => {
            let mut op = node.op.clone();
            for nested in op.subgraphs_mut() {
                *nested = with_parameters(nested, &nested.types(nested.parameters()))?.into();
            }
            new.add_multiple(op, operands)?
        }
    })
}
