//! Where a model's time goes.

use core::fmt;

use crate::{
    arena::Arena,
    stepwise::{Cursor, Instruction, Slice},
};

/// The cycles that each of a model's `KERNELS` kernels has taken, summed over runs.
///
/// The model's `profile()` makes one, and its `run_profiled` adds to it. It prints as a table,
/// through `core::fmt` or, with that feature, `defmt`. Name its type as `Profile<{ Kws::KERNELS }>`,
/// since the number varies between targets and releases.
#[derive(Clone, Debug)]
pub struct Profile<const KERNELS: usize> {
    names: &'static [&'static str; KERNELS],
    cycles: [u64; KERNELS],
    copying: u64,
}

impl<const KERNELS: usize> Profile<KERNELS> {
    /// Each kernel in the order of running, named after the model's operators that it computes.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + '_ {
        self.names.iter().copied().zip(self.cycles.iter().copied())
    }

    /// The cycles of all kernels, and of moving rows between them.
    pub fn total(&self) -> u64 {
        self.cycles.iter().fold(self.copying, |total, &cycles| total.wrapping_add(cycles))
    }

    /// Forgets all runs so far.
    pub fn clear(&mut self) {
        self.cycles.fill(0);
        self.copying = 0;
    }
}

impl<const KERNELS: usize> fmt::Display for Profile<KERNELS> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.iter().try_for_each(|(name, cycles)| writeln!(f, "{cycles:>10}  {name}"))?;
        write!(f, "{:>10}  in all", self.total())
    }
}

#[cfg(feature = "defmt")]
impl<const KERNELS: usize> defmt::Format for Profile<KERNELS> {
    fn format(&self, f: defmt::Formatter) {
        for (name, cycles) in self.iter() {
            defmt::write!(f, "{=u64:010}  {=str}\n", cycles, name);
        }
        defmt::write!(f, "{=u64:010}  in all", self.total());
    }
}

/// A profile of no runs.
pub const fn empty_profile<const KERNELS: usize>(
    names: &'static [&'static str; KERNELS],
) -> Profile<KERNELS> {
    Profile { names, cycles: [0; KERNELS], copying: 0 }
}

/// Runs `schedule`, reading `clock` after every slice, so that it may wrap during a run.
pub fn run_profiled<const BYTES: usize, const KERNELS: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    profile: &mut Profile<KERNELS>,
    clock: impl FnMut() -> u32,
) {
    profile_slices(schedule, arena, profile, clock, |_, _| {});
}

/// As [`run_profiled`], where each slice ends with `feed`.
pub(crate) fn profile_slices<const BYTES: usize, const KERNELS: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    profile: &mut Profile<KERNELS>,
    mut clock: impl FnMut() -> u32,
    mut feed: impl FnMut(&mut Arena<BYTES>, &Slice),
) {
    let (mut cursor, mut before) = (Cursor::default(), clock());
    while let Some(slice) = cursor.advance(schedule, arena) {
        feed(arena, &slice);
        let now = clock();
        let kernel = slice.work.and_then(|(kernel, _)| profile.cycles.get_mut(kernel));
        let account = kernel.unwrap_or(&mut profile.copying);
        *account = account.wrapping_add(now.wrapping_sub(before).into());
        before = now;
    }
}
