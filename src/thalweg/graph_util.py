"""Functions on GraphDefs."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._engine.core import registry
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.formats import schemas
from thalweg._engine.functional.graph_import import import_nodes, in_full
from thalweg._engine.functional.op_defs import to_op_def
from thalweg._listing import listing
from thalweg.compat.v1._graphs import get_default_graph

__dir__ = listing(__name__)


def _drop_unknown_defaults(graph_def: Any, op_list: Any) -> None:
    definitions = {op_def.name: op_def for op_def in op_list.op}
    for node in itertools.chain(graph_def.node, *(function.node_def for function in graph_def.library.function)):
        if node.op in definitions and (op := registry.find(node.op)):
            known = {attr.name for attr in to_op_def(op).attr}
            for attr in definitions[node.op].attr:
                is_optional = attr.name in node.attr and attr.name not in known and attr.HasField("default_value")
                if is_optional and node.attr[attr.name].SerializeToString() == attr.default_value.SerializeToString():
                    del node.attr[attr.name]


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Adds a GraphDef's nodes to the default graph. V1 loops and conditionals become While and If ops.

    A node that Thalweg can't run is kept as it is, and raises UnimplementedError only if it is run.

    Args:
        graph_def: the GraphDef.
        input_map: tensors to use instead of those with these names.
        return_elements: the names of the ops, and tensors as `op:index`, to return.
        name: the scope for the new ops: "import" by default, or none if it is "".
        op_dict: unused, as in TensorFlow.
        producer_op_list: the OpList of the program that wrote the graph. An attribute that Thalweg doesn't know is
            dropped where it has its default value there.
    """
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "full_name", None) != "tensorflow.GraphDef":
        raise TypeError(f"graph_def must be a GraphDef, not {type(graph_def).__name__}.")
    if not isinstance(input_map, Mapping | None) or not all(isinstance(key, str) for key in input_map or ()):
        raise TypeError(f"input_map must be a dictionary from names to tensors, not {input_map!r}.")
    if isinstance(return_elements, str) or not all(isinstance(key, str) for key in return_elements or ()):
        raise TypeError(f"return_elements must be a list of names, not {return_elements!r}.")
    own = schemas.message("GraphDef")()  # ops keep parts of it, and the caller may go on editing theirs
    own.ParseFromString(graph_def.SerializeToString())
    if producer_op_list is not None:
        _drop_unknown_defaults(own, producer_op_list)
    graph = get_default_graph()
    with graph.as_default(), graph.name_scope("import" if name is None else name or context.scope) as prefix:
        mapped = {
            in_full(key): value if key.startswith("^") else convert_to_tensor(value)
            for key, value in (input_map or {}).items()
        }
    elements = import_nodes(graph, own, prefix, mapped)
    if missing := [key for key in return_elements or () if key not in elements]:
        raise ValueError(f"return_elements names nothing in the GraphDef, outside its loops and branches: {missing}.")
    return None if return_elements is None else [elements[key] for key in return_elements]
