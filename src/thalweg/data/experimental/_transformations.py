"""Transformations for `Dataset.apply` that have no method."""

from __future__ import annotations

from collections.abc import Mapping
from operator import methodcaller
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core.devices import DeviceSpec
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import static_value
from thalweg.data._dataset import Dataset
from thalweg.data._elements import Layout
from thalweg.data._functions import count, trace, trace_scalar, trace_with_state
from thalweg.data.experimental._older import Function, Transformation


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Declares the number of elements. Iterating raises FailedPreconditionError if it proves wrong."""
    return lambda dataset: dataset._then("AssertCardinalityDataset", count(expected_cardinality))


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Adds zeros to a dataset of dicts until it is this long. The entry `mask_key` says which elements are real."""

    def padded(dataset: Dataset) -> Dataset:
        if not isinstance(dataset.element_spec, Mapping):
            raise ValueError(f"pad_to_cardinality takes elements that are dicts, not {dataset.element_spec!r}.")
        length = dataset.cardinality()
        fits = (length >= 0) & (length <= count(cardinality))
        problem = "pad_to_cardinality takes a dataset whose cardinality is known, and no more than the target"
        if (known := static_value(fits)) is not None and not known:
            raise ValueError(f"{problem} of {cardinality}, but it is {length}.")
        tf.Assert(fits, [f"{problem}, but it is", length])
        zeros = nest.map_structure(lambda spec: tf.zeros(spec.shape, spec.dtype), dataset.element_spec)
        padding = Dataset.from_tensors(zeros | {mask_key: False}).repeat(count(cardinality) - length)
        return dataset.map(lambda element: element | {mask_key: True}).concatenate(padding)

    return padded


class Reducer:
    """How to fold a group: from `init_func(key)`, by `reduce_func(state, element)`, to `finalize_func(state)`."""

    def __init__(self, init_func: Function, reduce_func: Function, finalize_func: Function) -> None:
        self._functions = init_func, reduce_func, finalize_func

    @property
    def init_func(self) -> Function:
        return self._functions[0]

    @property
    def reduce_func(self) -> Function:
        return self._functions[1]

    @property
    def finalize_func(self) -> Function:
        return self._functions[2]


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """One result for each int64 key that `key_func` gives, in the order of the keys."""

    def grouped(dataset: Dataset) -> Dataset:
        key = trace_scalar(key_func, dataset._layout, "key_func", dtypes.int64)
        first = trace(reducer.init_func, Layout(TensorSpec([], dtypes.int64)), "init_func")
        step, state = trace_with_state(reducer.reduce_func, first.layout, dataset._layout, "reduce_func", lambda x: x)
        last = trace(reducer.finalize_func, state, "finalize_func")
        functions = {"key_func": key, "init_func": first, "reduce_func": step, "finalize_func": last}
        graphs: dict[str, Any] = {role: traced.graph for role, traced in functions.items()}
        captured = [traced.captured for traced in functions.values()]
        return dataset._then("GroupByReducerDataset", *captured, layout=last.layout, **graphs)

    return grouped


def _check_device(name: Any) -> None:
    if (name if isinstance(name, DeviceSpec) else DeviceSpec.from_string(name)).device_type not in (None, "CPU"):
        raise tf.errors.UnimplementedError(None, None, f"Datasets can only be on the CPU, not on {name!r}.")


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """Leaves the elements where they are. Both devices must be the CPU."""
    _check_device(target_device)
    _check_device(source_device)
    return lambda dataset: dataset


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    """`Dataset.prefetch`. The device must be the CPU."""
    _check_device(device)
    return methodcaller("prefetch", buffer_size)
