//! From a general loop towards one that runs a known number of times over nothing but its data.

use super::{
    Rewriter,
    nested::{Control, Role},
    rehearsal::rehearse,
};
use crate::{error::error, induction::Trips, ir::*, wording::thousands};

fn as_loop(r: &Rewriter, value: Value) -> Option<(Loop, Control)> {
    match r.op(value) {
        Op::Loop(spec) => Some((spec.clone(), Control::of(r, value)?)),
        _ => None,
    }
}

/// A loop of no trips → its initial values, and a counted loop of one → its body.
pub(super) fn short_loop(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let (spec, call) = as_loop(r, value)?;
    match (spec.limit, spec.condition) {
        (0, _) => Some(call.arguments[..spec.carried].to_vec()),
        (1, None) => {
            let trip = r.constant(Tensor::zero(ElementType::I32))?;
            r.inline(&spec.body, &[&[trip], &call.arguments[..]].concat())
        }
        _ => None,
    }
}

/// A carried value that the body hands back, or sets to the constant that it starts as → captured.
pub(super) fn unchanged_carried(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let (Loop { body, carried, .. }, mut call) = as_loop(r, value)?;
    for (at, &next) in body.results.iter().enumerate() {
        let is_reset = body.is_constant(next) && body.op(next) == r.op(call.arguments[at]);
        if next == body.parameters()[at + 1] || is_reset || body.dims(next).contains(&0) {
            call.roles[at] = Role::Captured;
        }
    }
    call.roles[..carried].contains(&Role::Captured).then(|| call.emit(r))?
}

/// A counter in a counted loop → arithmetic on the trip's number, and a constant afterwards.
pub(super) fn counters_from_trip(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let (spec, mut call) = as_loop(r, value).filter(|(spec, _)| spec.condition.is_none())?;
    let mut last_values = Vec::new();
    let induction = r.induction(&spec, &call.arguments);
    for at in 0..spec.carried {
        if let Some(counter) = induction.counter(at)
            && let Some(start) = counter.start.as_point()
        {
            let step = counter.step;
            call.roles[at] = Role::Counter { start, step };
            last_values.push((at, start + step * spec.limit as i128));
        }
    }
    let mut results = (!last_values.is_empty()).then(|| call.emit(r))??;
    for (at, last) in last_values {
        results[at] = r.fill(&r.ty(results[at]).clone(), last)?;
    }
    Some(results)
}

/// A loop whose condition depends only on constants and counters → a counted one. One that also
/// tests data → the same, with the least limit that its counters prove.
pub(super) fn count_trips(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let (spec, call) = as_loop(r, value)?;
    let (operands, most) = (call.arguments.clone(), spec.limit.min(Loop::MOST_TRIPS) as i128);
    let counted = |limit| Loop { limit, condition: None, ..spec.clone() };
    let tighter = match r.induction(&spec, &operands).trips() {
        Some(Trips { at_most, is_exact: true }) if at_most > most && !spec.has_limit() => {
            let error = error!(
                "the loop runs {at_most} times, and the limit is {}",
                thousands(Loop::MOST_TRIPS)
            );
            return r
                .refuse(error.help("take fewer steps in a run, and run the model several times"));
        }
        Some(Trips { at_most, is_exact: true }) => counted(at_most.min(most) as usize),
        Some(Trips { at_most, .. }) if at_most <= most && at_most != spec.limit as i128 => {
            Loop { limit: at_most as usize, ..spec }
        }
        _ => counted(rehearse(r, &spec, call)?),
    };
    r.emit_all(Op::Loop(tighter), &operands)
}
