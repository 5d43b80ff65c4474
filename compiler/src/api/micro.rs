//! TFLite Micro's front end for sound, which computes in integers alone.

use super::{
    Graph, Value,
    conventions::check,
    micro_tables::{WEIGHT_BITS, hann},
};
use crate::{
    Result,
    error::{ensure, error},
    ir::{ElementType::*, Tensor, signal},
};

/// Fractional bits of the shares by which noise is averaged.
const SHARE_BITS: usize = 14;

/// The settings of [`micro_features`](Graph::micro_features) and its steps, each of which reads those
/// that it needs. The defaults are those of TFLite Micro's `micro_speech` example.
///
/// ```
/// use microfuse_compiler::{ElementType, Graph, MicroFrontEnd, Type};
///
/// let mut front = MicroFrontEnd::default();
/// front.sample_rate = Some(16_000.0);
///
/// let mut graph = Graph::new();
/// let frame = graph.parameter("frame", Type::new(ElementType::I16, &[480]))?;
/// let features = graph.micro_features(frame, &front)?;
/// assert_eq!(graph.ty(features)?, Type::new(ElementType::I16, &[40]));
/// # Ok::<(), microfuse_compiler::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MicroFrontEnd {
    /// Samples in a frame. If the input has fewer, the last ones of earlier runs come before them.
    pub frame: Option<usize>,
    /// The length of the transform. If open, the least power of two that holds a frame,
    /// which for [`micro_features`](Graph::micro_features) is at least 64.
    pub fft: Option<usize>,
    /// In hertz. It has no default.
    pub sample_rate: Option<f64>,
    /// Channels of the filter bank: 40.
    pub mels: usize,
    /// The bottom of the first filter: 125.
    pub low_hz: f64,
    /// The top of the last filter: 7,500.
    pub high_hz: f64,
    /// The share of each frame in the noise estimate of an even channel: 0.025.
    pub even_smoothing: f64,
    /// Likewise for an odd channel: 0.06. With 0, it is the same as for an even one.
    pub odd_smoothing: f64,
    /// The share of a channel that is left however loud the noise is: 0.05.
    pub min_signal_remaining: f64,
    /// Whether the noise estimate falls at once to a signal that is below it: no.
    pub clamping: bool,
    /// Fractional bits of the noise estimate: 10.
    pub smoothing_bits: usize,
    /// Whether [`micro_features`](Graph::micro_features) includes PCAN: yes.
    pub pcan: bool,
    /// The gain is `(noise + offset)^−strength`: 0.95.
    pub strength: f64,
    /// See `strength`: 80.
    pub offset: f64,
    /// Fractional bits of the gain: 21.
    pub gain_bits: usize,
    /// The right shift of a channel times its gain: 6.
    pub snr_shift: usize,
    /// Fractional bits of the logarithm: 6.
    pub scale_bits: usize,
}

impl Default for MicroFrontEnd {
    fn default() -> Self {
        Self {
            frame: None,
            fft: None,
            sample_rate: None,
            mels: 40,
            low_hz: 125.0,
            high_hz: 7500.0,
            even_smoothing: 0.025,
            odd_smoothing: 0.06,
            min_signal_remaining: 0.05,
            clamping: false,
            smoothing_bits: 10,
            pcan: true,
            strength: 0.95,
            offset: 80.0,
            gain_bits: 21,
            snr_shift: 6,
            scale_bits: 6,
        }
    }
}

impl MicroFrontEnd {
    /// The bits that the transform's division takes from a channel, less those that the root of
    /// the filters' weights gives it.
    fn correction_bits(&self) -> Result<usize> {
        let Some(fft) = self.fft else {
            let error = error!("`fft` is not given").blame("fft");
            return Err(error.help("give the length of the transform, as in `fft = 512`"));
        };
        let fits = fft.is_power_of_two() && (64..=1 << 16).contains(&fft);
        check(fits, "fft", "a power of two from 64 to 65,536")?;
        Ok(fft.ilog2() as usize - WEIGHT_BITS / 2)
    }
}

/// TFLite Micro's integer front end for sound. Each step gives the bits of one `Signal*` operator.
impl Graph {
    /// From a vector of `i16` samples to one `i16` for each channel: all the steps, in the order
    /// that they have here. The noise estimate lasts between runs.
    pub fn micro_features(&mut self, x: Value, front: &MicroFrontEnd) -> Result<Value> {
        let mut samples = self.own_static(x)?;
        let new = signal::vector(&self.ir, samples, I16)
            .map_err(|error| error.help("give each run the `i16` samples of one frame or hop"))?;
        let frame = front.frame.unwrap_or(new);
        check((new..=1 << 16).contains(&frame), "frame", &format!("from {new} to 65,536"))?;
        if frame > new {
            let past = self.ir.state(Tensor::filled(I16, &[frame - new], 0)?)?;
            samples = self.ir.concatenate(&[past, samples], 0)?;
            let kept = self.ir.slice_axis(samples, 0, new, frame - new)?;
            self.ir.next_states.push(kept);
        }
        let fft = Some(front.fft.unwrap_or(frame.next_power_of_two().max(64)));
        let front = &MicroFrontEnd { fft, ..front.clone() };
        let windowed = self.micro_window(self.wrap(samples), None)?;
        let [scaled, bits] = self.micro_auto_scale(windowed)?;
        let spectrum = self.micro_rfft(scaled, front)?;
        let energies = self.micro_energy(spectrum)?;
        let sums = self.micro_filter_bank(energies, front)?;
        let levels = self.micro_sqrt(sums, bits)?;
        let [mut levels, noise] = self.micro_subtract_noise(levels, front)?;
        if front.pcan {
            levels = self.micro_pcan(levels, noise, front)?;
        }
        self.micro_log(levels, front)
    }

    /// `i16` frames along the last axis, times a window. That is a Hann window, or else a vector of
    /// `i16` weights in which 4,096 stands for 1.
    pub fn micro_window(&mut self, x: Value, weights: Option<Value>) -> Result<Value> {
        let (x, size) = self.own_frames(x)?;
        let weights = match weights {
            Some(weights) => self.own_static(weights)?,
            None => self.ir.constant(hann(size)),
        };
        check(self.ir.dims(weights) == [size], "weights", &format!("a vector of {size}"))?;
        self.build(|graph| signal::window(graph, x, weights, WEIGHT_BITS))
    }

    /// A vector of `i16` shifted left as far as it fits, and the count of those bits, as an `i32`.
    pub fn micro_auto_scale(&mut self, x: Value) -> Result<[Value; 2]> {
        let x = self.own_static(x)?;
        Ok(signal::auto_scale(&mut self.ir, x)?.map(|value| self.wrap(value)))
    }

    /// From `i16` frames along the last axis to the two parts of each of `fft / 2 + 1` bins, divided
    /// by `fft`. The length must be even, with no prime factor above 5.
    pub fn micro_rfft(&mut self, x: Value, front: &MicroFrontEnd) -> Result<Value> {
        let (x, size) = self.own_frames(x)?;
        let length = front.fft.unwrap_or(size.next_power_of_two());
        let dims = [&self.ir.dims(x)[..self.ir.rank(x) - 1], &[length / 2 + 1, 2]].concat();
        let bins = signal::rfft(&mut self.ir, x, length).map_err(|error| error.blame("fft"))?;
        self.build(|graph| graph.reshape(bins, &dims))
    }

    /// From `i16[bins, 2]` to `re² + im²` as `u32[bins]`.
    pub fn micro_energy(&mut self, z: Value) -> Result<Value> {
        let z = self.own_static(z)?;
        let (I16, &[bins, 2]) = (self.ir.element(z), self.ir.dims(z)) else {
            return Err(error!("it takes i16[bins, 2], not {}", self.ir.ty(z)));
        };
        let parts = self.ir.reshape(z, &[2 * bins])?;
        self.build(|graph| signal::energy(graph, parts, 0..bins))
    }

    /// From the `u32` energies of a whole spectrum to a `u64` sum for each mel filter.
    pub fn micro_filter_bank(&mut self, x: Value, front: &MicroFrontEnd) -> Result<Value> {
        let x = self.own_static(x)?;
        let bins = signal::vector(&self.ir, x, U32)?;
        ensure!((3..=1 << 16).contains(&bins), "it takes from 3 to 65,536 bins, not {bins}");
        let taps = front.taps(bins)?;
        self.build(|graph| signal::filter_bank(graph, x, &taps, front.mels))
    }

    /// The nearest `u32` root of each `u64`, shifted right by the `bits` that
    /// [`micro_auto_scale`](Self::micro_auto_scale) added.
    pub fn micro_sqrt(&mut self, x: Value, bits: Value) -> Result<Value> {
        let (x, bits) = (self.own_static(x)?, self.own_static(bits)?);
        let ty = self.ir.ty(bits);
        ensure!(ty.element == I32 && ty.count() == 1, "its bits must be one i32, not {ty}");
        self.build(|graph| signal::square_root(graph, x, bits))
    }

    /// Each `u32` channel less a running estimate of its noise, and that estimate. It starts at zero,
    /// and lasts between runs.
    pub fn micro_subtract_noise(&mut self, x: Value, front: &MicroFrontEnd) -> Result<[Value; 2]> {
        let x = self.own_static(x)?;
        let channels = signal::vector(&self.ir, x, U32)?;
        let share = |share: f64, name| {
            check((0.0..=1.0).contains(&share), name, "from 0 to 1")
                .map(|()| (share * f64::from(1 << SHARE_BITS)) as usize)
        };
        let odd =
            if front.odd_smoothing == 0.0 { front.even_smoothing } else { front.odd_smoothing };
        let gain = [share(front.even_smoothing, "even_smoothing")?, share(odd, "odd_smoothing")?];
        check(front.smoothing_bits < 32, "smoothing_bits", "below 32")?;
        let smoothing = signal::Smoothing {
            gain,
            decay: gain.map(|gain| (1 << SHARE_BITS) - gain),
            least: share(front.min_signal_remaining, "min_signal_remaining")?,
            bits: SHARE_BITS,
            extra_bits: front.smoothing_bits,
            is_clamped: front.clamping,
        };
        let noise = self.ir.state(Tensor::filled(U32, &[channels], 0)?)?;
        let results = signal::subtract_noise(&mut self.ir, [x, noise], &smoothing)?;
        self.ir.next_states.push(results[1]);
        Ok(results.map(|value| self.wrap(value)))
    }

    /// Per-channel amplitude normalisation: each `u32` channel times a gain that falls with its
    /// `noise`, then a soft threshold.
    pub fn micro_pcan(&mut self, x: Value, noise: Value, front: &MicroFrontEnd) -> Result<Value> {
        let (x, noise) = (self.own_static(x)?, self.own_static(noise)?);
        let (least, bits) = (front.correction_bits()?, front.smoothing_bits);
        check((least..32).contains(&bits), "smoothing_bits", &format!("from {least} to 31"))?;
        check((0.0..=1.0).contains(&front.strength), "strength", "from 0 to 1")?;
        check((0.0..=1e9).contains(&front.offset), "offset", "from 0 to 10⁹")?;
        check(front.gain_bits < 32, "gain_bits", "below 32")?;
        check(front.snr_shift < 64, "snr_shift", "below 64")?;
        let table = self.ir.constant(front.gains(bits - least));
        self.build(|graph| signal::pcan(graph, [x, noise, table], front.snr_shift))
    }

    /// The natural logarithm of each `u32` channel, as an `i16`.
    pub fn micro_log(&mut self, x: Value, front: &MicroFrontEnd) -> Result<Value> {
        let (x, correction) = (self.own_static(x)?, front.correction_bits()?);
        // Above that, the product with a large logarithm wraps.
        check(front.scale_bits <= 11, "scale_bits", "at most 11")?;
        self.build(|graph| signal::log(graph, x, correction, 1 << front.scale_bits))
    }

    /// `x` and its last dimension, if that holds frames of `i16`.
    fn own_frames(&self, x: Value) -> Result<(crate::ir::Value, usize)> {
        let x = self.own_static(x)?;
        match (self.ir.element(x), self.ir.dims(x).last()) {
            (I16, Some(&size @ 1..=0x10000)) => Ok((x, size)),
            _ => Err(error!("it takes frames of 1 to 65,536 i16, not {}", self.ir.ty(x))),
        }
    }
}
