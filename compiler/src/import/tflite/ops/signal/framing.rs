//! Operators that cut a stream into frames, or join frames, and so remember samples between runs.
//!
//! A frame that is not valid yet holds zeros, or repeats, where samples are missing.

use super::*;

pub fn delay(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let rows = Rows::new(graph, call)?;
    let length = options(call)?.size("delay_length", ANY)?;
    scope.with_memory(graph, call, [Type::new(I16, [rows.count, length])], |graph, [past]| {
        let (stream, past) = extend(graph, past, rows.x)?;
        let delayed = graph.slice_axis(stream, 1, 0, rows.length)?;
        Ok(([past], vec![rows.restore(graph, delayed, &[rows.length])?]))
    })
}

/// Overlapping frames, one for each step of new samples, and whether all of them are complete.
pub fn framer(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let (rows, options) = (Rows::new(graph, call)?, options(call)?);
    let step = options.size("frame_step", 1..=rows.length)?;
    ensure!(
        rows.length.is_multiple_of(step),
        "{} samples do not divide into steps of {step}",
        rows.length
    );
    let is_prefilled = options.flag("prefill");
    let size = options.size("frame_size", if is_prefilled { step } else { 1 }..=usize::MAX)?;
    // Without zeros to fill it, the first frame waits for whole steps of real samples.
    let kept = if is_prefilled { size } else { size.next_multiple_of(step) } - step;
    let wanted = if is_prefilled { 0 } else { kept };
    let types = [Type::new(I16, [rows.count, kept]), Type::new(I32, [])];
    scope.with_memory(graph, call, types, |graph, [past, seen]| {
        let (stream, past) = extend(graph, past, rows.x)?;
        let dims = [rows.length / step, size];
        let (frame, sample) = (graph.iota(I32, &dims, 0)?, graph.iota(I32, &dims, 1)?);
        let [frames, is_valid, seen] =
            graph.formulas([stream, frame, sample, seen], |[stream, frame, sample, seen]| {
                [
                    stream.gather(frame * step + sample, 1),
                    !seen.lt(wanted),
                    (seen + rows.length).min(wanted),
                ]
            })?;
        Ok(([past, seen], vec![rows.restore(graph, frames, &dims)?, is_valid]))
    })
}

/// `past` followed by `new`, and as much of the end of that as `past` was long.
fn extend(graph: &mut Graph, past: Value, new: Value) -> Result<(Value, Value)> {
    let stream = graph.concatenate(&[past, new], 1)?;
    Ok((stream, graph.slice_axis(stream, 1, graph.dims(new)[1], graph.dims(past)[1])?))
}

/// The latest frames side by side, and whether this run is one of those, `stacker_step` apart, that
/// give them. The first frame stands in for its own left context.
pub fn stacker(graph: &mut Graph, call: &OperatorCall, scope: &mut Scope) -> Result<Vec<Value>> {
    let ((x, channels), options) = (vector(graph, call, 0, I16)?, options(call)?);
    options.size("num_channels", channels..=channels)?;
    let right = options.size("stacker_right_context", ANY)?;
    let frames = options.size("stacker_left_context", ANY)? + 1 + right;
    let step = options.size("stacker_step", 1..=frames)?;
    let types = [Type::new(I16, [frames, channels]), Type::new(I32, [])];
    // `due` counts the runs until the next valid one, and is 0 only before the first run.
    scope.with_memory(graph, call, types, |graph, [stack, due]| {
        let x = graph.reshape(x, &[1, channels])?;
        let shifted = graph.shift_in(stack, x, 0)?;
        let [stack, due, is_valid] = graph.formulas([x, shifted, due], |[x, shifted, due]| {
            let has_started = due.gt(0);
            let waiting = has_started.select(due - 1, right);
            [has_started.select(shifted, x), waiting.gt(0).select(waiting, step), waiting.lt(1)]
        })?;
        Ok(([stack, due], vec![graph.reshape(stack, &[frames * channels])?, is_valid]))
    })
}

/// Adds each frame to what earlier ones left, and gives its first step of samples.
pub fn overlap_add(
    graph: &mut Graph,
    call: &OperatorCall,
    scope: &mut Scope,
) -> Result<Vec<Value>> {
    let mut rows = Rows::new(graph, call)?;
    let Some(frames @ 1..) = rows.leading.pop() else {
        bail!("its input must be [.., frames, samples]")
    };
    let (count, size, element) = (rows.count / frames, rows.length, graph.element(rows.x));
    let step = options(call)?.size("frame_step", 1..=size)?;
    let x = graph.reshape(rows.x, &[count, frames, size])?;
    scope.with_memory(
        graph,
        call,
        [Type::new(element, [count, 1, size - step])],
        |graph, [tail]| {
            let samples = graph.fill(element, &[count, frames, step], 0)?;
            let last =
                graph.counted_loop(frames, &[tail, samples], &[x], |body, trip, carried, x| {
                    let frame = body.layer_at(x[0], 1, trip)?;
                    let sum = add_tail(body, frame, carried[0])?;
                    let done = body.slice_axis(sum, 2, 0, step)?;
                    Ok(vec![
                        body.slice_axis(sum, 2, step, size - step)?,
                        body.with_layer_at(carried[1], 1, trip, done)?,
                    ])
                })?;
            Ok(([last[0]], vec![rows.restore(graph, last[1], &[frames * step])?]))
        },
    )
}

/// `frame` with the shorter `tail` added to its start. Integers saturate.
fn add_tail(graph: &mut Graph, frame: Value, tail: Value) -> Result<Value> {
    let mut padding = [PadAxis::default(); 3];
    padding[2].high = graph.dims(frame)[2] - graph.dims(tail)[2];
    let tail = graph.pad(tail, &padding, 0)?;
    graph.formula([frame, tail], |[frame, tail]| match frame.element() {
        I16 => (frame.to(I32) + tail.to(I32)).saturate(I16),
        _ => frame + tail,
    })
}
