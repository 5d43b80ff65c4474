//! Softmax and its logarithm, along the last axis.

use super::prelude::*;

pub fn softmax(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, beta) = (call.input(0)?, call.options.get::<f32>(0)?);
    let axis = resolve_axis(-1, graph.rank(x))?;
    ensure!(beta > 0.0 && beta.is_finite(), "its beta is {beta}, not a finite number above zero");
    if graph.element(x) == F32 {
        let scaled = if beta == 1.0 { x } else { graph.binary_with(Mul, x, beta)? };
        return graph.softmax(scaled, axis);
    }
    // The exponent that one stored step stands for.
    let step = f64::from(beta) * f64::from(call.input_quantization(0)?.scale);
    let layer = match (graph.element(x), call.output_element()?) {
        (I8, to @ (I8 | I16)) => {
            expect_output(call, 0.5f32.powi(to.bits() as i32), *to.range().start() as i32)?;
            SoftmaxI8 { axes: [axis], to, powers: crate::eval::softmax_powers(step)? }.into()
        }
        (I16, I16) => softmax_i16(call, axis, step)?.into(),
        (from, to) => bail!("it cannot take {from} to {to}"),
    };
    graph.add(layer, &[x])
}

fn softmax_i16(call: &OperatorCall, axis: usize, step: f64) -> Result<SoftmaxI16> {
    expect_output(call, 1.0 / 32768.0, 0)?;
    let spanning = |width: f32, zero_point| Quantization { scale: width / 65535.0, zero_point };
    let table = |input, function| lookup::interpolation_table(input, spanning(2.0, 0), function);
    Ok(SoftmaxI16 {
        axes: [axis],
        multiplier: multiplier(step / (10.0 / 65535.0))?,
        widest_gap: (10.1 / step).ceil().min(65535.0) as i32,
        powers: table(spanning(10.0, 32767), &|graph, x| graph.unary(UnaryOp::Exp, x))?,
        inverses: table(spanning(1.0, -32768), &|graph, x| {
            graph.formula([x], |[x]| x.constant(Tensor::scalar(F32, 1)) / (x + 1))
        })?,
    })
}

pub fn log_softmax(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let axis = resolve_axis(-1, graph.rank(x))?;
    if graph.element(x) == F32 {
        return graph.log_softmax(x, axis);
    }
    expect_output(call, 1.0 / 16.0, 127)?;
    let step = call.input_quantization(0)?.scale.into();
    let (gaps, table) =
        (graph.gaps_below_maximum(x, axis)?, graph.constant(crate::eval::softmax_powers(step)?));
    let powers = graph.gather(table, gaps, 0)?;
    let (total, (scale, radius)) =
        (graph.total_in_q12(powers, axis)?, SoftmaxI8::gap_scaling(step));
    graph.formula([gaps, total], |[gaps, total]| {
        // The output ends at −16, so stopping at −17 changes nothing and prevents an overflow.
        let log = gemmlowp::rescale(-gaps, scale).max(-17 << 26) - gemmlowp::log(total);
        gaps.lt(radius + 1).select(gemmlowp::shift_right(log, 22) + 127, i8::MIN).saturate(I8)
    })
}
