"""Random changes to images. A `stateless_` function is decided entirely by `seed`, a pair of integers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from thalweg import random
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import shape_held_by
from thalweg.image import _pixels
from thalweg.image._checks import as_images, known, require
from thalweg.random._seeds import op_seeds

_Uniform = Callable[..., Tensor]  # `tf.random.uniform` or its stateless twin, with the seed filled in


def _stateful(seed: int | None) -> _Uniform:
    return partial(random.uniform, seed=seed)


def _stateless(seed: Any) -> _Uniform:
    return partial(random.stateless_uniform, seed=seed)


def _delta(uniform: _Uniform, max_delta: Any, limit: float | None = None) -> Tensor:
    require(known(max_delta) >= 0, "max_delta can't be negative.")
    require(limit is None or known(max_delta) <= limit, f"max_delta can't be over {limit}.")
    return uniform([], minval=-max_delta, maxval=max_delta)


def _factor(uniform: _Uniform, lower: Any, upper: Any) -> Tensor:
    require((known(lower) >= 0) & (known(lower) < known(upper)), "The bounds must satisfy 0 <= lower < upper.")
    return uniform([], minval=lower, maxval=upper)


def _quality(uniform: _Uniform, lowest: Any, highest: Any) -> Tensor:
    lowest, highest = known(lowest), known(highest)
    require((lowest >= 0) & (lowest < highest) & (highest <= 100), "The qualities must satisfy 0 <= min < max <= 100.")
    return uniform([], minval=lowest, maxval=highest, dtype=dtypes.int32)


def _flip(uniform: _Uniform, image: Any, axis: int) -> Tensor:
    x = as_images(image, batched=False)
    batch = raw.Shape(x)[:-3]
    draws = uniform(batch)
    # So that seeds agree with TensorFlow, low draws flip a single image, and high ones those of a batch.
    flips = draws < 0.5 if x.shape.rank == 3 else raw.SelectV2(raw.Size(batch) > 0, draws > 0.5, draws < 0.5)
    flipped = raw.SelectV2(flips[..., None, None, None], raw.ReverseV2(x, [axis]), x)
    flipped.set_shape(x.shape)
    return flipped


def _crop(uniform: _Uniform, value: Any, size: Any, name: str | None) -> Tensor:
    x, size = convert_to_tensor(value), convert_to_tensor(size, dtypes.int32)
    room = raw.Shape(x) - size
    raw.Assert(raw.All(room >= 0, 0), ["The crop is larger than the tensor. Its size is", size], summarize=8)
    start = uniform(raw.Shape(room), maxval=dtypes.int32.max, dtype=dtypes.int32) % (room + 1)
    cropped = raw.Slice(x, start, size, name=name)
    cropped.set_shape(shape_held_by(size))
    return cropped


def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by a delta in [-max_delta, max_delta)."""
    return _pixels.adjust_brightness(image, _delta(_stateful(seed), max_delta))


def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_brightness`, decided by the seed."""
    return _pixels.adjust_brightness(image, _delta(_stateless(seed), max_delta))


def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_hue` by a delta in [-max_delta, max_delta), of at most half a turn."""
    return _pixels.adjust_hue(image, _delta(_stateful(seed), max_delta, limit=0.5))


def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_hue`, decided by the seed."""
    return _pixels.adjust_hue(image, _delta(_stateless(seed), max_delta, limit=0.5))


def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a factor in [lower, upper)."""
    return _pixels.adjust_contrast(image, _factor(_stateful(seed), lower, upper))


def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    """`random_contrast`, decided by the seed."""
    return _pixels.adjust_contrast(image, _factor(_stateless(seed), lower, upper))


def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a factor in [lower, upper)."""
    return _pixels.adjust_saturation(image, _factor(_stateful(seed), lower, upper))


def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`random_saturation`, decided by the seed."""
    return _pixels.adjust_saturation(image, _factor(_stateless(seed), lower, upper))


def random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None) -> Tensor:
    """`adjust_jpeg_quality` to a quality from the minimum up to, but not including, the maximum."""
    return _pixels.adjust_jpeg_quality(image, _quality(_stateful(seed), min_jpeg_quality, max_jpeg_quality))


def stateless_random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any) -> Tensor:
    """`random_jpeg_quality`, decided by the seed."""
    return _pixels.adjust_jpeg_quality(image, _quality(_stateless(seed), min_jpeg_quality, max_jpeg_quality))


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Reverses each image's columns, with a chance of one in two."""
    return _flip(_stateful(seed), image, -2)


def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    """`random_flip_left_right`, decided by the seed."""
    return _flip(_stateless(seed), image, -2)


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Reverses each image's rows, with a chance of one in two."""
    return _flip(_stateful(seed), image, -3)


def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    """`random_flip_up_down`, decided by the seed."""
    return _flip(_stateless(seed), image, -3)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A block of this size, from anywhere in a tensor of any rank."""
    return _crop(_stateful(seed), value, size, name)


def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    """`random_crop`, decided by the seed."""
    return _crop(_stateless(seed), value, size, name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of one of the boxes, or else the whole image.

    It comes as `begin` and `size` for `tf.slice`, and as a box for `draw_bounding_boxes`. By default, its width is 0.75
    to 1.33 of its height, its area is 0.05 to 1 of the image's, and 100 are tried.
    """
    return raw.SampleDistortedBoundingBoxV2(
        image_size,
        bounding_boxes,
        min_object_covered,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
        **(op_seeds(seed) if seed else {}),
    )


def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """`sample_distorted_bounding_box`, decided by the seed."""
    return raw.StatelessSampleDistortedBoundingBox(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
    )
