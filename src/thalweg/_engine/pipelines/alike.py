"""Lets dataset functions with the same ops share their programs.

A program that builds its pipeline anew for each request traces the same functions again and again. Lowering and
compiling them each time would cost far more than running them.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.base.lru import Lru
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.bound_op import value_key
from thalweg._engine.core.graph import FuncGraph, Operation

_LARGEST_INVARIANT = 2**20  # elements. Programs keep what they compute from constants, and must not hoard memory
_first: Lru[FuncGraph] = Lru(32)


class _Unlike(Exception):
    """The function has state, or holds something that should die with its dataset."""


def first_alike(body: FuncGraph) -> FuncGraph:
    """A recent function that does just what this one does, with the same messages, or else this one."""
    if body.enclosing is not None:
        return body
    try:
        key = _function_key(body)
    except _Unlike:
        return body
    return _first.get(key) or _first.put(key, body)


def _function_key(body: FuncGraph) -> Hashable:
    if body.captures:
        raise _Unlike
    numbers: dict[Operation, int] = {}
    varying = {x.op for x in body.inputs}
    key: list[Any] = [body.name, *[_key(x._known) for x in body.inputs]]
    for operation in body.get_operations():
        numbers[operation] = len(numbers)
        if operation.bound.state or any(x._dtype is dtypes.resource for x in operation.outputs):
            raise _Unlike
        if operation in varying or any(x.op in varying for x in operation.inputs):
            varying.add(operation)
        elif not all(_is_small(x.shape) for x in operation.outputs):
            raise _Unlike
        key += (
            operation.bound.op,
            operation.bound.counts,
            operation.origin,
            tuple([(name, _key(value)) for name, value in operation.attrs.items()]),
            tuple([(numbers[x.op], x.value_index) for x in operation.inputs]),
            tuple([numbers[x] for x in operation.control_inputs]),
            tuple([x.shape._dims for x in operation.outputs]),
        )
    return *key, *[tuple([(numbers[x.op], x.value_index) for x in side]) for side in (body.inputs, body.outputs)]


def _is_small(shape: TensorShape) -> bool:
    return (size := shape.num_elements()) is not None and size <= _LARGEST_INVARIANT


def _key(value: Any) -> Hashable:
    kind: Any = type(value)
    if value is None or kind in (bool, int, str, bytes, dtypes.DType):
        return kind, value
    if kind is float:
        return value.hex()
    if kind is tuple:
        return tuple(map(_key, value))
    if kind is TensorShape:
        return kind, value._dims
    if kind is np.ndarray and (key := value_key(value)) is not None:
        return key
    if isinstance(value, FuncGraph):
        return _function_key(value)
    raise _Unlike
