//! The integer arithmetic that gives each kind of result in a wanted quantisation.
//!
//! It rescales in fixed point, so a result that is all but halfway between two steps may round to
//! the other one. A method gives `None` where integers could overflow or would be too coarse, and
//! floats serve then.

use super::{Stored, Sums, redo};
use crate::{
    fixed_point::{Multiplier, Rounding},
    import::onnx::ops::prelude::*,
};

/// Terms of 16 bits whose sum fits in `i32`.
const MOST_TERMS: usize = 1 << 15;

/// The integers that are wanted.
#[derive(Clone, Copy)]
pub(super) struct Target {
    scale: f32,
    /// The type, the zero point and the clamp.
    spec: Requantize,
}

/// A [`Target`] that can be hashed, as it holds the bits of the scale.
pub(super) type Key = (u32, Requantize);

impl Target {
    pub fn new(element: ElementType, by: Quantization) -> Self {
        Self {
            scale: by.scale,
            spec: Requantize { zero_point: by.zero_point, ..Requantize::to(element) },
        }
    }

    pub fn key(self) -> Key {
        (self.scale.to_bits(), self.spec)
    }

    fn by(self) -> Quantization {
        Quantization { scale: self.scale, zero_point: self.spec.zero_point }
    }

    /// In float arithmetic.
    pub fn quantize(self, g: &mut Graph, x: Value) -> Result<Value> {
        let stored = g.quantize(x, self.spec.to, self.by(), UnaryOp::RoundEven)?;
        self.clamp(g, stored)
    }

    fn clamp(self, g: &mut Graph, stored: Value) -> Result<Value> {
        g.clamp(stored, self.spec.min, self.spec.max)
    }

    /// The target for `x` that gives `op(x, bound)` in this one.
    pub fn bounded(mut self, op: BinaryOp, bound: f64) -> Self {
        let Requantize { zero_point, min, max, .. } = self.spec;
        let stored = (((bound as f32 / self.scale).round_ties_even() + zero_point as f32) as i32)
            .clamp(min, max);
        match op {
            Max => self.spec.min = stored,
            _ => self.spec.max = stored,
        }
        self
    }

    fn is_like(self, g: &Graph, x: Stored) -> bool {
        x.by == self.by() && g.element(x.value) == self.spec.to
    }

    /// From `i32` `steps` of size `scale`, unless they or the result could have overflowed.
    fn rescale(
        self,
        g: &mut Graph,
        steps: Value,
        scale: f64,
        most_steps: f64,
    ) -> Result<Option<Value>> {
        let ratio = scale / f64::from(self.scale);
        let spec = Requantize { rounding: Rounding::Once, ..self.spec };
        (most_steps < 2f64.powi(31) && ratio * most_steps < 2f64.powi(30))
            .then(|| g.requantize(steps, &[Multiplier::from_real(ratio)], spec))
            .transpose()
    }

    pub fn of_stored(self, g: &mut Graph, x: Stored) -> Result<Option<Value>> {
        if self.is_like(g, x) {
            return self.clamp(g, x.value).map(Some);
        }
        let steps = x.centred(g)?;
        self.rescale(g, steps, x.by.scale.into(), x.span(g))
    }

    /// Rounds as the tuned kernels do. They would overflow on a multiplier over 1.
    pub fn of_sums(self, g: &mut Graph, sums: &Sums) -> Result<Option<Value>> {
        let ratios = sums.scales.iter().map(|scale| scale / f64::from(self.scale));
        if ratios.clone().any(|ratio| ratio >= 1.0) {
            return Ok(None);
        }
        let mut multipliers: Vec<_> = ratios.map(Multiplier::from_real).collect();
        if multipliers.iter().all(|multiplier| *multiplier == multipliers[0]) {
            multipliers.truncate(1);
        }
        let rounding = if g.element(sums.value) == I64 { Rounding::Wide } else { Rounding::Twice };
        g.requantize(sums.value, &multipliers, Requantize { rounding, ..self.spec }).map(Some)
    }

    /// `op` is a sum, a difference, a product or a dot product.
    pub fn of_pair(self, g: &mut Graph, op: &Op, [a, b]: [Stored; 2]) -> Result<Option<Value>> {
        let [left, right] = [a, b].map(|x| f64::from(x.by.scale));
        let is_narrow = [g.element(a.value), g.element(b.value), self.spec.to] == [I8; 3];
        match op {
            Op::Binary(Add) if is_narrow && left.max(right) < 1024.0 * f64::from(self.scale) => {
                g.quantized_add([(a.value, a.by), (b.value, b.by)], self.scale, self.spec).map(Some)
            }
            &Op::Binary(op @ (Add | Sub)) => self.of_terms(g, op, [a, b]),
            _ => {
                let (x, y) = (a.centred(g)?, b.centred(g)?);
                let product = g.add(op.clone(), &[x, y])?;
                let terms: usize = match op {
                    Op::Dot(axes) => {
                        axes.contracting[0].iter().map(|&axis| g.dims(x)[axis]).product()
                    }
                    _ => 1,
                };
                let most = a.span(g) * b.span(g) * terms as f64;
                self.rescale(g, product, left * right, most)
            }
        }
    }

    /// A sum or a difference, in a common unit so fine that the larger term can fill 29 bits.
    fn of_terms(self, g: &mut Graph, op: BinaryOp, terms: [Stored; 2]) -> Result<Option<Value>> {
        let most = 2f64.powi(29);
        let [left, right] = terms.map(|x| f64::from(x.by.scale) * x.span(g));
        let unit = left.max(right) / most;
        let [a, b] = terms.map(|x| {
            let (steps, factor) = (x.centred(g)?, f64::from(x.by.scale) / unit);
            // A whole factor is cheaper, but its rounding is multiplied by the steps.
            let error = (factor - factor.round()).abs() * x.span(g) * unit;
            if self.can_neglect(error) {
                return g.binary_with(Mul, steps, factor.round());
            }
            let spec = Requantize { rounding: Rounding::Once, ..Requantize::to(I32) };
            g.requantize(steps, &[Multiplier::from_real(factor)], spec)
        });
        let sum = g.binary(op, a?, b?)?;
        self.rescale(g, sum, unit, 2.0 * most)
    }

    /// Whether an intermediate result may be off by the real amount `error`.
    fn can_neglect(self, error: f64) -> bool {
        error <= f64::from(self.scale) / 4.0
    }

    /// `mean` pools the float that `x` stands for.
    pub fn of_window_mean(
        self,
        g: &mut Graph,
        mean: Value,
        x: Stored,
        window: &[WindowAxis],
    ) -> Result<Option<Value>> {
        let terms = window.iter().fold(1, |terms: usize, axis| terms.saturating_mul(axis.size));
        if terms > MOST_TERMS {
            return Ok(None);
        }
        if self.is_like(g, x) {
            let mean = redo(g, mean, x.value)?;
            return self.clamp(g, mean).map(Some);
        }
        // The mean keeps all the bits below one step that its sum has room for.
        let bits = 31 - g.element(x.value).bits() - terms.next_power_of_two().ilog2();
        let parts = f64::from(1 << bits);
        let unit = f64::from(x.by.scale) / parts;
        if !self.can_neglect(unit / 2.0) {
            return Ok(None);
        }
        let steps = x.centred(g)?;
        let fine = g.binary_with(Shl, steps, bits)?;
        let mean = redo(g, mean, fine)?;
        self.rescale(g, mean, unit, x.span(g) * parts)
    }

    /// `sum` reduces `x`, and is divided by `divisor`.
    pub fn of_mean(
        self,
        g: &mut Graph,
        sum: Value,
        x: Stored,
        divisor: f64,
    ) -> Result<Option<Value>> {
        let terms = g.ty(x.value).count() / g.ty(sum).count().max(1);
        let most = x.span(g) * terms as f64;
        let wide = g.convert(x.value, I32)?;
        let total = redo(g, sum, wide)?;
        let steps = g.binary_with(Sub, total, i64::from(x.by.zero_point) * terms as i64)?;
        self.rescale(g, steps, f64::from(x.by.scale) / divisor, most)
    }

    /// Looks up each element's exponential by its distance below the maximum, in Q20.
    pub fn of_softmax(self, g: &mut Graph, x: Stored, axis: usize) -> Result<Option<Value>> {
        // The shares are truncated to Q15, which must not be coarser than the result.
        let is_narrow =
            [g.element(x.value), self.spec.to] == [I8; 2] && self.scale >= 2f32.powi(-15);
        if !is_narrow || g.dims(x.value)[axis] >= 1 << 11 {
            return Ok(None);
        }
        let power = |distance: i32| {
            (libm::exp(-f64::from(x.by.scale) * f64::from(distance)) * 2f64.powi(20)).round()
        };
        let greatest = g.reduce_keeping_dims(Max, x.value, &[axis])?;
        let distances = g.formula([greatest, x.value], |[greatest, x]| (greatest - x).to(U8))?;
        let powers = g.add(Op::Lookup(Tensor::vector(I32, (0..256).map(power))), &[distances])?;
        let total = g.reduce_keeping_dims(Add, powers, &[axis])?;
        let q15 = g.formula([powers, total], |[powers, total]| (powers << 10) / (total >> 5))?;
        self.rescale(g, q15, 2f64.powi(-15), 2f64.powi(15))
    }
}
