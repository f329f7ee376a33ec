"""The debugger's dump (tfdbg2): six TFRecord files of DebugEvents, which TensorBoard's debugger reads."""

from __future__ import annotations

import collections
import threading
import time
import uuid
from typing import Any

from thalweg._engine.formats import files, schemas, tfrecord

NO_TENSOR, CURT_HEALTH, CONCISE_HEALTH, FULL_HEALTH, SHAPE, _, FULL_TENSOR, INF_NAN_SLOTS = range(1, 9)
_SUFFIXES = {
    "debug_metadata": "metadata",
    "source_file": "source_files",
    "stack_frame_with_id": "stack_frames",
    "graph_op_creation": "graphs",
    "debugged_graph": "graphs",
    "debugged_device": "graphs",
    "execution": "execution",
    "graph_execution_trace": "graph_execution_traces",
}
_EXECUTION_FILES = ("execution", "graph_execution_traces")
OPEN: dict[str, DebugEventsWriter] = {}  # by run id


class DebugEventsWriter:
    """Writes one run's files. Of the ops that ran since a flush, it keeps the last `capacity`, or all if that is 0."""

    def __init__(self, dump_root: str, capacity: int, version: str) -> None:
        self.dump_root, self.capacity, self.run_id = dump_root, capacity, uuid.uuid4().hex[:8]
        files.make_directories(dump_root)
        prefix = files.join(dump_root, f"tfdbg_events.{int(time.time())}.{self.run_id}")
        self._files = {suffix: tfrecord.Writer(f"{prefix}.{suffix}") for suffix in dict.fromkeys(_SUFFIXES.values())}
        self._latest = {suffix: collections.deque[bytes](maxlen=capacity) for suffix in _EXECUTION_FILES if capacity}
        self._lock = threading.RLock()
        OPEN[self.run_id] = self
        self.write("debug_metadata", tensorflow_version=version, file_version="debug.Event:1", tfdbg_run_id=self.run_id)
        self.FlushNonExecutionFiles()

    def write(self, kind: str, **fields: Any) -> None:
        """Adds an event, unless the files are closed. `kind` is its field in a DebugEvent."""
        record = schemas.message("DebugEvent")(wall_time=time.time(), **{kind: fields}).SerializeToString()
        with self._lock:
            if (suffix := _SUFFIXES[kind]) in self._latest:
                self._latest[suffix].append(record)
            elif self._files:
                self._files[suffix].write(record)

    def _flush(self, execution: bool) -> None:
        with self._lock:
            for suffix, file in self._files.items():
                if (suffix in _EXECUTION_FILES) == execution:
                    while self._latest.get(suffix):
                        file.write(self._latest[suffix].popleft())
                    file.flush()

    def FlushNonExecutionFiles(self) -> None:
        """Lets readers see the source code and graphs so far."""
        self._flush(execution=False)

    def FlushExecutionFiles(self) -> None:
        """Lets readers see the ops that have run."""
        self._flush(execution=True)

    def Close(self) -> None:
        """Flushes and closes the files."""
        with self._lock:
            self.FlushExecutionFiles()
            OPEN.pop(self.run_id, None)
            while self._files:
                self._files.popitem()[1].close()
