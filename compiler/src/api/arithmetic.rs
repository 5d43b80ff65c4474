//! Builders that compute: elementwise operations, reductions and products.

use std::sync::Arc;

use super::{Binary, DotDimensions, Graph, Reduction, Unary, Value};
use crate::{
    ElementType, Result,
    error::{ensure, error},
    ir::{self, BinaryOp, Op},
};

/// Elementwise operations, reductions and products.
impl Graph {
    /// Applies `op` to each element.
    pub fn unary(&mut self, op: Unary, x: Value) -> Result<Value> {
        self.add(Op::Unary(op.op()), &[x])
    }

    /// Applies `op` to each pair of elements.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Result<Value> {
        self.add(Op::Binary(op.op()), &[a, b])
    }

    /// Picks each element by a `bool`.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Result<Value> {
        self.add(Op::Select, &[condition, if_true, if_false])
    }

    /// `min(max(x, least), greatest)`
    pub fn clamp(&mut self, x: Value, least: Value, greatest: Value) -> Result<Value> {
        let raised = self.binary(Binary::Max, x, least)?;
        self.binary(Binary::Min, raised, greatest)
    }

    /// Converts as Rust's `as` does: integers wrap, floats truncate and saturate, and NaN becomes 0.
    /// Anything but zero is `true`.
    pub fn convert(&mut self, x: Value, to: ElementType) -> Result<Value> {
        let x = self.own(x)?;
        self.build(|graph| graph.convert(x, to))
    }

    /// Applies `body` at each position of one or more `operands`.
    ///
    /// `body` takes one scalar for each operand, works elementwise, and has one scalar output.
    pub fn map(&mut self, body: &Self, operands: &[Value]) -> Result<Value> {
        ensure!(!operands.is_empty(), "a map needs at least one operand");
        ensure!(body.ir.states().is_empty(), "a map's body cannot have state");
        body.ir.verify()?;
        // Only primitives can be mapped.
        let function = crate::quantise::run(&body.ir)?.unwrap_or_else(|| body.ir.clone());
        let value = self.add(Op::Map(Arc::new(function)), operands)?;
        self.track_files(body);
        Ok(value)
    }

    /// Combines the elements along `axes`, which are removed. Integers wrap in their own type.
    pub fn reduce(&mut self, op: Reduction, x: Value, axes: &[usize]) -> Result<Value> {
        let x = self.own_along(x, axes)?;
        self.build(|graph| graph.reduce(op.op(), x, axes))
    }

    /// The mean of floats along `axes`, which are removed.
    pub fn mean(&mut self, x: Value, axes: &[usize]) -> Result<Value> {
        let x = self.own_floats("a mean", x, axes)?;
        self.build(|graph| graph.mean(x, axes))
    }

    /// The position, as `i32`, of the first maximum along `axis`, which is removed. NaN is skipped.
    pub fn argmax(&mut self, x: Value, axis: usize) -> Result<Value> {
        self.arg_extreme(x, axis, BinaryOp::Gt)
    }

    /// The position, as `i32`, of the first minimum along `axis`, which is removed. NaN is skipped.
    pub fn argmin(&mut self, x: Value, axis: usize) -> Result<Value> {
        self.arg_extreme(x, axis, BinaryOp::Lt)
    }

    fn arg_extreme(&mut self, x: Value, axis: usize, beats: BinaryOp) -> Result<Value> {
        let x = self.own_along(x, &[axis])?;
        ensure!(
            self.ir.dims(x)[axis] > 0,
            "axis {axis} of {} has no elements to choose from",
            self.ir.ty(x)
        );
        self.build(|graph| graph.arg_extreme(x, axis, beats))
    }

    /// The softmax of floats along `axis`.
    pub fn softmax(&mut self, x: Value, axis: usize) -> Result<Value> {
        let x = self.own_floats("a softmax", x, &[axis])?;
        self.build(|graph| graph.softmax(x, axis))
    }

    /// Sums of products. The result's axes are the batch axes, the rest of `a`, then the rest of `b`.
    pub fn dot(&mut self, a: Value, b: Value, dimensions: &DotDimensions) -> Result<Value> {
        self.add(Op::Dot(dimensions.0.clone()), &[a, b])
    }

    /// NumPy's `matmul`: vectors count as a row or a column, and leading dimensions broadcast.
    pub fn matmul(&mut self, a: Value, b: Value) -> Result<Value> {
        let (a, b) = (self.own_static(a)?, self.own_static(b)?);
        self.build(|graph| graph.matmul(a, b))
    }

    pub(super) fn add(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        let operands = self.own_all(operands)?;
        self.build(|graph| graph.add(op, &operands))
    }

    /// As [`own_static`](Self::own_static), for a value that has each of `axes`.
    pub(super) fn own_along(&self, x: Value, axes: &[usize]) -> Result<ir::Value> {
        let x = self.own_static(x)?;
        for (position, axis) in axes.iter().enumerate() {
            let ty = self.ir.ty(x);
            ensure!(*axis < ty.dims().len(), "{ty} has no axis {axis}");
            ensure!(!axes[..position].contains(axis), "axis {axis} is named twice");
        }
        Ok(x)
    }

    pub(super) fn own_floats(&self, purpose: &str, x: Value, axes: &[usize]) -> Result<ir::Value> {
        let x = self.own_along(x, axes)?;
        if !self.ir.element(x).is_float() {
            let error = error!("{purpose} takes floats, not {}", self.ir.ty(x));
            return Err(error.help("convert or dequantise it first"));
        }
        Ok(x)
    }
}
