//! Builders that move elements, or measure tensors.

use std::ops::Range;

use super::{Graph, PadMode, Value};
use crate::{
    ElementType, Result,
    error::ensure,
    ir::{Border, Op, PadAxis, Span},
    list::IntoList,
};

/// Shapes and movement.
impl Graph {
    /// The same elements, in row-major order, in another shape.
    pub fn reshape(&mut self, x: Value, dims: &[usize]) -> Result<Value> {
        self.add(Op::Reshape(dims.to_vec()), &[x])
    }

    /// As [`reshape`](Self::reshape), to a vector of integers that follows from shapes and constants
    /// alone. One of them may be −1, for whatever is left.
    pub fn reshape_to(&mut self, x: Value, dims: Value) -> Result<Value> {
        self.add(Op::DynamicReshape, &[x, dims])
    }

    /// Axis `n` of the result is axis `permutation[n]` of `x`.
    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Result<Value> {
        self.add(Op::Transpose(permutation.to_vec()), &[x])
    }

    /// Repeats `x` to `dims` by NumPy's rule.
    pub fn broadcast(&mut self, x: Value, dims: &[usize]) -> Result<Value> {
        self.add(Op::Broadcast(dims.to_vec()), &[x])
    }

    /// The positions in `range` along `axis`, and everything along the other axes.
    pub fn slice(&mut self, x: Value, axis: usize, range: Range<usize>) -> Result<Value> {
        ensure!(range.start <= range.end, "the range {range:?} ends before it starts");
        let x = self.own_static(x)?;
        self.build(|graph| graph.slice_axis(x, axis, range.start, range.len()))
    }

    /// Every `step`th position of a [`slice`](Self::slice), from its first.
    pub fn strided_slice(
        &mut self,
        x: Value,
        axis: usize,
        range: Range<usize>,
        step: usize,
    ) -> Result<Value> {
        let part = self.slice(x, axis, range)?;
        let part = self.own(part)?;
        let mut spans = vec![Span::ALL; self.ir.rank(part)];
        spans[axis].step = step.try_into().unwrap_or(i64::MAX);
        self.build(|graph| graph.slice_spans(part, &spans))
    }

    /// The numbers from 0 up to `count`, which is left out. They are not stored.
    pub fn range(&mut self, element: ElementType, count: usize) -> Result<Value> {
        self.build(|graph| graph.iota(element, &[count], 0))
    }

    /// `x` backward along `axes`.
    pub fn reverse(&mut self, x: Value, axes: &[usize]) -> Result<Value> {
        self.add(Op::Reverse(axes.to_vec()), &[x])
    }

    /// Joins one or more tensors along `axis`.
    pub fn concatenate(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.add(Op::Concatenate(axis), parts)
    }

    /// NumPy's `take`: picks along `axis`. An index out of range picks the nearer end.
    pub fn gather(&mut self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        self.add(Op::Gather { axis, batch: 0 }, &[x, indices])
    }

    /// Adds cells of the scalar `value`, as many `(before, after)` each axis as `widths` says.
    pub fn pad(&mut self, x: Value, widths: &[(usize, usize)], value: Value) -> Result<Value> {
        let axis = |&(low, high)| PadAxis { low, high, interior: 0 };
        self.add(Op::Pad(widths.iter().map(axis).into_list()), &[x, value])
    }

    /// Adds so many cells `(before, after)` one axis, as NumPy's `pad` does in this mode.
    pub fn pad_axis(
        &mut self,
        x: Value,
        axis: usize,
        (low, high): (usize, usize),
        mode: PadMode,
    ) -> Result<Value> {
        let x = self.own_along(x, &[axis])?;
        let border = match mode {
            _ if (low, high) == (0, 0) => return Ok(self.wrap(x)),
            PadMode::Zeros => {
                let mut axes = vec![PadAxis::default(); self.ir.rank(x)];
                axes[axis] = PadAxis { low, high, interior: 0 };
                return self.build(|graph| graph.pad(x, &axes, 0));
            }
            PadMode::Reflect => Border::Reflect,
            PadMode::Symmetric => Border::Symmetric,
            PadMode::Edge => Border::Edge,
            PadMode::Wrap => Border::Wrap,
        };
        self.build(|graph| graph.pad_from_inside(x, axis, [low, high], border))
    }

    /// A vector with zeros `before` and `after` it.
    pub fn pad_vector(&mut self, x: Value, before: usize, after: usize) -> Result<Value> {
        let x = self.own(x)?;
        self.build(|graph| graph.pad_vector(x, before, after))
    }

    /// Merges the first `count` dimensions, at least one, into one.
    pub fn collapse_leading(&mut self, x: Value, count: usize) -> Result<Value> {
        let x = self.own(x)?;
        self.build(|graph| graph.collapse_leading(x, count))
    }

    /// Inserts dimensions of size 1, which end up at the sorted `positions` of the result.
    pub fn insert_unit_dims(&mut self, x: Value, positions: &[usize]) -> Result<Value> {
        let x = self.own(x)?;
        self.build(|graph| graph.insert_unit_dims(x, positions))
    }

    /// Removes the dimensions at the sorted `positions`, each of which has size 1.
    pub fn remove_unit_dims(&mut self, x: Value, positions: &[usize]) -> Result<Value> {
        let x = self.own(x)?;
        self.build(|graph| graph.remove_unit_dims(x, positions))
    }

    /// The dimensions of `x`, as a vector of `width`, which is `i32` or `i64`.
    pub fn shape(&mut self, x: Value, width: ElementType) -> Result<Value> {
        self.add(Op::Shape(width), &[x])
    }

    /// The [`shape`](Self::shape) of each of `tensors`, from one operation.
    pub fn shape_n(&mut self, tensors: &[Value], width: ElementType) -> Result<Vec<Value>> {
        let tensors = self.own_all(tensors)?;
        let shapes = self.ir.add_multiple(Op::ShapeN(width), &tensors)?;
        Ok(self.wrap_all(&shapes))
    }
}
