//! Turns a model of a whole window into one that takes only the window's new steps.
//!
//! A value *slides* if its rows in one run are those of the last, moved along (`slides`). That holds
//! for all but the rows that padding reaches, at either edge. So a run keeps such values as state,
//! and computes only their new rows and their edges (`demand`). The result is a plain graph of states,
//! slices and concatenations (`rewrite`), which gives exactly what the model gives on the whole window.

mod demand;
mod rewrite;
mod slides;

#[cfg(test)]
mod tests;

use slides::Slide;

use crate::{Options, Result, error::error, ir::*};

/// A canonical graph whose first input slides.
pub(crate) struct Hop<'a> {
    graph: &'a Graph,
    steps: usize,
    slides: Vec<Option<Slide>>,
}

/// The first layer that computes all its rows again, though those of an operand are kept.
pub struct EndOfReuse {
    /// The model's operator, or else ours.
    pub operator: String,
    /// A clause about it.
    pub reason: &'static str,
    /// The nearest hop that would get past it.
    pub better_hop: Option<usize>,
}

fn only_moves(op: &Op) -> bool {
    op.class() == Class::Indexing || matches!(op.name(), "frames" | "pad" | "concatenate")
}

impl<'a> Hop<'a> {
    /// `None` unless `options` ask for a hop.
    pub fn of(graph: &'a Graph, options: &Options) -> Result<Option<Self>> {
        let Some(steps) = options.hop else {
            let error =
                error!("`time_axis` has no use without `hop`").help("add `hop`, or remove it");
            return options.time_axis.map_or(Ok(None), |_| Err(error.blame("time_axis")));
        };
        let (Some(&input), []) = (graph.parameters().first(), graph.states()) else {
            let error = error!("`hop` needs a model with an input and with no state of its own");
            let help = "a model with state takes its new steps already: remove `hop`. For an LSTM that \
                        starts each window from zero, set `state = \"reset\"`";
            return Err(error.help(help).blame("hop"));
        };
        let (ty, dims) = (graph.ty(input), graph.dims(input));
        let longer = dims.iter().position(|&size| size > 1);
        let Some(axis) = options.time_axis.or(longer).filter(|&axis| dims.get(axis) > Some(&1))
        else {
            let which = options.time_axis.map_or("axis".into(), |axis| format!("axis {axis}"));
            let option = if options.time_axis.is_some() { "time_axis" } else { "hop" };
            let error = error!("the input {ty} has no {which} that is longer than 1");
            return Err(error
                .help("`time_axis` counts from 0, and names the axis that slides")
                .blame(option));
        };
        if !(1..=dims[axis]).contains(&steps) {
            let error = error!(
                "`hop` is {steps}, but the window has {} steps along axis {axis} of {ty}",
                dims[axis]
            );
            let help = "give a hop from 1 to that, or name another axis with `time_axis`";
            return Err(error.help(help).blame("hop"));
        }
        Ok(Some(Self {
            graph,
            steps,
            slides: slides::find(graph, Slide::of_input(axis, dims[axis])),
        }))
    }

    /// The ways to compile it, from the fastest to the one that keeps only the window. Each is the
    /// number of the first node that keeps nothing.
    pub fn choices(&self) -> Vec<usize> {
        let shares = demand::plan(self.graph, &self.slides, self.steps, usize::MAX);
        let mut kept = Vec::new();
        for (id, node) in self.graph.nodes() {
            kept.extend(
                (shares[id.index()].kept.is_some() && !node.op.is_input())
                    .then_some(id.index() + 1),
            );
        }
        let mut choices = Vec::new();
        for thirds in (0..=3).rev() {
            choices.push(
                (kept.len() * thirds).div_ceil(3).checked_sub(1).map_or(0, |last| kept[last]),
            );
        }
        choices.dedup();
        choices
    }

    /// The graph for one of the [`choices`](Self::choices).
    pub fn rewrite(&self, choice: usize) -> Result<Graph> {
        let Self { graph: old, steps: hop, ref slides } = *self;
        let shares = &demand::plan(old, slides, hop, choice);
        let (new, pieces, at_rest) = (Graph::default(), Vec::new(), Vec::new());
        rewrite::Rewrite { old, slides, shares, hop, new, pieces, at_rest }.run()
    }

    pub fn end_of_reuse(&self, choice: usize) -> Option<EndOfReuse> {
        let mut is_reused = Vec::new();
        for (id, node) in self.graph.nodes() {
            let slide = self.slides[id.index()].as_ref();
            let follows = node.operands.iter().any(|x| is_reused[x.node.index()]);
            let could = slide.is_some_and(|it| it.shift(self.steps).is_some());
            is_reused.push(
                (could && (id.index() < choice || node.op.is_input()))
                    || (follows && only_moves(&node.op)),
            );
            if follows && !is_reused[id.index()] {
                let (reason, better_hop) = match slide {
                    None => ("it needs the whole window", None),
                    Some(_) if could => ("its rows would take too much RAM", None),
                    Some(slide) => {
                        let nearest =
                            ((self.steps + slide.unit / 2) / slide.unit).max(1) * slide.unit;
                        let better = slide.shift(nearest).map(|_| nearest);
                        match better {
                            Some(_) => ("the hop moves it by no whole number of rows", better),
                            None => ("none of its rows is the same in the next run", None),
                        }
                    }
                };
                let operator =
                    node.origin.as_ref().map_or(node.op.name().into(), ToString::to_string);
                return Some(EndOfReuse { operator, reason, better_hop });
            }
        }
        None
    }
}
