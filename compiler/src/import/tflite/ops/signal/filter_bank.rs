//! SignalFilterBank: sums of spectral energy under overlapping triangles.
//!
//! Adjacent triangles share a band of bins. Band `n` gives its weighted sum to channel `n − 1`, and
//! its "unweighted" sum to channel `n`.

use super::*;
use crate::{limits, list::IntoList};

/// One bin of a band.
struct Tap {
    bin: i64,
    band: usize,
    weights: [i64; 2],
}

pub fn filter_bank(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, bins) = vector(graph, call, 0, U32)?;
    let channels = options(call)?.size("num_channels", 1..=usize::from(u16::MAX - 1))?;
    let taps = taps(graph, call, channels + 1, bins)?;
    let energies = match taps.first() {
        None => return graph.fill(U64, &[channels], 0),
        Some(first) if taps.windows(2).all(|pair| pair[1].bin == pair[0].bin + 1) => {
            graph.slice_axis(x, 0, first.bin as usize, taps.len())?
        }
        Some(_) => {
            let bins = graph.constant(Tensor::vector(I32, taps.iter().map(|tap| tap.bin)));
            graph.gather(x, bins, 0)?
        }
    };
    let narrowest = if channels < usize::from(u8::MAX) { U8 } else { U16 };
    let bands = graph.constant(Tensor::vector(narrowest, taps.iter().map(|tap| tap.band)));
    let mut sums = graph.fill(U64, &[channels], 0)?;
    for side in 0..2 {
        let weights = graph.constant(Tensor::vector(I16, taps.iter().map(|tap| tap.weights[side])));
        let [targets, products] =
            graph.formulas([bands, energies, weights], |[bands, energies, weights]| {
                [bands.to(I32) - (1 - side), energies.to(U64) * weights.to(U64)]
            })?;
        sums = graph.add(Op::Scatter(Some(Add)), &[sums, targets, products])?;
    }
    Ok(sums)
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
                taps.push(Tap { bin, band, weights });
            }
        }
    }
    Ok(taps)
}
