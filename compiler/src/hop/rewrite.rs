//! Builds the graph that takes only the new steps.

use std::ops::Range;

use super::{
    demand::{self, Share},
    slides::{Rule, Slide},
};
use crate::{Result, error::error, eval, ir::*, list::IntoList};

pub(super) struct Rewrite<'a> {
    pub old: &'a Graph,
    pub slides: &'a [Option<Slide>],
    pub shares: &'a [Share],
    pub hop: usize,
    pub new: Graph,
    /// For each old node that slides, values that each hold its rows from some row on. For any other
    /// node, its results.
    pub pieces: Vec<Vec<(usize, Value)>>,
    /// For each new node, its results on a window of zeros, once those have been needed.
    pub at_rest: Vec<Option<Vec<Tensor>>>,
}

impl Rewrite<'_> {
    pub fn run(mut self) -> Result<Graph> {
        let old = self.old;
        self.new.inputs = old.inputs.clone();
        for (id, node) in old.nodes() {
            self.new.origin = node.origin.clone();
            let pieces = self.node(id, node).map_err(|error| node.locate(error))?;
            self.pieces.push(pieces);
        }
        self.new.origin = None;
        self.new.results = old.results.iter().map(|&x| self.whole(x)).into_list::<Result<_>>()?;
        self.new.outputs = old.outputs.clone();
        Ok(self.new)
    }

    fn node(&mut self, id: NodeId, node: &Node) -> Result<Vec<(usize, Value)>> {
        let (Some(slide), share) = (&self.slides[id.index()], &self.shares[id.index()]) else {
            if let Some(total) = self.running_total(node)? {
                return Ok(vec![(0, total)]);
            }
            let operands: Vec<_> =
                node.operands.iter().map(|&x| self.whole(x)).into_list::<Result<_>>()?;
            let results = self.new.add_multiple(node.op.clone(), &operands)?;
            return Ok(results.into_iter().map(|value| (0, value)).into_list());
        };
        let mut pieces = Vec::new();
        if node.op.is_input() {
            let mut dims = node.types[0].dims().to_vec();
            dims[slide.axis] = self.hop;
            pieces.push((
                slide.rows - self.hop,
                self.new.parameter(Type::new(node.types[0].element, dims))?,
            ));
        } else {
            for rows in &share.computed {
                pieces.push((rows.start, self.compute(node, slide, rows)?));
            }
        }
        let Some((held, shift)) = share.kept.clone() else { return Ok(pieces) };

        // Every steady row of a window of zeros equals the one `shift` after it.
        let (axis, mut parts) =
            (slide.axis, pieces.iter().map(|piece| piece.1).into_list::<Vec<_>>());
        let (new, newest) = pieces[pieces.len() - 1];
        let cycle = self.constant_at_rest(newest)?;
        let mut dims = cycle.dims().to_vec();
        let (pitch, rows) = (strides(&dims)[axis], std::mem::replace(&mut dims[axis], held.len()));
        let source = |index: usize| {
            let (line, within) = (index / pitch, index % pitch);
            let row = (held.start + line % held.len() + (shift - 1) * new) % shift;
            (line / held.len() * rows + row) * pitch + within
        };
        let state = self.new.state(cycle.pick(&dims, (0..dims.iter().product()).map(source))?)?;

        let reused = held.start.max(slide.steady.start)..new;
        let older =
            self.new.slice_axis(state, axis, reused.start + shift - held.start, reused.len())?;
        parts.insert(parts.len() - 1, older);
        let all = self.new.concatenate(&parts, axis)?;
        self.new.next_states.push(all);
        Ok(vec![(held.start, all)])
    }

    fn whole(&mut self, x: Value) -> Result<Value> {
        match &self.slides[x.node.index()] {
            Some(slide) => self.rows(x, slide, 0..slide.rows),
            None => Ok(self.pieces[x.node.index()][x.result as usize].1),
        }
    }

    /// Rows of the old value `x`, which the plan has seen to.
    fn rows(&mut self, x: Value, slide: &Slide, rows: Range<usize>) -> Result<Value> {
        if rows.is_empty() {
            let mut dims = self.old.dims(x).to_vec();
            dims[slide.axis] = 0;
            return self.new.fill(self.old.element(x), &dims, 0);
        }
        let piece = self.pieces[x.node.index()].iter().rfind(|piece| piece.0 <= rows.start);
        let &(first, piece) =
            piece.ok_or_else(|| error!("rows are missing").help("please report this bug"))?;
        self.new.slice_axis(piece, slide.axis, rows.start - first, rows.len())
    }

    /// `node` on just what its `rows` read.
    fn compute(&mut self, node: &Node, slide: &Slide, rows: &Range<usize>) -> Result<Value> {
        let (mut operands, mut read, mut there) = (Vec::new(), 0..0, 0..0);
        for (position, &x) in node.operands.iter().enumerate() {
            let wanted = demand::read_of(self.old, node, slide, position, rows);
            operands.push(match &self.slides[x.node.index()] {
                Some(own) if !demand::is_edge(node, slide, own) => {
                    (there, read) = (own.clamp(wanted.clone()), wanted);
                    self.rows(x, own, there.clone())?
                }
                _ if node.op == Op::Concatenate(slide.axis) => {
                    let part =
                        Slide::of_input(slide.axis, self.old.dims(x)[slide.axis]).clamp(wanted);
                    let whole = self.whole(x)?;
                    self.new.slice_axis(whole, slide.axis, part.start, part.len())?
                }
                _ => self.whole(x)?,
            });
        }
        let mut dims = node.types[0].dims().to_vec();
        dims[slide.axis] = rows.len();
        if let Rule::Reshape([from, to]) = slide.rule {
            let lines = dims[..slide.axis].iter().product();
            let flat = self.new.reshape(operands[0], &[lines, there.len() * from])?;
            let part = self.new.slice_axis(
                flat,
                1,
                rows.start * to - there.start * from,
                rows.len() * to,
            )?;
            return self.new.reshape(part, &dims);
        }
        // What is read but is not there is padding.
        let low = (there.start as isize - read.start).clamp(0, read.len() as isize) as usize;
        let high = read.len() - low - there.len();
        let (mut op, axis) = (node.op.clone(), slide.axis);
        match &mut op {
            Op::Conv(conv) if axis > 0 => {
                (conv.window[axis - 1].low, conv.window[axis - 1].high) = (low, high)
            }
            Op::ReduceWindow { window, .. } => (window[axis].low, window[axis].high) = (low, high),
            Op::Pad(axes) => (axes[axis].low, axes[axis].high) = (low, high),
            Op::Slice(axes) => (axes[axis].start, axes[axis].size) = (0, rows.len()),
            Op::Broadcast(to) => *to = dims,
            _ => {}
        }
        self.new.add(op, &operands)
    }

    /// A sum of integers over a kept value's rows, from the last run's sum of those that remain.
    fn running_total(&mut self, node: &Node) -> Result<Option<Value>> {
        let (axes, mean) = match &node.op {
            Op::Reduce { op: BinaryOp::Add, axes } if node.types[0].element.is_integer() => {
                (axes, None)
            }
            Op::Composite(layer) => match &**layer {
                Composite::ByteSum(sum) => (&sum.axes, None),
                Composite::QuantizedMean(mean) => (&mean.axes, Some(mean)),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let x = node.operands[0];
        let (Some(slide), Some((_, shift))) =
            (&self.slides[x.node.index()], &self.shares[x.node.index()].kept)
        else {
            return Ok(None);
        };
        let (Range { start, end }, shift) = (slide.steady.clone(), *shift);
        // It takes up to four sums in place of one.
        if end - start < 4 * shift || 2 * (end - start) < slide.rows {
            return Ok(None);
        }
        let element = if mean.is_some() { ElementType::I32 } else { node.types[0].element };
        let mut sums = Vec::new();
        for rows in
            [start..end - shift, 0..start, start..start + shift, end - shift..end, end..slide.rows]
        {
            let terms = self.rows(x, slide, rows)?;
            let terms = self.new.convert(terms, element)?;
            sums.push(self.new.reduce(BinaryOp::Add, terms, axes)?);
        }
        let initial = self.constant_at_rest(sums[0])?;
        let inputs = [self.new.state(initial)?, sums[1], sums[2], sums[3], sums[4]];
        let [total, next] =
            self.new.formulas(inputs, |[remaining, before, oldest, newest, after]| {
                let steady = remaining + newest;
                [steady + before + after, steady - oldest]
            })?;
        self.new.next_states.push(next);
        mean.map_or(Ok(total), |mean| self.new.requantize(total, &[mean.multiplier], mean.output))
            .map(Some)
    }

    /// The new `value` in a run on a window of zeros. It computes no more than a run would.
    fn constant_at_rest(&mut self, value: Value) -> Result<Tensor> {
        self.at_rest.resize(self.new.node_count(), None);
        let mut pending = vec![value.node];
        while let Some(&id) = pending.last() {
            let node = self.new.node(id);
            let known =
                |x: &Value| Some(self.at_rest[x.node.index()].as_ref()?[x.result as usize].clone());
            if let Some(missing) = node.operands.iter().find(|x| known(x).is_none()) {
                pending.push(missing.node);
                continue;
            }
            let operands: Vec<_> = node.operands.iter().filter_map(known).into_list();
            self.at_rest[id.index()] = Some(match &node.op {
                Op::Parameter { index, ty } => {
                    let by = self.new.inputs.get(*index).and_then(|port| port.quantization);
                    vec![Tensor::filled(ty.element, ty.dims(), by.map_or(0, |by| by.zero_point))?]
                }
                Op::State { initial, .. } => vec![initial.clone()],
                op => eval::apply(op, &operands, &node.types)?,
            });
            pending.pop();
        }
        Ok(self.at_rest[value.node.index()].as_ref().expect("it was the last to be computed")[0]
            .clone())
    }
}
