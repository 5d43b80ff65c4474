//! Statements, names and the simplest expressions. The rest is handed to the files beside this one.

use std::{collections::HashMap, f64::consts, path::Path};

use microfuse_compiler::{Constant, ElementType, Graph, Value};
use syn::{Block, Expr, ExprPath, Ident, Lit, Member, Pat, Stmt};

use super::{
    budget::Budget,
    literal::{Literal, Number},
    signature::{element_named, element_type},
    term::{At, Term, error},
};

#[derive(Default)]
pub(super) struct Builder {
    pub graph: Graph,
    /// What `#[options(..)]` says.
    pub settings: crate::options::Settings,
    pub scope: HashMap<Ident, Term>,
    /// Each name that the open blocks have bound, with what it meant before.
    pub shadowed: Vec<(Ident, Option<Term>)>,
    pub budget: Budget,
    /// Whether this is a branch of an `if` or the closure of a `map`, where no model can be called.
    pub is_elementwise: bool,
    /// Each state that has no next value yet, with the error if it stays so.
    pub unset_states: Vec<(Value, syn::Error)>,
}

impl Builder {
    /// The value of a block, and the expression that gives it.
    pub fn block<'a>(&mut self, block: &'a Block) -> syn::Result<(Term, &'a Expr)> {
        let Some((Stmt::Expr(last, None), statements)) = block.stmts.split_last() else {
            let span = block.brace_token.span.close();
            return Err(syn::Error::new(span, "this block must end with its value, without a `;`"));
        };
        let outer = self.shadowed.len();
        for statement in statements {
            match statement {
                Stmt::Local(syn::Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
                    let term = self.expr(&init.expr)?;
                    self.bind(pat, term)?;
                }
                Stmt::Expr(Expr::MethodCall(call), _) if call.method == "set_next" => {
                    self.set_next(call)?;
                }
                _ => {
                    return Err(error(
                        statement,
                        "the statements of a graph are `let name = value;` and `state.set_next(value);`",
                    ));
                }
            }
        }
        let term = self.expr(last)?;
        for (name, before) in self.shadowed.drain(outer..).rev() {
            match before {
                Some(term) => self.scope.insert(name, term),
                None => self.scope.remove(&name),
            };
        }
        Ok((term, last))
    }

    pub fn bind(&mut self, pattern: &Pat, term: Term) -> syn::Result<()> {
        match (pattern, term) {
            (Pat::Wild(_), _) => {}
            (Pat::Ident(name), term) if name.subpat.is_none() => {
                let before = self.scope.insert(name.ident.clone(), term);
                self.shadowed.push((name.ident.clone(), before));
            }
            (Pat::Tuple(patterns), Term::Tuple(terms)) if patterns.elems.len() == terms.len() => {
                for (pattern, term) in patterns.elems.iter().zip(terms) {
                    self.bind(pattern, term)?;
                }
            }
            (Pat::Tuple(patterns), _) => {
                return Err(error(
                    pattern,
                    format!("the value is not a tuple of {}", patterns.elems.len()),
                ));
            }
            (Pat::Type(typed), term) => {
                let (element, place) = (element_type(&typed.ty)?, &typed.ty);
                let zero = Term::Tensor(self.graph.constant(Constant::zero(element)));
                let value = self.unify(&[zero, term], &[place, place])?[1];
                self.bind(&typed.pat, Term::Tensor(value))?;
            }
            _ => {
                return Err(error(
                    pattern,
                    "a pattern in a graph is a name, `_`, or a tuple of those",
                ));
            }
        }
        Ok(())
    }

    pub fn expr(&mut self, expr: &Expr) -> syn::Result<Term> {
        self.budget.enter()?;
        let term = self.evaluate(expr);
        self.budget.leave();
        term.and_then(|term| self.budget.spend_on(&term, expr).map(|()| term))
    }

    fn evaluate(&mut self, expr: &Expr) -> syn::Result<Term> {
        if let Some((range, step)) = self.stepped(expr)? {
            return self.count_up(range, step);
        }
        match expr {
            Expr::Array(array) => self.array(array),
            Expr::Binary(binary) => self.binary_operator(binary),
            Expr::Block(block) => Ok(self.block(&block.block)?.0),
            Expr::Call(call) => self.function(call),
            Expr::Cast(cast) => {
                let term = self.expr(&cast.expr)?;
                self.cast(&term, element_type(&cast.ty)?, expr)
            }
            Expr::Field(field) => match (self.expr(&field.base)?, &field.member) {
                (Term::Tuple(mut terms), Member::Unnamed(at))
                    if (at.index as usize) < terms.len() =>
                {
                    Ok(terms.swap_remove(at.index as usize))
                }
                _ => Err(error(&field.member, "there is no such field")),
            },
            Expr::Group(group) => self.expr(&group.expr),
            Expr::If(choice) => self.choice(choice),
            Expr::Index(index) => self.index(index),
            Expr::Lit(literal) => self.literal(&literal.lit, false),
            Expr::Macro(call) if call.mac.path.is_ident("model") => {
                super::model::ModelFile::parse(&call.mac, &self.settings).map(Term::Model)
            }
            Expr::Macro(call) if call.mac.path.is_ident("npy") => {
                let path = call.mac.parse_body()?;
                let read = &mut |full: &Path| self.graph.npy(full);
                crate::expand::read(&path, &Default::default(), read).map(Term::Tensor)
            }
            Expr::MethodCall(call) => self.method(call),
            Expr::Paren(inner) => self.expr(&inner.expr),
            Expr::Path(path) => self.name(path),
            Expr::Reference(inner) => self.expr(&inner.expr),
            Expr::Repeat(repeat) => self.repeat(repeat),
            Expr::Tuple(tuple) => self.all(&tuple.elems).map(Term::Tuple),
            Expr::Unary(unary) => self.unary_operator(unary),
            _ => Err(error(
                expr,
                "a graph cannot hold this kind of expression; docs/graphs.md in microfuse lists those it can",
            )),
        }
    }

    pub fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> syn::Result<Vec<Term>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn tensor(&mut self, expr: &Expr) -> syn::Result<Value> {
        let term = self.expr(expr)?;
        self.settle(&term, None, expr)
    }

    /// The sign goes with the digits, so that `-128i8` is in range.
    pub fn literal(&mut self, literal: &Lit, is_negated: bool) -> syn::Result<Term> {
        let sign = if is_negated { -1 } else { 1 };
        let number = match literal {
            Lit::Bool(flag) if !is_negated => {
                return Ok(Term::Tensor(self.graph.constant(Constant::scalar(flag.value))));
            }
            Lit::Int(int) => Number::Int(int.base10_parse::<i128>()?.saturating_mul(sign)),
            Lit::Float(float) => Number::Float(float.base10_parse::<f64>()? * sign as f64),
            _ => return Err(error(literal, "expected a number")),
        };
        let term = Term::Literal(Literal::scalar(number));
        match (literal.suffix(), element_named(literal.suffix())) {
            ("" | "usize", _) => Ok(term),
            (_, None) => Err(error(literal, "this suffix is no element type")),
            (_, element) => self.settle(&term, element, literal).map(Term::Tensor),
        }
    }

    fn name(&mut self, path: &ExprPath) -> syn::Result<Term> {
        if let Some(term) = path.path.get_ident().and_then(|name| self.scope.get(name)) {
            return Ok(term.clone());
        }
        let words: Vec<_> = path.path.segments.iter().map(|part| part.ident.to_string()).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let constant = match words[..] {
            [.., ty, "consts", name] => element_named(ty)
                .zip(mathematical(name))
                .map(|(element, x)| Constant::from_float(element, x)),
            [ty, name] => element_named(ty).and_then(|element| limit(element, name)),
            _ => None,
        };
        let Some(constant) = constant else {
            return Err(error(
                path,
                "this name is not a parameter or a `let` of the graph, and a macro cannot see any other",
            ));
        };
        Ok(Term::Tensor(self.graph.constant(constant.at(path)?)))
    }
}

fn mathematical(name: &str) -> Option<f64> {
    let known = [
        ("E", consts::E),
        ("LN_2", consts::LN_2),
        ("PI", consts::PI),
        ("SQRT_2", consts::SQRT_2),
        ("TAU", consts::TAU),
    ];
    known.into_iter().find(|known| known.0 == name).map(|known| known.1)
}

/// `i8::MIN` and the like.
fn limit(element: ElementType, name: &str) -> Option<microfuse_compiler::Result<Constant>> {
    let greatest = match element {
        ElementType::F32 => f32::MAX.into(),
        ElementType::F64 => f64::MAX,
        _ if name == "MIN" => return Some(Ok(Constant::least(element))),
        _ => return (name == "MAX").then(|| Ok(Constant::greatest(element))),
    };
    let value = match name {
        "MIN" => -greatest,
        "MAX" => greatest,
        "INFINITY" => f64::INFINITY,
        "NEG_INFINITY" => f64::NEG_INFINITY,
        "NAN" => f64::NAN,
        _ => return None,
    };
    Some(Constant::from_float(element, value))
}
