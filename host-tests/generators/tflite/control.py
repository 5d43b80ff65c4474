"""Models with WHILE and IF."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from model import Subgraph, Tensor, options
from numpy.random import Generator
from oracle import Case, draw_samples
from recurrent import handle, initialiser, stateful_case

# For a loop that only data ends.
MAX_TRIPS = "max_trips = 1000"
COMPARISONS = ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "NOT_EQUAL"]


def _apply(graph: Subgraph, name: str, a: Tensor, b: Tensor | float) -> Tensor:
    """A binary operator whose result has the shape of `a`."""
    result = graph.tensor("bool" if name in COMPARISONS else a.ty, a.shape)
    other = b if isinstance(b, Tensor) else graph.constant(a.ty, b)
    settings = options(name.title()) if name in ("ADD", "MUL") else None
    graph.operator(name, [a, other], [result], settings)
    return result


def _taking(like: list[Tensor]) -> tuple[Subgraph, list[Tensor]]:
    graph = Subgraph()
    return graph, [graph.input(tensor.ty, tensor.shape) for tensor in like]


def _call(
    graph: Subgraph, name: str, inputs: list[Tensor], like: list[Tensor], settings: Any
) -> list[Tensor]:
    results = [graph.tensor(tensor.ty, tensor.shape) for tensor in like]
    graph.operator(name, inputs, results, settings)
    return results


def _loop(graph: Subgraph, arguments: list[Tensor]) -> list[Tensor]:
    """WHILE, with subgraph 1 as its condition and 2 as its body."""
    settings = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    return _call(graph, "WHILE", arguments, arguments, settings)


def counted(random: Generator, comparison: str) -> Case:
    """A loop whose counter has any start and step, which may make no trip at all."""
    start, trips, size = (int(n) for n in random.integers([-9, 0, 1], [9, 7, 4]))
    step = -size if comparison.startswith("GREATER") else size
    end = start + trips * step + (0 if comparison == "NOT_EQUAL" else int(random.integers(size)))
    graph = Subgraph()
    arguments = [graph.constant("i32", start), graph.input("i32", [3], domain=(-99, 99))]
    _loop(graph, arguments)
    condition, (counter, _) = _taking(arguments)
    _apply(condition, comparison, counter, end)
    body, (counter, x) = _taking(arguments)
    mixed = _apply(body, "ADD", _apply(body, "MUL", x, 3), counter)
    body.outputs = [_apply(body, "ADD", counter, step), mixed]
    return Case([graph, condition, body], draw_samples(random, graph.inputs))


def until_large(random: Generator, is_bounded: bool) -> Case:
    """A loop that multiplies its input until it is large, or has made five trips."""
    graph = Subgraph()
    arguments = [graph.constant("i32", [0]), graph.input("i32", [1], domain=(1, 300))]
    _loop(graph, arguments)
    condition, (counter, x) = _taking(arguments)
    is_small = _apply(condition, "LESS", x, int(random.integers(100, 300)))
    if is_bounded:
        _apply(condition, "LOGICAL_AND", is_small, _apply(condition, "LESS", counter, 5))
    body, (counter, x) = _taking(arguments)
    body.outputs = [_apply(body, "ADD", counter, 1), _apply(body, "MUL", x, 2)]
    options = "" if is_bounded else MAX_TRIPS
    return Case([graph, condition, body], draw_samples(random, graph.inputs, 8), options=options)


def growing(random: Generator) -> Case:
    """A loop whose carried tensor doubles in length on each trip."""
    graph = Subgraph()
    arguments = [graph.constant("i32", 0), graph.input("f32", [int(random.integers(1, 4))])]
    graph.outputs = _loop(graph, arguments)[1:]
    condition, (counter, _) = _taking(arguments)
    _apply(condition, "LESS", counter, int(random.integers(1, 4)))
    body, (counter, x) = _taking(arguments)
    halves = [x, _apply(body, "MUL", x, -0.5)]
    joined = _call(body, "CONCATENATION", halves, [x], options("Concatenation"))
    body.outputs = [_apply(body, "ADD", counter, 1), *joined]
    samples = draw_samples(random, graph.inputs)
    return Case([graph, condition, body], samples, not_micro="it cannot resize tensors")


def _accumulate(graph: Subgraph, x: Tensor) -> Tensor:
    variable, before = handle(graph, "total"), graph.tensor(x.ty, x.shape)
    graph.operator("READ_VARIABLE", [variable], [before])
    graph.operator("ASSIGN_VARIABLE", [variable, _apply(graph, "ADD", before, x)], [])
    return before


def branches(random: Generator) -> Case:
    """IF, with a variable that only one branch touches."""
    graph = Subgraph()
    graph.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=3))
    choice, x = graph.input("bool", [1]), graph.input("f32", [int(random.integers(1, 6))])
    _call(graph, "IF", [choice, x], [x], options("If", thenSubgraphIndex=1, elseSubgraphIndex=2))
    then, [inner] = _taking([x])
    _apply(then, "MUL", _accumulate(then, inner), 2)
    otherwise, [inner] = _taking([x])
    _apply(otherwise, "MUL", inner, inner)
    start = initialiser("total", "f32", random.uniform(-1, 1, x.shape))
    return stateful_case(random, graph, then, otherwise, start)


def variable_in_condition(random: Generator) -> Case:
    """A loop that adds to a variable, and reads it to know when to stop."""
    graph = Subgraph()
    graph.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=3))
    arguments = [graph.input("i32", [1], domain=(1, 9)), graph.input("i32", [1], domain=(0, 200))]
    graph.outputs = [_accumulate(graph, _loop(graph, arguments)[0])]
    condition, (step, goal) = _taking(arguments)
    total = _call(condition, "READ_VARIABLE", [handle(condition, "total")], [step], None)
    _apply(condition, "LESS", total[0], goal)
    body, (step, goal) = _taking(arguments)
    _accumulate(body, step)
    body.outputs = [_apply(body, "ADD", step, 1), goal]
    start = initialiser("total", "i32", np.array([7]))
    case = stateful_case(random, graph, condition, body, start)
    case.options = MAX_TRIPS
    return case


@dataclass
class Exported(Case):
    """A model from a converter. `subgraphs` lists only its inputs, outputs and operators."""

    file: bytes = b""

    def model(self) -> bytes:
        """As `Case.model`."""
        return self.file


def exported(random: Generator, path: Path) -> Case:
    """A model with float inputs that `export_loops.py` has written."""
    file, outline = path.read_bytes(), Subgraph()
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    outline.operators = [(names[code.builtinCode], None) for code in model.operatorCodes]
    main = model.subgraphs[0]
    inputs = [outline.input("f32", main.tensors[index].shape) for index in main.inputs]
    outline.outputs = [outline.tensor("f32", []) for _ in main.outputs]
    return Exported(
        [outline],
        draw_samples(random, inputs, 4),
        not_micro="most exported loops have slices whose size changes",
        is_stateful="VAR_HANDLE" in dict(outline.operators),
        options=MAX_TRIPS if "until" in str(path) else "",
        file=file,
    )
