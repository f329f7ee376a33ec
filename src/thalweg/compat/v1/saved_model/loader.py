"""Loads a SavedModel into a Session."""

import os
from collections.abc import Iterable
from typing import Any

from thalweg._engine.core.variable_parts import scoped
from thalweg._engine.formats import artifacts, files
from thalweg._engine.functional.library import decoding
from thalweg._listing import listing
from thalweg.compat.v1 import train
from thalweg.compat.v1._session import Session
from thalweg.saved_model import _load_options
from thalweg.saved_model._files import contains_saved_model, one_version, open_export
from thalweg.saved_model._load import load as _load_objects
from thalweg.saved_model._meta_graphs import asset_paths, init_op_name

__dir__ = listing(__name__, "load_v2")


maybe_saved_model_directory, load_v2 = contains_saved_model, _load_objects


def load(
    sess: Session, tags: Iterable[str], export_dir: files.Name, import_scope: str | None = None, **saver_kwargs: Any
) -> Any:
    """Adds the graph with these tags to a session's, restores its variables and runs its init op.

    Returns the MetaGraphDef. The keywords go to `import_meta_graph`, but for `options`: as in `tf.saved_model.load`,
    the model's ops can use no files outside its folder unless `LoadOptions().allow_files` says so.
    """
    options = _load_options.checked(saver_kwargs.pop("options", None))
    with one_version(folder := files.path_of(export_dir)):
        export = open_export(folder, tags, options)
        with files.restricted(export.access):
            with decoding(f"graph in {export.path}"):
                assets, init_op = asset_paths(export), init_op_name(export.meta_graph)
            with sess.graph.as_default():
                saver = train.import_meta_graph(export.meta_graph, import_scope=import_scope, **saver_kwargs)
            if saver is not None and not options.experimental_skip_checkpoint:
                saver.restore(sess, export.checkpoint())
        if init_op is not None:
            feeds = {scoped(name, import_scope): os.fsencode(path) for name, path in assets.items()}
            sess.run(scoped(init_op, import_scope), feeds)
        artifacts.report(artifacts.USED, folder)
    return export.meta_graph
