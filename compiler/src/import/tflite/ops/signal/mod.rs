//! TFLite Micro's `Signal*` operators, from which audio front ends are built.

pub mod filter_bank;
pub mod framing;
pub mod levels;
pub mod spectrum;

use super::prelude::*;
use crate::import::tflite::flexbuffer::CustomOptions;

/// The range of an option that any count fits.
const ANY: std::ops::RangeInclusive<usize> = 0..=usize::MAX;

fn options<'a>(call: &OperatorCall<'a>) -> Result<CustomOptions<'a>> {
    CustomOptions::parse(call.operator.custom_options)
}

/// Input `index` and its length, if it is a vector of `element`.
fn vector(
    graph: &Graph,
    call: &OperatorCall,
    index: usize,
    element: ElementType,
) -> Result<(Value, usize)> {
    let x = call.input(index)?;
    match *graph.dims(x) {
        [length @ (1..)] if graph.element(x) == element => Ok((x, length)),
        _ => bail!("its input {index} must be a vector of {element}, not {}", graph.ty(x)),
    }
}

/// The first input, taken as independent signals along its last axis.
struct Rows {
    /// `[count, length]`
    x: Value,
    count: usize,
    length: usize,
    /// The dimensions that `count` stands for.
    leading: Vec<usize>,
}

impl Rows {
    fn new(graph: &mut Graph, call: &OperatorCall) -> Result<Self> {
        let x = call.input(0)?;
        let mut leading = graph.dims(x).to_vec();
        let Some(length @ 1..) = leading.pop() else {
            bail!("its input, {}, has no samples", graph.ty(x))
        };
        let count = leading.iter().product();
        Ok(Self { x: graph.reshape(x, &[count, length])?, count, length, leading })
    }

    /// `y` with the input's leading dimensions, then `trailing`.
    fn restore(&self, graph: &mut Graph, y: Value, trailing: &[usize]) -> Result<Value> {
        graph.reshape(y, &[&self.leading, trailing].concat())
    }
}
