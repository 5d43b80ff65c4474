//! The absolute value of a complex number.

use super::{Definition, Reach, attributes, exactly, means::along_axes};
use crate::{Result, error::ensure, ir::*, list::MapEach};

attributes! {
    /// `(z)`: `√(re² + im²)` of the two parts along an axis, even where their squares are out of range.
    struct Magnitude {
        axes: [usize; 1],
    }
}

impl Definition for Magnitude {
    along_axes!(Reduces);

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([z], [axis]) = (exactly(operands)?, self.axes);
        ensure!(graph.element(z).is_float() && graph.dims(z)[axis] == 2, "it takes two floats");
        // Powers of two: beyond `limit`, or its inverse, parts are brought back by `factor`.
        let exponents = if graph.element(z) == ElementType::F32 { [60, 90] } else { [500, 600] };
        let [limit, factor] = exponents.map_each(|exponent| libm::ldexp(1.0, exponent));
        let y = graph.formula([z], |[z]| {
            let (re, im) = (z.slice(axis, 0, 1), z.slice(axis, 1, 1));
            let size = re.unary(UnaryOp::Abs) + im.unary(UnaryOp::Abs);
            let number = |number: f64| z.constant(Tensor::scalar(z.element(), number));
            let scale = |factor: f64| {
                let otherwise = size.lt(1.0 / limit).select(number(factor), 1);
                size.gt(limit).select(number(1.0 / factor), otherwise)
            };
            let inward = scale(factor);
            let (re, im) = (re * inward, im * inward);
            (re * re + im * im).unary(UnaryOp::Sqrt) * scale(1.0 / factor)
        })?;
        Ok(vec![graph.remove_unit_dims(y, &[axis])?])
    }
}

#[cfg(test)]
mod tests {
    use crate::{eval, ir::*};

    #[test]
    fn parts_may_be_too_large_or_too_small_to_square() {
        let scales = [-147, -80, 0, 70, 125].map(|exponent| libm::ldexp(1.0, exponent));
        let parts = scales.iter().flat_map(|scale| [3.0 * scale, -4.0 * scale]);
        let mut graph = Graph::default();
        let z = graph.constant(Tensor::new(ElementType::F32, &[5, 2], parts).unwrap());
        let y = graph.magnitude(z).unwrap();
        assert_eq!(eval::constant(&graph, y).unwrap().floats(), scales.map(|scale| 5.0 * scale));
    }
}
