"""Recipes for operators that work element by element."""

import numpy as np
from draw import QUANTIZED, REACH, Draw, in_real_numbers, recipe, scale, zero_point
from model import Quantization, Tensor, options

REAL = "f32 i8 u8 i16"
NUMBER = "f32 i8 u8 i16 i32 i64"

# The output quantisation that TFLite prescribes, by operator and type.
FIXED_OUTPUTS = {
    "LOGISTIC": {"i8": (2**-8, -128), "u8": (2**-8, 0), "i16": (2**-15, 0)},
    "SOFTMAX": {"i8": (2**-8, -128), "u8": (2**-8, 0), "i16": (2**-15, 0)},
    "TANH": {"i8": (2**-7, 0), "u8": (2**-7, 128), "i16": (2**-15, 0)},
    "L2_NORMALIZATION": {"i8": (2**-7, 0), "u8": (2**-7, 128)},
    "LOG_SOFTMAX": {"i8": (2**-4, 127), "u8": (2**-4, 255)},
}


def activate(draw: Draw, name: str, x: Tensor) -> Tensor:
    """Appends an operator from one tensor to another of the same shape."""
    y = draw.fresh(x.ty, x.shape)
    if fixed := FIXED_OUTPUTS.get(name, {}).get(x.ty):
        y.quantization = Quantization(*fixed)
    if name == "RELU6" and x.ty != "u8":
        # TFLite Micro ignores the output's quantisation.
        y.quantization = x.quantization
    settings = {
        "GELU": options("Gelu", approximate=draw.flag()),
        "L2_NORMALIZATION": options("L2Norm"),
        "LEAKY_RELU": options("LeakyRelu", alpha=draw.choice([0.01, 0.2, 0.3, 1.5, -0.4])),
        "SOFTMAX": options("Softmax", beta=draw.choice([1.0, 1.0, 0.6, 2.5])),
    }
    return draw.apply(name, [x], y, settings.get(name))


@recipe("CEIL COS FLOOR ROUND SIN SQUARE", "f32")
@recipe("ABS", "f32 i8 i16 i32")
@recipe("ELU", "f32 i8")
@recipe("EXP", "f32 i8 i16")
@recipe("GELU LEAKY_RELU LOGISTIC RELU RELU6 SOFTMAX TANH", REAL)
@recipe("HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX RELU_0_TO_1 RELU_N1_TO_1", "f32 i8 u8")
@recipe("LOGICAL_NOT", "bool")
@recipe("NEG", "f32 i32 i64")
@recipe("SIGN", "f32 i32")
def unary(draw: Draw, name: str, ty: str) -> None:
    """Over narrow and wide ranges of input."""
    x = draw.input(ty, draw.shape())
    x.quantization = draw.quantization(ty, draw.choice([1, REACH, REACH, 12]))
    activate(draw, name, x)


@recipe("SOFTMAX", "i8/i16")
def softmax_to_i16(draw: Draw, name: str, _: str) -> None:
    """From 8 bits to 16."""
    x = draw.input("i8", draw.shape())
    y = draw.graph.tensor("i16", x.shape, Quantization(2**-16, -32768))
    draw.apply(name, [x], y, options("Softmax", beta=1.0))


@recipe("LOG RSQRT SQRT", "f32 i8 i16")
def unary_of_positive(draw: Draw, name: str, ty: str) -> None:
    """Both runtimes stop at a negative input."""
    x = draw.input(ty, draw.shape())
    x.domain = (zero_point(x) + 1, np.iinfo(x.dtype).max) if ty in QUANTIZED else (0.01, 9)
    activate(draw, name, x)


def pair(draw: Draw, ty: str, *, is_alike: bool = False) -> tuple[Tensor, Tensor, list[int]]:
    """Two operands that broadcast, and the shape of the result."""
    shape = draw.shape()
    shapes = [shape, draw.broadcastable(shape)][:: draw.choice([1, 1, -1])]
    a = draw.input(ty, shapes[0] or [1])
    return a, draw.operand(ty, shapes[1], a if is_alike else None), shape


def combine(draw: Draw, name: str, a: Tensor, b: Tensor) -> Tensor:
    """Appends ADD, SUB or MUL."""
    settings = options(name.title(), fusedActivationFunction=draw.activation())
    if name != "MUL":
        settings.potScaleInt16 = False
    if a.ty == "i32" and settings.fusedActivationFunction:
        draw.not_micro = "it ignores the activation of an i32 sum"
    y = draw.fresh(a.ty, np.broadcast_shapes(a.shape, b.shape), 1.5 * REACH)
    return draw.apply(name, [a, b], y, settings)


@recipe("ADD MUL SUB", NUMBER)
def arithmetic(draw: Draw, name: str, ty: str) -> None:
    """With a fused activation."""
    combine(draw, name, *pair(draw, ty)[:2])


@recipe("ATAN2", "f32")
@recipe("BITWISE_XOR", "i8 i16 i32 u32")
@recipe("LOGICAL_AND LOGICAL_OR", "bool")
@recipe("MAXIMUM MINIMUM", NUMBER)
def on_stored_values(draw: Draw, name: str, ty: str) -> None:
    """The operands and the result share one quantisation."""
    if name == "ATAN2":
        a = draw.input(ty, draw.shape())
        draw.apply(name, [a, draw.input(ty, a.shape)], draw.like(a))
    else:
        a, b, shape = pair(draw, ty, is_alike=True)
        draw.apply(name, [a, b], draw.like(a, shape))


@recipe("SQUARED_DIFFERENCE", "f32 i8 i16 i32")
def squared_difference(draw: Draw, name: str, ty: str) -> None:
    """With room in the output for the square."""
    a, b, shape = pair(draw, ty)
    draw.apply(name, [a, b], draw.fresh(ty, shape, 2 * REACH**2))


@recipe("DIV", "f32 i8 u8 i16 i32")
@recipe("FLOOR_DIV", "f32 i32")
@recipe("FLOOR_MOD", "f32 i32 i64")
def division(draw: Draw, name: str, ty: str) -> None:
    """By a divisor of one sign, because both runtimes stop at zero."""
    a = draw.input(ty, draw.shape())
    b, y = draw.input(ty, draw.broadcastable(a.shape) or [1]), draw.fresh(ty, a.shape)
    b.domain = draw.choice([(0.3, 4), (-4, -0.3)] if ty == "f32" else [(1, 40), (-40, -1)])
    if ty in QUANTIZED:
        middle = {"i8": draw.integer(-20, 20), "u8": draw.integer(108, 148), "i16": 0}[ty]
        b.quantization = Quantization(scale(b), middle)
        b.domain = (middle + b.domain[0], middle + b.domain[1])
        # Below a factor of 32, the runtimes shift a small quotient by more than its width.
        factor = draw.random.uniform(33, 120)
        y.quantization = Quantization(scale(a) / scale(b) / factor, zero_point(y))
    settings = options("Div", fusedActivationFunction=draw.activation())
    draw.apply(name, [a, b], y, settings if name == "DIV" else None)


@recipe("POW", "f32 i32")
@recipe("RIGHT_SHIFT", "i8 i16 i32 u32")
def by_small_amount(draw: Draw, name: str, ty: str) -> None:
    """The second operand is an exponent or a count of bits."""
    a = draw.input(ty, draw.shape())
    b = draw.input(ty, draw.broadcastable(a.shape) or [1], a)
    b.domain = (0, 3)
    if ty == "f32":
        a.domain, b.domain = (0.2, 3), (-2, 2)
    draw.apply(name, [a, b], draw.like(a))


@recipe("EQUAL NOT_EQUAL", f"{NUMBER} bool")
@recipe("GREATER GREATER_EQUAL LESS LESS_EQUAL", NUMBER)
def comparison(draw: Draw, name: str, ty: str) -> None:
    """Over few values, so that some are equal."""
    a, b, shape = pair(draw, ty, is_alike=ty == "i16" or draw.flag())
    for x in (a, b):
        if ty not in ("bool", "f32"):
            x.domain = (max(zero_point(x) - 3, np.iinfo(x.dtype).min), zero_point(x) + 3)
    if ty == "i16":
        draw.not_micro = "it rescales i16 by multipliers that it never sets"
    draw.apply(name, [a, b], draw.graph.tensor("bool", shape))


@recipe("SELECT SELECT_V2", "f32 i8 i32")
def select(draw: Draw, name: str, ty: str) -> None:
    """SELECT takes a condition for each element or each row, and SELECT_V2 broadcasts."""
    a = draw.input(ty, draw.shape())
    shapes = [draw.choice([a.shape, a.shape[:1]]), a.shape]
    if name == "SELECT_V2":
        shapes = [draw.broadcastable(a.shape) or [1] for _ in shapes]
    operands = [draw.input("bool", shapes[0]), a, draw.operand(ty, shapes[1], a)]
    draw.apply(name, operands, draw.like(a))


def prelu(draw: Draw, x: Tensor) -> Tensor:
    """Appends PRELU, with one slope for each channel or for all."""
    ty = "i8" if x.ty == "i16" else x.ty
    shape = draw.choice([x.shape[-1:], [1]])
    values = draw.random.uniform(*{"f32": (-1, 1), "i8": (-127, 127), "u8": (0, 255)}[ty], shape)
    slopes = draw.graph.constant(ty, values, draw.quantization(ty, 1))
    return draw.apply("PRELU", [x, slopes], draw.fresh(x.ty, x.shape))


recipe("PRELU", REAL)(lambda draw, _, ty: prelu(draw, draw.input(ty, draw.shape())))


@recipe("ADD_N", "f32 i8 i32")
def add_n(draw: Draw, name: str, ty: str) -> None:
    """Of inputs that share one quantisation."""
    first = draw.input(ty, draw.shape())
    others = [draw.input(ty, first.shape, first) for _ in range(draw.integer(1, 3))]
    y = draw.apply(name, [first, *others], draw.fresh(ty, first.shape, 3 * REACH))
    if ty == "i8" and zero_point(first):
        draw.not_micro = "it takes the zero point off once too often"
        draw.reference = in_real_numbers(lambda *reals: np.sum(reals, 0), draw.graph.inputs, y)


@recipe("CAST", "f32 i8 u8 i16 i32 u32 i64 bool")
def cast(draw: Draw, name: str, ty: str) -> None:
    """Of values that C++ defines the conversion for."""
    to = draw.choice(["f32", "i8", "u8", "i16", "i32", "u32", "i64", "bool"])
    x = draw.input(ty, draw.shape())
    if ty == "f32":
        x.domain = (0 if to.startswith("u") else -100, 100)
    draw.apply(name, [x], draw.graph.tensor(to, x.shape))


@recipe("QUANTIZE", "f32 i8 u8 i16 i32")
def quantize(draw: Draw, name: str, ty: str) -> None:
    """To each type that a runtime has."""
    targets = {"f32": "i8 u8 i16", "i8": "i8 u8 i16 i32", "u8": "i8 u8", "i16": "i8 i16 i32"}
    x = draw.input(ty, draw.shape())
    y = draw.fresh(draw.choice(targets.get(ty, "i8 i16").split()), x.shape)
    for wide in (x, y):
        if wide.ty == "i32":
            wide.quantization = Quantization(draw.random.uniform(0.001, 0.02))
    draw.apply(name, [x], y)


@recipe("DEQUANTIZE", "i8 u8 i16")
def dequantize(draw: Draw, name: str, ty: str) -> None:
    """Of an activation."""
    x = draw.input(ty, draw.shape())
    draw.apply(name, [x], draw.fresh("f32", x.shape))


@recipe("DEQUANTIZE", "f16 i8/channels")
def dequantize_weights(draw: Draw, name: str, ty: str) -> None:
    """Of a constant that then multiplies the input."""
    x = draw.input("f32", draw.shape(2))
    if ty == "f16":
        magnitudes = 10 ** draw.random.uniform(-7, 1, x.shape)
        weights = draw.graph.constant(ty, magnitudes * draw.random.choice([-1, 1], x.shape))
    else:
        axis = draw.integer(0, len(x.shape) - 1)
        by = Quantization(draw.random.uniform(0.001, 0.02, x.shape[axis]), axis=axis)
        weights = draw.graph.constant("i8", draw.random.integers(-127, 127, x.shape), by)
        draw.not_micro = "it takes the first channel's scale for all"
    floats = draw.apply(name, [weights], draw.like(x))
    draw.apply("MUL", [x, floats], draw.like(x), options("Mul"))
