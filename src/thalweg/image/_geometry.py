"""Moving pixels without changing them: flips, turns, crops and padding. Each takes an image or a batch."""

from typing import Any

import thalweg
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.image._checks import as_images, known, length, ranked, require


def flip_left_right(image: Any) -> Tensor:
    """Reverses the columns."""
    return raw.ReverseV2(as_images(image, batched=False), [-2])


def flip_up_down(image: Any) -> Tensor:
    """Reverses the rows."""
    return raw.ReverseV2(as_images(image, batched=False), [-3])


def transpose(image: Any, name: str | None = None) -> Tensor:
    """Swaps rows and columns."""
    x = ranked(image)
    return raw.Transpose(x, [1, 0, 2] if x.shape.rank == 3 else [0, 2, 1, 3], name=name)


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """Turns anticlockwise by `k` right angles."""
    x, turns = ranked(image), known(k) % 4
    ways = [
        lambda: x,
        lambda: transpose(flip_left_right(x), name),
        lambda: raw.ReverseV2(x, [-3, -2], name=name),
        lambda: transpose(flip_up_down(x), name),
    ]
    return thalweg.switch_case(_int32(turns), ways) if isinstance(turns, Tensor) else ways[turns]()


def _int32(x: Any) -> Any:
    return raw.Cast(x, DstT=dtypes.int32) if isinstance(x, Tensor) else x


def _integers(*values: Any) -> list[Any]:
    return [_int32(known(value)) for value in values]


def _sized(x: Tensor, height: Any, width: Any) -> Tensor:
    """Declares the sizes that are known, though the offsets weren't."""
    x.set_shape([*x.shape[:-3], *(None if isinstance(size, Tensor) else size for size in (height, width)), None])
    return x


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The rectangle of the target size whose top left corner is at the offsets."""
    x = ranked(image)
    top, left, height, width = _integers(offset_height, offset_width, target_height, target_width)
    require((top >= 0) & (left >= 0), "The offsets can't be negative.")
    require((height > 0) & (width > 0), "The target height and width must be positive.")
    require((top + height <= length(x, -3)) & (left + width <= length(x, -2)), "The box must lie inside the image.")
    rank = len(x.shape)
    return _sized(raw.Slice(x, [0, top, left, 0][-rank:], [-1, height, width, -1][-rank:]), height, width)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offsets."""
    x = ranked(image)
    top, left, height, width = _integers(offset_height, offset_width, target_height, target_width)
    bottom, right = height - top - length(x, -3), width - left - length(x, -2)
    require((top >= 0) & (left >= 0), "The offsets can't be negative.")
    require((bottom >= 0) & (right >= 0), "The image must fit in the target size at these offsets.")
    return _sized(raw.Pad(x, [[0, 0], [top, bottom], [left, right], [0, 0]][-len(x.shape) :]), height, width)


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle of the image: this fraction of its height and of its width."""
    x, fraction = ranked(image), known(central_fraction)
    require((fraction > 0) & (fraction <= 1), "central_fraction must lie in (0, 1].")

    def margin(size: Any) -> Any:
        if not isinstance(size, Tensor) and not isinstance(fraction, Tensor):
            return int((size - size * fraction) / 2)
        size, share = (raw.Cast(n, DstT=dtypes.float64) if isinstance(n, Tensor) else n for n in (size, fraction))
        return _int32((size - size * share) / 2)

    height, width = length(x, -3), length(x, -2)
    top, left = margin(height), margin(width)
    return crop_to_bounding_box(x, top, left, height - 2 * top, width - 2 * left)


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Brings each side to its target by cutting or adding zeros, evenly at both ends."""
    x, targets = ranked(image), _integers(target_height, target_width)
    olds = length(x, -3), length(x, -2)
    kept = [
        raw.Minimum(*pair) if any(isinstance(n, Tensor) for n in pair) else min(pair) for pair in zip(olds, targets)
    ]
    x = crop_to_bounding_box(x, *((old - size) // 2 for old, size in zip(olds, kept)), *kept)
    return pad_to_bounding_box(x, *((new - size) // 2 for new, size in zip(targets, kept)), *targets)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    """Each window of a batch, flattened into the last axis. The lists are [1, down, across, 1]."""
    return raw.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """A window of one size from each image. What lies outside is "uniform", "gaussian" or "zero" noise.

    The offsets count from the image's middle if `centered`, and are shares of its size if `normalized`. With both, they
    place the window's middle; otherwise, its top left corner.
    """
    return raw.ExtractGlimpseV2(
        input, size, offsets, centered=centered, normalized=normalized, uniform_noise=False, noise=noise, name=name
    )
