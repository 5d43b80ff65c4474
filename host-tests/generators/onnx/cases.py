"""Writes case folders in the form that `cargo cases` reads."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
# The tensors of one run, in the model's order.
Sample = Sequence[Array]


def write(
    folder: Path,
    model: onnx.ModelProto,
    inputs: Sequence[Sample],
    outputs: Sequence[Sample],
    facts: dict[str, Any],
) -> None:
    """`facts` become case.json, and hold at least `atol` and `rtol`."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for side, samples in (("in", inputs), ("out", outputs)):
        for number, tensors in enumerate(zip(*samples, strict=True)):
            np.save(folder / f"{side}{number}.npy", np.ascontiguousarray(np.stack(tensors)))
    (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def run(model: onnx.ModelProto, inputs: Sequence[Sample]) -> list[list[Any]]:
    """The outputs of ONNX Runtime with its rewrites off, so that each operator is as defined."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in session.get_inputs()]
    return [session.run(None, dict(zip(names, sample, strict=True))) for sample in inputs]


ORACLE = f"onnxruntime {onnxruntime.__version__}, unoptimised"

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures" / "onnx"

SAMPLES = 3

# Of the largest output: room for float sums in another order, and for another maths library.
FLOAT_TOLERANCE = 1e-5


def record(folder: Path, model: onnx.ModelProto, inputs: Sequence[Sample], **facts: Any) -> None:
    """Writes a case whose outputs are those of ONNX Runtime."""
    outputs = run(model, inputs)
    write(folder, model, inputs, outputs, {"oracle": ORACLE, **tolerance(outputs), **facts})


def record_reference(folder: Path, model: onnx.ModelProto, inputs: Sequence[Sample]) -> None:
    """Writes a case whose outputs are those of ONNX's reference evaluator."""
    reference: Any = ReferenceEvaluator(model)
    names = [port.name for port in model.graph.input]
    outputs = [list(reference.run(None, dict(zip(names, x, strict=True)))) for x in inputs]
    facts = {"oracle": f"onnx.reference {onnx.__version__}", **tolerance(outputs)}
    write(folder, model, inputs, outputs, facts)


def tolerance(outputs: Sequence[Sample]) -> dict[str, float]:
    floats = [x[np.isfinite(x)] for sample in outputs for x in sample if x.dtype.kind == "f"]
    largest = max((float(np.abs(x).max(initial=0)) for x in floats), default=0)
    return {"atol": float(f"{FLOAT_TOLERANCE * largest:.2g}"), "rtol": 0}
