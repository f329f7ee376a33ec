"""Second derivatives in graphs."""

from typing import Any

from thalweg._engine.autodiff.backprop import dense
from thalweg._engine.autodiff.gradients import as_list, gradients
from thalweg._engine.core import raw
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.tensor import Tensor
from thalweg._top.higher_order import map_fn


def _hessian(gradient: Tensor, x: Any) -> Tensor:
    shape, positions = raw.Shape(x), raw.Range(0, raw.Size(x), 1)

    def row(position: Tensor) -> Tensor:
        direction = raw.Reshape(raw.Cast(raw.Equal(positions, position), DstT=gradient.dtype), shape)
        return dense(gradients(gradient, x, direction, unconnected_gradients="zero")[0])

    rows = map_fn(row, positions, fn_output_signature=gradient.dtype)
    return raw.Reshape(rows, raw.ConcatV2([shape, shape], 0))


def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: str = "hessians"
) -> list[Tensor]:
    """In a graph, the second derivatives of the sum of `ys` at each of `xs`, in the shape `x.shape + x.shape`."""
    firsts = gradients(ys, xs, None, name, gate_gradients, aggregation_method, unconnected_gradients="zero")
    with name_scope(name):
        return [_hessian(dense(first), x) for first, x in zip(firsts, as_list(xs))]
