//! What follows a filter bank: square root, noise reduction, gain control and logarithm.

use super::*;

/// The nearest square root, shifted right by the bits that SignalFftAutoScale added.
pub fn square_root(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let ((x, length), bits) = (vector(graph, call, 0, U64)?, call.input(1)?);
    fn square(root: Term) -> Term {
        root.to(U64) * root.to(U64)
    }
    let zeros = graph.fill(U32, &[length], 0)?;
    let floor = graph.counted_loop(32, &[zeros], &[x], |body, trip, root, x| {
        let root = body.formula([trip, root[0], x[0]], |[trip, root, x]| {
            let guess = root | (trip.constant(Tensor::scalar(U32, 1u32 << 31)) >> trip.to(U32));
            square(guess).gt(x).select(root, guess)
        })?;
        Ok(vec![root])
    })?;
    graph.formula([x, floor[0], bits], |[x, floor, bits]| {
        // The root of a 32-bit number stays within 16 bits, as that of any other does within 32.
        let has_room = floor.binary(Ne, u16::MAX) & floor.binary(Ne, u32::MAX);
        let rounds_up = (x - square(floor)).gt(floor.to(U64)) & has_room;
        (floor + rounds_up.to(U32)) >> bits.reshape(&[]).to(U32)
    })
}

/// Each channel less a running average of itself, and that average.
pub fn spectral_subtraction(
    graph: &mut Graph,
    call: &OperatorCall,
    scope: &mut Scope,
) -> Result<Vec<Value>> {
    let ((x, length), options) = (vector(graph, call, 0, U32)?, options(call)?);
    options.size("num_channels", length..=length)?;
    let alternating = |name: &str| -> Result<Tensor> {
        let pair = [options.size(name, ANY)?, options.size(&format!("alternate_{name}"), ANY)?];
        Ok(Tensor::vector(U32, (0..length).map(|channel| pair[channel % 2])))
    };
    let (gain, decay) = (alternating("smoothing")?, alternating("one_minus_smoothing")?);
    let least = options.size("min_signal_remaining", ANY)?;
    let extra_bits = options.size("smoothing_bits", 0..=31)?;
    let bits = options.size("spectral_subtraction_bits", 0..=63)?;
    scope.with_memory(graph, call, [Type::new(U32, [length])], |graph, [noise]| {
        let [y, noise] = graph.formulas([x, noise], |[x, noise]| {
            let signal = x << extra_bits;
            let mix = signal.to(U64) * x.constant(gain).to(U64)
                + noise.to(U64) * x.constant(decay).to(U64);
            let noise = (mix >> bits).to(U32);
            let noise = if options.flag("clamping") { noise.min(signal) } else { noise };
            let floor = ((x.to(U64) * least) >> bits).to(U32);
            [((signal - noise.min(signal)) >> extra_bits).max(floor), noise]
        })?;
        Ok(([noise], vec![y, noise]))
    })
}

/// Per-channel amplitude normalisation: a gain that depends on the noise, then a soft threshold.
pub fn pcan(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    /// Fractional bits of the ratio of signal to noise, and of the result.
    const RATIO_BITS: u32 = 12;
    const OUTPUT_BITS: u32 = 6;
    /// The entries that `gain` can read.
    const GAINS: usize = 125;
    let ((x, length), (noise, estimates)) =
        (vector(graph, call, 0, U32)?, vector(graph, call, 1, U32)?);
    ensure!(length == estimates, "it has {length} channels but {estimates} noise estimates");
    let (table, entries) = vector(graph, call, 2, I16)?;
    ensure!(entries >= GAINS, "its table of gains has {entries} entries, but needs {GAINS}");
    let shift = options(call)?.size("snr_shift", 0..=63)?;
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
    let [constant, linear, quadratic] = [0, 1, 2].map(|n| table.gather(first + n, 0).to(I32));
    let slope = ((quadratic * fraction) >> 5) + (linear << 5);
    let curve = ((slope * fraction + (1 << 14)) >> 15) + constant;
    noise.gt(2).select(curve.to(I16), table.gather(noise, 0))
}

/// The natural logarithm times `output_scale`.
pub fn log(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    const ONE: f64 = 65536.0;
    const HALF: u32 = 1 << 15;
    let ((x, _), options) = (vector(graph, call, 0, U32)?, options(call)?);
    let correction = options.size("input_correction_bits", 0..=31)?;
    let scale = options.size("output_scale", ANY)?;
    // What `log2(1 + t)` exceeds `t` by, at every 128th of the way from 0 to 1.
    let excess = (0..=128).map(|n| f64::from(n) / 128.0);
    let excess = Tensor::vector(U16, excess.map(|t| ((libm::log2(1.0 + t) - t) * ONE).round()));
    graph.formula([x], |[x]| {
        let (x, excess) = (x << correction, x.constant(excess));
        let (exponent, fraction) = normalise(x, 16);
        let [below, above] = [0, 1].map(|n| excess.gather((fraction >> 9) + n, 0).to(I32));
        // The reference shifts by 16 here, not by 9, so it hardly interpolates.
        let fraction = fraction + below + (((above - below) * (fraction & 511)) >> 16);
        let log2 = (exponent << 16) + fraction.to(U32);
        let ln = ((log2.to(U64) * (std::f64::consts::LN_2 * ONE).round() + HALF) >> 16).to(U32);
        x.gt(1).select(((ln * scale + HALF) >> 16).min(i16::MAX), 0).to(I16)
    })
}

/// For a `u32` above zero, the position of its leading one, and the `bits` after that as an `i32`.
fn normalise(x: Term, bits: u32) -> (Term, Term) {
    let zeros = (x | 1).unary(UnaryOp::LeadingZeros);
    (-zeros + 31, (x << zeros << 1 >> (32 - bits)).to(I32))
}
