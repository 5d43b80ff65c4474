"""Writes fixtures/onnx/corners: attributes and values at which operators are easily got wrong."""

import itertools
from collections.abc import Callable
from typing import Any

import cases
import numpy as np
import onnx
from network import Network

T = onnx.TensorProto


def spare_cells(n: Network) -> list[str]:
    """Strides above the kernel, which leave from no cell to five over."""
    outputs = []
    for rows, padding in itertools.product([8, 10, 12], ["SAME_UPPER", "SAME_LOWER"]):
        x = n.input(1, 1, rows, rows + 2)
        window = {"kernel_shape": [2, 1], "strides": [6, 7], "auto_pad": padding}
        outputs += [n.AveragePool(x, **window), n.LpPool(x, **window)]
        outputs.append(n.Conv(x, n.normal(1, 1, 1, 1), strides=[3, 3], auto_pad=padding))
    # With both its outputs named, ONNX Runtime's MaxPool takes a negative padding.
    window = {"kernel_shape": [1, 2], "strides": [4, 7], "auto_pad": "SAME_UPPER"}
    return [*outputs, n.node("MaxPool", x, outputs=2, **window)[0]]


def empty_sequences(n: Network) -> list[str]:
    x, outputs = n.input(2, 4, 2), []
    lengths = n.input(4, among=np.array([0, 0, 1, 2], np.int32))
    for (kind, gates), direction in zip(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], ["forward", "reverse", "bidirectional"], strict=True
    ):
        ways, states = (2, 2) if kind == "LSTM" else (1, 1)
        inputs = [x, n.normal(ways, 2 * gates, 2), n.normal(ways, 2 * gates, 2), "", lengths]
        inputs += [n.normal(ways, 4, 2) for _ in range(states)]
        outputs += n.node(kind, *inputs, outputs=1 + states, direction=direction, hidden_size=2)
    return outputs


def second_class(n: Network) -> list[str]:
    """Stumps whose leaves all name the second of two classes, with chances or with margins."""
    x, outputs = n.input(4, 1), []
    for weights, transform in itertools.product([[0.2, 0.9], [-0.4, 0.3]], ["NONE", "LOGISTIC"]):
        outputs += n.node(
            "ai.onnx.ml.TreeEnsembleClassifier",
            x,
            outputs=2,
            classlabels_int64s=[3, 7],
            post_transform=transform,
            nodes_treeids=[0, 0, 0],
            nodes_nodeids=[0, 1, 2],
            nodes_featureids=[0, 0, 0],
            nodes_values=[0.0, 0.0, 0.0],
            nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
            nodes_truenodeids=[1, 0, 0],
            nodes_falsenodeids=[2, 0, 0],
            class_treeids=[0, 0],
            class_nodeids=[1, 2],
            class_ids=[1, 1],
            class_weights=weights,
        )
    return outputs


def categories(n: Network) -> list[str]:
    """An unknown category is an error for the first input, and gives zeros for the second."""
    kind, known = "ai.onnx.ml.OneHotEncoder", [3, 5]
    strict = n.node(kind, n.input(2, among=known), cats_int64s=known, zeros=0)
    return strict + n.node(kind, n.input(2, among=[3, 4, 5]), cats_int64s=known)


def large_exponents(n: Network) -> list[str]:
    large = np.array([2, 3, 2**24 + 1, 2**24 + 2, 2**31 + 1, 2**32, 2**40 + 1])
    x = n.input(24, among=np.array([-1, 1, -0.5, -2, -0.0], np.float32))
    exponents = n.input(24, among=np.concatenate([large, -large]))
    whole = n.input(24, among=np.array([-1, 0, 1], np.int32))
    return [
        n.Pow(x, exponents),
        n.Pow(x, np.int32(2**24 + 1)),
        n.Pow(x, n.Cast(exponents, to=T.DOUBLE)),
        n.Pow(whole, n.Abs(exponents)),
    ]


def precisions(n: Network) -> list[str]:
    x = n.input(1, 2, 3, 4)
    return [
        n.Attention(x, x, x, softmax_precision=T.DOUBLE),
        n.GroupNormalization(x, n.normal(2), n.normal(2), num_groups=1, stash_type=T.FLOAT),
        n.RMSNormalization(x, n.normal(4), stash_type=T.DOUBLE),
    ]


def mixed_padding(n: Network) -> list[str]:
    x = n.input(1, 3)
    return [n.Pad(x, pads, 2.5) for pads in ([-1, 0, 2, 0], [3, -1, -2, 1], [0, -5, 0, 4])]


def fine_output(n: Network, kind: str) -> list[str]:
    """Terms that all but cancel, or a mean near zero, in steps 20 times finer than theirs."""

    def real(scale: float, among: Any) -> str:
        return n.DequantizeLinear(n.input(1, 1, 32, among=np.array(among, np.int16)), scale)

    near = np.arange(30_000, 30_500)
    if kind == "AveragePool":
        y = n.AveragePool(real(0.01, range(-900, 900)), kernel_shape=[3])
    else:
        y = n.node(kind, real(0.01, near), real(0.010003, near if kind == "Sub" else -near))[0]
    return [n.QuantizeLinear(y, 0.0005, np.int16(0))]


def quantized_layers(n: Network) -> list[str]:
    """Softmaxes to each kind of step, a sum of 16 bits, and a product of two widths."""

    def real(scale: float, zero_point: Any) -> str:
        limits = np.iinfo(zero_point.dtype)
        among = np.arange(limits.min, limits.max + 1).astype(zero_point.dtype)
        return n.DequantizeLinear(n.input(2, 5, 7, among=among), scale, zero_point)

    x, wide = real(0.05, np.uint8(100)), real(0.001, np.uint16(0))
    return [
        n.QuantizeLinear(n.Softmax(x), 1 / 256, np.uint8(0)),
        n.QuantizeLinear(n.Softmax(x), 1 / 255, np.int8(-128)),
        n.QuantizeLinear(n.Softmax(x, axis=1), 0.001, np.uint8(3)),
        n.QuantizeLinear(n.Softmax(real(40.0, np.int8(0))), 1 / 255, np.uint8(0)),
        n.QuantizeLinear(n.Softmax(real(1e-9, np.int8(0))), 1 / 255, np.uint8(0)),
        n.QuantizeLinear(n.Add(wide, real(0.001, np.uint16(9))), 0.0021, np.uint16(0)),
        n.QuantizeLinear(n.Mul(x, wide), 0.017, np.int16(0)),
        n.QuantizeLinear(n.ReduceMean(x, [1]), 0.031, np.int8(-20)),
    ]


FAMILIES: list[Callable[[Network], list[str]]] = [
    *(spare_cells, empty_sequences, second_class, large_exponents, precisions, mixed_padding),
    categories,
]


def main() -> None:
    folder = cases.FIXTURES / "corners"
    for family in FAMILIES:
        net = Network()
        cases.record(folder / family.__name__, net.model(family(net)), net.samples)

    net = Network(opset=21)
    outputs = [y for kind in ["Add", "Sub", "AveragePool"] for y in fine_output(net, kind)]
    # One step, for a result that is all but halfway between two.
    cases.record(folder / "fine_output", net.model(outputs), net.samples, atol=1)
    net = Network(opset=21)
    cases.record(folder / "quantized_layers", net.model(quantized_layers(net)), net.samples, atol=1)


if __name__ == "__main__":
    main()
