//! Constants, and operations that rearrange elements. A dynamic form takes as operands what the
//! static one has as attributes, and both are known once the inputs' shapes are.

use std::collections::hash_map::Entry;

use crate::{
    Result,
    error::{bail, ensure, error},
    import::stablehlo::{
        call::{OperatorCall, sizes},
        literal,
    },
    ir::{BinaryOp, ElementType, Graph, Op, PadAxis, SliceAxis, Value},
    list::{IntoList, MapEach},
};

pub(super) fn constant(call: &mut OperatorCall) -> Result<Value> {
    let attribute = call.attribute(&["value", ""]).ok_or_else(|| error!("it has no value"))?;
    let (tensor, ty) = match call.lowerer.constants.entry(call.operation.index) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(slot) => slot.insert(literal::tensor(call.lowerer.module, attribute)?),
    };
    let value = call.graph.constant(tensor.clone());
    call.graph.broadcast(value, ty.dims())
}

pub(super) fn iota(call: &mut OperatorCall) -> Result<Value> {
    let (dims, axis) = (call.result_dims(0)?, call.size(&["iota_dimension", "dim"], None)?);
    call.graph.iota(call.result_type()?.element, &dims, axis)
}

pub(super) fn dimension_size(call: &mut OperatorCall) -> Result<Value> {
    let ([x], axis) = (call.operands()?, call.size(&["dimension", "dim"], None)?);
    let Some(&size) = call.graph.dims(x).get(axis) else {
        bail!("{} has no axis {axis}", call.graph.ty(x))
    };
    Ok(call.graph.scalar(ElementType::I32, size))
}

pub(super) fn reshape(call: &mut OperatorCall) -> Result<Value> {
    call.graph.reshape(call.first_operand()?, &call.result_dims(1)?)
}

pub(super) fn transpose(call: &mut OperatorCall) -> Result<Value> {
    let ([x], permutation) = (call.operands()?, call.sizes(&["permutation", "dims"])?);
    call.graph.transpose(x, &permutation)
}

pub(super) fn reverse(call: &mut OperatorCall) -> Result<Value> {
    let axes = call.sizes(&["dimensions", "dims"])?;
    call.graph.add(Op::Reverse(axes), &call.operands)
}

pub(super) fn concatenate(call: &mut OperatorCall) -> Result<Value> {
    call.graph.concatenate(&call.operands, call.size(&["dimension", "dim"], None)?)
}

pub(super) fn broadcast_in_dim(call: &mut OperatorCall) -> Result<Value> {
    let (x, dims) = (call.first_operand()?, call.result_dims(1)?);
    let rank = dims.len().saturating_sub(call.operation.gives_complex().into());
    let positions = call.and_parts(call.axes(&["broadcast_dimensions", "dims"], rank)?, rank);
    let placed = place_axes(call.graph, x, &positions, dims.len())?;
    call.graph.broadcast(placed, &dims)
}

/// Moves each axis of `x` to its position, below `rank`. The other axes have size 1.
pub(super) fn place_axes(
    graph: &mut Graph,
    x: Value,
    positions: &[usize],
    rank: usize,
) -> Result<Value> {
    ensure!(
        positions.len() == graph.rank(x),
        "{positions:?} does not place each axis of {}",
        graph.ty(x)
    );
    if positions.is_empty() {
        return Ok(x);
    }
    let mut dims = vec![1; rank];
    positions.iter().zip(graph.dims(x)).for_each(|(&position, &size)| dims[position] = size);
    let mut order = Vec::from_iter(0..positions.len());
    order.sort_by_key(|&axis| positions[axis]);
    let ordered = graph.transpose(x, &order)?;
    graph.reshape(ordered, &dims)
}

pub(super) fn slice(call: &mut OperatorCall) -> Result<Value> {
    let [x] = call.operands()?;
    let (starts, limits) = (call.sizes(&["start_indices"])?, call.sizes(&["limit_indices"])?);
    let strides = call.steps(&["strides"], starts.len())?;
    strided(call.graph, x, &starts, &limits, &strides)
}

fn strided(
    graph: &mut Graph,
    x: Value,
    starts: &[usize],
    limits: &[usize],
    strides: &[usize],
) -> Result<Value> {
    let dims = graph.dims(x);
    let fits = |n: usize| starts[n] <= limits[n] && limits[n] <= dims[n] && strides[n] > 0;
    ensure!(
        [starts, limits, strides].map_each(<[_]>::len) == [dims.len(); 3]
            && (0..dims.len()).all(fits),
        "{starts:?} to {limits:?} by {strides:?} is no slice of {}",
        graph.ty(x)
    );
    let axes = (0..dims.len()).map(|n| SliceAxis {
        start: starts[n],
        size: (limits[n] - starts[n]).div_ceil(strides[n]),
        stride: strides[n],
    });
    graph.add(Op::Slice(axes.into_list()), &[x])
}

/// JAX prints a dynamic slice of an open shape this way too, with `limits = starts + sizes`.
pub(super) fn real_dynamic_slice(call: &mut OperatorCall) -> Result<Value> {
    let [x, starts, limits, strides] = call.operands()?;
    let known = |value| sizes(&call.known(value)?);
    let strides = known(strides)?;
    if let (Op::Binary(BinaryOp::Add), &[base, extents]) =
        (call.graph.op(limits), call.graph.operands(limits))
        && base == starts
        && strides.iter().all(|&stride| stride == 1)
    {
        let (extents, mut operands) = (known(extents)?, vec![x]);
        for axis in 0..extents.len() {
            let start = call.graph.slice_axis(starts, 0, axis, 1)?;
            operands.push(call.graph.reshape(start, &[])?);
        }
        return call.graph.add(Op::DynamicSlice(extents), &operands);
    }
    let (starts, limits) = (known(starts)?, known(limits)?);
    strided(call.graph, x, &starts, &limits, &strides)
}

pub(super) fn dynamic_slice(call: &mut OperatorCall) -> Result<Value> {
    let sizes = call.sizes(&["slice_sizes", "sizes"])?;
    call.graph.add(Op::DynamicSlice(sizes), &call.operands)
}

pub(super) fn dynamic_update_slice(call: &mut OperatorCall) -> Result<Value> {
    call.graph.add(Op::DynamicUpdateSlice, &call.operands)
}

/// Cells before, after and between the elements of an axis. A negative edge crops.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: usize,
}

pub(super) fn pad(call: &mut OperatorCall) -> Result<Value> {
    let (x, value, [low, high, interior]) = match call.operands[..] {
        [x, value, low, high, interior] => {
            (x, value, [low, high, interior].map_each(|x| call.known(x)))
        }
        _ => {
            let names = [
                ["edge_padding_low", "low"],
                ["edge_padding_high", "high"],
                ["interior_padding", "interior"],
            ];
            let [x, value] = call.operands()?;
            (x, value, names.map(|names| call.ints(&names)))
        }
    };
    let (low, high, interior, rank) = (low?, high?, sizes(&interior?)?, call.graph.rank(x));
    ensure!(
        [low.len(), high.len(), interior.len()] == [rank; 3],
        "the padding must describe {rank} axes"
    );
    let padding = (0..rank).map(|axis| Padding {
        low: low[axis],
        high: high[axis],
        interior: interior[axis],
    });
    pad_or_crop(call.graph, x, value, &padding.into_list::<Vec<_>>())
}

/// `padding` has one entry for each axis of `x`.
pub(super) fn pad_or_crop(
    graph: &mut Graph,
    mut x: Value,
    value: Value,
    padding: &[Padding],
) -> Result<Value> {
    let positive = |cells: i64| cells.max(0) as usize;
    let added = padding.iter().map(|axis| PadAxis {
        low: positive(axis.low),
        high: positive(axis.high),
        interior: axis.interior,
    });
    let added: Vec<_> = added.into_list();
    if added.iter().any(|axis| *axis != PadAxis::default()) {
        x = graph.add(Op::Pad(added), &[x, value])?;
    }
    for (axis, padding) in padding.iter().enumerate() {
        let (start, size) = (positive(-padding.low), graph.dims(x)[axis]);
        let Some(kept) = size.checked_sub(start + positive(-padding.high)) else {
            bail!("negative padding removes more than the {size} elements along axis {axis}")
        };
        x = graph.slice_axis(x, axis, start, kept)?;
    }
    Ok(x)
}

/// Applies what a window cannot express of `padding`, and gives the `[low, high]` that are left.
pub(super) fn dilate_and_crop(
    graph: &mut Graph,
    x: Value,
    value: Value,
    padding: &[Padding],
) -> Result<(Value, Vec<[usize; 2]>)> {
    let split = |(axis, &size): (&Padding, &usize)| {
        let crop = Padding { low: axis.low.min(0), high: axis.high.min(0), ..*axis };
        let dilated = size + size.saturating_sub(1) * axis.interior;
        // A crop that takes every element may go on into the cells that the other edge adds.
        match dilated as i64 + crop.low + crop.high > 0 {
            true => (crop, [axis.low, axis.high].map_each(|cells| cells.max(0) as usize)),
            false => (*axis, [0, 0]),
        }
    };
    let (applied, left): (Vec<_>, _) = padding.iter().zip(graph.dims(x)).map(split).unzip();
    Ok((pad_or_crop(graph, x, value, &applied)?, left))
}

/// Joins the `[low, high]` pairs in `edges` with the dilations of the input.
pub(super) fn window_padding(edges: &[i64], dilations: &[usize]) -> Vec<Padding> {
    let axes = edges.chunks_exact(2).zip(dilations);
    axes.map(|(edges, dilation)| Padding { low: edges[0], high: edges[1], interior: dilation - 1 })
        .into_list()
}
