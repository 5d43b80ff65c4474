//! Finds room in a region's part of the arena.
//!
//! A new buffer goes at one end of a gap. When no gap will do, the live buffers move apart so that
//! all free bytes lie together, just below the input that the output may overlap. So fragmentation
//! costs a few cycles and never any RAM.

use std::ops::Range;

use super::Shift;
use crate::{
    lower::BufferId,
    schedule::{Overlap, Pass, Schedule},
};

/// Bytes that are taken. The workspace of the current pass is no buffer.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub buffer: Option<BufferId>,
    pub offset: usize,
    bytes: usize,
}

/// A region's part of the arena.
#[derive(Clone)]
pub(super) struct Space {
    pub bounds: Range<usize>,
    /// By offset.
    pub blocks: Vec<Taken>,
}

impl Space {
    pub fn insert(&mut self, buffer: Option<BufferId>, offset: usize, bytes: usize) {
        let position = self.blocks.partition_point(|block| block.offset < offset);
        self.blocks.insert(position, Taken { buffer, offset, bytes });
    }

    fn position(&self, buffer: Option<BufferId>) -> Option<usize> {
        self.blocks.iter().position(|block| block.buffer == buffer)
    }

    /// Takes the smallest gap that will do, at the end nearer an end of the space.
    fn take(&mut self, buffer: Option<BufferId>, bytes: usize) -> Option<()> {
        let (mut gaps, mut start) = (Vec::new(), self.bounds.start);
        for block in &self.blocks {
            gaps.push(start..block.offset);
            start = start.max(block.offset + block.bytes);
        }
        gaps.push(start..self.bounds.end);
        let gap = gaps.into_iter().filter(|gap| gap.len() >= bytes).min_by_key(Range::len)?;
        let is_low = gap.start - self.bounds.start < self.bounds.end - gap.end;
        self.insert(buffer, if is_low { gap.start } else { gap.end - bytes }, bytes);
        Some(())
    }

    /// Puts the output as high as it may go, if nothing but the input is in the way.
    fn take_over(&mut self, overlap: Overlap, bytes: usize) -> Option<()> {
        let position = self.position(Some(overlap.input))?;
        let floor = position.checked_sub(1).map_or(self.bounds.start, |below| {
            self.blocks[below].offset + self.blocks[below].bytes
        });
        let ceiling = self.blocks.get(position + 1).map_or(self.bounds.end, |above| above.offset);
        let offset = self.blocks[position]
            .offset
            .checked_sub(overlap.distance)?
            .min(ceiling.checked_sub(bytes)?);
        (offset >= floor).then(|| self.insert(Some(overlap.output), offset, bytes))
    }

    /// Moves the blocks before `split` to the bottom, and the others to the top.
    fn compact(&mut self, split: usize) -> Vec<Shift> {
        let mut shifts = Vec::new();
        let mut shift = |block: &mut Taken, to: usize| {
            if block.offset != to {
                shifts.push(Shift { from: block.offset, to, bytes: block.bytes });
            }
            block.offset = to;
        };
        let Range { mut start, mut end } = self.bounds;
        for block in &mut self.blocks[..split] {
            shift(block, start);
            start += block.bytes;
        }
        for block in self.blocks[split..].iter_mut().rev() {
            end -= block.bytes;
            shift(block, end);
        }
        shifts
    }

    /// This space with room taken for `pass`, if that can be done without moving anything.
    fn with(&self, pass: &Pass, schedule: &Schedule, overlap: Option<Overlap>) -> Option<Self> {
        let (mut space, bytes) = (self.clone(), |buffer| schedule.lifetimes[&buffer].bytes);
        if let Some(overlap) = overlap {
            space.take_over(overlap, bytes(overlap.output))?;
        }
        for &buffer in &pass.creates {
            if overlap.is_none_or(|overlap| overlap.output != buffer) {
                space.take(Some(buffer), bytes(buffer))?;
            }
        }
        if pass.workspace > 0 {
            space.take(None, pass.workspace)?;
        }
        Some(space)
    }

    /// Takes room for `pass`, and gives the moves that must come first.
    pub fn make_room(&mut self, pass: &Pass, schedule: &Schedule) -> Vec<Shift> {
        let in_place = pass.overlap.filter(|overlap| overlap.distance == 0);
        let unmoved = [in_place, None, pass.overlap]
            .into_iter()
            .find_map(|overlap| self.with(pass, schedule, overlap));
        let mut shifts = Vec::new();
        let placed = unmoved.or_else(|| {
            let middle = self.bounds.start.midpoint(self.bounds.end);
            let input = pass.overlap.and_then(|overlap| self.position(Some(overlap.input)));
            shifts = self.compact(
                input.unwrap_or_else(|| self.blocks.partition_point(|block| block.offset < middle)),
            );
            self.with(pass, schedule, None).or_else(|| self.with(pass, schedule, pass.overlap))
        });
        // Should the schedule have miscounted, the checker reports the buffers that were not placed.
        if let Some(space) = placed {
            *self = space;
        }
        shifts
    }
}
