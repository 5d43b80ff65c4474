//! Array expressions, and the methods that rearrange a tensor.

use microfuse_compiler::Value;
use quote::ToTokens;
use syn::{ExprArray, ExprMethodCall, ExprRepeat, Lit};

use super::{
    builder::Builder,
    calls::arguments,
    literal::Literal,
    named::literal_of,
    term::{At, Term, error},
};

/// `[x; n]` is written out up to this many numbers, so that it can still adapt its type.
const LONGEST_REPEAT: usize = 1 << 16;

pub(super) fn places(array: &ExprArray) -> Vec<&dyn ToTokens> {
    array.elems.iter().map(|expr| expr as _).collect()
}

impl Builder {
    /// Every shape is static, so it is numbers that can stand wherever others can.
    pub fn shape(&self, x: Value) -> Term {
        Term::Literal(Literal::vector(&self.dims(x)))
    }

    /// `[a, b]` stacks along a new first axis.
    pub fn array(&mut self, array: &ExprArray) -> syn::Result<Term> {
        let terms = self.all(&array.elems)?;
        let literals = terms.iter().map(|term| match term {
            Term::Literal(literal) => Some(literal),
            _ => None,
        });
        let ragged = || error(array, "the entries of this array differ in shape");
        if let Some(literals) = literals.collect::<Option<Vec<_>>>() {
            // In advance, since a few names can stand for more numbers than memory holds.
            self.budget.spend(literals.iter().map(|row| row.numbers.len()).sum(), array)?;
            return Literal::stack(&literals).map(Term::Literal).ok_or_else(ragged);
        }
        let mut rows = self.unify(&terms, &places(array))?;
        for row in &mut rows {
            *row = self.graph.insert_unit_dims(*row, &[0]).at(array)?;
        }
        self.graph.concatenate(&rows, 0).map(Term::Tensor).map_err(|_| ragged())
    }

    pub fn repeat(&mut self, repeat: &ExprRepeat) -> syn::Result<Term> {
        let (term, count) = (self.expr(&repeat.expr)?, self.size(&repeat.len)?);
        if let Term::Literal(row) = &term
            && row.numbers.len().max(1).saturating_mul(count) <= LONGEST_REPEAT
            && let Some(rows) = Literal::stack(&vec![row; count])
        {
            self.budget.spend(count, repeat)?;
            // With no rows, the stack cannot know their shape.
            return Ok(Term::Literal(Literal { dims: [&[count], &row.dims[..]].concat(), ..rows }));
        }
        let row = self.settle(&term, None, &repeat.expr)?;
        let dims = [vec![count], self.dims(row)].concat();
        self.graph.broadcast(row, &dims).at(repeat).map(Term::Tensor)
    }

    pub fn shape_method(
        &mut self,
        x: Value,
        name: &str,
        call: &ExprMethodCall,
    ) -> syn::Result<Term> {
        let dims = self.dims(x);
        let result = match name {
            "shape" => return arguments::<0>(call, "").map(|_| self.shape(x)),
            "flatten" => {
                arguments::<0>(call, "").map(|_| self.graph.reshape(x, &[dims.iter().product()]))?
            }
            "transpose" if call.args.is_empty() => {
                self.graph.transpose(x, &Vec::from_iter((0..dims.len()).rev()))
            }
            "reshape" | "broadcast" | "transpose" => {
                let list = self.list(arguments::<1>(call, "[..]")?[0])?;
                match name {
                    "reshape" => self.graph.reshape(x, &list),
                    "broadcast" => self.graph.broadcast(x, &list),
                    _ => self.graph.transpose(x, &list),
                }
            }
            "insert_axis" | "remove_axis" | "reverse" => {
                let axis = [self.size(arguments::<1>(call, "axis")?[0])?];
                match name {
                    "insert_axis" => self.graph.insert_unit_dims(x, &axis),
                    "remove_axis" => self.graph.remove_unit_dims(x, &axis),
                    _ => self.graph.reverse(x, &axis),
                }
            }
            "pad" => return self.pad(x, call),
            _ => {
                return Err(error(
                    &call.method,
                    format!(
                        "a tensor has no method `{name}`; docs/graphs.md in microfuse lists those it has"
                    ),
                ));
            }
        };
        result.at(call).map(Term::Tensor)
    }

    fn pad(&mut self, mut x: Value, call: &ExprMethodCall) -> syn::Result<Term> {
        let [widths, value] = arguments(call, "[[before, after], ..], value")?;
        let expected = "a `[before, after]` for each axis";
        let [dims, cells] = self.sizes(widths, 2, expected)?;
        if dims != [self.dims(x).len(), 2] {
            return Err(error(widths, format!("expected {expected} of {:?}", self.dims(x))));
        }
        let widths: Vec<_> = cells.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect();
        if let Some(Lit::Str(_)) = literal_of(value) {
            let mode = self.word(value)?;
            for (axis, &widths) in widths.iter().enumerate() {
                x = self.graph.pad_axis(x, axis, widths, mode).at(call)?;
            }
            return Ok(Term::Tensor(x));
        }
        let terms = [Term::Tensor(x), self.expr(value)?];
        let value = self.unify(&terms, &[&call.receiver, value])?[1];
        self.graph.pad(x, &widths, value).at(call).map(Term::Tensor)
    }
}
