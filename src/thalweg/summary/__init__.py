"""Writes event files for TensorBoard, which need not be installed."""

from thalweg.summary import experimental
from thalweg.summary._graphs import graph, trace_export, trace_off, trace_on
from thalweg.summary._kinds import audio, histogram, image, scalar, text
from thalweg.summary._recording import record_if, should_record_summaries, write
from thalweg.summary._writers import SummaryWriter, create_file_writer, create_noop_writer, flush

__all__ = [
    "SummaryWriter",
    "audio",
    "create_file_writer",
    "create_noop_writer",
    "experimental",
    "flush",
    "graph",
    "histogram",
    "image",
    "record_if",
    "scalar",
    "should_record_summaries",
    "text",
    "trace_export",
    "trace_off",
    "trace_on",
    "write",
]
