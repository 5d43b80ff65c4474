//! `state(..)`, its `set_next`, and filters.

use microfuse_compiler::{ElementType, Value};
use quote::ToTokens;
use syn::{Expr, ExprCall, ExprMethodCall};

use super::{
    builder::Builder,
    calls::arguments,
    named::Named,
    term::{At, Term, error},
};

impl Builder {
    pub fn state(&mut self, initial: &Expr, call: &ExprCall) -> syn::Result<Term> {
        self.allow_state(call)?;
        let value = self.tensor(initial)?;
        let state = self.graph.state(value).at(initial)?;
        let unset =
            "this state never changes\nhelp: give it its next value, as in `name.set_next(value);`";
        self.unset_states.push((state, error(call, unset)));
        Ok(Term::Tensor(state))
    }

    /// The statement `state.set_next(value);`
    pub fn set_next(&mut self, call: &ExprMethodCall) -> syn::Result<()> {
        self.allow_state(call)?;
        let [next] = arguments(call, "value")?;
        let (state, term) = (self.tensor(&call.receiver)?, self.expr(next)?);
        let next = self.settle(&term, Some(self.element(state)), next)?;
        self.unset_states.retain(|unset| unset.0 != state);
        self.graph.set_next(state, next).at(call)
    }

    /// `x.lfilter(b, a)` or `x.sosfilt(sos)`
    pub fn filter(&mut self, x: Value, call: &ExprMethodCall) -> syn::Result<Value> {
        self.allow_state(&call.method)?;
        let (method, rank) = (&call.method, self.dims(x).len());
        let result = if method == "lfilter" {
            let ([b, a], named) = Named::split(method, &call.args, "b, a", &["axis"])?;
            let (axis, b, a) = (self.axis(&named, rank)?, self.precise(b)?, self.precise(a)?);
            self.graph.lfilter(x, axis, b, a)
        } else {
            let ([sos], named) = Named::split(method, &call.args, "sos", &["axis"])?;
            let (axis, sos) = (self.axis(&named, rank)?, self.precise(sos)?);
            self.graph.sosfilt(x, axis, sos)
        };
        result.map_err(|cause| match cause.option() {
            Some(name) => error(&call.args[usize::from(name == "a")], cause),
            None => error(method, cause),
        })
    }

    /// A tensor, in which plain numbers keep all their digits.
    fn precise(&mut self, expr: &Expr) -> syn::Result<Value> {
        let term = self.expr(expr)?;
        self.settle(&term, Some(ElementType::F64), expr)
    }

    fn allow_state(&self, place: &dyn ToTokens) -> syn::Result<()> {
        let cause =
            "`if` and `map` work on elements, so they cannot keep state; do this before or after";
        if self.is_elementwise { Err(error(place, cause)) } else { Ok(()) }
    }
}
