"""`tf.__operators__`: the names under which Keras 2's files store the operators that no public function equals."""

from typing import Any

import thalweg as tf


def add(x: Any, y: Any, name: str | None = None) -> Any:
    return tf.add(x, y, name)


def eq(self: Any, other: Any) -> Any:
    return self == other


def ne(self: Any, other: Any) -> Any:
    return self != other


def getitem(tensor: Any, slice_spec: Any, var: None = None) -> Any:
    return tensor[tuple(slice_spec) if isinstance(slice_spec, list) else slice_spec]  # JSON has no tuples


def ragged_getitem(rt_input: Any, key: Any) -> Any:
    return getitem(rt_input, key)
