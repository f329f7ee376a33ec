"""Optionals: variants that hold some tensors, or nothing. They are compiled, through branches and loops too.

Iterators give them, and TensorFlow's If hands a branch's intermediate values to its gradient in them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.variants import boxed, leave_shapes_to_rule, unboxed
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import Node, building

_EMPTY = "the optional has no value"
_FLAGS = {flag: np.array(flag) for flag in (False, True)}


def _is_boxed(part: Value) -> bool:
    """Whether it is a list or the like, whose nodes only show once it is opened."""
    if part.dtype != object or part.ndim or not p.is_constant(part):
        return False
    return hasattr(p.to_array(part).item(), "__tf_flatten__")


class Maybe:
    """A bool scalar, and the tensors. Those mean nothing if it is false, and are None if it can't be true."""

    __slots__ = ("parts", "present")

    def __init__(self, present: Value, parts: Sequence[Value] | None) -> None:
        self.present, self.parts = present, parts

    @staticmethod
    def of(parts: Sequence[Value] | None) -> Maybe:
        return Maybe(_FLAGS[parts is not None], parts)

    def adapted(self) -> Maybe:
        if building() is None:
            return self
        present, *parts = [x if type(x) is Node else p.constant(x) for x in (self.present, *(self.parts or ()))]
        return Maybe(present, self.parts and parts)

    def zeros_like(self) -> Maybe:
        parts = [
            boxed(unboxed(x).zeros_like()) if x.dtype == object else p.full(x.shape, 0, x.dtype)
            for x in self.parts or ()
        ]
        return Maybe(self.present, self.parts and parts)

    def plus(self, other: Maybe) -> Maybe:
        if self.parts is None or other.parts is None:
            return other if self.parts is None else self
        pairs = zip(self.parts, other.parts, strict=True)
        sums = [boxed(unboxed(x).plus(unboxed(y))) if x.dtype == object else x + y for x, y in pairs]
        return Maybe(self.present | other.present, sums)

    def __tf_flatten__(self) -> tuple[Any, tuple[Any, ...]]:
        known = bool(p.to_array(self.present)) if p.is_constant(self.present) else None
        if known is False or self.parts is None:
            return False, ()
        parts = [p.to_array(x).item() if _is_boxed(x) else x for x in self.parts]
        return known, (*parts,) if known else (*parts, self.present)

    @classmethod
    def __tf_unflatten__(cls, known: bool | None, components: tuple[Any, ...]) -> Maybe:
        parts = [boxed(x) if hasattr(x, "__tf_flatten__") else x for x in components]
        return cls(parts.pop(), parts) if known is None else cls.of(parts if known else None)


def _maybe_in(value: Value) -> Maybe:
    if type(maybe := unboxed(value)) is not Maybe:
        raise BadOperand("the variant must hold an optional")
    return maybe


_SCALAR: dict[str, Any] = {"shape": of_rank(0), "work": no_work}


@raw_op("OptionalFromValue(components: *Toutput_types) -> optional: variant", **_SCALAR)
def from_value(components: list[Value]) -> Value:
    leave_shapes_to_rule()
    return boxed(Maybe.of(components))


@from_value.gradient
def _(op: Applied, grad: Tensor) -> list[Tensor]:
    types, shapes = [x.dtype for x in op.inputs], [x.shape for x in op.inputs]
    return raw.OptionalGetValue(grad, output_types=types, output_shapes=shapes)


@raw_op("OptionalNone() -> optional: variant", **_SCALAR)
def none() -> Value:
    leave_shapes_to_rule()
    return boxed(Maybe.of(None))


@raw_op("OptionalHasValue(optional: variant) -> has_value: bool", differentiable=False, **_SCALAR)
def has_value(optional: Value) -> Value:
    return _maybe_in(optional).present


@raw_op(
    "OptionalGetValue(optional: variant) -> components: *output_types",
    shape=lambda optional, output_types, output_shapes: output_shapes,
    work=no_work,
)
def get_value(
    optional: Value, *, output_types: tuple[DType, ...], output_shapes: tuple[TensorShape, ...]
) -> Sequence[Value]:
    if (maybe := _maybe_in(optional)).parts is None:
        raise BadOperand(_EMPTY)
    p.check(maybe.present, _EMPTY)
    if [x.dtype for x in maybe.parts] != [dtype.numpy for dtype in output_types]:
        raise BadOperand(f"the optional holds ({', '.join(x.dtype.name for x in maybe.parts)}), unlike output_types")
    return maybe.parts


@get_value.gradient
def _(op: Applied, *grads: Tensor) -> Tensor:
    return raw.OptionalFromValue(list(grads))
