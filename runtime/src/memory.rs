//! The only field of a generated struct. It has no method, so a user's code can do nothing with it.

use crate::{
    arena::Arena,
    stepwise::{Cursor, Instruction, yield_between_slices},
};

/// A model's arena and, if the model has state, a [`Bookmark`].
#[repr(C)]
pub struct Memory<const BYTES: usize, B = ()> {
    arena: Arena<BYTES>,
    bookmark: B,
}

/// Does the rest of a run.
type Resume<const BYTES: usize> = fn(&mut Arena<BYTES>, &mut Cursor);

/// Where a run stands whose future may be dropped. Its state is half updated until it has ended.
#[repr(C, align(8))]
pub struct Bookmark<const BYTES: usize> {
    /// Set while a run is unfinished. As a pointer, it links the schedule only with `run_async`.
    resume: Option<Resume<BYTES>>,
    cursor: Cursor,
    /// The compiler counts 24 bytes, whatever the width of a pointer.
    padding: [u8; 16 - 2 * size_of::<usize>()],
}

/// The memory of a model without state. It is all zeros, so that a `static` takes no flash.
pub const fn stateless<const BYTES: usize>() -> Memory<BYTES> {
    Memory { arena: Arena::ZERO, bookmark: () }
}

/// The memory of a model with state, all zeros too.
pub const fn stateful<const BYTES: usize>() -> Memory<BYTES, Bookmark<BYTES>> {
    let bookmark = Bookmark { resume: None, cursor: Cursor::START, padding: [0; _] };
    Memory { arena: Arena::ZERO, bookmark }
}

/// The arena, to be read.
#[inline(always)]
pub const fn arena<const BYTES: usize, B>(memory: &Memory<BYTES, B>) -> &Arena<BYTES> {
    &memory.arena
}

/// The arena, to be written.
#[inline(always)]
pub const fn arena_mut<const BYTES: usize, B>(memory: &mut Memory<BYTES, B>) -> &mut Arena<BYTES> {
    &mut memory.arena
}

/// Runs `schedule` so that, if the future is dropped, `resume` can do the rest.
pub async fn run_resumably<const BYTES: usize>(
    schedule: &[Instruction<BYTES>],
    memory: &mut Memory<BYTES, Bookmark<BYTES>>,
    resume: Resume<BYTES>,
) {
    (memory.bookmark.resume, memory.bookmark.cursor) = (Some(resume), Cursor::START);
    finish_async(schedule, memory).await;
}

/// Finishes a run whose future was dropped, if there is one.
#[inline(always)]
pub fn finish<const BYTES: usize>(memory: &mut Memory<BYTES, Bookmark<BYTES>>) {
    if let Some(resume) = memory.bookmark.resume.take() {
        resume(&mut memory.arena, &mut memory.bookmark.cursor);
    }
}

/// As [`finish`], but yields between slices of work.
pub async fn finish_async<const BYTES: usize>(
    schedule: &[Instruction<BYTES>],
    Memory { arena, bookmark }: &mut Memory<BYTES, Bookmark<BYTES>>,
) {
    if bookmark.resume.is_some() {
        yield_between_slices(schedule, arena, &mut bookmark.cursor).await;
        bookmark.resume = None;
    }
}

/// Forgets a run whose future was dropped, since the state is to be set afresh.
pub const fn abandon<const BYTES: usize>(memory: &mut Memory<BYTES, Bookmark<BYTES>>) {
    memory.bookmark.resume = None;
}
