"""The users' passes, which rewrite a function's graph before it is lowered."""

from __future__ import annotations

import contextvars
from collections.abc import Callable

from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import FuncGraph

PASSES: dict[str, Callable[[FuncGraph], FuncGraph]] = {}  # in the order in which they run
_in_a_pass = contextvars.ContextVar("in_a_pass", default=False)


def optimised(body: FuncGraph) -> FuncGraph:
    """The graph after all passes. The functions that a pass itself calls are left alone."""
    if not PASSES or _in_a_pass.get():
        return body
    with entered(None):
        return contextvars.Context().run(_apply, body)  # apart from any lowering that is under way


def _apply(body: FuncGraph) -> FuncGraph:
    _in_a_pass.set(True)
    for name, function in list(PASSES.items()):
        result = function(body)
        if not isinstance(result, FuncGraph):
            raise TypeError(f"The graph pass {name!r} must return a graph, but returned {result!r}.")
        if _dtypes(result) != _dtypes(body):
            raise ValueError(f"The graph pass {name!r} turned {body.name} from {_dtypes(body)} into {_dtypes(result)}.")
        body = result
    return body


def _dtypes(body: FuncGraph) -> str:
    return " -> ".join(f"({', '.join(x.dtype.name for x in side)})" for side in (body.inputs, body.outputs))
