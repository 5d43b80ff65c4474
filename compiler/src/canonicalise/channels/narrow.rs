//! Rebuilds a graph with only the channels that are needed.

use super::{Flow, classes::Classes, layer::ConstantConv, width};
use crate::{
    Result,
    ir::*,
    list::{IntoList, MapEach},
};

/// `needed` says, for each member of a class, whether it stays.
pub(super) fn rebuild(graph: &Graph, classes: &Classes, needed: &[bool]) -> Result<Graph> {
    let narrower = Narrower { graph, classes, needed };
    graph.rebuild(|new, id, operands| match classes.channels(id.result(0)) {
        Some(_) => Ok(vec![narrower.node(new, id.result(0), operands.to_vec())?]),
        None => new.add_multiple(graph.node(id).op.clone(), operands),
    })
}

struct Narrower<'a> {
    graph: &'a Graph,
    classes: &'a Classes<'a>,
    needed: &'a [bool],
}

impl Narrower<'_> {
    /// The channels of `value` that stay.
    fn kept(&self, value: Value) -> Vec<usize> {
        let members = self.classes.channels(value).map(|all| &all.members);
        (0..width(self.graph, value))
            .filter(|&channel| members.is_none_or(|members| self.needed[members[channel]]))
            .into_list()
    }

    /// The kept channels of the old `value`, from `operands` that are narrowed already.
    fn node(&self, new: &mut Graph, value: Value, mut operands: Vec<Value>) -> Result<Value> {
        let (graph, kept) = (self.graph, self.kept(value));
        let mut dims = graph.dims(value).to_vec();
        dims.splice(dims.len() - 1.., [kept.len()]);
        if kept.is_empty() {
            return Ok(new.constant(Tensor::from_bytes(graph.element(value), &dims, &[])?));
        }
        if let Some(layer) = ConstantConv::of(graph, value) {
            return self.layer(new, &layer, operands[0], &kept);
        }
        let old = graph.operands(value);
        if let Some(flow @ Flow::Parallel { .. }) = Flow::of(graph, value) {
            for (index, operand) in operands.iter_mut().enumerate() {
                if let Some(tensor) = graph.as_constant(old[index])
                    && flow.carries(graph, value, index)
                {
                    let rows = Vec::from_iter(0..tensor.count() / width(graph, value));
                    let dims = [&tensor.dims()[..tensor.dims().len() - 1], &[kept.len()]].concat();
                    *operand = new.constant(pick(tensor, &rows, &kept, &dims)?);
                }
            }
        }
        let mut op = graph.op(value).clone();
        match &mut op {
            Op::Reshape(to) | Op::Broadcast(to) => *to = dims,
            Op::Slice(axes) => {
                let last = &mut axes[dims.len() - 1];
                last.start = self.kept(old[0]).partition_point(|&channel| channel < last.start);
                last.size = kept.len();
            }
            _ => {}
        }
        new.add(op, &operands)
    }

    fn layer(
        &self,
        new: &mut Graph,
        layer: &ConstantConv,
        x: Value,
        outputs: &[usize],
    ) -> Result<Value> {
        let (mut conv, mut folded) = (layer.conv, Vec::new());
        let mut columns = self.kept(layer.input);
        if conv.groups > 1 {
            conv.groups = columns.len() / layer.depth;
            columns = Vec::from_iter(0..layer.depth);
        } else {
            let bounds = self.classes.bounds(layer.input, layer.depth);
            let removed =
                (0..layer.depth).filter(|channel| columns.binary_search(channel).is_err());
            // The removed channels that are not uniform have no weight in any output that stays.
            folded.extend(removed.filter_map(|c| Some((c, layer.uniform_input(bounds[c])?))));
            folded.retain(|&(_, centred)| centred != 0);
        }
        let bias = outputs.iter().map(|&output| match layer.bias.get(output) {
            Scalar::Int(bias) => Scalar::Int(bias + layer.contribution(output, &folded)),
            float => float,
        });
        let bias = new.constant(Tensor::vector(layer.bias.element(), bias));
        let taps = |&output: &usize| output * layer.taps()..(output + 1) * layer.taps();
        let rows: Vec<_> = outputs.iter().flat_map(taps).into_list();
        let [height, breadth] = conv.window.map_each(|axis| axis.size);
        let dims = [outputs.len(), height, breadth, columns.len()];
        let filter = new.constant(pick(layer.filter, &rows, &columns, &dims)?);
        new.add(Op::Conv(conv), &[x, filter, bias])
    }
}

/// Some `columns`, along the last axis, of some `rows` of `tensor`, in the shape `dims`.
fn pick(tensor: &Tensor, rows: &[usize], columns: &[usize], dims: &[usize]) -> Result<Tensor> {
    let length = tensor.dims()[tensor.dims().len() - 1];
    let cells = |&row: &usize| columns.iter().map(move |column| row * length + column);
    tensor.pick(dims, rows.iter().flat_map(cells))
}
