//! TFLite's quantised sum and product.

use super::{Definition, Reach, attributes, exactly};
use crate::{Result, fixed_point::Multiplier, ir::*, list::MapEach};

attributes! {
    /// `(a, b)`: each less its zero point, raised by `headroom` bits and brought to a common scale;
    /// then their sum, rescaled.
    struct QuantizedAdd {
        zero_points: [i32; 2],
        headroom: u32,
        alignments: [Multiplier; 2],
        multiplier: Multiplier,
        output: Requantize,
    }
}

impl Definition for QuantizedAdd {
    fn reach(&self) -> Reach<'_> {
        Reach::Element(Effort::Moderate)
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let terms = exactly::<2>(operands)?;
        let [a, b] = [0, 1].map_each(|side| {
            let spec = Requantize {
                input_zero_point: self.zero_points[side],
                input_shift: self.headroom,
                ..Requantize::to(ElementType::I32)
            };
            graph.requantize(terms[side], &[self.alignments[side]], spec)
        });
        let sum = graph.binary(BinaryOp::Add, a?, b?)?;
        Ok(vec![graph.requantize(sum, &[self.multiplier], self.output)?])
    }
}

attributes! {
    /// `(a, b)`: the product of each less its zero point, rescaled.
    struct QuantizedMul {
        zero_points: [i32; 2],
        multiplier: Multiplier,
        output: Requantize,
    }
}

impl Definition for QuantizedMul {
    fn reach(&self) -> Reach<'_> {
        Reach::Element(Effort::Moderate)
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let product = graph.formula(exactly(operands)?, |[a, b]| {
            let [left, right] = self.zero_points;
            (a.to(ElementType::I32) - left) * (b.to(ElementType::I32) - right)
        })?;
        Ok(vec![graph.requantize(product, &[self.multiplier], self.output)?])
    }
}

impl Graph {
    /// `output` has the result's type, zero point and clamp, and `scale` is its scale.
    pub fn quantized_add(
        &mut self,
        terms: [(Value, Quantization); 2],
        scale: f32,
        output: Requantize,
    ) -> Result<Value> {
        let headroom = if output.to.size() == 1 { 20 } else { 15 };
        let common = 2.0 * f64::from(terms[0].1.scale.max(terms[1].1.scale));
        let sum = QuantizedAdd {
            zero_points: terms.map(|(_, by)| by.zero_point),
            headroom,
            alignments: terms.map(|(_, by)| Multiplier::from_real(f64::from(by.scale) / common)),
            multiplier: Multiplier::from_real(
                common / (f64::from(1 << headroom) * f64::from(scale)),
            ),
            output,
        };
        self.add(sum.into(), &terms.map(|(x, _)| x))
    }
}
