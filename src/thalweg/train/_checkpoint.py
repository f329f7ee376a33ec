"""tf.train.Checkpoint, which saves and restores all that some objects depend on."""

import concurrent.futures
import functools
import logging
import os
import weakref
from collections.abc import Callable
from typing import Any

import thalweg
from thalweg._engine.base import dtypes, errors
from thalweg._engine.checkpoints import saving
from thalweg._engine.checkpoints.restoring import ByName, ByObject
from thalweg._engine.checkpoints.values import OBJECT_GRAPH_KEY, PythonState, holder_of
from thalweg._engine.core import raw
from thalweg._engine.core.context import REPLICATED, context, name_scope, session_for
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.lifting import init_scope, inside_function
from thalweg._engine.core.object_graph import ObjectGraph, children_of
from thalweg._engine.core.tensor import Operand
from thalweg._engine.core.trackable import AutoTrackable, as_trackable, identity
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import artifacts, bundle, files
from thalweg.distribute._current import job_of
from thalweg.train._options import CheckpointOptions
from thalweg.train._state import bundle_exists, new_state, record
from thalweg.train._status import Status, builds_graph


def _text(path: Any) -> str:
    return os.fsdecode(path.numpy() if isinstance(path, Operand) else path)


def _serialised(state: PythonState) -> Any:
    return thalweg.numpy_function(state.serialize, [], dtypes.string)


def _log_failure(write: concurrent.futures.Future[None]) -> None:
    if (problem := write.exception()) is not None:
        logging.getLogger("thalweg").error("A checkpoint that was being written in the background failed: %s", problem)


def value_now(x: Any, session: Any = None) -> int:
    """The value of a number, tensor or variable: in a graph, that in the session."""
    return int(session_for(x, session).run(x) if builds_graph() and isinstance(x, Operand) else x)


class Checkpoint(AutoTrackable):
    """Saves and restores the objects that are its attributes, and all that they depend on.

    Values are matched by the names of the attributes that lead to them. With `root`, the paths start at that object,
    and the other attributes count as its own.
    """

    _root: Any = None
    _save_counter: Any = None
    _graph_writers: dict[Any, Any]

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        root = root() if isinstance(root, weakref.ref) else root  # a model gives itself so, to spare a cycle
        for name, value in [*sorted(kwargs.items()), *([] if root is None else [("root", root)])]:
            if as_trackable(value) is None:
                kinds = "a trackable object, such as a tf.Module or tf.Variable, or a list or dict of those"
                raise ValueError(f"A Checkpoint's {name!r} must be {kinds}, not {value!r}.")
            setattr(self, name, value)
        vars(self).update(_root=as_trackable(root), _graph_writers={})
        present = {} if root is None else children_of(self._root)
        for name in kwargs.keys() & present.keys():
            if identity(present[name]) != identity(kwargs[name]):
                raise ValueError(f"The root has its own {name!r}, which is not the object given under that name.")

    def _start(self) -> Any:
        return self if self._root is None else self._root

    def _children(self) -> Callable[[Any], dict[str, Any]]:
        """How to find any object's children. It doesn't keep this object alive."""
        if (root := self._start()) is self:
            return children_of
        return functools.partial(_with_attached, identity(root), children_of(self))

    def _graph(self, thorough: bool = True) -> ObjectGraph:
        return ObjectGraph(self._start(), self._children(), thorough)

    def _expected(self) -> ObjectGraph:
        """What a status may expect of a checkpoint: only what TensorFlow would have written."""
        return self._graph(thorough=False)

    @property
    def save_counter(self) -> Variable:
        """The number of calls to `save`, which numbers the checkpoints and is itself saved."""
        if self._save_counter is None:
            counter = self._start()._lookup_dependency("save_counter")
            if counter is None:
                with init_scope(), name_scope(""):
                    counter = Variable(0, False, name="save_counter", dtype=dtypes.int64)
            vars(self)["_save_counter"] = self._track_trackable(counter, "save_counter", overwrite=True)
        return self._save_counter

    def _count(self, session: Any = None) -> int:
        """Advances `save_counter`."""
        counter = self.save_counter
        if inside_function():
            raise NotImplementedError("`save` can't be called in a tf.function, as it needs Python. Use `write`.")
        if not builds_graph():
            return int(counter.assign_add(1))
        try:
            count = value_now(counter, session) + 1
        except errors.FailedPreconditionError:
            count = 1
        counter.load(count, session)
        return count

    def write(self, file_prefix: Any, options: CheckpointOptions | None = None) -> Any:
        """Writes a checkpoint, atomically, and returns its prefix. Unlike `save`, it works in a tf.function."""
        return self._write(file_prefix, options)

    def _write(self, prefix: Any, options: Any, then: Callable[[], None] = lambda: None, session: Any = None) -> Any:
        options = options or CheckpointOptions()
        graph = self._graph()
        job = REPLICATED and job_of(map(holder_of, graph.nodes))
        if inside_function():
            if job:
                raise NotImplementedError("Several workers can't write a checkpoint inside a tf.function.")
            prefix = convert_to_tensor(prefix if isinstance(prefix, Operand) else _text(prefix), dtypes.string)
            written = saving.add_saving(graph, prefix, options._sharding(), _serialised)
            options._announce(prefix)
            with context.graph.control_dependencies([written]):
                return raw.Identity(prefix)
        self.sync()
        prefix = _text(prefix)
        if builds_graph():
            write = self._session_writer(prefix, options, session_for("the checkpoint", session))
        else:
            write = saving.snapshot(graph, prefix, options._sharding())
        report = artifacts.reporter()

        def finish() -> None:
            if (entries := write()) is not None:  # a Session's op has reported for itself
                report(artifacts.MADE, prefix, entries)
            then()
            options._announce(prefix)

        if job:
            job.once(finish, f"the writing of the checkpoint {files.resolved(prefix)}")
        elif options.enable_async and not builds_graph():
            executor = concurrent.futures.ThreadPoolExecutor(1, "checkpoint")  # Python waits for it before exiting
            vars(self)["_pending"] = pending = executor.submit(finish)
            pending.add_done_callback(_log_failure)
            executor.shutdown(wait=False)
        else:
            finish()
        return prefix

    def _session_writer(self, prefix: str, options: CheckpointOptions, session: Any) -> Callable[[], Any]:
        """The ops are made again only if the objects have changed, so that the graph doesn't grow with each save."""
        graph = self._graph()
        key = session.graph, options.experimental_sharding_callback, *zip(graph.paths, map(identity, graph.nodes))
        if key not in self._graph_writers:
            name = raw.PlaceholderWithDefault("model", shape=[])
            self._graph_writers[key] = name, saving.add_saving(graph, name, options._sharding(), _serialised), graph
        name, operation, _ = self._graph_writers[key]
        return lambda: session.run(operation, {name: prefix})

    def save(self, file_prefix: Any, options: CheckpointOptions | None = None) -> str:
        """Writes `file_prefix-N`, where N is the new `save_counter`, records it as the latest, and returns that."""
        return self._save(file_prefix, options)

    def _save(self, file_prefix: Any, options: Any, session: Any = None) -> str:
        count = self._count(session)
        prefix = f"{_text(file_prefix)}-{count}"
        return self._write(prefix, options, lambda: record(os.path.dirname(prefix), new_state(prefix)), session)

    def sync(self) -> None:
        """Waits for a save that is being written in the background, and raises its error if it failed."""
        if (pending := vars(self).pop("_pending", None)) is not None:
            pending.result()

    def read(self, save_path: Any, options: CheckpointOptions | None = None) -> Status:
        """Restores what `write` wrote. It is like `restore`, but expects no `save_counter`."""
        self.sync()
        if REPLICATED and (job := job_of(map(holder_of, self._graph().nodes))):
            # A worker that finds another checkpoint would drift.
            job.meet(f"the restoring of {save_path and os.path.basename(_text(save_path))}")
        if save_path is None:
            return Status(None, self._expected)
        reader, root = bundle.held_reader(_text(save_path)), self._start()
        if OBJECT_GRAPH_KEY in reader:
            restore: Any = ByObject(
                reader, self._children(), not (options and options.experimental_skip_slot_variables)
            )
        else:
            restore = ByName(reader, self._children())
        restore.start(root, None if root is self else self)
        if isinstance(restore, ByObject):
            restore.warn_of_untracked(self._graph())
        artifacts.report(artifacts.USED, reader.prefix, reader.entries())
        return Status(restore, self._expected, self._save_counter)

    def restore(self, save_path: Any, options: CheckpointOptions | None = None) -> Status:
        """Restores from a prefix, or from a SavedModel's folder. With None, it does nothing.

        Objects that exist get their values now, either all or, if there is an error, none. Others get theirs when they
        are attached. The result can assert how much has been matched.
        """
        self.sync()
        self.save_counter  # noqa: B018 (this makes it)
        if save_path is None:
            return self.read(None)
        path = _text(save_path)
        if not bundle_exists(path):
            if not bundle_exists(inner := files.join(path, "variables", "variables")):
                advice = "Give a prefix such as 'folder/ckpt-1', as tf.train.latest_checkpoint('folder') does."
                raise errors.NotFoundError(None, None, f"There is no checkpoint or SavedModel at {path!r}. {advice}")
            path = inner
        return self.read(path, options)


def _with_attached(root: int, attached: dict[str, Any], node: Any) -> dict[str, Any]:
    own = children_of(node)
    return own | {name: x for name, x in attached.items() if name not in own} if identity(node) == root else own
