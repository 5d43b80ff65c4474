//! What a loop's counters say of its condition.

use super::{Affine, Counter, Induction};
use crate::{
    eval::Interval,
    ir::{BinaryOp::*, *},
};

/// Tests within tests that are followed. It also bounds the work, as each has two at most.
const MOST_DEPTH: usize = 10;

/// A count that depends on data and may reach this comes from the width of a type, not from the
/// model, and would bound nobody's time.
const AS_GOOD_AS_ENDLESS: i128 = 1 << 29;

/// A number of trips after which a loop has ended.
#[derive(Clone, Copy)]
pub(crate) struct Trips {
    pub at_most: i128,
    /// Whether nothing ends it sooner.
    pub is_exact: bool,
}

/// The loop's condition or its body, and the bounds of each of its nodes.
struct Part<'a> {
    graph: &'a Graph,
    bounds: Vec<Interval>,
    is_body: bool,
}

impl Induction<'_> {
    /// `None` if the loop has no condition, or no count follows from it.
    pub fn trips(&self) -> Option<Trips> {
        let condition = self.spec.condition.as_ref()?;
        self.while_it_is(true, &self.part(condition, false), condition.results[0], 0)
    }

    fn part<'a>(&self, graph: &'a Graph, is_body: bool) -> Part<'a> {
        Part {
            graph,
            bounds: Interval::of_nodes(graph, &self.parameters(self.spec.limit)),
            is_body,
        }
    }

    /// The first trip on which the flag `test` is not `wanted`.
    fn while_it_is(&self, wanted: bool, part: &Part, test: Value, depth: usize) -> Option<Trips> {
        let graph = part.graph;
        (depth < MOST_DEPTH && graph.element(test) == ElementType::Bool).then_some(())?;
        let follow = |wanted, test| self.while_it_is(wanted, part, test, depth + 1);
        match (graph.op(test), graph.operands(test)) {
            (Op::Reshape(_), &[x]) => follow(wanted, x),
            (Op::Unary(UnaryOp::Not), &[x]) => follow(!wanted, x),
            (&Op::Binary(op @ (And | Or)), &[a, b]) if (op == And) == wanted => {
                match (follow(wanted, a), follow(wanted, b)) {
                    (Some(a), Some(b)) => Some(Trips {
                        at_most: a.at_most.min(b.at_most),
                        is_exact: a.is_exact && b.is_exact,
                    }),
                    (a, b) => a.or(b).map(|only| Trips { is_exact: false, ..only }),
                }
            }
            (&Op::Binary(op), &[a, b]) => {
                let op = if wanted { op } else { opposite(op)? };
                let element = Some(graph.element(a)).filter(|element| element.is_integer())?;
                comparison(op, [self.side(part, a)?, self.side(part, b)?], element)
            }
            // As in ONNX: the trip before computed the flag, and the loop carries it.
            (&Op::Parameter { index: index @ 1.., .. }, _) if !part.is_body => {
                let (body, at) = (&self.spec.body, index - 1);
                let &next = body.results.get(at)?;
                let trips = self.while_it_is(wanted, &self.part(body, true), next, depth + 1)?;
                let starts = self.operands[at] == Interval::point(wanted.into());
                Some(Trips { at_most: trips.at_most + 1, is_exact: trips.is_exact && starts })
            }
            _ => None,
        }
    }

    /// One side of a comparison. What does not count stands still, somewhere within its bounds.
    fn side(&self, part: &Part, value: Value) -> Option<Counter> {
        let graph = part.graph;
        let Affine { base, offset } = Affine::of(graph, value, 0);
        let Some((base, _)) = base else {
            return Some(Counter { start: Interval::point(offset), step: 0 });
        };
        let is_trip = |x: Value| graph.parameters()[0] == x;
        let counter = match (graph.op(base), graph.operands(base)) {
            (Op::Convert(ElementType::I64), &[x]) if is_trip(x) => Some(Counter::TRIP),
            (op, _) => self.counter_of(op),
        };
        Some(match counter {
            Some(Counter { start, step }) => {
                Counter { start: Interval::new(start.low + offset, start.high + offset), step }
            }
            None => {
                let bounds = part.bounds[value.node.index()];
                Counter { start: bounds.wrapped(graph.element(value)), step: 0 }
            }
        })
    }
}

fn opposite(op: BinaryOp) -> Option<BinaryOp> {
    [(Lt, Ge), (Ge, Lt), (Le, Gt), (Gt, Le), (Eq, Ne)].iter().find(|it| it.0 == op).map(|it| it.1)
}

/// The first trip on which `a op b` fails, provided that neither side wraps until then.
fn comparison(op: BinaryOp, [a, b]: [Counter; 2], element: ElementType) -> Option<Trips> {
    let is_exact = a.start.as_point().is_some() && b.start.as_point().is_some();
    // The test becomes `lesser < greater + slack`.
    let (lesser, greater, slack) =
        match op {
            Lt | Le => (a, b, i128::from(op == Le)),
            Gt | Ge => (b, a, i128::from(op == Ge)),
            Ne if is_exact
                && (b.start.low - a.start.low).checked_rem(a.step - b.step) == Some(0) =>
            {
                if a.start.low <= b.start.low { (a, b, 0) } else { (b, a, 0) }
            }
            _ => return None,
        };
    let (gap, closing) =
        (greater.start.high + slack - lesser.start.low, lesser.step - greater.step);
    let at_most = match gap {
        ..=0 => 0,
        _ => (closing > 0).then(|| (gap + closing - 1) / closing)?,
    };
    let ends = match (lesser.step, greater.step) {
        _ if is_exact => lesser.after(at_most).hull(greater.after(at_most)),
        (step, 0) => Interval::point(greater.start.high + slack - 1 + step),
        (0, step) => Interval::point(lesser.start.low - slack + 1 + step),
        _ => return None,
    };
    let never_wraps = ends.hull(a.start).hull(b.start).is_within(Interval::of(element));
    (never_wraps && (is_exact || at_most < AS_GOOD_AS_ENDLESS))
        .then_some(Trips { at_most, is_exact })
}
