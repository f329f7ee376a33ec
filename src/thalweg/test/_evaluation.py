"""From tensors to NumPy values, whether they are eager or in a graph."""

from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.sparse_tensor import SparseTensor, SparseTensorValue
from thalweg._engine.core.spec import is_composite
from thalweg._engine.core.tensor import Operand
from thalweg.ragged._value import value_of


def _eager_value(x: Any) -> Any:
    if isinstance(x, Operand):
        return x.numpy()
    if isinstance(x, SparseTensor):
        return SparseTensorValue(*evaluate((x.indices, x.values, x.dense_shape)))
    if isinstance(x, tf.IndexedSlices):
        return tf.compat.v1.IndexedSlicesValue(*evaluate((x.values, x.indices, x.dense_shape)))
    if isinstance(x, tf.RaggedTensor):
        return value_of(evaluate(nest.flatten(x, expand_composites=True)))
    if x is None or is_composite(x):
        return x
    if callable(x):
        return evaluate(x())
    raise ValueError(f"Only tensors, composites, functions and None can be evaluated, not {x!r}.")


def evaluate(tensors: Any, session: Any = None) -> Any:
    """The nest with NumPy values for its tensors. A graph runs once: in `session`, or else the default one."""
    if context.graph is None:
        return nest.map_structure(_eager_value, tensors)
    leaves, structure = nest.split(tensors, expand_composites=True)
    session = session or tf.compat.v1.get_default_session()
    if session is None:
        raise ValueError("There is no default session in which to evaluate the tensors of a graph.")
    results = iter(session.run([x for x in leaves if x is not None]))
    values = [None if x is None else next(results) for x in leaves]
    with entered(None):
        return evaluate(nest.join(structure, [None if value is None else tf.constant(value) for value in values]))
