"""Ops that give a serialised Summary, and join `collections`: by default, the one that `merge_all` reads.

With eager execution on, a default writer and a step, the five kinds write as `tf.summary`'s do, and give "".
"""

import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, session_for
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats.messages import SummaryMetadata
from thalweg.compat.v1._graphs import GraphKeys, add_to_collection, executing_eagerly_outside_functions, get_collection
from thalweg.compat.v1.train._steps import get_global_step
from thalweg.summary._graphs import as_graph_def
from thalweg.summary._recording import SUMMARY_OPS, defaults
from thalweg.summary._writers import WRITER_INITIALIZERS

Keys = Iterable[str] | None


def _cleaned(name: str) -> str:
    return re.sub(r"[^\w./-]", "_", name).lstrip("/")


def _step_for_writer() -> Any:
    """The step at which to write to the default writer, or None if the summary should be returned instead."""
    if not executing_eagerly_outside_functions():
        return None
    step = get_global_step() if defaults.step is None else defaults.step
    if defaults.writer is None or step is None:
        warnings.warn("This summary is only returned, since writing needs a default writer and a step.", stacklevel=4)
        return None
    return step


def _summarise(
    name: str, family: str | None, keys: Keys, make: Callable[..., Tensor], write: Callable[..., Any] | None = None
) -> Tensor:
    """Calls `make(tag, name=)` or `write(tag, step=)`. A family comes first in the tag, so it groups in TensorBoard."""
    prefix = "" if family is None else _cleaned(family) + "/"
    with tf.name_scope(prefix + _cleaned(name)) as scope:
        tag = prefix + scope.rstrip("/")
        if write is not None and (step := _step_for_writer()) is not None:
            with tf.name_scope(""):
                write(tag, step=step)
            return tf.constant("")
        return _collected(make(tag, name=scope), [GraphKeys.SUMMARIES] if keys is None else keys)


def _collected(summary: Tensor, keys: Keys) -> Tensor:
    for key in (keys or ()) if context.graph is not None else ():
        add_to_collection(key, summary)
    return summary


def scalar(name: str, tensor: Any, collections: Keys = None, family: str | None = None) -> Tensor:
    """A summary of a real scalar."""

    def make(tag: str, name: str) -> Tensor:
        return raw.ScalarSummary(tag, tensor, name=name)

    return _summarise(name, family, collections, make, partial(tf.summary.scalar, data=tensor))


def histogram(name: str, values: Any, collections: Keys = None, family: str | None = None) -> Tensor:
    """A summary of the distribution of some finite values, in buckets that widen away from zero."""

    def make(tag: str, name: str) -> Tensor:
        return raw.HistogramSummary(tag, values, name=name)

    write = partial(tf.summary.histogram, data=values)
    return _summarise("HistogramSummary" if name is None else name, family, collections, make, write)


def image(name: str, tensor: Any, max_outputs: int = 3, collections: Keys = None, family: str | None = None) -> Tensor:
    """A summary of the first images of a [batch, height, width, 1, 3 or 4] tensor. Floats are stretched to fit."""

    def make(tag: str, name: str) -> Tensor:
        return raw.ImageSummary(tag, tensor, max_images=max_outputs, name=name)

    return _summarise(name, family, collections, make, partial(tf.summary.image, data=tensor, max_outputs=max_outputs))


def audio(
    name: str, tensor: Any, sample_rate: Any, max_outputs: int = 3, collections: Keys = None, family: str | None = None
) -> Tensor:
    """A summary of the first sounds of a float32 [batch, frames] or [batch, frames, channels] tensor."""
    sounds = tf.convert_to_tensor(tensor, tf.float32)

    def make(tag: str, name: str) -> Tensor:
        return raw.AudioSummaryV2(tag, sounds, sample_rate, max_outputs=max_outputs, name=name)

    def write(tag: str, step: Any) -> None:
        tf.summary.audio(tag, sounds[..., None] if sounds.shape.rank == 2 else sounds, sample_rate, step, max_outputs)

    return _summarise(name, family, collections, make, write)


def _of_tensor(tensor: Any, metadata: Any) -> Callable[..., Tensor]:
    return lambda tag, name: raw.TensorSummaryV2(tag, tensor, metadata.SerializeToString(), name=name)


def text(name: str, tensor: Any, collections: Keys = None) -> Tensor:
    """A summary of a string tensor, which TensorBoard renders as Markdown."""
    if (strings := tf.convert_to_tensor(tensor)).dtype is not tf.string:
        raise ValueError(f"The summary {name!r} needs a tensor of strings, not of {strings.dtype.name}.")
    make = _of_tensor(strings, SummaryMetadata(plugin_data={"plugin_name": "text"}))
    return _summarise(name, None, collections, make, partial(tf.summary.text, data=strings))


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Keys = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A summary of any tensor. The description and the display name replace those in the metadata."""
    metadata = SummaryMetadata.FromString(summary_metadata.SerializeToString() if summary_metadata else b"")
    metadata.MergeFrom(SummaryMetadata(summary_description=summary_description, display_name=display_name))
    return _summarise(name, family, collections, _of_tensor(tensor, metadata))


def _require_graph() -> None:
    if context.graph is None:
        raise RuntimeError("Summaries can be merged only in a graph. Eagerly, use tf.summary.create_file_writer.")


def merge(inputs: Any, collections: Keys = None, name: str | None = None) -> Tensor:
    """One summary with the values of many, whose tags must differ. By default it joins no collection."""
    _require_graph()
    name = name and _cleaned(name)
    with tf.name_scope(name or "Merge"):
        return _collected(raw.MergeSummary(inputs, name=name), collections)


def merge_all(key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None) -> Tensor | None:
    """Merges the summaries in a collection whose names match `scope`. None if there are none."""
    _require_graph()
    found = get_collection(key, scope)
    return merge(found, name=name) if found else None


def all_v2_summary_ops() -> list[Tensor] | None:
    """What a Session must fetch to write the graph's `tf.summary` summaries. None when executing eagerly."""
    return None if context.graph is None else get_collection(SUMMARY_OPS)


def initialize(graph: Any = None, session: Any = None) -> None:
    """Opens the graph's `tf.summary` writers in a session, and writes `graph` to the default one if it is given."""
    if context.graph is None:
        return
    if defaults.writer is None:
        raise RuntimeError("There is no default summary writer to initialize.")
    session = session_for(defaults.writer, session)
    session.run(get_collection(WRITER_INITIALIZERS))
    if graph is not None:
        data, fed = as_graph_def(graph).SerializeToString(), tf.compat.v1.placeholder(tf.string, [])
        session.run(raw.WriteGraphSummary(defaults.writer._resource, 0, fed), {fed: data})
