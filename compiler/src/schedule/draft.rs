//! Builds a pass from its last job backward. Each earlier job gets the band that keeps pace
//! with its readers, and the least lead that has their rows ready.

use std::ops::Range;

use super::{
    Member, Overlap, Pass,
    pass::Line,
    sweep::{Sweep, best_overlap},
    timeline::{Item, Timeline, Use},
};
use crate::lower::*;

/// Operands beyond which a pass takes no more members. It bounds the time to price one.
const MOST_READS: usize = 64;

/// Bands in which the caller may have to hand over an input. It bounds the time to check a plan.
const MOST_INPUT_BANDS: isize = 1 << 13;

/// A pass that can still grow at the front.
pub(super) struct Draft<'a> {
    timeline: &'a Timeline<'a>,
    /// Whether each member takes the kernel with least scratch, rather than the fastest.
    lean: bool,
    /// Whether lines are made fleeting by parking the rows that they keep, which takes a second copy.
    parks: bool,
    /// With members and lines from the last to the first, and no places in the workspace yet.
    pass: Pass,
    /// Reads of buffers that no member writes so far, grouped by buffer.
    reads: Vec<Sweep<'a>>,
    /// Writes of whole buffers.
    writes: Vec<Sweep<'a>>,
    /// Every buffer that a member writes.
    written: Vec<BufferId>,
    created_bytes: usize,
    /// Of the lines that hold rows from one step to the next.
    lasting_bytes: usize,
    /// Of the fleeting lines and the scratch, which take turns.
    shared_bytes: usize,
    /// The shared bytes that the first member needs for its output and scratch.
    front_bytes: usize,
    /// The steps at which some member has rows, before they are renumbered from 0.
    steps: Range<isize>,
    /// For sliding the lines after one step.
    slide_cycles: u64,
}

/// What the members want of a buffer: at step `t`, bytes `t · advance + start .. t · advance + end`.
struct Need {
    advance: isize,
    start: isize,
    end: isize,
    last_reader: usize,
}

impl<'a> Draft<'a> {
    /// A pass of the one job at `last`.
    pub fn new(timeline: &'a Timeline, last: usize, band: usize, [lean, parks]: [bool; 2]) -> Self {
        let mut draft = Self {
            timeline,
            lean,
            parks,
            pass: Pass { end: last + 1, ..Pass::default() },
            reads: Vec::new(),
            writes: Vec::new(),
            written: Vec::new(),
            created_bytes: 0,
            lasting_bytes: 0,
            shared_bytes: 0,
            front_bytes: 0,
            steps: 0..0,
            slide_cycles: 0,
        };
        draft.admit(last, band, 0, None);
        draft
    }

    /// The position of the first member.
    pub fn first(&self) -> usize {
        self.pass.end - self.pass.members.len()
    }

    pub fn workspace(&self) -> usize {
        self.lasting_bytes + self.shared_bytes
    }

    /// Adds the job before the first member, if it can keep pace with the others.
    pub fn extend(&mut self) -> Option<()> {
        let position = self.first().checked_sub(1)?;
        let item = &self.timeline.items[position];
        let last_rows = self.timeline.items[self.pass.end - 1].job.rows;
        let is_written = |usage: &Use| self.written.contains(&usage.access.view.buffer);
        if item.job.rows == 1
            || last_rows == 1
            || self.reads.len() > MOST_READS
            || item.reads.iter().chain(&item.writes).any(is_written)
        {
            return None;
        }
        let output = &item.writes[0];
        let readers = &self.reads[self.readers(output.access.view.buffer)];
        if readers.is_empty() {
            let paced = item.job.rows * self.pass.members[0].band;
            return paced
                .is_multiple_of(last_rows)
                .then(|| self.admit(position, paced / last_rows, 0, None));
        }
        let Need { advance, start, end, last_reader } = Need::of(readers)?;
        let (view, pitch) = (output.access.view, output.access.pitch as isize);
        let is_too_fine =
            matches!(item.job.work, Work::Rows) && view.bytes as isize / advance > MOST_INPUT_BANDS;
        if pitch == 0 || advance % pitch != 0 || is_too_fine {
            return None;
        }
        let lead = (end - advance - view.offset as isize + pitch - 1).div_euclid(pitch);
        let start = start.min(lead * pitch);
        let (bytes, advance) = ((advance + lead * pitch - start) as usize, advance as usize);
        let most_fleeting = if self.parks { 2 * advance } else { advance };
        let fleeting = (bytes <= most_fleeting && last_reader == position + 1).then_some(position);
        let stays_inside =
            output.is_sole && output.lifetime.is_some_and(|lifetime| lifetime.last < self.pass.end);
        let line =
            Line { buffer: view.buffer, start, advance, bytes, offset: 0, fleeting, parking: 0 };
        let line = (stays_inside && bytes < view.bytes).then_some(line);
        self.admit(position, advance / pitch as usize, lead, line);
        Some(())
    }

    /// The part of `reads` that reads `buffer`, or else their end.
    fn readers(&self, buffer: BufferId) -> Range<usize> {
        let start = self.reads.iter().take_while(|read| read.buffer != buffer).count();
        start..start + self.reads[start..].iter().take_while(|read| read.buffer == buffer).count()
    }

    fn admit(&mut self, position: usize, band: usize, lead: isize, line: Option<Line>) {
        let item: &'a Item = &self.timeline.items[position];
        let cost = self.timeline.cost(item, band, self.lean);
        let (rows, height) = (item.job.rows as isize, band as isize);
        self.steps.start = self.steps.start.min((-lead).div_euclid(height));
        self.steps.end = self.steps.end.max((rows - lead + height - 1).div_euclid(height));
        self.pass.members.push(Member {
            job: item.id,
            band,
            lead,
            kernel: cost.kernel,
            scratch: 0..cost.scratch,
            cycles: cost.cycles,
        });
        self.pass.cycles = self.pass.cycles.saturating_add(cost.cycles);
        self.grow_workspace(line, cost.scratch);

        for read in &item.reads {
            let place = self.readers(read.access.view.buffer).end;
            self.reads.insert(place, Sweep::new(read, position, band, lead));
        }
        for write in &item.writes {
            let sweep = Sweep::new(write, position, band, lead);
            self.written.push(sweep.buffer);
            self.reads.drain(self.readers(sweep.buffer));
            if line.is_none() {
                self.create(sweep);
            }
        }
    }

    /// Makes room for a new first member's `line` and `scratch`.
    fn grow_workspace(&mut self, line: Option<Line>, scratch: usize) {
        let mut fleeting_bytes = 0;
        if let Some(line) = line {
            let bytes = line.bytes.next_multiple_of(ALIGNMENT);
            let (kept, mut copies) = (line.bytes - line.advance, 1);
            if line.fleeting.is_some() {
                (fleeting_bytes, copies) = (bytes, 2);
                self.lasting_bytes += kept.next_multiple_of(ALIGNMENT);
            } else {
                self.lasting_bytes += bytes;
            }
            if kept > 0 {
                self.slide_cycles += copies * self.timeline.costs.shift_cycles(kept);
            }
            self.pass.lines.push(line);
        }
        self.shared_bytes = self.shared_bytes.max(fleeting_bytes + self.front_bytes.max(scratch));
        self.front_bytes = fleeting_bytes + scratch;
    }

    /// Counts the buffer that `write` fills, if this is where its life starts.
    fn create(&mut self, write: Sweep<'a>) {
        let Use { access, lifetime: Some(lifetime), .. } = *write.usage else { return };
        if lifetime.first != Some(write.position) || self.pass.creates.contains(&write.buffer) {
            return;
        }
        self.created_bytes += lifetime.bytes;
        self.pass.creates.push(write.buffer);
        let is_whole = access.view.offset == 0 && access.view.bytes + ALIGNMENT > lifetime.bytes;
        if is_whole && access.pitch > 0 {
            self.writes.push(write);
        }
    }

    fn overlap(&self) -> Option<Overlap> {
        best_overlap(&self.reads, &self.writes, self.pass.end)
    }

    /// The bytes in use while the pass runs, and its cycles.
    pub fn price(&self) -> (usize, u64) {
        let (saving, distance) = self.overlap().map_or((0, 0), |it| (it.saving, it.distance));
        let live = self.timeline.items[self.first()].live;
        let bytes = live + self.created_bytes + self.workspace() - saving;
        // The input may first have to move up, to leave the distance free below it.
        let moves = if distance > 0 { self.timeline.costs.shift_cycles(saving) } else { 0 };
        let slides = self.steps.len() as u64 * self.slide_cycles;
        (bytes, self.pass.cycles.saturating_add(slides + moves))
    }

    /// Numbers the steps from 0, and lays out the workspace: lasting lines, then the shared bytes,
    /// where fleeting lines take the two ends in turn and scratch goes between them.
    pub fn finish(self) -> Pass {
        let (bytes, cycles) = self.price();
        let (overlap, first, workspace) = (self.overlap(), self.first(), self.workspace());
        let steps = self.steps.len();
        let mut pass = Pass { bytes, cycles, overlap, workspace, steps, ..self.pass };
        let move_scratch = |member: &mut Member, by: usize| {
            member.scratch = member.scratch.start + by..member.scratch.end + by;
        };
        pass.members.reverse();
        for member in &mut pass.members {
            member.lead += self.steps.start * member.band as isize;
            move_scratch(member, self.lasting_bytes);
        }
        let mut next_lasting = 0;
        for line in &mut pass.lines {
            let size = line.bytes.next_multiple_of(ALIGNMENT);
            line.start += self.steps.start * line.advance as isize;
            if line.fleeting.is_some() {
                line.parking = next_lasting;
                next_lasting += (line.bytes - line.advance).next_multiple_of(ALIGNMENT);
            }
            match line.fleeting {
                None => {
                    line.offset = next_lasting;
                    next_lasting += size;
                }
                Some(writer) if writer % 2 == 1 => line.offset = workspace - size,
                Some(writer) => {
                    line.offset = self.lasting_bytes;
                    for member in &mut pass.members[writer - first..][..2] {
                        move_scratch(member, size);
                    }
                }
            }
        }
        pass
    }
}

impl Need {
    /// `None` unless all `readers` move on, and at one pace.
    fn of(readers: &[Sweep]) -> Option<Self> {
        let Sweep { advance, start, end, position, .. } = *readers.first()?;
        let mut need = Self { advance, start, end, last_reader: position };
        for read in readers {
            if read.advance == 0 || read.advance != advance {
                return None;
            }
            need.start = need.start.min(read.start);
            need.end = need.end.max(read.end);
            need.last_reader = need.last_reader.max(read.position);
        }
        Some(need)
    }
}
