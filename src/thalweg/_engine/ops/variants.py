"""Variant values: scalars that box a Python object, such as a list. While lowering, the box is a constant.

The object has `adapted()`, which gives it made of nodes if a graph is being built and of arrays otherwise. To serve as
a gradient, it has `zeros_like()` and `plus(other)`.
"""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import Unsupported
from thalweg._engine.base.sizes import NotStatic
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building


def leave_shapes_to_rule() -> None:
    """For a meaning that can't run on shapes alone."""
    if (graph := building()) is not None and graph.abstract:
        raise NotStatic


def boxed(item: Any) -> Value:
    """The variant scalar that holds an object."""
    box = np.empty((), object)
    box[()] = item
    return box if building() is None else p.constant(box)


def unboxed(value: Value) -> Any:
    """The object in a variant scalar, ready for use here."""
    if building() is not None:
        leave_shapes_to_rule()
    box = value if type(value) is np.ndarray else p.to_array(value)
    if box.ndim or not hasattr(item := box.item(), "adapted"):
        raise Unsupported("the variant must be a scalar that holds a list")
    return item.adapted()
