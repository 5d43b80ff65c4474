"""Models with RFFT2D and complex tensors, which only LiteRT runs."""

from typing import Any

import numpy as np
from draw import Draw
from model import Shape, Subgraph, Tensor, options
from oracle import Case, infer_shapes

COMPLEX = "complex64"


def _output(draw: Draw, name: str, *inputs: Any, ty: str = COMPLEX, settings: Any = None) -> Tensor:
    """A further output of the model. An input that is no tensor is a constant of i32."""
    operands = [x if isinstance(x, Tensor) else draw.ints(x) for x in inputs]
    draw.graph.outputs.append(draw.apply(name, operands, draw.graph.tensor(ty, [1]), settings))
    return draw.graph.outputs[-1]


def _finished(draw: Draw) -> Case:
    case = Case.drawn(draw, "it has no complex numbers")
    infer_shapes(draw.graph, case.inputs[0])
    return case


def transforms(draw: Draw) -> Case:
    """RFFT2D along one axis and two, cut and padded, and the parts of its result."""
    images = draw.input("f32", [2, 3, 6])
    for lengths in ([1, 8], [4, 4], [2, 8]):
        bins = _output(draw, "RFFT2D", images, lengths)
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        _output(draw, name, bins, ty="f32")
    return _finished(draw)


def complex_operators(draw: Draw) -> Case:
    """Each operator that LiteRT runs on complex numbers."""
    z, x = draw.input(COMPLEX, [2, 1, 3]), draw.input("f32", [3])
    w = draw.graph.constant(COMPLEX, [1 + 2j, -0.5j, 3])
    product = _output(draw, "MUL", z, w, settings=options("Mul"))
    _output(draw, "MUL", _output(draw, "CAST", x), z, settings=options("Mul"))
    _output(draw, "CAST", z, ty="f32")
    _output(draw, "SHAPE", z, ty="i32", settings=options("Shape", outType=2))
    _output(draw, "RANK", z, ty="i32")
    _output(draw, "RESHAPE", z, [3, -1])
    _output(draw, "EXPAND_DIMS", z, -1)
    _output(draw, "SQUEEZE", z, settings=options("Squeeze"))
    _output(draw, "TRANSPOSE", z, [2, 0, 1])
    block = _output(draw, "SLICE", z, [1, 0, 1], [1, 1, -1])
    block.shape = [1, 1, 2]
    last_reversed = options("StridedSlice", ellipsisMask=1, beginMask=2, endMask=2)
    _output(draw, "STRIDED_SLICE", z, [0, 0], [0, 0], [1, -2], settings=last_reversed)
    _output(draw, "TILE", z, [1, 2, 2])
    _output(draw, "BROADCAST_TO", z, [2, 2, 3])
    _output(draw, "MIRROR_PAD", z, [[1, 0], [0, 0], [2, 1]], settings=options("MirrorPad"))
    _output(draw, "FILL", [3], draw.input(COMPLEX, []))
    _output(draw, "SELECT", draw.input("bool", [2]), z, product)
    _output(draw, "SELECT_V2", draw.input("bool", [3]), z, w)
    return _finished(draw)


def _subgraph(shape: Shape, is_counted: bool) -> tuple[Subgraph, list[Tensor]]:
    graph = Subgraph()
    graph.input(COMPLEX, shape)
    if is_counted:
        graph.input("i32", [])
    return graph, graph.inputs


def _times(graph: Subgraph, a: Tensor, factor: complex) -> Tensor:
    product = graph.tensor(a.ty, a.shape)
    graph.operator("MUL", [a, graph.constant(a.ty, factor)], [product], options("Mul"))
    return product


def complex_control(draw: Draw) -> Case:
    """A complex tensor through IF, and then three trips of WHILE."""
    z, flag = draw.input(COMPLEX, [3]), draw.input("bool", [])
    branches = [_subgraph(z.shape, is_counted=False) for _ in range(2)]
    for (graph, (x,)), factor in zip(branches, (1j, 0.5 - 1j), strict=True):
        _times(graph, x, factor)
    settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    chosen = draw.apply("IF", [flag, z], draw.like(z), settings)

    condition, (_, trip) = _subgraph(z.shape, is_counted=True)
    condition.operator("LESS", [trip, condition.constant("i32", 8)], [condition.tensor("bool", [])])
    body, (x, trip) = _subgraph(z.shape, is_counted=True)
    body.outputs = [_times(body, x, 0.6 + 0.8j), body.tensor("i32", [])]
    body.operator("ADD", [trip, body.constant("i32", 3)], body.outputs[1:], options("Add"))
    results = [draw.like(z), draw.graph.tensor("i32", [])]
    settings = options("While", condSubgraphIndex=3, bodySubgraphIndex=4)
    draw.graph.operator("WHILE", [chosen, draw.ints(np.int32(0))], results, settings)
    case = Case.drawn(draw, "it has no complex numbers")
    case.subgraphs += [*(graph for graph, _ in branches), condition, body]
    return case
