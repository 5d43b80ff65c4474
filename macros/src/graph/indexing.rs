//! `x[2]`, `x[1..3]`, `x[(..).step_by(2)]`, `x[positions]`, and `x[(.., 0)]` for several axes at once.

use microfuse_compiler::Value;
use syn::{Expr, ExprIndex, ExprRange, RangeLimits};

use super::{
    builder::Builder,
    literal::Number,
    term::{At, Term, error},
};

impl Builder {
    pub fn index(&mut self, expr: &ExprIndex) -> syn::Result<Term> {
        let base = self.expr(&expr.expr)?;
        let indices = match &*expr.index {
            Expr::Tuple(tuple) => tuple.elems.iter().collect(),
            one => vec![one],
        };
        // An entry of a shape has to stay a number that is known at compile time.
        if let (Term::Literal(literal), Expr::Lit(_)) = (&base, &*expr.index)
            && let Some(row) = literal.row(self.size(&expr.index)?)
        {
            return Ok(Term::Literal(row));
        }
        let mut x = self.settle(&base, None, &expr.expr)?;
        let dims = self.dims(x);
        if indices.len() > dims.len() {
            return Err(error(
                &expr.index,
                format!("a tensor of shape {dims:?} has too few axes for this"),
            ));
        }
        // From the last, since an index may remove its axis or put several in its place.
        for (axis, index) in indices.into_iter().enumerate().rev() {
            x = match self.stepped(index)? {
                Some((range, step)) => self.range(x, axis, range, step)?,
                None => self.pick(x, axis, index)?,
            };
        }
        Ok(Term::Tensor(x))
    }

    fn range(
        &mut self,
        x: Value,
        axis: usize,
        range: &ExprRange,
        step: usize,
    ) -> syn::Result<Value> {
        let start = range.start.as_ref().map_or(Ok(0), |start| self.size(start))?;
        let is_closed = matches!(range.limits, RangeLimits::Closed(_));
        let end = match &range.end {
            Some(end) => self.size(end)?.saturating_add(is_closed.into()),
            None => self.dims(x)[axis],
        };
        self.graph.strided_slice(x, axis, start..end, step).at(range)
    }

    fn pick(&mut self, x: Value, axis: usize, index: &Expr) -> syn::Result<Value> {
        let (term, size) = (self.expr(index)?, self.dims(x)[axis]);
        if let Term::Literal(literal) = &term {
            let is_inside = |number: &Number| matches!(*number, Number::Int(at) if (0..size as i128).contains(&at));
            if !literal.numbers.iter().all(is_inside) {
                return Err(error(
                    index,
                    format!("axis {axis} has {size} entries, so an index is in `0..{size}`"),
                ));
            }
            if let ([], &[Number::Int(at)]) = (&literal.dims[..], &literal.numbers[..]) {
                let at = at as usize;
                let layer = self.graph.slice(x, axis, at..at + 1).at(index)?;
                return self.graph.remove_unit_dims(layer, &[axis]).at(index);
            }
        }
        let positions = self.settle(&term, None, index)?;
        self.graph.gather(x, positions, axis).at(index)
    }
}
