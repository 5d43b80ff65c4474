//! Long arithmetic on values, written with Rust's operators.
//!
//! A [`Term`] adds one node for each operator. The first failure is kept, and every later step does
//! nothing, so that a formula needs one `?` instead of one for each operator.

use std::{cell::RefCell, mem, ops};

use super::{BinaryOp, ElementType, Graph, Scalar, Tensor, UnaryOp, Value};
use crate::Result;

/// A value in the graph of a running [`Graph::formula`].
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    sheet: &'a RefCell<Sheet>,
    value: Value,
}

struct Sheet {
    graph: Graph,
    status: Result<()>,
}

/// Boxed, so that users' builds compile what surrounds it once, and not for each formula.
type Formula<'f, const N: usize, const M: usize> =
    Box<dyn for<'a> FnOnce([Term<'a>; N]) -> [Term<'a>; M] + 'f>;

impl Graph {
    /// Adds the nodes that `build` makes of `inputs`.
    pub fn formula<const N: usize>(
        &mut self,
        inputs: [Value; N],
        build: impl for<'a> FnOnce([Term<'a>; N]) -> Term<'a>,
    ) -> Result<Value> {
        let [value] = self.write_out(inputs, Box::new(|terms| [build(terms)]))?;
        Ok(value)
    }

    /// As [`formula`](Self::formula), with several results.
    pub fn formulas<const N: usize, const M: usize>(
        &mut self,
        inputs: [Value; N],
        build: impl for<'a> FnOnce([Term<'a>; N]) -> [Term<'a>; M],
    ) -> Result<[Value; M]> {
        self.write_out(inputs, Box::new(build))
    }

    fn write_out<const N: usize, const M: usize>(
        &mut self,
        inputs: [Value; N],
        build: Formula<N, M>,
    ) -> Result<[Value; M]> {
        let cell = RefCell::new(Sheet { graph: mem::take(self), status: Ok(()) });
        let sheet = &cell;
        let results = build(inputs.map(|value| Term { sheet, value })).map(|term| term.value);
        let Sheet { graph, status } = cell.into_inner();
        *self = graph;
        status.map(|()| results)
    }
}

/// A second operand: another term, or a number that takes the element type of the first.
pub(crate) trait Operand {
    fn beside(self, first: Term) -> Value;
}

impl Operand for Term<'_> {
    fn beside(self, _: Term) -> Value {
        self.value
    }
}

impl<T: Into<Scalar>> Operand for T {
    fn beside(self, first: Term) -> Value {
        first.constant(Tensor::scalar(first.element(), self)).value
    }
}

impl Term<'_> {
    /// Any step that has no method here. `step` must not compute with terms.
    pub fn then(self, mut step: impl FnMut(&mut Graph, Value) -> Result<Value>) -> Self {
        self.advance(&mut step)
    }

    fn advance(self, step: &mut dyn FnMut(&mut Graph, Value) -> Result<Value>) -> Self {
        let sheet = &mut *self.sheet.borrow_mut();
        if sheet.status.is_ok() {
            match step(&mut sheet.graph, self.value) {
                Ok(value) => return Self { value, ..self },
                Err(error) => sheet.status = Err(error),
            }
        }
        self
    }

    pub fn element(self) -> ElementType {
        self.sheet.borrow().graph.element(self.value)
    }

    /// A constant in the same graph.
    pub fn constant(self, tensor: Tensor) -> Self {
        self.then(|graph, _| Ok(graph.constant(tensor.clone())))
    }

    pub fn to(self, element: ElementType) -> Self {
        self.then(|graph, x| graph.convert(x, element))
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.then(|graph, x| graph.unary(op, x))
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand) -> Self {
        self.with(op, other.beside(self))
    }

    fn with(self, op: BinaryOp, other: Value) -> Self {
        self.then(|graph, x| graph.binary(op, x, other))
    }

    pub fn min(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Min, other)
    }

    pub fn max(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Max, other)
    }

    pub fn lt(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Lt, other)
    }

    pub fn gt(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Gt, other)
    }

    /// The nearest value of the integer type `element`.
    pub fn saturate(self, element: ElementType) -> Self {
        self.max(element.least()).min(element.greatest()).to(element)
    }

    /// `if_true` where this condition holds, and `if_false` elsewhere.
    pub fn select(self, if_true: Self, if_false: impl Operand) -> Self {
        let if_false = if_false.beside(if_true);
        self.then(|graph, condition| graph.select(condition, if_true.value, if_false))
    }

    /// See [`Graph::gather`].
    pub fn gather(self, indices: Self, axis: usize) -> Self {
        self.then(|graph, x| graph.gather(x, indices.value, axis))
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        self.then(|graph, x| graph.reshape(x, dims))
    }

    /// See [`Graph::slice_axis`].
    pub fn slice(self, axis: usize, start: usize, size: usize) -> Self {
        self.then(|graph, x| graph.slice_axis(x, axis, start, size))
    }

    /// This term, then `others`, along `axis`.
    pub fn append(self, others: &[Self], axis: usize) -> Self {
        let mut parts = vec![self.value];
        parts.extend(others.iter().map(|other| other.value));
        self.then(|graph, _| graph.concatenate(&parts, axis))
    }
}

macro_rules! binary_operators {
    ($($name:ident::$method:ident = $op:ident,)*) => {$(
        impl<T: Operand> ops::$name<T> for Term<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

binary_operators! {
    Add::add = Add, Sub::sub = Sub, Mul::mul = Mul, Div::div = Div,
    BitAnd::bitand = And, BitOr::bitor = Or, Shl::shl = Shl, Shr::shr = Shr,
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Neg)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval;

    #[test]
    fn numbers_take_the_type_of_the_term() {
        let mut graph = Graph::default();
        let x = graph.constant(Tensor::vector(ElementType::U8, [1, 200]));
        let y = graph.formula([x], |[x]| (x * 2 + 1) >> 1).unwrap();
        assert_eq!(eval::constant(&graph, y).unwrap().ints(), [1, 72]);
    }

    #[test]
    fn the_first_failure_is_reported() {
        let mut graph = Graph::default();
        let x = graph.scalar(ElementType::I8, 1);
        let error = graph.formula([x], |[x]| (x + x.to(ElementType::F32)).reshape(&[7]));
        assert!(error.unwrap_err().to_string().contains("i8 and f32 differ"));
        assert!(graph.contains(x));
    }
}
