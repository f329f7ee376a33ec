"""The shapes of images, and checks that are made as soon as their operands are known."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value


def known(x: Any) -> Any:
    """A scalar as a Python number if its value is known now, and otherwise as a tensor."""
    if isinstance(x, int | float):
        return x
    value = static_value(x := convert_to_tensor(x))
    return x if value is None or value.ndim else value.item()


def require(condition: Any, message: str) -> None:
    """Raises ValueError now, or for a tensor, InvalidArgumentError when it is computed."""
    if isinstance(condition, Tensor):
        raw.Assert(condition, [message])
    elif not condition:
        raise ValueError(message)


def length(x: Tensor, axis: int) -> Any:
    """The size of an axis, as an int if it is static."""
    size = None if x.shape.rank is None else x.shape[axis]
    return raw.Shape(x)[axis] if size is None else size


def as_images(images: Any, batched: bool = True) -> Tensor:
    """A tensor whose last three axes are an image. Unless `batched`, at most one axis may come before them."""
    x = convert_to_tensor(images)
    if (rank := x.shape.rank) is not None and (rank < 3 or (rank > 4 and not batched)):
        raise ValueError(f"Images have a rank of 3 or {'more' if batched else 4}, but these have shape {x.shape}.")
    return x


def ranked(images: Any) -> Tensor:
    """An image or a batch. A tensor of unknown rank, as `decode_image` gives, is taken to be one image."""
    x = as_images(images, batched=False)
    return raw.EnsureShape(x, shape=[None] * 3) if x.shape.rank is None else x


def on_batch(function: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Applies a function of one batch to images with any number of leading axes."""
    if images.shape.rank == 4:
        return function(images)
    if images.shape.rank == 3:
        return raw.Squeeze(function(raw.ExpandDims(images, 0)), squeeze_dims=[0])
    shape = raw.Shape(images)
    result = function(raw.Reshape(images, raw.ConcatV2([[raw.Prod(shape[:-3], 0)], shape[-3:]], 0)))
    return raw.Reshape(result, raw.ConcatV2([shape[:-3], raw.Shape(result)[1:]], 0))
