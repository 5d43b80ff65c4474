//! Follows a gather whose indices are constants, so that a resize can stream.
//!
//! Its rows move down the operand unevenly. They are given an even pace close to theirs, such as
//! five rows for every two, and a window wide enough for how far they stray from it.

use super::{scope::Scope, *};
use crate::list::{IntoList, MapEach};

/// Rows times indices, beyond which a gather is not followed. It bounds the time that this takes.
const MOST_LOOKUPS: usize = 1 << 22;

/// A counter that is read from a table, and its least and greatest value in each row.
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

    /// What `index` multiplies a followed counter by, if it has one.
    fn pick_factor(&self, index: &Index) -> Option<isize> {
        self.picks.iter().flatten().map(|pick| index.factor(pick.0)).find(|&factor| factor != 0)
    }

    /// Notes that `picked` is the element of `indices` at `position`, clamped to its own range.
    pub fn follow(&mut self, picked: &Index, indices: Value, position: &[Index]) {
        let (Some(Leaf::Constant(table)), &[(counter, _)], Some(_)) =
            (self.leaves.get(&indices), &picked.terms[..], &self.picks)
        else {
            return;
        };
        let at = Index::flatten(position, self.graph.dims(indices));
        let moves = at.factor(ROW) != 0 || self.pick_factor(&at).is_some();
        let lookups = table.count().saturating_mul(self.ranges[ROW.0][1] as usize);
        if !moves || !(1..=MOST_LOOKUPS).contains(&lookups) {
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

    /// If `indices` move on with a followed gather: a pitch, and their least and greatest distance
    /// from that many elements a row.
    pub fn pace(&self, indices: &[Index]) -> Option<[isize; 3]> {
        let stride = indices.iter().find_map(|index| self.pick_factor(index))?.abs();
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
