//! The steps of TFLite Micro's integer front end for sound, bit for bit.

use std::ops::Range;

use crate::{
    Result,
    error::{bail, ensure},
    ir::{ElementType::*, *},
    list::MapEach,
};

/// The length of `x`, if it is a vector of `element`.
pub fn vector(graph: &Graph, x: Value, element: ElementType) -> Result<usize> {
    match *graph.dims(x) {
        [length @ (1..)] if graph.element(x) == element => Ok(length),
        _ => bail!("it takes a vector of {element}, not {}", graph.ty(x)),
    }
}

/// Each frame of `x` times `weights`, which have `shift` fractional bits. Results saturate.
pub fn window(graph: &mut Graph, x: Value, weights: Value, shift: usize) -> Result<Value> {
    let length = vector(graph, weights, I16)?;
    let (count, dims) = (graph.ty(x).count(), graph.dims(x).to_vec());
    ensure!(
        graph.element(x) == I16 && count.is_multiple_of(length),
        "{} does not divide into i16 frames of {length}",
        graph.ty(x)
    );
    let is_fraction = |weight: &i64| (0..=1 << shift).contains(weight);
    let fits = matches!(graph.op(weights), Op::Constant(it) if it.ints().iter().all(is_fraction));
    graph.formula([x, weights], |[x, weights]| {
        let y = (x.reshape(&[count / length, length]).to(I32) * weights.to(I32)) >> shift;
        if fits { y.to(I16) } else { y.saturate(I16) }.reshape(&dims)
    })
}

/// The samples shifted left as far as they fit, and the count of those bits.
pub fn auto_scale(graph: &mut Graph, x: Value) -> Result<[Value; 2]> {
    vector(graph, x, I16)?;
    let bits = graph.add(Headroom {}.into(), &[x])?;
    // The mask changes nothing, but spares each shift a check of its amount.
    Ok([graph.formula([x, bits], |[x, bits]| x << (bits & 15).to(I16))?, bits])
}

/// See [`IntegerFft`].
pub fn rfft(graph: &mut Graph, mut x: Value, length: usize) -> Result<Value> {
    // Kernels take samples in pairs.
    if let Some(&size) = graph.dims(x).last().filter(|&&size| size % 2 == 1 && size < length) {
        x = graph.resize_axis(x, graph.rank(x) - 1, size + 1)?;
    }
    graph.add(IntegerFft { length, is_inverse: false }.into(), &[x])
}

/// The squared magnitudes of the `wanted` bins of a spectrum, with zeros for the others.
pub fn energy(graph: &mut Graph, x: Value, wanted: Range<usize>) -> Result<Value> {
    let (bins, start, count) = (vector(graph, x, I16)? / 2, wanted.start, wanted.len());
    let energy = graph.formula([x], |[x]| {
        let pairs = x.slice(0, 2 * start, 2 * count).reshape(&[count, 2]);
        let [re, im] = [0, 1].map_each(|part| pairs.slice(1, part, 1).reshape(&[count]).to(I32));
        (re * re + im * im).to(U32)
    })?;
    graph.pad_vector(energy, start, bins - start - count)
}

/// One bin of a band of a [`FilterBank`].
pub struct Tap {
    pub bin: usize,
    pub band: usize,
    pub weights: [i64; 2],
}

/// The [`FilterBank`] of these `taps`, which are sorted by band.
pub fn filter_bank(graph: &mut Graph, x: Value, taps: &[Tap], channels: usize) -> Result<Value> {
    let energies = match taps.first() {
        None => return graph.fill(U64, &[channels], 0),
        Some(first) if taps.windows(2).all(|pair| pair[1].bin == pair[0].bin + 1) => {
            graph.slice_axis(x, 0, first.bin, taps.len())?
        }
        Some(_) => {
            let bins = graph.constant(Tensor::vector(I32, taps.iter().map(|tap| tap.bin)));
            graph.gather(x, bins, 0)?
        }
    };
    let (mut widths, mut weights) = (vec![0; channels + 1], Vec::new());
    for tap in taps {
        widths[tap.band] += 1;
        weights.extend(tap.weights);
    }
    let weights = Tensor::new(I16, &[taps.len(), 2], weights)?;
    graph.add(FilterBank { widths, weights }.into(), &[energies])
}

/// The nearest square roots, shifted right by the `bits` that [`auto_scale`] added.
pub fn square_root(graph: &mut Graph, x: Value, bits: Value) -> Result<Value> {
    vector(graph, x, U64)?;
    let roots = graph.add(NearestRoot {}.into(), &[x])?;
    graph.formula([roots, bits], |[roots, bits]| roots >> bits.reshape(&[]).to(U32))
}

/// How [`subtract_noise`] averages. Each pair is for even and for odd channels.
pub struct Smoothing {
    /// The share of the signal in the next average.
    pub gain: [usize; 2],
    /// The share of the last average.
    pub decay: [usize; 2],
    /// The share of the signal that is left in any case.
    pub least: usize,
    /// Fractional bits of those shares.
    pub bits: usize,
    /// Fractional bits of the average.
    pub extra_bits: usize,
    /// Whether the average falls at once to a signal that is below it.
    pub is_clamped: bool,
}

/// Each channel less a running average of itself, and that average, which was `noise` before.
pub fn subtract_noise(
    graph: &mut Graph,
    [x, noise]: [Value; 2],
    smoothing: &Smoothing,
) -> Result<[Value; 2]> {
    let length = vector(graph, x, U32)?;
    let Smoothing { gain, decay, least, bits, extra_bits, is_clamped } = *smoothing;
    // Split at the point, the products fit in 32 bits, which spares a Cortex-M0 a call for each.
    let is_narrow =
        bits <= 15 && gain.iter().chain(&decay).chain([&least]).all(|&it| it <= 1 << 15);
    let [gain, decay] = [gain, decay]
        .map_each(|pair| Tensor::vector(U32, (0..length).map(|channel| pair[channel % 2])));
    graph.formulas([x, noise], |[x, noise]| {
        let (signal, gain, decay) = (x << extra_bits, x.constant(gain), x.constant(decay));
        let [noise, floor] = if is_narrow {
            let [signal, noise, x] =
                [signal, noise, x].map_each(|x| [x >> bits, x & ((1 << bits) - 1)]);
            let mix = [0, 1].map_each(|part| signal[part] * gain + noise[part] * decay);
            [mix, x.map(|part| part * least)]
                .map_each(|[whole, fraction]| whole + (fraction >> bits))
        } else {
            let mix = signal.to(U64) * gain.to(U64) + noise.to(U64) * decay.to(U64);
            [mix, x.to(U64) * least].map_each(|product| (product >> bits).to(U32))
        };
        let noise = if is_clamped { noise.min(signal) } else { noise };
        [((signal - noise.min(signal)) >> extra_bits).max(floor), noise]
    })
}

/// The entries of its table that [`pcan`] can read.
pub const GAINS: usize = 125;

/// Per-channel amplitude normalisation: a gain that depends on the noise, then a soft threshold.
pub fn pcan(graph: &mut Graph, [x, noise, table]: [Value; 3], shift: usize) -> Result<Value> {
    /// Fractional bits of the ratio of signal to noise, and of the result.
    const RATIO_BITS: u32 = 12;
    const OUTPUT_BITS: u32 = 6;
    let (length, estimates) = (vector(graph, x, U32)?, vector(graph, noise, U32)?);
    ensure!(length == estimates, "it has {length} channels but {estimates} noise estimates");
    let entries = vector(graph, table, I16)?;
    ensure!(entries >= GAINS, "its table of gains has {entries} entries, but needs {GAINS}");
    graph.formula([x, noise, table], |[x, noise, table]| {
        let ratio = ((x.to(U64) * gain(noise, table).to(U32).to(U64)) >> shift).to(U32);
        let quadratic = (ratio * ratio) >> (2 + 2 * RATIO_BITS - OUTPUT_BITS);
        let linear = (ratio >> (RATIO_BITS - OUTPUT_BITS)) - (1 << OUTPUT_BITS);
        ratio.lt(2 << RATIO_BITS).select(quadratic, linear)
    })
}

/// `table` holds the gains of 0, 1 and 2. For each longer bit length it then holds a quadratic in the
/// ten bits after the leading one, as three coefficients in every four entries.
fn gain<'a>(noise: Term<'a>, table: Term<'a>) -> Term<'a> {
    let (exponent, fraction) = normalise(noise, 10);
    let first = exponent.to(I32) * 4 - 2;
    let [constant, linear, quadratic] = [0, 1, 2].map_each(|n| table.gather(first + n, 0).to(I32));
    let slope = ((quadratic * fraction) >> 5) + (linear << 5);
    let curve = ((slope * fraction + (1 << 14)) >> 15) + constant;
    noise.gt(2).select(curve.to(I16), table.gather(noise, 0))
}

/// The natural logarithm of `x << correction`, times `scale`.
pub fn log(graph: &mut Graph, x: Value, correction: usize, scale: usize) -> Result<Value> {
    const ONE: f64 = 65536.0;
    const HALF: u32 = 1 << 15;
    vector(graph, x, U32)?;
    // What `log2(1 + t)` exceeds `t` by, at every 128th of the way from 0 to 1.
    let excess = (0..=128).map(|n| f64::from(n) / 128.0);
    let excess = Tensor::vector(U16, excess.map(|t| ((libm::log2(1.0 + t) - t) * ONE).round()));
    graph.formula([x], |[x]| {
        let (x, excess) = (x << correction, x.constant(excess));
        let (exponent, fraction) = normalise(x, 16);
        let [below, above] = [0, 1].map_each(|n| excess.gather((fraction >> 9) + n, 0).to(I32));
        // The reference shifts by 16 here, not by 9, so it hardly interpolates.
        let fraction = fraction + below + (((above - below) * (fraction & 511)) >> 16);
        // Taken apart from the exponent, the product needs only 32 bits.
        let ln_2 = (std::f64::consts::LN_2 * ONE).round();
        let ln = exponent * ln_2 + ((fraction.to(U32) * ln_2 + HALF) >> 16);
        x.gt(1).select(((ln * scale + HALF) >> 16).min(i16::MAX), 0).to(I16)
    })
}

/// For a `u32` above zero, the position of its leading one, and the `bits` after that as an `i32`.
fn normalise(x: Term, bits: u32) -> (Term, Term) {
    let zeros = (x | 1).unary(UnaryOp::LeadingZeros);
    (-zeros + 31, (x << zeros << 1 >> (32 - bits)).to(I32))
}
