"""The compiler's pipeline: from a primitive graph to something that can be called."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from thalweg._engine.base import settings, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.compiler import hoist
from thalweg._engine.compiler.batching import with_batched_products
from thalweg._engine.compiler.cost import repays_compiling
from thalweg._engine.compiler.liveness import trim_control
from thalweg._engine.compiler.partition import partition
from thalweg._engine.compiler.scans import with_scans
from thalweg._engine.compiler.simplify import simplify
from thalweg._engine.compiler.slice_sums import with_slices_joined
from thalweg._engine.primitives.graph import CONSTANT, Graph, Kind, Node
from thalweg._engine.runtime import interpreter
from thalweg._engine.runtime.interpreter import Runnable, Step
from thalweg._engine.runtime.prologue import Prologue, Prologues, storages_of
from thalweg._engine.runtime.warming import warming, with_runs_merged


def _timing() -> Any:
    return importlib.import_module("thalweg._engine.runtime.timing")  # few programs are ever profiled


class Program:
    """A graph, ready to run for any sizes that pass its guards: interpreted if it is small, or else compiled."""

    def __init__(
        self, graph: Graph, name: str, always_compile: bool, prologues: Prologues, on_gpu: bool = False
    ) -> None:
        self._name, self._always_compile, self._prologues, self._on_gpu = name, always_compile, prologues, on_gpu
        self._bodies: dict[Graph, Program] = {}  # of the loops and branches that the host drives
        self._prologue: Prologue | None = None
        self.stages: list[tuple[Any, Any]] = []  # each with its native region, or None
        self._show("lowered", graph)
        graph = self._graph = self._show("simplified", with_slices_joined(simplify(graph)))
        if always_compile or repays_compiling(graph.nodes):
            self._compile(graph)
        hosted = [stage.nodes for stage, region in self.stages if region is None] if self._prologue else [graph.nodes]
        for body in (body for nodes in hosted for node in nodes for body in node.params.get("graphs", ())):
            self._bodies[body] = Program(body, f"{name}, inner", always_compile, prologues, on_gpu)
        self._locks = [storage.lock for storage in storages_of(self._graph)]

    def _show(self, stage: str, graph: Graph) -> Graph:
        if settings.debugging("stages"):
            graph.verify()
            settings.debug("stages", f"{self._name}: {stage}", lambda: graph)
        return graph

    def _compile(self, graph: Graph) -> None:
        # Programs that only ever interpret don't pay for loading LLVM.
        target = importlib.import_module(f"thalweg._engine.targets.{'cuda' if self._on_gpu else 'cpu'}.target")
        weights_last = self._prologues.packing_pays
        if any(node.primitive.kind is Kind.CONTROL for node in graph.nodes):
            graph = simplify(with_batched_products(simplify(with_scans(graph, target.is_native))))
        graph = target.with_products_chosen(graph, weights_last)
        trim_control(graph)
        # The prologue runs on the host. A GPU's variables, and even its smallest stages, should stay where they are.
        prologue, self._graph = hoist.hoist(graph, weights_last, variables=not self._on_gpu)
        self._prologue = self._prologues.get(self._show("prologue", prologue))
        for stage in partition(self._show("after the prologue", self._graph), target.is_native):
            region = None
            if stage.native and (self._always_compile or self._on_gpu or repays_compiling(stage.nodes)):
                schedule = target.scheduled(stage)
                settings.debug("stages", f"{self._name}: kernels", schedule.__str__)
                region = target.Region(schedule, self._name)
            self.stages.append((stage, region))

    def _host_steps(self, nodes: Iterable[Node], symbol_values: Sequence[int], timed: bool) -> list[Step]:
        def step(node: Node) -> Step:
            if node.primitive.kind is not Kind.CONTROL:
                plain = interpreter.numpy_step(node, symbol_values)
                return interpreter.with_downloads(plain) if self._on_gpu else plain
            bodies = [self._bodies[graph].bind(symbol_values, timed) for graph in node.params["graphs"]]
            params = {name: sizes.evaluate(value, symbol_values) for name, value in node.params.items()}
            return Step(partial(node.primitive.numpy, **params | {"graphs": bodies}), node.operands, node)

        steps = [step(node) for node in nodes if node.primitive is not CONSTANT]
        return [_timing().host_step(step, self._name, symbol_values) for step in steps] if timed else steps

    def bind(self, symbol_values: Sequence[int], timed: bool = False) -> Runnable:
        """The program for particular sizes. If `timed`, its steps tell the profiler their times."""
        graph, prologue, locks = self._graph, self._prologue, self._locks
        may_warm = not (symbol_values or timed or self._on_gpu)
        steps = [] if prologue else self._host_steps(graph.nodes, symbol_values, timed)
        for stage, region in self.stages:
            if region is None:
                hosted = self._host_steps(stage.nodes, symbol_values, timed)
                steps += with_runs_merged(hosted, {*stage.outputs, *graph.outputs}) if may_warm else hosted
            else:
                operands = [graph.inputs[-1], *(buffer.source for buffer in region.schedule.arguments)]
                has_timers = (timed or settings.debugging("times")) and not self._on_gpu
                call = _timing().native_call(region, symbol_values) if has_timers else region.bind(symbol_values)
                steps.append(Step(call, operands, list(stage.outputs)))
        run = interpreter.runnable(graph.inputs, steps, graph.outputs, self._on_gpu)
        if prologue is None and may_warm:
            run = warming(graph, run)
        if prologue is None and not locks:
            return run

        def run_locked(arguments: Sequence[Any]) -> list[Array]:
            if prologue is not None:
                arguments = [*arguments, prologue.results()]
            held = []
            try:
                for lock in locks:
                    lock.acquire()
                    held.append(lock)
                return run(arguments)
            finally:
                for lock in held:
                    lock.release()

        return run_locked
