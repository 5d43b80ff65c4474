//! What is known of a supported operator: its types, and the function that lowers it.

use super::{
    call::OperatorCall,
    ops,
    schema::{Operator, Subgraph},
    scope::Scope,
};
use crate::{
    Result,
    ir::{Graph, Value},
};

/// Appends an operator to the graph, and gives its outputs.
#[derive(Clone, Copy)]
pub(super) enum Lower {
    One(fn(&mut Graph, &OperatorCall) -> Result<Value>),
    Many(fn(&mut Graph, &OperatorCall) -> Result<Vec<Value>>),
    Scoped(Scoped),
}

/// Lowers an operator that calls subgraphs or keeps state.
pub(super) type Scoped =
    for<'a> fn(&mut Graph, &OperatorCall<'a>, &mut Scope<'a, '_>) -> Result<Vec<Value>>;

pub(super) struct Entry {
    pub name: &'static str,
    /// The types that its data may have, with spaces between; empty if it takes any.
    pub types: &'static str,
    /// The input that holds its data.
    data: usize,
    /// For the documentation.
    #[cfg(test)]
    pub note: &'static str,
    pub lower: Lower,
}

impl Entry {
    pub const fn new(name: &'static str, types: &'static str, lower: Lower) -> Self {
        Self {
            name,
            types,
            data: 0,
            #[cfg(test)]
            note: "",
            lower,
        }
    }

    /// For an operator whose data is not its first input.
    pub const fn data(self, data: usize) -> Self {
        Self { data, ..self }
    }

    pub const fn note(self, _note: &'static str) -> Self {
        Self {
            #[cfg(test)]
            note: _note,
            ..self
        }
    }

    pub fn data_type(&self, subgraph: &Subgraph, operator: &Operator) -> Option<&'static str> {
        let tensor = (*operator.inputs.get(self.data)?)?;
        Some(subgraph.tensors[tensor].ty.name())
    }

    pub fn takes(&self, ty: &str) -> bool {
        let is_listed = self.types.split(' ').any(|name| name == ty);
        match ty {
            "complex64" => self.name != "RFFT2D" && ops::complex::rule(self.name).is_some(),
            _ => is_listed || self.types.is_empty(),
        }
    }
}

#[cfg(test)]
pub(super) fn entries() -> impl Iterator<Item = &'static Entry> {
    ops::BUILTIN.iter().chain(ops::CUSTOM)
}

pub(super) fn find(operator: &Operator) -> Option<&'static Entry> {
    let entries = if operator.is_custom { ops::CUSTOM } else { ops::BUILTIN };
    let position = entries.binary_search_by(|entry| entry.name.cmp(&operator.kind));
    position.ok().map(|position| &entries[position])
}
