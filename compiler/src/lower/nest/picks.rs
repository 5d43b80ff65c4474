//! Follows a gather whose indices are constants, so that a resize can stream.
//!
//! Its rows move down the operand unevenly. They are given an even pace close to theirs, such as
//! five rows for every two, and a window wide enough for how far they stray from it.

use super::{scope::Scope, *};
use crate::list::{IntoList, MapEach};

/// Rows times indices, beyond which a gather is not followed. It bounds the time that this takes.
const MOST_LOOKUPS: usize = 1 << 22;

/// What a row of a division counts as, so that only those of a picture's few rows are followed.
const DIVISION_LOOKUPS: usize = 256;

/// A counter that is read from a table or comes of a division, and its least and greatest value in each row.
pub(super) type Pick = (Counter, Vec<[isize; 2]>);

impl Scope<'_> {
    /// The least and greatest value of `index` in each row.
    fn bounds_by_row(&self, index: &Index) -> Vec<[isize; 2]> {
        let mut ranges = self.ranges.clone();
        let in_row = |row: isize| {
            ranges[ROW.0] = [row; 2];
            for (counter, bounds) in self.picks.iter().flatten() {
                ranges[counter.0] = bounds[row as usize];
            }
            index.bounds(&ranges)
        };
        (0..self.ranges[ROW.0][1] + 1).map(in_row).into_list()
    }

    /// Whether `index` has a counter that is followed.
    fn is_picked(&self, index: &Index) -> bool {
        self.picks.iter().flatten().any(|pick| index.factor(pick.0) != 0)
    }

    /// Whether gathers are followed, `index` depends on the row, and `lookups` a row are affordable.
    fn is_worth_following(&self, index: &Index, lookups: usize) -> bool {
        self.picks.is_some()
            && (index.factor(ROW) != 0 || self.is_picked(index))
            && (1..=MOST_LOOKUPS).contains(&lookups.saturating_mul(self.ranges[ROW.0][1] as usize))
    }

    /// Notes the two counters that are derived from `index` by `divisor`, as when rows are regrouped.
    pub fn follow_division(&mut self, index: &Index, divisor: isize, parts: [&Index; 2]) {
        if !self.is_worth_following(index, DIVISION_LOOKUPS) {
            return;
        }
        let [mut quotients, mut remainders] = parts.map_each(|it| (it.terms[0].0, Vec::new()));
        for bounds in self.bounds_by_row(index) {
            let [least, greatest] = bounds.map_each(|bound| bound.max(0) / divisor);
            let rest = bounds.map_each(|bound| bound.max(0) % divisor);
            quotients.1.push([least, greatest]);
            remainders.1.push(if least == greatest { rest } else { [0, divisor - 1] });
        }
        self.picks.get_or_insert_default().extend([quotients, remainders]);
    }

    /// Notes that `picked` is the element of `indices` at `position`, clamped to its own range.
    pub fn follow(&mut self, picked: &Index, indices: Value, position: &[Index]) {
        let (Some(Leaf::Constant(table)), &[(counter, _)]) =
            (self.leaves.get(&indices), &picked.terms[..])
        else {
            return;
        };
        let at = Index::flatten(position, self.graph.dims(indices));
        if !self.is_worth_following(&at, table.count()) {
            return;
        }
        let (table, last) = (table.ints(), self.ranges[counter.0][1]);
        let mut by_row = self.bounds_by_row(&at);
        for bounds in &mut by_row {
            let [from, to] = bounds.map_each(|at| (at.max(0) as usize).min(table.len() - 1));
            *bounds = [last, 0];
            for &entry in &table[from..=to] {
                let entry = entry.clamp(0, last as i64) as isize;
                *bounds = [bounds[0].min(entry), bounds[1].max(entry)];
            }
        }
        self.picks.get_or_insert_default().push((counter, by_row));
    }

    /// If `indices` into `view` move on with a followed gather: a pitch, and their least and greatest distance
    /// from that many elements a row.
    pub fn pace(&self, view: View, indices: &[Index]) -> Option<[isize; 3]> {
        indices.iter().find(|index| self.is_picked(index))?;
        // The elements in one of the operand's rows.
        let mut stride = 1;
        for (&value, leaf) in self.leaves {
            if matches!(leaf, Leaf::Memory(other) if *other == view) {
                let ty = self.graph.ty(value);
                stride = stride.max((ty.count() / ty.rows()) as isize);
            }
        }
        let all: Vec<_> = indices.iter().map(|index| self.bounds_by_row(index)).into_list();
        let last = all[0].len() - 1;
        let (travel, steps) = (all[0][last][0] - all[0][0][0], stride * last as isize);
        let (mut best, mut least) = (None, isize::MAX);
        // A band must move on by whole rows of the operand, so it is a multiple of `period` high.
        // Powers of two suit the strides of the layers that follow.
        for period in [1, 2, 4, 8] {
            let advance = (travel * period + steps / 2) / steps * stride;
            let (pitch, mut low, mut high) = (advance / period, isize::MAX, isize::MIN);
            for by_row in &all {
                for (row, [first, last]) in by_row.iter().enumerate() {
                    low = low.min(first - row as isize * pitch);
                    high = high.max(last - row as isize * pitch);
                }
            }
            if advance > 0 && advance % period == 0 && high - low + advance < least {
                (best, least) = (Some([pitch, low, high]), high - low + advance);
            }
        }
        best
    }
}
