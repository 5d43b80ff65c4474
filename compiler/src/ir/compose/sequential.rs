//! Operations that walk along an axis in a loop: running totals, and ordering.

use crate::{
    Result,
    error::{bail, ensure},
    ir::{BinaryOp, ElementType, Graph, Loop, Op, Type, UnaryOp, Value},
    list::IntoList,
};

impl Graph {
    /// A loop of `limit` trips, which gives the last values of `carried`. `body` receives the
    /// trip's number, the carried values and the captured ones, and returns the next carried values.
    pub fn counted_loop(
        &mut self,
        limit: usize,
        carried: &[Value],
        captured: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value], &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let operands = [carried, captured].concat();
        let types = [vec![Type::new(ElementType::I32, [])], self.types(&operands)].concat();
        let (origin, carried) = (self.origin.clone(), carried.len());
        let body = Self::function(types, |graph, inputs| {
            graph.origin = origin;
            body(graph, inputs[0], &inputs[1..=carried], &inputs[1 + carried..])
        })?;
        self.add_multiple(Op::Loop(Loop { limit, carried, condition: None, body }), &operands)
    }

    /// The layer of `x` at the scalar `position` along `axis`, which it keeps with size 1.
    pub fn layer_at(&mut self, x: Value, axis: usize, position: Value) -> Result<Value> {
        let starts = self.starts_at(x, axis, position)?;
        let mut sizes = self.dims(x).to_vec();
        sizes[axis] = 1;
        self.add(Op::DynamicSlice(sizes), &[&[x], &starts[..]].concat())
    }

    /// `x`, with `layer` in place of what [`layer_at`](Self::layer_at) gives.
    pub fn with_layer_at(
        &mut self,
        x: Value,
        axis: usize,
        position: Value,
        layer: Value,
    ) -> Result<Value> {
        let starts = self.starts_at(x, axis, position)?;
        self.add(Op::DynamicUpdateSlice, &[&[x, layer], &starts[..]].concat())
    }

    /// `x` with `newest` appended along `axis`, and as many of its oldest layers dropped.
    pub fn shift_in(&mut self, x: Value, newest: Value, axis: usize) -> Result<Value> {
        self.check_axis(x, axis)?;
        self.check_axis(newest, axis)?;
        let (length, added) = (self.dims(x)[axis], self.dims(newest)[axis]);
        let kept = self.slice_axis(x, axis, added, length.saturating_sub(added))?;
        self.concatenate(&[kept, newest], axis)
    }

    fn starts_at(&mut self, x: Value, axis: usize, position: Value) -> Result<Vec<Value>> {
        self.check_axis(x, axis)?;
        let mut starts = vec![self.scalar(ElementType::I32, 0); self.rank(x)];
        starts[axis] = position;
        Ok(starts)
    }

    /// Running totals by `op` along `axis`. An `exclusive` total leaves out its own element.
    pub fn cumulative(
        &mut self,
        op: BinaryOp,
        x: Value,
        axis: usize,
        exclusive: bool,
        reverse: bool,
    ) -> Result<Value> {
        self.check_axis(x, axis)?;
        let (element, mut dims) = (self.element(x), self.dims(x).to_vec());
        let Some(identity) = op.identity(element) else { bail!("{} cannot accumulate", op.name()) };
        let length = std::mem::replace(&mut dims[axis], 1);
        if length == 0 {
            return Ok(x);
        }
        let total = self.fill(element, &dims, identity)?;
        let results = self.counted_loop(length, &[x, total], &[], |body, trip, carried, _| {
            let last = body.scalar(ElementType::I32, length - 1);
            let position = if reverse { body.binary(BinaryOp::Sub, last, trip)? } else { trip };
            let layer = body.layer_at(carried[0], axis, position)?;
            let total = body.binary(op, carried[1], layer)?;
            let shown = if exclusive { carried[1] } else { total };
            Ok(vec![body.with_layer_at(carried[0], axis, position, shown)?, total])
        })?;
        Ok(results[0])
    }

    /// The `count` greatest (or least) elements along `axis` in order, and their `i32` positions.
    /// Equal elements keep their order, and NaN is greater than any number.
    pub fn top_k(
        &mut self,
        x: Value,
        axis: usize,
        count: usize,
        greatest: bool,
    ) -> Result<[Value; 2]> {
        let order = self.sort_order(&[x], axis, count, |graph, a, b| {
            let (high, low) = if greatest { (a[0], b[0]) } else { (b[0], a[0]) };
            let not_above = graph.binary(BinaryOp::Le, high, low)?;
            let low_is_number = graph.binary(BinaryOp::Eq, low, low)?;
            graph.binary(BinaryOp::Gt, low_is_number, not_above)
        })?;
        Ok([self.gather_elements(x, order, axis)?, order])
    }

    /// The `i32` positions of the first `count` elements along `axis` in a stable sort of `keys`,
    /// which have one shape. `precedes` compares two elements, each a scalar for every key.
    ///
    /// It selects one element a trip, so it takes `count` passes over the keys.
    pub fn sort_order(
        &mut self,
        keys: &[Value],
        axis: usize,
        count: usize,
        precedes: impl FnOnce(&mut Self, &[Value], &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        let Some(&first) = keys.first() else { bail!("there is nothing to sort by") };
        self.check_axis(first, axis)?;
        let dims = self.dims(first).to_vec();
        ensure!(
            count <= dims[axis],
            "{} has no {count} elements along axis {axis}",
            self.ty(first)
        );
        let mut kept = dims.clone();
        kept[axis] = count;
        let order = self.fill(ElementType::I32, &kept, 0)?;
        if count == 0 {
            return Ok(order);
        }
        let free = self.fill(ElementType::Bool, &dims, true)?;
        let results =
            self.counted_loop(count, &[order, free], keys, |body, trip, carried, keys| {
                let positions = body.iota(ElementType::I32, &dims, axis)?;
                let next =
                    body.first_free(&[&[carried[1], positions], keys].concat(), axis, precedes)?;
                let next = body.insert_unit_dims(next, &[axis])?;
                let other = body.binary(BinaryOp::Ne, positions, next)?;
                let free = body.binary(BinaryOp::And, carried[1], other)?;
                Ok(vec![body.with_layer_at(carried[0], axis, trip, next)?, free])
            })?;
        Ok(results[0])
    }

    /// Given `[free, position, key, ..]`, the position of the free element that precedes the rest.
    fn first_free(
        &mut self,
        columns: &[Value],
        axis: usize,
        precedes: impl FnOnce(&mut Self, &[Value], &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        let elements: Vec<_> = columns.iter().map(|&column| self.element(column)).into_list();
        let types = elements.repeat(2).into_iter().map(|element| Type::new(element, []));
        let body = Self::function(types, |body, inputs| {
            let (best, next) = inputs.split_at(columns.len());
            let is_first = body.unary(UnaryOp::Not, best[0])?;
            let is_better = precedes(body, &next[2..], &best[2..])?;
            let wins = body.binary(BinaryOp::Or, is_first, is_better)?;
            let wins = body.binary(BinaryOp::And, wins, next[0])?;
            next.iter().zip(best).map(|(&next, &best)| body.select(wins, next, best)).into_list()
        })?;
        let mut operands = columns.to_vec();
        operands.extend(elements.iter().map(|&element| self.scalar(element, 0)));
        Ok(self.add_multiple(Op::Fold { axes: vec![axis], body }, &operands)?[1])
    }
}
