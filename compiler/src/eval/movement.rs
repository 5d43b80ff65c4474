//! Operations that move elements without computing on them.

use super::scalar;
use crate::{Result, ir::*, list::IntoList};

/// For each element of a tensor of shape `dims`, in order: `Σ offset(axis, position along it)`.
pub(super) fn indices(dims: &[usize], offset: impl Fn(usize, usize) -> usize) -> Vec<usize> {
    if dims.contains(&0) {
        return Vec::new();
    }
    let mut indices = vec![0];
    for (axis, &size) in dims.iter().enumerate() {
        let offsets: Vec<_> = (0..size).map(|position| offset(axis, position)).into_list();
        let mut deeper = Vec::with_capacity(indices.len() * size);
        for base in indices {
            for offset in &offsets {
                deeper.push(base + offset);
            }
        }
        indices = deeper;
    }
    indices
}

/// The flat indices that walk `axes` of a tensor of shape `dims`, with its other axes at 0.
pub(super) fn along(dims: &[usize], axes: &[usize]) -> Vec<usize> {
    let steps = strides(dims);
    let sizes: Vec<_> = axes.iter().map(|&axis| dims[axis]).into_list();
    indices(&sizes, |number, position| position * steps[axes[number]])
}

/// Where each element of a broadcast to `to` comes from.
pub(super) fn broadcast_indices(from: &[usize], to: &[usize]) -> Vec<usize> {
    let steps = strides(from);
    indices(to, |axis, position| match (axis + from.len()).checked_sub(to.len()) {
        Some(axis) if from[axis] != 1 => position * steps[axis],
        _ => 0,
    })
}

pub(super) fn rearrange(op: &Op, operands: &[Tensor], ty: &Type) -> Result<Tensor> {
    let dims = ty.dims();
    if let Op::Iota { axis: counted, .. } = *op {
        return Tensor::new(
            ty.element,
            dims,
            indices(dims, |axis, position| if axis == counted { position } else { 0 }),
        );
    }
    let x = &operands[0];
    let steps = strides(x.dims());
    let sources = match op {
        Op::Reshape(_) => return x.reshape(dims),
        Op::Transpose(permutation) => along(x.dims(), permutation),
        Op::Broadcast(_) => broadcast_indices(x.dims(), dims),
        Op::Slice(axes) => indices(dims, |axis, position| {
            (axes[axis].start + position * axes[axis].stride) * steps[axis]
        }),
        Op::Reverse(axes) => indices(dims, |axis, position| {
            steps[axis] * if axes.contains(&axis) { dims[axis] - 1 - position } else { position }
        }),
        Op::DynamicSlice(sizes) => block(x.dims(), sizes, &operands[1..]),
        &Op::Gather { axis, batch } => gather(x.dims(), &operands[1], axis, batch),
        Op::Pad(axes) => {
            let steps = strides(dims);
            let cells = indices(x.dims(), |axis, position| {
                (axes[axis].low + position + position * axes[axis].interior) * steps[axis]
            });
            return overwrite(&Tensor::filled(ty.element, dims, operands[1].get(0))?, &cells, x);
        }
        Op::DynamicUpdateSlice => {
            return overwrite(x, &block(dims, operands[1].dims(), &operands[2..]), &operands[1]);
        }
        &Op::Concatenate(axis) => return concatenate(operands, axis, ty),
        &Op::Scatter(combine) => return scatter(combine, x, &operands[1], &operands[2]),
        _ => unreachable!("{} does not move elements", op.name()),
    };
    x.pick(dims, sources)
}

/// The cells of a block whose `starts` are clamped to fit.
fn block(dims: &[usize], sizes: &[usize], starts: &[Tensor]) -> Vec<usize> {
    let steps = strides(dims);
    indices(sizes, |axis, position| {
        let start = starts[axis].get(0).int().clamp(0, (dims[axis] - sizes[axis]) as i128);
        (start as usize + position) * steps[axis]
    })
}

fn gather(dims: &[usize], picks: &Tensor, axis: usize, batch: usize) -> Vec<usize> {
    let count = |dims: &[usize]| dims.iter().product::<usize>();
    let (inner, per_batch) = (count(&dims[axis + 1..]), count(&picks.dims()[batch..]));
    let mut sources = Vec::new();
    for outer in 0..count(&dims[..axis]) {
        let first_pick = outer / count(&dims[batch..axis]) * per_batch;
        for pick in first_pick..first_pick + per_batch {
            let row = outer * dims[axis]
                + picks.get(pick).int().clamp(0, dims[axis] as i128 - 1) as usize;
            sources.extend(row * inner..(row + 1) * inner);
        }
    }
    sources
}

/// `base`, with each of `cells` replaced by the matching element of `update`.
fn overwrite(base: &Tensor, cells: &[usize], update: &Tensor) -> Result<Tensor> {
    let (size, mut bytes) = (base.element().size(), base.bytes().to_vec());
    for (cell, element) in cells.iter().zip(update.bytes().chunks_exact(size)) {
        bytes[cell * size..][..size].copy_from_slice(element);
    }
    Tensor::from_bytes(base.element(), base.dims(), &bytes)
}

fn concatenate(parts: &[Tensor], axis: usize, ty: &Type) -> Result<Tensor> {
    let runs: usize = ty.dims()[..axis].iter().product();
    let mut bytes = Vec::with_capacity(ty.bytes());
    for run in 0..runs {
        for part in parts {
            let length = part.bytes().len() / runs;
            bytes.extend_from_slice(&part.bytes()[run * length..][..length]);
        }
    }
    Tensor::from_bytes(ty.element, ty.dims(), &bytes)
}

fn scatter(
    combine: Option<BinaryOp>,
    x: &Tensor,
    rows: &Tensor,
    updates: &Tensor,
) -> Result<Tensor> {
    let length: usize = x.dims()[1..].iter().product();
    let mut cells: Vec<_> = x.scalars().into_list();
    for (number, row) in rows.scalars().enumerate() {
        let Some(row) = usize::try_from(row.int()).ok().filter(|&row| row < x.dims()[0]) else {
            continue;
        };
        for (column, cell) in cells[row * length..][..length].iter_mut().enumerate() {
            let update = updates.get(number * length + column);
            *cell = combine.map_or(update, |op| scalar::binary(op, *cell, update, x.element()));
        }
    }
    Tensor::new(x.element(), x.dims(), cells)
}
