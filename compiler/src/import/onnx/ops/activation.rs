//! Activation functions.

use super::prelude::*;

pub(crate) fn relu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    g.binary_with(Max, c.input(0)?, 0)
}

/// `x` where it is not negative, and `negative` elsewhere.
fn bent(g: &mut Graph, x: Value, negative: Value) -> Result<Value> {
    let is_negative = g.binary_with(Lt, x, 0)?;
    g.select(is_negative, negative, x)
}

pub(crate) fn leaky_relu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    leaky(g, c.input(0)?, c.float("alpha", 0.01)?)
}

pub(crate) fn leaky(g: &mut Graph, x: Value, alpha: f64) -> Result<Value> {
    let scaled = g.binary_with(Mul, x, alpha)?;
    bent(g, x, scaled)
}

pub(crate) fn prelu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let scaled = g.binary(Mul, c.input(0)?, c.input(1)?)?;
    bent(g, c.input(0)?, scaled)
}

pub(crate) fn thresholded_relu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let x = c.input(0)?;
    let passes = g.binary_with(Gt, x, c.float("alpha", 1.0)?)?;
    let zero = g.scalar(g.element(x), 0);
    g.select(passes, x, zero)
}

/// `x`, or `alpha · (exp(exponent) − 1)` where that is negative.
fn exponential(g: &mut Graph, x: Value, exponent: Value, alpha: f64) -> Result<Value> {
    let curve = g.unary(UnaryOp::Expm1, exponent)?;
    let curve = g.binary_with(Mul, curve, alpha)?;
    bent(g, x, curve)
}

pub(crate) fn elu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    exponential(g, c.input(0)?, c.input(0)?, c.float("alpha", 1.0)?)
}

pub(crate) fn celu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let (x, alpha) = (c.input(0)?, c.float("alpha", 1.0)?);
    let exponent = g.binary_with(Div, x, alpha)?;
    exponential(g, x, exponent, alpha)
}

pub(crate) fn selu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let y = exponential(g, c.input(0)?, c.input(0)?, c.float("alpha", 1.673_263_2)?)?;
    g.binary_with(Mul, y, c.float("gamma", 1.050_701)?)
}

/// `alpha · x + beta`, held between 0 and 1.
fn ramp(g: &mut Graph, x: Value, alpha: f64, beta: f64) -> Result<Value> {
    let y = g.binary_with(Mul, x, alpha)?;
    let y = g.binary_with(Add, y, beta)?;
    g.clamp(y, 0, 1)
}

pub(crate) fn hard_sigmoid(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    ramp(g, c.input(0)?, c.float("alpha", 0.2)?, c.float("beta", 0.5)?)
}

pub(crate) fn hard_swish(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let gate = ramp(g, c.input(0)?, 1.0 / 6.0, 0.5)?;
    g.binary(Mul, c.input(0)?, gate)
}

pub(crate) fn swish(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let scaled = g.binary_with(Mul, c.input(0)?, c.float("alpha", 1.0)?)?;
    let gate = g.unary(UnaryOp::Logistic, scaled)?;
    g.binary(Mul, c.input(0)?, gate)
}

pub(crate) fn gelu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    g.gelu(c.input(0)?, c.choice("approximate", &[("none", false), ("tanh", true)])?)
}

pub(crate) fn swiglu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let gate = swish(g, c)?;
    g.binary(Mul, gate, c.input(1)?)
}

pub(crate) fn geglu(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let gate = gelu(g, c)?;
    g.binary(Mul, gate, c.input(1)?)
}

/// As `max(x, 0) + log(1 + exp(−|x|))`, which does not overflow.
pub(crate) fn softplus(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let mut rest = c.input(0)?;
    for op in [UnaryOp::Abs, UnaryOp::Neg, UnaryOp::Exp, UnaryOp::Log1p] {
        rest = g.unary(op, rest)?;
    }
    let linear = relu(g, c)?;
    g.binary(Add, linear, rest)
}

pub(crate) fn mish(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let smooth = softplus(g, c)?;
    let gate = g.unary(UnaryOp::Tanh, smooth)?;
    g.binary(Mul, c.input(0)?, gate)
}

pub(crate) fn softsign(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let size = g.unary(UnaryOp::Abs, c.input(0)?)?;
    let size = g.binary_with(Add, size, 1)?;
    g.binary(Div, c.input(0)?, size)
}

pub(crate) fn shrink(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let element = g.element(c.input(0)?);
    let x = g.convert(c.input(0)?, if element == F32 { F32 } else { F64 })?;
    let (bias, threshold) = (c.float("bias", 0.0)?, c.float("lambd", 0.5)?);
    let mut y = g.scalar(g.element(x), 0);
    for (beyond, sign) in [(Gt, 1.0), (Lt, -1.0)] {
        let is_beyond = g.binary_with(beyond, x, sign * threshold)?;
        let shrunk = g.binary_with(Sub, x, sign * bias)?;
        y = g.select(is_beyond, shrunk, y)?;
    }
    g.convert(y, element)
}

pub(crate) fn clip(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let mut x = c.input(0)?;
    if c.opset() < 11 {
        let most = f64::from(f32::MAX);
        return g.clamp(x, c.float("min", -most)?, c.float("max", most)?);
    }
    for (index, op) in [(1, Max), (2, Min)] {
        if let Some(bound) = c.optional(index) {
            let bound = g.reshape(bound, &[])?;
            x = g.binary(op, x, bound)?;
        }
    }
    Ok(x)
}

/// Applies `op` along `axis`; before opset 13, along all the axes from there on, taken as one.
fn along_axis(
    g: &mut Graph,
    c: &OperatorCall,
    x: Value,
    opset: i64,
    op: &dyn Fn(&mut Graph, Value, usize) -> Result<Value>,
) -> Result<Value> {
    let dims = g.dims(x).to_vec();
    if opset >= 13 {
        return op(g, x, c.axis(-1, dims.len())?);
    }
    let axis = c.axis(1, dims.len())?;
    let rows = g.reshape(x, &[&dims[..axis], &[dims[axis..].iter().product()]].concat())?;
    let y = op(g, rows, axis)?;
    g.reshape(y, &dims)
}

pub(crate) fn softmax(g: &mut Graph, c: &OperatorCall, x: Value, opset: i64) -> Result<Value> {
    along_axis(g, c, x, opset, &Graph::softmax)
}

pub(crate) fn log_softmax(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    along_axis(g, c, c.input(0)?, c.opset(), &Graph::log_softmax)
}

pub(crate) fn hardmax(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    along_axis(g, c, c.input(0)?, c.opset(), &|g, x, axis| {
        let best = g.arg_extreme(x, axis, Gt)?;
        let is_best = g.one_hot(best, axis, g.dims(x)[axis])?;
        g.convert(is_best, g.element(x))
    })
}

/// Passes its input on, as in inference.
pub(crate) fn dropout(g: &mut Graph, c: &OperatorCall) -> Result<Vec<Value>> {
    let is_nonzero =
        |index| Ok::<_, crate::Error>(c.optional_constant(g, index)?.map(|x| x.floats() != [0.0]));
    if is_nonzero(2)? == Some(true) && is_nonzero(1)? != Some(false) {
        return Err(training());
    }
    let x = c.input(0)?;
    let (element, dims) = (if c.opset() < 10 { g.element(x) } else { Bool }, g.dims(x).to_vec());
    Ok(vec![x, g.fill(element, &dims, 1)?])
}

pub(super) fn training() -> crate::Error {
    error!("training mode is not supported")
        .help("export the model for inference; in PyTorch, call `model.eval()` first")
}
