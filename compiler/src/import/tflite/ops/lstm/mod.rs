//! UNIDIRECTIONAL_SEQUENCE_LSTM, as a loop over time.
//!
//! The matrices of the four gates are stacked, so that a step is two dense layers and one pass over
//! the units. The hidden and cell states are variable tensors, which outlive the run or not, as the
//! `state` option says.

mod float;
mod integer;

use super::prelude::*;
use crate::{State, list::MapEach};

// The first of four inputs each, for the input, forget, cell and output gates.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const BIASES: usize = 12;

const HIDDEN: usize = 18;
const CELL: usize = 19;

const TANH: u8 = 4;

/// From one step's input, and the hidden and cell states, to the next states. All are matrices.
type Step = Box<dyn Fn(&mut Graph, [Value; 3]) -> Result<Vec<Value>>>;

pub fn lstm(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    check_plain(call)?;
    let x = call.input(0)?;
    let time = usize::from(!call.options.get::<bool>(3)?);
    let (&[_, _, depth], &[_, units]) = (graph.dims(x), graph.dims(call.input(RECURRENT_WEIGHTS)?))
    else {
        bail!("its input must have three dimensions, and its weights two")
    };
    let weights = GateWeights {
        input: stack(graph, call, INPUT_WEIGHTS, &[units, depth])?,
        recurrent: stack(graph, call, RECURRENT_WEIGHTS, &[units, units])?,
        bias: stack(graph, call, BIASES, &[units])?,
    };
    let step = match graph.element(x) {
        F32 => float::step(call, weights)?,
        _ => integer::step(call, weights)?,
    };
    let dims = [graph.dims(x)[1 - time], units];
    let (hidden, cell) = (call.input_info(HIDDEN)?, call.input_info(CELL)?);
    let state = chosen_state(scope.lowering.lstm_state, graph.dims(x)[time])?;
    let [first_hidden, first_cell] = [hidden, cell].map_each(|info| match state {
        State::Reset if scope.values[info.index].is_none() => {
            Ok(graph.constant(info.blank(&dims)?))
        }
        _ => scope.variable(graph, info, &dims),
    });
    let states = [first_hidden?, first_cell?];
    let results = scan(graph, x, time, states, &step)?;
    scope.set_variable(graph, hidden.index, results[1])?;
    scope.set_variable(graph, cell.index, results[2])?;
    Ok(vec![results[0]])
}

/// A layer of one step would be of no use if it forgot, so only a longer one has two readings.
fn chosen_state(option: Option<State>, steps: usize) -> Result<State> {
    option.or((steps == 1).then_some(State::Keep)).ok_or_else(|| {
        error!(
            "the file cannot say whether this LSTM of {steps} steps remembers one run in the next"
        )
        .note("a Keras LSTM starts each sequence from zero, unless it has `stateful=True`")
        .note("TFLite Micro carries the state over either way, which is wrong for the first kind")
        .help(
            "set `state = \"reset\"` if each input is a sequence of its own, or \
                 `state = \"keep\"` if each continues the one before",
        )
        .blame("state")
    })
}

/// Every hidden state along the axis `time` of `x`, then the last hidden and cell states.
fn scan(
    graph: &mut Graph,
    x: Value,
    time: usize,
    [hidden, cell]: [Value; 2],
    step: &Step,
) -> Result<Vec<Value>> {
    let advance = |graph: &mut Graph, x, hidden, cell| {
        let x = graph.remove_unit_dims(x, &[time])?;
        let mut next = step(graph, [x, hidden, cell])?;
        next.insert(0, graph.insert_unit_dims(next[0], &[time])?);
        Ok(next)
    };
    let mut dims = graph.dims(x).to_vec();
    if dims[time] == 1 {
        return advance(graph, x, hidden, cell);
    }
    dims[2] = graph.dims(hidden)[1];
    let sequence = graph.fill(graph.element(hidden), &dims, 0)?;
    graph.counted_loop(dims[time], &[sequence, hidden, cell], &[x], |body, trip, carried, x| {
        let x = body.layer_at(x[0], time, trip)?;
        let mut next = advance(body, x, carried[1], carried[2])?;
        next[0] = body.with_layer_at(carried[0], time, trip, next[0])?;
        Ok(next)
    })
}

/// Refuses the variants that TFLite Micro refuses.
fn check_plain(call: &OperatorCall) -> Result<()> {
    let has = |input: usize| call.operator.inputs.get(input).is_some_and(Option::is_some);
    let variants = [
        (!has(INPUT_WEIGHTS), "coupled input and forget gates"),
        ((9..12).any(has), "peepholes"),
        ((16..18).any(has), "a projection"),
        ((20..24).any(has), "layer normalisation"),
        (call.options.get::<u8>(0)? != TANH, "an activation other than tanh"),
    ];
    match variants.iter().find(|variant| variant.0) {
        Some((_, variant)) => Err(error!("a fused LSTM with {variant} is not supported")
            .help("export the cell inside `keras.layers.RNN`, which becomes a WHILE loop")),
        None => Ok(()),
    }
}

/// Each has the rows of the four gates, one gate after another.
struct GateWeights {
    input: Tensor,
    recurrent: Tensor,
    bias: Tensor,
}

impl GateWeights {
    /// The sums of all gates for the input, with the bias, and for the hidden state.
    fn sums(
        &self,
        graph: &mut Graph,
        [x, hidden]: [Value; 2],
        zero_points: [i32; 2],
    ) -> Result<[Value; 2]> {
        let zeros = Tensor::filled(self.bias.element(), self.bias.dims(), 0)?;
        let [input, recurrent, bias, zeros] = [&self.input, &self.recurrent, &self.bias, &zeros]
            .map_each(|tensor| graph.constant(tensor.clone()));
        Ok([
            graph.dense(x, input, bias, zero_points[0])?,
            graph.dense(hidden, recurrent, zeros, zero_points[1])?,
        ])
    }

    fn units(&self) -> usize {
        self.bias.count() / 4
    }
}

/// The four inputs from number `first`, each of shape `dims`, joined along their first axis.
fn stack(graph: &Graph, call: &OperatorCall, first: usize, dims: &[usize]) -> Result<Tensor> {
    let expected = Type::new(graph.element(call.input(first)?), dims);
    let mut bytes = Vec::new();
    for input in first..first + 4 {
        let gate = call.constant(graph, input)?;
        ensure!(*gate.ty() == expected, "its input {input} must be {expected}, not {}", gate.ty());
        bytes.extend_from_slice(gate.bytes());
    }
    Tensor::from_bytes(expected.element, &[&[4 * dims[0]], &dims[1..]].concat(), &bytes)
}
