"""Recipes for layers with weights, pooling, resizing and reductions."""

import math
from typing import Any

import numpy as np
from draw import QUANTIZED, REACH, Draw, in_real_numbers, recipe, scale, zero_point
from elementwise import NUMBER, REAL
from model import Array, Quantization, Shape, Tensor, options, type_code

WEIGHTED = "f32 i8 u8 i16 i8/i4 f32/i8"
SAME, VALID = 0, 1


def operands(draw: Draw, ty: str, shape: Shape) -> tuple[Tensor, str]:
    """An input and the type of its weights, from a recipe's type."""
    data, _, weights_type = ty.partition("/")
    return draw.input(data, shape), weights_type or default_weights(data)


def default_weights(data: str) -> str:
    """The type of weights that a converter gives such data."""
    return "i8" if data == "i16" else data


def weights(draw: Draw, ty: str, shape: Shape, axis: int, *, per_channel: bool = True) -> Tensor:
    """Weights with output channels along `axis`, which keep activations at their size."""
    reach = 2 / math.sqrt(math.prod(shape) / shape[axis])
    if ty == "f32":
        return draw.graph.constant(ty, draw.random.uniform(-reach, reach, shape))
    if ty == "u8":
        by = Quantization(reach / 128, draw.integer(100, 156))
        return draw.graph.constant(ty, draw.random.integers(0, 256, shape), by)
    greatest = 7 if ty == "i4" else 127
    scales = draw.random.uniform(0.6, 1.4, shape[axis] if per_channel else 1) * reach / greatest
    # The format forbids -128. Integer kernels take it all the same, but hybrid ones do not.
    least = -greatest - (draw.flag(0.2) and draw.graph.inputs[0].ty != "f32")
    values = draw.random.integers(least, greatest, shape, endpoint=True)
    return draw.graph.constant(ty, values, Quantization(scales, axis=axis))


def bias(draw: Draw, x: Tensor, filters: Tensor, channels: int, *, is_wide: bool = True) -> Tensor:
    """A bias in the type and the scale of the sums."""
    values = draw.random.uniform(-1, 1, channels)
    if x.ty == "f32" or not filters.quantization:
        return draw.graph.constant("f32", values)
    scales = scale(x) * np.asarray(filters.quantization.scale, np.float32)
    ty = "i64" if x.ty == "i16" and is_wide else "i32"
    return draw.graph.constant(ty, np.round(values / scales), Quantization(scales))


def window(draw: Draw, x: Tensor, *, dilates: bool) -> tuple[dict[str, Any], list[int], list[int]]:
    """The options of a sliding window, its size, and the height and width of its output."""
    padding = draw.choice([SAME, VALID])
    fields: dict[str, Any] = {"padding": padding, "fusedActivationFunction": draw.activation()}
    sizes, outputs = [], []
    square = draw.choice([1, 3, 3, None, None])
    for letter, length in zip("HW", x.shape[1:3], strict=True):
        size, stride = square or draw.integer(1, 5), draw.choice([1, 1, 1, 2, 2, 3])
        dilation = draw.choice([1, 1, 1, 2, 3]) if dilates else 1
        if padding == VALID:
            size = min(size, (length - 1) // dilation + 1)
            length -= (size - 1) * dilation
        fields[f"stride{letter}"] = stride
        if dilates:
            fields[f"dilation{letter}Factor"] = dilation
        sizes.append(size)
        outputs.append(-(-length // stride))
    return fields, sizes, outputs


def conv(draw: Draw, x: Tensor, weights_type: str, groups: int = 1, channels: int = 0) -> Tensor:
    """Appends CONV_2D."""
    fields, sizes, outputs = window(draw, x, dilates=True)
    channels = channels or groups * draw.size()
    shape = [channels, *sizes, x.shape[3] // groups]
    filters = weights(draw, weights_type, shape, 0, per_channel=draw.flag(0.8))
    inputs = [x, filters, bias(draw, x, filters, channels, is_wide=draw.flag(0.7))]
    y = draw.fresh(x.ty, [x.shape[0], *outputs, channels])
    return draw.apply("CONV_2D", inputs, y, options("Conv2D", **fields))


def depthwise(draw: Draw, x: Tensor, weights_type: str) -> Tensor:
    """Appends DEPTHWISE_CONV_2D."""
    fields, sizes, outputs = window(draw, x, dilates=True)
    multiplier = draw.choice([1, 1, 1, 2, 3]) if x.shape[3] <= draw.largest else 1
    channels = multiplier * x.shape[3]
    filters = weights(draw, weights_type, [1, *sizes, channels], 3)
    y = draw.fresh(x.ty, [x.shape[0], *outputs, channels])
    settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    return draw.apply(
        "DEPTHWISE_CONV_2D", [x, filters, bias(draw, x, filters, channels)], y, settings
    )


def transposed_conv(draw: Draw, x: Tensor, weights_type: str) -> Tensor:
    """Appends TRANSPOSE_CONV."""
    padding, channels = draw.choice([SAME, VALID]), draw.size()
    sizes, strides = [draw.integer(1, 4) for _ in "HW"], [draw.integer(1, 3) for _ in "HW"]
    outputs = [
        (length - 1) * stride + (size if padding == VALID else 1) + draw.integer(0, stride - 1)
        for length, size, stride in zip(x.shape[1:3], sizes, strides, strict=True)
    ]
    filters = weights(draw, weights_type, [channels, *sizes, x.shape[3]], 0)
    y = draw.fresh(x.ty, [x.shape[0], *outputs, channels])
    inputs = [draw.ints(y.shape), filters, x]
    if draw.flag(0.7):
        inputs.append(bias(draw, x, filters, channels))
    settings = options("TransposeConv", padding=padding, strideH=strides[0], strideW=strides[1])
    settings.fusedActivationFunction = draw.activation()
    return draw.apply("TRANSPOSE_CONV", inputs, y, settings)


def transposed_conv_of_one_pixel(draw: Draw) -> None:
    """With strides far longer than its output."""
    x, filters = draw.input("i8", [1, 1, 1, 3]), weights(draw, "i8", [2, 3, 4, 3], 0)
    y = draw.fresh("i8", [1, 2, 3, 2])
    settings = options("TransposeConv", padding=SAME, strideH=30_000, strideW=30_000)
    draw.apply("TRANSPOSE_CONV", [draw.ints(y.shape), filters, x], y, settings)


def dense(draw: Draw, x: Tensor, weights_type: str) -> Tensor:
    """Appends FULLY_CONNECTED."""
    units, keeps, is_wide = draw.size(), draw.flag(), draw.flag(0.7)
    per_channel = weights_type != "i4" and draw.flag()
    filters = weights(draw, weights_type, [units, x.shape[-1]], 0, per_channel=per_channel)
    offsets = bias(draw, x, filters, units, is_wide=is_wide) if draw.flag(0.8) else None
    settings = options("FullyConnected", keepNumDims=keeps, asymmetricQuantizeInputs=draw.flag())
    settings.fusedActivationFunction = draw.activation()
    if x.ty == "i16" and not is_wide:
        settings.quantizedBiasType = type_code("i32")
    leading = x.shape[:-1] if keeps else [math.prod(x.shape[:-1])]
    return draw.apply(
        "FULLY_CONNECTED", [x, filters, offsets], draw.fresh(x.ty, [*leading, units]), settings
    )


def pool(draw: Draw, name: str, x: Tensor) -> Tensor:
    """Appends a pooling operator."""
    fields, sizes, outputs = window(draw, x, dilates=False)
    settings = options("Pool2D", filterHeight=sizes[0], filterWidth=sizes[1], **fields)
    return draw.apply(name, [x], draw.like(x, [x.shape[0], *outputs, x.shape[3]]), settings)


def resize(draw: Draw, name: str, x: Tensor) -> Tensor:
    """Appends a resizing operator."""
    size = [draw.choice([2 * length, draw.size()]) for length in x.shape[1:3]]
    corners, centres = draw.choice([(False, False), (True, False), (False, True)])
    table = name.title().replace("_", "")
    settings = options(table, alignCorners=corners, halfPixelCenters=centres)
    y = draw.like(x, [x.shape[0], *size, x.shape[3]])
    return draw.apply(name, [x, draw.ints(size)], y, settings)


recipe("CONV_2D", WEIGHTED)(lambda draw, _, ty: conv(draw, *operands(draw, ty, draw.image())))
recipe("DEPTHWISE_CONV_2D", WEIGHTED)(
    lambda draw, _, ty: depthwise(draw, *operands(draw, ty, draw.image()))
)
recipe("TRANSPOSE_CONV", f"{REAL} f32/i8")(
    lambda draw, _, ty: transposed_conv(draw, *operands(draw, ty, draw.image()))
)
recipe("FULLY_CONNECTED", WEIGHTED)(
    lambda draw, _, ty: dense(draw, *operands(draw, ty, [*draw.shape(1, 2), 3 * draw.size()]))
)


@recipe("CONV_2D", "f32/groups i8/groups")
def grouped_conv(draw: Draw, _: str, ty: str) -> None:
    """With fewer channels in the filter than in the input."""
    ty, groups = ty.partition("/")[0], draw.integer(2, 3)
    conv(draw, draw.input(ty, [*draw.image()[:3], groups * draw.integer(1, 4)]), ty, groups)


@recipe("CONV_2D", "i8/pruned")
def pruned_conv(draw: Draw, _name: str, _ty: str) -> None:
    """With one channel of zeros, to which older converters give a scale of zero."""
    conv(draw, draw.input("i8", draw.image()), "i8", channels=3)
    filters = draw.graph.tensors[1]
    assert filters.data is not None
    filters.data[1] = 0
    filters.quantization = Quantization(np.array([1, 0, 1]) * draw.random.uniform(0.001, 0.004))


@recipe("AVERAGE_POOL_2D MAX_POOL_2D", REAL)
@recipe("L2_POOL_2D", "f32")
def pooling(draw: Draw, name: str, ty: str) -> None:
    """Of a whole input."""
    pool(draw, name, draw.input(ty, draw.image()))


@recipe("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", REAL)
def resizing(draw: Draw, name: str, ty: str) -> None:
    """Up and down."""
    resize(draw, name, draw.input(ty, draw.image()))


@recipe("BATCH_MATMUL", "f32 i8 i16 f32/i8")
def batch_matmul(draw: Draw, name: str, ty: str) -> None:
    """Of two activations, or of one and a matrix of weights."""
    rows, depth, units, flips = draw.size(), draw.size(), draw.size(), [draw.flag(), draw.flag()]
    batch = [draw.integer(1, 3) for _ in range(draw.integer(0, 2))]
    a, weights_type = operands(draw, ty, batch + [rows, depth][:: -1 if flips[0] else 1])
    matrix = [depth, units][:: -1 if flips[1] else 1]
    if ty == "f32/i8" or (ty != "i16" and draw.flag(0.3)):
        b, reach = weights(draw, weights_type, matrix, 0, per_channel=False), REACH
    else:
        b, reach = draw.input(ty, draw.broadcastable(batch) + matrix), REACH**2 * math.sqrt(depth)
    settings = options("BatchMatMul", adjX=flips[0], adjY=flips[1])
    # With a zero point and two batch axes, LiteRT's hybrid product is far from the real one.
    settings.asymmetricQuantizeInputs = draw.flag() and len(batch) < 2
    draw.apply(name, [a, b], draw.fresh(a.ty, [*batch, rows, units], reach), settings)


def reduce(draw: Draw, name: str, x: Tensor, axes: list[int], *, keeps: bool) -> Tensor:
    """Appends a reduction."""
    removed = {axis % len(x.shape) for axis in axes}
    shape = [1 if axis in removed else size for axis, size in enumerate(x.shape)]
    shape = [size for axis, size in enumerate(shape) if keeps or axis not in removed]
    terms = math.prod(x.shape) // math.prod(shape)
    reach = {"MEAN": REACH / 2, "SUM": REACH * math.sqrt(terms), "REDUCE_PROD": 2.0**terms}
    y = draw.fresh(x.ty, shape, reach[name]) if name in reach else draw.like(x, shape)
    return draw.apply(name, [x, draw.ints(axes)], y, options("Reducer", keepDims=keeps))


@recipe("REDUCE_ALL REDUCE_ANY", "bool")
@recipe("MEAN REDUCE_MAX REDUCE_MIN SUM", NUMBER)
def reduction(draw: Draw, name: str, ty: str) -> None:
    """Along axes that may repeat."""
    x = draw.input(ty, draw.shape())
    axes = [draw.axis(len(x.shape)) for _ in range(draw.integer(1, len(x.shape)))]
    reduce(draw, name, x, axes, keeps=draw.flag())


@recipe("REDUCE_PROD", "f32 i8 i16 i32 i64")
def product(draw: Draw, name: str, ty: str) -> None:
    """Of few factors, so that the product stays in range."""
    x = draw.input(ty, [draw.size(), draw.integer(1, 3), draw.size()])
    reduce(draw, name, x, [1], keeps=draw.flag())


@recipe("ARG_MAX ARG_MIN", "f32 i8 u8 i32 bool")
def position(draw: Draw, name: str, ty: str) -> None:
    """To either type of index."""
    x, to = draw.input(ty, draw.shape(2)), draw.choice(["i32", "i32", "i64"])
    settings = options(name.title().replace("_", ""), outputType=type_code(to))
    # Some writers give plain integers a scale of zero.
    y = draw.graph.tensor(to, [], Quantization(0.0) if draw.flag(0.3) else None)
    draw.apply(name, [x, draw.ints([draw.axis(len(x.shape))])], y, settings)


@recipe("CUMSUM", "f32 i8 i32 i64")
def cumsum(draw: Draw, name: str, ty: str) -> None:
    """In both directions."""
    x = draw.input(ty, draw.shape())
    settings = options("Cumsum", exclusive=draw.flag(), reverse=draw.flag())
    y = draw.fresh(ty, x.shape, 4 * REACH)
    axis = draw.axis(len(x.shape))
    draw.apply(name, [x, draw.ints(axis)], y, settings)

    def totals(real: Array) -> Array:
        flipped = axis if settings.reverse else ()
        sums: Array = np.flip(np.cumsum(np.flip(real, flipped), axis), flipped)
        return sums - real if settings.exclusive else sums

    if ty == "i8" and zero_point(x):
        draw.not_micro = "it takes the zero point off once too often"
        draw.reference = in_real_numbers(totals, [x], y)


@recipe("TOPK_V2", NUMBER)
def top_k(draw: Draw, name: str, ty: str) -> None:
    """The values and their positions."""
    x = draw.input(ty, draw.shape(1, 3))
    count = draw.ints(draw.integer(1, x.shape[-1]))
    draw.graph.operator(name, [x, count], [draw.like(x), draw.fresh("i32", x.shape)])


@recipe("BATCH_TO_SPACE_ND", "f32/dilated i8/dilated")
def dilated_conv(draw: Draw, name: str, ty: str) -> None:
    """A convolution of an image or a sequence, as the converter dilates it for any batch size."""
    ty, shape = ty.partition("/")[0], draw.image()
    x = draw.input(ty, shape if draw.flag() else [shape[0], *shape[2:]])
    blocks = [draw.integer(1, 3) for _ in x.shape[2:]]
    margins = [[draw.integer(0, 2 * block), 3 * block] for block in blocks]
    for margin, block, length in zip(margins, blocks, x.shape[1:], strict=False):
        margin[1] += -(length + margin[0]) % block
    y = draw.apply("SPACE_TO_BATCH_ND", [x, draw.ints(blocks), draw.ints(margins)], draw.like(x))
    if len(blocks) == 1:
        y = draw.apply("EXPAND_DIMS", [y, draw.ints(-3)], draw.like(x))
    channels = draw.size()
    filters = weights(draw, ty, [channels, 2 * len(blocks) - 1, 3, shape[3]], 0)
    settings = options("Conv2D", padding=VALID, strideH=1, strideW=1)
    settings.fusedActivationFunction = draw.activation()
    y = draw.apply(
        "CONV_2D", [y, filters, bias(draw, x, filters, channels)], draw.fresh(ty, []), settings
    )
    if len(blocks) == 1:
        y = draw.apply("SQUEEZE", [y], draw.like(y), options("Squeeze", squeezeDims=[1]))
    crops = [[draw.integer(0, block - 1), draw.integer(0, 1)] for block in blocks]
    draw.apply(name, [y, draw.ints(blocks), draw.ints(crops)], draw.like(y))
    if ty in QUANTIZED:
        draw.not_micro = "it pads with 0, not the zero point"
