"""Turns what a Python generator yields into elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec, TypeSpec, is_composite
from thalweg.data._elements import Layout, as_value, is_ragged, leaves_of


def signature_of(types: Any, shapes: Any, signature: Any) -> Any:
    """The spec that the arguments of `from_generator` describe."""
    if signature is not None:
        if types is not None or shapes is not None:
            raise TypeError("Give output_signature, or output_types and output_shapes, but not both.")
        if isinstance(signature, list) or not all(isinstance(x, TypeSpec) for x in nest.flatten(signature)):
            raise TypeError(f"output_signature must be a TypeSpec, or tuples and dicts of them, not {signature!r}.")
        return signature
    if types is None:
        raise TypeError("from_generator needs output_signature.")
    leaves, structure = nest.split(types)
    each = [None] * len(leaves) if shapes is None else leaves_of(types, shapes, "output_shapes")
    return nest.join(structure, list(map(TensorSpec, each, leaves)))


def _dense(spec: TensorSpec, value: Any) -> Array:
    if spec.dtype.kind in "biufc" and isinstance(value, np.ndarray | np.generic):
        array = np.array(value, spec.dtype.numpy)  # a copy, since a generator may reuse its buffer
    else:
        array = convert_to_tensor(value, spec.dtype)._value("an element")
    if array.shape != spec.shape._dims and not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"its shape is {array.shape}")
    return array


def _any(spec: Any, value: Any) -> Any:
    if isinstance(spec, TensorSpec):
        return tf.constant(_dense(spec, value), spec.dtype) if spec.dtype is not dtypes.variant else value
    if is_ragged(spec) and not is_composite(value) and not hasattr(value, "nested_row_splits"):
        value = tf.ragged.constant(value, spec.dtype, spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype)
    if not spec.is_compatible_with(value := as_value(value)):
        raise ValueError(f"it is {tf.type_spec_from_value(value)}")
    return value


def element_reader(layout: Layout) -> Callable[[Any], list[Array]]:
    """The function from what is yielded to an element's arrays."""

    def read(yielded: Any) -> list[Array]:
        try:
            values = leaves_of(layout.spec, yielded, "it")
            if layout.is_dense:
                return list(map(_dense, layout.leaves, values))
            return [x._value("an element") for x in layout.encode(list(map(_any, layout.leaves, values)))]
        except (TypeError, ValueError, OverflowError) as problem:
            raise BadOperand(f"the generator yielded an element that doesn't fit {layout.spec}: {problem}") from None

    return read
