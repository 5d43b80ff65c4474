//! A reduction over the leading axes keeps running totals, so that its rows can stream in.

use super::{builder::Builder, nest::Form, task::Task, *};

impl Builder<'_> {
    pub(super) fn running_totals(
        &mut self,
        task: &Task,
        total: Value,
        axes: &[usize],
    ) -> Option<(Value, View)> {
        let graph = &task.graph;
        graph.ty(graph.operands(total)[0]).is_reduced_by_rows(axes).then_some(())?;
        let output = self.buffer(graph.ty(total));
        self.nest_into(&task.up_to(total), output, Form::Accumulate);
        Some((total, output))
    }
}
