"""Functions on GraphDefs."""

from collections.abc import Mapping, Sequence
from typing import Any

from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.formats import schemas
from thalweg._engine.functional.graph_import import import_nodes, in_full
from thalweg.compat.v1._graphs import get_default_graph

__all__ = ["import_graph_def"]


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
) -> list[Any] | None:
    """Adds a GraphDef's nodes to the default graph. V1 loops and conditionals become While and If ops.

    A node that Thalweg can't run is kept as it is, and raises UnimplementedError only if it is run.

    Args:
        graph_def: the GraphDef.
        input_map: tensors to use instead of those with these names.
        return_elements: the names of the ops, and tensors as `op:index`, to return.
        name: the scope for the new ops: "import" by default, or none if it is "".
    """
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "full_name", None) != "tensorflow.GraphDef":
        raise TypeError(f"graph_def must be a GraphDef, not {type(graph_def).__name__}.")
    if not isinstance(input_map, Mapping | None) or not all(isinstance(key, str) for key in input_map or ()):
        raise TypeError(f"input_map must be a dictionary from names to tensors, not {input_map!r}.")
    if isinstance(return_elements, str) or not all(isinstance(key, str) for key in return_elements or ()):
        raise TypeError(f"return_elements must be a list of names, not {return_elements!r}.")
    own = schemas.message("GraphDef")()  # ops keep parts of it, and the caller may go on editing theirs
    own.ParseFromString(graph_def.SerializeToString())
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
