//! Bounds on the work of running a body, since each `let` can double what the last one holds.

use std::{cell::Cell, rc::Rc};

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;

use super::term::{Term, error};

/// A step evaluates an expression, or writes or converts one number.
const STEPS: usize = 1 << 22;

/// Steps for each part of a tuple or an `if`, which take longer to copy than a number.
const STEPS_PER_PART: usize = 4;

/// Expressions within one another. In `a + b + c`, `a` is three deep. Each takes stack in rustc.
const DEPTH: usize = 1024;

/// Brackets of any kind within one another. `syn` takes far more stack for each than we do.
const BRACKETS: usize = 128;

/// Refuses `tokens`, which lie within `depth` brackets, if parsing them could overflow the stack.
pub(super) fn check_brackets(tokens: TokenStream, depth: usize) -> syn::Result<()> {
    tokens.into_iter().try_for_each(|token| match token {
        TokenTree::Group(group) if depth == BRACKETS => Err(syn::Error::new(
            group.span_open(),
            format!("brackets are nested deeper than the limit of {BRACKETS}\nhelp: split the expression with `let`"),
        )),
        TokenTree::Group(group) => check_brackets(group.stream(), depth + 1),
        _ => Ok(()),
    })
}

/// What one graph has spent. A clone, for the closure of a `map`, adds to the same steps.
#[derive(Clone, Default)]
pub(super) struct Budget {
    steps: Rc<Cell<usize>>,
    depth: usize,
}

impl Budget {
    pub fn spend(&self, steps: usize, place: &dyn ToTokens) -> syn::Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > STEPS {
            return Err(error(
                place,
                format!(
                    "by here, the graph's arrays, tuples and `if`s have grown past the limit of {STEPS} steps\nhelp: make a large value a tensor, with `as f32`, before it is used again"
                ),
            ));
        }
        Ok(())
    }

    /// Pays for having made or copied `term`.
    pub fn spend_on(&self, term: &Term, place: &dyn ToTokens) -> syn::Result<()> {
        self.spend(steps(term), place)
    }

    /// Starts on an expression. Call [`leave`](Self::leave) at its end.
    pub fn enter(&mut self) -> syn::Result<()> {
        self.depth += 1;
        if self.depth > DEPTH {
            // Finding the expression's own span would recurse through the rest of it.
            return Err(syn::Error::new(
                Span::call_site(),
                format!(
                    "an expression is nested or chained deeper than the limit of {DEPTH}\nhelp: split it with `let`"
                ),
            ));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}

fn steps(term: &Term) -> usize {
    let of_parts = |parts: &[Term]| parts.iter().map(|part| STEPS_PER_PART + steps(part)).sum();
    match term {
        Term::Tuple(parts) => of_parts(parts),
        Term::Choice(_, branches) => of_parts(&branches[..]),
        // Numbers that are shared were paid for when they were written.
        Term::Literal(literal) if Rc::strong_count(&literal.numbers) > 1 => 1 + literal.dims.len(),
        Term::Literal(literal) => literal.dims.len() + literal.numbers.len().max(1),
        Term::Tensor(_) | Term::Model(_) | Term::OutOfReach => 1,
    }
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Instant};

    use crate::graph::builder::Builder;

    /// Runs `statement` so many `times` after `let a = first;`, on as much stack as rustc has.
    fn run(first: &str, statement: &str, times: usize) -> Result<(), String> {
        let body = format!("{{ let a = {first}; {} a }}", statement.repeat(times));
        let build = move || {
            let block = syn::parse_str(&body).unwrap();
            Builder::default().block(&block).map(drop).map_err(|error| error.to_string())
        };
        thread::Builder::new().stack_size(8 << 20).spawn(build).unwrap().join().unwrap()
    }

    /// With `--nocapture`, this prints how long each refusal takes.
    #[test]
    fn a_short_body_that_is_past_a_limit_is_refused() {
        let wide = format!("let a = [{}];", "a,".repeat(2000));
        let chain = format!("let a = a{};", " + a".repeat(2000));
        for (first, statement, times, expected) in [
            ("1.0", "let a = [a, a];", 60, "limit of 4194304 steps"),
            ("1.0", "let a = (a, a);", 60, "limit of 4194304 steps"),
            ("1.0", "let a = if true { a } else { a };", 60, "limit of 4194304 steps"),
            ("1.0", "let a = (a,);", 3000, "limit of 4194304 steps"),
            ("[]", "let a = [a];", 3000, "limit of 4194304 steps"),
            ("[]", "let a = [a; 65536];", 3000, "limit of 4194304 steps"),
            ("[[1; 65536]]", "let b = a[0];", 100, "limit of 4194304 steps"),
            ("[1; 65536]", &wide, 1, "limit of 4194304 steps"),
            ("[1f32]", "let a = concatenate([a, a], 0);", 60, "limit of 64 MiB"),
            ("1f32", &chain, 1, "deeper than the limit of 1024"),
        ] {
            let start = Instant::now();
            let message = run(first, statement, times).unwrap_err();
            println!("{statement:.40}: {:.2?}", start.elapsed());
            assert!(message.contains(expected), "{statement}: {message}");
        }
    }

    #[test]
    fn brackets_past_the_limit_are_refused_before_they_are_parsed() {
        let body = "(".repeat(200) + "x" + &")".repeat(200);
        let error = syn::parse_str::<crate::graph::Function>(&body).err().unwrap();
        assert!(error.to_string().contains("deeper than the limit of 128"), "{error}");
    }

    #[test]
    fn a_large_table_costs_nothing_where_it_is_only_in_scope() {
        let statement = "let b = a; let c = if true { 1f32.map(|x| x) } else { 0.0 };";
        assert_eq!(run("[0.5; 65536]", statement, 200), Ok(()));
    }

    #[test]
    fn an_index_is_evaluated_once() {
        let nest = |inner, _| format!("a[{inner}].reshape([1]).shape()[0] - 1");
        assert_eq!(
            run("[1f32]", &format!("let a = {};", (0..40).fold("0".into(), nest)), 1),
            Ok(())
        );
    }

    #[test]
    fn the_widths_of_a_pad_are_evaluated_once() {
        let nest = |inner, _| format!("a.pad([[0, {inner}.shape()[0]]], 0.0)");
        assert_eq!(
            run("[1f32]", &format!("let a = {};", (0..40).fold("a".into(), nest)), 1),
            Ok(())
        );
    }
}
