//! A model's schedule as a table, to be run one bounded slice of work at a time.
//!
//! `run` itself is straight-line code. This form serves `run_async`, `run_profiled` and
//! `self_test`, and is linked only if one of them is called.

use core::{future::poll_fn, ops::Range, task::Poll};

use crate::{arena::Arena, call::Band};

/// One entry of a schedule. Counters, flags and indices are at offsets in the arena.
#[allow(missing_docs)]
pub enum Instruction<const BYTES: usize> {
    /// Runs this step's band of kernel number `kernel`, at most `slice` rows at a time.
    Call {
        kernel: usize,
        run: fn(&mut Arena<BYTES>, usize, Range<usize>),
        band: Band,
        slice: usize,
    },
    /// Copies bytes within the arena.
    Shift {
        from: usize,
        to: usize,
        bytes: usize,
    },
    /// Ends a step of a pass: goes back to `start` until `steps` are done.
    NextStep {
        start: usize,
        steps: usize,
    },
    /// Sets a loop's counter to 0.
    Clear {
        counter: usize,
    },
    /// Adds 1 to a loop's counter.
    Count {
        counter: usize,
    },
    /// Jumps if the `i32` at `at` is `value`.
    JumpIfEqual {
        at: usize,
        value: i32,
        to: usize,
    },
    /// Jumps if the byte at `flag` is 0.
    JumpUnless {
        flag: usize,
        to: usize,
    },
    Jump {
        to: usize,
    },
}

/// A piece of work that has been done.
pub(crate) struct Slice {
    /// The kernel's number, and the rows that it computed; nothing for a copy.
    pub work: Option<(usize, Range<usize>)>,
    pub step: usize,
}

/// A position in a schedule.
#[derive(Default)]
pub struct Cursor {
    next: u32,
    step: u32,
    /// Rows of the current band that are done.
    done: u32,
}

impl Cursor {
    pub(crate) const START: Self = Self { next: 0, step: 0, done: 0 };

    /// Does the next slice of work, unless the schedule has ended.
    pub(crate) fn advance<const BYTES: usize>(
        &mut self,
        schedule: &[Instruction<BYTES>],
        arena: &mut Arena<BYTES>,
    ) -> Option<Slice> {
        loop {
            let (instruction, step) = (schedule.get(self.next as usize)?, self.step as usize);
            match *instruction {
                Instruction::Call { kernel, run, band, slice } => {
                    let all = band.at(step).unwrap_or(0..0);
                    let start = all.start.saturating_add(self.done as usize);
                    let rows = start..all.end.min(start.saturating_add(slice));
                    if !rows.is_empty() {
                        run(arena, step, rows.clone());
                        self.done = self.done.saturating_add(slice as u32);
                        return Some(Slice { work: Some((kernel, rows)), step });
                    }
                    (self.next, self.done) = (self.next + 1, 0);
                }
                Instruction::Shift { from, to, bytes } => {
                    arena.shift(from, to, bytes);
                    self.next += 1;
                    return Some(Slice { work: None, step });
                }
                _ => {
                    let jump = self.steer(instruction, arena.bytes());
                    self.next = jump.map_or(self.next + 1, |to| to as u32);
                }
            }
        }
    }

    /// Carries out an instruction that only directs others, and gives its jump if it takes one.
    fn steer<const BYTES: usize>(
        &mut self,
        instruction: &Instruction<BYTES>,
        arena: &mut [u8],
    ) -> Option<usize> {
        match *instruction {
            Instruction::NextStep { start, steps } => {
                self.step = if self.step + 1 < steps as u32 { self.step + 1 } else { 0 };
                (self.step > 0).then_some(start)
            }
            Instruction::Clear { counter } | Instruction::Count { counter } => {
                let word = arena.get_mut(counter..)?.first_chunk_mut()?;
                let counts = matches!(instruction, Instruction::Count { .. });
                *word = if counts {
                    i32::from_le_bytes(*word).wrapping_add(1).to_le_bytes()
                } else {
                    [0; 4]
                };
                None
            }
            Instruction::JumpIfEqual { at, value, to } => {
                (i32::from_le_bytes(*arena.get(at..)?.first_chunk()?) == value).then_some(to)
            }
            Instruction::JumpUnless { flag, to } => (*arena.get(flag)? == 0).then_some(to),
            Instruction::Jump { to } => Some(to),
            Instruction::Call { .. } | Instruction::Shift { .. } => None,
        }
    }
}

/// Runs `schedule` from `cursor` to its end.
pub fn run_rest<const BYTES: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    cursor: &mut Cursor,
) {
    while cursor.advance(schedule, arena).is_some() {}
}

/// Runs `schedule`, one slice a poll.
pub async fn run_async<const BYTES: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
) {
    yield_between_slices(schedule, arena, &mut Cursor::default()).await;
}

/// As [`run_rest`], but does one slice a poll, and asks at once to be polled again.
pub(crate) async fn yield_between_slices<const BYTES: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    cursor: &mut Cursor,
) {
    poll_fn(|context| match cursor.advance(schedule, arena) {
        None => Poll::Ready(()),
        Some(_) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}
