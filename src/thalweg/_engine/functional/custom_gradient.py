"""Gradients that a file stores as functions, for `tf.custom_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import Signature
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.primitives import Value


class SavedGradient(NamedTuple):
    """The gradient of one IdentityN node."""

    kept: tuple[str, ...]  # the tensors of the node's function that it uses, as `node:index`
    backward: Callable[[Sequence[Tensor], Sequence[Tensor]], Sequence[Tensor | None]]  # of gradients and kept tensors


def _identity(input: list[Value], kept: list[Value], *, backward: Any) -> list[Value]:
    return input


# The kept tensors are inputs so that they follow the op when its graph is replayed. TensorFlow has no such op, so it
# stays out of the registry.
CUSTOM_GRADIENT = RawOp(
    Signature("CustomGradient(input: *T, kept: *Tkept) -> output: *T", _identity, {}, {}),
    _identity,
    ranks={},
    shape=lambda input, kept, backward: [x.shape for x in input],
    work=lambda input, kept, backward: 0,
    state=None,
)


@CUSTOM_GRADIENT.gradient
def _(op: Applied, *grads: Tensor) -> list[Tensor | None]:
    return list(op.attrs["backward"](grads, op.inputs[len(grads) :]))
