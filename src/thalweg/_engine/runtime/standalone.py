"""The compiler's pipeline, for a program that will run on another machine and without Python."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.compiler.partition import is_hoisted
from thalweg._engine.primitives import effects
from thalweg._engine.primitives.graph import CONSTANT, Graph, Kind, Node
from thalweg._engine.primitives.survey import Survey
from thalweg._engine.runtime.program import Program
from thalweg._engine.runtime.prologue import Prologues, storages_of
from thalweg._engine.targets.cpu.machine import AHEAD_OF_TIME, Machine
from thalweg._engine.targets.cpu.target import is_native
from thalweg._engine.targets.standalone.entry import Plan, object_file
from thalweg._engine.targets.standalone.header import C_TYPES, Port, header


class Library(NamedTuple):
    """The contents of the two files."""

    code: bytes
    header: str


def _obstacles(nodes: Iterable[Node]) -> Iterator[tuple[str, str]]:
    """The origin of each node that needs the host, and why."""
    for node in nodes:
        primitive = node.primitive
        if primitive is effects.CALL:
            yield node.origin, "runs in Python"
        elif primitive is CONSTANT or primitive.kind is Kind.VIEW or is_native(node):
            continue
        elif inner := [x for graph in node.params.get("graphs", ()) for x in _obstacles(graph.nodes)]:
            yield from inner
        else:
            yield node.origin, f"has no native code for {primitive}({', '.join(map(str, node.operands))})"


class _StandaloneProgram(Program):
    """A graph of fixed shapes, compiled for a machine. It can't be run here."""

    def __init__(self, graph: Graph, name: str, machine: Machine) -> None:
        self._machine, token = machine, AHEAD_OF_TIME.set(machine)
        try:
            super().__init__(graph, name, True, Prologues())
            self.obstacles = list(_obstacles(self._graph.nodes))
        finally:
            AHEAD_OF_TIME.reset(token)

    def plan(self) -> Plan:
        """Runs the prologue. There must be no obstacles, and so there is at most one region."""
        assert self._prologue is not None and not self.obstacles
        hoisted = self._prologue.results()[:-1]

        def source(output: Node) -> Node | Array:
            if output.size == 0:
                return np.empty(0, output.dtype)
            node = output
            while node.primitive.kind is Kind.VIEW:  # only reshapes: the region has copied the other views
                node = node.operands[0]
            if node.primitive is CONSTANT:
                return np.asarray(node.known)
            return hoisted[node.params["index"]] if is_hoisted(node) else node

        region = next((region for _, region in self.stages if region), None)
        outputs = list(map(source, self._graph.outputs))
        return Plan(self._machine, region, hoisted, storages_of(self._graph), self._graph.inputs[:-1], outputs)


def _ports(nodes: Mapping[str, Node]) -> list[Port]:
    return [Port(name, node.dtype, tuple(map(int, node.shape))) for name, node in nodes.items()]


def compile_library(survey: Survey, name: str, machine: Machine) -> Library:
    """Compiles a model, with its variables' present values. Raises ValueError that lists all that prevents it."""
    inputs, outputs = _ports(survey.inputs), _ports(survey.outputs)
    survey.graph.outputs += survey.outputs.values()
    survey.graph.prune()
    program, reasons = _StandaloneProgram(survey.graph, name, machine), dict[str, str]()
    for origin, reason in survey.obstacles + program.obstacles:
        reasons.setdefault(origin, reason)
    for side, ports in (("input", inputs), ("output", outputs)):
        unfit = [x.name for x in ports if x.dtype.name not in C_TYPES]
        reasons |= {f"The {side} {label!r}": "doesn't hold bools, integers or real floats" for label in unfit}
    if reasons:
        lines = "".join(f"\n  {origin} {reason}" for origin, reason in reasons.items())
        raise ValueError(f"The model can't be compiled for {machine.triple}:{lines}")
    code = object_file(program.plan(), name)
    return Library(code.content, header(name, machine, inputs, outputs, code.workspace_bytes, code.state_bytes))
