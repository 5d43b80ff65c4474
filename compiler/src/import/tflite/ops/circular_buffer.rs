//! CIRCULAR_BUFFER: the latest frames, for a convolution over time to read.
//!
//! A stride in time is a period: on all but the last run of each period, the run ends here.

use super::prelude::*;
use crate::import::tflite::{flexbuffer::CustomOptions, variables::Key};

pub fn circular_buffer(
    graph: &mut Graph,
    call: &OperatorCall,
    scope: &mut Scope,
) -> Result<Vec<Value>> {
    let (frame, output) = (call.input(0)?, call.output_info(0)?);
    let dims = output.dims()?;
    let &[1, slots @ (1..), width, depth] = &dims[..] else {
        bail!("its output must be [1, frames, width, depth], not {dims:?}")
    };
    ensure!(
        graph.dims(frame) == [1, 1, width, depth],
        "{} is not one frame of {dims:?}",
        graph.ty(frame)
    );
    // Slot 0 counts the runs.
    let key = Key::Private { subgraph: scope.index, tensor: output.index, slot: 1 };
    let variables = &mut scope.lowering.variables;
    let frames = variables.read(graph, key, &|| output.blank(&dims))?;
    let frames = graph.shift_in(frames, frame, 1)?;
    variables.write(graph, key, frames)?;
    let period = period(call, slots)?;
    if period > 1 {
        let is_due = scope.with_memory(graph, call, [Type::new(I32, [])], |graph, runs| {
            let [runs, is_due] = graph.formulas(runs, |[runs]| {
                let runs = runs.lt(period - 1).select(runs + 1, 0);
                [runs, runs.lt(1)]
            })?;
            Ok(([runs], is_due))
        })?;
        scope.lowering.variables.checkpoint(graph, is_due)?;
    }
    Ok(vec![frames])
}

fn period(call: &OperatorCall, slots: usize) -> Result<usize> {
    let options = CustomOptions::parse(call.operator.custom_options)?;
    match options.get("cycles_max") {
        Some(1.0..) => options.size("cycles_max", 1..=usize::MAX),
        // Files older than the option rely on TFLite Micro's default, which goes by the length.
        _ if matches!(slots, 5 | 13 | 25) => Ok(1),
        _ => Ok(2),
    }
}
