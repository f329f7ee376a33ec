"""`tf.saved_model.save`: the files of an export."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.origin import innermost
from thalweg._engine.checkpoints.saving import snapshot
from thalweg._engine.checkpoints.values import holder_of, storages_of
from thalweg._engine.core.context import EXPORTED, REPLICATED, as_replica, context, entered, name_scope
from thalweg._engine.core.lifting import inside_function
from thalweg._engine.core.object_graph import ObjectGraph
from thalweg._engine.core.trackable import Trackable
from thalweg._engine.formats import bundle, files, schemas
from thalweg._engine.routines import hashing
from thalweg.distribute._current import job_of
from thalweg.saved_model import _checksums, _constants
from thalweg.saved_model._export import Export
from thalweg.saved_model._layout import DEBUG_FILE, FINGERPRINT_FILE, GRAPH_FILE, NEW_EXPORT, checkpoint_prefix
from thalweg.saved_model._publishing import publish
from thalweg.saved_model._save_options import SaveOptions, VariablePolicy

_LARGEST_MESSAGE = 2**31 - 2**24  # protobuf's limit, less room for the seal


def save(obj: Any, export_dir: files.Name, signatures: Any = None, options: SaveOptions | None = None) -> None:
    """Saves an object, with the variables, functions, tables and assets that it tracks, for `load` and for servers.

    The save is atomic and durable. It replaces any model in the folder, and keeps the folder's other files.
    Of several workers that save to one folder, only the first writes.

    Args:
        obj: a trackable object, such as a `tf.Module`.
        export_dir: the folder, which is made if need be.
        signatures: what a server offers: a concrete function or one with an `input_signature`, or a dict of those.
            By default, a loaded model keeps its own, and any other object gets its only such function, if it has one.
        options: a `tf.saved_model.SaveOptions`.
    """
    save_objects(obj, export_dir, signatures, options)


def save_objects(obj: Any, export_dir: files.Name, signatures: Any, options: SaveOptions | None) -> ObjectGraph:
    """Does the work of `save`, and returns what was saved."""
    if inside_function():
        raise AssertionError("tf.saved_model.save can't be called inside a tf.function.")
    if context.graph is not None:
        message = "Thalweg's tf.saved_model.save can't be called in a tf.Graph. Use tf.compat.v1.saved_model.Builder."
        raise errors.UnimplementedError(None, None, message)
    if not isinstance(obj, Trackable):
        raise ValueError(f"Only a trackable object, such as a tf.Module, can be saved, not a {type(obj).__name__}.")
    if not isinstance(options := options or SaveOptions(), SaveOptions):
        raise TypeError(f"options must be a tf.saved_model.SaveOptions, not {options!r}.")
    if not os.fspath(export_dir):
        raise ValueError("export_dir is empty. For the working directory, give '.'.")
    holders = list(map(holder_of, ObjectGraph(obj).nodes)) if REPLICATED else []
    job = job_of(holders)
    # If some variable has several copies, functions are traced again, for the one copy that is saved.
    has_copies = job is not None or any(len(storages_of([holder])) > 1 for holder in holders)
    if has_copies and options.experimental_variable_policy is VariablePolicy.EXPAND_DISTRIBUTED_VARIABLES:
        raise errors.UnimplementedError(None, None, "Thalweg doesn't support EXPAND_DISTRIBUTED_VARIABLES.")
    assets = files.join(export_dir, _constants.ASSETS_DIRECTORY)
    with entered(None), name_scope(""):
        with as_replica(EXPORTED if has_copies else None):
            export = Export(obj, signatures, options, assets)
        if (size := export.meta_graph.ByteSize()) > _LARGEST_MESSAGE:
            raise ValueError(
                f"The model's graph takes {size} bytes, over the limit of 2 GiB. Make its constants variables."
            )
        # All workers take the values, since reading some is a collective.
        prefix = checkpoint_prefix(files.join(folder := files.resolved(export_dir), NEW_EXPORT))
        write_variables = snapshot(export.objects, prefix, options._checkpoint_options()._sharding())

        def finish() -> None:
            publish(folder, lambda place: _write(place, write_variables, export, options))
            # TensorFlow makes this folder even if it is empty, and scripts copy files there.
            if files.is_local(export_dir) and not files.exists(assets):
                files.make_directories(assets, durable=False)

        if job:
            job.once(finish, f"the saving of the model {folder.rstrip('/')}")
        else:
            finish()
    return export.objects


def _write(folder: str, write_variables: Callable[[], Any], export: Export, options: SaveOptions) -> None:
    write_variables()
    for name, source in export.assets.items():
        for inner in [[path] for path in files.paths_under(source)] if files.is_directory(source) else [[]]:
            files.copy(files.join(source, *inner), files.join(folder, _constants.ASSETS_DIRECTORY, name, *inner))
    if options.save_debug_info:
        files.write(files.join(folder, DEBUG_FILE), _debug_info(export.library.origins))
    model = schemas.message("SavedModel")(saved_model_schema_version=_constants.SAVED_MODEL_SCHEMA_VERSION)
    model.meta_graphs.append(export.meta_graph)
    graph = _serialised(model)
    files.write(files.join(folder, FINGERPRINT_FILE), _fingerprint(graph, export.meta_graph, checkpoint_prefix(folder)))
    files.write(files.join(folder, GRAPH_FILE), _checksums.seal(graph, folder, files.paths_under(folder)))


def _serialised(message: Any) -> bytes:
    return message.SerializeToString(deterministic=True)


def _fingerprint(graph: bytes, meta_graph: Any, prefix: str) -> bytes:
    signatures = schemas.message("MetaGraphDef")(signature_def=meta_graph.signature_def)
    parts = {
        "saved_model_checksum": graph,
        "graph_def_program_hash": _serialised(meta_graph.graph_def),
        "signature_def_hash": _serialised(signatures),
        "saved_object_graph_hash": _serialised(meta_graph.object_graph_def),
        "checkpoint_hash": files.read(bundle.index_path(prefix)),
    }
    hashes = hashing.hashes(np.array(list(parts.values()), object))
    return _serialised(schemas.message("FingerprintDef")(**dict(zip(parts, map(int, hashes)))))


def _debug_info(origins: Mapping[str, str]) -> bytes:
    info, sources = schemas.message("GraphDebugInfo")(), {}  # type: ignore[var-annotated]
    for key, origin in origins.items():
        file, line = innermost(origin)
        if line.isdecimal():
            info.traces[key].file_line_cols.add(file_index=sources.setdefault(file, len(sources)), line=int(line))
    info.files.extend(sources)
    return _serialised(info)
