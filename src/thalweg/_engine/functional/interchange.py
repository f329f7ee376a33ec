"""What graphs, ops and concrete functions do with protobuf messages. They reach this module through the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.origin import user_line
from thalweg._engine.core import registry
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats import schemas, values
from thalweg._engine.functional.exporter import Exporter
from thalweg._engine.functional.importer import Builder
from thalweg._engine.functional.library import Body, Library
from thalweg._engine.functional.op_defs import to_op_def

__all__ = ["create_op", "stored_attr", "to_function_def", "to_graph_def", "to_node_def", "to_op_def"]


def to_graph_def(graph: Graph, start: int, add_shapes: bool) -> Any:
    """See `Graph.as_graph_def`."""
    return Exporter(add_shapes).graph_def(graph, start)


def to_function_def(body: FuncGraph) -> Any:
    """See `ConcreteFunction.function_def`."""
    return Exporter().function_def(body)


def to_node_def(operation: Operation) -> Any:
    """See `Operation.node_def`."""
    node = Exporter().node_def(operation)
    node.input.extend(x.name.removesuffix(":0") for x in operation.inputs)
    node.input.extend(f"^{x.name}" for x in operation.control_inputs)
    return node


def stored_attr(operation: Operation, name: str) -> Any:
    """See `Operation.get_attr`."""
    stored = Exporter().node_def(operation).attr
    if name not in stored:
        raise ValueError(f"{operation.type} has no attribute {name!r}.")
    value = stored[name]
    is_list = value.WhichOneof("value") in ("list", None)
    found = [
        (field.name, x)
        for field, xs in (value.list if is_list else value).ListFields()
        for x in (xs if is_list else [xs])
    ]
    items = [values.decode_dtype(x) if field == "type" else x for field, x in found]
    return items if is_list else items[0]


def create_op(
    graph: Graph,
    op_type: str,
    inputs: Sequence[Tensor],
    dtypes: Sequence[Any] | None,
    input_types: Sequence[Any] | None,
    name: str | None,
    attrs: Mapping[str, Any],
) -> Operation:
    """See `Graph.create_op`."""
    if not all(isinstance(x, Tensor) for x in inputs):
        raise TypeError(f"The inputs of {op_type} must be a flat list of tensors, not {inputs!r}.")
    if input_types is not None and [x.dtype for x in inputs] != list(map(as_dtype, input_types)):
        raise TypeError(f"The inputs of {op_type} have the dtypes {[x.dtype for x in inputs]}, not {input_types}.")
    if dtypes is None and not registry.find(op_type):
        raise errors.NotFoundError(None, None, f"Thalweg doesn't have the op {op_type}. To store it, give its dtypes.")
    proto = schemas.message("NodeDef")(name=name or op_type, op=op_type, input=[f"{i}:0" for i in range(len(inputs))])
    for key, value in attrs.items():
        stored = value if type(value).__name__ == "AttrValue" else values.encode_attr(value)
        proto.attr[key].ParseFromString(stored.SerializeToString())  # it may be TensorFlow's class of that name
    library = Library(schemas.message("FunctionDefLibrary")(), "create_op")
    node = library.decode_node(proto, f"node {proto.name!r} made at {user_line()}")
    builder = Builder(library, Body([], [node], [], node.origin), whole_graph=True)
    builder.tensors.update(zip(proto.input, inputs))
    with graph.as_default():
        builder.build(node, node.name, None if dtypes is None else list(map(as_dtype, dtypes)))
    return graph.last_operation
