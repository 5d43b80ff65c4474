//! Each preset against its library: with its defaults, at odd sizes, and with conventions changed.

use microfuse::graph;

use crate::{assert_matches, clip, recorded};

/// Tests that `$body`, of the clip's first `$samples`, gives the recording `$name`, in its shape.
macro_rules! cases {
    ($($name:ident: |$x:ident: $samples:tt| -> $dims:tt $body:block)*) => {$(
        #[test]
        fn $name() {
            graph! { fn Front($x: Tensor<f32, [$samples]>) -> Tensor<f32, $dims> $body }
            assert_matches(Front::new().run(&clip()), stringify!($name));
        }
    )*};
}

cases! {
    tf_log_mel: |x: 2400| -> [13, 40] {
        x.log_mel(preset = "tf.signal", sample_rate = 16000, frame = 480, hop = 160, mels = 40)
    }
    tf_mfcc: |x: 2400| -> [13, 13] {
        x.mfcc(preset = "tf.signal", sample_rate = 16000, frame = 480, hop = 160, mels = 40, coefficients = 13)
    }
    tf_stft: |x: 200| -> [17, 17, 2] {
        x.stft(preset = "tf.signal", frame = 25, hop = 12, pad_end = true)
    }
    tf_odd: |x: 600| -> [10, 10] {
        x.mel_spectrogram(
            preset = "tf.signal", sample_rate = 11025, frame = 101, hop = 50, fft = 125, mels = 10,
            window = "hamming", spectrum = "power", low_hz = 20, high_hz = 5000,
        )
    }

    torchaudio_log_mel: |x: 2400| -> [40, 16] {
        x.log_mel(preset = "torchaudio", sample_rate = 16000, fft = 400, hop = 160, mels = 40)
    }
    torchaudio_mfcc: |x: 2400| -> [13, 16] {
        x.mfcc(preset = "torchaudio", sample_rate = 16000, fft = 400, hop = 160, mels = 40, coefficients = 13)
    }
    torchaudio_ln: |x: 2400| -> [13, 16] {
        x.mfcc(
            preset = "torchaudio", sample_rate = 16000, fft = 400, hop = 160, mels = 40, coefficients = 13,
            log = "ln", offset = 1e-6, dct_norm = "none",
        )
    }
    torchaudio_stft: |x: 200| -> [17, 17, 2] {
        x.stft(preset = "torchaudio", fft = 32, frame = 21, hop = 12)
    }
    torchaudio_odd: |x: 600| -> [10, 12] {
        x.mel_spectrogram(preset = "torchaudio", sample_rate = 11025, fft = 125, frame = 100, hop = 50, mels = 10)
    }

    librosa_log_mel: |x: 2400| -> [40, 16] {
        x.log_mel(preset = "librosa", sample_rate = 16000, fft = 512, frame = 400, hop = 160, mels = 40)
    }
    librosa_mfcc: |x: 2400| -> [13, 16] {
        x.mfcc(preset = "librosa", sample_rate = 16000, fft = 512, frame = 400, hop = 160, mels = 40, coefficients = 13)
    }
    librosa_relative: |x: 2400| -> [40, 16] {
        x.log_mel(
            preset = "librosa", sample_rate = 16000, fft = 512, frame = 400, hop = 160, mels = 40,
            top_db = None, relative_to_max = true,
        )
    }
    librosa_stft: |x: 200| -> [17, 17, 2] {
        x.stft(preset = "librosa", fft = 32, frame = 21, hop = 12, window = "blackman")
    }
    librosa_odd: |x: 600| -> [10, 10] {
        x.log_mel(
            preset = "librosa", sample_rate = 11025, fft = 125, frame = 100, hop = 50, mels = 10,
            center = false, spectrum = "magnitude", mel_scale = "htk",
            log = "amplitude_db", floor = 1e-5, top_db = 20,
        )
    }
}

#[test]
fn torchaudio_finds_the_greatest_for_each_item_of_a_batch() {
    graph! {
        fn Front(x: Tensor<f32, [2, 1, 600]>) -> Tensor<f32, [2, 1, 8, 10]> {
            x.log_mel(preset = "torchaudio", sample_rate = 16000, fft = 128, hop = 64, mels = 8)
        }
    }
    assert_matches(Front::new().run(&recorded("batch").try_into().unwrap()), "torchaudio_batch");
}

#[test]
fn conventions_without_a_preset_and_the_steps_one_by_one_give_the_same() {
    graph! {
        fn Named(x: Tensor<f32, [2400]>) -> Tensor<f32, [13, 40]> {
            x.log_mel(
                sample_rate = 16000, frame = 480, hop = 160, fft = 512, window = "hann", periodic = true,
                center_window = false, center = false, time_last = false, spectrum = "magnitude",
                mels = 40, low_hz = 125, high_hz = 3800, mel_scale = "htk", triangles = "mel",
                mel_norm = "none", log = "ln", offset = 1e-6,
            )
        }
    }
    graph! {
        fn Steps(x: Tensor<f32, [2400]>) -> Tensor<f32, [13, 13]> {
            let tapered = x.frames(480, 160) * window("hann", 480, periodic = true);
            let bank = mel_bank(preset = "tf.signal", sample_rate = 16000, fft = 512, mels = 40);
            let bands = tapered.rfft(length = 512).magnitude().dot(bank);
            (bands + 1e-6).ln().dct(norm = "htk", coefficients = 13)
        }
    }
    assert_matches(Named::new().run(&clip()), "tf_log_mel");
    assert_matches(Steps::new().run(&clip()), "tf_mfcc");
    // The signal, its 13 × 118 bins and one transform: less than the frames alone would take.
    assert!(size_of::<Steps>() < size_of::<[[f32; 480]; 13]>());
}
