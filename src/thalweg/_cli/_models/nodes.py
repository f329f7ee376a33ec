"""Looks through a GraphDef, and the graph that it is imported as, without running either."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from thalweg._cli._models.model import MISSING, Box, Signature, Stored, shape_text
from thalweg._engine.base import errors, nest
from thalweg._engine.core import pruning, registry
from thalweg._engine.core.graph import FuncGraph, Graph, Operation
from thalweg._engine.formats import schemas, values
from thalweg._engine.functional import dataflow, translations
from thalweg._engine.functional.library import Library, producer

Key = tuple[str, str]  # a node's op and its name
_PASSING = ("Identity", "IdentityN", "StopGradient")


def all_nodes(graph_def: Any) -> Iterator[Any]:
    """Those of the graph, and then those of its functions."""
    return itertools.chain(graph_def.node, *(function.node_def for function in graph_def.library.function))


def constants(graph_def: Any) -> list[Stored]:
    found = []
    for node in all_nodes(graph_def):
        if node.op == "Const" and "value" in node.attr:
            tensor = node.attr["value"].tensor
            shape = tuple(x.size for x in tensor.tensor_shape.dim)
            try:
                dtype = values.decode_dtype(tensor.dtype)
                name, count = dtype.name, dtype.size * math.prod(shape)
            except errors.OpError:
                name, count = schemas.enum_name("DataType", tensor.dtype), tensor.ByteSize()
            if name == "string":
                count = sum(map(len, tensor.string_val)) + len(tensor.tensor_content)
            found.append(Stored(node.name, name, shape, count))
    return found


def needed_by(graph_def: Any, tensors: Iterable[str]) -> set[Key]:
    """The nodes that some tensors depend on, with all those of the functions that they use."""
    by_name = {node.name: node for node in graph_def.node}
    functions = {function.signature.name: function for function in graph_def.library.function}
    waiting = [(by_name.pop(name), True) for name in set(map(producer, tensors)) if name in by_name]
    for node, is_outermost in waiting:
        if is_outermost:
            waiting += [(by_name.pop(name), True) for name in map(producer, node.input) if name in by_name]
        held = (function.name for attr in node.attr.values() for function in (attr.func, *attr.list.func))
        for name in functions.keys() & {node.op, *held}:
            waiting += [(inner, False) for inner in functions.pop(name).node_def]
    return {(node.op, node.name) for node, _ in waiting}


def _is_translated(op: str) -> bool:
    """Whether the importer turns this op, in a whole graph, into others."""
    return op.removeprefix("Ref") in dataflow.INPUTS_NEEDED or op in translations._ARRAY_OPS


def stored_problems(graph_def: Any, library: Library) -> dict[Key, str]:
    """Why each node can't run, as far as the node alone tells."""
    found = {}
    for position, proto in enumerate(all_nodes(graph_def)):
        if proto.op != "Const" and not (position < len(graph_def.node) and _is_translated(proto.op)):
            node = library.decode_node(proto, "node")
            if node.problem or not (node.callee or registry.find(node.op)):
                found[node.op, node.name] = node.problem or MISSING
    return found


def _stand_ins(operations: Iterable[Operation]) -> Iterator[Any]:
    """What is kept of the nodes that the importer refused, among these ops and inside them."""
    for operation in operations:
        if "_foreign" in operation.attrs:
            # The dtypes that come out of a refused op are guesses, so the next one may be refused only for those.
            is_ours = registry.find(operation.type) or _is_translated(operation.type)
            if not (is_ours and any("_foreign" in x.op.attrs for x in operation.inputs)):
                yield operation.attrs["_foreign"]
        else:
            for held in nest.flatten(list(operation.attrs.values())):
                yield from _stand_ins(held.get_operations()) if isinstance(held, FuncGraph) else ()


def imported_problems(graph: Graph) -> dict[Key, str]:
    """Why each node can't run, given its inputs' dtypes and shapes."""
    return {(x.proto.op, x.proto.name): x.problem for x in _stand_ins(graph.get_operations())}


def boxes(graph: Graph, signature: Signature, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> list[Box]:
    """The ops that lead from some tensors to others. Work on weights alone is left out, and so are identities."""
    found = [Box("input", [name, str(signature.inputs[name])], []) for name in inputs]
    makers = {id(tensor): box for box, tensor in enumerate(inputs.values())}

    def sources(tensors: Iterable[Any]) -> list[tuple[int, str]]:
        return [(makers[id(x)], shape_text(x.shape._dims)) for x in tensors if id(x) in makers]

    feeds, fetches = list(inputs.values()), list(outputs.values())
    for operation in pruning.needed_operations(graph, feeds, fetches) if fetches else graph.get_operations():
        if operation.type in _PASSING:
            makers |= {id(y): makers[id(x)] for x, y in zip(operation.inputs, operation.outputs) if id(x) in makers}
            continue
        arrows, is_refused = sources(operation.inputs), any(_stand_ins([operation]))
        if arrows or is_refused or (operation.inputs and not inputs):
            for y in operation.outputs:
                makers.setdefault(id(y), len(found))
            name = "/".join(operation.name.split("/")[-2:])
            found.append(Box("unsupported" if is_refused else "op", [operation.type, name], arrows))
    return found + [Box("output", [name, str(signature.outputs[name])], sources([x])) for name, x in outputs.items()]
