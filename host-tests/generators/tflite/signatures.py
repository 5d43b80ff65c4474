"""Models with several entry points."""

from dataclasses import dataclass
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from draw import Draw
from model import Subgraph, file_of, options, serialise
from oracle import Case, Runs, draw_samples
from recurrent import handle, initialiser


def signed(subgraphs: list[Subgraph], entries: dict[str, int]) -> bytes:
    """A file with a signature for each of `entries`, whose input is `KEY_in` and output `KEY_out`."""
    model = schema.ModelT.InitFromPackedBuf(serialise(subgraphs), 0)

    def names(name: str, tensors: Any) -> list[Any]:
        return [schema.TensorMapT(name=name, tensorIndex=tensor) for tensor in tensors]

    model.signatureDefs = []
    for key, index in entries.items():
        graph = model.subgraphs[index % len(subgraphs)]
        inputs, outputs = names(f"{key}_in", graph.inputs), names(f"{key}_out", graph.outputs)
        model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, key, index))
    return file_of(model)


def store() -> Subgraph:
    """Sets the variable `total` to its input."""
    graph = Subgraph()
    graph.outputs = [graph.input("f32", [3])]
    graph.operator("ASSIGN_VARIABLE", [handle(graph, "total"), *graph.inputs], [])
    return graph


def add_total(graph: Subgraph) -> Subgraph:
    """Appends the sum of a new input and the variable `total`."""
    x, old = graph.input("f32", [3]), graph.tensor("f32", [3])
    graph.outputs = [graph.tensor("f32", [3])]
    graph.operator("READ_VARIABLE", [handle(graph, "total")], [old])
    graph.operator("ADD", [old, x], graph.outputs, options("Add"))
    return graph


@dataclass
class Accumulating(Case):
    """A case that calls only the second of two signatures."""

    def model(self) -> bytes:
        """As `Case.model`."""
        return signed(self.subgraphs, {"store": 0, "accumulate": 1})

    def run(self) -> tuple[str, Runs]:
        """As `Case.run`."""
        call = Interpreter(model_content=self.model()).get_signature_runner("accumulate")
        return "ai-edge-litert", [[call(accumulate_in=x)["accumulate_out"]] for [x] in self.inputs]


def shared_variable(draw: Draw) -> Case:
    """A running total, which the other signature could overwrite."""
    graph = draw.graph
    graph.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=2))
    add_total(graph)
    graph.operator("ASSIGN_VARIABLE", [handle(graph, "total"), *graph.outputs], [])
    return Accumulating(
        [store(), graph, initialiser("total", "f32", draw.random.uniform(-4, 4, 3))],
        draw_samples(draw.random, graph.inputs),
        not_micro="it has no signatures",
        is_stateful=True,
        options='signature = "accumulate"',
    )


def mixed() -> bytes:
    """Signatures of which only `store` can be compiled."""
    custom, branch = Subgraph(), Subgraph()
    custom.operator("MyLayer", [custom.input("f32", [3])], [custom.tensor("f32", [3])])
    inputs = [branch.input("bool", []), branch.input("f32", [3])]
    settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=0)
    branch.operator("IF", inputs, [branch.tensor("f32", [3])], settings)
    entries = {"custom": 0, "store": 1, "load": 2, "branch": 3, "lost": 9}
    return signed([custom, store(), add_total(Subgraph()), branch], entries)
