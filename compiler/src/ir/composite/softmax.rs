//! Softmax in floats, and in TFLite's two integer arithmetics.

use super::{Definition, Reach, attributes, exactly, means::along_axes};
use crate::{
    Result,
    error::ensure,
    fixed_point::Multiplier,
    ir::{BinaryOp::*, ElementType::*, *},
};

attributes! {
    /// `(x)`, of floats.
    struct Softmax {
        axes: [usize; 1],
    }
}

impl Definition for Softmax {
    along_axes!(Rows);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let (_, powers, total) = graph.exponentials(x, self.axes[0])?;
        Ok(vec![graph.binary(Div, powers, total)?])
    }
}

attributes! {
    /// `(x: i8)`, to shares of 1 that fill the range of `to`, which is `i8` or `i16`.
    struct SoftmaxI8 {
        axes: [usize; 1],
        to: ElementType,
        /// In Q0, the power of an element that is so many steps below the greatest of its row. The
        /// last entry stands for all wider gaps too.
        powers: Tensor,
    }
}

impl SoftmaxI8 {
    /// The multiplier from steps, each of which stands for the exponent `step`, to Q5; and the
    /// widest gap that cannot overflow that.
    pub fn gap_scaling(step: f64) -> (Multiplier, i32) {
        let scale = Multiplier::from_real((step * f64::from(1 << 26)).min(i32::MAX.into()));
        (scale, (31 << 26) >> scale.shift.max(0))
    }
}

impl Definition for SoftmaxI8 {
    along_axes!(Rows);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([x], [axis], to) = (exactly(operands)?, self.axes, self.to);
        ensure!(graph.element(x) == I8 && matches!(to, I8 | I16), "it takes i8 to i8 or i16");
        ensure!(self.powers.dims().len() == 1, "its powers must be a vector");
        let (least, bits) = (*to.range().start() as i32, to.bits() as i32);
        let (gaps, table) =
            (graph.gaps_below_maximum(x, axis)?, graph.constant(self.powers.clone()));
        let powers = graph.gather(table, gaps, 0)?;
        let total = graph.total_in_q12(powers, axis)?;
        let is_long = graph.dims(x)[axis] >= 2 << bits;
        let y = graph.formula([powers, total], |[powers, total]| {
            let [mut mantissa, zeros] = gemmlowp::reciprocal(total);
            let shift = zeros - (12 + 31 - bits);
            if is_long {
                // Only so long a row can need a shift past 31, after which every result is zero.
                mantissa = shift.gt(-32).select(mantissa, 0);
            }
            let output = Requantize { zero_point: least, ..Requantize::to(to) };
            gemmlowp::requantize(powers, mantissa, shift, output)
        });
        Ok(vec![y?])
    }
}

attributes! {
    /// `(x: i16)`, to Q0.15, with two tables to interpolate in.
    struct SoftmaxI16 {
        axes: [usize; 1],
        /// From steps of `x` to those of the table of powers.
        multiplier: Multiplier,
        /// A wider gap is past that table's end, and scaling it could overflow.
        widest_gap: i32,
        /// `e^x` over [−10, 0].
        powers: Tensor,
        /// `1 / (1 + x)` over [0, 1].
        inverses: Tensor,
    }
}

impl Definition for SoftmaxI16 {
    along_axes!(Rows);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([x], [axis]) = (exactly(operands)?, self.axes);
        let are_vectors = [&self.powers, &self.inverses].iter().all(|it| it.dims().len() == 1);
        ensure!(graph.element(x) == I16 && are_vectors, "it takes i16, and two vectors");
        let gaps = graph.gaps_below_maximum(x, axis)?;
        let powers = graph.formula([gaps], |[gaps]| {
            let position = gemmlowp::rescale(-gaps.min(self.widest_gap), self.multiplier) + 32767;
            position.max(-32768).interpolate(self.powers.clone())
        })?;
        let total = graph.reduce_keeping_dims(Add, powers, &[axis])?;
        let y = graph.formula([powers, total], |[powers, total]| {
            let zeros = gemmlowp::leading_zeros(total);
            let normal = (((total << (zeros - 1)) >> 13) + 1) >> 1;
            let inverse = (normal - (3 << 15)).min(32767).interpolate(self.inverses.clone());
            ((((powers * inverse) >> (-zeros + 30)) + 1) >> 1).min(32767).to(I16)
        });
        Ok(vec![y?])
    }
}

impl Graph {
    pub fn softmax(&mut self, x: Value, axis: usize) -> Result<Value> {
        self.add(Softmax { axes: [axis] }.into(), &[x])
    }

    /// Of floats, along `axis`.
    pub fn log_softmax(&mut self, x: Value, axis: usize) -> Result<Value> {
        let (shifted, _, total) = self.exponentials(x, axis)?;
        let log_total = self.log(total)?;
        self.binary(Sub, shifted, log_total)
    }

    /// `x` less its maximum (so that nothing overflows), the exponentials of that, and their sum.
    fn exponentials(&mut self, x: Value, axis: usize) -> Result<(Value, Value, Value)> {
        let greatest = self.reduce_keeping_dims(Max, x, &[axis])?;
        let shifted = self.binary(Sub, x, greatest)?;
        let powers = self.unary(UnaryOp::Exp, shifted)?;
        Ok((shifted, powers, self.reduce_keeping_dims(Add, powers, &[axis])?))
    }

    /// How far each element is below the greatest of its row, as `i32`.
    pub fn gaps_below_maximum(&mut self, x: Value, axis: usize) -> Result<Value> {
        let greatest = self.reduce_keeping_dims(Max, x, &[axis])?;
        self.formula([greatest, x], |[greatest, x]| greatest.to(I32) - x.to(I32))
    }

    /// The sum of each row of Q0 `powers`, in Q12.
    pub fn total_in_q12(&mut self, powers: Value, axis: usize) -> Result<Value> {
        let terms = self.formula([powers], |[powers]| ((powers >> 11) + 1) >> 1)?;
        if self.dims(powers)[axis] < 1 << 12 {
            return self.reduce_keeping_dims(Add, terms, &[axis]);
        }
        let terms = self.convert(terms, I64)?;
        let total = self.reduce_keeping_dims(Add, terms, &[axis])?;
        self.formula([total], |[total]| total.saturate(I32))
    }
}
