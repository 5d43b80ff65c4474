//! Tables that composites take as attributes, computed with the arithmetic of the IR itself.

use crate::{
    Result,
    ir::{ElementType::I32, Graph, SoftmaxI8, Tensor, gemmlowp},
};

/// `e^(−gap · step)` as TFLite computes it, up to where the powers stop mattering.
pub(crate) fn softmax_powers(step: f64) -> Result<Tensor> {
    let ((scale, radius), mut graph) = (SoftmaxI8::gap_scaling(step), Graph::default());
    let gaps = graph.constant(Tensor::vector(I32, 0..=radius.min(255)));
    graph.results =
        vec![graph.formula([gaps], |[gaps]| {
            gemmlowp::exp_of_negative(gemmlowp::rescale(-gaps, scale), 5)
        })?];
    // A power below 2^−20 adds nothing to the total, and its own result rounds to zero.
    let all = super::call(&graph, &[])?[0].ints();
    Ok(Tensor::vector(I32, all.into_iter().take_while(|&power| power >= 1 << 11).chain([0])))
}
