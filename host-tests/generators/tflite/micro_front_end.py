"""Records what TFLite Micro's integer front end gives, for `tests/sound/micro.rs`.

    micro_front_end.py CHECKOUT

The PyPI package `tflite-micro` runs the operators. It lacks the code that makes their tables, so
the window and the filter bank come from CHECKOUT, a copy of github.com/tensorflow/tflite-micro.
"""

import ctypes
import ctypes.util
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

import numpy as np
from flatbuffers import flexbuffers
from model import Array, Subgraph, Tensor, serialise, type_code
from oracle import run_micro

FOLDER = Path(__file__).parents[2] / "fixtures" / "sound"
FRAMES = 24


@dataclass
class Settings:
    """The arguments of `micro_features`, and the samples from one frame to the next."""

    frame: int = 480
    hop: int = 320
    fft: int = 512
    sample_rate: int = 16000
    mels: int = 40
    low_hz: float = 125
    high_hz: float = 7500
    smoothing: tuple[float, float] = (0.025, 0.06)
    min_signal_remaining: float = 0.05
    clamping: bool = False
    smoothing_bits: int = 10
    pcan: bool = True
    strength: float = 0.95
    offset: float = 80
    gain_bits: int = 21
    snr_shift: int = 6
    scale_bits: int = 6


RECORDINGS = {
    "speech": Settings(),
    "narrow": Settings(frame=199, hop=80, fft=256, sample_rate=8000, mels=64, high_hz=3800),
    "plain": Settings(frame=400, hop=160, mels=32, low_hz=0, pcan=False, smoothing=(0.01, 0.01)),
    "tuned": Settings(
        *(600, 300, 1024, 22050, 23, 60.5, 10000, (0.1, 0.3), 0.2, True, 8),
        *(True, 0.8, 30, 19, 3, 8),
    ),
}


def _in_c(name: str, *arguments: float) -> np.float32:
    """A function of `float`s in the C library, which is what the tables' tools call."""
    function = ctypes.CDLL(ctypes.util.find_library("m"))[name]
    function.restype = ctypes.c_float
    return np.float32(function(*map(ctypes.c_float, arguments)))


def _mel(hertz: float) -> float:
    return float(1127 * _in_c("log1pf", float(np.float32(hertz) / 700)))


def _gains(settings: Settings, fraction_bits: int) -> list[int]:
    """PCAN's table: for each octave of noise, a parabola through its ends and its middle."""

    def gain(noise: float) -> int:
        base = np.float32(noise / 2**fraction_bits) + np.float32(settings.offset)
        power = _in_c("powf", float(base), -settings.strength)
        return min(int(2**settings.gain_bits * power + 0.5), 32767)

    table = [gain(0), gain(1)]
    for bits in range(1, 32):
        first, middle, last = (gain(2**bits * factor) for factor in (1, 1.5, 2))
        table += [first, 4 * middle - 3 * first - last, 2 * (first + last) - 4 * middle, 0]
    return table[:125]


def _tools(checkout: Path, name: str) -> dict[str, Any]:
    """One of the library's Python files, without TensorFlow and its compiled helpers."""
    utils = "tflite_micro.python.tflite_micro.signal.utils"
    absent = ["tensorflow", utils, f"{utils}.freq_to_mel_wrapper"]
    with patch.dict(sys.modules, {module: MagicMock(freq_to_mel=_mel) for module in absent}):
        return runpy.run_path(str(checkout / f"python/tflite_micro/signal/ops/{name}.py"))


def front_end(checkout: Path, it: Settings) -> Subgraph:
    """From one frame to its features."""
    graph, bins, channels = Subgraph(), it.fft // 2 + 1, [it.mels]
    correction, (even, odd) = it.fft.bit_length() - 7, (int(x * 2**14) for x in it.smoothing)

    def add(name: str, inputs: list[Any], *outputs: Any, **options: int) -> list[Tensor]:
        operands = [x if isinstance(x, Tensor) else graph.constant("i16", x) for x in inputs]
        results = [graph.tensor(ty, shape) for ty, shape in outputs]
        graph.operator(f"Signal{name}", operands, results, flexbuffers.Dumps(options))
        return results

    window = _tools(checkout, "window_op")["hann_window_weights"](it.frame, 12)
    _, _, *bank = _tools(checkout, "filter_bank_ops")["_init_filter_bank_weights"](
        bins, it.sample_rate, 1, 1, it.mels, it.low_hz, it.high_hz
    )
    frame = ("i16", [it.frame])
    x = add("Window", [graph.input("i16", [it.frame]), window], frame, shift=12)
    *x, bits = add("FftAutoScale", x, frame, ("i32", []))
    x = add("Rfft", x, ("i16", [2 * bins]), T=type_code("i16"), fft_length=it.fft)
    x = add("Energy", x, ("u32", [bins]), start_index=0, end_index=bins)
    x = add("FilterBank", [*x, *bank], ("u64", channels), num_channels=it.mels)
    x = add("FilterBankSquareRoot", [*x, bits], ("u32", channels))
    *x, noise = add(
        "FilterBankSpectralSubtraction",
        x,
        *[("u32", channels)] * 2,
        num_channels=it.mels,
        smoothing=even,
        one_minus_smoothing=2**14 - even,
        alternate_smoothing=odd,
        alternate_one_minus_smoothing=2**14 - odd,
        smoothing_bits=it.smoothing_bits,
        min_signal_remaining=int(it.min_signal_remaining * 2**14),
        clamping=it.clamping,
        spectral_subtraction_bits=14,
    )
    if it.pcan:
        table = _gains(it, it.smoothing_bits - correction)
        x = add("PCAN", [*x, noise, table], ("u32", channels), snr_shift=it.snr_shift)
    options = {"input_correction_bits": correction, "output_scale": 2**it.scale_bits}
    graph.outputs = add("FilterBankLog", x, ("i16", channels), **options)
    return graph


def clip() -> Array:
    """A chirp in noise that starts near silence, swells until it clips, and fades."""
    time = np.linspace(0, 1, FRAMES * 320)
    noise = np.random.default_rng(1).standard_normal(time.size)
    loudness = 2 ** (16 - 15 * np.abs(time - 0.6) / 0.6)
    samples = loudness * (np.sin(9000 * time**2) + 0.2 * noise)
    return np.asarray(samples.clip(-32768, 32767), np.int16)


def main() -> None:
    """The first frames reach back before the clip, where they have zeros."""
    samples = clip()
    np.save(FOLDER / "micro_clip.npy", samples)
    for name, it in RECORDINGS.items():
        padded = np.pad(samples, (it.frame - it.hop, 0))
        frames = np.lib.stride_tricks.sliding_window_view(padded, it.frame)[:: it.hop]
        model = serialise([front_end(Path(sys.argv[1]), it)])
        runs = run_micro(model, [[frame.copy()] for frame in frames], 1)
        np.save(FOLDER / f"micro_{name}.npy", np.stack([features for [features] in runs]))


if __name__ == "__main__":
    main()
