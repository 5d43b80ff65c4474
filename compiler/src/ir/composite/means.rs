//! Sums and means along axes, and the normalisation that is made of two means.

use super::{Definition, Reach, Real, attributes, exactly};
use crate::{Result, error::ensure, fixed_point::Multiplier, ir::*};

/// The methods of a [`Definition`] whose reach is its field `axes`.
macro_rules! along_axes {
    ($reach:ident) => {
        fn reach(&self) -> Reach<'_> {
            Reach::$reach(&self.axes)
        }

        fn axes_mut(&mut self) -> &mut [usize] {
            &mut self.axes
        }
    };
}
pub(super) use along_axes;

attributes! {
    /// `(x: i8)`: the sum as `i32`, which a global pool and a quantised mean start with.
    struct ByteSum {
        axes: Vec<usize>,
    }
}

impl Definition for ByteSum {
    along_axes!(Reduces);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        ensure!(graph.element(x) == ElementType::I8, "it takes i8");
        let wide = graph.convert(x, ElementType::I32)?;
        Ok(vec![graph.reduce(BinaryOp::Add, wide, &self.axes)?])
    }
}

attributes! {
    /// `(x)`: the sum, over the number of its terms.
    struct Mean {
        axes: Vec<usize>,
    }
}

impl Definition for Mean {
    along_axes!(Reduces);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let sum = graph.reduce(BinaryOp::Add, x, &self.axes)?;
        let terms = graph.ty(x).count() / graph.ty(sum).count().max(1);
        Ok(vec![graph.binary_with(BinaryOp::Div, sum, terms)?])
    }
}

attributes! {
    /// `(x)`: the sum as `i32`, rescaled. The division by the count is in the multiplier, and the
    /// zero points of all the terms are in `output`.
    struct QuantizedMean {
        axes: Vec<usize>,
        multiplier: Multiplier,
        output: Requantize,
    }
}

impl Definition for QuantizedMean {
    along_axes!(Reduces);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let sum = match graph.element(x) {
            ElementType::I8 => graph.add(ByteSum { axes: self.axes.clone() }.into(), &[x])?,
            _ => {
                let wide = graph.convert(x, ElementType::I32)?;
                graph.reduce(BinaryOp::Add, wide, &self.axes)?
            }
        };
        Ok(vec![graph.requantize(sum, &[self.multiplier], self.output)?])
    }
}

attributes! {
    /// `(x)`: `(x − mean) / √(variance + epsilon)`, of floats. Any scale and bias come after it.
    struct LayerNorm {
        axes: Vec<usize>,
        epsilon: Real,
    }
}

impl Definition for LayerNorm {
    along_axes!(Rows);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let mean = |graph: &mut Graph, x| {
            let mean = graph.mean(x, &self.axes)?;
            graph.insert_unit_dims(mean, &self.axes)
        };
        let y = graph.formula(exactly(operands)?, |[x]| {
            let centred = x - x.then(mean);
            let variance = (centred * centred).then(mean);
            centred * (variance + self.epsilon.get()).unary(UnaryOp::Rsqrt)
        });
        Ok(vec![y?])
    }
}

impl Graph {
    /// Takes `axes` in any order, and removes them.
    pub fn mean(&mut self, x: Value, axes: &[usize]) -> Result<Value> {
        self.add(Mean { axes: sorted_axes(axes) }.into(), &[x])
    }
}
