//! The tables of TFLite Micro's front end. Each step is in the precision that its tools use, since
//! one unit in the last place can change an entry.

use std::f64::consts::PI;

use super::{MicroFrontEnd, conventions::check};
use crate::{
    Result,
    error::error,
    ir::{ElementType::I16, Tensor, signal},
    list::MapEach,
};

/// Fractional bits of the weights of the window and of the filter bank.
pub(super) const WEIGHT_BITS: usize = 12;

/// A Hann window that is sampled between the usual points.
pub(super) fn hann(size: usize) -> Tensor {
    let step = 2.0 * PI / size as f64;
    let weight = |n| 0.5 - 0.5 * libm::cos(step * (n as f64 + 0.5));
    Tensor::vector(
        I16,
        (0..size).map(|n| (weight(n) * f64::from(1 << WEIGHT_BITS)).round_ties_even()),
    )
}

fn mel(hertz: f64) -> f32 {
    1127.0 * libm::log1pf(hertz as f32 / 700.0)
}

impl MicroFrontEnd {
    /// The mel filters over a spectrum of so many `bins`.
    pub(super) fn taps(&self, bins: usize) -> Result<Vec<signal::Tap>> {
        let Self { mels, low_hz, high_hz, .. } = *self;
        let Some(rate) = self.sample_rate else {
            let error = error!("`sample_rate` is not given").blame("sample_rate");
            return Err(error.help("give it in hertz, as in `sample_rate = 16000`"));
        };
        check((1.0..=1e9).contains(&rate), "sample_rate", "from 1 to 10⁹")?;
        check((1..=4096).contains(&mels), "mels", "from 1 to 4,096")?;
        check((0.0..high_hz).contains(&low_hz), "low_hz", "at least 0, and below `high_hz`")?;
        let bin_hz = rate / 2.0 / (bins - 1) as f64;
        let (lowest, one) = (mel(low_hz), (1 << WEIGHT_BITS) as f32);
        let spacing = (mel(high_hz) - lowest) / (mels + 1) as f32;
        let mut bin = (1.0 + low_hz / bin_hz).round_ties_even() as usize;
        let (mut taps, mut below) = (Vec::new(), lowest);
        for band in 0..=mels {
            let top = lowest + spacing * (band + 1) as f32;
            while bin < bins && mel(bin as f64 * bin_hz) <= top {
                let falling = (top - mel(bin as f64 * bin_hz)) / (top - below);
                let weights = [falling, 1.0 - falling].map_each(|weight| (weight * one) as i64);
                taps.push(signal::Tap { bin, band, weights });
                bin += 1;
            }
            below = top;
        }
        check(
            bin < bins && high_hz <= rate / 2.0,
            "high_hz",
            &format!("below {}, half the sample rate", rate / 2.0),
        )?;
        check(!taps.is_empty(), "high_hz", "far enough above `low_hz` for a bin to lie between")?;
        Ok(taps)
    }

    /// The table of [`signal::pcan`], for a noise estimate with so many `fraction_bits`.
    pub(super) fn gains(&self, fraction_bits: usize) -> Tensor {
        let gain = |noise: u32| {
            let noise = noise as f32 / (1_u32 << fraction_bits) as f32 + self.offset as f32;
            let gain = (1_u32 << self.gain_bits) as f32 * libm::powf(noise, -self.strength as f32);
            i32::from((gain + 0.5) as i16)
        };
        let mut table = vec![gain(0), gain(1)];
        for bits in 1..32 {
            // The parabola through both ends of an octave and its middle.
            let start = 1_u32 << bits;
            let [first, middle, last] =
                [start, start / 2 * 3, start.saturating_mul(2)].map_each(gain);
            let slope = 4 * (middle - first) - (last - first);
            table.extend([first, slope, last - first - slope, 0]);
        }
        Tensor::vector(I16, table[..signal::GAINS].iter().map(|&entry| entry as i16))
    }
}
