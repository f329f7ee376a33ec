"""TensorInfo messages, through which signatures name the values of a graph."""

from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.spec import is_composite, type_spec_from_value
from thalweg._engine.core.variable_parts import scoped
from thalweg._engine.formats import schemas, values
from thalweg._engine.functional.library import decoding
from thalweg._listing import listing
from thalweg.compat.v1._graphs import get_default_graph
from thalweg.saved_model._encoding import encode_type_spec
from thalweg.saved_model._meta_graphs import spec_of, tensor_names

__dir__ = listing(__name__)


def build_tensor_info(tensor: Any) -> Any:
    """The TensorInfo for a graph's tensor, variable, sparse tensor or other composite."""
    if context.graph is None:
        raise RuntimeError("build_tensor_info names a tensor of a graph, so it can't be used eagerly.")
    info = schemas.message("TensorInfo")()
    if is_composite(tensor) and not isinstance(tensor, SparseTensor):
        info.composite_tensor.type_spec.CopyFrom(encode_type_spec(type_spec_from_value(tensor)))
        info.composite_tensor.components.extend(map(build_tensor_info, nest.flatten(tensor, expand_composites=True)))
        return info
    info.dtype = tensor.dtype.as_datatype_enum
    info.tensor_shape.CopyFrom(values.encode_shape(tensor.shape))
    if isinstance(tensor, SparseTensor):
        for part in ("indices", "values", "dense_shape"):
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = getattr(tensor, "snapshot", tensor).name
    return info


def get_tensor_from_tensor_info(tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None) -> Any:
    """The value that a TensorInfo names in a graph: by default, the current one. Raises KeyError if it isn't there."""
    graph = graph or get_default_graph()

    def tensor(name: str) -> Any:
        return graph.get_tensor_by_name(scoped(name, import_scope))

    with decoding("TensorInfo"), graph.as_default():
        return spec_of(tensor_info, tensor).from_tensors(map(tensor, tensor_names(tensor_info)))
