//! From a frame of samples to its spectrum, and back.

use super::{fft::Fft, *};

/// Samples in the longest transform. Its tables are computed at build time.
const LONGEST_FFT: usize = 1 << 16;

pub fn window(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, (weights, length)) = (call.input(0)?, vector(graph, call, 1, I16)?);
    let shift = options(call)?.size("shift", 0..=31)?;
    let (count, dims) = (graph.ty(x).count(), graph.dims(x).to_vec());
    ensure!(
        count.is_multiple_of(length),
        "{} does not divide into frames of {length}",
        graph.ty(x)
    );
    graph.formula([x, weights], |[x, weights]| {
        let products = x.reshape(&[count / length, length]).to(I32) * weights.to(I32);
        (products >> shift).saturate(I16).reshape(&dims)
    })
}

/// The samples shifted left as far as they fit, and the count of those bits.
pub fn auto_scale(graph: &mut Graph, call: &OperatorCall) -> Result<Vec<Value>> {
    let (x, _) = vector(graph, call, 0, I16)?;
    // A scan, not a maximum: in TFLite Micro the magnitude of −32768 wraps and restarts the search.
    let body =
        Graph::function([I32, I16].map(|element| Type::new(element, [])), |body, inputs| {
            let peak = body.formula([inputs[0], inputs[1]], |[peak, x]| {
                let x = x.to(I32);
                x.gt(peak).select(x, (-x).max(peak).to(I16).to(I32))
            })?;
            Ok(vec![peak])
        })?;
    let zero = graph.scalar(I32, 0);
    let peak = graph.add(Op::Fold { axes: vec![0], body }, &[x, zero])?;
    let results = graph.formulas([x, peak], |[x, peak]| {
        let bits = peak.gt(0).select(peak.unary(UnaryOp::LeadingZeros) - 17, 0);
        [x << bits.to(I16), bits]
    })?;
    Ok(results.to_vec())
}

/// Bins are pairs of a real and an imaginary part. A short frame is padded with zeros.
pub fn rfft(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let rows = Rows::new(graph, call)?;
    let length = options(call)?.size("fft_length", rows.length..=LONGEST_FFT)?;
    let fft = Fft::new(graph.element(rows.x), rows.count, length, false)?;
    let padding = PadAxis { high: length - rows.length, ..PadAxis::default() };
    let samples = graph.pad(rows.x, &[PadAxis::default(), padding], 0)?;
    let bins = fft.spectrum(graph, samples)?;
    rows.restore(graph, bins, &[length + 2])
}

pub fn irfft(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let rows = Rows::new(graph, call)?;
    let length = options(call)?.size("fft_length", 0..=LONGEST_FFT)?;
    let fft = Fft::new(graph.element(rows.x), rows.count, length, true)?;
    ensure!(
        rows.length == length + 2,
        "{length} samples come from {} numbers, not {}",
        length + 2,
        rows.length
    );
    let samples = fft.signal(graph, rows.x)?;
    rows.restore(graph, samples, &[length])
}

/// The squared magnitude of a range of bins, with zeros around it.
pub fn energy(graph: &mut Graph, call: &OperatorCall) -> Result<Value> {
    let (x, length) = vector(graph, call, 0, I16)?;
    let (options, bins) = (options(call)?, length / 2);
    let start = options.size("start_index", 0..=bins)?;
    let count = options.size("end_index", start..=bins)? - start;
    let energy = graph.formula([x], |[x]| {
        let pairs = x.slice(0, 2 * start, 2 * count).reshape(&[count, 2]);
        let [re, im] = [0, 1].map(|part| pairs.slice(1, part, 1).reshape(&[count]).to(I32));
        (re * re + im * im).to(U32)
    })?;
    graph.pad_vector(energy, start, bins - start - count)
}
