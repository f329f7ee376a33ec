"""Summary writers. A new kind is an `EventSink`, an op that opens a handle with it, and a `ResourceWriter`."""

import itertools
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.outside_state import TrackableResource
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg.summary._recording import check_default_step, defaults

WRITER_INITIALIZERS = "_SUMMARY_WRITER_V2"  # a graph's collection
_serials = itertools.count()


class SummaryWriter:
    """Where summaries go, while it is the default writer."""

    def set_as_default(self, step: Any = None) -> None:
        """Makes this the thread's default writer, and `step` its default step if that is given."""
        self._check_usable(step)
        defaults.writer = self
        if step is not None:
            defaults.step = step

    def as_default(self, step: Any = None) -> AbstractContextManager[Any]:
        """`set_as_default` for a `with` block, at the end of which the writer is flushed."""
        self._check_usable(step)
        return _Default(self, step)

    def _check_usable(self, step: Any = None) -> None:
        check_default_step(step)

    def init(self) -> Any:
        """The op that opens the writer, which a Session must run first."""
        raise NotImplementedError(f"{type(self).__name__} must define init.")

    def flush(self) -> Any:
        """Lets readers see the summaries so far."""
        raise NotImplementedError(f"{type(self).__name__} must define flush.")

    def close(self) -> Any:
        """Flushes the writer, which can then no longer be used."""
        raise NotImplementedError(f"{type(self).__name__} must define close.")


class _Default:
    """Not a generator, since programs enter one and drop it, and it must then stay in force."""

    def __init__(self, writer: SummaryWriter, step: Any) -> None:
        self._writer, self._step = writer, step
        self._outer: list[tuple[Any, Any]] = []

    def __enter__(self) -> SummaryWriter:
        self._outer.append((defaults.writer, defaults.step))
        self._writer.set_as_default(self._step)
        return self._writer

    def __exit__(self, *exception: object) -> None:
        defaults.writer, step = self._outer.pop()
        if self._step is not None:
            defaults.step = step
        self._writer.flush()


class _NoopWriter(SummaryWriter):
    """It never becomes the default, so any writer that is stays so."""

    def set_as_default(self, step: Any = None) -> None:
        pass

    def as_default(self, step: Any = None) -> AbstractContextManager[Any]:
        return nullcontext()

    def init(self) -> None:
        pass

    flush = close = init


class ResourceWriter(SummaryWriter):
    """A writer behind a handle, which `open_(handle)` opens. One made during a trace outlives the function's calls."""

    def __init__(self, open_: Callable[[Tensor], Any], name: str | None = None) -> None:
        self._open, self._name, self._closed = open_, name or "summary_writer", False
        with tf.init_scope():
            self._resource_handle: Any = self._create_resource()
            self._init_op = self._initialize()
            if context.graph is not None:
                context.graph.add_to_collection(WRITER_INITIALIZERS, self._init_op)

    @property
    def _resource(self) -> Tensor:
        return self._resource_handle

    def _create_resource(self) -> Tensor:
        # In a file or a Session, only its name tells one writer from another.
        shared_name = "" if context.graph is None else f"{self._name}_{next(_serials)}"
        return raw.SummaryWriter(shared_name=shared_name, name=self._name)

    def _initialize(self) -> Any:
        return self._open(self._resource)

    def _is_closed(self) -> bool:
        return self._closed and context.graph is None

    def _check_usable(self, step: Any = None) -> None:
        if self._is_closed():
            raise RuntimeError("This summary writer is closed. Make another.")
        super()._check_usable(step)

    def init(self) -> Any:
        self._check_usable()
        return self._init_op

    def flush(self) -> Any:
        return None if self._is_closed() else raw.FlushSummaryWriter(self._resource)

    def close(self) -> Any:
        if self._is_closed():
            return None
        self._closed |= context.graph is None
        return raw.CloseSummaryWriter(self._resource)


class _TrackableWriter(ResourceWriter, TrackableResource):
    """A writer that a SavedModel can hold. Loading the model opens it again."""


def create_file_writer(
    logdir: Any,
    max_queue: Any = None,
    flush_millis: Any = None,
    filename_suffix: Any = None,
    name: str | None = None,
    experimental_trackable: bool = False,
    experimental_mesh: None = None,
) -> SummaryWriter:
    """A writer of a new event file.

    Args:
        logdir: the file's directory, which is made if need be.
        max_queue: how many events may wait before they are written. By default 10.
        flush_millis: how long an event may wait. By default two minutes.
        filename_suffix: the end of the file's name. By default ".v2".
        name: a name for the op that makes the writer.
        experimental_trackable: whether a SavedModel may hold the writer.
        experimental_mesh: not supported.
    """
    if experimental_mesh is not None:
        raise tf.errors.UnimplementedError(None, None, "Thalweg has no DTensor, so experimental_mesh must be None.")
    if logdir is None:
        raise ValueError("logdir must name a directory. For a writer that does nothing, use create_noop_writer.")
    arguments = (
        os.fspath(logdir) if isinstance(logdir, os.PathLike) else logdir,
        10 if max_queue is None else max_queue,
        120_000 if flush_millis is None else flush_millis,
        ".v2" if filename_suffix is None else filename_suffix,
    )
    with tf.init_scope():
        if context.graph is None and any(isinstance(x, SymbolicTensor) for x in arguments):
            raise ValueError(
                "A writer is made once, outside any function, so its arguments can't be a graph's tensors."
            )
    kind = _TrackableWriter if experimental_trackable else ResourceWriter
    return kind(lambda handle: raw.CreateSummaryFileWriter(handle, *arguments), name)


def create_noop_writer() -> SummaryWriter:
    """A writer that does nothing, for code that needs one."""
    return _NoopWriter()


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> Any:
    """Flushes a writer, or else the default one if there is one."""
    writer = defaults.writer if writer is None else writer
    if not isinstance(writer, SummaryWriter | None):
        raise ValueError(f"Only a tf.summary.SummaryWriter can be flushed, not {writer!r}.")
    return tf.no_op(name) if writer is None else writer.flush()
