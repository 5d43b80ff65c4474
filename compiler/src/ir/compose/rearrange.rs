//! Repeating, striding and regrouping elements.

use crate::{
    Result,
    error::{bail, ensure},
    ir::{BinaryOp, ElementType, Graph, Op, SliceAxis, Value},
    list::IntoList,
};

/// NumPy's `start:stop:step`. Negative bounds count from the end, and all are clamped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: Option<i64>,
    pub stop: Option<i64>,
    pub step: i64,
}

impl Span {
    /// A whole axis.
    pub const ALL: Self = Self { start: None, stop: None, step: 1 };

    /// The same elements of an axis of `size`, in ascending order. The step is not zero.
    fn ascending(self, size: usize) -> SliceAxis {
        let size = size as i64;
        let (first, last) = if self.step > 0 { (0, size) } else { (size - 1, -1) };
        let place = |bound: i64| {
            let bound = if bound < 0 { bound + size } else { bound };
            bound.clamp(first.min(last), first.max(last))
        };
        let (start, stop) = (self.start.map_or(first, place), self.stop.map_or(last, place));
        let distance = ((stop - start) * self.step.signum()).max(0) as usize;
        let stride = (self.step.unsigned_abs() as usize).min(distance.max(1));
        let count = distance.div_ceil(stride);
        let start = match count {
            0 => 0,
            _ if self.step > 0 => start as usize,
            _ => start as usize - (count - 1) * stride,
        };
        SliceAxis { start, size: count, stride: if count > 1 { stride } else { 1 } }
    }
}

impl Graph {
    /// NumPy's basic slicing, with one span an axis.
    pub fn slice_spans(&mut self, x: Value, spans: &[Span]) -> Result<Value> {
        let dims = self.dims(x);
        ensure!(spans.len() == dims.len(), "cannot slice {} axes of {}", spans.len(), self.ty(x));
        ensure!(spans.iter().all(|span| span.step != 0), "a slice has a step of zero");
        let axes: Vec<_> =
            spans.iter().zip(dims).map(|(span, &size)| span.ascending(size)).into_list();
        let is_backward = |&axis: &usize| spans[axis].step < 0 && axes[axis].size > 1;
        let backward: Vec<_> = (0..dims.len()).filter(is_backward).into_list();
        let is_whole = axes.iter().zip(dims).all(|(axis, &size)| axis.size == size);
        let x = if is_whole { x } else { self.add(Op::Slice(axes), &[x])? };
        if backward.is_empty() { Ok(x) } else { self.add(Op::Reverse(backward), &[x]) }
    }

    /// NumPy's `tile`, with one count an axis.
    pub fn tile(&mut self, x: Value, repeats: &[usize]) -> Result<Value> {
        let dims = self.dims(x).to_vec();
        ensure!(repeats.len() == dims.len(), "cannot repeat {} by {repeats:?}", self.ty(x));
        let (mut spaced, mut repeated, mut merged) = (Vec::new(), Vec::new(), Vec::new());
        for (&size, &count) in dims.iter().zip(repeats) {
            if count != 1 {
                spaced.push(1);
                repeated.push(count);
            }
            spaced.push(size);
            repeated.push(size);
            merged.push(size.saturating_mul(count));
        }
        let x = self.reshape(x, &spaced)?;
        let x = self.broadcast(x, &repeated)?;
        self.reshape(x, &merged)
    }

    /// Views `x` with the dimensions `split`, permutes those, and views the result as `merged`.
    pub fn regroup(
        &mut self,
        x: Value,
        split: &[usize],
        permutation: &[usize],
        merged: &[usize],
    ) -> Result<Value> {
        let x = self.reshape(x, split)?;
        let x = self.transpose(x, permutation)?;
        self.reshape(x, merged)
    }

    /// Of NHWC: each `block × block` square becomes one pixel, with channels in row-major order.
    pub fn space_to_depth(&mut self, x: Value, block: usize) -> Result<Value> {
        let divides = |size: usize| size > 0 && size.is_multiple_of(block);
        match *self.dims(x) {
            [batch, height, width, depth] if divides(height) && divides(width) => {
                let (rows, columns) = (height / block, width / block);
                let split = [batch, rows, block, columns, block, depth];
                self.regroup(
                    x,
                    &split,
                    &[0, 1, 3, 2, 4, 5],
                    &[batch, rows, columns, block * block * depth],
                )
            }
            _ => bail!("{} is not an image made of {block} × {block} squares", self.ty(x)),
        }
    }

    /// The inverse of [`space_to_depth`](Self::space_to_depth).
    pub fn depth_to_space(&mut self, x: Value, block: usize) -> Result<Value> {
        let area = block.saturating_mul(block);
        match *self.dims(x) {
            [batch, height, width, depth] if depth > 0 && depth.is_multiple_of(area) => {
                let split = [batch, height, width, block, block, depth / area];
                self.regroup(
                    x,
                    &split,
                    &[0, 1, 3, 2, 4, 5],
                    &[batch, height * block, width * block, depth / area],
                )
            }
            _ => bail!("{} is not an image whose channels divide by {area}", self.ty(x)),
        }
    }

    /// A new `axis` of `depth` flags, of which the one that `indices` names is set.
    pub fn one_hot(&mut self, indices: Value, axis: usize, depth: usize) -> Result<Value> {
        let indices = self.insert_unit_dims(indices, &[axis])?;
        let mut dims = vec![1; self.rank(indices)];
        dims[axis] = depth;
        let element = match self.element(indices) {
            narrow if narrow.size() < 4 => ElementType::I32,
            wide => wide,
        };
        let (indices, positions) =
            (self.convert(indices, element)?, self.iota(element, &dims, axis)?);
        self.binary(BinaryOp::Eq, indices, positions)
    }
}
