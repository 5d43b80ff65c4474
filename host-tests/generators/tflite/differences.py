"""Models that TFLite Micro runs without an error, and answers wrongly.

Each is a row of "Where we differ from TFLite Micro" in docs/operators.md. Writing one fails unless
TFLite Micro is still further from the right answer than rounding explains.
"""

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import layers
import numpy as np
from draw import Draw, in_real_numbers, scale
from model import Array, Quantization, Subgraph, options, serialise
from oracle import Case, Runs, draw_samples, isolated, run_micro


@dataclass
class Restated(Case):
    """A case with the outputs of a `twin`, which says the same in a way TFLite Micro gets right."""

    twin: Subgraph = field(default_factory=Subgraph)

    def run(self) -> tuple[str, Runs]:
        """As `Case.run`."""
        return "tflite_micro", isolated(run_micro, serialise([self.twin]), self.inputs, 1)


def restated(draw: Draw, twin: Subgraph, how: str) -> Case:
    """The finished model, judged by TFLite Micro on `twin`."""
    inputs = draw_samples(draw.random, draw.graph.inputs)
    return Restated([draw.graph], inputs, note=f"Recorded from the same model {how}.", twin=twin)


def stale_shape(draw: Draw) -> Case:
    """The stored output has the first of two rows."""
    x = draw.input("f32", [2, 3])
    row = draw.apply("NEG", [x], draw.like(x, [1, 3]))
    draw.apply("SUB", [row, x], draw.like(x), options("Sub"))
    return Case.drawn(draw, "it believes stored shapes")


def space_to_batch(draw: Draw) -> Case:
    """With margins."""
    x = draw.graph.input("i8", [1, 3, 3, 1], Quantization(0.1, 40))
    operands = [x, draw.ints([2, 2]), draw.ints([[1, 0], [0, 1]])]
    draw.apply("SPACE_TO_BATCH_ND", operands, draw.like(x, [4, 2, 2, 1]))
    return Case.drawn(draw, "it pads with 0, not the zero point")


def zeros_like(draw: Draw) -> Case:
    """With a zero point."""
    x = draw.graph.input("i8", [3], Quantization(0.1, 40))
    y = draw.apply("ZEROS_LIKE", [x], draw.like(x))
    draw.reference = in_real_numbers(np.zeros_like, [x], y)
    return Case.drawn(draw, "it gives 0, not the zero point")


def output_scale(draw: Draw, name: str, function: Callable[[Array], Array]) -> Case:
    """An activation whose output has neither the usual quantisation nor the input's."""
    x = draw.graph.input("i8", [16], Quantization(0.047, 3))
    y = draw.apply(name, [x], draw.graph.tensor("i8", [16], Quantization(0.0213, -128)))
    draw.reference = in_real_numbers(function, [x], y)
    return Case.drawn(draw, "it ignores the output's scale")


def add_i32(draw: Draw) -> Case:
    """With a fused RELU."""
    a, b = draw.input("i32", [8]), draw.input("i32", [8])
    draw.apply("ADD", [a, b], draw.like(a), options("Add", fusedActivationFunction=1))
    return Case.drawn(draw, "it ignores the activation")


def dequantize_channels(draw: Draw) -> Case:
    """Of weights that then multiply the input."""
    x, by = draw.input("f32", [2, 3]), Quantization(np.array([0.01, 0.05]))
    weights = draw.graph.constant("i8", draw.random.integers(-127, 127, x.shape), by)
    floats = draw.apply("DEQUANTIZE", [weights], draw.like(x))
    draw.apply("MUL", [x, floats], draw.like(x), options("Mul"))
    return Case.drawn(draw, "it takes the first channel's scale for all")


def add_n(draw: Draw) -> Case:
    """Of inputs that share one quantisation."""
    terms = [draw.graph.input("i8", [6], Quantization(0.031, -37)) for _ in range(3)]
    y = draw.graph.tensor("i8", [6], Quantization(0.1311, -9))
    draw.apply("ADD_N", terms, y)
    draw.reference = in_real_numbers(lambda *reals: np.sum(reals, 0), terms, y)
    return Case.drawn(draw, "it takes the zero point off once too often")


def cumsum(draw: Draw, length: int, zero_point: int) -> Case:
    """With room in the output for the whole sum."""
    x = draw.graph.input("i8", [length], Quantization(0.031, zero_point))
    y = draw.graph.tensor("i8", [length], Quantization(0.0437 * length, -9))
    draw.apply("CUMSUM", [x, draw.ints(0)], y, options("Cumsum"))
    draw.reference = in_real_numbers(np.cumsum, [x], y)
    return Case.drawn(draw, "it takes the zero point off once too often, and long sums overflow")


def weight_zero_point(draw: Draw, layer: Callable[..., object]) -> Case:
    """Weights that are small enough to be stored with a zero point, or without."""
    layer(draw, draw.input("i8", [1, 3, 3, 2]), "i8")
    filters = draw.graph.tensors[1]
    assert filters.data is not None
    assert filters.quantization
    filters.data //= 2
    twin = copy.deepcopy(draw.graph)
    filters.data += 40
    filters.quantization = Quantization(filters.quantization.scale, 40, filters.quantization.axis)
    return restated(draw, twin, "with the zero point taken off its weights")


def narrow_bias(draw: Draw, layer: Callable[..., object]) -> Case:
    """A layer on i16 whose bias is i32."""
    layer(draw, draw.input("i16", [1, 3, 3, 4]), "i8")
    twin = copy.deepcopy(draw.graph)
    [bias] = (tensor for tensor in draw.graph.tensors if tensor.ty == "i64")
    assert bias.data is not None
    bias.ty, bias.data = "i32", bias.data.astype(np.int32)
    return restated(draw, twin, "with its bias as i64")


def comparison_i16(draw: Draw) -> Case:
    """Of operands on two scales."""
    a, b = (draw.graph.input("i16", [16], Quantization(step)) for step in (0.001, 0.0003))
    draw.apply("GREATER", [a, b], draw.graph.tensor("bool", [16]))
    draw.reference = lambda inputs: [inputs[0] * scale(a) > inputs[1] * scale(b)]
    return Case.drawn(draw, "it does not bring i16 to one scale")


def svdf_state(draw: Draw) -> Case:
    """An SVDF that gives its newest feature, which is its input, clamped to the state's range."""
    graph, unit = draw.graph, Quantization(1.0)
    x, state = graph.input("i8", [1, 1], unit), graph.variable("i8", [1, 1], Quantization(1.0, 60))
    one, bias = graph.constant("i8", [[1]], unit), graph.constant("i32", [0], unit)
    y = draw.apply("SVDF", [x, one, one, bias, state], draw.like(x), options("SVDF", rank=1))
    draw.reference = in_real_numbers(lambda real: np.minimum(real, 127 - 60), [x], y)
    return Case.drawn(draw, "its state wraps")


DIFFERENCES: dict[str, Callable[[Draw], Case]] = {
    "stale_shape": stale_shape,
    "space_to_batch": space_to_batch,
    "zeros_like": zeros_like,
    "relu6_scale": partial(output_scale, name="RELU6", function=lambda x: np.clip(x, 0, 6)),
    "tanh_scale": partial(output_scale, name="TANH", function=np.tanh),
    "logistic_scale": partial(
        output_scale, name="LOGISTIC", function=lambda x: 1 / (1 + np.exp(-x))
    ),
    "add_i32": add_i32,
    "dequantize_channels": dequantize_channels,
    "add_n": add_n,
    "cumsum": partial(cumsum, length=6, zero_point=-37),
    "cumsum_long": partial(cumsum, length=50, zero_point=0),
    "conv_weights": partial(weight_zero_point, layer=layers.conv),
    "depthwise_weights": partial(weight_zero_point, layer=layers.depthwise),
    "transpose_conv_weights": partial(weight_zero_point, layer=layers.transposed_conv),
    "dense_weights": partial(weight_zero_point, layer=layers.dense),
    "depthwise_bias": partial(narrow_bias, layer=layers.depthwise),
    "transpose_conv_bias": partial(narrow_bias, layer=layers.transposed_conv),
    "comparison_i16": comparison_i16,
    "svdf_state": svdf_state,
}


def write(case: Case, folder: Path) -> None:
    """Writes `case`, which has one output, if TFLite Micro gets it wrong."""
    oracle, outputs = case.run()
    right: Array = np.array(outputs)
    answers = np.array(isolated(run_micro, case.model(), case.inputs, 1))
    # One step can be rounding, but not in a truth value.
    room = 0 if right.dtype == bool else 1
    if np.abs(answers.astype(float) - right).max() <= room:
        sys.exit(f"TFLite Micro now gets {folder.name} right; take it out of the manual")
    case.record(folder, oracle, outputs)
