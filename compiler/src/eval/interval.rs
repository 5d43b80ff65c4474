//! Bounds on integer values. Where an operation might wrap, they widen to the whole type.

use crate::{
    eval::scalar,
    fixed_point::Multiplier,
    ir::{BinaryOp, ElementType, Graph, Node, Op, Picks, Requantize, Scalar, Value},
    list::{IntoList, MapEach},
};

/// Elements in the longest constant whose bounds are looked for: a list of indices, not weights.
const MOST_SCANNED: usize = 256;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    /// Nothing is known, as of any float.
    pub const ANY: Self = Self::new(i128::MIN, i128::MAX);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// Every value of a type.
    pub fn of(element: ElementType) -> Self {
        if element.is_float() {
            return Self::ANY;
        }
        let (low, high) = element.range().into_inner();
        Self::new(low, high)
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// These exact results, after they wrap to `element`.
    pub fn wrapped(self, element: ElementType) -> Self {
        match Self::of(element) {
            whole if self.is_within(whole) && !element.is_float() => self,
            whole => whole,
        }
    }

    pub fn times(self, other: Self) -> Self {
        let by = |factor: i128| {
            let [a, b] = [self.low, self.high].map_each(|end| end.saturating_mul(factor));
            Self::new(a.min(b), a.max(b))
        };
        by(other.low).hull(by(other.high))
    }

    /// The bounds of each node of `graph`, given those of its parameters.
    pub fn of_nodes(graph: &Graph, parameters: &[Self]) -> Vec<Self> {
        let mut all = Vec::<Self>::with_capacity(graph.node_count());
        for (_, node) in graph.nodes() {
            let operand = |x: Value| all[x.node.index()].wrapped(graph.element(x));
            all.push(match node.op {
                Op::Parameter { index, .. } => parameters[index],
                _ if node.types.len() == 1 => Self::of_result(graph, node, 0, &operand),
                _ => Self::ANY,
            });
        }
        all
    }

    /// The bounds of result `number` of `node`, given those of each `operand`.
    pub fn of_result(
        graph: &Graph,
        node: &Node,
        number: usize,
        operand: &dyn Fn(Value) -> Self,
    ) -> Self {
        let element = node.types[number].element;
        let hull = |values: &[Value]| values.iter().map(|&x| operand(x)).reduce(Self::hull);
        let bounds = match &node.op {
            _ if element.is_float() => None,
            Op::Constant(tensor)
                if tensor.count() == 1
                    || (element.size() >= 4 && tensor.count() <= MOST_SCANNED) =>
            {
                tensor.scalars().map(|x| Self::point(x.int())).reduce(Self::hull)
            }
            Op::Iota { ty, axis } => {
                Some(Self::new(0, ty.dims()[*axis].max(1) as i128 - 1).wrapped(element))
            }
            Op::Composite(layer) => layer.body(graph.types(&node.operands)).ok().map(|body| {
                let operands: Vec<_> = node.operands.iter().map(|&x| operand(x)).into_list();
                Self::of_nodes(&body, &operands)[body.results[number].node.index()]
            }),
            Op::Reduce { op: BinaryOp::Add, .. } => {
                let terms = graph.ty(node.operands[0]).count() / node.types[0].count().max(1);
                Some(operand(node.operands[0]).times(Self::point(terms as i128)).wrapped(element))
            }
            // As in an argmax: each step keeps its accumulator, or takes the element.
            Op::Fold { body, .. } => {
                let (inputs, next) = (node.operands.len() / 2, body.results[number]);
                let own = [number, inputs + number].map_each(|at| body.parameters()[at]);
                let picks = *body.op(next) == Op::Select
                    && body.operands(next)[1..].iter().all(|x| own.contains(x));
                hull(&[number, inputs + number].map_each(|at| node.operands[at])).filter(|_| picks)
            }
            op if op.is_elementwise() => {
                let operands: Vec<_> = node.operands.iter().map(|&x| operand(x)).into_list();
                Some(Self::elementwise(op, &operands, graph.element(node.operands[0]), element))
            }
            op => match op.properties().picks {
                Picks::First => hull(&node.operands[..1]),
                Picks::Any => hull(&node.operands),
                Picks::Nothing => None,
            },
        };
        bounds.unwrap_or(Self::of(element))
    }

    /// The results, of type `to`, of `op` on `operands` of which the first has the type `from`.
    pub fn elementwise(op: &Op, operands: &[Self], from: ElementType, to: ElementType) -> Self {
        if from.is_float() || to.is_float() {
            return Self::of(to);
        }
        if operands.iter().all(|operand| operand.low == operand.high) {
            let arguments: Vec<_> = operands.iter().map(|x| Scalar::Int(x.low)).into_list();
            return Self::point(scalar::apply(op, &arguments, from).int());
        }
        match (op, operands) {
            (Op::Convert(_), &[x]) => x.wrapped(to),
            (Op::Select, &[condition, a, b]) => match condition.as_point() {
                Some(0) => b,
                Some(_) => a,
                None => a.hull(b),
            },
            (&Op::Binary(op), &[a, b]) => binary(op, a, b).wrapped(to),
            (Op::Requantize(spec), &[x, mantissa, shift]) => requantized(spec, x, mantissa, shift)
                .unwrap_or(Self::new(spec.min.into(), spec.max.into())),
            _ => Self::of(to),
        }
    }
}

fn binary(op: BinaryOp, a: Interval, b: Interval) -> Interval {
    match op {
        BinaryOp::Add => Interval::new(a.low + b.low, a.high + b.high),
        BinaryOp::Sub => Interval::new(a.low - b.high, a.high - b.low),
        BinaryOp::Mul => a.times(b),
        BinaryOp::Min => Interval::new(a.low.min(b.low), a.high.min(b.high)),
        BinaryOp::Max => Interval::new(a.low.max(b.low), a.high.max(b.high)),
        BinaryOp::And if b.low >= 0 => Interval::new(0, b.high),
        BinaryOp::Rem if b.low > 0 => {
            Interval::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1))
        }
        BinaryOp::Lt => Interval::new((a.high < b.low).into(), (a.low < b.high).into()),
        BinaryOp::Le => Interval::new((a.high <= b.low).into(), (a.low <= b.high).into()),
        BinaryOp::Gt => binary(BinaryOp::Lt, b, a),
        BinaryOp::Ge => binary(BinaryOp::Le, b, a),
        BinaryOp::Div | BinaryOp::DivRounded if b.low == b.high && b.low > 0 => {
            let half = if op == BinaryOp::Div { 0 } else { b.low / 2 };
            let over = |end: i128| (end + end.signum() * half) / b.low;
            Interval::new(over(a.low), over(a.high))
        }
        _ => Interval::ANY,
    }
}

/// Requantisation rises with its input, given a mantissa that is not negative and no overflow.
fn requantized(
    spec: &Requantize,
    x: Interval,
    mantissa: Interval,
    shift: Interval,
) -> Option<Interval> {
    let multiplier = Multiplier {
        mantissa: mantissa.as_point().filter(|&mantissa| mantissa >= 0)? as i32,
        shift: shift.as_point()? as i32,
    };
    let at = |end: i128| {
        let centred = (end - i128::from(spec.input_zero_point)) << spec.input_shift;
        let left = multiplier.shift.clamp(0, 30);
        if centred.abs() << left >= 1 << 30 {
            return None;
        }
        let scaled = multiplier.apply(centred as i64, spec.rounding);
        let shifted = scaled.checked_add(spec.zero_point)?;
        Some(i128::from(shifted.clamp(spec.min, spec.max)))
    };
    Some(Interval::new(at(x.low)?, at(x.high)?))
}
