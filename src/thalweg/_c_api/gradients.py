"""TF_AddGradients."""

from __future__ import annotations

from typing import Any

from thalweg._c_api.graphs import CGraph, as_output
from thalweg._c_api.handles import store
from thalweg._c_api.header import C_API
from thalweg._c_api.status import failure
from thalweg._engine.autodiff.gradients import gradients
from thalweg._engine.base import errors
from thalweg._engine.core.conversion import convert_to_tensor

_REST = "TF_Output* y[ny], int ny, TF_Output* x[nx], int nx, TF_Output* dx[ny]?, TF_Status* status, TF_Output* dy"


@C_API.function(f"void TF_AddGradientsWithPrefix(TF_Graph* graph, const char* prefix?, {_REST})")
def _add(graph: CGraph, prefix: str | None, ys: list[Any], xs: list[Any], seeds: list[Any] | None, out: Any) -> None:
    with graph.editing():
        graph.own(ys + xs + (seeds or []))
        if graph.function_gradients:
            names = sorted(graph.function_gradients)
            raise NotImplementedError(f"TF_AddGradients can't apply the gradient functions that {names} were given.")
        if prefix is not None and graph.has_scope(prefix):
            raise ValueError(f"The prefix {prefix!r} is in use in the graph.")
        try:
            found = gradients(ys, xs, seeds, "gradients" if prefix is None else f"{prefix}/")
        except LookupError as error:  # an op has no gradient
            raise failure(errors.NOT_FOUND, str(error)) from None
        if unreached := [x.name for x, gradient in zip(xs, found) if gradient is None]:
            raise ValueError(f"No gradient flows from y to {unreached}.")
        store(out, len(xs), [as_output(convert_to_tensor(gradient)) for gradient in found])


C_API.function(f"void TF_AddGradients(TF_Graph* graph, {_REST})")(lambda graph, *rest: _add(graph, None, *rest))
