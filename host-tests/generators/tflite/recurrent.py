"""Models that keep state: the fused LSTM, SVDF, resource variables and CIRCULAR_BUFFER."""

import numpy as np
from flatbuffers import flexbuffers
from model import Array, Quantization, Shape, Subgraph, Tensor, options
from numpy.random import Generator
from oracle import Case, Runs, draw_samples, isolated
from tflite_micro.python.tflite_micro import runtime

RUNS = 8
TANH = 4
FINISHED = 0


def stateful_case(random: Generator, *subgraphs: Subgraph) -> Case:
    """A case with enough runs for the state to matter."""
    return Case(list(subgraphs), draw_samples(random, subgraphs[0].inputs, RUNS), is_stateful=True)


def _spanning(random: Generator, ty: str, reach: float) -> Quantization | None:
    """A quantisation under which `ty` spans about `reach` on either side of zero."""
    if ty == "f32":
        return None
    scale = reach * random.uniform(0.7, 1.4) / (127 if ty == "i8" else 32767)
    return Quantization(scale, int(random.integers(-20, 20)) if ty == "i8" else 0)


def _weights(random: Generator, graph: Subgraph, ty: str, shape: Shape, reach: float) -> Tensor:
    if ty == "f32":
        return graph.constant(ty, random.uniform(-reach, reach, shape))
    most = 127 if ty == "i8" else 32767
    scale = reach * random.uniform(0.5, 2) / most
    return graph.constant(ty, random.integers(-most, most, shape), Quantization(scale))


def _bias(
    random: Generator, graph: Subgraph, ty: str, x: Tensor, weights: Tensor, n: int
) -> Tensor:
    real = random.uniform(-1, 1, n)
    if not x.quantization or not weights.quantization:
        return graph.constant("f32", real)
    scale = x.quantization.scale * weights.quantization.scale
    return graph.constant(ty, real / scale, Quantization(scale))


def _recurrent_case(random: Generator, graph: Subgraph, weights: Tensor) -> Case:
    case = stateful_case(random, graph)
    if (graph.inputs[0].ty, weights.ty) == ("f32", "i8"):
        case.not_micro = "it has no hybrid kernels"
    return case


def lstm(random: Generator, ty: str, steps: int = 0, weight_ty: str = "") -> Case:
    """UNIDIRECTIONAL_SEQUENCE_LSTM, in either order of time and batch."""
    batch, depth, units = (int(n) for n in random.integers(1, [4, 20, 14]))
    steps, is_time_major = steps or int(random.integers(2, 7)), bool(random.integers(2))
    leading = [steps, batch] if is_time_major else [batch, steps]
    weight_ty = weight_ty or ("f32" if ty == "f32" else "i8")
    graph = Subgraph()
    x = graph.input(ty, [*leading, depth], _spanning(random, ty, 4))
    direct = [_weights(random, graph, weight_ty, [units, depth], 0.7) for _ in range(4)]
    recurrent = [_weights(random, graph, weight_ty, [units, units], 0.7) for _ in range(4)]
    bias_ty = "i64" if ty == "i16" else "i32"
    biases = [_bias(random, graph, bias_ty, x, weights, units) for weights in direct]
    hidden = graph.variable(ty, [batch, units], _spanning(random, ty, 1))
    cell_scale = None if ty == "f32" else Quantization(2.0 ** int(random.integers(-15, -8)))
    cell = graph.variable("f32" if ty == "f32" else "i16", [batch, units], cell_scale)
    settings = options(
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=TANH,
        cellClip=float(random.choice([0, 0.8, 10])),
        timeMajor=is_time_major,
        asymmetricQuantizeInputs=bool(random.integers(2)),
    )
    inputs = [x, *direct, *recurrent, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    y = graph.tensor(ty, [*leading, units], hidden.quantization)
    graph.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [y], settings)
    return _recurrent_case(random, graph, direct[0])


def lstm_slice(random: Generator, step: int) -> Case:
    """One step of a hundred, as a layer that does not return sequences takes the last."""
    case = lstm(random, "i8", steps=100)
    [graph] = case.subgraphs
    [y], time = graph.results(), 0 if graph.operators[0][1].builtinOptions.timeMajor else 1
    bounds = [graph.constant("i32", [n] * 3) for n in (step, 0, 1)]
    others = 0b111 ^ (1 << time)
    masks = options("StridedSlice", beginMask=others, endMask=others, shrinkAxisMask=1 << time)
    picked = graph.tensor("i8", [y.shape[1 - time], y.shape[2]], y.quantization)
    graph.operator("STRIDED_SLICE", [y, *bounds], [picked], masks)
    del case.inputs[2:]
    return case


def svdf(random: Generator, ty: str, state_ty: str, rank: int = 0, weight_ty: str = "") -> Case:
    """SVDF. Without a `weight_ty`, its time weights have the type of its state."""
    batch, depth, units, length = (int(n) for n in random.integers(1, [3, 20, 10, 7]))
    rank = rank or int(random.integers(2, 4))
    graph = Subgraph()
    x = graph.input(ty, [batch, depth], _spanning(random, ty, 4))
    features = _weights(random, graph, weight_ty or ty, [units * rank, depth], 0.5)
    time = _weights(random, graph, weight_ty or state_ty, [units * rank, length], 0.5)
    shape = [batch, units * rank * length]
    # Sixteen bits are left mostly unused, as converters do, so that sums fit in 32. Eight have
    # room for every feature, because TFLite Micro's state wraps where it should saturate.
    state = graph.variable(
        state_ty, shape, _spanning(random, state_ty, 24 if state_ty == "i8" else 64)
    )
    bias = _bias(random, graph, "i32", state, time, units)
    y = graph.tensor(ty, [batch, units], _spanning(random, ty, 6))
    settings = options("SVDF", rank=rank, fusedActivationFunction=int(random.integers(2)))
    settings.asymmetricQuantizeInputs = bool(random.integers(2))
    graph.operator("SVDF", [x, features, time, bias, state], [y], settings)
    return _recurrent_case(random, graph, features)


def handle(graph: Subgraph, name: str) -> Tensor:
    """The handle of a resource variable."""
    tensor = graph.tensor("resource", [])
    graph.operator("VAR_HANDLE", [], [tensor], options("VarHandle", container="", sharedName=name))
    return tensor


def initialiser(name: str, ty: str, values: Array, by: Quantization | None = None) -> Subgraph:
    """A subgraph for CALL_ONCE, which assigns one variable."""
    graph = Subgraph()
    graph.operator("ASSIGN_VARIABLE", [handle(graph, name), graph.constant(ty, values, by)], [])
    return graph


def variables(random: Generator, ty: str) -> Case:
    """Two variables that pass the input along, of which CALL_ONCE sets only one."""
    shape, by = random.integers(1, 5, 2).tolist(), _spanning(random, ty, 4)
    graph = Subgraph()
    x = graph.input(ty, shape, by)
    graph.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    first, second = handle(graph, "first"), handle(graph, "second")
    graph.outputs = older, old, new = [graph.tensor(ty, shape, by) for _ in range(3)]
    graph.operator("READ_VARIABLE", [first], [old])
    graph.operator("ASSIGN_VARIABLE", [first, x], [])
    graph.operator("READ_VARIABLE", [second], [older])
    graph.operator("ASSIGN_VARIABLE", [second, old], [])
    graph.operator("READ_VARIABLE", [first], [new])
    return stateful_case(
        random, graph, initialiser("first", ty, random.uniform(-99, 99, shape), by)
    )


class Interrupted(Case):
    """A model that TFLite Micro leaves early on some runs, after which the last outputs stand."""

    def run(self) -> tuple[str, Runs]:
        """As `Case.run`."""
        return "tflite_micro", isolated(self._run)

    def _run(self) -> Runs:
        interpreter = runtime.Interpreter.from_bytes(self.model(), arena_size=1 << 20)
        [y] = self.subgraphs[0].results()
        output = np.full(y.shape, y.quantization.zero_point if y.quantization else 0, y.dtype)
        results = []
        for [x] in self.inputs:
            interpreter.set_input(x, 0)
            if interpreter.invoke() == FINISHED:
                output = np.array(interpreter.get_output(0))
            results.append([output])
        return results


def circular_buffers(random: Generator, periods: list[int]) -> Case:
    """A chain of buffers, each followed by a pooling of all its frames."""
    frame, by = [1, 1, *random.integers(1, 5, 2).tolist()], _spanning(random, "i8", 4)
    graph = Subgraph()
    x = graph.input("i8", frame, by)
    for period in periods:
        slots = int(random.integers(2, 5))
        frames = graph.variable("i8", [1, slots, *frame[2:]], by)
        graph.operator("CIRCULAR_BUFFER", [x], [frames], flexbuffers.Dumps({"cycles_max": period}))
        x = graph.tensor("i8", frame, by)
        window = options(
            "Pool2D", padding=1, strideW=1, strideH=1, filterWidth=1, filterHeight=slots
        )
        graph.operator("AVERAGE_POOL_2D", [frames], [x], window)
    return Interrupted([graph], draw_samples(random, graph.inputs, 20), is_stateful=True)
