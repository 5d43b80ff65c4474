//! Each kind of composite as the layer that back ends are asked to run.

use crate::{
    Options,
    fixed_point::Rounding,
    ir::{ElementType::*, *},
    kernels::{self, Addition, Candidates, ChannelSums, Layer},
};

/// The kernels for a composite, and how they go through its operands.
pub(crate) struct Selection {
    pub offers: Candidates,
    /// Each takes an equal share of every operand.
    pub rows: usize,
    /// Whether each row adds to the whole result. Otherwise it gives its share.
    pub accumulates: bool,
    /// Whether the result may take the place of an operand.
    pub works_in_place: bool,
}

/// `None` if no back end of the target has a kernel for `composite` on these `operands`.
pub(crate) fn kernel(
    graph: &Graph,
    composite: &Composite,
    operands: &[Value],
    options: &Options,
) -> Option<Selection> {
    let x = graph.ty(*operands.first()?);
    // Kernels read from RAM, which a constant is not worth copying to, and they do not broadcast.
    let is_plain = |&it: &Value| !graph.is_constant(it) && graph.ty(it).count() == x.count();
    (x.count() > 0 && operands.iter().all(is_plain)).then_some(())?;
    let rows = x.rows();
    let (layer, accumulates) = match composite {
        Composite::QuantizedAdd(sum) => {
            let dims = broadcast_dims(x.dims(), graph.dims(operands[1]))?;
            (dims.iter().product::<usize>() == x.count()).then_some(())?;
            (addition(sum, x)?, false)
        }
        Composite::ByteSum(sum) => (channel_sums(&sum.axes, x)?, true),
        Composite::QuantizedMul(_)
        | Composite::Softmax(_)
        | Composite::SoftmaxI8(_)
        | Composite::SoftmaxI16(_)
        | Composite::Gelu(_)
        | Composite::Mean(_)
        | Composite::QuantizedMean(_)
        | Composite::LayerNorm(_)
        | Composite::LstmCell(_)
        | Composite::IntegerLstmCell(_)
        | Composite::GruCell(_) => return None,
    };
    let offers = kernels::offers(&layer, options.target);
    (!offers.is_empty()).then_some(Selection {
        offers,
        rows,
        accumulates,
        works_in_place: !accumulates,
    })
}

fn addition(sum: &QuantizedAdd, x: &Type) -> Option<Layer> {
    let output = sum.output;
    let fits = (x.element, sum.headroom, output.rounding) == (I8, 20, Rounding::Twice)
        && output.is_plain(I8)
        && sum.zero_points.iter().all(|&zero_point| i8::try_from(zero_point).is_ok())
        && sum.alignments.iter().chain([&sum.multiplier]).all(|it| (-31..=30).contains(&it.shift));
    fits.then(|| {
        Layer::Addition(Addition {
            row_length: x.count() / x.rows(),
            input_zero_points: sum.zero_points,
            input_multipliers: sum.alignments,
            multiplier: sum.multiplier,
            zero_point: output.zero_point,
            min: output.min as i8,
            max: output.max as i8,
        })
    })
}

fn channel_sums(axes: &[usize], x: &Type) -> Option<Layer> {
    let channels: usize =
        (0..x.dims().len()).filter(|it| !axes.contains(it)).map(|it| x.dims()[it]).product();
    let width = x.count() / x.rows() / channels;
    x.is_reduced_by_rows(axes).then_some(Layer::ChannelSums(ChannelSums { width, channels }))
}
