//! Decides which rows of each value a run computes, and which values it keeps for the next.

use std::ops::Range;

use super::slides::Slide;
use crate::ir::*;

/// What a run does about one value that slides.
#[derive(Clone, Default)]
pub(super) struct Share {
    /// Up to two runs of rows, in order: as a rule those at the window's start, and those at its end.
    pub computed: Vec<Range<usize>>,
    /// The rows that its state holds, if it has one, and by how many they move.
    pub kept: Option<(Range<usize>, usize)>,
}

/// Adds `rows` to `runs`. Past two of them, the nearest are joined.
fn include(runs: &mut Vec<Range<usize>>, rows: Range<usize>) {
    if rows.is_empty() {
        return;
    }
    runs.insert(runs.partition_point(|run| run.start < rows.start), rows);
    loop {
        let gap = |at: usize| runs[at].start.saturating_sub(runs[at - 1].end);
        let nearest = (1..runs.len()).min_by_key(|&at| gap(at));
        let Some(at) = nearest.filter(|&at| runs.len() > 2 || gap(at) == 0) else { return };
        runs[at - 1].end = runs[at - 1].end.max(runs[at].end);
        runs.remove(at);
    }
}

/// A share for each node. Of the nodes from number `recomputed` on, only the input is kept.
pub(super) fn plan(
    graph: &Graph,
    slides: &[Option<Slide>],
    hop: usize,
    recomputed: usize,
) -> Vec<Share> {
    // Until its turn comes, a node's `computed` rows are those that its readers want.
    let mut shares = vec![Share::default(); slides.len()];
    let want_whole = |shares: &mut [Share], x: Value| {
        if let Some(slide) = &slides[x.node.index()] {
            include(&mut shares[x.node.index()].computed, 0..slide.rows);
        }
    };
    graph.results.iter().for_each(|&result| want_whole(&mut shares, result));
    for (id, node) in graph.nodes().rev() {
        let Some(slide) = &slides[id.index()] else {
            node.operands.iter().for_each(|&x| want_whole(&mut shares, x));
            continue;
        };
        let is_input = node.op.is_input();
        if is_input || (id.index() < recomputed && is_worth_keeping(graph, node, slide, slides)) {
            shares[id.index()].keep(slide, hop, is_input);
        }
        for rows in shares[id.index()].computed.clone() {
            for (position, &x) in node.operands.iter().enumerate() {
                match &slides[x.node.index()] {
                    Some(own) if !is_edge(node, slide, own) => {
                        let read = read_of(graph, node, slide, position, &rows);
                        include(&mut shares[x.node.index()].computed, own.clamp(read));
                    }
                    _ => want_whole(&mut shares, x),
                }
            }
        }
    }
    shares
}

/// Whether a part of a concatenation slides along another axis than the whole, and is taken whole.
pub(super) fn is_edge(node: &Node, slide: &Slide, part: &Slide) -> bool {
    node.op == Op::Concatenate(slide.axis) && part.axis != slide.axis
}

/// The rows of operand number `position` that `rows` of `node` read.
pub(super) fn read_of(
    graph: &Graph,
    node: &Node,
    slide: &Slide,
    position: usize,
    rows: &Range<usize>,
) -> Range<isize> {
    if node.op != Op::Concatenate(slide.axis) {
        return slide.rule.reads(rows);
    }
    let before: usize = node.operands[..position].iter().map(|&x| graph.dims(x)[slide.axis]).sum();
    rows.start as isize - before as isize..rows.end as isize - before as isize
}

/// What only moves elements is better done again, from a source that is kept. But rows that a
/// transpose makes contiguous are cheaper to shift.
fn is_worth_keeping(graph: &Graph, node: &Node, slide: &Slide, slides: &[Option<Slide>]) -> bool {
    let is_contiguous =
        |dims: &[usize], slide: &Slide| dims[..slide.axis].iter().all(|&size| size == 1);
    match (&node.op, node.operands.first()) {
        (Op::Transpose(_), Some(&x)) => {
            let source = slides[x.node.index()].as_ref();
            is_contiguous(node.types[0].dims(), slide)
                && source.is_some_and(|it| !is_contiguous(graph.dims(x), it))
        }
        (op, _) => !super::only_moves(op),
    }
}

impl Share {
    /// Takes from the last run what it can of the rows that are wanted. The input has no other source.
    fn keep(&mut self, slide: &Slide, hop: usize, is_input: bool) -> Option<()> {
        let (shift, Range { start, end }) = (slide.shift(hop)?, slide.steady.clone());
        let held = self.computed.first()?.start..self.computed.last()?.end.max(end);
        let reused = |run: &Range<usize>| (run.start.max(start)..run.end.min(end - shift)).len();
        let saved: usize = self.computed.iter().map(reused).sum();
        let fresh = [held.start..start, end - shift..held.end];
        // A few rows do not pay for another call at each edge.
        let is_worthwhile = is_input || 8 * saved >= fresh[0].len() + fresh[1].len();
        (saved > 0 && is_worthwhile).then_some(())?;
        self.computed.clear();
        fresh.into_iter().for_each(|rows| include(&mut self.computed, rows));
        self.kept = Some((held, shift));
        Some(())
    }
}
