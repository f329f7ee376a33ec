"""TensorFlow 1's kinds of summary. Each has an op that gives it serialised, and one that hands it to a writer."""

import collections
import itertools
import operator
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats.images import png
from thalweg._engine.formats.messages import Summary
from thalweg._engine.ops.audio import encode_wav
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.summaries import merged, tag_text, tensor_summary, write_summary, writer_op
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import QUIET

_PIXELS = {dtypes.uint8, dtypes.float16, dtypes.float32, dtypes.float64}
_RED = np.array([255, 0, 0, 255], np.uint8)
_BLANK = 1e-6  # an image with no larger value is not stretched


def _scalars(tags: Array, numbers: Array) -> Any:
    if tags.shape != numbers.shape:
        raise BadOperand(f"the tags have shape {list(tags.shape)}, but the values have shape {list(numbers.shape)}")
    pairs = zip(tags.flat, QUIET.copy().run(numbers.astype, np.float32).ravel().tolist())
    return Summary(value=[{"tag": tag_text(tag), "simple_value": number} for tag, number in pairs])


@cache
def _bucket_limits() -> Array:
    """Limits that grow by a tenth from 1e-12 to 1e20, on both sides of zero."""
    growing = itertools.accumulate(itertools.repeat(1.1), operator.mul, initial=1e-12)
    positive = np.array([*itertools.takewhile(lambda limit: limit < 1e20, growing), sys.float_info.max])
    return np.concatenate([-positive[::-1], [0], positive])


def _histogram(tag: Array, numbers: Array) -> Any:
    x, limits = numbers.astype(np.float64).ravel(), _bucket_limits()
    if not np.isfinite(x).all():
        raise BadOperand(f"the values for the histogram {tag_text(tag.item())!r} include {x[~np.isfinite(x)][0]}")
    counts = np.bincount(np.searchsorted(limits[:-1], x, "right"), minlength=len(limits))
    kept = (counts > 0) | np.append(counts[1:] > 0, True)  # a run of empty buckets becomes its last
    total, squares = QUIET.copy().run(lambda: [np.cumsum(terms)[-1:].sum() for terms in (x, x * x)])
    histogram = {
        "min": x.min(initial=limits[-1]),
        "max": x.max(initial=limits[0]),
        "num": x.size,
        "sum": total,
        "sum_squares": squares,
        "bucket_limit": limits[kept].tolist(),
        "bucket": counts[kept].tolist(),
    }
    return Summary(value=[{"tag": tag_text(tag.item()), "histo": histogram}])


def _numbered(tag: Array, kind: str, most: int, batch: Array, describe: Callable[[Array], dict[str, Any]]) -> Any:
    """A Summary of the first items of a batch. Their tags have numbers if there could be several."""
    if most < 1:
        raise BadOperand(f"the limit on the number of outputs must be at least 1, but is {most}")
    stem = f"{tag_text(tag.item())}/{kind}"
    items = enumerate(batch[:most])
    return Summary(value=[{"tag": f"{stem}/{i}" if most > 1 else stem, kind: describe(item)} for i, item in items])


def _stretched(image: Array, bad_color: Array) -> Array:
    """Bytes for an image of floats. Zero becomes black, or grey if any value is negative."""
    depth, finite = image.shape[-1], np.isfinite(image).all(-1, keepdims=True)
    if bad_color.ndim != 1 or bad_color.size < depth:
        raise BadOperand(f"bad_color must be a vector of at least {depth} bytes, but has shape {list(bad_color.shape)}")
    image = np.where(finite, image, 0)
    span, offset = (127, 128) if image.min() < 0 else (255, 0)
    largest = np.float32(abs(image).max())
    scale = image.dtype.type(0 if largest < _BLANK else span / largest)
    return np.where(finite, np.clip(image * scale + offset, 0, 255).astype(np.uint8), bad_color[:depth])


def _images(most: int, tag: Array, batch: Array, bad_color: Array) -> Any:
    if batch.ndim != 4 or batch.shape[3] not in (1, 3, 4) or 0 in batch.shape[1:]:
        raise BadOperand(f"images need shape [batch, height, width, 1, 3 or 4] and pixels, not {list(batch.shape)}")

    def describe(image: Array) -> dict[str, Any]:
        pixels = image if image.dtype == np.uint8 else QUIET.copy().run(_stretched, image, bad_color)
        sizes = dict(zip(("height", "width", "colorspace"), image.shape))
        return sizes | {"encoded_image_string": png.encode(pixels, -1)}

    return _numbered(tag, "image", most, batch, describe)


def _sounds(most: int, tag: Array, batch: Array, rate: Array) -> Any:
    if batch.ndim not in (2, 3):
        raise BadOperand(f"sounds need shape [batch, frames] or [batch, frames, channels], not {list(batch.shape)}")
    if not 0 < rate < 2**31:
        raise BadOperand(f"sample_rate must lie between 0 and 2**31, but is {rate}")

    def describe(sound: Array) -> dict[str, Any]:
        wav = QUIET.copy().run(encode_wav.meaning, sound, np.array(max(round(float(rate)), 1)))
        sizes = dict(zip(("length_frames", "num_channels"), sound.shape))
        return sizes | {"sample_rate": float(rate), "content_type": "audio/wav", "encoded_audio_string": wav.item()}

    return _numbered(tag, "audio", most, np.atleast_3d(batch), describe)


def _distinct(*serialised: Array) -> Any:
    summary = merged(*serialised)
    for tag, count in collections.Counter(value.tag for value in summary.value).items():
        if tag and count > 1:
            raise BadOperand(f"{count} of the summaries have the tag {tag!r}")
    return summary


def _summary_op(name: str, inputs: str, scalars: str = "", **options: Any) -> Any:
    options |= {"ranks": dict.fromkeys(scalars.split(), 0), "shape": of_rank(0), "work": no_work}
    return raw_op(f"{name}({inputs}) -> summary: string", differentiable=False, **options)


def _serialised(summarise: Callable[..., Any], *operands: Value) -> Value:
    return p.host_value(lambda *arrays: np.array(summarise(*arrays).SerializeToString(), object), operands, object, ())


@_summary_op("ScalarSummary", "tags: string, values: T", T=dtypes.REALS)
def scalars(tags: Value, values: Value) -> Value:
    return _serialised(_scalars, tags, values)


@_summary_op("HistogramSummary", "tag: string, values: T", "tag", T=dtypes.REALS)
def histogram(tag: Value, values: Value, *, T: DType = dtypes.float32) -> Value:
    return _serialised(_histogram, tag, values)


@_summary_op("ImageSummary", "tag: string, tensor: T", "tag", T=_PIXELS)
def images(
    tag: Value, tensor: Value, *, max_images: int = 3, T: DType = dtypes.float32, bad_color: Array = _RED
) -> Value:
    return _serialised(partial(_images, max_images, bad_color=bad_color.astype(np.uint8)), tag, tensor)


@_summary_op("AudioSummaryV2", "tag: string, tensor: float32, sample_rate: float32", "tag sample_rate")
def sounds(tag: Value, tensor: Value, sample_rate: Value, *, max_outputs: int = 3) -> Value:
    return _serialised(partial(_sounds, max_outputs), tag, tensor, sample_rate)


@_summary_op(
    "TensorSummaryV2", "tag: string, tensor: T, serialized_summary_metadata: string", "tag serialized_summary_metadata"
)
def any_tensor(tag: Value, tensor: Value, serialized_summary_metadata: Value, *, T: DType) -> Value:
    def summarise(*arrays: Array) -> Any:
        summary = tensor_summary(T, *arrays)
        summary.value[0].metadata.SetInParent()  # this op stores it even when it is empty
        return summary

    return _serialised(summarise, tag, tensor, serialized_summary_metadata)


@_summary_op("MergeSummary", "inputs: N * string")
def merge(inputs: list[Value]) -> Value:
    return _serialised(_distinct, *inputs)


@writer_op("WriteScalarSummary", "step: int64, tag: string, value: T", "step tag value", T=dtypes.REALS)
def write_scalar(writer: Value, step: Value, tag: Value, value: Value) -> None:
    write_summary(_scalars, writer, step, tag, value)


@writer_op("WriteHistogramSummary", "step: int64, tag: string, values: T", "step tag", T=dtypes.REALS | {dtypes.bool})
def write_histogram(writer: Value, step: Value, tag: Value, values: Value, *, T: DType = dtypes.float32) -> None:
    write_summary(_histogram, writer, step, tag, values)


@writer_op("WriteImageSummary", "step: int64, tag: string, tensor: T, bad_color: uint8", "step tag", T=_PIXELS)
def write_images(
    writer: Value,
    step: Value,
    tag: Value,
    tensor: Value,
    bad_color: Value,
    *,
    max_images: int = 3,
    T: DType = dtypes.float32,
) -> None:
    write_summary(partial(_images, max_images), writer, step, tag, tensor, bad_color)


@writer_op(
    "WriteAudioSummary", "step: int64, tag: string, tensor: float32, sample_rate: float32", "step tag sample_rate"
)
def write_sounds(
    writer: Value, step: Value, tag: Value, tensor: Value, sample_rate: Value, *, max_outputs: int = 3
) -> None:
    write_summary(partial(_sounds, max_outputs), writer, step, tag, tensor, sample_rate)
