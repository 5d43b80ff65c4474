//! Tables of indices that are only addressing: frames of a signal, and padding taken from its ends.

use super::{Rewriter, movement::whole, reshapes::beneath_reshapes};
use crate::{ir::*, list::IntoList};

/// A signal and the padding at each of its ends.
const MOST_RUNS: usize = 3;

/// Below this many indices, their table is no larger than the code for a few runs.
const LEAST_INDICES: usize = 64;

/// The source and axis of a gather, and its indices if they are known and within range.
fn known_gather(r: &mut Rewriter, value: Value) -> Option<(Value, usize, Vec<usize>)> {
    let (&Op::Gather { axis, batch: 0 }, &[x, indices]) = (r.op(value), r.operands(value)) else {
        return None;
    };
    r.facts(indices).fixed?;
    let spare = *r.spare_bytes();
    let indices = r.as_constant(indices).cloned().or_else(|| r.evaluate(indices))?;
    // The table is not kept.
    *r.spare_bytes() = spare;
    let mut cells = Vec::with_capacity(indices.count());
    for index in indices.ints() {
        cells.push(usize::try_from(index).ok().filter(|&cell| cell < r.dims(x)[axis])?);
    }
    Some((x, axis, cells))
}

/// How many of `cells` go by `step` from the first.
fn run_length(cells: &[usize], step: isize) -> usize {
    1 + cells.windows(2).take_while(|pair| pair[0].wrapping_add_signed(step) == pair[1]).count()
}

/// A gather of runs of neighbours that start evenly apart → `frames`.
pub(super) fn raise_frames(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (x, axis, cells) = known_gather(r, value)?;
    let (start, size) = (cells[0], run_length(&cells, 1));
    let hop = cells.get(size)?.checked_sub(start).filter(|&hop| hop > 0 && size > 1)?;
    let is_framing = (0..cells.len()).all(|n| cells[n] == start + n / size * hop + n % size);
    (is_framing && cells.len().is_multiple_of(size)).then_some(())?;

    let (outer, inner) = r.dims(x).split_at(axis);
    let (outer, cell): (usize, usize) = (outer.iter().product(), inner[1..].iter().product());
    let signals = r.reshape(x, &[outer, r.ty(x).count() / outer])?;
    let spanned = cells[cells.len() - 1] + 1 - start;
    let mut span = SliceAxis { start: start * cell, size: spanned * cell, stride: 1 };
    // Samples that fill no frame need no slice to drop them.
    if start == 0 && r.dims(x)[axis] - spanned < hop {
        span = whole(r.dims(signals)[1]);
    }
    let signals = r.emit(Op::Slice(vec![whole(outer), span]), &[signals])?;
    let frames = r.emit(Frames { size: size * cell, hop: hop * cell }.into(), &[signals])?;
    r.reshape_like(frames, value)
}

/// Whether `value` holds the identity matrix of this `size`, or the formula of JAX's `eye`.
fn is_identity(r: &Rewriter, value: Value, size: usize) -> bool {
    if let Some(matrix) = r.as_constant(value) {
        return (0..size * size).all(|n| matrix.get(n).float() == f64::from(n % (size + 1) == 0));
    }
    let flags = beneath_reshapes(r, value);
    let (Op::Convert(_), &[flags]) = (r.op(flags), r.operands(flags)) else { return false };
    let flags = beneath_reshapes(r, flags);
    let (Op::Binary(BinaryOp::Eq), &[a, b]) = (r.op(flags), r.operands(flags)) else {
        return false;
    };
    let counts = |it| {
        matches!(r.op(it), Op::Iota { .. }) && r.dims(it) == [size; 2] && r.element(it).size() >= 4
    };
    counts(a) && counts(b) && r.op(a) != r.op(b)
}

/// A convolution along one channel, where filter `n` picks tap `n` → `frames`. It drops the
/// products with zero, which would spread an infinite sample over its frame as NaN.
pub(super) fn raise_patches(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (&Op::Conv(Conv { window, .. }), &[x, filter, bias]) = (r.op(value), r.operands(value))
    else {
        return None;
    };
    let (samples, along) = match (r.dims(x), window) {
        (&[_, samples, 1, 1], [along, other]) | (&[_, _, samples, 1], [other, along])
            if other == WindowAxis::UNIT && along.size > 1 =>
        {
            (samples, along)
        }
        _ => return None,
    };
    let WindowAxis { size, stride: hop, dilation: 1, low, high } = along else { return None };
    let is_plain = r.element(x).is_float() && r.as_constant(bias)?.splat()?.float() == 0.0;
    (is_plain && r.dims(filter)[0] == size && is_identity(r, filter, size)).then_some(())?;
    let signals = r.reshape(x, &[r.ty(x).count().checked_div(samples)?, samples])?;
    let zero = r.constant(Tensor::scalar(r.element(x), 0))?;
    let padding = vec![PadAxis::default(), PadAxis { low, high, interior: 0 }];
    let signals = r.emit(Op::Pad(padding), &[signals, zero])?;
    let frames = r.emit(Frames { size, hop }.into(), &[signals])?;
    r.reshape_like(frames, value)
}

/// A long gather of up to three runs, each forward, backward or in place → a concatenation.
pub(super) fn gather_into_runs(r: &mut Rewriter, value: Value) -> Option<Value> {
    let &indices = r.operands(value).get(1).filter(|&&it| r.is_constant(it))?;
    (r.ty(indices).count() >= LEAST_INDICES).then_some(())?;
    let (x, axis, cells) = known_gather(r, value)?;
    let (mut runs, mut rest) = (Vec::new(), &cells[..]);
    while let [first, others @ ..] = rest {
        let step = others.first().map(|&next| next as isize - *first as isize);
        let step = step.filter(|step| step.abs() <= 1).unwrap_or(1);
        let mut count = run_length(rest, step);
        // Padding leaves the signal's first cell to the signal, so that this is one whole part.
        if step != 1 && rest.get(count) == Some(&(rest[count - 1] + 1)) {
            count -= 1;
        }
        (runs.len() < MOST_RUNS).then_some(())?;
        runs.push((*first, step, count));
        rest = &rest[count..];
    }
    let mut parts = Vec::new();
    for (first, step, count) in runs {
        let mut dims = r.dims(x).to_vec();
        let mut axes: Vec<_> = dims.iter().map(|&size| whole(size)).into_list();
        let start = if step < 0 { first + 1 - count } else { first };
        axes[axis] = SliceAxis { start, size: if step == 0 { 1 } else { count }, stride: 1 };
        dims[axis] = count;
        let part = r.emit(Op::Slice(axes), &[x])?;
        parts.push(match step {
            -1 => r.emit(Op::Reverse(vec![axis]), &[part])?,
            _ => r.broadcast(part, &dims)?,
        });
    }
    let joined = r.emit(Op::Concatenate(axis), &parts)?;
    r.reshape_like(joined, value)
}
