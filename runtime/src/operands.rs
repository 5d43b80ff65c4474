//! Turns a call's ranges of the arena into the typed slices that its kernel takes.
//!
//! The types say what may overlap. Reads may overlap one another. A read may overlap the write only
//! if both are slices of cells, and scratch overlaps nothing.

use core::{cell::Cell, marker::PhantomData, ops::Range, ptr, slice};

use crate::{call::Span, plain::Plain};

/// An element that a kernel only reads, but that its write may lie over.
#[repr(transparent)]
pub struct ReadCell<T>(Cell<T>);

impl<T: Copy> ReadCell<T> {
    /// What it holds now.
    #[inline(always)]
    pub fn get(&self) -> T {
        self.0.get()
    }

    /// `cells`, only to be read.
    #[inline(always)]
    pub(crate) fn over(cells: &[Cell<T>]) -> &[Self] {
        // SAFETY: `Self` is a transparent wrapper of `Cell<T>`.
        unsafe { &*(ptr::from_ref(cells) as *const [Self]) }
    }
}

/// What a kernel reads: `&[T]`, `&[ReadCell<T>]`, or a tuple of reads, which may hold tuples too.
pub trait Reads<'a>: Sized {
    /// How many slices that makes.
    const COUNT: usize;

    /// Takes that many from `binder`.
    fn take(binder: &mut Binder<'a, '_, impl Lender>) -> Option<Self>;
}

impl<'a, T: Plain> Reads<'a> for &'a [T] {
    const COUNT: usize = 1;

    #[inline(always)]
    fn take(binder: &mut Binder<'a, '_, impl Lender>) -> Option<Self> {
        let buffer = binder.read::<T>(false)?;
        // SAFETY: the buffer is valid for `'a`, and avoids all that is written.
        Some(unsafe { &*buffer })
    }
}

impl<'a, T: Plain> Reads<'a> for &'a [ReadCell<T>] {
    const COUNT: usize = 1;

    #[inline(always)]
    fn take(binder: &mut Binder<'a, '_, impl Lender>) -> Option<Self> {
        let buffer = binder.read::<T>(true)?;
        // SAFETY: the buffer is valid for `'a`, and only cells write to it.
        Some(unsafe { &*(buffer as *const [ReadCell<T>]) })
    }
}

macro_rules! tuples {
    ($(($($read:ident)*))*) => {$(
        impl<'a, $($read: Reads<'a>),*> Reads<'a> for ($($read,)*) {
            const COUNT: usize = 0 $(+ $read::COUNT)*;

            #[inline(always)]
            fn take(_binder: &mut Binder<'a, '_, impl Lender>) -> Option<Self> {
                Some(($($read::take(_binder)?,)*))
            }
        }
    )*};
}

tuples!(() (A B) (A B C) (A B C D));

/// What a kernel writes: `&mut [T]`, or `&[Cell<T>]` if it can work in place.
pub trait Write<'a> {
    /// The `T`.
    type Element: Plain;
    /// Whether it is cells.
    const IS_CELLS: bool;

    /// # Safety
    ///
    /// `buffer` is valid for `'a`. Nothing else overlaps it, except cells if it is cells.
    unsafe fn over(buffer: *mut [Self::Element]) -> Self;
}

impl<'a, T: Plain> Write<'a> for &'a mut [T] {
    type Element = T;
    const IS_CELLS: bool = false;

    #[inline(always)]
    unsafe fn over(buffer: *mut [T]) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &mut *buffer }
    }
}

impl<'a, T: Plain> Write<'a> for &'a [Cell<T>] {
    type Element = T;
    const IS_CELLS: bool = true;

    #[inline(always)]
    unsafe fn over(buffer: *mut [T]) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &*(buffer as *const [Cell<T>]) }
    }
}

/// What a buffer is to a kernel.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Role {
    Read,
    Write,
    Scratch,
}

/// Stands between a call and its kernel, so that a test can hand the kernel copies of its buffers.
///
/// # Safety
///
/// `lend` gives `buffer` itself, or as many aligned and initialised elements that overlap nothing
/// else, and last until `finish` returns.
pub unsafe trait Lender: Sized {
    /// What the kernel gets for `buffer`.
    ///
    /// # Safety
    ///
    /// `buffer` is valid to read and write until `finish` returns.
    unsafe fn lend<T: Plain>(&mut self, buffer: *mut [T], role: Role) -> *mut [T];

    /// The kernel is about to run on what was lent.
    #[inline(always)]
    fn start(&mut self) {}

    /// The kernel has returned.
    #[inline(always)]
    fn finish(self) {}
}

/// Lends the arena's own buffers.
pub(crate) struct InPlace;

// SAFETY: it gives each buffer itself.
unsafe impl Lender for InPlace {
    #[inline(always)]
    unsafe fn lend<T: Plain>(&mut self, buffer: *mut [T], _: Role) -> *mut [T] {
        buffer
    }
}

/// Hands out the buffers of one call, from an arena that it has to itself for `'a`.
pub struct Binder<'a, 'b, L> {
    arena: *mut [u8],
    borrow: PhantomData<&'a mut [u8]>,
    lender: &'b mut L,
    reads: slice::Iter<'b, Span>,
    step: usize,
    rows: &'b Range<usize>,
    /// What reads must avoid. An empty range is `0..0`, and so avoids any other.
    write: Range<usize>,
    write_is_cells: bool,
    scratch: Range<usize>,
}

impl<'a, 'b, L: Lender> Binder<'a, 'b, L> {
    #[inline(always)]
    pub(crate) fn new(
        arena: &'a mut [u8],
        lender: &'b mut L,
        reads: &'b [Span],
        step: usize,
        rows: &'b Range<usize>,
    ) -> Self {
        let (borrow, reads, write, scratch) = (PhantomData, reads.iter(), 0..0, 0..0);
        Self { arena, borrow, lender, reads, step, rows, write, write_is_cells: false, scratch }
    }

    /// All the buffers, unless one is unaligned, outside the arena, or overlaps what it must not.
    #[inline(always)]
    pub(crate) fn bind<R: Reads<'a>, W: Write<'a>>(
        mut self,
        write: &Span,
        scratch: Range<usize>,
    ) -> Option<(R, W, &'a mut [u32])> {
        (self.write, self.write_is_cells) = (write.at(self.step, self.rows), W::IS_CELLS);
        self.scratch = scratch;
        if overlap(&self.write, &self.scratch) {
            return None;
        }
        let reads = R::take(&mut self)?;
        let write = self.lend(self.write.clone(), Role::Write)?;
        let scratch = self.lend(self.scratch.clone(), Role::Scratch)?;
        // SAFETY: both are valid for `'a` and avoid each other, and `read` checked the rest.
        Some(unsafe { (reads, W::over(write), &mut *scratch) })
    }

    /// The next read, which will be seen as `cells` or else as plain elements.
    #[inline(always)]
    fn read<T: Plain>(&mut self, cells: bool) -> Option<*mut [T]> {
        let range = self.reads.next()?.at(self.step, self.rows);
        let shares = cells && self.write_is_cells;
        if overlap(&range, &self.scratch) || (!shares && overlap(&range, &self.write)) {
            return None;
        }
        self.lend(range, Role::Read)
    }

    #[inline(always)]
    fn lend<T: Plain>(&mut self, range: Range<usize>, role: Role) -> Option<*mut [T]> {
        let first = self.arena.cast::<T>().wrapping_byte_add(range.start);
        let count = range.end.checked_sub(range.start)? / size_of::<T>();
        if !first.is_aligned() || range.end > self.arena.len() {
            return None;
        }
        // SAFETY: the elements are aligned and within the arena, and any bytes are a valid `Plain`.
        Some(unsafe { self.lender.lend(ptr::slice_from_raw_parts_mut(first, count), role) })
    }
}

#[inline(always)]
fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
