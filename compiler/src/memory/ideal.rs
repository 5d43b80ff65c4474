//! The run in which nothing is shared: each job whole, and a buffer for every tensor.

use super::contents::{Contents, Maker};
use crate::{list::IntoList, lower::*};

pub(super) struct Ideal<'a> {
    pub lowered: &'a Lowered,
    /// What each job's reads found.
    pub reads: Vec<Vec<Contents>>,
    /// What each region's outputs held at its end.
    pub outputs: Vec<Vec<Contents>>,
    buffers: Vec<Contents>,
}

/// What is there before a run: the inputs, then the states.
pub(super) fn given(lowered: &Lowered) -> impl Iterator<Item = (Maker, View)> {
    let inputs = lowered.regions[TOP].inputs.iter().enumerate();
    let states = lowered.states.iter().enumerate();
    let inputs = inputs.map(|(number, &view)| (Maker::Input(number), view));
    inputs.chain(states.map(|(number, &(view, _))| (Maker::State(number), view)))
}

impl<'a> Ideal<'a> {
    pub fn run(lowered: &'a Lowered) -> Self {
        let mut ideal = Self {
            lowered,
            reads: vec![Vec::new(); lowered.jobs.len()],
            outputs: vec![Vec::new(); lowered.regions.len()],
            buffers: vec![Contents::default(); lowered.buffers.len()],
        };
        for (maker, view) in given(lowered) {
            ideal.write(view, &Contents::of(maker, 0..view.bytes));
        }
        ideal.region(TOP);
        ideal
    }

    fn read(&self, view: View) -> Contents {
        self.buffers[view.buffer].read(view.offset..view.offset + view.bytes)
    }

    fn write(&mut self, view: View, contents: &Contents) {
        self.buffers[view.buffer].write(view.offset..view.offset + view.bytes, contents);
    }

    /// Marks everything that job `id` writes as its own.
    fn claim(&mut self, id: JobId) {
        for (number, Access { view, .. }) in self.lowered.jobs[id].writes.iter().enumerate() {
            self.write(*view, &Contents::of(Maker::Job(id, number), 0..view.bytes));
        }
    }

    fn region(&mut self, region: RegionId) {
        let Region { jobs, outputs, .. } = &self.lowered.regions[region];
        for &id in jobs {
            let job = &self.lowered.jobs[id];
            self.reads[id] = job.reads.iter().map(|read| self.read(read.view)).into_list();
            if let Work::Copy = job.work {
                self.write(job.writes[0].view, &self.reads[id][0].clone());
                continue;
            }
            // A loop's body starts from values that are the loop's own, and so does what follows.
            self.claim(id);
            for nested in job.work.regions() {
                self.region(nested);
                self.claim(id);
            }
        }
        self.outputs[region] = outputs.iter().map(|&output| self.read(output)).into_list();
    }
}
