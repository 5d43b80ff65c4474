//! What an expression stands for, and how it gets a type.

use std::fmt::Display;

use microfuse_compiler::{ElementType, Value};
use quote::ToTokens;

use super::{builder::Builder, literal::Literal};

#[derive(Clone)]
pub(super) enum Term {
    Tensor(Value),
    /// Numbers that take the element type of whatever they meet.
    Literal(Literal),
    /// An `if` whose branches have no type yet.
    Choice(Value, Box<[Term; 2]>),
    Tuple(Vec<Term>),
    /// `model!(path)`
    Model(super::model::ModelFile),
    /// A tensor that the closure of a `map`, which sees single elements, cannot use.
    OutOfReach,
}

pub(super) fn error(place: impl ToTokens, message: impl Display) -> syn::Error {
    syn::Error::new_spanned(place, message)
}

/// Puts a builder's failure on the user's tokens.
pub(super) trait At<T> {
    fn at(self, place: impl ToTokens) -> syn::Result<T>;
}

impl<T> At<T> for microfuse_compiler::Result<T> {
    fn at(self, place: impl ToTokens) -> syn::Result<T> {
        self.map_err(|cause| error(place, cause))
    }
}

impl Term {
    /// Without a tensor to follow, numbers are `f32` if any is a float, and otherwise `i32`.
    fn default_element(terms: &[Self]) -> ElementType {
        let is_float = |term: &Self| match term {
            Self::Literal(literal) => literal.is_float(),
            Self::Choice(_, branches) => Self::default_element(&branches[..]) == ElementType::F32,
            _ => false,
        };
        match terms.iter().any(is_float) {
            true => ElementType::F32,
            false => ElementType::I32,
        }
    }
}

impl Builder {
    /// `term` as a tensor. If it has no type yet, it takes `element`.
    pub fn settle(
        &mut self,
        term: &Term,
        element: Option<ElementType>,
        place: &dyn ToTokens,
    ) -> syn::Result<Value> {
        let element = element.unwrap_or_else(|| Term::default_element(std::slice::from_ref(term)));
        match term {
            Term::Tensor(value) => Ok(*value),
            Term::Literal(literal) => {
                self.budget.spend(literal.numbers.len(), place)?;
                Ok(self.graph.constant(literal.constant(element, place)?))
            }
            Term::Choice(condition, branches) => {
                let if_true = self.settle(&branches[0], Some(element), place)?;
                let if_false = self.settle(&branches[1], Some(element), place)?;
                self.graph.select(*condition, if_true, if_false).at(place)
            }
            Term::Tuple(parts) => Err(error(
                place,
                format!("this is a tuple of {}, not a tensor; pick one with `.0`", parts.len()),
            )),
            Term::Model(_) => {
                Err(error(place, "this is a model, not a tensor; call its `run` or `predict`"))
            }
            Term::OutOfReach => Err(error(
                place,
                "the closure of `map` can only capture scalars; map over both tensors with `(a, b).map(|a, b| ..)`",
            )),
        }
    }

    /// `terms` as tensors of one element type, which the first tensor among them decides.
    pub fn unify(&mut self, terms: &[Term], places: &[&dyn ToTokens]) -> syn::Result<Vec<Value>> {
        let typed = terms.iter().find_map(|term| match term {
            Term::Tensor(value) => Some(self.element(*value)),
            _ => None,
        });
        let element = typed.unwrap_or_else(|| Term::default_element(terms));
        let settle = |(term, &place)| {
            let value = self.settle(term, Some(element), place)?;
            match self.element(value) {
                other if other == element => Ok(value),
                other => Err(error(
                    place,
                    format!(
                        "expected elements of {element}, not {other}; convert with `as {element}`"
                    ),
                )),
            }
        };
        terms.iter().zip(places).map(settle).collect()
    }

    pub fn element(&self, value: Value) -> ElementType {
        self.ty(value).element()
    }

    pub fn dims(&self, value: Value) -> Vec<usize> {
        self.ty(value).dims().unwrap_or_default().to_vec()
    }

    fn ty(&self, value: Value) -> microfuse_compiler::Type {
        self.graph.ty(value).expect("a builder's scope holds only the values of its own graph")
    }
}
