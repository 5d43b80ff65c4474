//! `RFFT2D`, and what operators do to complex tensors, which have a last axis of 2 here.

use super::prelude::*;
use crate::list::MapEach;

type Single = fn(&mut Graph, &OperatorCall) -> Result<Value>;

/// How an operator comes to work on complex tensors.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Its usual lowering serves.
    Same,
    /// Its usual lowering runs on the real parts, and again on the imaginary ones.
    Linear,
    Own(Single),
}

/// Nothing, if the operator takes no complex tensors in LiteRT.
pub fn rule(name: &str) -> Option<Rule> {
    use Rule::*;
    Some(match name {
        "COMPLEX_ABS" | "IMAG" | "REAL" | "RFFT2D" | "IF" | "WHILE" => Same,
        "SHAPE" | "RANK" | "RESHAPE" | "EXPAND_DIMS" | "SQUEEZE" | "TRANSPOSE" | "SLICE" => Linear,
        "STRIDED_SLICE" | "TILE" | "BROADCAST_TO" | "FILL" | "MIRROR_PAD" => Linear,
        "SELECT" | "SELECT_V2" => Linear,
        "CAST" => Own(cast),
        "MUL" => Own(|graph, call| graph.complex_product(call.input(0)?, call.input(1)?)),
        _ => return None,
    })
}

/// The output of an operator whose rule is [`Rule::Linear`].
pub fn on_parts(graph: &mut Graph, call: &mut OperatorCall, usual: Single) -> Result<Value> {
    let whole = call.values.clone();
    let [re, im] = [0, 1].map_each(|part| {
        for (index, &value) in whole.iter().enumerate() {
            if let Some(z) = value
                && call.input_info(index)?.ty.is_complex()
            {
                call.values[index] = Some(graph.complex_part(z, part)?);
            }
        }
        usual(graph, call)
    });
    call.values = whole;
    if call.output_info(0)?.ty.is_complex() { graph.rejoin(re?, im?) } else { re }
}

/// To a real type, the imaginary part is dropped.
fn cast(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, to) = (call.input(0)?, call.output_element()?);
    let (takes, gives) =
        (call.input_info(0)?.ty.is_complex(), call.output_info(0)?.ty.is_complex());
    let x = if gives { x } else { graph.complex_part(x, 0)? };
    let x = graph.convert(x, to)?;
    if takes { Ok(x) } else { graph.complex_from_real(x) }
}

/// The last two axes are each cut or padded with zeros to their length.
pub fn rfft2d(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let (&[height, width], &[.., rows, _]) = (&call.sizes(graph, 1)?[..], graph.dims(x)) else {
        bail!("it takes a tensor of at least two dimensions, and two lengths")
    };
    let down = graph.rank(x) - 2;
    // Rows of zeros need no transform.
    let x = graph.resize_axis(x, down, rows.min(height))?;
    let across = graph.transform(Transform::Rfft, x, down + 1, width)?;
    graph.transform(Transform::Fft, across, down, height)
}
