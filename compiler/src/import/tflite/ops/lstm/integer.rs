//! One step of an LSTM with `i8` weights, `i8` or `i16` activations, and an `i16` cell.

use super::*;

const ACTIVATED_SCALE: f64 = 1.0 / 32768.0;

pub(super) fn step(call: &OperatorCall, mut weights: GateWeights) -> Result<Step> {
    let element = call.input_info(0)?.element()?;
    let types =
        [weights.input.element(), weights.recurrent.element(), call.input_info(CELL)?.element()?];
    ensure!(
        types == [I8, I8, I16],
        "with {element} activations, its weights must be i8 and its cell state i16"
    );
    ensure!(
        weights.bias.element().is_integer(),
        "with {element} activations, its biases must be integers"
    );
    let sum = if element == I16 { I64 } else { I32 };
    weights.bias = Tensor::vector(sum, weights.bias.scalars());
    let (input, hidden) = (call.input_quantization(0)?, call.input_quantization(HIDDEN)?);
    let (cell, zero_points) =
        (cell(call, element, [input, hidden])?, [input.zero_point, hidden.zero_point]);
    Ok(Box::new(move |graph, [x, hidden, state]| {
        let [direct, recurrent] = weights.sums(graph, [x, hidden], zero_points)?;
        graph.add_multiple(cell.clone().into(), &[direct, recurrent, state])
    }))
}

/// From the sums over `operand`, with the weights in the inputs from `first`, to each gate.
fn gate_multipliers(
    call: &OperatorCall,
    operand: Quantization,
    first: usize,
) -> Result<[Multiplier; 4]> {
    let gate_scale = 2f64.powi(IntegerLstmCell::GATE_EXPONENT);
    let one =
        |gate| multiplier(f64::from(operand.scale * call.weight_scale(first + gate)?) / gate_scale);
    Ok([one(0)?, one(1)?, one(2)?, one(3)?])
}

fn cell(
    call: &OperatorCall,
    element: ElementType,
    [input, hidden]: [Quantization; 2],
) -> Result<IntegerLstmCell> {
    let scale = f64::from(call.input_quantization(CELL)?.scale);
    let cell_exponent = libm::log2(scale).round() as i32;
    ensure!(
        (-30..=0).contains(&cell_exponent),
        "its cell state's scale of {scale} is out of range"
    );
    let clip: f32 = call.options.get(1)?;
    let steps = (f64::from(clip) / scale) as i16;
    let product = ACTIVATED_SCALE * ACTIVATED_SCALE;
    Ok(IntegerLstmCell {
        to_gates: [
            gate_multipliers(call, input, INPUT_WEIGHTS)?,
            gate_multipliers(call, hidden, RECURRENT_WEIGHTS)?,
        ],
        cell_exponent,
        cell_bounds: if clip > 0.0 { [-steps, steps] } else { [i16::MIN, i16::MAX] }.map(i32::from),
        multipliers: [
            multiplier(ACTIVATED_SCALE)?,
            multiplier(product / scale)?,
            multiplier(product / f64::from(hidden.scale))?,
        ],
        output: Requantize { zero_point: hidden.zero_point, ..Requantize::to(element) },
    })
}
