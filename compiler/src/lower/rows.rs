//! An input that arrives in bands: a job that reads nothing, and whose rows the caller writes.

use std::sync::Arc;

use super::{builder::Builder, *};
use crate::{Input, Options, Result, error::error};

/// Refuses a model or options with which the input cannot arrive in rows, if they ask for that.
pub(crate) fn check_rows(graph: &Graph, options: &Options) -> Result<()> {
    let error = match graph.parameters() {
        _ if options.input != Input::Rows => return Ok(()),
        _ if options.hop.is_some() => error!("`input = \"rows\"` does not go together with `hop`")
            .help("keep `hop` for a window that slides, or `input` for frames that are all new"),
        &[input] => match graph.ty(input) {
            ty if ty.element == ElementType::Bool => {
                error!("the input {ty} holds flags, which cannot arrive in rows")
                    .help("take it as u8 and compare that with 0 in a `graph!`, or remove `input`")
            }
            ty if ty.count() < 2 => error!("the input {ty} has no rows to hand over one by one")
                .help("remove `input`, and pass it to `run`"),
            _ => return Ok(()),
        },
        all => error!("`input = \"rows\"` needs one input, but the model has {}", all.len())
            .help("remove `input`, or give the others constant values in a `graph!`"),
    };
    Err(error.blame("input"))
}

impl Builder<'_> {
    /// Has a job write the input, just before the first that reads it, so that the two can stream.
    pub(super) fn take_input_by_rows(&mut self, graph: &Arc<Graph>) {
        let Lowered { jobs, regions, .. } = &mut self.lowered;
        let (view, value) = (regions[TOP].inputs.remove(0), graph.parameters()[0]);
        let (order, rows) = (&mut regions[TOP].jobs, graph.ty(value).rows());
        let reads_it = |&id: &JobId| jobs[id].reads.iter().any(|it| it.view.buffer == view.buffer);
        order.insert(order.iter().position(reads_it).unwrap_or(0), jobs.len());
        jobs.push(Job {
            work: Work::Rows,
            rows,
            reads: Vec::new(),
            writes: vec![Access::by_rows(view, rows)],
            origins: Vec::new(),
            result: Some(Computed { graph: graph.clone(), value }),
        });
    }
}
