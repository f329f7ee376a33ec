"""The functions of a FunctionDefLibrary, each decoded on first use into its needed nodes, in order."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import registry
from thalweg._engine.formats import values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.formats.values import FunctionRef
from thalweg._engine.functional.custom_gradient import SavedGradient

_CALL_OPS = ("PartitionedCall", "StatefulPartitionedCall")
_CALL_ATTRS = frozenset({"f", "Tin", "Tout", "config", "config_proto", "executor_type"})  # the last three pick devices
_MAX_CALL_DEPTH = 100  # well inside Python's recursion limit


@contextmanager
def decoding(place: str) -> Iterator[None]:
    """Adds the place to the errors of decoding. Damage becomes a ValueError."""
    try:
        yield
    except (Malformed, errors.InvalidArgumentError) as cause:
        raise ValueError(f"Invalid {place}: {str(cause).removesuffix('.')}.") from None
    except (errors.UnimplementedError, errors.ResourceExhaustedError) as error:
        error.message += f" It is needed by {place}."
        raise


class Node(NamedTuple):
    """A decoded NodeDef."""

    name: str
    op: str
    inputs: list[str]  # without control edges
    attrs: dict[str, Any]  # of those that the inputs imply, only the ones that give the length of a list
    callee: str | None
    gradient: SavedGradient | None
    origin: str


class Body(NamedTuple):
    """A decoded FunctionDef."""

    parameters: list[tuple[str, DType]]
    nodes: list[Node]
    returns: list[tuple[str, str]]  # each result's name, and the tensor that it is
    origin: str


class Library:
    """The functions in a file.

    `saved_gradient(function, key)` describes the custom gradient that a node of that function names by that key.
    """

    def __init__(self, proto: Any, path: str, saved_gradient: Callable[[str, str], SavedGradient]) -> None:
        self.path, self._proto, self._saved_gradient = path, proto, saved_gradient
        self._bodies: dict[str, Body] = {}

    @cached_property
    def _definitions(self) -> dict[str, Any]:
        return {function.signature.name: function for function in self._proto.function}

    def body(self, name: str) -> Body:
        """The function with this name."""
        if name not in self._bodies:
            self._bodies[name] = self._decode(name)
        return self._bodies[name]

    def check_runnable(self, name: str) -> None:
        """Raises an error if a function, or any that it uses, is recursive or needs ops that don't exist here."""
        missing: set[str] = set()
        self._survey(name, (), {}, missing)
        if missing:
            message = f"Thalweg lacks ops that {self.body(name).origin} needs: {', '.join(sorted(missing))}."
            raise errors.UnimplementedError(None, None, message)

    def _survey(self, name: str, callers: tuple[str, ...], depths: dict[str, int], missing: set[str]) -> None:
        body = self.body(name)
        with decoding(body.origin):
            if name in callers:
                raise Malformed(f"it is recursive ({' calls '.join((*callers[callers.index(name) :], name))})")
            if len(callers) > _MAX_CALL_DEPTH:
                raise Malformed(f"it is reached through more than {_MAX_CALL_DEPTH} nested calls")
        if depths.get(name, -1) >= len(callers):
            return
        depths[name] = len(callers)
        for node in body.nodes:
            if node.callee is not None:
                self._survey(node.callee, (*callers, name), depths, missing)
            elif node.op not in registry.OPS:
                missing.add(node.op)
                for value in node.attrs.values():
                    for item in value if type(value) is tuple else (value,):
                        if isinstance(item, FunctionRef):
                            self._survey(item.name, (*callers, name), depths, missing)

    def _decode(self, name: str) -> Body:
        registry.load()
        origin = f"function {name!r} in {self.path}"
        with decoding(origin):
            if name not in self._definitions:
                raise Malformed("it is called but not defined")
            function = self._definitions[name]
            parameters = [(arg.name, values.decode_dtype(arg.type)) for arg in function.signature.input_arg]
            returns = [(arg.name, function.ret.get(arg.name, "")) for arg in function.signature.output_arg]
            protos = {node.name: node for node in function.node_def}
            if len(protos) != len(function.node_def):
                raise Malformed("two of its nodes have the same name")

        known = {parameter for parameter, _ in parameters}
        nodes: dict[str, Node] = {}
        edges: dict[str, set[str]] = {}

        def producers(references: Sequence[str], user: str) -> set[str]:
            names = {reference.removeprefix("^").partition(":")[0] for reference in references} - known
            if unknown := [name for name in names if name not in protos]:
                with decoding(user):
                    raise Malformed(f"it refers to {min(unknown)!r}, which is neither a node nor an argument")
            return names

        waiting = sorted(producers([*(tensor for _, tensor in returns), *function.control_ret.values()], origin))
        while waiting:
            if (needed := waiting.pop()) not in nodes:
                nodes[needed] = node = self._decode_node(protos[needed], name, f"node {needed!r} of {origin}")
                kept = node.gradient.kept if node.gradient else ()
                edges[needed] = producers([*protos[needed].input, *kept], node.origin)
                waiting += sorted(edges[needed])
        with decoding(origin):
            return Body(parameters, _ordered([nodes[key] for key in protos if key in nodes], edges), returns, origin)

    def _decode_node(self, proto: Any, function: str, origin: str) -> Node:
        op, stored = registry.OPS.get(proto.op), proto.attr
        names = [name for name in stored if not name.startswith("_")]
        callee = gradient = None
        if proto.op in _CALL_OPS:
            callee = stored["f"].func.name
            unknown = set(names) - _CALL_ATTRS | {name for name in stored["f"].func.attr if not name.startswith("_")}
            names = []
        elif op is not None:
            signature = op.signature
            unknown = set(names).difference(signature.parameters, signature.defaults, signature.inferred)
            lengths = [argument.count or argument.type for argument in signature.inputs if argument.is_list]
            names = [name for name in names if name not in signature.inferred or name in lengths]
        elif proto.op in self._definitions:
            callee, unknown = proto.op, set(names)
        else:  # only the functions that it holds matter, for the list of missing ops
            names, unknown = [name for name in names if stored[name].HasField("func") or stored[name].list.func], set()
        if unknown:
            message = f"Thalweg doesn't know the attributes {sorted(unknown)} of {proto.op}, which {origin} sets."
            raise errors.UnimplementedError(None, None, message)
        if proto.op == "IdentityN" and "_gradient_op_type" in stored:
            gradient = self._saved_gradient(function, stored["_gradient_op_type"].s.decode(errors="replace"))
        with decoding(origin):
            attrs = {name: values.decode_attr(stored[name]) for name in names}
        inputs = [reference for reference in proto.input if not reference.startswith("^")]
        return Node(proto.name, proto.op, inputs, attrs, callee, gradient, origin)


def _is_stateful(node: Node) -> bool:
    op = registry.OPS.get(node.op)
    if op is None or op.state or not op.signature.outputs:
        return True
    return any(argument.type is dtypes.resource for argument in op.signature.inputs)


def _ordered(nodes: list[Node], edges: dict[str, set[str]]) -> list[Node]:
    """Each node after those that it depends on. Where that leaves a choice, stateful ones keep their order."""
    # Ready pure nodes go first, so that a stateful node never waits for one and lets a later stateful node pass.
    ranks = {node.name: (_is_stateful(node), index) for index, node in enumerate(nodes)}
    users: dict[str, list[str]] = {node.name: [] for node in nodes}
    for name, needs in edges.items():
        for needed in needs:
            users[needed].append(name)
    unmet = {name: len(needs) for name, needs in edges.items()}
    ready = sorted(ranks[name] for name, count in unmet.items() if not count)
    ordered = []
    while ready:
        ordered.append(node := nodes[heapq.heappop(ready)[1]])
        for user in users[node.name]:
            unmet[user] -= 1
            if not unmet[user]:
                heapq.heappush(ready, ranks[user])
    if len(ordered) < len(nodes):
        stuck = next(node.name for node in nodes if unmet[node.name])
        raise Malformed(f"its nodes form a cycle, on which {stuck!r} depends")
    return ordered
