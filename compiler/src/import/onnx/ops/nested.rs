//! Bringing values, and the graphs in attributes, into the body of a loop or a branch.

use std::{collections::BTreeSet, sync::Arc};

use super::prelude::*;
use crate::{
    import::onnx::{file::Body, scope::Scope},
    list::IntoList,
};

/// Values that a body reads from outside. Those that are known become its own constants, so that
/// they can be shapes there, and weights that kernels pack.
pub(super) struct Captures {
    known: Vec<Option<Tensor>>,
    /// The others, which the body takes as its last parameters.
    pub operands: Vec<Value>,
}

impl Captures {
    pub fn new(g: &Graph, c: &OperatorCall, values: &[Value]) -> Self {
        // A vast one that is computed, such as a range or a mask, is better left to run time.
        let is_modest = |value| {
            g.is_constant(value) || c.scope.walk.proportion.has_room_for(g.ty(value).bytes())
        };
        let known = |&value: &Value| is_modest(value).then(|| c.known(g, value))?;
        let known: Vec<_> = values.iter().map(known).into_list();
        let unknown = values.iter().zip(&known).filter(|(_, known)| known.is_none());
        Self { operands: unknown.map(|(&value, _)| value).into_list(), known }
    }

    /// Each value as `body` sees it, given the `parameters` that stand for `operands`.
    pub fn inside(&self, body: &mut Graph, parameters: &[Value]) -> Vec<Value> {
        let mut parameters = parameters.iter().copied();
        let value = |known: &Option<Tensor>| {
            known.clone().map(|tensor| body.constant(tensor)).or_else(|| parameters.next())
        };
        self.known.iter().filter_map(value).into_list()
    }
}

/// The graphs of one operator, and what any of them reads from outside.
pub(super) struct Nested<'a> {
    outer: &'a Scope<'a>,
    names: Vec<&'a str>,
    pub captures: Captures,
}

impl<'a> Nested<'a> {
    pub fn new(g: &Graph, c: &OperatorCall<'a>, bodies: &[&'a Body<'a>]) -> Result<Self> {
        let all: BTreeSet<_> =
            bodies.iter().flat_map(|body| body.captured.iter().copied()).collect();
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for name in all {
            values.push(c.scope.lookup(name)?.ok_or_else(|| error!("{name:?} has no value"))?);
            names.push(name);
        }
        Ok(Self { outer: c.scope, names, captures: Captures::new(g, c, &values) })
    }

    /// `body` as a function of parameters of the given `types`, then of the captured operands.
    /// `inputs` makes the body's inputs from the former.
    pub fn function(
        &self,
        g: &Graph,
        body: &'a Body<'a>,
        types: &[Type],
        inputs: impl FnOnce(&mut Graph, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Arc<Graph>> {
        Graph::function([types, &g.types(&self.captures.operands)].concat(), |inner, parameters| {
            inner.origin = g.origin.clone();
            let (own, captured) = parameters.split_at(types.len());
            let inputs = inputs(inner, own)?;
            ensure!(
                inputs.len() == body.inputs.len(),
                "its graph must take {} inputs",
                inputs.len()
            );
            let mut scope = Scope::new(self.outer.walk);
            let names =
                self.names.iter().copied().chain(body.inputs.iter().map(|input| input.name));
            let values = self.captures.inside(inner, captured).into_iter().chain(inputs);
            names.zip(values).for_each(|(name, value)| scope.define(name, value));
            let results = scope.lower(inner, body)?;
            self.outer.walk.allowance.count_nested(inner).map(|()| results)
        })
    }
}

/// The position that trip number `trip` of `length` visits.
pub(super) fn position(g: &mut Graph, trip: Value, length: usize, backward: bool) -> Result<Value> {
    if !backward {
        return Ok(trip);
    }
    let last = g.scalar(I32, length.saturating_sub(1));
    g.binary(Sub, last, trip)
}
