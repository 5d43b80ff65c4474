"""Writes fixtures/onnx/spectra: Fourier transforms, windows and mel filters."""

import cases
import onnx
from network import Network


def transforms(n: Network) -> list[str]:
    real, pairs = n.input(2, 6, 5, 1), n.input(2, 6, 2)
    return [
        n.DFT(real),
        n.DFT(real, 8, 1, onesided=1),
        n.DFT(real, 4, -3, inverse=1),
        n.DFT(pairs, 7),
        n.DFT(pairs, "", 0, inverse=1),
        n.DFT(pairs, inverse=1, onesided=1),
        n.DFT(pairs, 11, inverse=1, onesided=1),
    ]


def frames(n: Network) -> list[str]:
    """In opset 17, where the axis of DFT is an attribute."""
    n.opset = 17
    signal, pairs = n.input(2, 40, 1), n.input(1, 9, 2)
    bins = n.STFT(signal, 6, n.HannWindow(16))
    mels = n.MelWeightMatrix(5, 16, 8000, 100.0, 4000.0)
    return [
        n.MatMul(n.ReduceSumSquare(bins, axes=[-1], keepdims=0), mels),
        n.STFT(signal, 11, "", 6, onesided=0),
        n.STFT(signal, 20, n.input(5), 5),
        n.STFT(pairs, 2, n.BlackmanWindow(4), onesided=0),
        n.DFT(n.input(1, 3, 2, 2)),
        n.DFT(pairs, axis=-2, inverse=1),
        n.HammingWindow(7, periodic=0),
        n.BlackmanWindow(6, periodic=0, output_datatype=onnx.TensorProto.DOUBLE),
        n.MelWeightMatrix(8, 64, 16000, 20.0, 7600.0),
    ]


def newest(n: Network) -> list[str]:
    """ONNX Runtime lacks these coefficients, and reads bins that a short inverse should drop."""
    n.opset = 29
    window = n.HammingWindow(6, alpha=0.6, beta=0.3)
    short = n.DFT(n.input(2, 6, 2), 7, inverse=1, onesided=1)
    return [n.STFT(n.input(1, 12, 1), 3, window), n.HammingWindow(5), short]


def main() -> None:
    folder = cases.FIXTURES / "spectra"
    for family in (transforms, frames):
        net = Network()
        cases.record(folder / family.__name__, net.model(family(net)), net.samples)
    net = Network()
    cases.record_reference(folder / "newest", net.model(newest(net)), net.samples)


if __name__ == "__main__":
    main()
