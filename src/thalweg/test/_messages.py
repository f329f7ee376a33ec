"""Compares protobuf messages."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.message import Message

from thalweg._engine.formats import schemas, values


def _fields(message: Any) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def differences(a: Any, b: Any, tolerance: float = 0, path: str = "") -> Iterator[str]:
    """Describes each place where two messages differ. Floats may differ by the relative tolerance."""
    if isinstance(a, Message):
        a, b = _fields(a), _fields(b)
    if isinstance(a, Mapping):
        for key in sorted({*a, *b}):
            if key in a and key in b:
                yield from differences(a[key], b[key], tolerance, f"{path}/{key}")
            else:
                yield f"{path}/{key} is {'missing' if key in a else 'unexpected'}"
    elif hasattr(a, "__len__") and not isinstance(a, str | bytes):
        if len(a) != len(b):
            yield f"{path} should have {len(a)} items, but has {len(b)}"
        for index, pair in enumerate(zip(a, b)):
            yield from differences(*pair, tolerance, f"{path}/{index}")
    elif not (a == b or (isinstance(a, float) and (math.isclose(a, b, rel_tol=tolerance) or (a != a and b != b)))):
        yield f"{path} should be {a!r}, but is {b!r}"


def _attribute(value: Any) -> Any:
    """One spelling for each constant: a file may list the elements, repeat the last, or pack them."""
    if not value.HasField("tensor"):
        return value
    return type(value)(tensor=values.encode_tensor(values.decode_tensor(value.tensor)))


def _nodes(graph_def: Any) -> dict[str, Any]:
    def described(node: Any) -> dict[str, Any]:
        return {
            "op": node.op,
            "device": node.device,
            "inputs": [x.removesuffix(":0") for x in node.input if not x.startswith("^")],
            "control inputs": sorted(x for x in node.input if x.startswith("^")),
            "attr": {name: _attribute(value) for name, value in node.attr.items() if not name.startswith("_")},
        }

    if not isinstance(graph_def, schemas.message("GraphDef")):
        raise TypeError(f"Expected a GraphDef, but got a {type(graph_def).__name__}.")
    return {node.name: described(node) for node in graph_def.node}


def assert_equal_graph_def(expected: Any, actual: Any) -> None:
    """Raises AssertionError unless two GraphDefs have the same nodes, in any order. Versions are not compared."""
    if found := list(differences(_nodes(expected), _nodes(actual))):
        raise AssertionError("The graphs differ:\n  " + "\n  ".join(found))
