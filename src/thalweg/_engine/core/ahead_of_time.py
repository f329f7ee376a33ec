"""From a function's graph to an object file and a C header, or to a list of all that prevents them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.errors import OpError
from thalweg._engine.core import lowering
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.lowering import Stalled, place
from thalweg._engine.core.passes import optimised
from thalweg._engine.core.tensor import SymbolicTensor, static_value
from thalweg._engine.primitives.graph import Graph, Node
from thalweg._engine.runtime.standalone import StandaloneProgram
from thalweg._engine.targets.cpu.machine import Machine
from thalweg._engine.targets.standalone.entry import object_file
from thalweg._engine.targets.standalone.header import C_TYPES, Port, header

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_GUESSED_SIZE = 2  # of an axis that only an op that can't be lowered would tell


class Library(NamedTuple):
    """The contents of the two files."""

    code: bytes
    header: str


class _Survey:
    """Lowering that goes on past an op that fails, with new inputs for its results, to find the other such ops."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.obstacles: list[tuple[str, str]] = []
        self._guessed = False

    def inline(self, body: FuncGraph, arguments: Sequence[Node | None]) -> list[Node | None]:
        """The body's outputs, with None for those about which too little is known."""
        nodes = {place(x): node for x, node in zip(body.inputs, arguments) if node is not None}
        nodes |= {place(stand_in): p.constant(static_value(tensor)) for tensor, stand_in in body.captures}
        for operation in lowering.needed_operations(body):
            operands = [nodes.get(place(x)) for x in operation.inputs]
            if operation.type in _CALLS:
                results = self.inline(operation.attrs["f"], operands)
            elif all(x is not None for x in operands) and self._lowers(operation, nodes):
                continue
            else:
                self._graph.outputs += [x for x in operands if x is not None and x.dtype != object]  # still needed
                results = list(map(self._stand_in, operation.outputs))
            nodes |= {place(x): node for x, node in zip(operation.outputs, results) if node is not None}
        return [nodes.get(place(x)) for x in body.outputs]

    def _lowers(self, operation: Operation, nodes: dict[lowering.Place, Node]) -> bool:
        try:
            lowering.lower_operations([operation], nodes)
        except Stalled as stall:
            while isinstance(stall.__cause__, Stalled):  # an op inside a loop or branch
                stall = stall.__cause__
            reason = "needs values that are known only when it runs, to find a shape or because it runs in Python"
            self.obstacles.append((f"{stall.operation.type} at {stall.operation.origin}", reason))
        except (OpError, ValueError) as fault:
            if not self._guessed:  # or else the guess may be to blame
                self.obstacles.append((f"{operation.type} at {operation.origin}", f"fails: {fault}"))
        else:
            return True
        return False

    def _stand_in(self, x: SymbolicTensor) -> Node | None:
        if x.shape.rank is None or x.dtype in (dtypes.resource, dtypes.variant):
            return None
        self._guessed |= not x.shape.is_fully_defined()
        return self._graph.input(x.dtype.numpy, tuple(_GUESSED_SIZE if n is None else n for n in x.shape.as_list()))


def compile_function(
    body: FuncGraph, inputs: Sequence[Port], output_names: Sequence[str], name: str, machine: Machine
) -> Library:
    """Compiles a graph, with its variables' present values, as `NAME_run`. Raises ValueError if it can't."""
    with Graph().building() as graph:
        survey = _Survey(graph)
        results = survey.inline(optimised(body), [graph.input(x.dtype, x.shape) for x in inputs])
    known = {label: node for label, node in zip(output_names, results) if node is not None}
    outputs = [Port(label, node.dtype, tuple(map(int, node.shape))) for label, node in known.items()]
    graph.outputs += known.values()
    graph.prune()
    program = StandaloneProgram(graph, name, machine)
    obstacles = survey.obstacles + program.obstacles
    for side, ports in (("input", inputs), ("output", outputs)):
        obstacles += [
            (f"The {side} {x.name!r}", "is not of bools, integers or floats that C can hold")
            for x in ports
            if x.dtype.name not in C_TYPES
        ]
    if obstacles:
        reasons: dict[str, str] = {}
        for origin, reason in obstacles:
            reasons.setdefault(origin, reason)
        lines = "".join(f"\n  {origin} {reason}" for origin, reason in reasons.items())
        raise ValueError(f"The model can't be compiled for {machine.triple}:{lines}")
    code, workspace_bytes = object_file(program.plan(), f"{name}_run")
    return Library(code, header(name, machine, inputs, outputs, workspace_bytes))
