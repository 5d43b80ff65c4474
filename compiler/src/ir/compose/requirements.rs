//! What a source format calls an error at run time, where a run here goes on and reports a fault.

use crate::{
    Result,
    error::{bail, ensure},
    ir::{BinaryOp, Fault, Graph, Op, Tensor, Value},
};

impl Graph {
    /// `x`. A run that uses it reports `fault`, unless the flags `holds` are all true.
    pub fn require(&mut self, x: Value, holds: Value, fault: Fault) -> Result<Value> {
        self.add(Op::Require(fault), &[x, holds])
    }

    /// `indices`, which must be in `0..size`. `sizes` has one size for them all, or one for each
    /// position along their last axis. Constants are checked now.
    pub fn require_in_range(&mut self, indices: Value, sizes: &[usize]) -> Result<Value> {
        let element = self.element(indices);
        ensure!(element.is_integer(), "indices must be integers, not {element}");
        if let Some(known) = self.as_constant(indices) {
            let mut pairs = known.scalars().map(|index| index.int()).zip(sizes.iter().cycle());
            return match pairs.find(|(index, size)| !(0..**size as i128).contains(index)) {
                Some((index, size)) => {
                    bail!("the index {index} is out of range for {size} entries")
                }
                None => Ok(indices),
            };
        }
        let last = |&size: &usize| (size as i128 - 1).min(*element.range().end());
        let last = match sizes {
            [size] => self.scalar(element, last(size)),
            _ => self.constant(Tensor::vector(element, sizes.iter().map(last))),
        };
        let holds = self.formula([indices, last], |[index, last]| {
            index.binary(BinaryOp::Ge, 0) & index.binary(BinaryOp::Le, last)
        })?;
        self.require(indices, holds, Fault::IndexOutOfRange)
    }
}
