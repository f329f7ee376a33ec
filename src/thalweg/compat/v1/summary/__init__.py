"""TensorFlow 1's summaries: ops that give serialised Summary messages, and a writer to hand their values to."""

from thalweg._engine.formats.messages import Event, SessionLog, Summary, SummaryDescription, TaggedRunMetadata
from thalweg.compat.v1.summary._file_writer import FileWriter, FileWriterCache
from thalweg.compat.v1.summary._ops import (
    all_v2_summary_ops,
    audio,
    histogram,
    image,
    initialize,
    merge,
    merge_all,
    scalar,
    tensor_summary,
    text,
)

__all__ = [
    "Event",
    "FileWriter",
    "FileWriterCache",
    "SessionLog",
    "Summary",
    "SummaryDescription",
    "TaggedRunMetadata",
    "all_v2_summary_ops",
    "audio",
    "histogram",
    "image",
    "initialize",
    "merge",
    "merge_all",
    "scalar",
    "tensor_summary",
    "text",
]
