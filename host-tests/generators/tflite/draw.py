"""Random shapes, quantisation and operands, for a model under construction."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from model import TYPES, Array, Quantization, Shape, Subgraph, Tensor

T = TypeVar("T")

# The magnitude of typical activations, as real numbers.
REACH = 4.0
QUANTIZED = ("i8", "u8", "i16")


class Draw:
    """A subgraph, and the random numbers that fill it. No dimension is drawn above `largest`."""

    def __init__(self, random: np.random.Generator, largest: int) -> None:
        self.random = random
        self.largest = largest
        self.graph = Subgraph()
        # As in `oracle.Case`.
        self.not_micro = ""
        self.reference: Callable[[list[Array]], list[Array]] | None = None

    def integer(self, least: int, greatest: int) -> int:
        """A whole number, with both ends included."""
        return int(self.random.integers(least, greatest, endpoint=True))

    def flag(self, chance: float = 0.5) -> bool:
        """True with this chance."""
        return bool(self.random.random() < chance)

    def choice(self, items: Sequence[T]) -> T:
        """One of `items`."""
        return items[self.integer(0, len(items) - 1)]

    def size(self) -> int:
        """One dimension."""
        return 1 if self.flag(0.1) else self.integer(2, self.largest)

    def shape(self, least_rank: int = 1, greatest_rank: int = 4) -> list[int]:
        """Dimensions, of which any beyond two are small."""
        rank = self.integer(least_rank, greatest_rank)
        dims = [self.size() if axis < 2 else self.integer(1, 3) for axis in range(rank)]
        return [int(size) for size in self.random.permutation(dims)]

    def image(self) -> list[int]:
        """Batch, height, width and channels."""
        return [2 if self.flag(0.15) else 1, self.size() + 1, self.size() + 1, self.size()]

    def broadcastable(self, shape: Shape) -> list[int]:
        """A shape that broadcasts to `shape`, and is often that shape itself."""
        if self.flag(0.4):
            return list(shape)
        return [size if self.flag() else 1 for size in shape[self.integer(0, len(shape)) :]]

    def axis(self, rank: int) -> int:
        """An axis, counted from either end."""
        return self.integer(-rank, rank - 1)

    def quantization(self, ty: str, reach: float = REACH) -> Quantization | None:
        """One that spans about `reach` each side of zero, if `ty` is quantised."""
        if ty not in QUANTIZED:
            return None
        limits = np.iinfo(TYPES[ty][1])
        scale = float(np.float32(reach * self.random.uniform(1.2, 3) / (limits.max - limits.min)))
        if ty == "i16":
            return Quantization(scale)
        offset = 0 if self.flag(0.1) else self.integer(32, 224)
        return Quantization(scale, limits.min + offset)

    def input(self, ty: str, shape: Shape, like: Tensor | None = None) -> Tensor:
        """An input with a quantisation of its own, or that of `like`."""
        quantization = like.quantization if like else self.quantization(ty)
        domain = {"i32": (-300, 300), "i64": (-300, 300), "u32": (0, 300)}.get(ty)
        return self.graph.input(ty, shape, quantization, domain)

    def operand(self, ty: str, shape: Shape, like: Tensor | None = None) -> Tensor:
        """An input, or sometimes a constant."""
        if self.flag(0.7):
            return self.input(ty, shape, like)
        values: Array = self.random.uniform(-REACH, REACH, shape)
        if ty in QUANTIZED:
            limits = np.iinfo(TYPES[ty][1])
            values = self.random.uniform(limits.min, limits.max, shape)
        if ty in ("bool", "u32"):
            values = np.maximum(values, 0)
        return self.graph.constant(ty, values, like.quantization if like else self.quantization(ty))

    def ints(self, values: Any) -> Tensor:
        """A constant of i32."""
        return self.graph.constant("i32", values)

    def like(self, x: Tensor, shape: Shape | None = None) -> Tensor:
        """An output with the type and the quantisation of `x`."""
        return self.graph.tensor(x.ty, x.shape if shape is None else shape, x.quantization)

    def fresh(self, ty: str, shape: Shape, reach: float = REACH) -> Tensor:
        """An output with a quantisation of its own."""
        return self.graph.tensor(ty, shape, self.quantization(ty, reach))

    def apply(
        self, name: str, inputs: Sequence[Tensor | None], output: Tensor, settings: Any = None
    ) -> Tensor:
        """Appends an operator of one output, and returns that."""
        self.graph.operator(name, inputs, [output], settings)
        return output

    def activation(self) -> int:
        """A fused activation: none, RELU, RELU_N1_TO_1 or RELU6."""
        return self.choice([0, 0, 0, 1, 1, 2, 3])


# Builds a model around the operator of the given name, for data of the given type.
Recipe = Callable[[Draw, str, str], object]

# Each operator's recipe for each of its types. A type after a slash is that of the weights.
RECIPES: dict[str, dict[str, Recipe]] = {}


def recipe(names: str, types: str) -> Callable[[Recipe], Recipe]:
    """Registers a recipe for every pairing of these operators and types."""

    def register(build: Recipe) -> Recipe:
        for name in names.split():
            RECIPES.setdefault(name, {}).update(dict.fromkeys(types.split(), build))
        return build

    return register


def zero_point(x: Tensor) -> int:
    """The stored value that stands for zero."""
    return x.quantization.zero_point if x.quantization else 0


def scale(x: Tensor) -> float:
    """The real number that one stored step stands for."""
    return float(x.quantization.scale) if x.quantization else 1.0


def in_real_numbers(
    function: Callable[..., Array], inputs: Sequence[Tensor], y: Tensor
) -> Callable[[list[Array]], list[Array]]:
    """A reference that applies `function` to what the inputs stand for, and rounds once."""

    def reference(stored: list[Array]) -> list[Array]:
        pairs = zip(stored, inputs, strict=True)
        reals = [(values.astype(float) - zero_point(x)) * scale(x) for values, x in pairs]
        steps, limits = np.round(function(*reals) / scale(y)), np.iinfo(y.dtype)
        return [np.clip(steps + zero_point(y), limits.min, limits.max).astype(y.dtype)]

    return reference
