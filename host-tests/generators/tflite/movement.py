"""Recipes for operators that move stored values. LiteRT infers their output shapes."""

import math
from typing import Any

import numpy as np
from draw import QUANTIZED, Draw, in_real_numbers, recipe, zero_point
from model import Quantization, Shape, Tensor, options, type_code

# These operators treat all types alike, so a few stand for the rest.
SOME = "f32 i8 i32"


def ordinary(draw: Draw, name: str, x: Tensor, others: list[Any], settings: Any = None) -> None:
    """Appends an operator on `x` and on constants of i32."""
    draw.apply(name, [x, *map(draw.ints, others)], draw.like(x), settings)


def indices(draw: Draw, shape: Shape, limit: int) -> Tensor:
    """An input or a constant of positions below `limit`."""
    if draw.flag():
        return draw.ints(draw.random.integers(0, limit, shape))
    return draw.graph.input("i32", shape, domain=(0, limit - 1))


def resized(shape: Shape, axis: int, size: int) -> list[int]:
    """`shape` with one dimension replaced."""
    result = list(shape)
    result[axis] = size
    return result


@recipe("RESHAPE", SOME)
def reshape(draw: Draw, name: str, ty: str) -> None:
    """With the shape as an input, or as an option."""
    x = draw.input(ty, draw.shape())
    shape = resized(x.shape[::-1], draw.axis(len(x.shape)), -1)
    ordinary(draw, name, x, [shape] if draw.flag() else [], options("Reshape", newShape=shape))


@recipe("EXPAND_DIMS REVERSE_V2 TILE TRANSPOSE", SOME)
def by_axes(draw: Draw, name: str, ty: str) -> None:
    """Operators with one constant that names or counts along axes."""
    x = draw.input(ty, draw.shape())
    rank = len(x.shape)
    constant = {
        "EXPAND_DIMS": draw.axis(rank + 1),
        "REVERSE_V2": [draw.axis(rank)],
        "TILE": [draw.choice([1, 1, 2, 3]) for _ in x.shape],
        "TRANSPOSE": draw.random.permutation(rank),
    }
    ordinary(draw, name, x, [constant[name]])


@recipe("SQUEEZE", SOME)
def squeeze(draw: Draw, name: str, ty: str) -> None:
    """Of named axes, or of all that have size 1."""
    x = draw.input(ty, [1, draw.size() + 1, 1, draw.size()])
    ordinary(draw, name, x, [], options("Squeeze", squeezeDims=draw.choice([[], [0], [-2, 0]])))


@recipe("RANK SHAPE", "f32 i8")
def measure(draw: Draw, name: str, ty: str) -> None:
    """Operators that read only the shape."""
    settings = options("Shape", outType=type_code("i32")) if name == "SHAPE" else None
    draw.apply(name, [draw.input(ty, draw.shape())], draw.fresh("i32", []), settings)


@recipe("BROADCAST_ARGS", "i32 i64")
def broadcast_args(draw: Draw, name: str, ty: str) -> None:
    """Of a shape that is an input, and a constant one."""
    shapes = [draw.graph.input(ty, [3], domain=(1, 5)), draw.graph.constant(ty, [4, 1, 1, 1])]
    draw.apply(name, shapes[:: draw.choice([1, -1])], draw.fresh(ty, [4]))


@recipe("BROADCAST_TO", SOME)
def broadcast_to(draw: Draw, name: str, ty: str) -> None:
    """To more or longer axes."""
    shape = draw.shape()
    ordinary(draw, name, draw.input(ty, draw.broadcastable(shape) or [1]), [shape])


@recipe("FILL", SOME)
def fill(draw: Draw, name: str, ty: str) -> None:
    """With a value that is an input."""
    value = draw.input(ty, [])
    draw.apply(name, [draw.ints(draw.shape()), value], draw.like(value))


@recipe("ZEROS_LIKE", "f32 i8 i32 i64")
def zeros_like(draw: Draw, name: str, ty: str) -> None:
    """Of any shape."""
    x = draw.input(ty, draw.shape())
    ordinary(draw, name, x, [])
    if zero_point(x):
        draw.not_micro = "it gives 0, not the zero point"
        draw.reference = in_real_numbers(np.zeros_like, [x], x)


@recipe("RANGE", "f32 i32")
def counting(draw: Draw, name: str, ty: str) -> None:
    """Added to an input, so that the model has one."""
    start, step = draw.integer(-5, 5), draw.choice([-3, -1, 1, 2]) * (0.75 if ty == "f32" else 1)
    bounds = [start, start + np.sign(step) * draw.integer(1, 9), step]
    steps = draw.apply(name, [draw.graph.constant(ty, n) for n in bounds], draw.fresh(ty, []))
    draw.apply("ADD", [steps, draw.input(ty, [1])], draw.fresh(ty, []), options("Add"))


@recipe("CONCATENATION", "f32 i8 u8 i16 i32 bool")
@recipe("PACK", SOME)
def join(draw: Draw, name: str, ty: str) -> None:
    """Only parts of u8 may differ in quantisation."""
    first = draw.input(ty, draw.shape(1, 3))
    axis, parts = draw.axis(len(first.shape) + (name == "PACK")), [first]
    for _ in range(draw.integer(1, 3)):
        shape = first.shape if name == "PACK" else resized(first.shape, axis, draw.size())
        parts.append(draw.operand(ty, shape, None if ty == "u8" else first))
    settings = options(name.title(), axis=axis)
    if name == "PACK":
        settings.valuesCount = len(parts)
    draw.apply(name, parts, draw.like(first), settings)


@recipe("SPLIT SPLIT_V UNPACK", SOME)
def split(draw: Draw, name: str, ty: str) -> None:
    """Into up to three parts."""
    shape, count = draw.shape(2), draw.integer(1, 3)
    axis = draw.axis(len(shape))
    sizes = {"SPLIT": [2] * count, "UNPACK": [1] * count}.get(name)
    sizes = sizes or [draw.integer(1, 3) for _ in range(count)]
    x = draw.input(ty, resized(shape, axis, sum(sizes)))
    if name == "SPLIT":
        inputs, settings = [draw.ints(axis), x], options("Split", numSplits=count)
    elif name == "SPLIT_V":
        sizes = resized(sizes, draw.axis(count), -1) if draw.flag() else sizes
        inputs = [x, draw.ints(sizes), draw.ints(axis)]
        settings = options("SplitV", numSplits=count)
    else:
        inputs, settings = [x], options("Unpack", num=count, axis=axis)
    draw.graph.operator(name, inputs, [draw.like(x) for _ in range(count)], settings)


def pad(draw: Draw, x: Tensor, margins: list[list[int]], value: Tensor | None = None) -> Tensor:
    """Appends PAD, or PADV2 if there is a value."""
    y = draw.like(x, [size + sum(margin) for size, margin in zip(x.shape, margins, strict=True)])
    if value:
        return draw.apply("PADV2", [x, draw.ints(margins), value], y)
    return draw.apply("PAD", [x, draw.ints(margins)], y)


@recipe("PAD PADV2", "f32 i8 u8 i16 i32")
def padding(draw: Draw, name: str, ty: str) -> None:
    """With the zero point, or with a value that may be an input."""
    x = draw.input(ty, draw.shape())
    margins = [[draw.choice([0, 0, 1, 2]) for _ in range(2)] for _ in x.shape]
    pad(draw, x, margins, draw.operand(ty, [1], x) if name == "PADV2" else None)


@recipe("MIRROR_PAD", SOME)
def mirror_pad(draw: Draw, name: str, ty: str) -> None:
    """Mode 1 repeats the edge, so it reaches one cell further."""
    x, mode = draw.input(ty, draw.shape(1, 3)), draw.integer(0, 1)
    margins = [[draw.integer(0, min(2, size - 1 + mode)) for _ in range(2)] for size in x.shape]
    ordinary(draw, name, x, [margins], options("MirrorPad", mode=mode))


@recipe("SLICE", SOME)
def block(draw: Draw, name: str, ty: str) -> None:
    """From a constant start, or one that is an input."""
    x = draw.input(ty, draw.shape())
    starts = [draw.integer(0, size - 1) for size in x.shape]
    sizes = [draw.integer(1, size - start) for size, start in zip(x.shape, starts, strict=True)]
    y = draw.like(x, sizes)
    if draw.flag(0.3):
        begin = draw.graph.input("i32", [len(starts)], domain=(0, min(starts)))
    else:
        begin = draw.ints(starts)
        ends = zip(starts, sizes, x.shape, strict=True)
        sizes = [-1 if start + size == end else size for start, size, end in ends]
    draw.apply(name, [x, begin, draw.ints(sizes)], y)


@recipe("STRIDED_SLICE", "f32 i8 i16 i32")
def strided_slice(draw: Draw, name: str, ty: str) -> None:
    """With open ends, single indices, negative bounds and negative steps."""
    x = draw.input(ty, draw.shape())
    bounds, settings = [], options("StridedSlice")
    for axis, size in enumerate(x.shape):
        start, step = draw.integer(0, size - 1), draw.choice([1, 1, 2, 3, -1, -2])
        stop = draw.integer(start + 1, size + 2) if step > 0 else draw.integer(-2, start - 1) - size
        if axis > 0 and draw.flag(0.2):
            settings.shrinkAxisMask |= 1 << axis
            step = 1
        else:
            settings.beginMask |= draw.flag(0.3) << axis
            settings.endMask |= draw.flag(0.3) << axis
        bounds.append([start - size * draw.flag(), stop, step])
    ordinary(draw, name, x, list(np.transpose(bounds)), settings)


@recipe("STRIDED_SLICE", "f32/ellipsis")
def subscript(draw: Draw, name: str, _ty: str) -> None:
    """`x[None, ..., 1:]` in some order."""
    x = draw.input("f32", [size + 1 for size in draw.shape(1, 3)])
    entries = [(None, ..., slice(1, None))[n] for n in draw.random.permutation(3)]
    settings = options("StridedSlice", endMask=7)
    settings.newAxisMask, settings.ellipsisMask = 1 << entries.index(None), 1 << entries.index(...)
    ordinary(draw, name, x, [[1, 1, 1], [0, 0, 0], [1, 1, 1]], settings)
    draw.not_micro = "it ignores ellipses and new axes, and LiteRT misplaces them"
    draw.reference = lambda inputs: [inputs[0][tuple(entries)]]


@recipe("STRIDED_SLICE", "f32/index")
def computed_index(draw: Draw, name: str, _ty: str) -> None:
    """`x[:, i]` for an `i` that is an input."""
    x = draw.input("f32", draw.shape(2))
    begin = draw.graph.input("i32", [2], domain=(-x.shape[1], x.shape[1] - 1))
    settings = options("StridedSlice", beginMask=1, endMask=1, shrinkAxisMask=2)
    draw.apply(name, [x, begin, draw.ints([0, 0]), draw.ints([1, 1])], draw.like(x), settings)
    draw.not_micro = "it takes only constant bounds"


@recipe("DYNAMIC_UPDATE_SLICE", SOME)
def update(draw: Draw, name: str, ty: str) -> None:
    """At a start that may need clamping."""
    x = draw.input(ty, draw.shape())
    patch = draw.operand(ty, [draw.integer(1, size) for size in x.shape], x)
    starts = draw.graph.input("i32", [len(x.shape)], domain=(-1, draw.largest))
    draw.apply(name, [x, patch, starts], draw.like(x))


@recipe("GATHER", SOME)
def gather(draw: Draw, name: str, ty: str) -> None:
    """With and without batch axes."""
    x = draw.input(ty, draw.shape(1, 3))
    axis = draw.axis(len(x.shape))
    batch = draw.integer(0, axis % len(x.shape))
    picks = indices(draw, x.shape[:batch] + draw.shape(1, 2), x.shape[axis])
    draw.apply(name, [x, picks], draw.like(x), options("Gather", axis=axis, batchDims=batch))


@recipe("GATHER_ND", SOME)
@recipe("SCATTER_ND", "f32 i32 i64")
def by_coordinates(draw: Draw, name: str, ty: str) -> None:
    """Of elements or of rows."""
    shape, count = draw.shape(1, 3), draw.size()
    depth = draw.integer(1, len(shape))
    picks = indices(draw, [count, depth], min(shape[:depth]))
    x = draw.input(ty, shape if name == "GATHER_ND" else [count, *shape[depth:]])
    inputs = [x, picks] if name == "GATHER_ND" else [picks, x, draw.ints(shape)]
    draw.apply(name, inputs, draw.like(x))


@recipe("EMBEDDING_LOOKUP", "f32 i8 i8/f32")
def embedding_lookup(draw: Draw, name: str, ty: str) -> None:
    """From a table that may be dequantised on the way."""
    stored, _, to = ty.partition("/")
    shape, count = draw.shape(2, 3), draw.size()
    by = draw.quantization(stored) if not to else Quantization(draw.random.uniform(0.01, 0.1))
    table = draw.graph.constant(stored, draw.random.uniform(-127, 127, shape), by)
    picks = draw.graph.input("i32", [count], domain=(0, shape[0] - 1))
    y = draw.graph.tensor(to or stored, [count, *shape[1:]], None if to else by)
    draw.apply(name, [picks, table], y)


@recipe("ONE_HOT", "f32 i32")
def one_hot(draw: Draw, name: str, ty: str) -> None:
    """Of indices that may be out of range."""
    depth = draw.size()
    picks = draw.graph.input("i32", draw.shape(1, 2), domain=(-1, depth))
    inputs = [picks, draw.ints(depth), draw.operand(ty, []), draw.operand(ty, [])]
    settings = options("OneHot", axis=draw.integer(-1, len(picks.shape)))
    draw.apply(name, inputs, draw.fresh(ty, []), settings)


@recipe("DEPTH_TO_SPACE SPACE_TO_DEPTH", "f32 i8")
def blocks_and_depth(draw: Draw, name: str, ty: str) -> None:
    """In blocks of up to 3 x 3."""
    size = draw.integer(1, 3)
    factors = [1, size, size, 1] if name == "SPACE_TO_DEPTH" else [1, 1, 1, size * size]
    x = draw.input(ty, [draw.integer(1, 2) * factor for factor in factors])
    ordinary(draw, name, x, [], options(name.title().replace("_", ""), blockSize=size))


@recipe("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", "f32 i8")
def blocks_and_batch(draw: Draw, name: str, ty: str) -> None:
    """Of an image or a sequence."""
    blocks = [draw.integer(1, 3) for _ in range(draw.integer(1, 2))]
    margins = [[draw.integer(0, 1), draw.integer(0, 1)] for _ in blocks]
    batch, lengths = draw.integer(1, 2), [3] * len(blocks)
    if name == "BATCH_TO_SPACE_ND":
        batch *= math.prod(blocks)
    else:
        lengths = [3 * size - sum(margin) for size, margin in zip(blocks, margins, strict=True)]
    x = draw.input(ty, [batch, *lengths, draw.integer(1, 3)])
    if name == "SPACE_TO_BATCH_ND" and ty in QUANTIZED and zero_point(x):
        draw.not_micro = "it pads with 0, not the zero point"
    ordinary(draw, name, x, [blocks, margins])
