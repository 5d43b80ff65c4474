//! Arguments of the form `name = value`, which follow those that go by position.

use std::str::FromStr;

use quote::ToTokens;
use syn::{Expr, ExprLit, Ident, Lit, Token, punctuated::Punctuated};

use super::{
    builder::Builder,
    term::{At, error},
};

/// The named arguments of one call.
pub(super) struct Named<'a> {
    callee: &'a Ident,
    given: Vec<(&'a Ident, &'a Expr)>,
}

impl<'a> Named<'a> {
    /// The `N` arguments that `usage` spells out, and the rest, each of which has one of `names`.
    pub fn split<const N: usize>(
        callee: &'a Ident,
        arguments: &'a Punctuated<Expr, Token![,]>,
        usage: &str,
        names: &[&str],
    ) -> syn::Result<([&'a Expr; N], Self)> {
        let mut named = Self { callee, given: Vec::new() };
        let help = format!("help: the named arguments of `{callee}` are `{}`", names.join("`, `"));
        let positional = named.take(arguments, names, &help)?.try_into();
        let misuse = |_| error(callee, format!("expected `{callee}({usage})`\n{help}"));
        Ok((positional.map_err(misuse)?, named))
    }

    fn take(
        &mut self,
        arguments: &'a Punctuated<Expr, Token![,]>,
        names: &[&str],
        help: &str,
    ) -> syn::Result<Vec<&'a Expr>> {
        let mut positional = Vec::new();
        for argument in arguments {
            let Expr::Assign(pair) = argument else {
                if !self.given.is_empty() {
                    return Err(error(argument, format!("expected `name = value`\n{help}")));
                }
                positional.push(argument);
                continue;
            };
            let Some(name) = name_of(&pair.left).filter(|name| names.iter().any(|it| *name == it))
            else {
                return Err(error(&pair.left, format!("there is no such argument\n{help}")));
            };
            if self.get(&name.to_string()).is_some() {
                return Err(error(name, format!("`{name}` is given twice\nhelp: remove one")));
            }
            self.given.push((name, &pair.right));
        }
        Ok(positional)
    }

    pub fn get(&self, name: &str) -> Option<&'a Expr> {
        self.given.iter().find(|given| given.0 == name).map(|given| given.1)
    }

    /// The error for an argument that has no default, and which `example` is a value of.
    pub fn lacks(&self, name: &str, example: &str) -> syn::Error {
        let help = format!("help: libraries differ in it, so give it, as in `{name} = {example}`");
        error(self.callee, format!("`{name}` is not given\n{help}"))
    }

    /// Puts a failure on the argument that is to blame, or else on the name of the call.
    pub fn blame<T>(&self, result: microfuse_compiler::Result<T>) -> syn::Result<T> {
        let argument = result.as_ref().err().and_then(|cause| self.get(cause.option()?));
        result.at(argument.map_or(self.callee as &dyn ToTokens, |it| it))
    }
}

/// The identifier that is all of `expr`.
pub(super) fn name_of(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// The literal that is all of `expr`, which may have come through a `macro_rules!`.
pub(super) fn literal_of(expr: &Expr) -> Option<&Lit> {
    match expr {
        Expr::Group(group) => literal_of(&group.expr),
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    }
}

impl Builder {
    /// What `read` makes of the argument `name`, if there is one.
    pub fn given<T>(
        &mut self,
        named: &Named,
        name: &str,
        read: fn(&mut Self, &Expr) -> syn::Result<T>,
    ) -> syn::Result<Option<T>> {
        match named.get(name) {
            Some(expr) => Ok(Some(read(self, expr)?)),
            None => Ok(None),
        }
    }

    pub fn number(&mut self, expr: &Expr) -> syn::Result<f64> {
        Ok(self.known(expr, 0, "a number")?.numbers[0].float())
    }

    pub fn flag(&mut self, expr: &Expr) -> syn::Result<bool> {
        match literal_of(expr) {
            Some(Lit::Bool(flag)) => Ok(flag.value),
            _ => Err(error(expr, "expected `true` or `false`")),
        }
    }

    /// One of the strings that `T` parses from. Its own error lists them.
    pub fn word<T: FromStr<Err = microfuse_compiler::Error>>(
        &mut self,
        expr: &Expr,
    ) -> syn::Result<T> {
        match literal_of(expr) {
            Some(Lit::Str(word)) => word.value().parse().at(expr),
            _ => "".parse().at(expr),
        }
    }
}
