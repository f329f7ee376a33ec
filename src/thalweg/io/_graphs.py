"""Files for programs that build graphs."""

from typing import Any

from google.protobuf import text_format

from thalweg._engine.core.graph import Graph
from thalweg._engine.formats import files
from thalweg.compat.v1._graphs import GraphKeys
from thalweg.compat.v1._variables import Variable
from thalweg.io._files import matching_files


def write_graph(graph_or_graph_def: Any, logdir: files.Name, name: str, as_text: bool = True) -> str:
    """Writes a graph's GraphDef atomically, as text or binary, to `name` in `logdir`. Returns that path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    data = text_format.MessageToString(message).encode() if as_text else message.SerializeToString(deterministic=True)
    files.write(path := files.join(logdir, name), data)
    return path


def match_filenames_once(pattern: Any, name: str | None = None) -> Any:
    """A local variable that holds `matching_files(pattern)`, from when it is initialised."""
    return Variable(
        matching_files(pattern),
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES],
        validate_shape=False,
        name=name or "matching_filenames",
    )
