"""TF_NewWhile. The client builds the condition and the body as graphs, which become one functional While."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._c_api.functions import replay
from thalweg._c_api.graphs import CGraph, as_output, delete_graph, tensor_at
from thalweg._c_api.handles import existing, ffi, handle, held, store, text
from thalweg._c_api.header import C_API
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.pruning import needed_operations
from thalweg._engine.functional.control.while_loop import flat_loop


class _Part(CGraph):
    """A loop's condition or body. It owns the arrays that TF_WhileParams points to."""

    def __init__(self, outer: CGraph, initial: list[Any], role: str) -> None:
        super().__init__()
        self.outer, self.initial, self.functions = outer, initial, dict(outer.functions)
        with self.editing():
            self.parameters = [raw.Placeholder(dtype=x.dtype, name=f"{role}_input{i}") for i, x in enumerate(initial)]
        self.c_inputs = ffi.new("TF_Output[]", list(map(as_output, self.parameters)))
        self.c_outputs = ffi.new("TF_Output[]", [(0, -1)] * len(initial))

    def as_function(self, outputs: Sequence[Any], types: Sequence[Any], role: str) -> Any:
        """A Python function that adds this graph's ops to the current one."""
        if not all(output.oper for output in outputs):
            raise ValueError(f"The loop's {role} must be set before TF_FinishWhile.")
        results = [tensor_at(output.oper, output.index) for output in outputs]
        self.own(results)
        if (found := [x.dtype for x in results]) != types:
            raise ValueError(f"The loop's {role} must have the dtypes {types}, not {found}.")
        operations = needed_operations(self, self.parameters, results)
        return lambda *arguments: replay(operations, self.parameters, arguments, results)[0]


@C_API.function("TF_WhileParams TF_NewWhile(TF_Graph* graph, TF_Output* inputs[count], int count, TF_Status* status)")
def _(graph: CGraph, initial: list[Any]) -> tuple[Any, ...]:
    if not initial:
        raise ValueError("A loop needs at least one input.")
    graph.own(initial)
    cond, body = _Part(graph, initial, "cond"), _Part(graph, initial, "body")
    return len(initial), handle(cond), cond.c_inputs, (0, -1), handle(body), body.c_inputs, body.c_outputs, ffi.NULL


@C_API.function("void TF_AbortWhile(const TF_WhileParams* params)")
def _abort(params: Any) -> None:
    for part in filter(None, (existing(params).cond_graph, params.body_graph)):
        delete_graph(held[part])


@C_API.function("void TF_FinishWhile(const TF_WhileParams* params, TF_Status* status, TF_Output* outputs)")
def _(params: Any, pointer: Any) -> None:
    cond, body = held[existing(params).cond_graph], held[params.body_graph]
    try:
        if not params.name:
            raise ValueError("The loop's name must be set before TF_FinishWhile.")
        test = cond.as_function([params.cond_output], [dtypes.bool], "cond_output")
        turn = body.as_function(list(body.c_outputs), [x.dtype for x in body.initial], "body_outputs")
        shapes = [TensorShape(None)] * len(body.initial)  # C's loops may change any shape
        with body.outer.editing():
            start = body.outer.version
            results = flat_loop(lambda *values: test(*values)[0], turn, body.initial, shapes, text(params.name))
            body.outer.note_expansion(start)
        store(pointer, len(body.initial), list(map(as_output, results)))
    finally:
        _abort(params)
