//! `a..b` and `(a..b).step_by(n)`, as numbers and as indices, and `linspace`.

use syn::{Expr, ExprRange, RangeLimits};

use super::{
    builder::Builder,
    calls::arguments,
    literal::{Literal, Number},
    term::{Term, error},
};

impl Builder {
    /// The range that `expr` is, if it is one, and its step.
    pub fn stepped<'a>(&mut self, expr: &'a Expr) -> syn::Result<Option<(&'a ExprRange, usize)>> {
        match expr {
            Expr::MethodCall(call) if call.method == "step_by" => {
                let [step] = arguments(call, "step")?;
                match (range_of(&call.receiver), self.size(step)?) {
                    (None, _) => {
                        Err(error(&call.method, "expected a range, as in `(0..8).step_by(2)`"))
                    }
                    (_, 0) => Err(error(step, "a step is at least 1")),
                    (Some(range), step) => Ok(Some((range, step))),
                }
            }
            _ => Ok(range_of(expr).map(|range| (range, 1))),
        }
    }

    /// The integers of a range.
    pub fn count_up(&mut self, range: &ExprRange, step: usize) -> syn::Result<Term> {
        let mut bound = |expr: &Option<Box<Expr>>| match expr {
            Some(expr) if let Number::Int(x) = self.known(expr, 0, "an integer")?.numbers[0] => {
                Ok(x)
            }
            _ => Err(error(range, "outside an index, a range needs an integer at each end")),
        };
        let is_closed = matches!(range.limits, RangeLimits::Closed(_));
        let (start, end) =
            (bound(&range.start)?, bound(&range.end)?.saturating_add(is_closed.into()));
        if end < start {
            return Err(error(range, "this range ends before it starts"));
        }
        let count = usize::try_from(end.abs_diff(start).div_ceil(step as u128));
        let number = |n| Number::Int(start.saturating_add(n as i128 * step as i128));
        self.sequence(count.unwrap_or(usize::MAX), &number, range)
    }

    /// NumPy's `linspace`, which includes both ends.
    pub fn linspace(&mut self, first: &Expr, last: &Expr, count: &Expr) -> syn::Result<Term> {
        let (first, last, steps) = (self.number(first)?, self.number(last)?, self.size(count)?);
        let step = (last - first) / steps.saturating_sub(1).max(1) as f64;
        let number =
            |n| Number::Float(if n > 0 && n + 1 == steps { last } else { first + n as f64 * step });
        self.sequence(steps, &number, count)
    }

    fn sequence(
        &mut self,
        count: usize,
        number: &dyn Fn(usize) -> Number,
        place: &dyn quote::ToTokens,
    ) -> syn::Result<Term> {
        self.budget.spend(count, place)?;
        Ok(Term::Literal(Literal { dims: vec![count], numbers: (0..count).map(number).collect() }))
    }
}

fn range_of(expr: &Expr) -> Option<&ExprRange> {
    match expr {
        Expr::Range(range) => Some(range),
        Expr::Paren(inner) => range_of(&inner.expr),
        _ => None,
    }
}
