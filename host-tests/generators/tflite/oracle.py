"""Runs a model on the reference runtimes, and records it as a case folder."""

import json
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from draw import Draw
from model import Array, Subgraph, Tensor, operator_names, serialise
from tflite_micro.python.tflite_micro import runtime

# A list of tensors for each run.
Runs = list[list[Array]]

# Of the largest output: room for float sums in another order, and for another maths library.
FLOAT_TOLERANCE = 1e-5


class RefusedError(Exception):
    """A runtime would not run the model."""


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` in a silent process, because both runtimes abort on some models."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, context, initializer=_silence) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except (BrokenExecutor, RuntimeError, ValueError) as error:
            raise RefusedError(str(error)) from error


def _silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def run_micro(model: bytes, inputs: Runs, outputs: int) -> Runs:
    """The outputs of TFLite Micro."""
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
    results = []
    for sample in inputs:
        for number, value in enumerate(sample):
            interpreter.set_input(value, number)
        interpreter.invoke()
        results.append([np.array(interpreter.get_output(number)) for number in range(outputs)])
    return results


def run_litert(model: bytes, inputs: Runs, outputs: int) -> Runs:
    """The outputs of LiteRT's reference kernels."""
    interpreter = _litert(model)
    results = []
    for sample in inputs:
        _invoke(interpreter, sample)
        details = interpreter.get_output_details()[:outputs]
        results.append([interpreter.get_tensor(detail["index"]) for detail in details])
    return results


def _litert(model: bytes) -> Any:
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    return interpreter


def _invoke(interpreter: Any, sample: list[Array]) -> None:
    for detail, value in zip(interpreter.get_input_details(), sample, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()


def _shapes(model: bytes, sample: list[Array]) -> dict[int, list[int]]:
    interpreter = _litert(model)
    _invoke(interpreter, sample)
    return {info["index"]: info["shape"].tolist() for info in interpreter.get_tensor_details()}


def infer_shapes(graph: Subgraph, sample: list[Array]) -> None:
    """Stores the shapes that LiteRT infers, because TFLite Micro believes the file."""
    shapes = isolated(_shapes, serialise([graph]), sample)
    for tensor in graph.tensors:
        tensor.shape = shapes.get(tensor.index, tensor.shape)


def draw_samples(random: np.random.Generator, inputs: Sequence[Tensor], count: int = 5) -> Runs:
    """Random inputs, then all the least values, then all the greatest."""
    columns = [_draw(random, tensor, count) for tensor in inputs]
    return [[np.array(column[sample]) for column in columns] for sample in range(count)]


def _draw(random: np.random.Generator, tensor: Tensor, count: int) -> Array:
    shape = [count, *tensor.shape]
    values: Array
    if tensor.ty == "complex64":
        return random.uniform(-4, 4, [*shape, 2]).astype(np.float32).view(np.complex64)[..., 0]
    if tensor.ty == "f32":
        least, greatest = tensor.domain or (-4.0, 4.0)
        values = random.uniform(least, greatest, shape)
    else:
        limits = np.iinfo(tensor.dtype) if tensor.ty != "bool" else None
        least, greatest = tensor.domain or ((limits.min, limits.max) if limits else (0, 1))
        wide = np.uint64 if tensor.ty == "u64" else np.int64
        values = random.integers(int(least), int(greatest), shape, wide, endpoint=True)
    values[-2], values[-1] = least, greatest
    return values.astype(tensor.dtype)


@dataclass
class Case:
    """A model with its inputs, and how to judge its outputs."""

    subgraphs: list[Subgraph]
    inputs: Runs
    # Why TFLite Micro is not to be asked, if it would answer wrongly.
    not_micro: str = ""
    # Overrides the default: exact, unless an output is f32. `note` gives the ground.
    atol: float | None = None
    note: str = ""
    is_stateful: bool = False
    # From inputs to outputs in NumPy, where neither runtime is right.
    reference: Callable[[list[Array]], list[Array]] | None = None
    # For the macro.
    options: str = ""

    @staticmethod
    def drawn(draw: Draw, not_micro: str = "") -> "Case":
        """The finished model, with its inputs."""
        inputs = draw_samples(draw.random, draw.graph.inputs)
        return Case([draw.graph], inputs, not_micro or draw.not_micro, reference=draw.reference)

    def model(self) -> bytes:
        """The model's file."""
        return serialise(self.subgraphs)

    def run(self) -> tuple[str, Runs]:
        """The package that gave the outputs, and the outputs."""
        if self.reference:
            return "numpy", [self.reference(sample) for sample in self.inputs]
        arguments = (self.model(), self.inputs, len(self.subgraphs[0].results()))
        if not self.not_micro:
            try:
                return "tflite_micro", isolated(run_micro, *arguments)
            except RefusedError:
                self.not_micro = "it refuses the model"
        return "ai-edge-litert", isolated(run_litert, *arguments)

    def write(self, folder: Path) -> None:
        """Runs the model, and writes the case in the corpus's format."""
        self.record(folder, *self.run())

    def record(self, folder: Path, oracle: str, outputs: Runs) -> None:
        """Writes the case, with what `run` gave."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(self.model())
        inputs, outputs = _as_pairs(self.inputs), _as_pairs(outputs)
        for side, runs in (("in", inputs), ("out", outputs)):
            for number, column in enumerate(zip(*runs, strict=True)):
                np.save(folder / f"{side}{number}.npy", np.stack(column))
        atol, rtol = (self.atol, 0.0) if self.atol is not None else _float_tolerance(outputs)
        facts = {
            "oracle": f"{oracle} {version(oracle)}",
            "ops": operator_names(self.subgraphs),
            "stateful": self.is_stateful,
            "atol": atol,
            "rtol": rtol,
            "note": f"{self.not_micro and f'Not TFLM: {self.not_micro}.'} {self.note}".strip(),
        }
        if self.options:
            facts["options"] = self.options
        (folder / "case.json").write_text(json.dumps(facts) + "\n")


def _as_pairs(runs: Runs) -> Runs:
    """With a last axis of 2 in place of complex numbers, as generated code has them."""
    return [
        [np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x for x in run] for run in runs
    ]


def _float_tolerance(outputs: Runs) -> tuple[float, float]:
    floats = [value for run in outputs for value in run if value.dtype == np.float32]
    if not floats:
        return 0.0, 0.0
    largest = max(float(np.abs(value[np.isfinite(value)]).max(initial=0)) for value in floats)
    return float(f"{FLOAT_TOLERANCE * largest:.1g}"), 0.0
