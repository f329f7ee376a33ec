"""Adds the nodes of a GraphDef to a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.context import name_scope
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats import values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional import dataflow
from thalweg._engine.functional.importer import Builder
from thalweg._engine.functional.library import Body, Library, Node, decoding
from thalweg._engine.functional.translations import describe_arrays

_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21  # up to this version, a placeholder's empty shape meant any shape


def in_full(reference: str) -> str:
    """An input as `node:index` or `^node`."""
    return reference if ":" in reference or reference.startswith("^") else f"{reference}:0"


def _decode(graph_def: Any, library: Library) -> list[Node]:
    """The nodes in order, with V1 control flow made functional."""
    names = {proto.name for proto in graph_def.node}
    if len(names) != len(graph_def.node):
        raise Malformed("two of its nodes have the same name")
    # A V1 loop saves values for its gradient, which can't run here. That mustn't stop the loop itself.
    pushes = {proto.name for proto in graph_def.node if proto.op in ("StackPush", "StackPushV2")}
    nodes = []
    for proto in graph_def.node:
        node = library.decode_node(proto, f"node {proto.name!r} of {library.path}")
        if unknown := set(node.needs) - names:
            raise Malformed(f"its node {node.name!r} refers to {min(unknown)!r}, which doesn't exist")
        if len(node.inputs) < dataflow.INPUTS_NEEDED.get(dataflow.kind(node), 0):
            raise Malformed(f"its {node.op} node {node.name!r} has too few inputs")
        for function in node.functions:
            library.used_by(function)
        is_legacy = node.op == "Placeholder" and graph_def.versions.producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS
        if is_legacy and node.attrs.get("shape") == TensorShape([]):
            del node.attrs["shape"]
        after = [name for name in node.after if name not in pushes]
        nodes.append(node._replace(inputs=list(map(in_full, node.inputs)), after=after))
    return dataflow.structure(describe_arrays(nodes))


def _apply_stored_shapes(node: Node, outputs: Sequence[Tensor]) -> None:
    """Stored shapes go stale when a graph is edited, so they count only if they agree with what is inferred."""
    if node.proto is not None and "_output_shapes" in node.proto.attr:
        with decoding(node.origin):
            shapes = list(map(values.decode_shape, node.proto.attr["_output_shapes"].list.shape))
        for x, shape in zip(outputs, shapes):
            is_declared = node.op == "Placeholder" and "shape" in node.attrs
            if x._dtype.kind != "O" and x.shape.is_compatible_with(shape) and not is_declared:
                x.set_shape(shape)


def import_nodes(
    graph: Graph, graph_def: Any, prefix: str, mapped: Mapping[str, Any], path: str = "the imported GraphDef"
) -> dict[str, Any]:
    """Gives each op by `name` and each tensor by `name:index`. `mapped` replaces tensors, and ops as `^name`."""
    library = Library(graph_def.library, path)
    with decoding(f"graph in {path}"):
        nodes = _decode(graph_def, library)
    builder = Builder(library, Body([], nodes, [], library.path), whole_graph=True)
    operations: dict[str, Operation] = {}
    with graph.as_default(), name_scope(prefix):
        for node in nodes:
            after = [mapped.get(f"^{name}", operations.get(name)) for name in node.after]
            with graph.control_dependencies(after):
                outputs = builder.build(node, f"{prefix}{node.name}/")
            operations[node.name] = graph.last_operation
            if not mapped:  # other inputs may bring other shapes
                _apply_stored_shapes(node, outputs)
            for index, x in enumerate(outputs):
                if (replacement := mapped.get(key := f"{node.name}:{index}")) is not None:
                    if replacement.dtype is not x.dtype and x.dtype.kind != "O":
                        raise ValueError(
                            f"input_map gives {replacement.dtype.name} for {key!r}, which is {x.dtype.name}."
                        )
                    builder.tensors[key] = replacement
    elements = builder.tensors | operations
    if unused := [key for key in mapped if key.removeprefix("^") not in elements]:
        raise ValueError(
            f"input_map has keys that name nothing in the GraphDef, outside its loops and branches: {unused}."
        )
    return elements
