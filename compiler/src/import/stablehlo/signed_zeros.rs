//! StableHLO's maximum and minimum put −0.0 below 0.0. The IR's give their second operand for a
//! tie, which takes fewer instructions.
//!
//! This pass corrects the sign only where both zeros can meet and a result can show which one won.
//! So a ReLU, the pool after it and the maximum in a softmax cost nothing more.

use std::{collections::HashSet, sync::Arc};

use crate::{
    Result,
    ir::{BinaryOp::*, ElementType, Graph, Node, NodeId, Op, Tensor, UnaryOp, Value, WindowOp},
    list::IntoList,
};

/// Elements in a constant that is searched for zeros. Larger ones are weights, which only sums read.
const MOST_INSPECTED: usize = 4096;

/// `graph`, with StableHLO's choice between zeros in it and in every graph nested in it.
pub(super) fn order(graph: &Graph) -> Result<Graph> {
    let (signs, shown) = (signs(graph), shown(graph));
    graph.rebuild(|copy, id, operands| {
        let (node, mut op) = (graph.node(id), graph.node(id).op.clone());
        for nested in op.subgraphs_mut() {
            *nested = Arc::new(order(nested)?);
        }
        let Some(is_max) = extreme(node).filter(|_| shown.contains(&id)) else {
            return copy.add_multiple(op, operands);
        };
        let of = |operand: usize| signs[node.operands[operand].node.index()];
        // Whether the zero that should lose can come from `second`, and the other from `first`.
        let errs = |first: Signs, second: Signs| match is_max {
            true => first.plus_zero && second.minus_zero,
            false => first.minus_zero && second.plus_zero,
        };
        match op {
            Op::Binary(_) if !errs(of(0), of(1)) => copy.add_multiple(op, operands),
            Op::Binary(_) if !errs(of(1), of(0)) => {
                copy.add_multiple(op, &[operands[1], operands[0]])
            }
            Op::Reduce { .. } | Op::ReduceWindow { .. } if !errs(of(0), of(0)) => {
                copy.add_multiple(op, operands)
            }
            _ => Ok(vec![with_sign(copy, op, operands)?]),
        }
    })
}

/// If `node` picks an extreme among floats: whether that is the greatest.
fn extreme(node: &Node) -> Option<bool> {
    let op = match node.op {
        Op::Binary(op) | Op::Reduce { op, .. } | Op::Scatter(Some(op)) => op,
        Op::ReduceWindow { op, .. } => op.step(node.types[0].element).0,
        _ => return None,
    };
    (matches!(op, Min | Max) && node.types[0].element.is_float()).then_some(op == Max)
}

/// Where the extreme of some floats is zero, that of their bits as integers has the right sign.
fn with_sign(graph: &mut Graph, op: Op, operands: &[Value]) -> Result<Value> {
    let plain = graph.add(op.clone(), operands)?;
    let float = graph.element(plain);
    let integer = if float == ElementType::F32 { ElementType::I32 } else { ElementType::I64 };
    let as_bits = |&x: &Value| match graph.element(x) == float {
        true => graph.add(Op::Bitcast(integer), &[x]),
        false => Ok(x),
    };
    let bits: Vec<_> = operands.iter().map(as_bits).into_list::<Result<_>>()?;
    let bits = graph.add(op, &bits)?;
    graph.formula([plain, bits], |[plain, bits]| {
        let zero = (bits & integer.least()).then(|graph, x| graph.add(Op::Bitcast(float), &[x]));
        plain.binary(Eq, 0).select(zero, plain)
    })
}

/// What a tensor of floats may hold.
#[derive(Clone, Copy, Default)]
struct Signs {
    plus_zero: bool,
    minus_zero: bool,
    /// A number below zero, or −0.0.
    minus: bool,
}

impl Signs {
    const ANY: Self = Self { plus_zero: true, minus_zero: true, minus: true };
    const NO_MINUS_ZERO: Self = Self { minus_zero: false, ..Self::ANY };

    fn or(self, other: Self) -> Self {
        Self {
            plus_zero: self.plus_zero || other.plus_zero,
            minus_zero: self.minus_zero || other.minus_zero,
            minus: self.minus || other.minus,
        }
    }

    fn of(tensor: &Tensor) -> Self {
        let each = tensor.scalars().map(|x| {
            let (is_zero, minus) = (x.float() == 0.0, x.float().is_sign_negative());
            Self { plus_zero: is_zero && !minus, minus_zero: is_zero && minus, minus }
        });
        each.fold(Self::default(), Self::or)
    }
}

/// Whether each element of the result is one of an operand's, perhaps picked by its value.
fn picks(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Reshape(_)
            | Transpose(_)
            | Broadcast(_)
            | Slice(_)
            | Reverse(_)
            | Pad(_)
            | Concatenate(_)
            | Gather { .. }
            | DynamicSlice(_)
            | DynamicUpdateSlice
            | Select
    )
}

/// A sum that starts from 0.0, which no zero turns into −0.0. This importer's biases are 0.0.
fn sums(op: &Op) -> bool {
    use Op::*;
    matches!(op, Dot(_) | Conv(_) | Reduce { op: Add, .. } | ReduceWindow { op: WindowOp::Sum, .. })
}

/// For each node. One that gives no floats holds nothing.
fn signs(graph: &Graph) -> Vec<Signs> {
    let mut all: Vec<Signs> = Vec::new();
    for (_, node) in graph.nodes() {
        let operands: Vec<_> = node.operands.iter().map(|x| all[x.node.index()]).into_list();
        let any = operands.iter().copied().fold(Signs::default(), Signs::or);
        all.push(match (&node.op, &operands[..]) {
            _ if !node.types.iter().any(|ty| ty.element.is_float()) => Signs::default(),
            (Op::Constant(tensor), _) if tensor.count() <= MOST_INSPECTED => Signs::of(tensor),
            (Op::Unary(UnaryOp::Abs | UnaryOp::Exp | UnaryOp::Logistic), _) => {
                Signs { plus_zero: true, ..Signs::default() }
            }
            (Op::Binary(Max), [a, b]) if !(a.minus && b.minus) => {
                Signs { plus_zero: any.plus_zero, ..Signs::default() }
            }
            (Op::Binary(Add), [a, b]) if !(a.minus_zero && b.minus_zero) => Signs::NO_MINUS_ZERO,
            (Op::Binary(Sub), [a, b]) if !(a.minus_zero && b.plus_zero) => Signs::NO_MINUS_ZERO,
            (op, _) if sums(op) => Signs::NO_MINUS_ZERO,
            (op, _) if picks(op) || matches!(op, Op::Binary(Min | Max)) => any,
            // An empty window gives an infinity, which may be negative.
            _ if extreme(node).is_some() => Signs { minus: true, ..any },
            _ => Signs::ANY,
        });
    }
    all
}

/// The nodes whose zeros have a sign that can change a result of `graph`.
fn shown(graph: &Graph) -> HashSet<NodeId> {
    use UnaryOp::*;
    let mut shown: HashSet<_> = graph.roots().map(|root| root.node).collect();
    for (id, node) in graph.nodes().rev() {
        let shows = match &node.op {
            Op::Unary(Abs | Exp | Log | Logistic | Cos | Cosh) => false,
            Op::Binary(op) if op.is_comparison() => false,
            op if sums(op) => false,
            // With the other zero, these give the same number, or else the other zero.
            Op::Unary(Neg | Tanh) | Op::Binary(Add | Sub | Mul) | Op::Convert(_) => {
                shown.contains(&id)
            }
            op if picks(op) || extreme(node).is_some() => shown.contains(&id),
            _ => true,
        };
        if shows {
            shown.extend(node.operands.iter().map(|operand| operand.node));
        }
    }
    shown
}
