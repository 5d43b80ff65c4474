//! Between floats and quantised integers.

use crate::{
    Result,
    ir::{BinaryOp, ElementType, Graph, Quantization, UnaryOp, Value},
};

impl Graph {
    /// `round(x / scale) + zero_point`, saturated to `to`, of at most 16 bits. `round` is `Round`
    /// for TFLite and `RoundEven` for ONNX. NaN becomes the zero point.
    pub fn quantize(
        &mut self,
        x: Value,
        to: ElementType,
        by: Quantization,
        round: UnaryOp,
    ) -> Result<Value> {
        let steps = self.binary_with(BinaryOp::Div, x, by.scale)?;
        let steps = self.unary(round, steps)?;
        let steps = self.convert(steps, ElementType::I32)?;
        let zero_point = i128::from(by.zero_point);
        let steps =
            self.clamp(steps, to.range().start() - zero_point, to.range().end() - zero_point)?;
        let stored = self.binary_with(BinaryOp::Add, steps, zero_point)?;
        self.convert(stored, to)
    }

    /// `scale · (x − zero_point)` as `f32`.
    pub fn dequantize(&mut self, x: Value, by: Quantization) -> Result<Value> {
        let wide = self.convert(x, ElementType::I32)?;
        let steps = self.binary_with(BinaryOp::Sub, wide, by.zero_point)?;
        let steps = self.convert(steps, ElementType::F32)?;
        self.binary_with(BinaryOp::Mul, steps, by.scale)
    }
}
