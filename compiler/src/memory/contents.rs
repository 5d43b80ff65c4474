//! Memory in which each byte holds, instead of a value, the name of the value.

use std::ops::Range;

use crate::{list::IntoList, lower::JobId};

/// A tensor, by who made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Maker {
    Input(usize),
    State(usize),
    /// A job, and which of its writes.
    Job(JobId, usize),
}

/// The bytes at `start..end` are those of `maker`'s tensor from `first` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    start: usize,
    end: usize,
    maker: Maker,
    first: usize,
}

/// Sorted, disjoint runs, none of which continues the one before. All other bytes are garbage.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Contents(Vec<Run>);

impl Contents {
    /// Bytes `range` of a tensor, from offset 0.
    pub fn of(maker: Maker, range: Range<usize>) -> Self {
        Self(Vec::from_iter((!range.is_empty()).then_some(Run {
            start: 0,
            end: range.len(),
            maker,
            first: range.start,
        })))
    }

    /// The indices of the runs that have a byte in `range`.
    fn touching(&self, range: &Range<usize>) -> Range<usize> {
        self.0.partition_point(|run| run.end <= range.start)
            ..self.0.partition_point(|run| run.start < range.end)
    }

    /// What `range` holds, from offset 0.
    pub fn read(&self, range: Range<usize>) -> Self {
        if range.is_empty() {
            return Self::default();
        }
        let cut = |run: &Run| {
            let (start, end) = (run.start.max(range.start), run.end.min(range.end));
            Run {
                start: start - range.start,
                end: end - range.start,
                first: run.first + start - run.start,
                ..*run
            }
        };
        Self(self.0[self.touching(&range)].iter().map(cut).into_list())
    }

    /// Replaces all of `range` with `new`.
    pub fn write(&mut self, range: Range<usize>, new: &Self) {
        if range.is_empty() {
            return;
        }
        // With the neighbours, which the new runs may continue.
        let replaced = self.touching(&(range.start.saturating_sub(1)..range.end + 1));
        let mut runs: Vec<Run> = Vec::new();
        let mut append = |run: Run| match runs.last_mut() {
            Some(last)
                if (last.end, last.maker, last.first + last.end - last.start)
                    == (run.start, run.maker, run.first) =>
            {
                last.end = run.end
            }
            _ => runs.push(run),
        };
        let old = &self.0[replaced.clone()];
        if let Some(below) = old.first().filter(|run| run.start < range.start) {
            append(Run { end: range.start, ..*below });
        }
        for run in &new.0 {
            append(Run { start: run.start + range.start, end: run.end + range.start, ..*run });
        }
        if let Some(above) = old.last().filter(|run| run.end > range.end) {
            append(Run {
                start: range.end,
                first: above.first + range.end - above.start,
                ..*above
            });
        }
        self.0.splice(replaced, runs);
    }
}
