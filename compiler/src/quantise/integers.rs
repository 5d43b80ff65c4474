//! Finds the integers that a value equals exactly, through whatever only moves or clamps elements.

use super::{MOST_DEPTH, Tracer};
use crate::{
    Result,
    ir::{BinaryOp::*, ElementType::*, *},
};

/// `i8` or `i16` elements, and what they mean.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    pub value: Value,
    pub by: Quantization,
}

/// Whether `op` only selects among the elements of its first operand, whatever their scale.
pub(super) fn selects(op: &Op) -> bool {
    match op {
        Op::Reduce { op, .. } => matches!(op, Max | Min),
        Op::ReduceWindow { op, .. } => *op == WindowOp::Max,
        _ => op.properties().picks == Picks::First && op.class() != Class::Transient,
    }
}

/// The operation that makes `value`, with `first` in place of its first operand.
pub(super) fn redo(g: &mut Graph, value: Value, first: Value) -> Result<Value> {
    let operands = [&[first], &g.operands(value)[1..]].concat();
    g.add(g.op(value).clone(), &operands)
}

impl Integers {
    /// The stored integer that means exactly `real`, if there is one.
    fn exactly(&self, g: &Graph, real: f64) -> Option<i128> {
        let stored = real / f64::from(self.by.scale) + f64::from(self.by.zero_point);
        (stored.fract() == 0.0 && g.element(self.value).range().contains(&(stored as i128)))
            .then_some(stored as i128)
    }

    /// A bound on the steps between an element and the zero point.
    pub fn span(&self, g: &Graph) -> f64 {
        let (range, zero_point) = (g.element(self.value).range(), i128::from(self.by.zero_point));
        (range.end() - zero_point).max(zero_point - range.start()) as f64
    }

    /// The steps from the zero point, as `i32`.
    pub fn centred(&self, g: &mut Graph) -> Result<Value> {
        g.formula([self.value], |[x]| x.to(I32) - self.by.zero_point)
    }
}

impl Tracer {
    /// The integers `x` in their signed type, and what that adds to each.
    pub fn signed(&mut self, g: &mut Graph, x: Value) -> Result<(Value, i32)> {
        let (element, offset) = g.element(x).signed();
        let twin = self.integers(g, x)?.map_or(x, |twin| twin.value);
        Ok((g.flip(twin, element)?, offset))
    }

    /// The number that the second operand of `value` is, if it is a constant scalar.
    pub fn number(&mut self, g: &Graph, value: Value) -> Option<f64> {
        let operand = *g.operands(value).get(1).filter(|&&operand| g.rank(operand) == 0)?;
        Some(self.budget.constant(g, operand)?.get(0).float())
    }

    /// The integers that `value` equals exactly. Those of an unsigned value have a scale of 1.
    pub fn integers(&mut self, g: &mut Graph, value: Value) -> Result<Option<Integers>> {
        self.integers_at(g, value, 0)
    }

    /// As [`integers`](Self::integers), `depth` operations into the search.
    fn integers_at(
        &mut self,
        g: &mut Graph,
        value: Value,
        depth: usize,
    ) -> Result<Option<Integers>> {
        if let Some(&known) = self.integers.get(&value) {
            return Ok(known);
        }
        if let (Some(twin), (_, zero_point @ ..0)) = (g.unflipped(value), g.element(value).signed())
        {
            return Ok(Some(Integers { value: twin, by: Quantization { scale: 1.0, zero_point } }));
        }
        let op = g.op(value);
        let preserves =
            selects(op) || matches!(op, Op::Pad(_) | Op::Concatenate(_) | Op::Binary(Max | Min));
        if !preserves || depth > MOST_DEPTH {
            return Ok(None);
        }
        let source = g.operands(value)[0];
        let found = match self.integers_at(g, source, depth + 1)? {
            Some(first) => {
                self.redo_exactly(g, value, first, depth)?.map(|value| Integers { value, ..first })
            }
            None => None,
        };
        self.integers.insert(value, found);
        Ok(found)
    }

    /// The operation that makes `value`, on integers like those of its `first` operand.
    fn redo_exactly(
        &mut self,
        g: &mut Graph,
        value: Value,
        first: Integers,
        depth: usize,
    ) -> Result<Option<Value>> {
        if selects(g.op(value)) {
            return redo(g, value, first.value).map(Some);
        }
        let (mut operands, element) = (g.operands(value).to_vec(), g.element(first.value));
        operands[0] = first.value;
        if let Op::Concatenate(_) = g.op(value) {
            for operand in &mut operands[1..] {
                match self.integers_at(g, *operand, depth + 1)? {
                    Some(part) if part.by == first.by && g.element(part.value) == element => {
                        *operand = part.value
                    }
                    _ => return Ok(None),
                }
            }
        } else {
            let Some(stored) = self.number(g, value).and_then(|real| first.exactly(g, real)) else {
                return Ok(None);
            };
            operands[1] = g.scalar(element, stored);
        }
        g.add(g.op(value).clone(), &operands).map(Some)
    }
}
