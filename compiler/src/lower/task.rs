//! What is left to compute of a fusion, and the forms in it that kernels can take.

use std::sync::Arc;

use super::nest::{Leaf, Leaves};
use crate::{fixed_point::Multiplier, ir::*, list::IntoList};

/// A value to compute, and the values at which its loop nest ends.
#[derive(Clone)]
pub(super) struct Task {
    pub graph: Arc<Graph>,
    pub root: Value,
    pub leaves: Leaves,
}

impl Task {
    /// The same nest, up to `root`.
    pub fn up_to(&self, root: Value) -> Self {
        Self { root, ..self.clone() }
    }

    /// The nodes between the leaves and the root, in order.
    pub fn nodes(&self) -> Vec<Value> {
        let (mut found, mut pending) = (Vec::new(), vec![self.root]);
        while let Some(value) = pending.pop() {
            if !self.leaves.contains_key(&value) && !found.contains(&value) {
                found.push(value);
                pending.extend(self.graph.operands(value));
            }
        }
        found.sort_unstable();
        found
    }

    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        match self.leaves.get(&value)? {
            Leaf::Constant(tensor) => Some(tensor),
            Leaf::Memory(_) => None,
        }
    }

    /// The operation that makes `value`, if that is inside this nest.
    pub fn op(&self, value: Value) -> Option<&Op> {
        (!self.leaves.contains_key(&value)).then(|| self.graph.op(value))
    }

    /// The only node that reads `value`, if it takes it first and keeps its shape.
    pub fn successor(&self, value: Value) -> Option<Value> {
        let mut readers = self.nodes();
        readers.retain(|&node| self.graph.operands(node).contains(&value));
        let [reader] = readers[..] else { return None };
        let keeps_shape = self.graph.dims(reader) == self.graph.dims(value);
        (keeps_shape && self.graph.operands(reader)[0] == value).then_some(reader)
    }

    /// The end of any `max` and `min` with constants that follow `value`, and their bounds.
    pub fn clamp(&self, mut value: Value) -> (Value, Scalar, Scalar) {
        let (mut min, mut max) =
            (self.graph.element(value).least(), self.graph.element(value).greatest());
        while let Some(next) = self.successor(value) {
            let bound =
                self.graph.operands(next).get(1).and_then(|&bound| self.constant(bound)?.splat());
            match (self.graph.op(next), bound.filter(|bound| (min..=max).contains(bound))) {
                (Op::Binary(BinaryOp::Max), Some(bound)) => min = bound,
                (Op::Binary(BinaryOp::Min), Some(bound)) => max = bound,
                _ => break,
            }
            value = next;
        }
        (value, min, max)
    }

    /// The input, settings and multipliers of a `Requantize` that varies only along its last axis.
    pub fn requantize(
        &self,
        value: Value,
        channels: usize,
    ) -> Option<(Value, Requantize, Vec<Multiplier>)> {
        let (&Op::Requantize(spec), &[x, mantissa, shift]) =
            (self.op(value)?, self.graph.operands(value))
        else {
            return None;
        };
        let per_channel = |operand| {
            let tensor = self.constant(operand)?;
            let along_last_axis =
                tensor.count() == channels && tensor.dims().last() == Some(&channels);
            tensor
                .splat()
                .map(|only| vec![only.int() as i64; channels])
                .or_else(|| along_last_axis.then(|| tensor.ints()))
        };
        let multiplier = |(mantissa, shift): (i64, i64)| Multiplier {
            mantissa: mantissa as i32,
            shift: shift.clamp(-31, 30) as i32,
        };
        let pairs = per_channel(mantissa)?.into_iter().zip(per_channel(shift)?);
        Some((x, spec, pairs.map(multiplier).into_list()))
    }
}
