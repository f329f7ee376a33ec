"""Records a program's ops, with their source lines and results, for TensorBoard's debugger."""

import atexit
import itertools
import linecache
import os
import platform
import re
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from thalweg import version
from thalweg._engine.base import dtypes
from thalweg._engine.base.origin import is_ours
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Applied, Graph, Operation
from thalweg._engine.core.observers import set_observer
from thalweg._engine.core.tensor import CPU, Tensor
from thalweg._engine.formats import debug_events as events, files, values

_MODES = {
    "NO_TENSOR": events.NO_TENSOR,
    "CURT_HEALTH": events.CURT_HEALTH,
    "CONCISE_HEALTH": events.CONCISE_HEALTH,
    "FULL_HEALTH": events.FULL_HEALTH,
    "SHAPE": events.SHAPE,
    "FULL_TENSOR": events.FULL_TENSOR,
}
_UNSUPPORTED_MODES = ("UNSPECIFIED", "FULL_NUMERICS", "REDUCE_INF_NAN_THREE_SLOTS")
_DEVICE_ID = 1


class _Dump:
    """The observer that describes each op to a writer. In a graph, it adds the ops that will write the results."""

    def __init__(self, writer: events.DebugEventsWriter, mode: int, wants: Callable[[str, dtypes.DType], Any]) -> None:
        self.writer, self.mode, self.wants = writer, mode, wants
        self._host, self._serials, self._lock = platform.node(), itertools.count(1), threading.RLock()
        self._sources: dict[str, int] = {}
        self._frames: dict[tuple[str, int, str], str] = {}
        self._graphs: weakref.WeakKeyDictionary[Graph, str] = weakref.WeakKeyDictionary()
        self._tensors: dict[int, int] = {}
        writer.write("debugged_device", device_name=CPU, device_id=_DEVICE_ID)

    def __call__(self, op: Applied) -> Sequence[Tensor]:
        if op.type in ("DebugIdentityV2", "DebugNumericSummaryV2"):
            return op.outputs
        with self._lock:  # a reader needs each file, frame and graph before any event that refers to it
            if context.graph is not None:
                return self._instrumented(op.outputs[0].op if op.outputs else context.graph.last_operation)  # type: ignore[attr-defined]
            if op.type != "Identity":
                self._write_execution(op)
        return op.outputs

    def _frame_id(self, path: str, line: int, function: str) -> str:
        if path not in self._sources:
            self._sources[path] = len(self._sources)
            lines = [text.rstrip("\n") for text in linecache.getlines(path)]
            self.writer.write("source_file", file_path=os.path.abspath(path), host_name=self._host, lines=lines)
        if (key := (path, line, function)) not in self._frames:
            self._frames[key] = str(next(self._serials))
            place = {"file_index": self._sources[path], "line": line, "func": function}
            self.writer.write("stack_frame_with_id", id=self._frames[key], file_line_col=place)
        return self._frames[key]

    def _location(self) -> dict[str, Any]:
        stack = [(frame.f_code, line) for frame, line in traceback.walk_stack(None) if not is_ours(frame)]
        frames = [self._frame_id(code.co_filename, line, code.co_name) for code, line in reversed(stack)]
        return {"host_name": self._host, "stack_frame_ids": frames}

    def _graph_id(self, graph: Any) -> str | None:
        if graph is not None and graph not in self._graphs:
            outer = self._graph_id(getattr(graph, "enclosing", None))
            self._graphs[graph] = found = str(next(self._serials))
            self.writer.write(
                "debugged_graph", graph_id=found, graph_name=getattr(graph, "name", ""), outer_context_id=outer
            )
        return None if graph is None else self._graphs[graph]

    def _tensor_id(self, x: Tensor) -> int:
        if id(x) not in self._tensors:
            self._tensors[id(x)] = next(self._serials)
            weakref.finalize(x, self._tensors.pop, id(x))
        return self._tensors[id(x)]

    def _shown(self, y: Tensor, tensor_id: int = -1) -> Any:
        """What the mode keeps of a result, or None if it doesn't apply to that dtype."""
        if self.mode in (events.NO_TENSOR, events.FULL_TENSOR):
            return y
        if y.dtype not in (dtypes.REALS | {dtypes.bool} if self.mode == events.SHAPE else dtypes.FLOATS):
            return None
        return raw.DebugNumericSummaryV2(
            y, output_dtype=dtypes.float64, tensor_debug_mode=self.mode, tensor_id=tensor_id
        )

    def _write_execution(self, op: Applied) -> None:
        shown = [self._shown(y) for y in op.outputs if self.mode != events.NO_TENSOR and self.wants(op.type, y.dtype)]
        self.writer.write(
            "execution",
            op_type=op.type,
            num_outputs=len(op.outputs),
            input_tensor_ids=map(self._tensor_id, op.inputs),
            output_tensor_ids=map(self._tensor_id, op.outputs),
            output_tensor_device_ids=[_DEVICE_ID] * len(op.outputs),
            tensor_debug_mode=self.mode,
            tensor_protos=[{} if y is None else values.encode_tensor(y._array, dtype=y.dtype) for y in shown],
            code_location=self._location(),
        )

    def _instrumented(self, op: Operation) -> list[Tensor]:
        outputs: list[Tensor] = list(op.outputs)
        graph_id, ids = self._graph_id(op.graph), [next(self._serials) for _ in outputs]
        self.writer.write(
            "graph_op_creation",
            op_type=op.type,
            op_name=op.name,
            graph_name=getattr(op.graph, "name", ""),
            graph_id=graph_id,
            input_names=[x.name for x in op.inputs],
            num_outputs=len(outputs),
            output_tensor_ids=ids,
            code_location=self._location(),
        )
        # An op that holds functions has its results dumped inside them.
        for slot, y in enumerate(() if op.type == "Identity" or op.bound.op.unrolled else op.outputs):
            if self.wants(op.type, y.dtype) and (shown := self._shown(y, ids[slot])) is not None:
                written = raw.DebugIdentityV2(
                    shown,
                    tfdbg_context_id=graph_id,
                    op_name=op.name,
                    output_slot=slot,
                    tensor_debug_mode=self.mode,
                    debug_urls=[f"file://{self.writer.dump_root}"],
                    circular_buffer_size=self.writer.capacity,
                    tfdbg_run_id=self.writer.run_id,
                )
                if op.inputs and not op.graph.orders_effects:  # a Session runs only what its fetches need
                    with op.graph.control_dependencies([written]):
                        outputs[slot] = raw.Identity(y)
        return outputs


_current: _Dump | None = None


def enable_dump_debug_info(
    dump_root: Any,
    tensor_debug_mode: str = "NO_TENSOR",
    circular_buffer_size: int = 1000,
    op_regex: str | None = None,
    tensor_dtypes: Any = None,
) -> events.DebugEventsWriter:
    """Records eager ops, and the ops of graphs that are built from now on, in files. This slows the program down.

    Args:
        dump_root: the folder. A later call with another one ends this dump.
        tensor_debug_mode: what to keep of each result. "NO_TENSOR": nothing. "CURT_HEALTH": whether it holds NaN or
            infinity. "CONCISE_HEALTH": how many of them. "FULL_HEALTH": also its dtype, rank and signs. "SHAPE": its
            dtype and shape. "FULL_TENSOR": all of it.
        circular_buffer_size: how many of the latest ops each flush writes. With 0 or less, all are written.
        op_regex: keeps the results only of the ops whose types start with a match.
        tensor_dtypes: keeps only the results that have one of these dtypes, or one that this function accepts.

    Returns:
        The writer, which has `FlushNonExecutionFiles()` and `FlushExecutionFiles()`.
    """
    global _current
    if tensor_debug_mode not in _MODES:
        problem = NotImplementedError if tensor_debug_mode in _UNSUPPORTED_MODES else ValueError
        raise problem(f"tensor_debug_mode must be one of {', '.join(_MODES)}, not {tensor_debug_mode!r}.")
    if isinstance(tensor_dtypes, list | tuple):
        tensor_dtypes = frozenset(map(dtypes.as_dtype, tensor_dtypes)).__contains__ if tensor_dtypes else None
    elif tensor_dtypes is not None and not callable(tensor_dtypes):
        raise ValueError(f"tensor_dtypes must be a list of dtypes or a function of one, not {tensor_dtypes!r}.")
    pattern, root = re.compile(op_regex or ""), files.path_of(dump_root)
    mode, capacity = _MODES[tensor_debug_mode], max(circular_buffer_size, 0)

    def wants(op_type: str, dtype: dtypes.DType) -> Any:
        return dtype.is_numpy_compatible and pattern.match(op_type) and (not tensor_dtypes or tensor_dtypes(dtype))

    if _current and (_current.mode, _current.writer.capacity) != (mode, capacity):
        raise ValueError("A dump with another tensor_debug_mode or circular_buffer_size is on. Disable it first.")
    if not _current or _current.writer.dump_root != root:
        disable_dump_debug_info()
        _current = _Dump(events.DebugEventsWriter(root, capacity, version.VERSION), mode, wants)
        set_observer("dump", _current, sees_copies=False)
    _current.wants = wants
    return _current.writer


@atexit.register
def disable_dump_debug_info() -> None:
    """Ends the dump, if there is one, and closes its files. Functions that were traced meanwhile write no more."""
    global _current
    if _current:
        set_observer("dump", None)
        _current.writer.Close()
        _current = None
