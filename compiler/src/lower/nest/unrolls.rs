//! Which loops LLVM unrolls whole, at opt-level 3.

/// Its budget for the operations of an unrolled loop.
pub(crate) const BUDGET: usize = 300;

/// For a loop of up to this many trips, it works out what unrolling would simplify.
pub(crate) const TRIPS_SIMULATED: usize = 10;

/// How many times the budget may grow as a result.
const MOST_BOOST: usize = 4;

/// Whether it may unroll `trips` of a body that has at least these `operations`.
pub(crate) fn at_most(trips: usize, operations: usize) -> bool {
    let budget = if trips <= TRIPS_SIMULATED { MOST_BOOST * BUDGET } else { BUDGET };
    trips.saturating_mul(operations.max(1)) <= budget
}
