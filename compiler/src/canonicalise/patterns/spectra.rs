//! A spectrum takes in what comes before its first pass and after its last.

use std::ops::Range;

use super::{
    Rewriter,
    algebra::as_binary,
    movement::whole,
    reshapes::{beneath_reshapes, reshaped},
};
use crate::{
    ir::{BinaryOp::*, *},
    list::IntoList,
};

/// Elementwise steps between a spectrum and the reader of only some of its bins.
const MOST_STEPS: usize = 6;

fn as_spectrum(r: &Rewriter, value: Value) -> Option<(Spectrum, Value)> {
    let Op::Composite(layer) = r.op(value) else { return None };
    match &**layer {
        Composite::Spectrum(spectrum) => Some((spectrum.clone(), r.operands(value)[0])),
        _ => None,
    }
}

/// `spectrum` of `x`, in the place of `original`, with its elements in the shape of `like`.
fn replace(
    r: &mut Rewriter,
    original: Value,
    spectrum: Spectrum,
    x: Value,
    like: Value,
) -> Option<Value> {
    let bins = r.emit_for(original, spectrum.into(), &[x])?;
    r.reshape_like(bins, like)
}

/// What lies beneath `value`'s reshape, if it has any, where nothing else reads either. `value`
/// itself may have so many `readers`.
fn owned(r: &Rewriter, value: Value, readers: u32) -> Option<Value> {
    r.has_readers(value, readers).then_some(())?;
    reshaped(r, value).map_or(Some(value), |x| r.has_one_reader(x).then_some(x))
}

/// The spectrum of frames, of a product with a constant window, or of a signal with zeros after it
/// → one that reads the signal itself. A second factor is multiplied into the window, which rounds.
pub(super) fn into_first_pass(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (mut spectrum, frames) = as_spectrum(r, value)?;
    let (size, source) = (spectrum.size, beneath_reshapes(r, frames));
    (r.dims(frames).last() == Some(&size) && r.dims(source).last() == Some(&size)).then_some(())?;
    let mut x = *r.operands(source).first()?;
    match r.op(source) {
        Op::Composite(layer) => {
            let Composite::Frames(frames) = &**layer else { return None };
            spectrum.hop = frames.hop;
        }
        Op::Pad(axes) => {
            let (last, others) = axes.split_last()?;
            let is_zero = r.as_scalar(r.operands(source)[1])?.float() == 0.0;
            let only_after = (last.low, last.interior) == (0, 0)
                && others.iter().all(|axis| *axis == PadAxis::default());
            (is_zero && only_after).then_some(())?;
            (spectrum.size, spectrum.hop) = (size - last.high, size - last.high);
            let kept = spectrum.window.count().min(spectrum.size);
            spectrum.window = spectrum.window.pick(&[kept], 0..kept).ok()?;
        }
        Op::Binary(Mul) => {
            let factors;
            (factors, x) =
                r.split_operands(owned(r, frames, 1)?, |it| r.facts(it).fixed.is_some())?;
            let (count, had_window) = (r.ty(factors).count(), spectrum.window.count() > 0);
            // One number is not worth a table.
            let is_window = r.dims(factors).last() == Some(&size) && count == size;
            let fits = is_window || (had_window && count == 1);
            (fits && r.dims(x) == r.dims(source)).then_some(())?;
            // JAX leaves the formula of a window in the model.
            let factors = r.as_constant(factors).cloned().or_else(|| r.evaluate(factors))?;
            let old = |n| if had_window { spectrum.window.get(n).float() } else { 1.0 };
            let window = (0..size).map(|n| old(n) * factors.get(n % count).float());
            spectrum.window = Tensor::vector(factors.element(), window);
        }
        _ => return None,
    }
    replace(r, value, spectrum, x, value)
}

/// One number times the complex bins of a windowed spectrum → that number in the window, which rounds.
pub(super) fn scale_into_window(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (op @ (Mul | Div), bins, number) = as_binary(r, value)? else { return None };
    let (number, bins) = (r.as_scalar(number)?.float(), owned(r, bins, 1)?);
    let (mut spectrum, x) = as_spectrum(r, bins)?;
    let factor = if op == Mul { number } else { 1.0 / number };
    let has_window = spectrum.window.count() > 0;
    (spectrum.each == Bin::Complex && has_window && (factor as f32).is_normal()).then_some(())?;
    let window = spectrum.window.scalars().map(|it| it.float() * factor);
    spectrum.window = Tensor::vector(r.element(x), window);
    replace(r, bins, spectrum, x, value)
}

/// What `value` is the square of, if nothing else needs it or its square.
fn squared(r: &Rewriter, value: Value) -> Option<Value> {
    let (Mul, a, b) = as_binary(r, owned(r, value, 1)?)? else { return None };
    (a == b).then_some(a)
}

/// The complex tensor of which `value` is the square of one part, and that part's number.
fn squared_part(r: &Rewriter, value: Value) -> Option<(Value, usize)> {
    let part = owned(r, squared(r, value)?, 2)?;
    let (Op::Slice(axes), &[z]) = (r.op(part), r.operands(part)) else { return None };
    let is_part = r.dims(z).last() == Some(&2) && 2 * r.ty(part).count() == r.ty(z).count();
    let last = axes.last().filter(|last| is_part && last.size == 1)?;
    Some((z, last.start))
}

/// `re² + im²` of a spectrum, the root of that, or the square of the root → a spectrum that gives it.
/// The last of these skips two roundings, and a `magnitude` loses its range beyond 10^±19.
pub(super) fn into_last_pass(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (bins, was, each) = match (r.op(value), r.operands(value)) {
        (Op::Unary(UnaryOp::Sqrt), &[x]) => (owned(r, x, 1)?, Bin::Power, Bin::Magnitude),
        (Op::Composite(layer), &[z]) => {
            let axes = [r.rank(z).checked_sub(1)?];
            (**layer == Composite::Magnitude(Magnitude { axes })).then_some(())?;
            (owned(r, z, 1)?, Bin::Complex, Bin::Magnitude)
        }
        (Op::Binary(Mul), &[a, b]) if a == b => (owned(r, a, 2)?, Bin::Magnitude, Bin::Power),
        (Op::Reduce { op: Add, axes }, &[x]) => {
            (r.dims(x).last() == Some(&2) && *axes == [r.rank(x) - 1]).then_some(())?;
            (owned(r, squared(r, x)?, 2)?, Bin::Complex, Bin::Power)
        }
        (Op::Binary(Add), &[a, b]) if r.dims(a) == r.dims(b) => {
            let ((z, first), (other, second)) = (squared_part(r, a)?, squared_part(r, b)?);
            (z == other && first != second).then_some(())?;
            (owned(r, z, 2)?, Bin::Complex, Bin::Power)
        }
        _ => return None,
    };
    let (spectrum, x) = as_spectrum(r, bins).filter(|(spectrum, _)| spectrum.each == was)?;
    replace(r, bins, Spectrum { each, ..spectrum }, x, value)
}

/// The part of `value` that is `kept` along the axis of bins, which has `after` elements behind it,
/// from a spectrum that finishes only those.
fn narrowed(
    r: &mut Rewriter,
    value: Value,
    after: usize,
    kept: &Range<usize>,
    steps: usize,
) -> Option<Value> {
    let axis = r.rank(value).checked_sub(1 + usize::from(after > 1))?;
    let mut dims = r.dims(value).to_vec();
    let bins = std::mem::replace(&mut dims[axis], kept.len());
    let source = owned(r, value, 1)?;
    r.dims(source).ends_with(&r.dims(value)[axis..]).then_some(())?;
    let fewer = if let Some((spectrum, x)) = as_spectrum(r, source) {
        (spectrum.bins == bins && (spectrum.each == Bin::Complex) == (after == 2)).then_some(())?;
        let first_bin = spectrum.first_bin + kept.start;
        r.emit_for(source, Spectrum { first_bin, bins: kept.len(), ..spectrum }.into(), &[x])?
    } else {
        let mut operands = r.operands(source).to_vec();
        let is_chain =
            r.op(source).is_elementwise() && operands[1..].iter().all(|&other| r.rank(other) == 0);
        operands[0] =
            narrowed(r, is_chain.then(|| operands[0])?, after, kept, steps.checked_sub(1)?)?;
        r.reapply(source, &operands)?
    };
    r.reshape(fewer, &dims)
}

/// A slice of a spectrum's bins → a spectrum of only those.
pub(super) fn slice_of_bins(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (Op::Slice(axes), &[x]) = (r.op(value), r.operands(value)) else { return None };
    let mut axes = axes.clone();
    let is_cut = |axis: &usize| axes[*axis].stride == 1 && axes[*axis].size < r.dims(x)[*axis];
    let axis = (0..axes.len()).rev().take(2).find(is_cut)?;
    let after = match r.dims(x)[axis + 1..] {
        [] => 1,
        [2] => 2,
        _ => return None,
    };
    let SliceAxis { start, size, .. } = axes[axis];
    let fewer = narrowed(r, x, after, &(start..start + size), MOST_STEPS)?;
    axes[axis] = whole(size);
    r.emit(Op::Slice(axes), &[fewer])
}

/// A dense layer whose weights are zero for the first or last bins of a spectrum → one on the rest.
pub(super) fn unread_bins(r: &mut Rewriter, value: Value) -> Option<Value> {
    let (Op::Conv(Conv { groups: 1, .. }), &[x, filter, bias]) = (r.op(value), r.operands(value))
    else {
        return None;
    };
    let sources = std::iter::successors(Some(x), |&it| r.operands(it).first().copied());
    sources.take(2 * MOST_STEPS).find(|&it| as_spectrum(r, it).is_some())?;
    let (weights, mut axes) = (
        r.as_constant(filter)?,
        r.dims(filter).iter().map(|&size| whole(size)).into_list::<Vec<_>>(),
    );
    let bins = axes[3].size;
    let is_read =
        |&bin: &usize| (bin..weights.count()).step_by(bins).any(|n| weights.get(n).float() != 0.0);
    let kept = (0..bins).find(is_read)?..(0..bins).rfind(is_read)? + 1;
    (kept.len() < bins).then_some(())?;
    axes[3] = SliceAxis { start: kept.start, size: kept.len(), stride: 1 };
    let fewer = narrowed(r, x, 1, &kept, MOST_STEPS)?;
    let filter = r.emit(Op::Slice(axes), &[filter])?;
    r.reapply(value, &[fewer, filter, bias])
}
