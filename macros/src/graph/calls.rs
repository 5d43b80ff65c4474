//! The arguments of calls, free functions, and `map`.

use microfuse_compiler::{ElementType, Type, Value};
use syn::{Expr, ExprCall, ExprMethodCall, GenericArgument};

use super::{
    builder::Builder,
    literal::{Literal, Number},
    named::name_of,
    signature::element_type,
    term::{At, Term, error},
};

/// The arguments of a method that takes exactly `N`, which `usage` spells out.
pub(super) fn arguments<'a, const N: usize>(
    call: &'a ExprMethodCall,
    usage: &str,
) -> syn::Result<[&'a Expr; N]> {
    let given: Vec<_> = call.args.iter().collect();
    given
        .try_into()
        .map_err(|_| error(&call.method, format!("expected `{}({usage})`", call.method)))
}

/// The `T` of `method::<T>(..)`.
pub(super) fn type_argument(call: &ExprMethodCall) -> syn::Result<ElementType> {
    let given: Vec<_> = call.turbofish.iter().flat_map(|list| &list.args).collect();
    match given[..] {
        [GenericArgument::Type(ty)] => element_type(ty),
        _ => Err(error(
            &call.method,
            format!("name the element type, as in `{}::<i8>`", call.method),
        )),
    }
}

impl Builder {
    /// Numbers that are known at compile time, in an array of this rank.
    pub fn known(&mut self, expr: &Expr, rank: usize, expected: &str) -> syn::Result<Literal> {
        match self.expr(expr)? {
            Term::Literal(literal) if literal.dims.len() == rank => Ok(literal),
            _ => Err(error(
                expr,
                format!("expected {expected}, without a suffix and known at compile time"),
            )),
        }
    }

    /// The shape of an array of sizes, and those sizes.
    pub fn sizes(
        &mut self,
        expr: &Expr,
        rank: usize,
        expected: &str,
    ) -> syn::Result<[Vec<usize>; 2]> {
        let size = |&number| match number {
            Number::Int(x) => usize::try_from(x).ok(),
            Number::Float(_) => None,
        };
        let Literal { dims, numbers } = self.known(expr, rank, expected)?;
        let sizes: Option<_> = numbers.iter().map(size).collect();
        sizes.map(|sizes| [dims, sizes]).ok_or_else(|| {
            error(expr, format!("expected {expected}, with no fraction or minus sign"))
        })
    }

    pub fn size(&mut self, expr: &Expr) -> syn::Result<usize> {
        self.sizes(expr, 0, "a whole number").map(|[_, sizes]| sizes[0])
    }

    pub fn list(&mut self, expr: &Expr) -> syn::Result<Vec<usize>> {
        self.sizes(expr, 1, "a list such as `[2, 3]`").map(|[_, sizes]| sizes)
    }

    pub fn function(&mut self, call: &ExprCall) -> syn::Result<Term> {
        let is = |name| matches!(&*call.func, Expr::Path(path) if path.path.is_ident(name));
        if is("shape_n") {
            let shapes = call.args.iter().map(|expr| self.tensor(expr).map(|x| self.shape(x)));
            return shapes.collect::<syn::Result<_>>().map(Term::Tuple);
        }
        match call.args.iter().collect::<Vec<_>>()[..] {
            [Expr::Array(parts), axis] if is("concatenate") => {
                let (terms, axis) = (self.all(&parts.elems)?, self.size(axis)?);
                let parts = self.unify(&terms, &super::shapes::places(parts))?;
                self.graph.concatenate(&parts, axis).at(call).map(Term::Tensor)
            }
            [re, im] if is("complex") => {
                let terms = self.all([re, im])?;
                let parts = self.unify(&terms, &[re, im])?;
                self.graph.complex(parts[0], parts[1]).at(call).map(Term::Tensor)
            }
            [first, last, count] if is("linspace") => self.linspace(first, last, count),
            [initial] if is("state") => self.state(initial, call),
            _ if let Some(name) = name_of(&call.func)
                && (is("window") || is("mel_bank")) =>
            {
                self.table(name, call)
            }
            _ => Err(error(
                &call.func,
                "the functions of a graph are `concatenate([a, b], axis)`, `shape_n(a, b)`, `complex(re, im)`, `linspace(first, last, count)`, `state(initial)`, `window(..)` and `mel_bank(..)`",
            )),
        }
    }

    /// `x.map(|x| ..)` or `(a, b).map(|a, b| ..)`
    pub fn map(&mut self, receiver: Term, call: &ExprMethodCall) -> syn::Result<Term> {
        let [Expr::Closure(closure)] = arguments(call, "|x| ..")? else {
            return Err(error(&call.args, "expected a closure"));
        };
        let terms = match receiver {
            Term::Tuple(terms) => terms,
            one => vec![one],
        };
        let mut inner = Closure::default();
        inner.body.is_elementwise = true;
        inner.body.budget = self.budget.clone();
        let mut elements = Vec::new();
        for term in &terms {
            let operand = self.settle(term, None, &call.receiver)?;
            elements.push(Term::Tensor(inner.pass(self, operand).at(call)?));
        }
        // In a fixed order, so that the same source always gives the same code.
        let mut names: Vec<_> = self.scope.iter().collect();
        names.sort_by_key(|&(name, _)| name);
        for (name, term) in names {
            let term = inner.capture(self, term).at(call)?;
            self.budget.spend_on(&term, call)?;
            inner.body.scope.insert(name.clone(), term);
        }
        let Closure { mut body, operands } = inner;
        if closure.inputs.len() == 1 && elements.len() > 1 {
            elements = vec![Term::Tuple(elements)];
        }
        if closure.inputs.len() != elements.len() {
            return Err(error(
                closure,
                format!("this closure must take {}, one for each tensor", terms.len()),
            ));
        }
        for (pattern, element) in closure.inputs.iter().zip(elements) {
            body.bind(pattern, element)?;
        }
        let result = body.tensor(&closure.body)?;
        body.graph.output("", result).at(&closure.body)?;
        self.graph.map(&body.graph, &operands).at(closure).map(Term::Tensor)
    }
}

/// The body of a `map`, and the outer tensor behind each of its parameters.
#[derive(Default)]
struct Closure {
    body: Builder,
    operands: Vec<Value>,
}

impl Closure {
    fn pass(&mut self, outer: &Builder, operand: Value) -> microfuse_compiler::Result<Value> {
        self.operands.push(operand);
        self.body.graph.parameter("", Type::new(outer.element(operand), &[]))
    }

    /// What `term` is inside. A scalar is passed whether or not it is used: inlining drops the rest.
    fn capture(&mut self, outer: &Builder, term: &Term) -> microfuse_compiler::Result<Term> {
        Ok(match term {
            Term::Tensor(x) | Term::Choice(x, _) if !outer.dims(*x).is_empty() => Term::OutOfReach,
            Term::Tensor(x) => Term::Tensor(self.pass(outer, *x)?),
            Term::Choice(condition, branches) => {
                let branches =
                    [self.capture(outer, &branches[0])?, self.capture(outer, &branches[1])?];
                Term::Choice(self.pass(outer, *condition)?, Box::new(branches))
            }
            Term::Tuple(terms) => Term::Tuple(
                terms.iter().map(|term| self.capture(outer, term)).collect::<Result<_, _>>()?,
            ),
            Term::Literal(_) | Term::Model(_) | Term::OutOfReach => term.clone(),
        })
    }
}
