//! Operators that take or give positions.

use super::{conversion::channel_parameters, prelude::*};

pub fn gather(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let axis = resolve_axis(call.options.get::<i32>(0)?, graph.rank(x))?;
    let batch = match call.options.get::<i32>(1)? {
        count @ 0.. => count as usize,
        from_end => resolve_axis(from_end, graph.rank(indices))?,
    };
    let indices = graph.require_in_range(indices, &[graph.dims(x)[axis]])?;
    graph.add(Op::Gather { axis, batch }, &[x, indices])
}

/// `indices`, whose last axis has to hold coordinates within `x`.
fn coordinates(graph: &mut Graph, indices: Value, x: Value) -> Result<Value> {
    let sizes = graph.dims(indices).last().and_then(|&count| graph.dims(x).get(..count));
    match sizes.filter(|sizes| !sizes.is_empty()).map(<[_]>::to_vec) {
        Some(sizes) => graph.require_in_range(indices, &sizes),
        None => bail!("{} does not hold coordinates into {}", graph.ty(indices), graph.ty(x)),
    }
}

pub fn gather_nd(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let x = call.input(0)?;
    let indices = coordinates(graph, call.input(1)?, x)?;
    graph.gather_nd(x, indices, 0)
}

pub fn embedding_lookup(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (indices, table) = (call.input(0)?, call.input(1)?);
    let entries = graph.dims(table).first().copied().unwrap_or(1);
    let indices = graph.require_in_range(indices, &[entries])?;
    let rows = graph.gather(table, indices, 0)?;
    if graph.element(table) == call.output_element()? {
        return Ok(rows);
    }
    // Only the chosen rows are dequantised, each by its own scale if it has one.
    let [scales, zero_points] =
        channel_parameters(graph, call, 1)?.map(|parameter| graph.gather(parameter, indices, 0));
    graph.formula([rows, scales?, zero_points?], |[rows, scales, zero_points]| {
        (rows.to(F32) - zero_points) * scales
    })
}

/// Sums the updates into zeros.
pub fn scatter_nd(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let updates = call.input(1)?;
    let zeros = graph.fill(graph.element(updates), &call.sizes(graph, 2)?, 0)?;
    let indices = coordinates(graph, call.input(0)?, zeros)?;
    graph.scatter_nd(zeros, indices, updates, Some(Add))
}

pub fn one_hot(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let indices = call.input(0)?;
    let axis = resolve_axis(call.options.get::<i32>(0)?, graph.rank(indices) + 1)?;
    let depth = call.int(graph, 1)?;
    ensure!(depth > 0, "its depth is {depth}, but must be at least 1");
    let flags = graph.one_hot(indices, axis, depth as usize)?;
    let (on, off) = (graph.reshape(call.input(2)?, &[])?, graph.reshape(call.input(3)?, &[])?);
    graph.select(flags, on, off)
}

pub fn top_k(graph: &mut Graph, call: &OperatorCall) -> Result<Vec<Value>> {
    let x = call.input(0)?;
    let (axis, count) = (resolve_axis(-1, graph.rank(x))?, call.int(graph, 1)?);
    ensure!(
        (1..=graph.dims(x)[axis] as i64).contains(&count),
        "cannot take the greatest {count} of each row of {}",
        graph.ty(x)
    );
    let [values, positions] = graph.top_k(x, axis, count as usize, true)?;
    Ok(vec![values, graph.convert(positions, call.index_element(1)?)?])
}
