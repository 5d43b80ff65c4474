//! Elementwise operations that are not one primitive.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI};

use crate::{
    Result,
    error::{bail, ensure, error},
    import::stablehlo::call::OperatorCall,
    ir::{
        BinaryOp::{self, *},
        ElementType, Graph, Op, UnaryOp, Value,
    },
    list::MapEach,
};

pub(super) fn binary(call: &mut OperatorCall, op: BinaryOp) -> Result<Value> {
    let [a, b] = call.operands()?;
    let op = match (op, call.graph.element(a)) {
        (Add, ElementType::Bool) => Or,
        (Mul, ElementType::Bool) => And,
        _ => op,
    };
    call.graph.binary(op, a, b)
}

pub(super) fn square(call: &mut OperatorCall) -> Result<Value> {
    let [x] = call.operands()?;
    call.graph.binary(Mul, x, x)
}

pub(super) fn select(call: &mut OperatorCall) -> Result<Value> {
    call.graph.add(Op::Select, &call.operands)
}

pub(super) fn clamp(call: &mut OperatorCall) -> Result<Value> {
    let [least, x, greatest] = call.operands()?;
    let raised = call.graph.binary(Max, x, least)?;
    call.graph.binary(Min, raised, greatest)
}

pub(super) fn convert(call: &mut OperatorCall) -> Result<Value> {
    let ([x], to) = (call.operands()?, call.result_type()?.element);
    call.graph.convert(x, to)
}

pub(super) fn is_finite(call: &mut OperatorCall) -> Result<Value> {
    let magnitude = call.graph.unary(UnaryOp::Abs, call.operands::<1>()?[0])?;
    call.graph.binary_with(Lt, magnitude, f64::INFINITY)
}

pub(super) fn map(call: &mut OperatorCall) -> Result<Value> {
    let body = call.scalar_body(&call.operands.clone())?;
    call.graph.add(Op::Map(body), &call.operands)
}

pub(super) fn compare(call: &mut OperatorCall) -> Result<Value> {
    let [mut a, mut b] = call.operands()?;
    let direction = call.word(&["comparison_direction", ""]).unwrap_or_default();
    let op = BinaryOp::from_name(&direction.to_lowercase()).filter(|op| op.is_comparison());
    let op = op.ok_or_else(|| error!("`{direction}` is none of EQ, NE, LT, LE, GT and GE"))?;
    let is_total = call.operation.attributes.has_word("TOTALORDER")
        || call.word(&["compare_type"]) == Some("TOTALORDER");
    if is_total {
        (a, b) = (total_order(call.graph, a)?, total_order(call.graph, b)?);
    }
    call.graph.binary(op, a, b)
}

/// Integers that are ordered as IEEE 754's total order has the floats `x`.
pub(super) fn total_order(graph: &mut Graph, x: Value) -> Result<Value> {
    if !graph.element(x).is_float() {
        return Ok(x);
    }
    let bits = as_integer(graph, x, true)?;
    let is_negative = graph.binary_with(Lt, bits, 0)?;
    let mirrored = graph.binary_with(Xor, bits, graph.element(bits).greatest())?;
    graph.select(is_negative, mirrored, bits)
}

/// The kind of shift is the operation's, whatever the sign of the type.
pub(super) fn shift_right(call: &mut OperatorCall, is_arithmetic: bool) -> Result<Value> {
    let ([x, amount], graph) = (call.operands()?, &mut *call.graph);
    let element = graph.element(x);
    ensure!(element.is_integer(), "it takes integers, not {element}");
    let [x, amount] = [x, amount].map_each(|x| as_integer(graph, x, is_arithmetic));
    let shifted = graph.binary(Shr, x?, amount?)?;
    reinterpret(graph, shifted, element)
}

/// Between types of different sizes, the last axis holds the parts, least significant first.
pub(super) fn bitcast(call: &mut OperatorCall) -> Result<Value> {
    let ([x], to) = (call.operands()?, call.result_type()?.element);
    let (graph, unsigned) = (&mut *call.graph, integer(to.size(), false));
    let from = graph.element(x);
    if from.size() == to.size() {
        return reinterpret(graph, x, to);
    }
    let (wide, narrow) = (from.size().max(to.size()), from.size().min(to.size()));
    let places = graph.iota(integer(wide, false), &[wide / narrow], 0)?;
    let places = graph.binary_with(Mul, places, 8 * narrow)?;
    let (bits, rank) = (as_integer(graph, x, false)?, graph.rank(x));
    let bits = if from.size() == wide {
        let column = graph.insert_unit_dims(bits, &[rank])?;
        let parts = graph.binary(Shr, column, places)?;
        graph.convert(parts, unsigned)?
    } else {
        let parts = wide / narrow;
        ensure!(graph.dims(x).last() == Some(&parts), "the last dimension must be {parts}");
        let widened = graph.convert(bits, unsigned)?;
        let placed = graph.binary(Shl, widened, places)?;
        graph.reduce(Or, placed, &[rank - 1])?
    };
    reinterpret(graph, bits, to)
}

/// Rounds the mantissa to nearest, ties to even. Past the exponent's range lie infinity and zero.
pub(super) fn reduce_precision(call: &mut OperatorCall) -> Result<Value> {
    let ([x], (exponent, mantissa)) = (call.operands()?, float_format(call)?);
    let element = call.graph.element(x);
    let (full_exponent, full_mantissa) = match element {
        ElementType::F32 => (8, 23),
        ElementType::F64 => (11, 52),
        _ => bail!("it takes floats, not {element}"),
    };
    let bits = as_integer(call.graph, x, false)?;
    call.graph.formula([x, bits], |[x, bits]| {
        let mut rounded = x;
        if mantissa < full_mantissa {
            let dropped = full_mantissa - mantissa;
            let bias = ((bits >> dropped) & 1) + ((1u64 << (dropped - 1)) - 1);
            let cut = (bits + bias) & (u64::MAX << dropped);
            rounded = cut.then(|graph, cut| reinterpret(graph, cut, element));
        }
        if exponent < full_exponent {
            let (greatest, magnitude) = ((1 << (exponent - 1)) - 1, rounded.unary(UnaryOp::Abs));
            let overflows = magnitude.binary(Ge, libm::ldexp(1.0, greatest + 1));
            let underflows = magnitude.lt(libm::ldexp(1.0, 1 - greatest));
            rounded = overflows
                .select(rounded * f64::INFINITY, underflows.select(rounded * 0.0, rounded));
        }
        x.binary(Ne, x).select(x, rounded)
    })
}

/// Bits of exponent and of mantissa, which the pretty syntax writes as `e5m10`.
fn float_format(call: &OperatorCall) -> Result<(usize, usize)> {
    let parse = |text: &str| {
        let (exponent, mantissa) = text.strip_prefix('e')?.split_once('m')?;
        exponent.parse().ok().zip(mantissa.parse().ok())
    };
    let format = match call.word(&["format"]) {
        Some(text) => parse(text),
        None => Some((call.size(&["exponent_bits"], None)?, call.size(&["mantissa_bits"], None)?)),
    };
    (format.filter(|format| format.0 > 0))
        .ok_or_else(|| error!("expected a format such as `e5m10`"))
}

/// Winitzki's estimate, good to 0.2%, and then steps of Halley's method, each of which cubes that.
pub(super) fn erf_inv(call: &mut OperatorCall) -> Result<Value> {
    use UnaryOp::{Abs, Erf, Erfc, Exp, Log1p, Sign, Sqrt};
    const WINITZKI: f64 = 0.147;
    call.graph.formula(call.operands()?, |[x]| {
        let (target, log) = (x.unary(Abs), (-x * x).unary(Log1p));
        let t = log * 0.5 + FRAC_2_PI / WINITZKI;
        let mut root = ((t * t - log / WINITZKI).unary(Sqrt) - t).max(0.0).unary(Sqrt);
        for _ in 0..if x.element() == ElementType::F64 { 3 } else { 2 } {
            // Near 1, only the complement keeps the digits that tell roots apart.
            let by_complement = -target + 1.0 - root.unary(Erfc);
            let excess = target.lt(0.5).select(root.unary(Erf) - target, by_complement);
            root = root - excess / ((-root * root).unary(Exp) * FRAC_2_SQRT_PI + root * excess);
        }
        target.binary(Ne, 1.0).select(root, f64::INFINITY) * x.unary(Sign)
    })
}

fn integer(size: usize, is_signed: bool) -> ElementType {
    use ElementType::*;
    [[U8, I8], [U16, I16], [U32, I32], [U64, I64]][size.ilog2() as usize][usize::from(is_signed)]
}

fn as_integer(graph: &mut Graph, x: Value, is_signed: bool) -> Result<Value> {
    reinterpret(graph, x, integer(graph.element(x).size(), is_signed))
}

fn reinterpret(graph: &mut Graph, x: Value, to: ElementType) -> Result<Value> {
    match graph.element(x) == to {
        true => Ok(x),
        false => graph.add(Op::Bitcast(to), &[x]),
    }
}
