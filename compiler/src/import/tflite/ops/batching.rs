//! Moving between positions and the batch axis, which is how the converter spells a dilated
//! convolution when the batch size is unknown.

use super::{
    movement::{pad_with, real_zero},
    prelude::*,
};

/// The block size along each spatial axis, which come straight after the batch axis.
fn block_sizes(graph: &Graph, call: &OperatorCall) -> Result<Vec<usize>> {
    let (x, blocks) = (call.input(0)?, call.sizes(graph, 1)?);
    ensure!(
        (1..=2).contains(&blocks.len())
            && blocks.len() + 2 == graph.rank(x)
            && !blocks.contains(&0),
        "blocks of {blocks:?} do not fit {}",
        graph.ty(x)
    );
    Ok(blocks)
}

/// From `[batch, (blocks, within).., channels]` to `[within.., batch, blocks.., channels]`.
fn phases_first(spatial: usize) -> &'static [usize] {
    if spatial == 1 { &[2, 0, 1, 3] } else { &[2, 4, 0, 1, 3, 5] }
}

pub fn space_to_batch(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let blocks = block_sizes(graph, call)?;
    let margins = [vec![[0, 0]], call.margins(graph, 2, blocks.len())?, vec![[0, 0]]].concat();
    let zero = real_zero(graph, call)?;
    let x = pad_with(graph, call.input(0)?, &margins, zero)?;
    let mut merged = graph.dims(x).to_vec();
    let mut split = vec![merged[0]];
    for (axis, &block) in (1..).zip(&blocks) {
        ensure!(
            merged[axis].is_multiple_of(block),
            "{} does not divide into blocks of {blocks:?}",
            graph.ty(x)
        );
        merged[axis] /= block;
        merged[0] = merged[0].saturating_mul(block);
        split.extend([merged[axis], block]);
    }
    split.push(merged[blocks.len() + 1]);
    graph.regroup(x, &split, phases_first(blocks.len()), &merged)
}

pub fn batch_to_space(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, blocks) = (call.input(0)?, block_sizes(graph, call)?);
    let crops = call.margins(graph, 2, blocks.len())?;
    let (dims, area) = (graph.dims(x).to_vec(), blocks.iter().product());
    ensure!(
        dims[0] > 0 && dims[0].is_multiple_of(area),
        "the batch of {} does not divide into blocks of {blocks:?}",
        graph.ty(x)
    );
    let split = [&blocks[..], &[dims[0] / area], &dims[1..]].concat();
    let mut merged = split[blocks.len()..].to_vec();
    let mut cropped = merged.clone();
    for (axis, (block, [low, high])) in (1..).zip(blocks.iter().zip(&crops)) {
        merged[axis] *= block;
        ensure!(low + high < merged[axis], "crops of {crops:?} leave nothing");
        cropped[axis] = merged[axis] - low - high;
    }
    if let Some(layer) = BatchedConv::behind(graph, x, &blocks) {
        let y = layer.dilate(graph, &crops)?;
        return graph.reshape(y, &cropped);
    }
    let phases_last: &[usize] = if blocks.len() == 1 { &[1, 2, 0, 3] } else { &[2, 3, 0, 4, 1, 5] };
    let mut y = graph.regroup(x, &split, phases_last, &merged)?;
    for (axis, [low, _]) in (1..).zip(crops) {
        y = graph.slice_axis(y, axis, low, cropped[axis])?;
    }
    Ok(y)
}

/// A convolution of what [`space_to_batch`] gives, with the elementwise operations after it.
struct BatchedConv {
    /// The input of `space_to_batch` once it is padded, and its dimensions as an image.
    image: (Value, [usize; 4]),
    conv: Value,
    /// Dilated, and without padding.
    spec: Conv,
    /// The axes of the window that the blocks lie along.
    axes: &'static [usize],
    /// In reverse order. Each takes the one before it first, then constants for each channel.
    epilogue: Vec<Value>,
}

impl BatchedConv {
    fn behind(graph: &Graph, result: Value, blocks: &[usize]) -> Option<Self> {
        let (mut conv, mut epilogue) = (result, Vec::new());
        let is_per_channel =
            |&value: &Value| graph.as_constant(value).is_some() && graph.rank(value) <= 1;
        let mut spec = loop {
            match (graph.op(conv), graph.operands(conv)) {
                (Op::Conv(spec), _) => break *spec,
                (Op::Reshape(_), _) => {}
                (op, [_, others @ ..])
                    if op.is_elementwise() && others.iter().all(is_per_channel) =>
                {
                    epilogue.push(conv)
                }
                _ => return None,
            }
            conv = graph.operands(conv)[0];
            (graph.dims(conv).last() == graph.dims(result).last()
                && graph.ty(conv).count() == graph.ty(result).count())
            .then_some(())?;
        };
        let input = graph.operands(conv)[0];
        let [batches, height, width, depth] = graph.dims(input).try_into().ok()?;
        let axes: &[usize] = match blocks.len() {
            2 => &[0, 1],
            _ if height == 1 => &[1],
            _ if width == 1 => &[0],
            _ => return None,
        };
        let is_plain =
            |axis: &WindowAxis| *axis == WindowAxis { size: axis.size, ..WindowAxis::UNIT };
        let spatial = |value| axes.iter().map(move |axis| graph.dims(value)[1 + axis]);
        let batch = batches / blocks.iter().product::<usize>();
        let split = blocks.iter().copied().chain([batch]).chain(spatial(input)).chain([depth]);
        let phases = without_reshapes(graph, input);
        let is_match = spec.window.iter().all(is_plain)
            && graph.dims(result)[0] == batches
            && spatial(conv).eq(graph.dims(result)[1..=blocks.len()].iter().copied())
            && matches!(graph.op(phases), Op::Transpose(order) if order == phases_first(blocks.len()))
            && split.eq(graph.dims(phases).iter().copied());
        is_match.then_some(())?;
        let mut dims = [batch, height, width, depth];
        for (&axis, &block) in axes.iter().zip(blocks) {
            spec.window[axis].dilation = block;
            dims[1 + axis] *= block;
        }
        let image = (without_reshapes(graph, graph.operands(phases)[0]), dims);
        Some(Self { image, conv, spec, axes, epilogue })
    }

    /// The same results from one dilated convolution of the image, less `crops` along `self.axes`.
    fn dilate(mut self, graph: &mut Graph, crops: &[[usize; 2]]) -> Result<Value> {
        let caller = graph.origin.clone();
        graph.origin = graph.node(self.conv.node).origin.clone();
        let image = self.unpadded_image(graph)?;
        let mut excess = [[0, 0]; 2];
        for (&axis, &[low, high]) in self.axes.iter().zip(crops) {
            // Outputs that would be cropped are not computed, as far as they come from padding.
            let window = &mut self.spec.window[axis];
            excess[axis] = [low.saturating_sub(window.low), high.saturating_sub(window.high)];
            (window.low, window.high) =
                (window.low.saturating_sub(low), window.high.saturating_sub(high));
        }
        let mut y = graph
            .add(Op::Conv(self.spec), &[&[image], &graph.operands(self.conv)[1..]].concat())?;
        for &step in self.epilogue.iter().rev() {
            y = graph.add(graph.op(step).clone(), &[&[y], &graph.operands(step)[1..]].concat())?;
        }
        graph.origin = caller;
        for (axis, [low, high]) in (1..).zip(excess) {
            y = graph.slice_axis(y, axis, low, graph.dims(y)[axis] - low - high)?;
        }
        Ok(y)
    }

    /// The image, with its padding moved into the window if that pads with the same value.
    fn unpadded_image(&mut self, graph: &mut Graph) -> Result<Value> {
        let (mut image, mut dims) = self.image;
        let padded = [0].into_iter().chain(self.axes.iter().map(|axis| 1 + axis)).chain([3]);
        if let (Op::Pad(margins), &[inner, value]) = (graph.op(image), graph.operands(image))
            && padded.map(|axis| dims[axis]).eq(graph.dims(image).iter().copied())
            && graph
                .as_constant(value)
                .is_some_and(|value| value.floats() == [f64::from(self.spec.zero_point)])
            && [margins[0], margins[margins.len() - 1]] == [PadAxis::default(); 2]
            && margins.iter().all(|margin| margin.interior == 0)
        {
            for (&axis, margin) in self.axes.iter().zip(&margins[1..]) {
                let window = &mut self.spec.window[axis];
                (window.low, window.high) = (margin.low, margin.high);
                dims[1 + axis] -= margin.low + margin.high;
            }
            image = inner;
        }
        graph.reshape(image, &dims)
    }
}

fn without_reshapes(graph: &Graph, mut value: Value) -> Value {
    while let Op::Reshape(_) = graph.op(value) {
        value = graph.operands(value)[0];
    }
    value
}
