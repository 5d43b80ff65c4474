//! Everything in which libraries' front ends differ, and what each of them chooses.

use std::str::FromStr;

use crate::{Error, Result, error::error};

/// Declares enums whose variants parse from the words that `graph!` has for them.
macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name { $(#[doc = concat!("`", stringify!($word), "`.")] $(#[$doc])* $variant,)* }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(word: &str) -> Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(expected(&[$(stringify!($word)),*])),
                }
            }
        }
    )*};
}

fn expected(words: &[&str]) -> Error {
    error!("expected {}", words.join(" or "))
}

words! {
    /// A library whose defaults stand for the conventions that a [`FrontEnd`] leaves open.
    Preset {
        /// `stft`, `abs`, `linear_to_mel_weight_matrix`, `log(x + 1e-6)` and
        /// `mfccs_from_log_mel_spectrograms`.
        TfSignal = "tf.signal",
        /// `MelSpectrogram`, then decibels and a DCT as in `MFCC`.
        Torchaudio = "torchaudio",
        /// `melspectrogram`, `power_to_db` and `mfcc`.
        Librosa = "librosa",
    }
    /// The factors by which a frame is tapered.
    Window {
        Hann = "hann",
        /// With the factors 0.54 and 0.46.
        Hamming = "hamming",
        /// With the factors 0.42, 0.5 and 0.08.
        Blackman = "blackman",
        /// All ones.
        Rectangular = "rectangular",
    }
    /// What lies beyond the ends of `abcd`.
    PadMode {
        /// `00|abcd|00`
        Zeros = "zeros",
        /// `cb|abcd|cb`
        Reflect = "reflect",
        /// `ba|abcd|dc`
        Symmetric = "symmetric",
        /// `aa|abcd|dd`
        Edge = "edge",
        /// `cd|abcd|ab`
        Wrap = "wrap",
    }
    /// What a spectrogram holds for each bin.
    Intensity {
        /// `re² + im²`
        Power = "power",
        /// The root of the power.
        Magnitude = "magnitude",
    }
    /// How frequencies map to mels.
    MelScale {
        /// In proportion to `ln(1 + f / 700)`.
        Htk = "htk",
        /// Linear up to 1 kHz, and logarithmic above.
        Slaney = "slaney",
    }
    /// The unit in which the sides of a mel filter are straight.
    Triangles {
        Mel = "mel",
        Hertz = "hertz",
    }
    /// The height of a mel filter.
    MelNorm {
        /// Its peak is 1.
        None = "none",
        /// Its area, in hertz, is 1.
        Slaney = "slaney",
    }
    /// How the mel bands are compressed.
    Logarithm {
        Ln = "ln",
        Log10 = "log10",
        /// `10 · log10(x)`
        PowerDb = "power_db",
        /// `20 · log10(x)`
        AmplitudeDb = "amplitude_db",
    }
    /// The factor before each sum of a DCT of type II, over `n` values.
    DctNorm {
        /// 2, as in SciPy.
        None = "none",
        /// `√(2 / n)`, but `√(1 / n)` for the first.
        Ortho = "ortho",
        /// `√(2 / n)`, as in TensorFlow's MFCCs.
        Htk = "htk",
    }
    /// Which byte of a 16-bit pixel comes first.
    ByteOrder {
        /// The high one, which in RGB565 has red.
        Big = "big",
        /// The low one, which in RGB565 has blue.
        Little = "little",
    }
    /// The four bytes of a pair of pixels in YUV422.
    YuvOrder {
        Yuyv = "yuyv",
        Uyvy = "uyvy",
    }
    /// The values that luma and chroma span.
    YuvRange {
        /// 0 to 255, as in JPEG.
        Full = "full",
        /// 16 to 235 for luma and 16 to 240 for chroma, as in video.
        Limited = "limited",
    }
    /// What a pixel of a resized picture is made of.
    Resampling {
        /// The old pixel under its centre, or the later one on a border.
        Nearest = "nearest",
        /// The four old pixels around its centre. Those at an edge go on beyond it.
        Bilinear = "bilinear",
        /// The mean of what it covers.
        Area = "area",
    }
}

/// The sizes and conventions of [`stft`](crate::Graph::stft) and the stages that follow it.
///
/// Each stage reads the fields that it needs. One that is open, and that the preset does not fill,
/// is an error, whose [`option`](Error::option) names it. `docs/sound.md` has each preset's values.
///
/// ```
/// use microfuse_compiler::{ElementType, FrontEnd, Graph, Preset, Type};
///
/// let mut front = FrontEnd::default();
/// (front.preset, front.sample_rate) = (Some(Preset::TfSignal), Some(16_000.0));
/// (front.frame, front.hop, front.mels) = (Some(480), Some(320), Some(40));
///
/// let mut graph = Graph::new();
/// let second = graph.parameter("second", Type::new(ElementType::F32, &[16_000]))?;
/// let bands = graph.log_mel(second, &front)?;
/// assert_eq!(graph.ty(bands)?, Type::new(ElementType::F32, &[49, 40]));
/// assert_eq!(graph.mfcc(second, &front).unwrap_err().option(), Some("coefficients"));
/// # Ok::<(), microfuse_compiler::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct FrontEnd {
    /// The library that decides what is left open.
    pub preset: Option<Preset>,
    /// Samples under the window.
    pub frame: Option<usize>,
    /// Samples from the start of one frame to the start of the next.
    pub hop: Option<usize>,
    /// Points of the transform, at least `frame`.
    pub fft: Option<usize>,
    /// The window's shape.
    pub window: Option<Window>,
    /// Whether the window is a symmetric one of `frame + 1` points, less its last.
    pub periodic: Option<bool>,
    /// Whether frames have `fft` samples, with the window in their middle. Otherwise they have
    /// `frame` samples, and zeros follow.
    pub center_window: Option<bool>,
    /// Whether the signal is padded by half a frame at each end.
    pub center: Option<bool>,
    /// What `center` pads with.
    pub pad_mode: Option<PadMode>,
    /// Whether zeros complete every frame that starts in the signal. If open, no.
    pub pad_end: Option<bool>,
    /// Whether the frames are the axis after the bins, bands or coefficients, and not before.
    pub time_last: Option<bool>,
    /// What is taken of each bin.
    pub spectrum: Option<Intensity>,
    /// In hertz.
    pub sample_rate: Option<f64>,
    /// The number of bands.
    pub mels: Option<usize>,
    /// The lower foot of the first band.
    pub low_hz: Option<f64>,
    /// The upper foot of the last band.
    pub high_hz: Option<f64>,
    /// The scale on which the bands are evenly spaced.
    pub mel_scale: Option<MelScale>,
    /// The bands' shape.
    pub triangles: Option<Triangles>,
    /// The bands' height.
    pub mel_norm: Option<MelNorm>,
    /// It is taken of `max(x + offset, floor)`. If this is set, `floor`, `offset` and `top_db` do not
    /// come from the preset.
    pub log: Option<Logarithm>,
    /// See `log`. If only one of `floor` and `offset` is set, the other is 0.
    pub floor: Option<f64>,
    /// See `floor`.
    pub offset: Option<f64>,
    /// Decibels are raised to within this of the greatest. Infinity leaves them.
    pub top_db: Option<f64>,
    /// Whether the greatest logarithm is subtracted from all. If open, no.
    pub relative_to_max: Option<bool>,
    /// How many of the DCT's first results are kept.
    pub coefficients: Option<usize>,
    /// The DCT's scaling.
    pub dct_norm: Option<DctNorm>,
}

/// The value of a field of a [`FrontEnd`], or an error that names it.
macro_rules! need {
    ($front:ident.$field:ident) => {
        match $front.$field {
            Some(value) => value,
            None => return Err($front.lacks(stringify!($field))),
        }
    };
}
pub(super) use need;

impl FrontEnd {
    /// With the preset's choice in each open field that it has one for.
    pub(super) fn filled(mut self) -> Self {
        let Some(preset) = self.preset else { return self };
        let (is_tf, is_librosa) = (preset == Preset::TfSignal, preset == Preset::Librosa);
        macro_rules! fill {
            ($($field:ident = $value:expr;)*) => {$(
                if self.$field.is_none() {
                    self.$field = $value;
                }
            )*};
        }
        if self.log.is_none() {
            if (self.floor, self.offset) == (None, None) {
                (self.floor, self.offset) =
                    if is_tf { (None, Some(1e-6)) } else { (Some(1e-10), None) };
            }
            fill! {
                log = Some(if is_tf { Logarithm::Ln } else { Logarithm::PowerDb });
                top_db = if is_tf { None } else { Some(80.0) };
            }
        }
        fill! {
            frame = if is_tf { None } else { self.fft };
            fft = if is_tf { self.frame.and_then(usize::checked_next_power_of_two) } else { None };
            window = Some(Window::Hann);
            // TensorFlow's "periodic" window is symmetric if its length is odd.
            periodic = Some(!is_tf || self.frame.unwrap_or(0).is_multiple_of(2));
            center_window = Some(!is_tf);
            center = Some(!is_tf);
            pad_mode = if is_librosa { Some(PadMode::Zeros) } else { (!is_tf).then_some(PadMode::Reflect) };
            time_last = Some(!is_tf);
            spectrum = Some(if is_tf { Intensity::Magnitude } else { Intensity::Power });
            low_hz = Some(if is_tf { 125.0 } else { 0.0 });
            high_hz = if is_tf { Some(3800.0) } else { self.nyquist() };
            mel_scale = Some(if is_librosa { MelScale::Slaney } else { MelScale::Htk });
            triangles = Some(if is_tf { Triangles::Mel } else { Triangles::Hertz });
            mel_norm = Some(if is_librosa { MelNorm::Slaney } else { MelNorm::None });
            dct_norm = Some(if is_tf { DctNorm::Htk } else { DctNorm::Ortho });
        }
        self
    }

    /// Half the sample rate, which torchaudio rounds down.
    pub(super) fn nyquist(&self) -> Option<f64> {
        let half = self.sample_rate? / 2.0;
        Some(if self.preset == Some(Preset::Torchaudio) { half.floor() } else { half })
    }

    pub(super) fn lacks(&self, field: &'static str) -> Error {
        let is_size =
            ["frame", "hop", "fft", "sample_rate", "mels", "coefficients"].contains(&field);
        error!("`{field}` is not given").blame(field).help(match is_size || self.preset.is_some() {
            true => "give it the value that the model was trained with",
            false => {
                "libraries differ in it, so give it, or a `preset`: \"tf.signal\", \"torchaudio\" or \"librosa\""
            }
        })
    }
}

/// Refuses the argument `name` unless it `fits` what is `expected`.
pub(super) fn check(fits: bool, name: &'static str, expected: &str) -> Result<()> {
    if fits { Ok(()) } else { Err(error!("`{name}` must be {expected}").blame(name)) }
}
