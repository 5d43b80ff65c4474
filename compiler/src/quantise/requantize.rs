//! Quantises a float by redoing, in integers, the operations that made it.
//!
//! Quantisation commutes exactly with moving and clamping elements, so the search passes through
//! those, until it finds integers or arithmetic on them.

use super::{
    Destination, Integers, MOST_DEPTH, Tracer,
    integers::{redo, selects},
};
use crate::{
    Result,
    ir::{BinaryOp::*, *},
    limits,
    list::IntoList,
};

/// A value, or `None` if it takes float arithmetic.
type Found = Result<Option<Value>>;

impl Tracer {
    /// The float `value` as the integers that are `wanted`, `depth` operations into the search.
    pub(super) fn requantized(
        &mut self,
        g: &mut Graph,
        value: Value,
        wanted: Destination,
        depth: usize,
    ) -> Found {
        let key = (value, wanted);
        if let Some(&known) = self.requantized.get(&key) {
            return Ok(known);
        }
        // Each new destination could search the whole graph again.
        let may_search = depth < MOST_DEPTH && self.requantized.len() < limits::NODES;
        let found = if let Some(x) = self.integers(g, value)? {
            wanted.of_integers(g, x)?
        } else if let Some(sums) = self.accumulators.get(&value) {
            wanted.of_accumulators(g, sums)?
        } else if may_search {
            self.through_operation(g, value, wanted, depth + 1)?
        } else {
            None
        };
        self.requantized.insert(key, found);
        Ok(found)
    }

    /// What `compute` makes of the integers that `x` equals, if there are any.
    fn if_integers(
        &mut self,
        g: &mut Graph,
        x: Value,
        compute: impl FnOnce(&mut Graph, Integers) -> Found,
    ) -> Found {
        self.integers(g, x)?.map_or(Ok(None), |x| compute(g, x))
    }

    fn through_operation(
        &mut self,
        g: &mut Graph,
        value: Value,
        wanted: Destination,
        depth: usize,
    ) -> Found {
        let (op, operands) = (g.op(value).clone(), g.operands(value).to_vec());
        match (&op, self.number(g, value)) {
            _ if selects(&op) => {
                let source = self.requantized(g, operands[0], wanted, depth)?;
                source.map(|x| redo(g, value, x)).transpose()
            }
            (&Op::Binary(op @ (Max | Min)), Some(bound)) if !bound.is_nan() => {
                self.requantized(g, operands[0], wanted.bounded(op, bound), depth)
            }
            (Op::Pad(_) | Op::Concatenate(_) | Op::Select | Op::Binary(Max | Min), _) => {
                self.by_parts(g, value, wanted, depth)
            }
            (Op::Binary(Add | Sub | Mul) | Op::Dot(_), _) => {
                let (a, b) = (self.integers(g, operands[0])?, self.integers(g, operands[1])?);
                a.zip(b).map_or(Ok(None), |pair| wanted.of_pair(g, &op, pair.into()))
            }
            (Op::ReduceWindow { op: WindowOp::Mean, window }, _) => {
                self.if_integers(g, operands[0], |g, x| wanted.of_window_mean(g, value, x, window))
            }
            (Op::Composite(layer), _) => match &**layer {
                Composite::Mean(Mean { axes }) => {
                    let terms = g.ty(operands[0]).count() / g.ty(value).count().max(1);
                    self.if_integers(g, operands[0], |g, x| {
                        wanted.of_mean(g, x, axes, terms as f64)
                    })
                }
                &Composite::Softmax(Softmax { axes: [axis] }) => {
                    self.if_integers(g, operands[0], |g, x| wanted.of_softmax(g, x, axis))
                }
                _ => Ok(None),
            },
            (Op::Reduce { op: Add, .. }, _) => self.sum_over(g, value, 1.0, wanted),
            (Op::Binary(Div), Some(divisor)) if divisor > 0.0 => {
                self.sum_over(g, operands[0], divisor, wanted)
            }
            _ => Ok(None),
        }
    }

    /// For an operation that selects among several operands, if any of them is made of integers.
    fn by_parts(
        &mut self,
        g: &mut Graph,
        value: Value,
        wanted: Destination,
        depth: usize,
    ) -> Found {
        let mut operands = g.operands(value).to_vec();
        let floats = operands.split_off(usize::from(*g.op(value) == Op::Select));
        let parts = floats.iter().map(|&float| self.requantized(g, float, wanted, depth));
        let parts: Vec<_> = parts.into_list::<Result<_>>()?;
        if parts.iter().all(Option::is_none) {
            return Ok(None);
        }
        for (part, float) in parts.into_iter().zip(floats) {
            operands.push(part.map_or_else(|| wanted.quantize(g, float), Ok)?);
        }
        g.add(g.op(value).clone(), &operands).map(Some)
    }

    /// `sum / divisor`, if `sum` adds integers up along some axes.
    fn sum_over(&mut self, g: &mut Graph, sum: Value, divisor: f64, wanted: Destination) -> Found {
        let (Op::Reduce { op: Add, axes }, &[x]) = (g.op(sum).clone(), g.operands(sum)) else {
            return Ok(None);
        };
        self.if_integers(g, x, |g, x| wanted.of_mean(g, x, &axes, divisor))
    }
}
