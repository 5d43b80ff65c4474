//! Complex arithmetic on integers that stand for fractions in −1..1.
//!
//! The last axis of every term holds a real and an imaginary part. Keeping them together halves the
//! number of loops in the generated code.

use crate::{
    ir::{ElementType, Op, Tensor, Term},
    list::{IntoList, MapEach},
};

/// `x` with its parts exchanged.
pub(super) fn swapped(x: Term) -> Term {
    x.then(|graph, x| graph.add(Op::Reverse(vec![graph.rank(x) - 1]), &[x]))
}

/// `x` times constant `signs` of the shape `dims`.
pub(super) fn signed<'a>(x: Term<'a>, dims: &[usize], signs: &[i8]) -> Term<'a> {
    x * x.constant(Tensor::vector(x.element(), signs.iter().copied())).reshape(dims)
}

pub(super) fn conjugate(x: Term) -> Term {
    signed(x, &[2], &[1, -1])
}

pub(super) fn times_i(x: Term) -> Term {
    signed(swapped(x), &[2], &[-1, 1])
}

/// `x · w`, given both `w` and `i · w`, with each part rounded once.
pub(super) fn product<'a>(x: Term<'a>, [w, turned]: [Term<'a>; 2]) -> Term<'a> {
    let part = |part| widened(x.then(|graph, x| graph.slice_axis(x, graph.rank(x) - 1, part, 1)));
    rounded(part(0) * widened(w) + part(1) * widened(turned), x.element())
}

/// Tables of `w = e^(i · phase)` and of `i · w`, for [`product`] with `like`.
pub(super) fn phasors<'a>(like: Term<'a>, phases: impl Iterator<Item = f64>) -> [Term<'a>; 2] {
    let element = like.element();
    let parts: Vec<_> = phases.map(|phase| phasor(phase, element)).into_list();
    let tables = [
        Tensor::vector(element, parts.iter().flat_map(|&[cos, sin]| [cos, sin])),
        Tensor::vector(element, parts.iter().flat_map(|&[cos, sin]| [-sin, cos])),
    ];
    tables.map(|table| like.constant(table).reshape(&[parts.len(), 2]))
}

/// The cosine and the sine of `phase`, as `element` stores them.
pub(super) fn phasor(phase: f64, element: ElementType) -> [f64; 2] {
    [libm::cos(phase), libm::sin(phase)]
        .map_each(|it| (0.5 + element.greatest().float() * it).floor())
}

/// Makes room for a sum of `count` terms.
pub(super) fn divided(x: Term, count: usize) -> Term {
    scaled(x, (x.element().greatest().float() / count as f64).floor())
}

/// The product with a real `factor`, given as the type of `x` stores it.
pub(super) fn scaled(x: Term, factor: f64) -> Term {
    rounded(widened(x) * factor, x.element())
}

fn widened(x: Term) -> Term {
    x.to(if x.element() == ElementType::I16 { ElementType::I32 } else { ElementType::I64 })
}

/// From a product of widened fractions back to `element`, with ties upward.
fn rounded(product: Term, element: ElementType) -> Term {
    let bits = element.bits() - 1;
    ((product + (1 << (bits - 1))) >> bits).to(element)
}
