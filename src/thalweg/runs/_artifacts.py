"""Knows a checkpoint or model by its contents, since paths are overwritten, moved and spelled in many ways."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from typing import NamedTuple

from thalweg._engine.base import errors
from thalweg._engine.formats import bundle, files
from thalweg._engine.formats.artifacts import Entries
from thalweg.saved_model._layout import GRAPH_FILE, TEXT_GRAPH_FILE, checkpoint_prefix, whole_export
from thalweg.train._state import latest_checkpoint

_BUNDLE_SUFFIX = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")
_IN_MODEL = re.compile(r"[/\\](variables[/\\]variables|saved_model\.pb(txt)?)$")


class Artifact(NamedTuple):
    """Where something is, what it is, and the SHA-256 that stands for its contents."""

    path: str
    kind: str
    fingerprint: str


def _of_bundle(entries: Entries) -> str:
    """The index has a checksum of each tensor, so no data need be read. How it is sharded doesn't count."""
    tensors = [(key, x.dtype, [dim.size for dim in x.shape.dim], x.crc32c) for key, x in sorted(entries.items())]
    parts = (b"%d:%s %d %a %d\n" % (len(key), key, dtype, shape, crc) for key, dtype, shape, crc in tensors)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _of_file(path: str) -> str:
    digest = hashlib.sha256()
    with files.open_file(path) as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()


def _of_parts(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()


def _stored_bundle(prefix: str) -> str | None:
    return _of_bundle(bundle.BundleReader(prefix).entries()) if files.is_file(bundle.index_path(prefix)) else None


def _model_at(folder: str) -> Artifact | None:
    export = whole_export(folder)
    for name in (GRAPH_FILE, TEXT_GRAPH_FILE):
        if files.is_file(graph := files.join(export, name)):
            variables = _stored_bundle(checkpoint_prefix(export)) or ""
            return Artifact(folder, "SavedModel", _of_parts(_of_file(graph), variables))
    return None


def place_of(name: files.Name) -> str:
    """One spelling for a path, whether or not anything is there. One of a checkpoint's files gives its prefix."""
    path = files.path_of(name)
    prefix = _BUNDLE_SUFFIX.sub("", path)
    with contextlib.suppress(errors.DataLossError):  # other programs have files named `.index` too
        if prefix != path and (not files.exists(path) or _stored_bundle(prefix)):
            path = prefix
    return files.resolved(path).rstrip("/") or "/"


def identify(name: files.Name, entries: Entries | None = None) -> Artifact | None:
    """What is at a path, if anything. A part of a SavedModel stands for the whole, and a folder for its latest."""
    path = place_of(name) if entries is None else files.resolved(name)
    if (entries is None or _IN_MODEL.search(path)) and (model := _model_at(_IN_MODEL.sub("", path))):
        return model
    if entries is None and files.is_file(path):
        return Artifact(path, "file", _of_file(path))
    if fingerprint := _stored_bundle(path) if entries is None else _of_bundle(entries):
        return Artifact(path, "checkpoint", fingerprint)
    if not files.is_directory(path):
        return None
    if (latest := latest_checkpoint(path)) is not None:
        return identify(latest)
    parts = [x for inner in files.paths_under(path) for x in (inner, _of_file(files.join(path, inner)))]
    return Artifact(path, "folder", _of_parts(*parts))
