"""Primitives, and the graph that records them.

Calling a primitive runs its NumPy meaning, unless a `Graph` is being built; then it adds a `Node`. So one composition
of primitives serves for eager execution, shape inference and compilation.
"""

from __future__ import annotations

import contextvars
import enum
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.sizes import UNKNOWN, Shape, Size

Value: TypeAlias = Any  # a NumPy array or scalar when running; a Node when building
NumpyType: TypeAlias = np.dtype[Any]
Typed: TypeAlias = tuple[NumpyType, Shape]

NOTHING: Typed = (np.dtype(object), ())  # the type of a node that is there for its effect
FEW = 32  # elements, up to which Python's `min` of a list ends before NumPy's has begun
FOLD_LIMIT = 1024  # results with more elements are left for the prologue, so that tracing stays cheap

_building: contextvars.ContextVar[Graph | None] = contextvars.ContextVar("primitive graph", default=None)
building = _building.get

# Running in a copy of this context silences NumPy's floating-point warnings without touching the user's setting, at a
# twentieth of the cost of `np.errstate`. No graph is being built in it.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


class Kind(enum.Enum):
    """What the compiler may assume about a primitive's access pattern."""

    ELEMENTWISE = enum.auto()  # each result element depends on the same element of the broadcast operands
    VIEW = enum.auto()  # rearranges its one operand and computes nothing
    CONTROL = enum.auto()  # runs the `graphs` among its parameters
    OTHER = enum.auto()


class Effect(enum.Enum):
    """What a primitive does besides giving a result. Nodes with effects keep their order; only pure ones move."""

    PURE = enum.auto()
    READ = enum.auto()  # reads the variable `storage`
    WRITE = enum.auto()  # writes the variable `storage`
    FAIL = enum.auto()  # may stop the program
    WORLD = enum.auto()  # may print, fail or do input and output, but touches no variable


class Primitive:
    """An operation with a NumPy meaning and a rule for its result's dtype and shape."""

    def __init__(
        self,
        name: str,
        numpy: Callable[..., Any],
        rule: Callable[..., Typed],
        kind: Kind = Kind.OTHER,
        effect: Effect = Effect.PURE,
        on_sizes: Callable[..., Any] | None = None,
    ) -> None:
        self.name, self.numpy, self.rule, self.kind, self.effect = name, numpy, rule, kind, effect
        self.on_sizes = on_sizes  # the meaning on object arrays of sizes, if shape arithmetic can flow through it

    def __call__(self, *operands: Value, **params: Any) -> Value:
        graph = building()
        if graph is None:
            return self.numpy(*operands, **params)
        return graph.apply(self, operands, params)

    def __repr__(self) -> str:
        return self.name


INPUT = Primitive("input", lambda: None, lambda: NOTHING)
CONSTANT = Primitive("constant", lambda: None, lambda: NOTHING)


class Node:
    """One application of a primitive, and its result. `elementwise.py` gives it NumPy's operators."""

    __slots__ = ("dtype", "known", "operands", "origin", "params", "primitive", "shape")
    __array_ufunc__ = None  # makes `array + node` call the node's reflected operator

    def __init__(
        self, primitive: Primitive, operands: tuple[Node, ...], params: dict[str, Any], typed: Typed, origin: str
    ) -> None:
        self.primitive, self.operands, self.params, self.origin = primitive, operands, params, origin
        self.dtype, self.shape = typed
        self.known: Array | None = None  # a constant's value, or an integer result as an object array of sizes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    @property
    def effect(self) -> Effect:
        if self.primitive.kind is not Kind.CONTROL:
            return self.primitive.effect
        effects = (node.effect for graph in self.params["graphs"] for node in graph.nodes)
        return max(effects, key=lambda effect: effect.value, default=Effect.PURE)

    def __bool__(self) -> bool:
        raise sizes.NotStatic

    def __repr__(self) -> str:
        return f"{self.dtype.name}{list(self.shape)}"


class Graph:
    """Nodes in an order in which they can run. That order is also the order of their effects."""

    def __init__(self, abstract: bool = False, for_numpy: bool = False) -> None:
        self.for_numpy = for_numpy  # built to repeat an eager call's NumPy calls, and never compiled
        self.abstract = abstract  # built only to infer shapes, so sizes may be `UNKNOWN`
        self.inputs: list[Node] = []
        self.nodes: list[Node] = []
        self.outputs: list[Node] = []
        self.origin = ""  # the raw op and user's line that new nodes come from

    @contextmanager
    def building(self) -> Iterator[Graph]:
        """Makes primitives add nodes to this graph."""
        token = _building.set(self)
        try:
            yield self
        finally:
            _building.reset(token)

    def input(self, dtype: NumpyType, shape: Shape) -> Node:
        """Adds an argument."""
        self.inputs.append(Node(INPUT, (), {}, (dtype, shape), self.origin))
        return self.inputs[-1]

    def constant(self, value: Any, dtype: NumpyType | None = None) -> Node:
        """Adds a constant. The graph shares the array, which must not change."""
        array = QUIET.copy().run(np.asarray, value, dtype)
        node = Node(CONSTANT, (), {}, (array.dtype, array.shape), self.origin)
        node.known = array
        self.nodes.append(node)
        return node

    def apply(self, primitive: Primitive, operands: Sequence[Value], params: dict[str, Any]) -> Node:
        """Adds a node, or the constant that it folds to."""
        nodes = tuple(x if type(x) is Node else self._lift(x, operands) for x in operands)
        node = Node(primitive, nodes, params, primitive.rule(*nodes, **params), self.origin)
        if primitive.effect is Effect.PURE and all(type(n) is int for n in node.shape) and node.size <= FOLD_LIMIT:
            if all(x.primitive is CONSTANT for x in nodes) and is_concrete(tuple(params.values())):
                if nodes and node.dtype != object:
                    value = QUIET.copy().run(primitive.numpy, *(x.known for x in nodes), **params)
                    return self.constant(value, node.dtype)
            elif primitive.on_sizes and node.dtype.kind == "i" and any(x.known is not None for x in nodes):
                node.known = _fold_sizes(node)
                if node.known is not None and all(type(n) is int for n in node.known.flat):
                    return self.constant(node.known.astype(np.int64).astype(node.dtype))
        self.nodes.append(node)
        return node

    def _lift(self, value: Any, operands: Sequence[Value]) -> Node:
        if isinstance(value, np.ndarray | np.generic):
            return self.constant(value)
        # A Python number takes the type of the last typed operand, which skips a select's condition.
        return self.constant(value, next(x.dtype for x in reversed(operands) if hasattr(x, "dtype")))

    def prune(self) -> None:
        """Drops the nodes that no output and no effect needs."""
        live, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if node in live or node.effect not in (Effect.PURE, Effect.READ):
                live.update(node.operands)
                kept.append(node)
        self.nodes = kept[::-1]

    def verify(self) -> None:
        """Checks that each node follows its operands and has the type that its rule gives."""
        defined = set(self.inputs)
        for node in self.nodes:
            assert defined.issuperset(node.operands), f"{node.primitive} comes before its operands"
            if node.primitive is not CONSTANT:
                expected = node.primitive.rule(*node.operands, **node.params)
                assert expected == (node.dtype, node.shape), f"{node.primitive} is {node}, not {expected}"
            for graph in node.params.get("graphs", ()):
                graph.verify()
            defined.add(node)
        assert defined.issuperset(self.outputs), "an output is not in the graph"

    def __str__(self) -> str:
        names = {node: f"%{number}" for number, node in enumerate(self.inputs + self.nodes)}
        lines = [f"graph({', '.join(f'{names[node]}: {node}' for node in self.inputs)}):"]
        for node in self.nodes:
            arguments = [names[x] for x in node.operands] + [
                f"{k}={v}" for k, v in node.params.items() if k != "graphs"
            ]
            if node.primitive is CONSTANT and node.size <= 8:
                arguments.append(str(np.asarray(node.known).tolist()))
            lines.append(f"  {names[node]}: {node} = {node.primitive}({', '.join(arguments)})")
            lines += [f"    {line}" for graph in node.params.get("graphs", ()) for line in str(graph).splitlines()]
        return "\n".join([*lines, f"  return {', '.join(names[node] for node in self.outputs)}"])


def require_abstract() -> None:
    """Gives up on a graph that is meant to run, because it would hold an `UNKNOWN` size."""
    graph = building()
    if graph is not None and not graph.abstract:
        raise sizes.NotStatic


def require_eager() -> None:
    """For ops that can't be part of a graph of primitives. Functions run them between their compiled segments."""
    if building() is not None:
        raise sizes.NotStatic


def is_for_numpy() -> bool:
    """Whether primitives are running on NumPy, or making a plan that will."""
    return (graph := building()) is None or graph.for_numpy


def on_numpy(direct: Callable[..., Value]) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Gives a composition of primitives a quicker form for small eager calls.

    Both take values by position and the rest by keyword, and return one value, or None if they only check.
    """

    def decorate(composition: Callable[..., Value]) -> Callable[..., Value]:
        @functools.wraps(composition)
        def call(*operands: Value, **params: Any) -> Value:
            graph = building()
            if graph is None:
                return direct(*operands, **params)
            if not graph.for_numpy:
                return composition(*operands, **params)
            with Graph().building() as trial:
                result = composition(*[trial.input(x.dtype, x.shape) for x in operands], **params)
            typed = NOTHING if result is None else (result.dtype, result.shape)
            effect = Effect.FAIL if result is None else Effect.PURE
            return Primitive(composition.__name__, direct, lambda *_, **__: typed, effect=effect)(*operands, **params)

        return call

    return decorate


def uniform_value(node: Node) -> Any:
    """The one number that a constant repeats, or None."""
    array = node.known
    if node.primitive is not CONSTANT or array is None or not array.size or array.dtype == object:
        return None
    return array.flat[0] if all(size == 1 or not step for size, step in zip(array.shape, array.strides)) else None


def fill_value(node: Node) -> Any:
    """Like `uniform_value`, but also for views of such a constant."""
    while node.primitive.kind is Kind.VIEW:
        node = node.operands[0]
    return uniform_value(node)


def is_concrete(param: Any) -> bool:
    """Whether a parameter, or a nested tuple of them, is free of symbolic and unknown sizes."""
    if type(param) is tuple:
        return all(map(is_concrete, param))
    return not isinstance(param, sizes.Symbolic | sizes.Unknown)


def _fold_sizes(node: Node) -> Array | None:
    """Does shape arithmetic on operands that are partly known."""
    if not is_concrete(tuple(node.params.values())):
        return None
    if any(x.dtype.kind != "i" or not is_concrete(x.shape) or x.size > FOLD_LIMIT for x in node.operands):
        return None
    operands = [np.full(x.shape, UNKNOWN) if x.known is None else x.known.astype(object) for x in node.operands]
    assert node.primitive.on_sizes
    try:
        result = np.asarray(node.primitive.on_sizes(*operands, **node.params), object)
    except (sizes.NotStatic, ZeroDivisionError):
        return None
    limit = 1 << 8 * node.dtype.itemsize - 1  # sizes have no limit, but the node's integers would wrap
    return (
        None if node.primitive.kind is not Kind.VIEW and any(n < -limit or n >= limit for n in result.flat) else result
    )


def rewrite(graph: Graph, replace: Callable[[Graph, Node, Sequence[Node]], Node | None]) -> Graph:
    """Copies a graph. `replace(copy, node, new_operands)` builds a node's replacement, or returns None to keep it."""
    result = Graph()
    copies = {node: result.input(node.dtype, node.shape) for node in graph.inputs}
    with result.building():
        for node in graph.nodes:
            result.origin = node.origin
            operands = [copies[x] for x in node.operands]
            new = replace(result, node, operands)
            copies[node] = append_copy(result, node, operands) if new is None else new
    result.outputs = [copies[node] for node in graph.outputs]
    result.prune()
    return result


def rewrite_deeply(graph: Graph, replace: Callable[[Graph, Node, Sequence[Node]], Node | None]) -> Graph:
    """`rewrite`, which also reaches into loops and branches. `replace` sees those with their graphs rewritten."""

    def replace_within(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive.kind is not Kind.CONTROL:
            return replace(result, node, operands)
        graphs = tuple(rewrite_deeply(inner, replace) for inner in node.params["graphs"])
        rebuilt = Node(node.primitive, node.operands, node.params | {"graphs": graphs}, NOTHING, node.origin)
        new = replace(result, rebuilt, operands)
        return append_copy(result, rebuilt, operands) if new is None else new

    return rewrite(graph, replace_within)


def append_copy(graph: Graph, node: Node, operands: Iterable[Node]) -> Node:
    """Adds a copy of a node, on other operands of the same types."""
    copy = Node(node.primitive, tuple(operands), node.params, (node.dtype, node.shape), node.origin)
    copy.known = node.known
    graph.nodes.append(copy)
    return copy
