"""The functions of a FunctionDefLibrary, each decoded on first use into its needed nodes, in order."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import registry
from thalweg._engine.formats import files, values
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.formats.values import FunctionRef
from thalweg._engine.functional.confinement import PYTHON_OPS, Confinement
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
    origin: str
    after: Sequence[str] = ()  # the nodes at the other end of its control edges
    proto: Any = None  # None if the importer made it up
    callee: str | None = None
    gradient: SavedGradient | None = None
    problem: str | None = None  # why it can't run, if not because its op is missing

    @property
    def functions(self) -> list[str]:
        """The library's functions that it calls or holds."""
        return functions_in(self.attrs) if self.callee is None else [self.callee]

    @property
    def needs(self) -> list[str]:
        """The nodes that must come first."""
        return [*map(producer, self.inputs), *self.after]


class Body(NamedTuple):
    """A decoded FunctionDef."""

    parameters: Sequence[tuple[str, DType | None]]  # those that the importer made up take any dtype
    nodes: list[Node]
    returns: list[tuple[str, str]]  # each result's name, and the tensor that it is
    origin: str


class Library:
    """The functions in a file.

    `saved_gradient(function, key)` describes the custom gradient that a node of that function names by that key.
    A library that is made inside `files.restricted` keeps its ops to those limits for good, and away from Python.
    With `own_resources`, it also renames its tables and variables, which is needed where no Session sets them apart.
    """

    def __init__(
        self,
        proto: Any,
        path: str,
        saved_gradient: Callable[[str, str], SavedGradient] | None = None,
        own_resources: bool = False,
    ) -> None:
        self._own_resources = own_resources
        self.path, self._proto, self._saved_gradient = path, proto, saved_gradient
        self._bodies: dict[str, Body] = {}
        self.confinement = Confinement(accesses) if (accesses := files.restrictions()) else None

    @cached_property
    def definitions(self) -> dict[str, Any]:
        """Each FunctionDef by name."""
        return {function.signature.name: function for function in self._proto.function}

    def body(self, name: str) -> Body:
        """The function with this name."""
        if name not in self._bodies:
            self._bodies[name] = self._decode(name)
        return self._bodies[name]

    def used_by(self, name: str) -> list[str]:
        """A function and all that it uses. Raises ValueError if any is recursive."""
        depths: dict[str, int] = {}
        self._survey(name, (), depths)
        return list(depths)

    def _survey(self, name: str, callers: tuple[str, ...], depths: dict[str, int]) -> None:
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
            for used in node.functions:
                self._survey(used, (*callers, name), depths)

    def _decode(self, name: str) -> Body:
        origin = f"function {name!r} in {self.path}"
        with decoding(origin):
            if name not in self.definitions:
                raise Malformed("it is called but not defined")
            function = self.definitions[name]
            parameters = [(arg.name, values.decode_dtype(arg.type)) for arg in function.signature.input_arg]
            returns = [(arg.name, function.ret.get(arg.name, "")) for arg in function.signature.output_arg]
            protos = {node.name: node for node in function.node_def}
            if len(protos) != len(function.node_def):
                raise Malformed("two of its nodes have the same name")

        known = {parameter for parameter, _ in parameters}
        nodes: dict[str, Node] = {}
        edges: dict[str, set[str]] = {}

        def producers(references: Sequence[str], user: str) -> set[str]:
            names = set(map(producer, references)) - known
            if unknown := [name for name in names if name not in protos]:
                with decoding(user):
                    raise Malformed(f"it refers to {min(unknown)!r}, which is neither a node nor an argument")
            return names

        waiting = sorted(producers([*(tensor for _, tensor in returns), *function.control_ret.values()], origin))
        while waiting:
            if (needed := waiting.pop()) not in nodes:
                nodes[needed] = node = self.decode_node(protos[needed], f"node {needed!r} of {origin}", name)
                kept = node.gradient.kept if node.gradient else ()
                edges[needed] = producers([*protos[needed].input, *kept], node.origin)
                waiting += sorted(edges[needed])
        with decoding(origin):
            return Body(parameters, ordered([nodes[key] for key in protos if key in nodes], edges), returns, origin)

    def decode_node(self, proto: Any, origin: str, function: str = "") -> Node:
        """A node of the graph that holds this library, or of one of its functions."""
        op, stored = registry.find(proto.op), proto.attr
        names = [name for name in stored if not name.startswith("_")]
        callee = gradient = problem = None
        unknown: set[str] = set()
        if proto.op in _CALL_OPS:
            callee = stored["f"].func.name
            unknown = set(names) - _CALL_ATTRS | {name for name in stored["f"].func.attr if not name.startswith("_")}
            names = []
        elif proto.op == "BatchFunction":  # its other attributes say how a server merges concurrent calls
            callee, names = stored["f"].func.name, []
        elif op is not None:
            signature = op.signature
            unknown = set(names).difference(signature.parameters, signature.defaults, signature.inferred)
            lengths = [argument.length or argument.type for argument in signature.inputs if argument.is_list]
            names = [name for name in names if name not in signature.inferred or name in lengths]
        elif proto.op in self.definitions:
            callee, unknown = proto.op, set(names)
        if unknown:
            problem = f"Thalweg doesn't know the attributes {sorted(unknown)} of {proto.op}, which {origin} sets."
        if self.confinement and proto.op in PYTHON_OPS:
            problem = f"A saved model can't call Python, as the {proto.op} {origin} would."
        if proto.op == "IdentityN" and "_gradient_op_type" in stored and self._saved_gradient:
            gradient = self._saved_gradient(function, stored["_gradient_op_type"].s.decode(errors="replace"))
        if proto.op == "Const" and "value" in stored and not stored["value"].HasField("tensor"):
            with decoding(origin):
                raise Malformed("its value is not a tensor")
        attrs = {}
        for name in names:
            try:
                with decoding(origin):
                    attrs[name] = values.decode_attr(stored[name])
            except errors.UnimplementedError as error:
                problem = error.message
        if self.confinement and self._own_resources and (shared := _shared_name(proto)):
            attrs["shared_name"] = shared + self.confinement.suffix
        inputs = [reference for reference in proto.input if not reference.startswith("^")]
        after = [reference[1:] for reference in proto.input if reference.startswith("^")]
        return Node(proto.name, proto.op, inputs, attrs, origin, after, proto, callee, gradient, problem)


def _shared_name(proto: Any) -> str:
    """The name under which a node declares a resource, if it does."""
    by_node = "use_node_name_sharing" in proto.attr and proto.attr["use_node_name_sharing"].b
    given = proto.attr["shared_name"].s.decode(errors="replace") if "shared_name" in proto.attr else ""
    return given or proto.name * by_node


def producer(reference: str) -> str:
    """The name of the node that an input refers to."""
    return reference.removeprefix("^").partition(":")[0]


def functions_in(attrs: Mapping[str, Any]) -> list[str]:
    """The names of the functions that decoded attributes hold."""
    items = [item for value in attrs.values() for item in (value if type(value) is tuple else (value,))]
    return [item.name for item in items if isinstance(item, FunctionRef)]


def _is_stateful(node: Node) -> bool:
    op = registry.find(node.op)
    if op is None or op.state or not op.signature.outputs:
        return True
    return any(argument.type is dtypes.resource for argument in op.signature.inputs)


def ordered(nodes: list[Node], edges: dict[str, set[str]]) -> list[Node]:
    """Each node after those that it depends on. Where that leaves a choice, stateful ones keep their order."""
    places = {node.name: index for index, node in enumerate(nodes)}
    if all(places[needed] < places[name] for name, needs in edges.items() for needed in needs):
        return nodes
    # Ready pure nodes go first, so that a stateful node never waits for one and lets a later stateful node pass.
    ranks = {node.name: (_is_stateful(node), index) for index, node in enumerate(nodes)}
    users: dict[str, list[str]] = {node.name: [] for node in nodes}
    for name, needs in edges.items():
        for needed in needs:
            users[needed].append(name)
    unmet = {name: len(needs) for name, needs in edges.items()}
    ready = sorted(ranks[name] for name, count in unmet.items() if not count)
    result = []
    while ready:
        result.append(node := nodes[heapq.heappop(ready)[1]])
        for user in users[node.name]:
            unmet[user] -= 1
            if not unmet[user]:
                heapq.heappush(ready, ranks[user])
    if len(result) < len(nodes):
        stuck = next(node.name for node in nodes if unmet[node.name])
        raise Malformed(f"its nodes form a cycle, on which {stuck!r} depends")
    return result
