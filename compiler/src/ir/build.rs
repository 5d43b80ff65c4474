//! A short way to add each primitive. Where a request changes nothing, no node is added.

use std::sync::Arc;

use super::*;
use crate::{
    Result,
    error::ensure,
    fixed_point::Multiplier,
    list::{IntoList, MapEach},
};

type Body<'a> = Box<dyn FnOnce(&mut Graph, &[Value]) -> Result<Vec<Value>> + 'a>;

impl Graph {
    /// A graph of parameters of the given types, and of whatever `build` makes of them.
    pub fn function(
        parameters: impl IntoIterator<Item = Type>,
        build: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Arc<Self>> {
        Self::build_function(parameters.into_iter().into_list(), Box::new(build))
    }

    fn build_function(types: Vec<Type>, build: Body) -> Result<Arc<Self>> {
        let mut graph = Self::default();
        let parameters: Vec<_> =
            types.into_iter().map(|ty| graph.parameter(ty)).into_list::<Result<_>>()?;
        graph.results = build(&mut graph, &parameters)?;
        Ok(Arc::new(graph))
    }

    pub fn parameter(&mut self, ty: Type) -> Result<Value> {
        self.add(Op::Parameter { index: self.parameters().len(), ty }, &[])
    }

    /// A new state. Its value for the next run goes in [`next_states`](Self::next_states).
    pub fn state(&mut self, initial: Tensor) -> Result<Value> {
        self.add(Op::State { index: self.states().len(), initial }, &[])
    }

    /// A constant of rank 0, with `value` converted to `element`.
    pub fn scalar(&mut self, element: ElementType, value: impl Into<Scalar>) -> Value {
        self.constant(Tensor::scalar(element, value))
    }

    /// `value` everywhere, without storing it more than once.
    pub fn fill(
        &mut self,
        element: ElementType,
        dims: &[usize],
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        let value = self.scalar(element, value);
        self.broadcast(value, dims)
    }

    pub fn iota(&mut self, element: ElementType, dims: &[usize], axis: usize) -> Result<Value> {
        self.add(Op::Iota { ty: Type::new(element, dims), axis }, &[])
    }

    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Result<Value> {
        self.add(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Result<Value> {
        self.add(Op::Binary(op), &[a, b])
    }

    /// `a op b`, for a number `b` that is converted to the type of `a`.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, b: impl Into<Scalar>) -> Result<Value> {
        let b = self.scalar(self.element(a), b);
        self.binary(op, a, b)
    }

    /// `min(max(x, least), greatest)`, without a bound that is the type's own.
    pub fn clamp(
        &mut self,
        mut x: Value,
        least: impl Into<Scalar>,
        greatest: impl Into<Scalar>,
    ) -> Result<Value> {
        let element = self.element(x);
        for (op, bound) in [(BinaryOp::Max, least.into()), (BinaryOp::Min, greatest.into())] {
            if Some(bound.cast(element)) != op.identity(element) {
                x = self.binary_with(op, x, bound)?;
            }
        }
        Ok(x)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Result<Value> {
        self.add(Op::Select, &[condition, if_true, if_false])
    }

    pub fn convert(&mut self, x: Value, to: ElementType) -> Result<Value> {
        if self.element(x) == to { Ok(x) } else { self.add(Op::Convert(to), &[x]) }
    }

    /// With one multiplier for all of `x`, or one for each position along its last axis.
    pub fn requantize(
        &mut self,
        x: Value,
        multipliers: &[Multiplier],
        spec: Requantize,
    ) -> Result<Value> {
        let [mantissa, shift] =
            [|m: &Multiplier| m.mantissa, |m: &Multiplier| m.shift].map_each(|part| {
                self.constant(match multipliers {
                    [only] => Tensor::scalar(ElementType::I32, part(only)),
                    _ => Tensor::vector(ElementType::I32, multipliers.iter().map(part)),
                })
            });
        self.add(Op::Requantize(spec), &[x, mantissa, shift])
    }

    /// Reshapes a constant on the spot, so that weights stay constants.
    pub fn reshape(&mut self, x: Value, dims: &[usize]) -> Result<Value> {
        match self.as_constant(x) {
            _ if self.ty(x).is_static() && self.dims(x) == dims => Ok(x),
            Some(tensor) => Ok(self.constant(tensor.reshape(dims)?)),
            None => self.add(Op::Reshape(dims.to_vec()), &[x]),
        }
    }

    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Result<Value> {
        match self.ty(x).is_static() && permutation.iter().copied().eq(0..self.rank(x)) {
            true => Ok(x),
            false => self.add(Op::Transpose(permutation.to_vec()), &[x]),
        }
    }

    pub fn broadcast(&mut self, x: Value, dims: &[usize]) -> Result<Value> {
        match self.ty(x).is_static() && self.dims(x) == dims {
            true => Ok(x),
            false => self.add(Op::Broadcast(dims.to_vec()), &[x]),
        }
    }

    /// The `size` elements from `start` along `axis`, and everything along the other axes.
    pub fn slice_axis(
        &mut self,
        x: Value,
        axis: usize,
        start: usize,
        size: usize,
    ) -> Result<Value> {
        self.check_axis(x, axis)?;
        if (start, size) == (0, self.dims(x)[axis]) {
            return Ok(x);
        }
        let mut axes: Vec<_> =
            self.dims(x).iter().map(|&size| SliceAxis { start: 0, size, stride: 1 }).into_list();
        axes[axis] = SliceAxis { start, size, stride: 1 };
        self.add(Op::Slice(axes), &[x])
    }

    /// Pads with a number, which is converted to the type of `x`.
    pub fn pad(&mut self, x: Value, axes: &[PadAxis], value: impl Into<Scalar>) -> Result<Value> {
        let value = self.scalar(self.element(x), value);
        self.add(Op::Pad(axes.to_vec()), &[x, value])
    }

    pub fn concatenate(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.add(Op::Concatenate(axis), parts)
    }

    /// NumPy's `take`.
    pub fn gather(&mut self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        self.add(Op::Gather { axis, batch: 0 }, &[x, indices])
    }

    pub fn dot(&mut self, a: Value, b: Value, axes: DotAxes) -> Result<Value> {
        self.add(Op::Dot(axes), &[a, b])
    }

    /// Takes `axes` in any order, and removes them.
    pub fn reduce(&mut self, op: BinaryOp, x: Value, axes: &[usize]) -> Result<Value> {
        self.add(Op::Reduce { op, axes: sorted_axes(axes) }, &[x])
    }

    pub(super) fn check_axis(&self, x: Value, axis: usize) -> Result<()> {
        ensure!(axis < self.rank(x), "{} has no axis {axis}", self.ty(x));
        Ok(())
    }
}

/// `axes` in order, each once.
pub(crate) fn sorted_axes(axes: &[usize]) -> Vec<usize> {
    let mut axes = axes.to_vec();
    axes.sort_unstable();
    axes.dedup();
    axes
}
