"""Second derivatives in graphs."""

from typing import Any

import thalweg as tf
from thalweg._engine.autodiff.gradients import as_list, gradients
from thalweg._engine.core.tensor import Tensor


def _hessian(gradient: Tensor, x: Any) -> Tensor:
    shape, count = tf.shape(x), tf.size(x)

    def row(index: Tensor) -> Tensor:
        direction = tf.reshape(tf.one_hot(index, count, dtype=gradient.dtype), shape)
        return tf.convert_to_tensor(gradients(gradient, x, direction, unconnected_gradients="zero")[0])

    rows = tf.map_fn(row, tf.range(count), fn_output_signature=gradient.dtype)
    return tf.reshape(rows, tf.concat([shape, shape], 0))


def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: str = "hessians"
) -> list[Tensor]:
    """In a graph, the second derivatives of the sum of `ys` at each of `xs`, in the shape `x.shape + x.shape`."""
    firsts = gradients(ys, xs, None, name, gate_gradients, aggregation_method, unconnected_gradients="zero")
    with tf.name_scope(name):
        return [_hessian(tf.convert_to_tensor(first), x) for first, x in zip(firsts, as_list(xs))]
