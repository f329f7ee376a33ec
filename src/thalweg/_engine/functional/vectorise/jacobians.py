"""Jacobians: one backward pass for each element of the target, batched."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.autodiff.batching import Value
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.vectorise.mapping import looped, run_batched, trace_nest

Pullback = Callable[[Tensor], Any]  # from the gradient at the target to those at the sources


def _reshaped(x: Tensor, *parts: Tensor, known: TensorShape) -> Tensor:
    result = raw.Reshape(x, raw.ConcatV2(parts, 0))
    result.set_shape(known)
    return result


def _rows(pull_back: Pullback, target: Tensor, start: int, at_once: int | None, vectorised: bool) -> Any:
    """The gradients of the target's elements, laid out like its axes from `start` on. It is summed over the others."""
    if at_once is not None and at_once < 1:
        raise ValueError(f"parallel_iterations must be positive, but is {at_once}.")
    shape, known = raw.Shape(target)[start:], target.shape[start:]
    count: Any = known.num_elements() if known.is_fully_defined() else raw.Prod(shape, 0)

    def row(position: Tensor) -> Any:
        chosen = raw.Cast(raw.Equal(raw.Range(0, count, 1), position), DstT=target.dtype)
        return pull_back(raw.Reshape(chosen, shape))

    positions = Value(raw.Range(0, count, 1), True)
    body, pack = trace_nest(row, [positions])

    if not vectorised:
        found = [y.tensor for y in looped(lambda one: lowering.replay(body, one), count, [positions], body.outputs)]
    elif at_once is None or (isinstance(count, int) and count <= at_once):
        found = run_batched(body, count, [positions])
    else:  # positions past the end choose no element, and their rows are dropped
        turns = (count + at_once - 1) // at_once
        chunks = [Value(raw.Reshape(raw.Range(0, turns * at_once, 1), [turns, at_once]), True)]
        like, _ = trace_nest(lambda chunk: run_batched(body, at_once, [Value(chunk, True)]), chunks)
        found = [
            raw.Reshape(y.tensor, raw.ConcatV2([[turns * at_once], raw.Shape(y.tensor)[2:]], 0))[:count]
            for y in looped(lambda chunk: lowering.replay(like, chunk), turns, chunks, like.outputs)
        ]
    pairs = zip(found, body.outputs)
    return pack([_reshaped(y, shape, raw.Shape(y)[1:], known=known.concatenate(one.shape)) for y, one in pairs])


def jacobian(pull_back: Pullback, target: Any, at_once: int | None, vectorised: bool) -> Any:
    """For each source, the derivatives of each of the target's elements."""
    return _rows(pull_back, convert_to_tensor(target), 0, at_once, vectorised)


def batch_jacobian(pull_back: Pullback, target: Any, source: Any, at_once: int | None, vectorised: bool) -> Any:
    """The derivatives of each `target[i]` with respect to `source[i]`."""
    target, shapes = convert_to_tensor(target), (target.shape, source.shape)
    if any(shape.rank in (0, 1) for shape in shapes) or not shapes[0][:1].is_compatible_with(shapes[1][:1]):
        raise ValueError(
            "The target and the source need ranks of 2 or more and equal first sizes, "
            f"but have shapes {shapes[0]} and {shapes[1]}."
        )

    def checked(gradient: Tensor) -> Any:
        found = pull_back(gradient)
        if found is None:
            return raw.ZerosLike(source)
        return raw.Reshape(found, raw.ConcatV2([raw.Shape(target)[:1], raw.Shape(source)[1:]], 0))

    rows = _rows(checked, target, 1, at_once, vectorised)
    batch_axis, axes = raw.Rank(target) - 1, raw.Range(0, raw.Rank(rows), 1)
    result = raw.Transpose(rows, raw.ConcatV2([[batch_axis], axes[:batch_axis], axes[batch_axis + 1 :]], 0))
    result.set_shape(shapes[0].concatenate(shapes[1][1:]))
    return result
