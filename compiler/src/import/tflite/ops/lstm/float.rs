//! One step of an LSTM in `f32`, whose weights may be `i8`.

use super::{super::weighted::hybrid_dense, *};
use crate::list::{IntoList, MapEach};

pub(super) fn step(call: &OperatorCall, weights: GateWeights) -> Result<Step> {
    let clip: f32 = call.options.get(1)?;
    let cell = LstmCell {
        gates: [0, 1, 2, 3],
        activations: [Curve::Logistic, Curve::Tanh, Curve::Tanh].map_each(Curve::plain),
        gate_clip: Real::new(f32::INFINITY),
        cell_clip: Real::new(if clip > 0.0 { clip } else { f32::INFINITY }),
    };
    let units = weights.units();
    let hybrid = (weights.input.element() == I8).then(|| Hybrid::new(call, units)).transpose()?;
    Ok(Box::new(move |graph, [x, hidden, state]| {
        let [direct, recurrent] = match &hybrid {
            Some(hybrid) => hybrid.sums(graph, &weights, [x, hidden])?,
            None => weights.sums(graph, [x, hidden], [0; 2])?,
        };
        graph.add_multiple(cell.clone().into(), &[direct, recurrent, state])
    }))
}

/// Dynamic-range quantisation, which LiteRT has and TFLite Micro lacks.
struct Hybrid {
    /// For each row of the input weights, and of the recurrent ones.
    scales: [Tensor; 2],
    is_asymmetric: bool,
}

impl Hybrid {
    fn new(call: &OperatorCall, units: usize) -> Result<Self> {
        let scales = |first: usize| -> Result<Tensor> {
            let rows = (0..4 * units).map(|row| call.weight_scale(first + row / units));
            Ok(Tensor::vector(F32, rows.into_list::<Result<Vec<_>>>()?))
        };
        Ok(Self {
            scales: [scales(INPUT_WEIGHTS)?, scales(RECURRENT_WEIGHTS)?],
            is_asymmetric: call.options.get(4)?,
        })
    }

    /// As [`Weights::sums`].
    fn sums(
        &self,
        graph: &mut Graph,
        weights: &GateWeights,
        operands: [Value; 2],
    ) -> Result<[Value; 2]> {
        let [direct, recurrent] = [0, 1].map_each(|side| {
            let matrix = graph.constant([&weights.input, &weights.recurrent][side].clone());
            hybrid_dense(
                graph,
                operands[side],
                matrix,
                self.scales[side].clone(),
                self.is_asymmetric,
            )
        });
        let bias = graph.constant(weights.bias.clone());
        Ok([graph.binary(Add, direct?, bias)?, recurrent?])
    }
}
