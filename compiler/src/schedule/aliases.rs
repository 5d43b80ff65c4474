//! Removes copies, by computing a tensor in the place that it would be copied to.
//!
//! That one rule makes concatenations free, updates tensors in place, and lets loops and state
//! keep their values where they are.

use std::collections::HashMap;

use crate::lower::*;

/// For each buffer, the part of another that it lives in, if it has no bytes of its own.
#[derive(Debug)]
pub(crate) struct Aliases(Vec<Option<View>>);

/// One job's use of some bytes.
#[derive(Clone, Copy)]
struct Touch {
    position: usize,
    view: View,
    is_write: bool,
    in_step: bool,
}

impl Aliases {
    pub fn find(lowered: &Lowered) -> Self {
        let mut aliases = Self(vec![None; lowered.buffers.len()]);
        // Inner regions first, while each buffer that they borrow still stands for itself.
        (0..lowered.regions.len()).rev().for_each(|region| aliases.find_in(lowered, region));
        aliases
    }

    /// The same bytes, as part of a buffer that is no alias.
    pub fn resolve(&self, mut view: View) -> View {
        while let Some(home) = self.0[view.buffer] {
            view = home.part(view.offset, view.bytes);
        }
        view
    }

    /// Whether `job` is a copy that has nothing left to do.
    pub fn removes(&self, job: &Job) -> bool {
        matches!(job.work, Work::Copy)
            && self.resolve(job.reads[0].view) == self.resolve(job.writes[0].view)
    }

    fn find_in(&mut self, lowered: &Lowered, id: RegionId) {
        let region = &lowered.regions[id];
        let job_at = |position: usize| &lowered.jobs[region.jobs[position]];
        let mut touches = touches(lowered, region);
        for position in (0..region.jobs.len()).rev() {
            let Job { work: Work::Copy, reads, writes, .. } = job_at(position) else {
                continue;
            };
            let (source, target) = (reads[0].view, self.resolve(writes[0].view));
            let buffer = &lowered.buffers[source.buffer];
            let is_movable = buffer.owner == Some(id)
                && buffer.bytes == source.bytes
                && self.0[source.buffer].is_none();
            if !is_movable || source.buffer == target.buffer {
                continue;
            }
            // An input makes its new home live from the start, so it must be most of that.
            let (is_input, home) =
                (region.inputs.contains(&source), &lowered.buffers[target.buffer]);
            if is_input && (id != TOP || home.owner != Some(id) || 2 * source.bytes <= home.bytes) {
                continue;
            }
            let own = &touches[&source.buffer];
            let (birth, death) = own.iter().fold((position, position), |(a, b), touch| {
                (a.min(touch.position), b.max(touch.position))
            });
            let producer = job_at(birth);
            let conflicts = |touch: &Touch| match touch.position {
                at if is_input && at < position => touch.view.overlaps(target),
                at if at < birth || at == position || !touch.view.overlaps(target) => false,
                at if at == birth && !touch.is_write => {
                    let replaces =
                        touch.in_step && touch.view == target && producer.writes[0].view == source;
                    !replaces && !matches!(producer.work, Work::Copy)
                }
                at => at < position || (touch.is_write && at <= death),
            };
            if !touches[&target.buffer].iter().any(conflicts) {
                self.0[source.buffer] = Some(target);
                let moved = touches.remove(&source.buffer).unwrap_or_default();
                let moved = moved
                    .into_iter()
                    .map(|touch| Touch { view: self.resolve(touch.view), ..touch });
                touches.entry(target.buffer).or_default().extend(moved);
            }
        }
    }
}

fn touches(lowered: &Lowered, region: &Region) -> HashMap<BufferId, Vec<Touch>> {
    let mut touches: HashMap<_, Vec<_>> = HashMap::new();
    let mut record = |position, is_write, &Access { view, in_step, .. }: &Access| {
        touches.entry(view.buffer).or_default().push(Touch { position, view, is_write, in_step });
    };
    for (position, &job) in region.jobs.iter().enumerate() {
        lowered.jobs[job].reads.iter().for_each(|read| record(position, false, read));
        lowered.jobs[job].writes.iter().for_each(|write| record(position, true, write));
    }
    region.outputs.iter().for_each(|&output| record(usize::MAX, false, &Access::whole(output)));
    touches
}
