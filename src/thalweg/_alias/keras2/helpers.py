"""Private functions of TensorFlow that Keras 2 calls, and that are a few lines over the public API."""

import functools
from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.core import registry
from thalweg._engine.core.composite import CompositeTensor
from thalweg._engine.core.tensor import CPU
from thalweg.train import _state


class KerasModeKeys:
    TRAIN, TEST, PREDICT = "train", "test", "predict"


def control_status_ctx() -> None:
    """AutoGraph keeps no status: code that runs unconverted means the same when it is converted."""


def tf_convert(f: Callable[..., Any], ctx: None) -> Callable[..., Any]:
    """The function, converted by AutoGraph whenever it is called in a graph."""

    @functools.wraps(f, updated=())
    def converted(*args: Any, **kwargs: Any) -> Any:
        return (f if tf.executing_eagerly() else registry.autograph().convert(f))(*args, **kwargs)

    return converted


def update_checkpoint_state(
    save_dir: str, model_checkpoint_path: str, all_model_checkpoint_paths: list[str], save_relative_paths: bool = False
) -> None:
    """Records a checkpoint as a folder's latest."""
    write = _state.record if save_relative_paths else _state.write_state
    write(save_dir, _state.new_state(model_checkpoint_path, all_model_checkpoint_paths))


def get_device_name() -> str:
    return CPU


def is_resource_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable)


def convert_to_tensor_or_composite(value: Any) -> Any:
    return value if isinstance(value, CompositeTensor) else tf.convert_to_tensor(value)


def broadcast_weights(weights: Any, values: Any) -> Any:
    """The weights in the shape of the values. They must be a scalar, or have the values' rank."""
    values = tf.convert_to_tensor(values)
    weights = tf.convert_to_tensor(weights, values.dtype)
    if weights.shape.rank and values.shape.rank is not None:
        sizes = zip(weights.shape, values.shape)
        if weights.shape.rank != values.shape.rank or any(a not in (1, b, None) and b is not None for a, b in sizes):
            raise ValueError(f"Weights of shape {weights.shape} don't broadcast to values of shape {values.shape}.")
    return tf.broadcast_to(weights, tf.shape(values))


def assert_splits_match(nested_splits_lists: Any) -> list[Any]:
    """Checks that ragged tensors have the same row splits at each level."""
    first, *others = nested_splits_lists
    message = "The ragged tensors must have rows of the same lengths."
    if any(len(other) != len(first) for other in others):
        raise ValueError(message)
    return [tf.debugging.assert_equal(a, b, message) for other in others for a, b in zip(first, other)]


def map_ragged(fn: Callable[..., Any], elems: Any, dtype: Any) -> Any:
    """`tf.map_fn` over the rows of ragged tensors. `dtype` is the spec of one result."""
    return tf.map_fn(fn, elems, fn_output_signature=dtype)
