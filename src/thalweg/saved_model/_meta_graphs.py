"""What a MetaGraphDef says about its graph: the tensors of its signatures, its assets and its init op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

import thalweg
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.formats import files, schemas, values
from thalweg._engine.formats.encoding import Malformed
from thalweg.saved_model import _constants as constants
from thalweg.saved_model._files import Export
from thalweg.saved_model._structures import decode_type_spec


def tensor_names(info: Any) -> list[str]:
    """The graph's tensors that a TensorInfo stands for, in the order in which its value flattens."""
    match info.WhichOneof("encoding"):
        case "name":
            return [info.name]
        case "coo_sparse":
            parts = info.coo_sparse
            return [parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name]
        case "composite_tensor":
            return [part.name for part in info.composite_tensor.components]
    raise Malformed("a TensorInfo names no tensor")


def spec_of(info: Any, tensor: Callable[[str], Any], name: str | None = None) -> Any:
    """The spec of the value that a TensorInfo describes. `tensor` finds one by name."""
    if info.HasField("composite_tensor"):
        return decode_type_spec(info.composite_tensor.type_spec)
    first, *rest = map(tensor, tensor_names(info))
    if not rest:
        return TensorSpec.from_tensor(first, name)
    shape = values.decode_shape(info.tensor_shape) if info.HasField("tensor_shape") else None
    return thalweg.SparseTensorSpec(shape, rest[0].dtype)


def asset_path(export: Export, filename: str) -> str:
    """Where an asset is. Raises PermissionDeniedError if that is outside what the model may read."""
    path = files.join(files.absolute(export.folder), constants.ASSETS_DIRECTORY, filename)
    export.access.check(path)
    return path


def asset_paths(export: Export) -> dict[str, str]:
    """The path that each asset's tensor must be given, by the tensor's name. Older files list them in a collection."""
    meta_graph = export.meta_graph
    assets = list(meta_graph.asset_file_def)
    if not assets and constants.ASSETS_KEY in meta_graph.collection_def:
        packed = meta_graph.collection_def[constants.ASSETS_KEY].any_list.value
        try:
            assets = [schemas.message("AssetFileDef").FromString(item.value) for item in packed]
        except DecodeError:
            raise Malformed("one of its assets is not a valid message") from None
    return {asset.tensor_info.name: asset_path(export, asset.filename) for asset in assets}


def collected_names(meta_graph: Any, key: str) -> list[str]:
    """The names in a collection of ops or tensors."""
    return list(meta_graph.collection_def[key].node_list.value) if key in meta_graph.collection_def else []


def init_op_name(meta_graph: Any) -> str | None:
    """The op to run once the variables are restored, if there is one."""
    if (key := constants.INIT_OP_SIGNATURE_KEY) in meta_graph.signature_def:
        return meta_graph.signature_def[key].outputs[key].name
    for key in (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY):
        if names := collected_names(meta_graph, key):
            if len(names) > 1:
                raise Malformed(f"its collection {key!r} holds {len(names)} ops, and not one")
            return names[0]
    return None
