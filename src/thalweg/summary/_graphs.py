"""Graphs for TensorBoard's Graphs dashboard: one that is given, or those of the functions called during a trace."""

import contextlib
import logging
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats import encoding
from thalweg._engine.tracing.concrete import CALL_LOGS
from thalweg.summary._recording import record, write_for_plugin

_FUNCTION_GRAPHS, _PRE_OPTIMIZATION_GRAPH = 4, 2  # fields of RunMetadata, and of its FunctionGraphs
_warn = logging.getLogger("thalweg").warning


class _Trace:
    """One for the whole process, while it is on."""

    current: "_Trace | None" = None

    def __init__(self, with_graphs: bool, with_profile: bool) -> None:
        self.with_graphs, self.with_profile = with_graphs, with_profile
        self.graphs: dict[Any, None] = {}


def as_graph_def(graph: Any) -> Any:
    """A GraphDef, for one or for a Graph. None for anything else."""
    if isinstance(graph, tf.Graph):
        return graph.as_graph_def(add_shapes=True)
    return graph if type(graph).__name__ == "GraphDef" else None


def graph(graph_data: Any) -> Tensor:
    """Writes a Graph or a GraphDef as the run's graph, and gives whether it did. It must be called eagerly."""
    if context.graph is not None:
        raise ValueError("tf.summary.graph must be called eagerly, outside any function or graph.")

    def emit(handle: Tensor, step: Tensor) -> None:
        if (graph_def := as_graph_def(graph_data)) is None:
            raise ValueError(f"graph_data must be a tf.Graph or a GraphDef, not {graph_data!r}.")
        raw.WriteGraphSummary(handle, step, graph_def.SerializeToString())

    return record(emit, 0)


def trace_on(graph: bool = True, profiler: bool = False, profiler_outdir: str | None = None) -> None:
    """Starts to collect the graphs of the tf.functions that are called, in any thread, for `trace_export`.

    With `profiler`, it also takes a profile, which is written under `profiler_outdir` when the trace ends.
    """
    if context.graph is not None:
        _warn("tf.summary.trace_on does nothing inside a function or graph.")
    elif _Trace.current is not None:
        _warn("tf.summary.trace_on does nothing, since a trace is on already.")
    else:
        if profiler and profiler_outdir is None:
            _warn("tf.summary.trace_on takes no profile, since it was given no profiler_outdir.")
        elif profiler and profiler_outdir is not None:
            tf.profiler.experimental.start(profiler_outdir)
        _Trace.current = trace = _Trace(graph, profiler and profiler_outdir is not None)
        if graph:
            CALL_LOGS["summary"] = trace.graphs


def _field(number: int, message: bytes) -> bytes:
    return encoding.varints(number << 3 | 2, len(message)) + message


def trace_export(name: str, step: Any = None, profiler_outdir: str | None = None) -> None:
    """Writes the graphs that were collected since `trace_on`, and ends the trace."""
    if context.graph is not None:
        return _warn("tf.summary.trace_export does nothing inside a function or graph.")
    if (trace := _Trace.current) is None:
        raise ValueError("There is no trace to export. Call tf.summary.trace_on first.")

    if trace.with_profile and profiler_outdir:
        _warn("tf.summary.trace_export ignores profiler_outdir. The profile goes where trace_on was told.")

    def run_metadata() -> bytes:
        graph_defs = [as_graph_def(graph).SerializeToString() for graph in list(trace.graphs)]
        return b"".join(_field(_FUNCTION_GRAPHS, _field(_PRE_OPTIMIZATION_GRAPH, data)) for data in graph_defs)

    plugin = "graph_run_metadata_graph" if trace.with_graphs else "graph_run_metadata"
    write_for_plugin(plugin, name, run_metadata, step, content=b"1")  # the version of the plug-in's format
    trace_off()


def trace_off() -> None:
    """Ends any trace, and discards its graphs. Its profile is written."""
    trace, _Trace.current = _Trace.current, None
    CALL_LOGS.pop("summary", None)
    if trace is not None and trace.with_profile:
        with contextlib.suppress(tf.errors.UnavailableError):  # the program has stopped it already
            tf.profiler.experimental.stop()
