//! SignalFilterBank: sums of spectral energy under overlapping triangles.
//!
//! Adjacent triangles share a band of bins. Band `n` gives its weighted sum to channel `n − 1`, and
//! its "unweighted" sum to channel `n`.

use super::*;
use crate::{ir::signal::Tap, limits, list::IntoList};

pub fn filter_bank(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, bins) = vector(graph, call, 0, U32)?;
    let channels = options(call)?.size("num_channels", 1..=usize::from(u16::MAX - 1))?;
    let taps = taps(graph, call, channels + 1, bins)?;
    signal::filter_bank(graph, x, &taps, channels)
}

/// The taps of `bands` bands, without the zeros that align them.
fn taps(graph: &Graph, call: &OperatorCall, bands: usize, bins: usize) -> Result<Vec<Tap>> {
    let tables = (1..=5).map(|input| call.ints_up_to(graph, input, limits::NODES));
    let tables: Vec<_> = tables.into_list::<Result<_>>()?;
    let (weights, layout) = tables.split_at(2);
    ensure!(
        layout.iter().all(|table| table.len() >= bands),
        "its starts and widths must cover {bands} bands"
    );
    let total: i64 = layout[2][..bands].iter().map(|&width| width.max(0)).sum();
    ensure!(
        total <= limits::NODES as i64,
        "its bands are {total} bins wide in all, and the limit is {}",
        limits::NODES
    );
    let mut taps = Vec::new();
    for (band, &width) in layout[2][..bands].iter().enumerate() {
        let (first_bin, first_weight) = (layout[0][band], layout[1][band]);
        for step in 0..width {
            let weight =
                |side: usize| weights[side].get(usize::try_from(first_weight + step).ok()?);
            let (Some(&rising), Some(&falling)) = (weight(0), weight(1)) else {
                bail!("band {band} runs past the end of its weights")
            };
            let (bin, weights) = (first_bin + step, [rising, falling]);
            if weights != [0; 2] {
                ensure!((0..bins as i64).contains(&bin), "band {band} reads bin {bin} of {bins}");
                taps.push(Tap { bin: bin as usize, band, weights });
            }
        }
    }
    Ok(taps)
}
