//! The two loops that walk a forest's tables: over its trees, and down each one.
//!
//! RAM holds the scores and one node for each sample, however many trees there are.

use super::forest::{Branch, Forest};
use crate::{import::onnx::ops::prelude::*, list::IntoList};

/// Entry `index` of a table of `numbers`, which is stored in the narrowest type, as `i32`.
fn look_up(g: &mut Graph, numbers: &[usize], index: Value) -> Result<Value> {
    let greatest = numbers.iter().copied().max().unwrap_or(0) as i128;
    let element = [U8, U16].into_iter().find(|element| element.range().contains(&greatest));
    let table = g.constant(Tensor::vector(element.unwrap_or(I32), numbers.iter().copied()));
    let entry = g.gather(table, index, 0)?;
    g.convert(entry, I32)
}

impl Forest {
    /// `[samples, scores]` for `x: [samples, features]`.
    pub fn scores(&self, g: &mut Graph, x: Value) -> Result<Value> {
        let (element, samples, count) = (g.element(x), g.dims(x)[0], self.base.len());
        let base = g.constant(Tensor::vector(element, self.base.iter().copied()));
        let base = g.broadcast(base, &[samples, count])?;
        let leaves = Tensor::new(
            element,
            &[self.leaves.len() / self.width, self.width],
            self.leaves.iter().copied(),
        )?;
        let results = g.counted_loop(self.roots.len(), &[base], &[x], |g, tree, scores, x| {
            let root = look_up(g, &self.roots, tree)?;
            let roots = g.broadcast(root, &[samples])?;
            let ends = self.descend(g, roots, x[0])?;
            let (leaves, rows) =
                (g.constant(leaves), g.binary_with(Sub, ends, self.branches.len())?);
            let weights = g.gather(leaves, rows, 0)?;
            if self.width == count {
                return Ok(vec![g.binary(Add, scores[0], weights)?]);
            }
            let column = look_up(g, &self.columns, tree)?;
            let before = g.layer_at(scores[0], 1, column)?;
            let after = g.binary(Add, before, weights)?;
            Ok(vec![g.with_layer_at(scores[0], 1, column, after)?])
        })?;
        Ok(results[0])
    }

    /// The leaf that each sample comes to from its entry of `roots`.
    fn descend(&self, g: &mut Graph, roots: Value, x: Value) -> Result<Value> {
        if self.depth == 0 {
            return Ok(roots);
        }
        let types = [vec![Type::new(I32, [])], g.types(&[roots, x])].concat();
        let condition = Graph::function(types.clone(), |g, inputs| {
            let is_branch = g.binary_with(Lt, inputs[1], self.branches.len())?;
            Ok(vec![g.reduce(Or, is_branch, &[0])?])
        })?;
        let body = Graph::function(types, |body, inputs| {
            body.origin = g.origin.clone();
            Ok(vec![self.step(body, inputs[1], inputs[2])?])
        })?;
        g.add(
            Op::Loop(Loop { limit: self.depth, carried: 1, condition: Some(condition), body }),
            &[roots, x],
        )
    }

    /// The next node of each sample. One that is at a leaf stays there.
    fn step(&self, g: &mut Graph, nodes: Value, x: Value) -> Result<Value> {
        let features: Vec<_> = self.branches.iter().map(|branch| branch.feature).into_list();
        let feature = look_up(g, &features, nodes)?;
        let value = g.add(Op::Gather { axis: 1, batch: 1 }, &[x, feature])?;
        let thresholds = g.constant(Tensor::vector(
            g.element(x),
            self.branches.iter().map(|branch| branch.threshold),
        ));
        let threshold = g.gather(thresholds, nodes, 0)?;
        let mut goes_first = g.binary(Le, value, threshold)?;
        if let Some(tests_equality) = self.flags(g, nodes, |branch| branch.tests_equality)? {
            let is_equal = g.binary(Eq, value, threshold)?;
            goes_first = g.select(tests_equality, is_equal, goes_first)?;
        }
        if let Some(nan_goes_first) = self.flags(g, nodes, |branch| branch.nan_goes_first)? {
            let is_nan = g.binary(Ne, value, value)?;
            goes_first = g.select(is_nan, nan_goes_first, goes_first)?;
        }
        let side = g.formula([nodes, goes_first], |[nodes, goes_first]| {
            nodes * 2 + 1 - goes_first.to(I32)
        })?;
        let children: Vec<_> = self.branches.iter().flat_map(|branch| branch.children).into_list();
        let child = look_up(g, &children, side)?;
        g.formula([nodes, child], |[nodes, child]| {
            nodes.lt(self.branches.len()).select(child, nodes)
        })
    }

    /// A flag of each of `nodes`, unless no branch has it, so that it needs no table.
    fn flags(
        &self,
        g: &mut Graph,
        nodes: Value,
        flag: fn(&Branch) -> bool,
    ) -> Result<Option<Value>> {
        if !self.branches.iter().any(flag) {
            return Ok(None);
        }
        let table = g.constant(Tensor::vector(Bool, self.branches.iter().map(flag)));
        g.gather(table, nodes, 0).map(Some)
    }
}
