//! Multipliers and fused activations.

use super::call::OperatorCall;
use crate::{
    Result,
    error::{bail, ensure},
    fixed_point::Multiplier,
    ir::{BinaryOp, ElementType, Graph, Quantization, Requantize, Value},
};

/// The multiplier for a ratio of scales.
pub(super) fn multiplier(real: impl Into<f64>) -> Result<Multiplier> {
    let real = real.into();
    ensure!(
        real.abs() < f64::from(1 << 30),
        "its quantisation scales give a factor of {real:e}, too large for fixed-point arithmetic"
    );
    Ok(Multiplier::from_real(real))
}

/// The interval to which an operator clamps its real result.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Activation(pub f32, pub f32);

impl Activation {
    pub const NONE: Self = Self(f32::NEG_INFINITY, f32::INFINITY);
    pub const RELU: Self = Self(0.0, f32::INFINITY);

    /// From the `ActivationFunctionType` in option `slot`.
    pub fn fused(call: &OperatorCall, slot: usize) -> Result<Self> {
        Ok(match call.options.get::<u8>(slot)? {
            0 => Self::NONE,
            1 => Self::RELU,
            2 => Self(-1.0, 1.0),
            3 => Self(0.0, 6.0),
            code => bail!("its fused activation {code} is none of RELU, RELU6 and RELU_N1_TO_1"),
        })
    }

    /// The least and the greatest stored value, in a type of up to 32 bits.
    pub fn bounds(self, element: ElementType, by: Quantization) -> (i32, i32) {
        let limits = Requantize::to(element);
        let stored = |real: f32| {
            let steps = (real / by.scale).round() as i32;
            steps.saturating_add(by.zero_point).clamp(limits.min, limits.max)
        };
        (stored(self.0), stored(self.1))
    }

    /// The last step of a quantised operator: to the type and zero point of its output, clamped.
    pub fn output(self, call: &OperatorCall) -> Result<Requantize> {
        let (element, by) = (call.output_element()?, call.output_quantization()?);
        ensure!(
            matches!(element, ElementType::I8 | ElementType::I16 | ElementType::I32),
            "a quantised operator cannot give {element}"
        );
        let (min, max) = self.bounds(element, by);
        Ok(Requantize { zero_point: by.zero_point, min, max, ..Requantize::to(element) })
    }

    /// Clamps plain numbers, or quantised ones that have the scale of the output already.
    pub fn apply(self, graph: &mut Graph, call: &OperatorCall, x: Value) -> Result<Value> {
        if self == Self::NONE {
            return Ok(x);
        }
        if call.output_info(0)?.is_quantized() && is_narrow(graph, x) {
            let output = self.output(call)?;
            return graph.clamp(x, output.min, output.max);
        }
        graph.clamp(x, self.0, self.1)
    }
}

/// Whether `x` has one of the types in which TFLite quantises activations.
pub(super) fn is_narrow(graph: &Graph, x: Value) -> bool {
    matches!(graph.element(x), ElementType::I8 | ElementType::U8 | ElementType::I16)
}

/// Whether the operator works on real numbers. If none of its tensors has a scale, integers are
/// plain integers; if only some have, asking for the others' is an error.
pub(super) fn is_quantized(graph: &Graph, call: &OperatorCall) -> Result<bool> {
    let mut tensors = call.operator.inputs.iter().flatten().chain(&call.operator.outputs);
    let has_scale = |&tensor: &usize| {
        let info = &call.subgraph.tensors[tensor];
        info.is_quantized() && info.ty.element().is_some_and(|element| element.size() <= 2)
    };
    Ok(is_narrow(graph, call.input(0)?) && tensors.any(has_scale))
}

/// The steps from the zero point to each element of an input, as `i32`.
pub(super) fn centred(graph: &mut Graph, call: &OperatorCall, index: usize) -> Result<Value> {
    let wide = graph.convert(call.input(index)?, ElementType::I32)?;
    match call.input_quantization(index)?.zero_point {
        0 => Ok(wide),
        zero_point => graph.binary_with(BinaryOp::Sub, wide, zero_point),
    }
}

/// Whether the output has the quantisation that TFLite fixes for some operators.
pub(super) fn has_output(call: &OperatorCall, scale: f32, zero_point: i32) -> Result<bool> {
    let by = call.output_quantization()?;
    Ok((by.scale / scale - 1.0).abs() < 0.01 && by.zero_point == zero_point)
}

/// Refuses a model that fails [`has_output`].
pub(super) fn expect_output(call: &OperatorCall, scale: f32, zero_point: i32) -> Result<()> {
    let (info, by) = (call.output_info(0)?, call.output_quantization()?);
    let offset = info.quantization()?.zero_point - by.zero_point;
    ensure!(
        has_output(call, scale, zero_point)?,
        "{info} has scale {} and zero point {}, but this operator always gives {scale} and {}",
        by.scale,
        by.zero_point + offset,
        zero_point + offset
    );
    Ok(())
}
