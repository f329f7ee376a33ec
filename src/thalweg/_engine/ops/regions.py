"""Rectangles of images: drawing them, cutting them out, and choosing them at random."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, settings, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.streams import from_stream, get_key_counter, new_stream
from thalweg._engine.primitives import Value
from thalweg._engine.routines.images import outline_boxes

_FAR = 2**40  # outside any image, and safe to convert to an integer
_DRAWING: dict[str, Any] = {
    "T": {dtypes.float16, dtypes.float32},
    "ranks": {"images": 4, "boxes": 3},
    "work": no_work,
    "differentiable": False,
}
# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves of full strength.
_PALETTE = np.array([
    [2, 2, 0, 2], [0, 0, 2, 2], [2, 0, 0, 2], [0, 2, 0, 2], [1, 0, 1, 2],
    [1, 1, 0, 2], [1, 0, 0, 2], [0, 0, 1, 2], [0, 2, 2, 2], [2, 0, 2, 2],
]) / 2  # fmt: skip


def _whole_pixels(positions: Array) -> Array:
    return np.fmax(np.minimum(positions, _FAR), -_FAR).astype(np.int64)


def _outlined(images: Array, boxes: Array, colours: Array) -> list[Array]:
    batch, height, width, channels = images.shape
    if not colours.size:
        colours = _PALETTE if channels > 1 else np.ones((1, 1))
    if colours.ndim != 2 or colours.shape[1] < channels:
        raise BadOperand(f"colors must be a matrix of {channels} or more columns, but has shape {list(colours.shape)}")
    result, bits = np.array(images, order="C"), f"u{images.itemsize}"
    corners = _whole_pixels(boxes * np.array([height - 1, width - 1] * 2, np.float32))
    cycles = boxes.shape[1] * (height + width) * channels
    outline_boxes(result.view(bits), corners, colours.astype(images.dtype).view(bits), items=batch, cycles=cycles)
    return [result]


@raw_op("DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32) -> output: T", **_DRAWING)
def draw_boxes_v2(images: Value, boxes: Value, colors: Value) -> Value:
    sizes.merge(boxes.shape[::2], (images.shape[0], 4), "the first and last sizes of boxes and [images, 4]")
    if sizes.is_known(images.shape[3:]) and images.shape[3] not in (1, 3, 4):
        raise BadOperand(f"the images must have 1, 3 or 4 channels, but have {images.shape[3]}")
    return p.host_call(_outlined, [images, boxes, colors], [(images.dtype, images.shape)])[0]


@raw_op("DrawBoundingBoxes(images: T, boxes: float32) -> output: T", **_DRAWING)
def draw_boxes(images: Value, boxes: Value) -> Value:
    return draw_boxes_v2.meaning(images, boxes, p.constant([], np.float32))


_Noise = Literal["", "uniform", "gaussian", "zero"]
_GLIMPSE_INPUTS = "(input: float32, size: int32, offsets: float32) -> glimpse: float32"
_GLIMPSE: dict[str, Any] = {"ranks": {"input": 4, "size": 1, "offsets": 2}, "work": no_work, "differentiable": False}


def _noise(kind: str, image: Array, shape: tuple[int, ...]) -> Array | int:
    """Filling that looks like the image: within its range, or with each channel's mean and spread."""
    if kind == "zero" or not image.size:
        return 0
    if settings.PROCESS.require_seeds:
        raise BadOperand('op determinism is enabled, but this noise has no seed. Use noise="zero"')
    random = np.random.default_rng()
    if kind == "uniform":
        return image.min() + random.random(shape, np.float32) * np.ptp(image)
    normal = image.mean((0, 1)) + random.standard_normal(shape, np.float32) * image.std((0, 1))
    return normal.clip(image.min((0, 1)), image.max((0, 1)))


def _cut(noise: str, images: Array, size: Array, corners: Array) -> list[Array]:
    (height, width), result = size.tolist(), np.empty((len(images), *size, images.shape[3]), np.float32)
    for image, glimpse, (top, left) in zip(images, result, _whole_pixels(corners).tolist()):
        part = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        if part.shape != glimpse.shape:
            glimpse[...] = _noise(noise, image, glimpse.shape)
        glimpse[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return [result]


def _glimpse_op(name: str, first_version: bool) -> None:
    @raw_op(name + _GLIMPSE_INPUTS, **_GLIMPSE)
    def extract_glimpse(
        input: Value,
        size: Value,
        offsets: Value,
        *,
        centered: bool = True,
        normalized: bool = True,
        uniform_noise: bool = True,
        noise: _Noise = "uniform",
    ) -> Value:
        if uniform_noise and noise not in ("", "uniform"):
            raise BadOperand(f"uniform_noise is true, but noise is {noise!r}")
        sizes.merge(size.shape, (2,), "the shape of size and that of a height and width")
        batch, _ = sizes.merge(offsets.shape, (input.shape[0], 2), "the shape of offsets and [images, 2]")
        shape = p.checked_shape((batch, *p.to_sizes(p.reshape(size, (2,))), input.shape[3]))
        extent = p.cast(p.from_sizes(input.shape[1:3], np.dtype(np.int64)), np.float32)
        corners = offsets * extent if normalized else offsets
        if centered:
            corners = (corners / 2 if first_version or normalized else corners) + extent / 2
        if first_version or (centered and normalized):  # the offsets are those of the glimpses' middles
            corners = corners - p.cast(size, np.float32) / 2
        cut = partial(_cut, noise or ("uniform" if uniform_noise else "gaussian"))
        return p.host_call(cut, [input, size, corners], [(input.dtype, shape)])[0]


_glimpse_op("ExtractGlimpse", first_version=True)
_glimpse_op("ExtractGlimpseV2", first_version=False)

_Range = tuple[float, ...]
_BLOCKS_AT_ONCE = 32
_SAMPLING: dict[str, Any] = {
    "T": {dtypes.uint8, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64},
    "ranks": {"image_size": 1, "bounding_boxes": 3, "min_object_covered": 0, "seed": 1},
    "work": no_work,
    "differentiable": False,
}
_SAMPLED = "begin: T, size: T, bboxes: float32"


def _words(source: Array) -> Iterator[int]:
    """A Philox stream's 32-bit words, one by one."""
    for first in itertools.count(0, _BLOCKS_AT_ONCE):
        yield from philox.words(philox.skipped(source, first), 4 * _BLOCKS_AT_ONCE).tolist()


class _Sampler(NamedTuple):
    """Proposes crops until one covers enough of a box. It spends random words as TensorFlow does, so seeds agree."""

    aspect_ratios: _Range
    areas: _Range
    attempts: int
    default_to_image: bool

    def __call__(self, source: Callable[..., Array], *operands: Value) -> list[Value]:
        """`source` gives the Philox key and counter, from the operands after the image's size, boxes and coverage."""
        image_size, boxes, *_ = operands
        if len(self.aspect_ratios) != 2 or not all(0 < ratio < math.inf for ratio in self.aspect_ratios):
            raise BadOperand(f"aspect_ratio_range must be two positive numbers, but is {list(self.aspect_ratios)}")
        if len(self.areas) != 2 or not all(0 < area <= 1 for area in self.areas):
            raise BadOperand(f"area_range must be two numbers in (0, 1], but is {list(self.areas)}")
        if self.attempts <= 0:
            raise BadOperand(f"max_attempts must be positive, but is {self.attempts}")
        sizes.merge(image_size.shape, (3,), "the shape of image_size and that of a height, width and channels")
        sizes.merge(boxes.shape[2:], (4,), "the last axis of bounding_boxes and a box's four sides")
        results = [(image_size.dtype, (3,)), (image_size.dtype, (3,)), (boxes.dtype, (1, 1, 4))]
        return p.host_call(lambda *x: self._sample(_words(source(*x[3:])), *x[:3]), operands, results)

    def _sample(self, words: Iterator[int], image_size: Array, boxes: Array, coverage: Array) -> list[Array]:
        height, width, _ = image_size.tolist()
        if not (0 < height < 2**31 and 0 < width < 2**31):
            raise BadOperand(f"the height and width must be positive int32s, but are {height} and {width}")
        if not coverage >= 0:
            raise BadOperand(f"min_object_covered can't be negative, but is {coverage}")
        if not ((boxes >= 0) & (boxes <= 1)).all():
            raise BadOperand("the sides of the bounding boxes must lie in [0, 1]")
        if not (boxes.size or self.default_to_image):
            raise BadOperand("there are no bounding boxes, and use_image_if_no_bounding_boxes is false")
        extent = np.array([height, width] * 2, np.float32)
        objects = (boxes.reshape(-1, 4) * extent if boxes.size else extent[None] * [0, 0, 1, 1]).astype(np.int64)
        low, high = objects[:, :2], objects[:, 2:]
        areas = (high - low).prod(1).astype(np.float32)
        for crop in filter(None, (self._propose(words, height, width) for _ in range(self.attempts))):
            shared = np.maximum(np.minimum(high, crop[2:]) - np.maximum(low, crop[:2]), 0).prod(1)
            if ((areas >= 1) & (shared.astype(np.float32) / np.maximum(areas, 1) >= coverage)).any():
                break
        else:
            crop = 0, 0, height, width
        top, left, bottom, right = crop
        begin, size = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(image_size.dtype)
        return [begin, size, np.array([[crop]], np.float32) / extent]

    def _propose(self, words: Iterator[int], height: int, width: int) -> tuple[int, int, int, int] | None:
        narrowest, widest = map(np.float32, self.aspect_ratios)
        aspect = np.float32(next(words) % 2**23 / 2**23) * (widest - narrowest) + narrowest
        least, most = (np.float32(area) * width * height for area in self.areas)
        if least > most:
            return None
        rows, tallest = round(np.sqrt(least / aspect)), round(np.sqrt(most / aspect))
        if round(tallest * aspect) > width:
            tallest = int((width + 0.5 - 1e-7) / float(aspect))
            tallest -= round(tallest * aspect) > width
        tallest = min(tallest, height)
        rows = rows + next(words) % (tallest - rows + 1) if rows < tallest else tallest
        # Rounding may have taken the area just out of its range.
        rows += int(rows * round(rows * aspect) < least)
        rows -= int(rows * round(rows * aspect) > most)
        columns = round(rows * aspect)
        if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
            return None
        top, left = (next(words) % room if room else 0 for room in (height - rows, width - columns))
        return top, left, top + rows, left + columns


@raw_op(
    f"SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, min_object_covered: float32) -> {_SAMPLED}",
    state=new_stream,
    **_SAMPLING,
)
def sample_box_v2(
    *operands: Value,
    seed: int = 0,
    seed2: int = 0,
    aspect_ratio_range: _Range = (0.75, 1.33),
    area_range: _Range = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    state: p.Storage,
) -> list[Value]:
    sampler = _Sampler(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return sampler(partial(from_stream(state), max_attempts), *operands)


@raw_op(
    f"SampleDistortedBoundingBox(image_size: T, bounding_boxes: float32) -> {_SAMPLED}", state=new_stream, **_SAMPLING
)
def sample_box(
    *operands: Value,
    seed: int = 0,
    seed2: int = 0,
    min_object_covered: float = 0.1,
    aspect_ratio_range: _Range = (0.75, 1.33),
    area_range: _Range = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    state: p.Storage,
) -> list[Value]:
    sampler = _Sampler(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return sampler(partial(from_stream(state), max_attempts), *operands, p.constant(min_object_covered, np.float32))


@raw_op(
    "StatelessSampleDistortedBoundingBox(image_size: T, bounding_boxes: float32, min_object_covered: float32,"
    f" seed: Tseed) -> {_SAMPLED}",
    Tseed=dtypes.INDICES,
    **_SAMPLING,
)
def stateless_sample_box(
    *operands: Value,
    aspect_ratio_range: _Range = (0.75, 1.33),
    area_range: _Range = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> list[Value]:
    sampler = _Sampler(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return sampler(lambda *parts: np.concatenate(parts), *operands[:3], *get_key_counter.meaning(operands[3]))
