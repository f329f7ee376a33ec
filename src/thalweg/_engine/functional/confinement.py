"""Holds the ops of a loaded model to the file access that it was given.

The limits belong to the ops themselves, so they last wherever those go: into the user's own function, a Session, a
compiled program or another thread.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.formats import files
from thalweg._engine.primitives.effects import CALL
from thalweg._engine.primitives.graph import Node, building

PYTHON_OPS = frozenset({"PyFunc", "PyFuncStateless", "EagerPyFunc"})
_serials = itertools.count()


class Confinement:
    """The limits on one model's ops."""

    def __init__(self, accesses: Sequence[files.Access]) -> None:
        self._accesses = accesses
        self._ops: dict[RawOp, RawOp] = {}
        self.suffix = f"_load{next(_serials)}"  # for the names of its resources, which no other model may share

    def applied_to(self, op: RawOp, inputs: Sequence[DType]) -> RawOp:
        """The version of an op that keeps to the limits. A pure op that is given no string can't name a file."""
        outputs = [output.type for output in op.signature.outputs]
        is_pure = outputs and not (op.effects or op.state or dtypes.variant in outputs or dtypes.resource in outputs)
        if is_pure and dtypes.string not in inputs:
            return op
        if op not in self._ops:
            shape, work, state = (function and self._held(function) for function in (op.shape, op.work, op.state))
            twin = RawOp(op.signature, self._deferring(op.meaning), op.ranks, shape, work, state)
            for name in ("gradient_function", "differentiable", "effects", "batching", "unrolled"):
                setattr(twin, name, getattr(op, name))
            self._ops.setdefault(op, twin)
        return self._ops[op]

    def _held(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with files.restricted(*self._accesses):
                return function(*args, **kwargs)

        return call

    def _deferring(self, meaning: Callable[..., Any]) -> Callable[..., Any]:
        """A meaning that is held to the limits, as are the host calls that it leaves for a program to make."""
        held = self._held(meaning)

        def call(*args: Any, **kwargs: Any) -> Any:
            if (graph := building()) is None:
                return held(*args, **kwargs)
            start = len(graph.nodes)
            results = held(*args, **kwargs)
            self._hold_calls(graph.nodes[start:])
            return results

        return call

    def _hold_calls(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.primitive is CALL:
                node.params["function"] = self._held(node.params["function"])
            for graph in node.params.get("graphs", ()):
                self._hold_calls(graph.nodes)
