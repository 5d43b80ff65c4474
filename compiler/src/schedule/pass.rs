//! A pass: consecutive jobs that advance down their tensors together, a band of rows each step.
//!
//! At step `t` a member computes rows `t · band + lead .. (t + 1) · band + lead`, as far as they
//! exist. A tensor that is both made and used up in the pass needs only a [`Line`], and no row is
//! computed twice.

use std::ops::Range;

use crate::lower::*;

#[derive(Clone, Debug, Default)]
pub(crate) struct Pass {
    pub members: Vec<Member>,
    /// The position in its region of the job after the last member.
    pub end: usize,
    pub steps: usize,
    pub lines: Vec<Line>,
    /// The buffers that it is first to write, and that need all their bytes.
    pub creates: Vec<BufferId>,
    pub overlap: Option<Overlap>,
    /// Bytes for its lines and its kernels' scratch.
    pub workspace: usize,
    /// Bytes in use while it runs, by anything in its region.
    pub bytes: usize,
    pub cycles: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub job: JobId,
    pub band: usize,
    pub lead: isize,
    /// Among the job's candidates, if it has any.
    pub kernel: usize,
    /// Within the workspace.
    pub scratch: Range<usize>,
    pub cycles: u64,
}

/// A window of `bytes` onto a buffer, which at step `t` starts at byte `t · advance + start`.
/// After each step its last `bytes − advance` bytes move to the front, so that kernels always see
/// their rows in one piece.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub buffer: BufferId,
    pub start: isize,
    pub advance: usize,
    pub bytes: usize,
    /// In the workspace.
    pub offset: usize,
    /// If it holds nothing from one step to the next and only the next member reads it, the
    /// position of its writer. Such lines share their bytes with each other and with scratch.
    pub fleeting: Option<usize>,
    /// Where in the workspace a fleeting line's last `bytes − advance` bytes wait for the next step.
    pub parking: usize,
}

/// `output` may share bytes with `input`, if it starts at least `distance` below it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overlap {
    pub input: BufferId,
    pub output: BufferId,
    pub distance: usize,
    pub saving: usize,
}
