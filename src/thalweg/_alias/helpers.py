"""Private functions of TensorFlow that are a few lines over the public API. `private_paths.py` gives their paths."""

from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base.settings import PROCESS


class TensorLike:
    """A base class by which a library's own type says that it converts to a tensor."""

    is_tensor_like = True


class _Context:
    def clear_kernel_cache(self) -> None:
        """Keras asks for this to free memory. Our caches are bounded and hold no variable, so there is none to free."""

    def executing_eagerly(self) -> bool:
        return tf.executing_eagerly()


def context() -> _Context:
    return _Context()


def async_wait() -> None:
    """Returns when all eager ops have finished: at once, since each finishes before its call returns."""


def is_op_determinism_enabled() -> bool:
    return PROCESS.require_seeds


def smart_cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """`tf.cond`, which traces only one branch if the predicate is known."""
    known = tf.get_static_value(pred)
    if known is None:
        return tf.cond(pred, true_fn, false_fn, name)
    return true_fn() if known else false_fn()


def dynamic_update_slice(input: Any, update: Any, indices: Any, name: str | None = None) -> Any:
    """`input` with `update` written at `indices`, which move as far as they must for it to fit."""
    input, extent = tf.convert_to_tensor(input), tf.shape(update)
    start = tf.clip_by_value(tf.cast(indices, tf.int32), 0, tf.shape(input) - extent)
    return tf.raw_ops.TensorStridedSliceUpdate(
        input=input, begin=start, end=start + extent, strides=tf.ones_like(start), value=update, name=name
    )
