"""Writing event files from Python, with no ops."""

import threading
import warnings
from typing import Any, ClassVar, Self

from thalweg._engine.core.context import context
from thalweg._engine.formats import events, files
from thalweg._engine.formats.messages import MetaGraphDef, Summary
from thalweg.compat.v1._graphs import get_default_graph
from thalweg.summary._graphs import as_graph_def


class FileWriter:
    """Writes a new event file in `logdir`, which starts with `graph` if that is given.

    At most `max_queue` events wait to be written, for at most `flush_secs`. It needs no `session`.
    """

    def __init__(
        self,
        logdir: files.Name,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        if context.graph is None:
            raise RuntimeError("A FileWriter is for graphs and Sessions. Eagerly, use tf.summary.create_file_writer.")
        self._logdir, self._options = files.path_of(logdir), (max_queue, flush_secs, filename_suffix or "")
        self._described: set[str] = set()
        self._runs: set[str] = set()
        self._open()
        if graph is not None or graph_def is not None:
            stored = _one_graph_def(graph, graph_def)
            self.add_graph(stored)
            self.add_meta_graph(MetaGraphDef(graph_def=stored))

    def _open(self) -> None:
        self._sink = events.EventFile(self._logdir, *self._options)
        self._sink.close_with(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_logdir(self) -> str:
        """The directory of its files."""
        return self._logdir

    def add_event(self, event: Any) -> None:
        """Adds an Event as it is. A closed writer drops it, with a warning."""
        if self._sink.closed:
            warnings.warn("This FileWriter is closed, so it drops events until reopen() is called.", stacklevel=2)
        else:
            self._sink.add(event)

    def _add(self, step: Any, **fields: Any) -> None:
        self.add_event(events.event(0 if step is None else int(step), **fields))

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Adds a Summary, or a serialised one. Only a tag's first value keeps its metadata."""
        summary = Summary.FromString(summary if isinstance(summary, bytes) else summary.SerializeToString())
        for value in summary.value:
            if value.tag in self._described:
                value.ClearField("metadata")
            self._described.add(value.tag)
        self._add(global_step, summary=summary)

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        """Adds a SessionLog. After a START, TensorBoard discards what was written for later steps."""
        self._add(global_step, session_log=session_log)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Adds a Graph or a GraphDef."""
        self._add(global_step, graph_def=_one_graph_def(graph, graph_def).SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        """Adds a MetaGraphDef."""
        if not isinstance(meta_graph_def, MetaGraphDef):
            raise TypeError(f"Expected a MetaGraphDef, not a {type(meta_graph_def).__name__}.")
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Adds a RunMetadata message, under a tag that no other has."""
        if tag in self._runs:
            raise ValueError(f"This writer has run metadata with the tag {tag!r} already.")
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()})
        self._runs.add(tag)

    def flush(self) -> None:
        """Lets readers see the events so far."""
        self._sink.flush()

    def close(self) -> None:
        """Flushes and ends the file."""
        self._sink.close()

    def reopen(self) -> None:
        """Starts another file, if the writer is closed."""
        if self._sink.closed:
            self._open()


def _one_graph_def(graph: Any, graph_def: Any) -> Any:
    if graph is not None and graph_def is not None:
        raise ValueError("Give graph or graph_def, but not both.")
    given = graph_def if graph is None else graph
    if (found := as_graph_def(given)) is None:
        raise TypeError(f"Expected a Graph or a GraphDef, not {given!r}.")
    return found


class FileWriterCache:
    """One shared FileWriter for each directory."""

    _writers: ClassVar[dict[files.Name, FileWriter]] = {}
    _lock = threading.RLock()

    @classmethod
    def get(cls, logdir: files.Name) -> FileWriter:
        """The directory's writer. A new one starts with the default graph."""
        with cls._lock:
            if logdir not in cls._writers:
                cls._writers[logdir] = FileWriter(logdir, get_default_graph())
            return cls._writers[logdir]

    @classmethod
    def clear(cls) -> None:
        """Closes and forgets all the writers."""
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()
