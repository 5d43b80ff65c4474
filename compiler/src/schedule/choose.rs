//! Cuts a region into passes, by dynamic programming over every pass worth considering.

use super::{Goal, NEARLY_FREE, NEARLY_FREE_WITH_ROWS, Pass, draft::Draft, timeline::Timeline};
use crate::list::IntoList;

/// Jobs in one pass.
const MOST_MEMBERS: usize = 24;

/// Bands into which a pass cuts its last job. It bounds the time that checking a plan takes.
const MOST_BANDS: usize = 256;

/// A pass, in brief.
#[derive(Clone, Copy)]
struct Offer {
    first: usize,
    band: usize,
    /// Whether it is lean, and whether it parks rows: see [`Draft`].
    thrift: [bool; 2],
    bytes: usize,
    cycles: u64,
}

pub(super) fn run(timeline: &Timeline, goal: Goal) -> Vec<Pass> {
    let offers = offers(timeline);
    let mut sizes: Vec<_> = offers.iter().flatten().map(|offer| offer.bytes).into_list();
    sizes.sort_unstable();
    sizes.dedup();
    let cycles_within =
        |bytes| fastest(&offers, bytes).last().copied().flatten().map(|(cycles, _)| cycles);
    let least_for = |most_cycles: u64| {
        let too_small = sizes.partition_point(|&bytes| {
            cycles_within(bytes).is_none_or(|cycles| cycles > most_cycles)
        });
        sizes.get(too_small).copied().unwrap_or(usize::MAX)
    };
    let share = if timeline.takes_rows { NEARLY_FREE_WITH_ROWS } else { NEARLY_FREE };
    let bytes = match goal {
        Goal::Speed => cycles_within(usize::MAX)
            .map_or(0, |best| least_for(best.saturating_add((best as f64 * share) as u64))),
        Goal::Within(budget) => least_for(cycles_within(budget).unwrap_or(u64::MAX)),
        Goal::Ram => least_for(u64::MAX),
    };

    let (best, mut passes, mut end) = (fastest(&offers, bytes), Vec::new(), offers.len());
    while let Some((_, offer)) = end.checked_sub(1).and_then(|last| best[last]) {
        let mut draft = Draft::new(timeline, end - 1, offer.band, offer.thrift);
        while draft.first() > offer.first && draft.extend().is_some() {}
        passes.push(draft.finish());
        end = offer.first;
    }
    passes.reverse();
    passes
}

/// For each job, the fewest cycles to get through it within `bytes`, and the last pass of those.
fn fastest(offers: &[Vec<Offer>], bytes: usize) -> Vec<Option<(u64, Offer)>> {
    let mut best: Vec<Option<(u64, Offer)>> = Vec::with_capacity(offers.len());
    for ending_here in offers {
        let mut winner: Option<(u64, Offer)> = None;
        for offer in ending_here.iter().filter(|offer| offer.bytes <= bytes) {
            let before = if offer.first == 0 {
                Some(0)
            } else {
                best[offer.first - 1].map(|(cycles, _)| cycles)
            };
            if let Some(cycles) = before.map(|before| before.saturating_add(offer.cycles))
                && winner.is_none_or(|(fewest, _)| cycles < fewest)
            {
                winner = Some((cycles, *offer));
            }
        }
        best.push(winner);
    }
    best
}

/// For each job, the passes that end with it.
fn offers(timeline: &Timeline) -> Vec<Vec<Offer>> {
    let whole = |last: usize| {
        Draft::new(timeline, last, timeline.items[last].job.rows, [false; 2]).price().0
    };
    // Streaming is for saving RAM, so it is of no use above the peak of running each job whole.
    let ceiling = (0..timeline.items.len()).map(whole).max().unwrap_or(0);
    let has_choice = timeline.items.iter().any(|item| item.job.work.candidates().len() > 1);
    let ending_with = |last: usize| {
        let mut offers = Vec::new();
        for band in bands(timeline.items[last].job.rows) {
            for thrift @ [lean, parks] in [[false; 2], [true, false], [false, true], [true; 2]] {
                if (has_choice || !lean) && (timeline.takes_rows || !parks) {
                    grow(timeline, last, band, thrift, ceiling, &mut offers);
                }
            }
        }
        // Of the passes over the same jobs, keep those that no other beats on both counts.
        offers.sort_by_key(|offer: &Offer| {
            (std::cmp::Reverse(offer.first), offer.bytes, offer.cycles)
        });
        offers.dedup_by(|larger, kept| larger.first == kept.first && larger.cycles >= kept.cycles);
        offers
    };
    (0..timeline.items.len()).map(ending_with).into_list()
}

/// Offers each pass that ends at `last`, up to `ceiling` bytes.
fn grow(
    timeline: &Timeline,
    last: usize,
    band: usize,
    thrift: [bool; 2],
    ceiling: usize,
    offers: &mut Vec<Offer>,
) {
    let mut draft = Draft::new(timeline, last, band, thrift);
    for _ in 0..MOST_MEMBERS {
        let (bytes, cycles) = draft.price();
        if bytes <= ceiling {
            offers.push(Offer { first: draft.first(), band, thrift, bytes, cycles });
        }
        if band == timeline.items[last].job.rows
            || draft.workspace() >= ceiling
            || draft.extend().is_none()
        {
            break;
        }
    }
}

/// Heights of band to try for `rows` rows: all of them, and some that suit the kernels' tiles.
fn bands(rows: usize) -> impl Iterator<Item = usize> {
    let least = rows.div_ceil(MOST_BANDS);
    let heights = [1, 2, 3, 4, 6, 8, 12, 24, 48].into_iter().map(move |height| height * least);
    heights.filter(move |&height| height < rows).chain([rows])
}
