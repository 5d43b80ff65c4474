"""Records what NumPy, SciPy, TensorFlow, torchaudio and librosa give, for `tests/sound`.

python host-tests/generators/sound/record.py
"""

from pathlib import Path
from typing import Any

import librosa
import numpy as np
import scipy.fft
import scipy.signal
import tensorflow as tf
import torch
import torchaudio.transforms as audio

FOLDER = Path(__file__).parents[2] / "fixtures" / "sound"
RATE = 16000


def save(name: str, values: Any) -> None:
    """As float32, with the parts of a complex number along a last axis."""
    array = np.asarray(values)
    if np.iscomplexobj(array):
        array = np.stack([array.real, array.imag], axis=-1)
    np.save(FOLDER / f"{name}.npy", np.ascontiguousarray(array, dtype=np.float32))


def clip() -> Any:
    """A chirp in noise, with a silence long enough to reach each floor and `top_db`."""
    time = np.arange(2400) / RATE
    noise = np.random.default_rng(1).standard_normal(time.size)
    samples = 0.3 * scipy.signal.chirp(time, 200, time[-1], 6000) + 0.1 * noise
    samples[1000:1700] = 0
    return samples.astype(np.float32)


def record_tensorflow(x: Any) -> None:
    magnitude = tf.abs(tf.signal.stft(x, 480, 160))
    bank = tf.signal.linear_to_mel_weight_matrix(40, 257, RATE)
    log_mel = tf.math.log(magnitude @ bank + 1e-6)
    save("tf_log_mel", log_mel)
    save("tf_mfcc", tf.signal.mfccs_from_log_mel_spectrograms(log_mel)[:, :13])
    save("tf_stft", tf.signal.stft(x[:200], 25, 12, pad_end=True))
    odd = tf.signal.stft(x[:600], 101, 50, 125, window_fn=tf.signal.hamming_window)
    bank = tf.signal.linear_to_mel_weight_matrix(10, 63, 11025, 20, 5000)
    save("tf_odd", tf.abs(odd) ** 2 @ bank)


def record_torchaudio(x: Any) -> None:
    t = torch.from_numpy(x)
    sizes = {"n_fft": 400, "hop_length": 160, "n_mels": 40}
    decibels = audio.AmplitudeToDB(top_db=80)
    save("torchaudio_log_mel", decibels(audio.MelSpectrogram(RATE, **sizes)(t)))
    save("torchaudio_mfcc", audio.MFCC(RATE, 13, melkwargs=sizes)(t))
    save("torchaudio_ln", audio.MFCC(RATE, 13, norm=None, log_mels=True, melkwargs=sizes)(t))
    save("torchaudio_stft", audio.Spectrogram(32, 21, 12, power=None)(t[:200]))
    save("torchaudio_odd", audio.MelSpectrogram(11025, 125, 100, 50, n_mels=10)(t[:600]))
    # The second item of the batch is quieter, and has a greatest value of its own.
    batch = torch.stack([t[800:1400], t[800:1400] / 100]).reshape(2, 1, 600)
    save("batch", batch)
    save("torchaudio_batch", decibels(audio.MelSpectrogram(RATE, 128, n_mels=8)(batch)))


def record_librosa(x: Any) -> None:
    sizes: dict[str, Any] = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40}
    mel = librosa.feature.melspectrogram(y=x, sr=RATE, **sizes)
    save("librosa_log_mel", librosa.power_to_db(mel))
    save("librosa_mfcc", librosa.feature.mfcc(y=x, sr=RATE, n_mfcc=13, **sizes))
    save("librosa_relative", librosa.power_to_db(mel, ref=np.max, top_db=None))
    stft = librosa.stft(x[:200], n_fft=32, win_length=21, hop_length=12, window="blackman")
    save("librosa_stft", stft)
    sizes = {"n_fft": 125, "win_length": 100, "hop_length": 50, "n_mels": 10, "center": False}
    odd = librosa.feature.melspectrogram(y=x[:600], sr=11025, power=1, htk=True, **sizes)
    save("librosa_odd", librosa.amplitude_to_db(odd, top_db=20))
    save("librosa_bank", librosa.filters.mel(sr=8000, n_fft=64, n_mels=6, fmin=300, fmax=3400).T)


def record_numpy(x: Any) -> None:
    real = x[:180].reshape(12, 15).astype(np.float64)
    pairs = real[:, :14].reshape(12, 7, 2) @ [1, 1j]
    save("rfft", np.fft.rfft(real))
    save("rfft_padded", np.fft.rfft(real, 16, axis=0))
    save("irfft", np.fft.irfft(pairs))
    save("irfft_odd", np.fft.irfft(pairs, 9, axis=0))
    save("fft", np.fft.fft(pairs))
    save("ifft_cut", np.fft.ifft(pairs, 10, axis=0))
    save("dct", scipy.fft.dct(real))
    save("dct_ortho", scipy.fft.dct(real, axis=0, norm="ortho")[:5])
    kinds = ["hann", "hamming", "blackman", "boxcar"]
    save("windows", [scipy.signal.get_window(k, 9, p) for p in (True, False) for k in kinds])


def record_filters(x: Any) -> None:
    signal = x[:384].astype(np.float64)
    taps = scipy.signal.firwin(33, 0.25)
    b, a = scipy.signal.butter(2, 0.2)
    sos = scipy.signal.butter(3, [0.1, 0.4], "bandpass", output="sos")
    np.save(FOLDER / "taps.npy", taps)
    np.save(FOLDER / "biquad.npy", [b, a])
    np.save(FOLDER / "sos.npy", sos)
    save("emphasised", scipy.signal.lfilter([1, -0.97], [1], signal))
    save("through_taps", scipy.signal.lfilter(taps, [1], signal))
    save("through_biquad", scipy.signal.lfilter(b, a, signal))
    save("through_sos", scipy.signal.sosfilt(sos, signal))
    save("through_both", scipy.signal.lfilter(taps, a, signal))
    columns = signal.reshape(-1, 3)
    save("through_columns", scipy.signal.lfilter([1, 0.5], [2, -1, 0.5, 0.25], columns, axis=0))
    save("taps_on_columns", scipy.signal.lfilter(taps, [1], columns, axis=0))


def record_files() -> None:
    """The same six numbers in each form that `numpy.save` writes."""
    six = np.arange(-2, 4).reshape(2, 3)
    forms = {
        "big_endian": six.astype(">i2"),
        "half": six.astype("f2"),
        "columns": np.asfortranarray(six.astype("f8")),
        "flags": six > 0,
        "complex": np.asfortranarray((six + 0.5j).astype(">c8")),
        "scalar": np.array(2.5, "f4"),
    }
    for name, array in forms.items():
        np.save(FOLDER / f"form_{name}.npy", array)
    with (FOLDER / "form_version_3.npy").open("wb") as file:
        np.lib.format.write_array(file, six, version=(3, 0))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    x = clip()
    save("clip", x)
    record_tensorflow(x)
    record_torchaudio(x)
    record_librosa(x)
    record_numpy(x)
    record_filters(x)
    record_files()


if __name__ == "__main__":
    main()
