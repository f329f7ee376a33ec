"""Whether a summary is written, to which writer, and at which step. Each thread has its own answers."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.lifting import TracedGraph
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.formats import schemas

SUMMARY_OPS = "_SUMMARY_V2"  # a graph's collection


class _Defaults(threading.local):
    writer: Any = None
    step: Any = None
    condition: Any = None


defaults = _Defaults()


def _check_single(step: Tensor) -> None:
    if step.shape.num_elements() not in (1, None):
        raise ValueError(f"A summary's step must be a scalar, but has shape {step.shape}.")


def check_default_step(step: Any) -> None:
    """Refuses a default step at once, instead of at its first use."""
    if step is not None:
        _check_single(tf.cast(step, tf.int64))


def as_step(step: Any) -> Tensor:
    if step is None:
        raise ValueError("The summary has no step. Pass step=, or call tf.summary.experimental.set_step first.")
    _check_single(tensor := tf.convert_to_tensor(step, tf.int64))
    return tensor if tensor.shape.rank == 0 else tf.reshape(tensor, [])


def get_step() -> Any:
    """This thread's default step, as it was given, or None."""
    return defaults.step


def set_step(step: Any) -> None:
    """Sets this thread's default step. A traced function keeps the one that it saw, so give it a variable."""
    check_default_step(step)
    defaults.step = step


@contextmanager
def record_if(condition: Any) -> Iterator[None]:
    """Writes the summaries inside only if a condition holds: a bool, a tensor, or a function that gives one."""
    outer, defaults.condition = defaults.condition, condition
    try:
        yield
    finally:
        defaults.condition = outer


def should_record_summaries() -> Tensor:
    """A bool scalar: whether there is a default writer and `record_if` allows it. Only the first replica records."""
    if defaults.writer is None or (context.replica and context.replica.number):
        return tf.constant(False)
    condition = defaults.condition() if callable(defaults.condition) else defaults.condition
    return tf.convert_to_tensor(True if condition is None else condition, tf.bool)


def _whole_scope() -> str:
    """The name scope, with those around the branches and loops that it is in, as eager execution would have it."""
    scope, graph = context.scope, context.graph
    while isinstance(graph, FuncGraph) and not isinstance(graph, TracedGraph):
        scope, graph = graph.outer_scope + scope, graph.enclosing
    return scope


@contextmanager
def summary_scope(name: str, default_name: str = "summary", values: Any = None) -> Iterator[tuple[str, str]]:
    """Enters a name scope for a summary's ops, and gives `(tag, scope)`. Unlike scopes, tags are not made unique."""
    name = name or default_name
    if not isinstance(name, str):
        raise TypeError(f"A summary's name must be a string, not {name!r}.")
    tag = _whole_scope() + name
    with tf.name_scope(re.sub(r"[^\w./-]", "", name, flags=re.ASCII) or default_name) as scope:
        yield tag, scope


def record(emit: Callable[[Tensor, Tensor], Any], step: Any) -> Tensor:
    """Calls `emit(handle, step)` if summaries are being recorded, and gives whether they are, as a tensor."""
    step = defaults.step if step is None else as_step(step)
    if (writer := defaults.writer) is None:
        return tf.constant(False)

    def recorded() -> Tensor:
        operation = emit(writer._resource, as_step(step))
        with tf.control_dependencies([operation]):
            return tf.identity(True)

    condition = should_record_summaries()
    if (known := static_value(condition)) is None:
        result = tf.cond(condition, recorded, lambda: tf.constant(False), name="summary_cond")
    else:
        result = recorded() if known else tf.constant(False)
    if context.graph is not None:
        context.graph.add_to_collection(SUMMARY_OPS, result)
    return result


def write(tag: Any, tensor: Any, step: Any = None, metadata: Any = None, name: str | None = None) -> Tensor:
    """Writes any tensor under a tag, and gives whether it did. `metadata` is a SummaryMetadata, or one serialised.

    `tensor` may be a function that gives the tensor. It then runs only when the summary is recorded.
    """
    about = metadata.SerializeToString() if hasattr(metadata, "SerializeToString") else metadata

    def emit(handle: Tensor, step: Tensor) -> Any:
        value = tensor() if callable(tensor) else tensor
        return raw.WriteSummary(handle, step, value, tag, b"" if about is None else about, name=name)

    return record(emit, step)


def write_raw_pb(tensor: Any, step: Any = None, name: str | None = None) -> Tensor:
    """Writes one or more serialised Summary messages as one event, and gives whether it did."""
    return record(lambda handle, step: raw.WriteRawProtoSummary(handle, step, tensor, name=name), step)


def plugin_metadata(plugin: str, description: str | None, content: bytes = b"") -> bytes:
    """The serialised SummaryMetadata by which one of TensorBoard's plug-ins finds its summaries."""
    fields = {"plugin_data": {"plugin_name": plugin, "content": content}, "summary_description": description}
    return schemas.message("SummaryMetadata")(**fields).SerializeToString()


def write_for_plugin(
    plugin: str, name: str, tensor: Any, step: Any, description: str | None = None, content: bytes = b""
) -> Tensor:
    """`write`, for one of TensorBoard's plug-ins."""
    with summary_scope(name, f"{plugin.removesuffix('s')}_summary") as (tag, _):
        return write(tag, tensor, step, plugin_metadata(plugin, description, content))
