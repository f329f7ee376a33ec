"""The files of a SavedModel: its graph, and the values of its variables."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import files, schemas
from thalweg._engine.formats.bundle import BundleReader

SERVING = "serve"
TRAINING = "train"
DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"

GRAPH_FILE = "saved_model.pb"
_TEXT_GRAPH_FILE = "saved_model.pbtxt"
_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def contains_saved_model(export_dir: str | os.PathLike[str]) -> bool:
    """Whether a folder has a SavedModel's graph file. The file is not read."""
    return any(files.is_file(files.join(export_dir, name)) for name in (GRAPH_FILE, _TEXT_GRAPH_FILE))


def read_meta_graph(folder: str, tags: str | Iterable[str] | None) -> Any:
    """The MetaGraphDef with just these tags, or the only one if `tags` is None."""
    path = files.join(folder, GRAPH_FILE)
    if not files.is_directory(folder):
        raise FileNotFoundError(f"There is no SavedModel at {folder}: it is not a folder.")
    if not contains_saved_model(folder):
        raise FileNotFoundError(f"There is no SavedModel at {folder}: it has no {GRAPH_FILE}.")
    if not files.is_file(path):
        raise errors.UnimplementedError(None, None, f"Thalweg can't read the {_TEXT_GRAPH_FILE} in {folder}.")
    try:
        graphs = schemas.message("SavedModel").FromString(files.read(path)).meta_graphs
    except DecodeError:
        raise OSError(f"{path} is truncated or damaged: it is not a valid SavedModel message.") from None
    if not graphs:
        raise OSError(f"{path} is truncated or damaged: it holds no graph.")

    offered = [sorted(graph.meta_info_def.tags) for graph in graphs]
    if tags is None and len(graphs) == 1:
        return graphs[0]
    if tags is None:
        raise ValueError(f"{path} holds several graphs, so `tags` must choose one of {offered}.")
    wanted = sorted({tags} if isinstance(tags, str) else set(tags))
    if wanted not in offered:
        raise ValueError(f"{path} has no graph with the tags {wanted}. Its graphs have the tags {offered}.")
    return graphs[offered.index(wanted)]


class Checkpoint:
    """The values of the variables among a SavedModel's objects."""

    def __init__(self, folder: str, objects: Any) -> None:
        self.prefix = files.join(folder, "variables", "variables")
        try:
            self._reader = BundleReader(self.prefix)
        except errors.NotFoundError as error:
            raise FileNotFoundError(error.message) from None
        self._keys = _value_keys(objects, self._read_objects())

    def _read_objects(self) -> Any:
        if _OBJECT_GRAPH_KEY not in self._reader or self._reader.dtype(_OBJECT_GRAPH_KEY) is not dtypes.string:
            raise self.mismatch("it has no object graph")
        try:
            return schemas.message("TrackableObjectGraph").FromString(self._read(_OBJECT_GRAPH_KEY).item()).nodes
        except (DecodeError, ValueError):
            raise self.mismatch("its object graph is not a valid message") from None

    def _read(self, key: str) -> Array:
        try:
            return self._reader.read(key)
        except errors.NotFoundError as error:
            raise FileNotFoundError(error.message) from None

    def mismatch(self, cause: str) -> errors.DataLossError:
        """The error for a checkpoint that is intact, but is not the model's."""
        return errors.DataLossError(None, None, f"The checkpoint {self.prefix} doesn't fit {GRAPH_FILE}: {cause}.")

    def value(self, node_id: int, name: str) -> Array:
        """The value of the variable with this id and name."""
        if node_id not in self._keys or self._keys[node_id] not in self._reader:
            raise self.mismatch(f"it has no value for the variable {name!r}")
        return self._read(self._keys[node_id])


def _value_keys(objects: Any, stored: Any) -> dict[int, str]:
    """The checkpoint key of each variable. The two graphs may number objects differently, so paths pair them up."""
    partners: dict[int, int] = {}
    waiting = [(0, 0)]
    while waiting:
        ours, theirs = waiting.pop()
        if ours not in partners and 0 <= ours < len(objects) and 0 <= theirs < len(stored):
            partners[ours] = theirs
            if children := {child.local_name: child.node_id for child in stored[theirs].children}:
                waiting += [
                    (x.node_id, children[x.local_name]) for x in objects[ours].children if x.local_name in children
                ]

    for ours, theirs in list(partners.items()):
        slots = {
            (x.original_variable_node_id, x.slot_name): x.slot_variable_node_id for x in stored[theirs].slot_variables
        }
        for slot in objects[ours].slot_variables:
            partner = slots.get((partners.get(slot.original_variable_node_id), slot.slot_name), -1)
            if 0 <= partner < len(stored):
                partners[slot.slot_variable_node_id] = partner

    return {
        ours: attribute.checkpoint_key
        for ours, theirs in partners.items()
        for attribute in stored[theirs].attributes
        if attribute.name == "VARIABLE_VALUE"
    }
