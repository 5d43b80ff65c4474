//! Reductions, running totals and rankings.

use super::prelude::*;
use crate::list::IntoList;

/// Reduces `x` along sorted axes, which it keeps with size 1.
pub(crate) type Reducer = fn(&mut Graph, Value, &[usize]) -> Result<Value>;

/// Any of the `Reduce` operators.
pub(crate) fn reduce(g: &mut Graph, c: &OperatorCall, reducer: Reducer) -> Result<Value> {
    let x = c.input(0)?;
    let mut axes = axes_of(&c.list(g, "axes", 1)?.unwrap_or_default(), g.rank(x))?;
    if !c.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes = (0..g.rank(x)).into_list();
    }
    axes.sort_unstable();
    let y = reducer(g, x, &axes)?;
    if c.flag("keepdims", true)? { Ok(y) } else { g.remove_unit_dims(y, &axes) }
}

pub(crate) fn sum(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    g.reduce_keeping_dims(Add, x, axes)
}

pub(crate) fn product(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    g.reduce_keeping_dims(Mul, x, axes)
}

pub(crate) fn max(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    g.reduce_keeping_dims(Max, x, axes)
}

pub(crate) fn min(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    g.reduce_keeping_dims(Min, x, axes)
}

pub(crate) fn mean(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let mean = g.mean(x, axes)?;
    g.insert_unit_dims(mean, axes)
}

pub(crate) fn l1(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let sizes = g.unary(UnaryOp::Abs, x)?;
    sum(g, sizes, axes)
}

pub(crate) fn sum_square(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let squares = g.binary(Mul, x, x)?;
    sum(g, squares, axes)
}

pub(crate) fn l2(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let total = sum_square(g, x, axes)?;
    g.unary(UnaryOp::Sqrt, total)
}

pub(crate) fn log_sum(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let total = sum(g, x, axes)?;
    g.unary(UnaryOp::Log, total)
}

/// Takes the maximum out first, so that nothing overflows; but not an infinite one.
pub(crate) fn log_sum_exp(g: &mut Graph, x: Value, axes: &[usize]) -> Result<Value> {
    let greatest = max(g, x, axes)?;
    let size = g.unary(UnaryOp::Abs, greatest)?;
    let is_finite = g.binary_with(Lt, size, f64::INFINITY)?;
    let zero = g.scalar(g.element(x), 0);
    let shift = g.select(is_finite, greatest, zero)?;
    let shifted = g.binary(Sub, x, shift)?;
    let powers = g.unary(UnaryOp::Exp, shifted)?;
    let log = log_sum(g, powers, axes)?;
    g.binary(Add, log, shift)
}

/// `first` and `last` are the comparisons that find the first and the last extreme.
pub(crate) fn arg_extreme(
    g: &mut Graph,
    c: &OperatorCall,
    first: BinaryOp,
    last: BinaryOp,
) -> Result<Value> {
    let x = c.input(0)?;
    let axis = c.axis(0, g.rank(x))?;
    let position =
        g.arg_extreme(x, axis, if c.flag("select_last_index", false)? { last } else { first })?;
    let position = g.convert(position, I64)?;
    if c.flag("keepdims", true)? { g.insert_unit_dims(position, &[axis]) } else { Ok(position) }
}

pub(crate) fn cumulative(g: &mut Graph, c: &OperatorCall, op: BinaryOp) -> Result<Value> {
    let x = c.input(0)?;
    let axis = axis_of(c.required_single(g, "axis", 1)?, g.rank(x))?;
    g.cumulative(op, x, axis, c.flag("exclusive", false)?, c.flag("reverse", false)?)
}

pub(crate) fn top_k(g: &mut Graph, c: &OperatorCall) -> Result<Vec<Value>> {
    let x = c.input(0)?;
    let count = size_of(c.required_single(g, "k", 1)?)?;
    let [values, positions] =
        g.top_k(x, c.axis(-1, g.rank(x))?, count, c.flag("largest", true)?)?;
    Ok(vec![values, g.convert(positions, I64)?])
}
