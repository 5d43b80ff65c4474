//! Reductions and quantised additions, which take their operands row by row.

use super::{
    builder::Builder,
    nest::Form,
    task::{Task, is_plain},
    *,
};
use crate::{
    fixed_point::Rounding,
    kernels::{self, Addition, ChannelSums, Layer},
};

impl Builder {
    /// A reduction over the leading axes keeps running totals, so that its rows can stream in.
    pub(super) fn accumulation(
        &mut self,
        task: &Task,
        total: Value,
        axes: &[usize],
    ) -> Option<(Value, View)> {
        let graph = &task.graph;
        let dims = graph.dims(graph.operands(total)[0]);
        let long: Vec<_> = (0..dims.len()).filter(|&axis| dims[axis] > 1).collect();
        let reduced_come_first = long.is_sorted_by_key(|axis| !axes.contains(axis));
        if long.len() < 2 || !axes.contains(&long[0]) || !reduced_come_first {
            return None;
        }
        let (task, output) = (task.up_to(total), self.buffer(graph.ty(total)));
        let rows = row_count(dims);
        match self.channel_sums(&task, rows) {
            Some((input, candidates)) => {
                let reads = vec![Access::by_rows(input, rows)];
                self.stage(&task, Work::Kernel(candidates), rows, reads, Access::whole(output));
            }
            None => self.nest_into(&task, output, Form::Accumulate),
        }
        Some((total, output))
    }

    /// The input and the kernels for a sum of `i8` in `i32`.
    fn channel_sums(&self, task: &Task, rows: usize) -> Option<(View, Candidates)> {
        let terms = task.graph.operands(task.root)[0];
        let (Op::Reduce { op: BinaryOp::Add, .. }, Op::Convert(ElementType::I32)) =
            (task.op(task.root)?, task.op(terms)?)
        else {
            return None;
        };
        let input = task.int8_in_memory(task.graph.operands(terms)[0])?;
        let channels = task.graph.ty(task.root).count();
        let layer = ChannelSums { width: input.bytes / rows / channels, channels };
        let candidates = kernels::offers(&Layer::ChannelSums(layer), self.target);
        (!candidates.is_empty()).then_some((input, candidates))
    }

    pub(super) fn addition(&mut self, task: &Task, result: Value) -> Option<(Value, View)> {
        let rows = row_count(task.graph.dims(result));
        let (layer, inputs) = quantized_add(task, result, rows)?;
        let candidates = kernels::offers(&Layer::Addition(layer), self.target);
        if candidates.is_empty() {
            return None;
        }
        let output = self.buffer(task.graph.ty(result));
        let reads = inputs.map(|input| Access::by_rows(input, rows).in_step()).to_vec();
        let write = Access::by_rows(output, rows);
        self.stage(&task.up_to(result), Work::Kernel(candidates), rows, reads, write);
        Some((result, output))
    }
}

/// Recognises what [`Graph::quantized_add`] builds, and finds its two inputs.
fn quantized_add(task: &Task, result: Value, rows: usize) -> Option<(Addition, [View; 2])> {
    let (graph, count) = (&task.graph, task.graph.ty(result).count());
    let (sum, output, multiplier) = task.uniform_requantize(result)?;
    let (Op::Binary(BinaryOp::Add), &[left, right]) = (task.op(sum)?, graph.operands(sum)) else {
        return None;
    };
    if !is_plain(&output, ElementType::I8) || output.rounding != Rounding::Twice {
        return None;
    }
    let term = |scaled| {
        let (x, spec, multiplier) = task.uniform_requantize(scaled)?;
        let zero_point = spec.input_zero_point;
        let expected = Requantize {
            input_zero_point: zero_point,
            input_shift: 20,
            ..Requantize::to(ElementType::I32)
        };
        let fits =
            spec == expected && i8::try_from(zero_point).is_ok() && graph.ty(x).count() == count;
        fits.then_some((task.int8_in_memory(x)?, zero_point, multiplier))
    };
    let terms = [term(left)?, term(right)?];
    let layer = Addition {
        row_length: count / rows,
        input_zero_points: terms.map(|(_, zero_point, _)| zero_point),
        input_multipliers: terms.map(|(.., multiplier)| multiplier),
        multiplier,
        zero_point: output.zero_point,
        min: output.min as i8,
        max: output.max as i8,
    };
    Some((layer, terms.map(|(view, ..)| view)))
}
