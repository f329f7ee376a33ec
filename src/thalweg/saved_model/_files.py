"""Finds, reads and checks the files of a SavedModel."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from thalweg._engine.base import errors
from thalweg._engine.formats import artifacts, bundle, files, schemas
from thalweg.saved_model import _checksums
from thalweg.saved_model._constants import ASSETS_DIRECTORY, VARIABLES_DIRECTORY
from thalweg.saved_model._layout import GRAPH_FILE, TEXT_GRAPH_FILE, checkpoint_prefix, whole_export
from thalweg.saved_model._load_options import LoadOptions


class DamagedGraphError(errors.DataLossError, OSError):
    """The graph file is not a SavedModel. Code that was written for TensorFlow expects an OSError."""


def contains_saved_model(export_dir: str | os.PathLike[str]) -> bool:
    """Whether a folder has a SavedModel's graph file. The file is not read."""
    folder = whole_export(files.path_of(export_dir))
    return any(files.is_file(files.join(folder, name)) for name in (GRAPH_FILE, TEXT_GRAPH_FILE))


def _parse_text(contents: bytes) -> Any:
    from google.protobuf import text_format  # slow to import, and seldom needed

    model = schemas.message("SavedModel")()
    try:
        return text_format.Parse(contents, model, descriptor_pool=model.DESCRIPTOR.file.pool, allow_unknown_field=True)
    except (text_format.Error, ValueError, TypeError, RecursionError) as problem:
        raise DecodeError(str(problem)[:200]) from None


def read_saved_model(folder: str, skip_variables: bool = False) -> tuple[str, Any]:
    """The path of a folder's graph file, and the SavedModel in it. Checksums are verified where there are any."""
    paths = (files.join(folder, name) for name in (GRAPH_FILE, TEXT_GRAPH_FILE))
    if (path := next(filter(files.is_file, paths), None)) is None:
        cause = f"it has no {GRAPH_FILE}" if files.is_directory(folder) else "it is not a folder"
        raise FileNotFoundError(f"There is no SavedModel at {folder}: {cause}.")
    contents = files.read(path)
    _checksums.verify(folder, contents, skip_variables)
    try:
        model = (schemas.message("SavedModel").FromString if path.endswith(GRAPH_FILE) else _parse_text)(contents)
        if not model.meta_graphs:
            raise DecodeError("it holds no graph")
    except DecodeError as cause:
        message = f"{path} is truncated or damaged, at or before offset {len(contents)}: {cause}."
        raise DamagedGraphError(None, None, message) from None
    return path, model


def write_saved_model(model: Any, folder: str, as_text: bool) -> str:
    """Writes the graph file, with a seal for all that is in the folder unless it is text, and returns its path."""
    path = files.join(folder, TEXT_GRAPH_FILE if as_text else GRAPH_FILE)
    if as_text:
        files.write(path, str(model).encode())
    else:
        parts = ASSETS_DIRECTORY, VARIABLES_DIRECTORY
        held = [f"{part}/{name}" for part in parts for name in files.paths_under(files.join(folder, part))]
        files.write(path, _checksums.seal(model.SerializeToString(deterministic=True), folder, held))
    artifacts.report(artifacts.MADE, folder)
    return path


def _version(export_dir: str) -> Any:
    try:
        return files.stat(files.join(whole_export(export_dir), GRAPH_FILE))
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return None


@contextlib.contextmanager
def one_version(export_dir: str) -> Iterator[None]:
    """Raises AbortedError if a save replaces the model during the block, which may then have read parts of both."""
    before = _version(export_dir)
    try:
        yield
    except (errors.DataLossError, errors.NotFoundError, FileNotFoundError):
        if _version(export_dir) == before:
            raise
    else:
        if _version(export_dir) == before:
            return
    raise errors.AbortedError(None, None, f"{export_dir} was replaced while it was being loaded. Load it again.")


class Export(NamedTuple):
    """One of a model's graphs, and where it came from."""

    folder: str
    path: str  # of the graph file
    meta_graph: Any
    access: files.Access  # what the model's own ops and assets are held to

    def checkpoint(self) -> str:
        """The prefix of the variables' files. Raises FileNotFoundError if they are missing."""
        prefix = checkpoint_prefix(self.folder)
        if not files.is_file(index := bundle.index_path(prefix)):
            raise FileNotFoundError(f"The SavedModel at {self.folder} lacks its variables: there is no {index}.")
        return prefix


def open_export(export_dir: str, tags: str | Iterable[str] | None, options: LoadOptions) -> Export:
    """The graph with just these tags, or the only one if `tags` is None."""
    folder = whole_export(export_dir)
    partial = options.experimental_skip_checkpoint or options.allow_partial_checkpoint
    path, model = read_saved_model(folder, partial)
    graphs = model.meta_graphs
    offered = [sorted(set(graph.meta_info_def.tags)) for graph in graphs]
    if tags is None and len(graphs) > 1:
        raise ValueError(f"{path} holds several graphs, so `tags` must choose one of {offered}.")
    wanted = offered[0] if tags is None else sorted({tags} if isinstance(tags, str) else set(tags))
    if wanted not in offered:
        error = ValueError if graphs[0].HasField("object_graph_def") else RuntimeError
        raise error(f"{path} has no graph with the tags {wanted}. Its graphs have the tags {offered}.")
    origin = os.path.dirname(files.resolved(path)) if files.is_local(path) else ""
    access = options._access._replace(folders=(files.absolute(export_dir), *options._access.folders), origin=origin)
    return Export(folder, path, graphs[offered.index(wanted)], access)
