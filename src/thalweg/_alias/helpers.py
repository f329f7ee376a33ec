"""Private functions of TensorFlow that are a few lines over the public API. `private_paths.py` gives their paths."""

import abc
from collections.abc import Callable
from typing import Any

import thalweg as tf
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core import composite


class TensorLike:
    """A base class by which a library's own type says that it converts to a tensor."""

    is_tensor_like = True


class CompositeTensor(composite.CompositeTensor, metaclass=abc.ABCMeta):
    """The base class, but also a test that sparse and ragged tensors pass, though they don't derive from it here."""

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        if cls is CompositeTensor and hasattr(other, "__tf_flatten__"):
            return not issubclass(other, tf.TensorArray)
        return NotImplemented


class _Context:
    @property
    def device_spec(self) -> Any:
        """Where eager ops run, whatever `tf.device` says."""
        return tf.DeviceSpec(device_type="CPU", device_index=0)

    def clear_kernel_cache(self) -> None:
        """Keras asks for this to free memory. Our caches are bounded and hold no variable, so there is none to free."""

    def executing_eagerly(self) -> bool:
        return tf.executing_eagerly()


def context() -> _Context:
    return _Context()


def async_wait() -> None:
    """Returns when all eager ops have finished: at once, since each finishes before its call returns."""


def disable_op_determinism() -> None:
    PROCESS.require_seeds = False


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
    input = tf.convert_to_tensor(input)
    update, indices = tf.convert_to_tensor(update, input.dtype), tf.cast(indices, tf.int64)
    rank = next((x for x in (input.shape.rank, update.shape.rank, indices.shape.num_elements()) if x is not None), None)
    if rank is None or update.shape.rank not in (None, rank) or not indices.shape.is_compatible_with([rank]):
        raise ValueError(
            "The input and the update must have one known rank, with an index for each axis, but the three shapes are "
            f"{input.shape}, {update.shape} and {indices.shape}."
        )
    if not rank:
        return tf.identity(update, name)
    # A scatter has static shapes wherever it starts, and so compiles. Trailing axes that are whole need no coordinates.
    while rank > 1 and input.shape[rank - 1] is not None and input.shape[rank - 1] == update.shape[rank - 1]:
        rank -= 1
    extent = tf.shape(update, tf.int64)
    start = tf.maximum(tf.minimum(indices, tf.shape(input, tf.int64) - extent), 0)
    grid = tf.meshgrid(*[start[axis] + tf.range(extent[axis]) for axis in range(rank)], indexing="ij")
    return tf.tensor_scatter_nd_update(input, tf.stack(grid, -1), update, name=name)


def decorate(function: Any, decorator: Callable[[Any], Any]) -> None:
    """Decorates the Python function inside a `tf.function`."""
    if function._trace_count or function._methods:
        raise ValueError(f"{function!r} can't be decorated, because it is already in use.")
    function._wrapped = function._python = decorator(function._python)


def add_to_graph(concrete: Any, g: Any = None, overwrite: bool = False) -> None:
    """There is nothing to add: our ops hold their functions, where TensorFlow's look them up in the graph by name."""


def list_local_devices(session_config: Any = None) -> list[Any]:
    """The devices. A Session's options don't change them."""
    from thalweg.compat.v1._config import local_devices

    return local_devices()
