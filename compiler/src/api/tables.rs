//! Windows, mel banks and the DCT's matrix. They are computed in `f64` with `libm`, so that every
//! host builds the same firmware.

use std::f64::consts::{PI, TAU};

use super::{
    Constant,
    conventions::{DctNorm, FrontEnd, MelNorm, MelScale, Preset, Triangles, Window, check, need},
};
use crate::{
    ElementType, Result,
    error::{ensure, error},
    ir::Tensor,
    limits,
    list::{IntoList, MapEach},
    wording::thousands,
};

/// Tables of floats, for front ends.
impl Constant {
    /// A window of `size` points. A `periodic` one is a symmetric one of `size + 1`, less its last.
    pub fn window(element: ElementType, kind: Window, size: usize, periodic: bool) -> Result<Self> {
        let [a, b, c] = match kind {
            _ if size == 1 => [1.0, 0.0, 0.0],
            Window::Hann => [0.5, 0.5, 0.0],
            Window::Hamming => [0.54, 0.46, 0.0],
            Window::Blackman => [0.42, 0.5, 0.08],
            Window::Rectangular => [1.0, 0.0, 0.0],
        };
        let step = TAU / size.saturating_sub(usize::from(!periodic)).max(1) as f64;
        let factor = |angle| a - b * libm::cos(angle) + c * libm::cos(2.0 * angle);
        table(element, [1, size], &|_, n| factor(step * n as f64))?.reshape(&[size])
    }

    /// The matrix `[fft / 2 + 1, mels]` that takes a spectrum's bins to mel bands.
    pub fn mel_bank(element: ElementType, front: &FrontEnd) -> Result<Self> {
        let front = front.filled();
        let (rate, fft, mels) = (need!(front.sample_rate), need!(front.fft), need!(front.mels));
        let (low, high) = (need!(front.low_hz), need!(front.high_hz));
        let (scale, triangles) = (need!(front.mel_scale), need!(front.triangles));
        let is_normalised = need!(front.mel_norm) == MelNorm::Slaney;
        check(rate > 0.0 && rate.is_finite(), "sample_rate", "above 0")?;
        check(fft >= 2, "fft", "at least 2")?;
        check(
            high <= rate / 2.0,
            "high_hz",
            &format!("at most half of `sample_rate`, not {high}"),
        )?;
        check((0.0..high).contains(&low), "low_hz", &format!("from 0 to below `high_hz`, {high}"))?;
        let bins = fft / 2 + 1;
        check_size([bins, mels]).map_err(|error| error.blame("mels"))?;

        // TensorFlow and torchaudio put the last bin at half the rate, even if `fft` is odd.
        let spacing = match (front.preset, front.nyquist()) {
            (Some(Preset::TfSignal | Preset::Torchaudio), Some(last)) => last / (bins - 1) as f64,
            _ => rate / fft as f64,
        };
        let (first, last) = (scale.mel(low), scale.mel(high));
        let foot = |n| scale.hertz(first + (last - first) * n as f64 / (mels + 1) as f64);
        let mut feet: Vec<_> = (0..mels + 2).map(foot).into_list();
        // Exactly, so that rounding gives no weight to a bin that lies on one of them.
        (feet[0], feet[mels + 1]) = (low, high);
        let unit = |hertz| if triangles == Triangles::Mel { scale.mel(hertz) } else { hertz };
        table(element, [bins, mels], &|bin, band| {
            let (at, left, right) = (bin as f64 * spacing, feet[band], feet[band + 2]);
            if at <= left || at >= right {
                return 0.0;
            }
            let height = if is_normalised { 2.0 / (right - left) } else { 1.0 };
            let [at, left, peak, right] = [at, left, feet[band + 1], right].map_each(unit);
            height * ((at - left) / (peak - left)).min((right - at) / (right - peak))
        })
    }

    /// The matrix that takes `size` values to the first `kept` of their DCT of type II.
    pub(super) fn dct(
        element: ElementType,
        [size, kept]: [usize; 2],
        norm: DctNorm,
    ) -> Result<Self> {
        table(element, [size, kept], &|n, k| {
            let factor = match norm {
                DctNorm::None => 2.0,
                DctNorm::Ortho if k == 0 => libm::sqrt(1.0 / size as f64),
                DctNorm::Ortho | DctNorm::Htk => libm::sqrt(2.0 / size as f64),
            };
            factor * libm::cos(PI * (n as f64 + 0.5) * k as f64 / size as f64)
        })
    }
}

fn table(
    element: ElementType,
    dims: [usize; 2],
    entry: &dyn Fn(usize, usize) -> f64,
) -> Result<Constant> {
    ensure!(element.is_float(), "a table holds floats, not {element}");
    check_size(dims)?;
    let entries = (0..dims[0] * dims[1]).map(|n| entry(n / dims[1], n % dims[1]));
    Tensor::new(element, &dims, entries).map(Constant)
}

fn check_size([rows, columns]: [usize; 2]) -> Result<()> {
    if (1..=limits::TABLE_ENTRIES).contains(&rows.saturating_mul(columns)) {
        return Ok(());
    }
    let error = error!("a table cannot have {rows} × {columns} entries");
    Err(error
        .help(format!("choose sizes that give from 1 to {}", thousands(limits::TABLE_ENTRIES))))
}

/// Slaney's scale has 15 mels up to 1 kHz, and then 27 for each factor of 6.4.
const KNEE_HERTZ: f64 = 1000.0;
const KNEE_MELS: f64 = 15.0;

impl MelScale {
    /// Up to a factor, which no filter depends on.
    fn mel(self, hertz: f64) -> f64 {
        match self {
            Self::Htk => libm::log1p(hertz / 700.0),
            Self::Slaney if hertz < KNEE_HERTZ => hertz / KNEE_HERTZ * KNEE_MELS,
            Self::Slaney => KNEE_MELS + 27.0 * libm::log(hertz / KNEE_HERTZ) / libm::log(6.4),
        }
    }

    fn hertz(self, mel: f64) -> f64 {
        match self {
            Self::Htk => 700.0 * libm::expm1(mel),
            Self::Slaney if mel < KNEE_MELS => mel / KNEE_MELS * KNEE_HERTZ,
            Self::Slaney => KNEE_HERTZ * libm::exp(libm::log(6.4) * (mel - KNEE_MELS) / 27.0),
        }
    }
}
