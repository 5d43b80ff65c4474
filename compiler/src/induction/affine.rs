//! Where an integer comes from, so that two can be compared without knowing either.

use crate::{
    Result, eval,
    ir::{BinaryOp, ElementType, Graph, Op, Value},
};

/// Steps back through a graph after which a search gives up.
const MOST_STEPS: usize = 64;

/// An integer as an element of a value that is not known at build time, plus a constant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Affine {
    /// The value and the element's flat index; nothing if the integer is constant.
    pub base: Option<(Value, usize)>,
    pub offset: i128,
}

impl Affine {
    /// Follows element `index` of `value` back through reshapes, joins and constant additions.
    pub fn of(graph: &Graph, mut value: Value, mut index: usize) -> Self {
        let number = |value| Some(eval::constant(graph, value)?.splat()?.int());
        let mut offset = 0;
        for _ in 0..MOST_STEPS {
            if let Some(tensor) = eval::constant(graph, value) {
                let offset = offset + tensor.get(index).int();
                return Self { base: None, offset };
            }
            let same_size = |x: Value| graph.ty(x).count() == graph.ty(value).count();
            match (graph.op(value), graph.operands(value)) {
                (Op::Reshape(_), &[x]) => value = x,
                (Op::Concatenate(0), parts) => {
                    for &part in parts {
                        value = part;
                        match index.checked_sub(graph.ty(part).count()) {
                            Some(rest) => index = rest,
                            None => break,
                        }
                    }
                }
                (Op::Binary(op), &[a, b]) => match (op, number(a), number(b)) {
                    (BinaryOp::Add, Some(n), _) if same_size(b) => {
                        (value, offset) = (b, offset + n)
                    }
                    (BinaryOp::Add, _, Some(n)) if same_size(a) => {
                        (value, offset) = (a, offset + n)
                    }
                    (BinaryOp::Sub, _, Some(n)) if same_size(a) => {
                        (value, offset) = (a, offset - n)
                    }
                    _ => break,
                },
                _ => break,
            }
        }
        let base = Some((value, index));
        Self { base, offset }
    }

    pub fn constant(self) -> Option<i128> {
        self.base.is_none().then_some(self.offset)
    }

    /// The integer itself, as a scalar.
    pub fn value(self, graph: &mut Graph) -> Result<Value> {
        let Some((base, index)) = self.base else {
            return Ok(graph.scalar(ElementType::I32, self.offset));
        };
        let count = graph.ty(base).count();
        graph.formula([base], |[base]| {
            base.reshape(&[count]).slice(0, index, 1).reshape(&[]) + self.offset
        })
    }
}
