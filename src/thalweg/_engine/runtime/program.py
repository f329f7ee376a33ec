from collections.abc import Sequence

from thalweg._engine.primitives.graph import CONSTANT, Graph
from thalweg._engine.runtime import interpreter


class Prologues:
    pass


class Program:
    def __init__(self, graph: Graph, name: str, always_compile: bool, prologues: Prologues) -> None:
        self.graph = graph

    def bind(self, values: Sequence[int]) -> interpreter.Runnable:
        steps = [interpreter.numpy_step(n, values) for n in self.graph.nodes if n.primitive is not CONSTANT]
        return interpreter.runnable(self.graph.inputs, steps, self.graph.outputs)
