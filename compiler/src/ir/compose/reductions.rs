//! Reductions beyond a plain sum or extreme.

use crate::{
    Result,
    ir::{BinaryOp, ElementType, Graph, Op, Type, Value},
    list::{IntoList, MapEach},
};

impl Graph {
    /// As [`reduce`](Self::reduce), but leaves the axes in place with size 1.
    pub fn reduce_keeping_dims(&mut self, op: BinaryOp, x: Value, axes: &[usize]) -> Result<Value> {
        let reduced = self.reduce(op, x, axes)?;
        let kept = |(axis, &size)| if axes.contains(&axis) { 1 } else { size };
        let dims: Vec<_> = self.dims(x).iter().enumerate().map(kept).into_list();
        self.reshape(reduced, &dims)
    }

    /// The `i32` position along `axis` of the element that `beats` the others: `Gt` finds the first
    /// maximum, `Ge` the last, `Lt` and `Le` the minima. A NaN beats nothing.
    pub fn arg_extreme(&mut self, x: Value, axis: usize, beats: BinaryOp) -> Result<Value> {
        let (element, dims) = (self.element(x), self.dims(x).to_vec());
        let positions = self.iota(ElementType::I32, &dims, axis)?;
        let is_maximum = matches!(beats, BinaryOp::Gt | BinaryOp::Ge);
        let worst =
            self.scalar(element, if is_maximum { element.least() } else { element.greatest() });
        let first = self.scalar(ElementType::I32, 0);
        let types = [element, ElementType::I32, element, ElementType::I32]
            .map_each(|element| Type::new(element, []));
        let body = Self::function(types, |body, inputs| {
            let wins = body.binary(beats, inputs[2], inputs[0])?;
            Ok(vec![
                body.select(wins, inputs[2], inputs[0])?,
                body.select(wins, inputs[3], inputs[1])?,
            ])
        })?;
        Ok(self.add_multiple(Op::Fold { axes: vec![axis], body }, &[x, positions, worst, first])?
            [1])
    }
}
