"""Writes graphs, and the variables of a Session, as a SavedModel."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.formats import files, schemas
from thalweg._listing import listing
from thalweg.compat.v1 import train
from thalweg.compat.v1._arguments import refuse
from thalweg.compat.v1._graphs import GraphKeys, get_default_graph
from thalweg.compat.v1._session import Session
from thalweg.compat.v1.saved_model.signature_def_utils import predict_signature_def
from thalweg.saved_model import _constants as names
from thalweg.saved_model._files import write_saved_model
from thalweg.saved_model._layout import checkpoint_prefix

__dir__ = listing(__name__, "Builder", "simple_save")


def _check_signatures(signatures: Mapping[str, Any]) -> None:
    for key, signature in signatures.items():
        if key in (names.INIT_OP_SIGNATURE_KEY, names.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f"The signature key {key!r} is reserved.")
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            parts = info.composite_tensor.components or [info]
            if not all(part.WhichOneof("encoding") and part.dtype for part in parts):
                raise AssertionError(
                    f"Each TensorInfo in the signature {key!r} needs a name and a dtype, unlike: {info}"
                )


class SavedModelBuilder:
    """Collects graphs that share one set of variables. The folder holds no model until `save` has finished."""

    def __init__(self, export_dir: files.Name) -> None:
        self._folder = files.path_of(export_dir)
        if files.exists(self._folder) and files.list_directory(self._folder):
            raise AssertionError(f"{self._folder} is not empty. Choose a new folder, or empty this one.")
        files.make_directories(self._folder)
        self._model = schemas.message("SavedModel")(saved_model_schema_version=names.SAVED_MODEL_SCHEMA_VERSION)
        self._assets: dict[str, str] = {}  # the name of each file's copy

    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Any = None,
    ) -> None:
        """Adds the first graph, which is the current one, and saves the session's variables. See `add_meta_graph`."""
        if self._model.meta_graphs:
            raise AssertionError("The variables are saved already. Use add_meta_graph for the other graphs.")
        init_op = legacy_init_op if main_op is None else main_op
        self._add(
            sess, tags, signature_def_map or {}, assets_collection, init_op, clear_devices, strip_default_attrs, saver
        )

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Any = None,
    ) -> None:
        """Adds the current graph under some tags, to share the variables that are saved.

        Args:
            tags: what picks this graph when the model is loaded.
            signature_def_map: SignatureDefs by key.
            assets_collection: constants that hold the names of files, which are copied into the model.
            legacy_init_op: the old name of `main_op`.
            clear_devices: whether to leave out the ops' devices.
            main_op: the op to run when the variables have been restored.
            strip_default_attrs: whether to leave out attributes that have their default values.
            saver: the Saver that restores the variables, if not one for them all.
        """
        if not self._model.meta_graphs:
            raise AssertionError("The first graph must come through add_meta_graph_and_variables.")
        init_op = legacy_init_op if main_op is None else main_op
        self._add(
            None, tags, signature_def_map or {}, assets_collection, init_op, clear_devices, strip_default_attrs, saver
        )

    def _add(
        self, sess: Any, tags: Any, signatures: Any, assets: Any, init_op: Any, clear: bool, strip: bool, saver: Any
    ) -> None:
        _check_signatures(signatures)
        if not isinstance(init_op, Operation | None):
            raise TypeError(f"main_op must be an Operation, not {init_op!r}.")
        graph = get_default_graph()
        if init_op is not None and any(map(graph.get_collection, (names.MAIN_OP_KEY, names.LEGACY_INIT_OP_KEY))):
            raise ValueError("The graph's collections name a main op already, so no other can be given.")
        described = list(map(self._copy_asset, assets or ()))
        saver = saver or train.Saver(sharded=True, allow_empty=True)
        if sess is not None:
            files.make_directories(files.join(self._folder, names.VARIABLES_DIRECTORY))
            saver.save(sess, checkpoint_prefix(self._folder), write_meta_graph=False, write_state=False)
        meta_graph = saver.export_meta_graph(clear_devices=clear, strip_default_attrs=strip)
        meta_graph.meta_info_def.tags.extend(tags)
        for key, signature in signatures.items():
            meta_graph.signature_def[key].CopyFrom(signature)
        if init_op is not None:
            meta_graph.collection_def[names.MAIN_OP_KEY].node_list.value.append(init_op.name)
        if described:  # in place of those of a model that was loaded into the graph
            meta_graph.collection_def.pop(names.ASSETS_KEY, None)
        for asset in described:
            meta_graph.collection_def[names.ASSETS_KEY].any_list.value.add().Pack(asset)
        self._model.meta_graphs.append(meta_graph)

    def _copy_asset(self, tensor: Any) -> Any:
        is_text = isinstance(tensor, Tensor) and tensor.dtype is dtypes.string
        if not is_text or (value := static_value(tensor, rely=False)) is None or value.size != 1:
            raise TypeError(f"An asset must be a constant that holds one file's name, not {tensor!r}.")
        source = files.absolute(value.item())
        if source not in self._assets:
            base = os.path.basename(source)
            choices = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(1)))
            name = next(choice for choice in choices if choice not in self._assets.values())
            files.copy(source, files.join(self._folder, names.ASSETS_DIRECTORY, name))
            self._assets[source] = name
        return schemas.message("AssetFileDef")(tensor_info={"name": tensor.name}, filename=self._assets[source])

    def save(
        self,
        as_text: bool = False,
        experimental_image_format: bool = False,
        experimental_image_writer_options: Any = None,
    ) -> bytes:
        """Writes the graph file, which completes the model, and returns its path."""
        refuse(
            experimental_image_format=experimental_image_format or None,
            experimental_image_writer_options=experimental_image_writer_options,
        )
        return os.fsencode(write_saved_model(self._model, self._folder, as_text))


Builder = SavedModelBuilder


def simple_save(
    session: Session,
    export_dir: files.Name,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Exports a session's graph for serving, with one signature between these tensors, and the graph's assets."""
    with session.graph.as_default() as graph:
        signatures = {names.DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)}
        builder, assets = SavedModelBuilder(export_dir), graph.get_collection(GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, [names.SERVING], signatures, assets, legacy_init_op, True)
    builder.save()
