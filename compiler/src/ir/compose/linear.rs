//! Matrix products.

use crate::{
    Result,
    error::{bail, error},
    ir::{Conv, DotAxes, Graph, Op, Value, WindowAxis, broadcast_dims},
    list::MapEach,
};

impl Graph {
    /// `bias + (x − zero_point) · weightsᵀ` for `x: [.., depth]` and `weights: [units, depth]`, in
    /// the type of `bias`. It is a 1 × 1 convolution, so that the tuned kernels run it.
    pub fn dense(
        &mut self,
        x: Value,
        weights: Value,
        bias: Value,
        zero_point: i32,
    ) -> Result<Value> {
        let dims = self.dims(x).to_vec();
        let ([leading @ .., depth], &[units, inputs]) = (&dims[..], self.dims(weights)) else {
            bail!("a dense layer cannot apply {} to {}", self.ty(weights), self.ty(x))
        };
        let rows = self.reshape(x, &[1, leading.iter().product(), 1, *depth])?;
        let filter = self.reshape(weights, &[units, 1, 1, inputs])?;
        let conv = Conv { window: [WindowAxis::UNIT; 2], groups: 1, zero_point };
        let sums = self.add(Op::Conv(conv), &[rows, filter, bias])?;
        self.reshape(sums, &[leading, &[units]].concat())
    }

    /// NumPy's `matmul`: vectors count as a row or a column, and leading dimensions broadcast.
    pub fn matmul(&mut self, a: Value, b: Value) -> Result<Value> {
        let (left, right) = (self.dims(a).to_vec(), self.dims(b).to_vec());
        if left.is_empty() || right.is_empty() {
            bail!("cannot multiply {} by {} as matrices", self.ty(a), self.ty(b));
        }
        if right.len() <= 2 || left.len() == 1 {
            let contracting = [vec![left.len() - 1], vec![right.len().saturating_sub(2)]];
            return self.dot(a, b, DotAxes { contracting, ..DotAxes::default() });
        }
        let [left, right] = [&left, &right].map_each(|dims| dims.split_at(dims.len() - 2));
        let batch = broadcast_dims(left.0, right.0).ok_or_else(|| {
            error!("the batches of {} and {} do not broadcast", self.ty(a), self.ty(b))
        })?;
        let a = self.broadcast(a, &[&batch, left.1].concat())?;
        let b = self.broadcast(b, &[&batch, right.1].concat())?;
        let (rank, axes) = (batch.len(), Vec::from_iter(0..batch.len()));
        self.dot(
            a,
            b,
            DotAxes { batch: [axes.clone(), axes], contracting: [vec![rank + 1], vec![rank]] },
        )
    }
}
