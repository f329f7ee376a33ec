"""The op that gives tensors a gradient of the user's: for `tf.custom_gradient`, and for the ones that files store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.autodiff.backprop import filled
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import Selective, dispatch, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value

Backward = Callable[[Applied, list[Any], list[bool]], list[Any]]  # a selective gradient function


# `backward` reaches the forward pass's tensors through `kept`, so that they follow the op when its graph is replayed.
@raw_op(
    "CustomGradient(input: *T, kept: *Tkept) -> output: *T",
    shape=lambda input, kept, backward: [x.shape for x in input],
    work=no_work,
    private=True,
)
def CUSTOM_GRADIENT(input: list[Value], kept: list[Value], *, backward: Any) -> list[Value]:
    return input


@CUSTOM_GRADIENT.gradient
@Selective
def _(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
    return op.attrs["backward"](op, grads, wanted)


def with_gradient(results: Sequence[Tensor], kept: Sequence[Tensor], backward: Backward) -> Sequence[Tensor]:
    """Copies of the results, whose gradient is `backward` of an op that takes the results and then the kept tensors."""
    inputs, counts = [*results, *kept], (len(results), len(kept))
    attrs = CUSTOM_GRADIENT.signature.resolve([x._dtype for x in inputs], counts, {"backward": backward})
    return dispatch(BoundOp(CUSTOM_GRADIENT, attrs, counts), inputs)  # caching it would keep `backward` alive


class SavedGradient(NamedTuple):
    """The gradient of one IdentityN node in a file."""

    kept: tuple[str, ...]  # the tensors of the node's function that it uses, as `node:index`
    function: Callable[[Sequence[Tensor], Sequence[Tensor]], Sequence[Tensor | None]]  # of gradients and kept tensors

    def backward(self, op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
        """The gradients at the node's inputs."""
        return list(self.function(filled(op, grads), op.inputs[len(grads) :]))
