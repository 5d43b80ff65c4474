//! Questions about a value and the node that makes it, from which patterns are put together.

use super::{ElementType, Graph, Op, Scalar, Value};

impl Graph {
    /// Whether an operation of this graph, or of one nested in it, `matches`.
    pub fn contains_op(&self, matches: &dyn Fn(&Op) -> bool) -> bool {
        self.nodes().any(|(_, node)| {
            matches(&node.op) || node.op.subgraphs().iter().any(|it| it.contains_op(matches))
        })
    }

    pub fn is_parameter(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Parameter { .. })
    }

    pub fn is_constant(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Constant(_))
    }

    /// The value of a constant of rank 0.
    pub fn as_scalar(&self, value: Value) -> Option<Scalar> {
        let tensor = self.as_constant(value)?;
        tensor.dims().is_empty().then(|| tensor.get(0))
    }

    pub fn is_scalar_constant(&self, value: Value) -> bool {
        self.as_scalar(value).is_some()
    }

    /// The value of an `f32` constant of rank 0.
    pub fn as_scalar_f32(&self, value: Value) -> Option<f32> {
        let scalar = self.as_scalar(value)?;
        (self.element(value) == ElementType::F32).then(|| scalar.float() as f32)
    }

    /// This and its two siblings hold for a node without operands.
    pub fn operands_are_parameters(&self, value: Value) -> bool {
        self.find_operand(value, |x| !self.is_parameter(x)).is_none()
    }

    pub fn operands_are_constants(&self, value: Value) -> bool {
        self.find_operand(value, |x| !self.is_constant(x)).is_none()
    }

    pub fn operands_are_parameters_or_constants(&self, value: Value) -> bool {
        self.find_operand(value, |x| !self.is_parameter(x) && !self.is_constant(x)).is_none()
    }

    /// The first operand that `matches`.
    pub fn find_operand(
        &self,
        value: Value,
        mut matches: impl FnMut(Value) -> bool,
    ) -> Option<Value> {
        self.operands(value).iter().copied().find(|&x| matches(x))
    }

    /// For a node with two operands: the first that `matches`, and then the other one.
    pub fn split_operands(
        &self,
        value: Value,
        mut matches: impl FnMut(Value) -> bool,
    ) -> Option<(Value, Value)> {
        match *self.operands(value) {
            [a, b] if matches(a) => Some((a, b)),
            [a, b] if matches(b) => Some((b, a)),
            _ => None,
        }
    }

    /// As [`split_operands`](Self::split_operands), for the operation of the given [`Op::name`].
    pub fn split_operands_by_operation(&self, value: Value, name: &str) -> Option<(Value, Value)> {
        self.split_operands(value, |x| self.op(x).name() == name)
    }
}
