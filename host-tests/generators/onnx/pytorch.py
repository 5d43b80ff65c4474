"""Writes fixtures/onnx/pytorch: small modules through both exporters, with PyTorch's own outputs."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cases
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


class Module(nn.Module):  # type: ignore[misc]
    """`function` of some layers and an input."""

    def __init__(self, function: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.layers)


def cnn() -> nn.Module:
    branch = nn.Sequential(nn.Conv2d(6, 6, 3, padding=1, groups=6), nn.ReLU6(), nn.Conv2d(6, 6, 1))
    excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Hardsigmoid())
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Hardswish(), nn.MaxPool2d(2, ceil_mode=True)),
        Module(lambda x, branch, excite: x + branch(x) * excite(x), branch, excite),
        *(nn.AvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(24, 4), nn.LogSoftmax(1)),
    )


def unet() -> nn.Module:
    def join(x: Tensor, down: nn.Module, up: nn.Module) -> Tensor:
        low = functional.silu(down(x))
        grown = [
            functional.interpolate(low, scale_factor=2, mode=m) for m in ("nearest", "bilinear")
        ]
        return torch.cat([x, up(low), *grown], 1)

    return nn.Sequential(
        *(nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect"), nn.PReLU(3)),
        Module(join, nn.Conv2d(3, 4, 3, 2, 1), nn.ConvTranspose2d(4, 2, 4, 2, 1)),
        nn.Conv2d(13, 1, 1),
    )


def temporal() -> nn.Module:
    return nn.Sequential(
        *(nn.ConstantPad1d((4, 0), 0), nn.Conv1d(3, 4, 3, dilation=2), nn.GroupNorm(2, 4)),
        *(nn.GELU(), nn.MaxPool1d(2), nn.Conv1d(4, 4, 3, padding="same"), nn.GLU(1)),
    )


def recurrent() -> nn.Module:
    lstm, gru = nn.LSTM(3, 4, batch_first=True, bidirectional=True), nn.GRU(8, 3, batch_first=True)
    return Module(lambda x, lstm, gru: gru(lstm(x)[0])[0][:, -1], lstm, gru)


def transformer() -> nn.Module:
    mask = nn.Transformer.generate_square_subsequent_mask(5)
    layer = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
    return Module(lambda x, layer: layer(x, mask).mean(1), layer)


def sound() -> nn.Module:
    window = torch.hann_window(12)

    def features(x: Tensor) -> Tensor:
        centred = torch.stft(x, 16, 10, 12, window, return_complex=True).abs()
        bins = torch.fft.rfft(x.unfold(-1, 12, 14) * window)
        gated = torch.fft.irfft(bins * torch.sigmoid(bins.abs()))
        both_sides = torch.view_as_real(torch.fft.fft(x[:, :6], norm="ortho"))
        return torch.cat([part.flatten() for part in (centred, gated, both_sides)])

    return Module(features)


MODULES = [
    (cnn, [3, 9, 9]),
    (unet, [2, 6, 6]),
    (temporal, [3, 10]),
    (recurrent, [5, 3]),
    (transformer, [5, 8]),
    (sound, [40]),
]

EXPORTERS: dict[str, dict[str, Any]] = {
    "dynamo": {"dynamo": True},
    "script": {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}},
}


def export(module: nn.Module, example: Tensor, options: dict[str, Any]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(module, (example,), Path(folder, "model.onnx"), verbose=False, **options)
        model = onnx.load(Path(folder, "model.onnx"))
    # These hold stack traces, with the paths of the machine that exported.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    model.graph.ClearField("value_info")
    return model


def main() -> None:
    torch.manual_seed(0)
    for build, shape in MODULES:
        module = build()
        # Gives batch normalisation statistics that are not 0 and 1.
        module(torch.randn(8, *shape) * 3 + 1)
        module.eval()
        samples = torch.randn(cases.SAMPLES, 1, *shape)
        inputs = [[sample.numpy()] for sample in samples]
        outputs = [[module(sample).detach().numpy()] for sample in samples]
        facts = {"oracle": f"torch {torch.__version__}", **cases.tolerance(outputs)}
        for exporter, options in EXPORTERS.items():
            # The older exporter has no complex numbers.
            if (build, exporter) == (sound, "script"):
                continue
            folder = cases.FIXTURES / "pytorch" / f"{build.__name__}_{exporter}"
            cases.write(folder, export(module, samples[0], options), inputs, outputs, facts)


if __name__ == "__main__":
    main()
