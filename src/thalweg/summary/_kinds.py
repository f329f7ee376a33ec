"""The summaries that TensorBoard's dashboards show, each as the tensor that its plug-in expects.

All give a bool scalar that says whether anything was written. `description` is Markdown.
"""

from functools import partial
from typing import Any

import thalweg as tf
from thalweg._engine.core.tensor import Tensor
from thalweg.summary._direct import write_scalar_directly
from thalweg.summary._recording import write_for_plugin

_BUCKETS = 30
_WAV = b"\x10\x0b"  # a serialised AudioPluginData: its field 2, the encoding, is 11


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Writes a real scalar, as float32."""
    if (written := write_scalar_directly(name, data, step, description)) is not None:
        return written
    tf.debugging.assert_scalar(data)
    return write_for_plugin("scalars", name, lambda: tf.cast(data, tf.float32), step, description)


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> Tensor:
    """Writes a string tensor. TensorBoard renders it as Markdown, and a vector or a matrix as a table."""
    tf.debugging.assert_type(data, tf.string)
    return write_for_plugin("text", name, data, step, description)


def _buckets(data: Any, count: Any) -> Tensor:
    """A row of left edge, right edge and count for each bucket. It needs no branch, so it compiles as one piece."""
    tf.debugging.assert_scalar(count)
    tf.debugging.assert_type(count, tf.int32)
    x, count = tf.reshape(tf.cast(tf.stop_gradient(data), tf.float64), [-1]), tf.maximum(count, 0)
    last, zero = tf.cast(count - 1, tf.float64), tf.zeros([], tf.float64)
    low, high = (tf.where(tf.size(x, tf.int64) > 0, end, zero) for end in (tf.reduce_min(x), tf.reduce_max(x)))
    width = (high - low) / (last + 1)
    places = tf.where(tf.equal(high - low, 0), last, tf.floor((x - low) / width))
    places = tf.where(tf.math.is_nan(places), zero - 1, tf.minimum(places, last))  # a negative place is not counted
    counts = tf.math.unsorted_segment_sum(tf.ones_like(x), tf.cast(places, tf.int32), count)
    index = tf.cast(tf.range(count), tf.float64)
    lefts = tf.where(tf.equal(index, 0), low, low + width * index)
    rights = tf.where(tf.equal(index, last), high, low + width * (index + 1))
    return tf.stack([lefts, rights, counts], axis=1)


def histogram(name: str, data: Any, step: Any = None, buckets: Any = None, description: str | None = None) -> Tensor:
    """Writes the distribution of a tensor's values, in buckets of equal width: 30 by default."""
    count = _BUCKETS if buckets is None else buckets
    return write_for_plugin("histograms", name, lambda: _buckets(data, count), step, description)


def _first(data: Any, rank: int, most: Any) -> Tensor:
    tf.debugging.assert_rank(data, rank)
    tf.debugging.assert_non_negative(most)
    return tf.convert_to_tensor(data)[:most]


def image(name: str, data: Any, step: Any = None, max_outputs: Any = 3, description: str | None = None) -> Tensor:
    """Writes the first images of a [batch, height, width, 1 to 4] tensor. Floats are clipped to [0, 1]."""

    def encoded() -> Tensor:
        images = tf.image.convert_image_dtype(_first(data, 4, max_outputs), tf.uint8, saturate=True)
        width_and_height = tf.as_string(tf.gather(tf.shape(images), [2, 1]))
        return tf.concat([width_and_height, tf.io.encode_png(images)], 0)

    return write_for_plugin("images", name, encoded, step, description)


def audio(
    name: str,
    data: Any,
    sample_rate: Any,
    step: Any = None,
    max_outputs: Any = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Writes the first sounds of a float32 [batch, frames, channels] tensor, whose values lie in [-1, 1]."""
    if encoding not in (None, "wav"):
        raise ValueError(f"The only encoding for audio is 'wav', not {encoding!r}.")

    def encoded() -> Tensor:
        sounds, encode = _first(data, 3, max_outputs), partial(tf.audio.encode_wav, sample_rate=sample_rate)
        if sounds.shape.with_rank(3)[0] is None:
            wavs = tf.map_fn(encode, sounds, fn_output_signature=tf.string)
        else:  # a loop over strings would split the program around it
            wavs = tf.convert_to_tensor(list(map(encode, tf.unstack(sounds))), tf.string)
        return tf.stack([wavs, tf.fill(tf.shape(wavs), "")], axis=1)  # each has an empty label

    return write_for_plugin("audio", name, encoded, step, description, _WAV)
