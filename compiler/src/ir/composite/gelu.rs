//! The Gaussian error linear unit.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::{Definition, Reach, attributes, exactly};
use crate::{
    Result,
    ir::{element::named_enum, *},
};

named_enum! {
    /// How twice the normal distribution function is computed.
    pub(crate) enum GeluForm {
        /// `1 + erf(x / √2)`
        Erf = "erf",
        /// `erfc(−x / √2)`, which keeps its digits far below zero.
        Erfc = "erfc",
        /// The usual approximation, `1 + tanh(√(2/π) · (x + 0.044715 x³))`.
        Tanh = "tanh",
    }
}

impl GeluForm {
    /// The function, and the factors of `x` and of `x³` in its argument.
    pub fn parts(self) -> (UnaryOp, [f64; 2]) {
        match self {
            Self::Erf => (UnaryOp::Erf, [FRAC_1_SQRT_2, 0.0]),
            Self::Erfc => (UnaryOp::Erfc, [-FRAC_1_SQRT_2, 0.0]),
            Self::Tanh => (UnaryOp::Tanh, [FRAC_2_PI.sqrt(), 0.044715 * FRAC_2_PI.sqrt()]),
        }
    }
}

attributes! {
    /// `(x)`: `x · Φ(x)`, of floats.
    struct Gelu {
        form: GeluForm,
    }
}

impl Definition for Gelu {
    fn reach(&self) -> Reach<'_> {
        Reach::Element(Effort::Library)
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let (function, [linear, cubic]) = self.form.parts();
        let y = graph.formula(exactly(operands)?, |[x]| {
            let doubled = match self.form {
                GeluForm::Erf => (x * linear).unary(function) + 1.0,
                GeluForm::Erfc => (x * linear).unary(function),
                GeluForm::Tanh => (x * (x * x * cubic + linear)).unary(function) + 1.0,
            };
            x * 0.5 * doubled
        });
        Ok(vec![y?])
    }
}

impl Graph {
    pub fn gelu(&mut self, x: Value, approximate: bool) -> Result<Value> {
        let form = if approximate { GeluForm::Tanh } else { GeluForm::Erf };
        self.add(Gelu { form }.into(), &[x])
    }
}
