//! An input that the caller hands over band by band, while the model runs.
//!
//! In a schedule it is a kernel that does nothing. Whoever follows the schedule fills each band
//! just after that kernel's turn.

use core::{future::poll_fn, marker::PhantomData, ops::Range, task::Poll};

use crate::{
    Profile, SelfTestError,
    arena::Arena,
    call::Span,
    plain::Plain,
    profile::profile_slices,
    self_test::{Check, check_slices},
    stepwise::{Cursor, Instruction, Slice},
};

/// Where the bands of an input of `T` go.
#[derive(Clone, Copy)]
pub struct Rows<T> {
    /// Its number among the model's kernels.
    kernel: usize,
    span: Span,
    element: PhantomData<T>,
}

impl<T: Plain> Rows<T> {
    /// The input that kernel number `kernel` stands for, and whose rows go to `span`.
    pub const fn new(kernel: usize, span: Span) -> Self {
        Self { kernel, span, element: PhantomData }
    }

    /// The place of `rows`, which belong to `step`.
    #[inline(always)]
    pub fn band<const BYTES: usize>(
        self,
        arena: &mut Arena<BYTES>,
        step: usize,
        rows: Range<usize>,
    ) -> &mut [T] {
        let bytes = arena.bytes().get_mut(self.span.at(step, &rows)).unwrap_or_default();
        // SAFETY: any bytes are a valid `Plain`, and a `Plain` has no padding. The compiler's checker
        // proves that a band is aligned, so all of it is in the middle part.
        unsafe { bytes.align_to_mut().1 }
    }

    /// The first row and the place of the band that is due after `slice`, if one is.
    fn due<'a, const BYTES: usize>(
        self,
        arena: &'a mut Arena<BYTES>,
        slice: &Slice,
    ) -> Option<(usize, &'a mut [T])> {
        let (_, rows) = slice.work.clone().filter(|(kernel, _)| *kernel == self.kernel)?;
        Some((rows.start, self.band(arena, slice.step, rows)))
    }

    /// `fill`, as something to call after every slice.
    fn feeding<const BYTES: usize>(
        self,
        mut fill: impl FnMut(usize, &mut [T]),
    ) -> impl FnMut(&mut Arena<BYTES>, &Slice) {
        move |arena, slice| {
            if let Some((first_row, band)) = self.due(arena, slice) {
                fill(first_row, band);
            }
        }
    }

    /// Runs `schedule`, and yields after each slice.
    pub async fn run_async<const BYTES: usize>(
        &self,
        schedule: &[Instruction<BYTES>],
        arena: &mut Arena<BYTES>,
        mut fill: impl AsyncFnMut(usize, &mut [T]),
    ) {
        let mut cursor = Cursor::START;
        while let Some(slice) = cursor.advance(schedule, arena) {
            if let Some((first_row, band)) = self.due(arena, &slice) {
                fill(first_row, band).await;
            }
            let mut has_yielded = false;
            poll_fn(|context| {
                if core::mem::replace(&mut has_yielded, true) {
                    return Poll::Ready(());
                }
                context.waker().wake_by_ref();
                Poll::Pending
            })
            .await;
        }
    }

    /// Runs `schedule`, and counts the time in `fill` as that of the input's kernel.
    pub fn run_profiled<const BYTES: usize, const KERNELS: usize>(
        self,
        schedule: &[Instruction<BYTES>],
        arena: &mut Arena<BYTES>,
        fill: impl FnMut(usize, &mut [T]),
        profile: &mut Profile<KERNELS>,
        clock: impl FnMut() -> u32,
    ) {
        profile_slices(schedule, arena, profile, clock, self.feeding(fill));
    }

    /// Runs `schedule` on what `fill` gives, and compares every kernel that has a check.
    pub fn self_test<const BYTES: usize, const KERNELS: usize>(
        self,
        schedule: &[Instruction<BYTES>],
        arena: &mut Arena<BYTES>,
        fill: impl FnMut(usize, &mut [T]),
        names: &[&'static str; KERNELS],
        checks: &[Option<Check>; KERNELS],
    ) -> Result<(), SelfTestError> {
        check_slices(schedule, arena, names, checks, self.feeding(fill))
    }
}

/// Copies the part of `frame` from element `first` on into `band`.
#[inline(always)]
pub fn copy_band<T: Copy>(frame: &[T], first: usize, band: &mut [T]) {
    if let Some(part) = frame.get(first..).and_then(|rest| rest.get(..band.len())) {
        band.copy_from_slice(part);
    }
}
