//! Gather and scatter, which address blocks of an operand in the same way.
//!
//! The "blocks" tensor is the result of a gather, or the updates of a scatter. Some of its axes run
//! within a block; the others, its batch axes, choose a vector of indices that says where it starts.

use super::{movement::place_axes, reduction::sole_operation};
use crate::{
    Result,
    error::{bail, ensure},
    import::stablehlo::call::{OperatorCall, sizes},
    ir::{BinaryOp, ElementType, Graph, Op, Value, strides},
    list::{IntoList, MapEach},
};

/// What gather and scatter call the fields of [`Addressing`], in order.
const GATHER: [&str; 5] = [
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
];
const SCATTER: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
];

struct Addressing {
    /// The operand's dimensions.
    dims: Vec<usize>,
    /// For each axis within a block: the operand's axis, and that of the blocks tensor.
    within: Vec<(usize, usize)>,
    /// For each index: the operand's axis, and its starts, which have the batch axes alone.
    starts: Vec<(usize, Value)>,
    /// Axes of the operand that follow a batch axis, and the number of that batch axis.
    paired: Vec<(usize, usize)>,
    /// For each batch axis: its size, and its position in the blocks tensor.
    batch_dims: Vec<usize>,
    batch_axes: Vec<usize>,
}

impl Addressing {
    fn read(call: &mut OperatorCall, x: Value, indices: Value, names: [&str; 5]) -> Result<Self> {
        let (dims, mut batch_dims) =
            (call.graph.dims(x).to_vec(), call.graph.dims(indices).to_vec());
        let vector = call.size(&["index_vector_dim"], Some(0))?;
        let followed = call.axes(&[names[4]], batch_dims.len())?;
        ensure!(
            vector <= batch_dims.len() && !followed.contains(&vector),
            "`index_vector_dim` is no free axis of the indices"
        );
        let length = if vector < batch_dims.len() { batch_dims.remove(vector) } else { 1 };
        let rank = batch_dims.len() + call.sizes(&[names[0]])?.len();
        let offsets = call.axes(&[names[0]], rank)?;
        let [collapsed, indexed, following] =
            [1, 2, 3].map_each(|n| call.axes(&[names[n]], dims.len()));
        let (collapsed, indexed, following) = (collapsed?, indexed?, following?);
        let kept =
            (0..dims.len()).filter(|axis| !collapsed.contains(axis) && !following.contains(axis));
        let followed = followed.iter().map(|&axis| axis - usize::from(axis > vector));
        let paired: Vec<_> = following.iter().copied().zip(followed.clone()).into_list();
        ensure!(
            kept.clone().count() == offsets.len()
                && indexed.len() == length
                && following.len() == followed.len()
                && paired
                    .iter()
                    .all(|&(axis, batch)| dims[axis] == batch_dims[batch]
                        && !indexed.contains(&axis)),
            "its dimension numbers do not fit an operand of {} and indices of {}",
            call.graph.ty(x),
            call.graph.ty(indices)
        );
        let columns = split_indices(call.graph, indices, vector, length, &batch_dims)?;
        Ok(Self {
            within: kept.zip(offsets.iter().copied()).into_list(),
            starts: indexed.into_iter().zip(columns).into_list(),
            batch_axes: (0..rank).filter(|axis| !offsets.contains(axis)).into_list(),
            dims,
            paired,
            batch_dims,
        })
    }

    /// The dimensions of the blocks tensor, if `block` is a possible size along each operand axis.
    fn blocks_dims(&self, block: &[usize]) -> Result<Vec<usize>> {
        let mut dims = vec![0; self.within.len() + self.batch_axes.len()];
        self.batch_axes.iter().zip(&self.batch_dims).for_each(|(&axis, &size)| dims[axis] = size);
        let is_within = |axis| self.within.iter().any(|within| within.0 == axis);
        let fits =
            |axis: usize| block[axis] <= self.dims[axis] && (is_within(axis) || block[axis] <= 1);
        ensure!(
            block.len() == self.dims.len() && (0..block.len()).all(fits),
            "blocks of {block:?} do not fit an operand of {:?}",
            self.dims
        );
        self.within.iter().for_each(|&(axis, position)| dims[position] = block[axis]);
        Ok(dims)
    }

    /// Where each element of the blocks lies in the flat operand, with starts clamped to fit, and
    /// whether its block fitted as it was. Both broadcast to the blocks tensor.
    fn cells(&self, graph: &mut Graph, block: &[usize]) -> Result<[Value; 2]> {
        let (dims, steps) = (self.blocks_dims(block)?, strides(&self.dims));
        let mut fits = graph.scalar(ElementType::Bool, true);
        let mut terms = Vec::new();
        for &(axis, start) in &self.starts {
            let start = place_axes(graph, start, &self.batch_axes, dims.len())?;
            let clamped = graph.clamp(start, 0, self.dims[axis] - block[axis])?;
            let is_same = graph.binary(BinaryOp::Eq, start, clamped)?;
            fits = graph.binary(BinaryOp::And, fits, is_same)?;
            terms.push((axis, graph.convert(clamped, ElementType::I32)?));
        }
        let paired = self.paired.iter().map(|&(axis, batch)| (axis, self.batch_axes[batch]));
        for (axis, position) in paired.chain(self.within.iter().copied()) {
            let count = graph.iota(ElementType::I32, &[dims[position]], 0)?;
            terms.push((axis, place_axes(graph, count, &[position], dims.len())?));
        }
        let mut cells = graph.scalar(ElementType::I32, 0);
        for (axis, term) in terms {
            let offset = graph.binary_with(BinaryOp::Mul, term, steps[axis])?;
            cells = graph.binary(BinaryOp::Add, cells, offset)?;
        }
        Ok([graph.broadcast(cells, &dims)?, fits])
    }

    /// A gather of single layers along one axis, which is the IR's own.
    fn take(&self, graph: &mut Graph, mut x: Value, block: &[usize]) -> Result<Value> {
        let (dims, (axis, picks)) = (self.blocks_dims(block)?, self.starts[0]);
        for other in (0..block.len()).filter(|&other| other != axis) {
            x = graph.slice_axis(x, other, 0, block[other])?;
        }
        let picked = graph.gather(x, picks, axis)?;
        let (before, after) =
            self.within.split_at(self.within.partition_point(|within| within.0 < axis));
        let position = |within: &(usize, usize)| within.1;
        let positions = before.iter().map(position).chain(self.batch_axes.iter().copied());
        let positions: Vec<_> = positions.chain(after.iter().map(position)).into_list();
        let sizes: Vec<_> = positions.iter().map(|&position| dims[position]).into_list();
        let picked = graph.reshape(picked, &sizes)?;
        place_axes(graph, picked, &positions, dims.len())
    }

    /// Drops the trailing axes along which blocks are whole rows, and gives the cells in a row.
    fn merge_rows(&mut self, block: &mut Vec<usize>) -> usize {
        let mut row = 1;
        while let Some(&(axis, position)) = self.within.last()
            && (axis + 1, position + 1)
                == (self.dims.len(), self.within.len() + self.batch_axes.len())
            && block[axis] == self.dims[axis]
            && self.starts.iter().all(|start| start.0 != axis)
        {
            row *= block[axis];
            self.within.pop();
            self.dims.pop();
            block.pop();
        }
        row
    }
}

/// Each index of the vectors as a tensor of `batch_dims`, in a type that holds any dimension.
fn split_indices(
    graph: &mut Graph,
    mut indices: Value,
    vector: usize,
    length: usize,
    batch_dims: &[usize],
) -> Result<Vec<Value>> {
    ensure!(graph.element(indices).is_integer(), "indices must be integers");
    if graph.element(indices).size() < 4 {
        indices = graph.convert(indices, ElementType::I32)?;
    }
    let column = |number| {
        let column =
            if length == 1 { indices } else { graph.slice_axis(indices, vector, number, 1)? };
        graph.reshape(column, batch_dims)
    };
    (0..length).map(column).into_list()
}

pub(super) fn gather(call: &mut OperatorCall) -> Result<Value> {
    let (x, indices, mut block) = match call.operands[..] {
        [x, indices] => (x, indices, call.sizes(&["slice_sizes"])?),
        [x, indices, block] => (x, indices, sizes(&call.known(block)?)?),
        _ => bail!("it takes an operand and indices"),
    };
    let mut addressing = Addressing::read(call, x, indices, GATHER)?;
    let (graph, dims) = (&mut *call.graph, addressing.blocks_dims(&block)?);
    if matches!(addressing.starts[..], [(axis, _)] if block[axis] == 1)
        && addressing.paired.is_empty()
    {
        return addressing.take(graph, x, &block);
    }
    let row = addressing.merge_rows(&mut block);
    let [cells, _] = addressing.cells(graph, &block)?;
    let rows = graph.reshape(x, &[addressing.dims.iter().product(), row])?;
    let picked = graph.gather(rows, cells, 0)?;
    graph.reshape(picked, &dims)
}

/// As in XLA, a block that does not lie wholly inside the operand is dropped.
pub(super) fn scatter(call: &mut OperatorCall) -> Result<Vec<Value>> {
    let (operands, count) = (call.operands.clone(), call.operands.len() / 2);
    ensure!(
        count > 0 && operands.len() == 2 * count + 1,
        "it takes operands, indices and as many updates"
    );
    let (targets, updates) = (&operands[..count], &operands[count + 1..]);
    let mut addressing = Addressing::read(call, targets[0], operands[count], SCATTER)?;
    let body = call.scalar_body(&targets.repeat(2))?;
    let graph = &mut *call.graph;
    let (dims, given) = (addressing.dims.clone(), graph.dims(updates[0]).to_vec());
    let mut block: Vec<_> = dims.iter().map(|&size| size.min(1)).into_list();
    for &(axis, position) in &addressing.within {
        block[axis] = given.get(position).copied().unwrap_or(0);
    }
    let expected = addressing.blocks_dims(&block)?;
    ensure!(
        updates.iter().all(|&x| graph.dims(x) == expected),
        "the updates must have the shape {expected:?}"
    );
    if given.contains(&0) || dims.contains(&0) {
        return Ok(targets.to_vec());
    }

    let row = addressing.merge_rows(&mut block);
    let [cells, fits] = addressing.cells(graph, &block)?;
    let (outside, total) = (graph.scalar(ElementType::I32, -1), graph.ty(cells).count());
    let cells = graph.select(fits, cells, outside)?;
    let cells = graph.reshape(cells, &[total])?;
    let targets = reshape_all(graph, targets, &[addressing.dims.iter().product(), row])?;
    let updates = reshape_all(graph, updates, &[total, row])?;
    let replaces = count == 1 && body.results == body.parameters()[1..];
    let results = match sole_operation(&body) {
        None if !replaces => scatter_by_loop(graph, &targets, cells, &updates, &body)?,
        op => vec![graph.add(Op::Scatter(op), &[targets[0], cells, updates[0]])?],
    };
    reshape_all(graph, &results, &dims)
}

fn reshape_all(graph: &mut Graph, values: &[Value], dims: &[usize]) -> Result<Vec<Value>> {
    values.iter().map(|&x| graph.reshape(x, dims)).into_list()
}

/// One row a trip, for a `combine` that the IR's scatter lacks.
fn scatter_by_loop(
    graph: &mut Graph,
    targets: &[Value],
    rows: Value,
    updates: &[Value],
    combine: &Graph,
) -> Result<Vec<Value>> {
    ensure!(
        combine.results.len() == targets.len(),
        "its body must give one value for each operand"
    );
    let (trips, captured) = (graph.dims(rows)[0], [&[rows], updates].concat());
    graph.counted_loop(trips, targets, &captured, |body, trip, targets, captured| {
        let (row, mut arguments) = (body.layer_at(captured[0], 0, trip)?, Vec::new());
        for &target in targets {
            arguments.push(body.gather(target, row, 0)?);
        }
        for &update in &captured[1..] {
            arguments.push(body.layer_at(update, 0, trip)?);
        }
        let (combined, dims) =
            (body.inline(combine, &arguments)?, body.dims(arguments[0]).to_vec());
        let store = |(&target, new)| {
            let new = body.broadcast(new, &dims)?;
            body.add(Op::Scatter(None), &[target, row, new])
        };
        targets.iter().zip(combined).map(store).into_list()
    })
}
