//! Orders the jobs of a region for a low peak of live bytes.
//!
//! A beam search that may run any job within a window of the first one not yet run. The window
//! keeps the time linear, and makes a set of finished jobs a position and a mask.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use super::Aliases;
use crate::{list::IntoList, lower::*};

const WINDOW: usize = u64::BITS as usize;
const BEAM: usize = 16;

/// A job, with other jobs named by their position in the starting order.
#[derive(Default)]
struct Entry {
    job: JobId,
    after: Vec<usize>,
    /// Indices of the [`Tenant`]s that it touches.
    tenants: Vec<usize>,
}

/// A buffer that the region owns.
#[derive(Default)]
struct Tenant {
    bytes: usize,
    /// The jobs that touch it, in order.
    users: Vec<usize>,
    is_input: bool,
    is_output: bool,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// Every job before this one is done; bit `n` of `ahead` is set if job `next + n` is too.
    next: usize,
    ahead: u64,
    live: usize,
    peak: usize,
    /// The last job run, and the index in the previous beam of the progress before it.
    trail: (usize, usize),
}

/// The jobs of `region` that have work to do, in the order in which to do it.
pub(super) fn run(lowered: &Lowered, aliases: &Aliases, region: RegionId) -> Vec<JobId> {
    let mut jobs = lowered.regions[region].jobs.clone();
    jobs.retain(|&job| !aliases.removes(&lowered.jobs[job]));
    let jobs = with_copies_early(lowered, &entries(lowered, aliases, &jobs));
    let mut entries = entries(lowered, aliases, &jobs);
    let tenants = tenants(lowered, aliases, region, &mut entries);

    let live = tenants.iter().filter(|tenant| tenant.is_input).map(|tenant| tenant.bytes).sum();
    let start = Progress { live, ..Progress::default() };
    let given =
        (0..entries.len()).fold(start, |progress, entry| progress.run(entry, &entries, &tenants));
    match search(start, &entries, &tenants) {
        (peak, order) if peak < given.peak => {
            order.into_iter().map(|entry| entries[entry].job).into_list()
        }
        _ => jobs,
    }
}

/// Lowering writes state back last, but the sooner that happens, the sooner its source is free.
fn with_copies_early(lowered: &Lowered, entries: &[Entry]) -> Vec<JobId> {
    let is_write_back = |entry: &Entry| {
        let job = &lowered.jobs[entry.job];
        let owner = |access: &Access| lowered.buffers[access.view.buffer].owner;
        matches!(job.work, Work::Copy) && owner(&job.writes[0]) < owner(&job.reads[0])
    };
    let mut waiting: Vec<_> = entries.iter().map(|entry| entry.after.len()).into_list();
    let mut followers = vec![Vec::new(); entries.len()];
    for (number, entry) in entries.iter().enumerate() {
        entry.after.iter().for_each(|&earlier| followers[earlier].push(number));
    }
    let priority = |entry: usize| (is_write_back(&entries[entry]), Reverse(entry));
    let mut ready: BinaryHeap<_> =
        (0..entries.len()).filter(|&entry| waiting[entry] == 0).map(priority).collect();
    let mut order = Vec::new();
    while let Some((_, Reverse(entry))) = ready.pop() {
        order.push(entries[entry].job);
        for &follower in &followers[entry] {
            waiting[follower] -= 1;
            ready.extend((waiting[follower] == 0).then(|| priority(follower)));
        }
    }
    order
}

/// The reads and writes of one buffer that a later job may have to wait for.
#[derive(Default)]
struct History {
    reads: Vec<(usize, View)>,
    writes: Vec<(usize, View)>,
}

fn entries(lowered: &Lowered, aliases: &Aliases, jobs: &[JobId]) -> Vec<Entry> {
    let mut histories: HashMap<BufferId, History> = HashMap::new();
    let entry = |(position, &job): (usize, &JobId)| {
        let mut after = Vec::new();
        let mut wait_for = |touches: &[(usize, View)], view: View| {
            for &(other, seen) in touches {
                if other != position && seen.overlaps(view) {
                    after.push(other);
                }
            }
        };
        for view in lowered.jobs[job].reads.iter().map(|read| aliases.resolve(read.view)) {
            let history = histories.entry(view.buffer).or_default();
            wait_for(&history.writes, view);
            history.reads.push((position, view));
        }
        for view in lowered.jobs[job].writes.iter().map(|write| aliases.resolve(write.view)) {
            let history = histories.entry(view.buffer).or_default();
            for touches in [&mut history.reads, &mut history.writes] {
                wait_for(touches, view);
                // Whatever would wait for these now waits for this write.
                touches.retain(|&(_, seen)| !view.contains(seen));
            }
            history.writes.push((position, view));
        }
        after.sort_unstable();
        after.dedup();
        Entry { job, after, tenants: Vec::new() }
    };
    jobs.iter().enumerate().map(entry).into_list()
}

/// The buffers that `jobs` touch and `region` owns. Each job is told its own.
fn tenants(
    lowered: &Lowered,
    aliases: &Aliases,
    region: RegionId,
    entries: &mut [Entry],
) -> Vec<Tenant> {
    let (mut tenants, mut numbers) = (Vec::<Tenant>::new(), HashMap::new());
    for (position, entry) in entries.iter_mut().enumerate() {
        let job = &lowered.jobs[entry.job];
        for access in job.reads.iter().chain(&job.writes) {
            let buffer = aliases.resolve(access.view).buffer;
            let Buffer { bytes, owner } = lowered.buffers[buffer];
            if owner != Some(region) {
                continue;
            }
            let number = *numbers.entry(buffer).or_insert_with(|| {
                tenants.push(Tenant { bytes, ..Tenant::default() });
                tenants.len() - 1
            });
            if tenants[number].users.last() != Some(&position) {
                tenants[number].users.push(position);
                entry.tenants.push(number);
            }
        }
    }
    let number = |&view: &View| numbers.get(&aliases.resolve(view).buffer).copied();
    let Region { inputs, outputs, .. } = &lowered.regions[region];
    inputs.iter().filter_map(number).for_each(|input| tenants[input].is_input = true);
    outputs.iter().filter_map(number).for_each(|output| tenants[output].is_output = true);
    tenants
}

impl Progress {
    fn is_done(&self, entry: usize) -> bool {
        entry < self.next
            || (entry - self.next < WINDOW && self.ahead >> (entry - self.next) & 1 == 1)
    }

    fn run(self, entry: usize, entries: &[Entry], tenants: &[Tenant]) -> Self {
        let ahead = self.ahead | 1 << (entry - self.next);
        let finished = ahead.trailing_ones();
        let mut after = Self {
            next: self.next + finished as usize,
            ahead: ahead.unbounded_shr(finished),
            ..self
        };
        let mut freed = 0;
        for tenant in entries[entry].tenants.iter().map(|&tenant| &tenants[tenant]) {
            if !tenant.is_input && !tenant.users.iter().any(|&user| self.is_done(user)) {
                after.live += tenant.bytes;
            }
            if !tenant.is_output && tenant.users.iter().rev().all(|&user| after.is_done(user)) {
                freed += tenant.bytes;
            }
        }
        Self { peak: self.peak.max(after.live), live: after.live - freed, ..after }
    }
}

/// The lowest peak found, and the order that has it.
fn search(start: Progress, entries: &[Entry], tenants: &[Tenant]) -> (usize, Vec<usize>) {
    let mut beams = vec![vec![start]];
    for depth in 0..entries.len() {
        let mut found = Vec::new();
        for (parent, progress) in beams[depth].iter().enumerate() {
            for entry in progress.next..entries.len().min(progress.next + WINDOW) {
                let is_ready =
                    || entries[entry].after.iter().rev().all(|&earlier| progress.is_done(earlier));
                if !progress.is_done(entry) && is_ready() {
                    let next = progress.run(entry, entries, tenants);
                    found.push(Progress { trail: (entry, parent), ..next });
                }
            }
        }
        found.sort_by_key(|progress| (progress.peak, progress.live));
        let mut beam: Vec<Progress> = Vec::new();
        for progress in found {
            let is_same =
                |kept: &Progress| (kept.next, kept.ahead) == (progress.next, progress.ahead);
            if beam.len() < BEAM && !beam.iter().any(is_same) {
                beam.push(progress);
            }
        }
        beams.push(beam);
    }
    let mut index = 0;
    let step_back = |beam: &Vec<Progress>| {
        let entry;
        (entry, index) = beam[index].trail;
        entry
    };
    let mut order: Vec<_> = beams[1..].iter().rev().map(step_back).into_list();
    order.reverse();
    (beams[entries.len()][0].peak, order)
}
