//! A linear filter over a block of samples.

use super::{Definition, Reach, attributes, exactly};
use crate::{
    Result,
    error::{bail, ensure},
    ir::*,
};

attributes! {
    /// `(x: [rows, poles + taps − 1 + n])`: `[rows, poles + n]`. A row of `x` is the latest outputs,
    /// the latest samples and `n` new ones. The result is those outputs, and a new one for each new sample.
    struct Filter {
        /// The factors of the samples up to the new one, oldest first.
        taps: Tensor,
        /// The factors of the outputs before the new one, oldest first. There are `poles` of them.
        feedback: Tensor,
    }
}

impl Filter {
    /// The most taps that a kernel takes together with feedback. Their samples stay in registers.
    pub const SHORT_TAPS: usize = 8;
}

impl Definition for Filter {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let (&[rows, length], &[taps @ 1..=usize::MAX], &[poles]) =
            (graph.dims(x), self.taps.dims(), self.feedback.dims())
        else {
            bail!("it takes a matrix, and vectors of factors");
        };
        let element = graph.element(x);
        let is_alike = self.taps.element() == element && self.feedback.element() == element;
        ensure!(element.is_float() && is_alike, "it takes floats of one type");
        ensure!(length >= poles + taps, "its rows have no new sample");
        let (signal, new) = (length - poles, length - poles - taps + 1);
        let image =
            graph.formula([x], |[x]| x.slice(1, poles, signal).reshape(&[1, rows, signal, 1]))?;
        let filter = graph.constant(self.taps.reshape(&[1, 1, taps, 1])?);
        let bias = graph.constant(Tensor::vector(element, [0]));
        let window = [WindowAxis::UNIT, WindowAxis { size: taps, ..WindowAxis::UNIT }];
        let conv = Conv { window, groups: 1, zero_point: 0 };
        let sums = graph.add(Op::Conv(conv), &[image, filter, bias])?;
        let sums = graph.reshape(sums, &[rows, new])?;
        if poles == 0 {
            return Ok(vec![sums]);
        }
        let y = graph.formula([x, sums], |[x, sums]| x.slice(1, 0, poles).append(&[sums], 1))?;
        // Each sum so far joins the outputs before it with a factor of 1.
        let factors = Tensor::vector(element, [self.feedback.floats(), vec![1.0]].concat());
        graph.counted_loop(new, &[y], &[], |body, trip, y, _| {
            let (top, factors) = (body.scalar(ElementType::I32, 0), body.constant(factors));
            let latest = body.add(Op::DynamicSlice(vec![rows, poles + 1]), &[y[0], top, trip])?;
            let products = body.binary(BinaryOp::Mul, latest, factors)?;
            let output = body.reduce(BinaryOp::Add, products, &[1])?;
            let output = body.reshape(output, &[rows, 1])?;
            let position = body.binary_with(BinaryOp::Add, trip, poles)?;
            Ok(vec![body.with_layer_at(y[0], 1, position, output)?])
        })
    }
}
