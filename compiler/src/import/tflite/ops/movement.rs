//! Operators that join, pad, repeat or reorder stored values.

use super::{prelude::*, shape::resolve_axes};
use crate::list::IntoList;

pub fn concatenation(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let axis = resolve_axis(call.options.get::<i32>(0)?, graph.rank(call.input(0)?))?;
    let parts = (0..call.values.len()).map(|index| on_output_scale(graph, call, index));
    let parts: Vec<_> = parts.into_list::<Result<_>>()?;
    let y = graph.concatenate(&parts, axis)?;
    Activation::fused(call, 1)?.apply(graph, call, y)
}

/// An input with the quantisation of the output. They differ in legacy `u8` models.
fn on_output_scale(graph: &mut Graph, call: &OperatorCall, index: usize) -> Result<Value> {
    let x = call.input(index)?;
    if !is_narrow(graph, x)
        || !call.input_info(index)?.is_quantized()
        || !call.output_info(0)?.is_quantized()
    {
        return Ok(x);
    }
    let (input, output) = (call.input_quantization(index)?, call.output_quantization()?);
    if input == output {
        return Ok(x);
    }
    // Floats round the values as the file has them, not as they are recentred.
    let offset = if call.is_recentred { 128 } else { 0 };
    let scale = input.scale * (1.0 / output.scale);
    let bias = -(input.zero_point + offset) as f32 * scale;
    lookup::tabulated(graph, x, &|graph, x| {
        graph.formula([x], |[x]| {
            let steps = ((x.to(F32) + offset) * scale + bias).unary(UnaryOp::Round);
            (steps + output.zero_point).to(x.element())
        })
    })
}

pub fn pack(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let axis = resolve_axis(call.options.get::<i32>(1)?, graph.rank(call.input(0)?) + 1)?;
    let layers = call.inputs()?.into_iter().map(|x| graph.insert_unit_dims(x, &[axis]));
    let layers: Vec<_> = layers.into_list::<Result<_>>()?;
    graph.concatenate(&layers, axis)
}

pub fn pad(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let margins = call.margins(graph, 1, graph.rank(x))?;
    let value = match call.optional_input(2) {
        Some(value) => graph.reshape(value, &[])?,
        None => real_zero(graph, call)?,
    };
    pad_with(graph, x, &margins, value)
}

/// Adds cells of `value` before and after each axis.
pub fn pad_with(
    graph: &mut Graph,
    x: Value,
    margins: &[[usize; 2]],
    value: Value,
) -> Result<Value> {
    if margins.iter().all(|&margin| margin == [0, 0]) {
        return Ok(x);
    }
    let axes = margins.iter().map(|&[low, high]| PadAxis { low, high, interior: 0 });
    graph.add(Op::Pad(axes.into_list()), &[x, value])
}

/// The stored value that stands for zero in the output.
pub fn real_zero(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let is_quantized = call.output_info(0)?.is_quantized();
    let zero = if is_quantized { call.output_quantization()?.zero_point } else { 0 };
    Ok(graph.scalar(call.output_element()?, zero))
}

pub fn mirror_pad(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let mut x = call.input(0)?;
    let border = match call.options.get::<u8>(0)? {
        0 => Border::Reflect,
        1 => Border::Symmetric,
        mode => bail!("its mode {mode} is neither REFLECT nor SYMMETRIC"),
    };
    for (axis, margin) in call.margins(graph, 1, graph.rank(x))?.into_iter().enumerate() {
        let size = graph.dims(x)[axis];
        ensure!(
            margin[0].max(margin[1]) <= size,
            "margins of {margin:?} are wider than the {size} cells that they mirror"
        );
        x = graph.pad_from_inside(x, axis, margin, border)?;
    }
    Ok(x)
}

pub fn transpose(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let axes = call.ints(graph, 1)?.into_iter().map(|axis| resolve_axis(axis, graph.rank(x)));
    graph.transpose(x, &axes.into_list::<Result<Vec<_>>>()?)
}

pub fn reverse(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    graph.add(Op::Reverse(resolve_axes(call.ints(graph, 1)?, graph.rank(x))?), &[x])
}

pub fn tile(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.tile(call.input(0)?, &call.sizes(graph, 1)?)
}

pub fn broadcast_to(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.broadcast(call.input(0)?, &call.sizes(graph, 1)?)
}

pub fn fill(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let value = graph.reshape(call.input(1)?, &[])?;
    graph.broadcast(value, &call.sizes(graph, 0)?)
}

pub fn zeros_like(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (dims, zero) = (graph.dims(call.input(0)?).to_vec(), real_zero(graph, call)?);
    graph.broadcast(zero, &dims)
}

pub fn space_to_depth(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.space_to_depth(call.input(0)?, call.positive_option(0, "block size", 0)?)
}

pub fn depth_to_space(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    graph.depth_to_space(call.input(0)?, call.positive_option(0, "block size", 0)?)
}
