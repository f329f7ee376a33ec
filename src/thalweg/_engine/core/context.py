"""What the current thread does with an op: run it or add it to a graph, and who records it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

OBSERVERS: dict[str, Any] = {}  # see observers.py
REPLICATED: set[bool] = set()  # empty until some strategy has several replicas, so that other programs skip a look-up


class Replica(NamedTuple):
    """Which copy of each distributed variable a thread works on. A trace holds copies, so it serves one replica."""

    group: int | None  # tells strategies apart
    number: int
    alone: bool  # whether its updates leave the other copies as they are


EXPORTED = Replica(None, 0, True)  # a SavedModel has one copy of each variable


class _Context(threading.local):
    graph: Any = None  # the Graph under construction, if any
    tapes: tuple[Any, ...] = ()  # those that are recording
    on_gpu: bool | None = None  # what `tf.device` says. With None, work goes where its operands are
    plain = True  # no graph, tape, observer or GPU: one test for the fast paths
    scope = ""  # the name scope, with its trailing slash
    sessions: tuple[Any, ...] = ()  # the last is the default Session
    replica: Replica | None = None  # None across replicas, and where there is only one

    def set(self, graph: Any, tapes: tuple[Any, ...]) -> None:
        self.graph, self.tapes, self.plain = graph, tapes, graph is None and not (tapes or OBSERVERS or self.on_gpu)

    def place(self, on_gpu: bool | None) -> bool | None:
        """Sets `on_gpu`, and returns what it was."""
        if (outer := self.on_gpu) is not on_gpu:
            self.on_gpu = on_gpu
            self.set(self.graph, self.tapes)
        return outer


context = _Context()


@contextmanager
def entered(graph: Any) -> Iterator[None]:
    """Sends ops to a graph, or runs them if it is None, out of sight of the current tapes."""
    outer = context.graph, context.tapes
    context.set(graph, ())
    try:
        yield
    finally:
        context.set(*outer)


@contextmanager
def placed(on_gpu: bool | None) -> Iterator[None]:
    """Sends this thread's eager ops, function calls and new variables to the GPU, or to the CPU."""
    outer = context.place(on_gpu)
    try:
        yield
    finally:
        context.place(outer)


@contextmanager
def as_replica(replica: Replica | None) -> Iterator[None]:
    """Makes this thread work on one replica's copies of variables, or with None, on all of them."""
    outer, context.replica = context.replica, replica
    try:
        yield
    finally:
        context.replica = outer


def set_base_graph(graph: Any) -> None:
    """Sets the graph that every thread builds when it has entered no other. None is eager execution."""
    _Context.graph = graph
    context.set(graph, ())
    reconsider_shortcuts()


def reconsider_shortcuts() -> None:
    """Works out `plain` again, for this thread and for those that have set no context of their own."""
    _Context.plain = _Context.graph is None and not OBSERVERS
    context.set(context.graph, context.tapes)


def session_for(element: Any, session: Any) -> Any:
    """The given session, or else the default one, in which to run an element of a graph."""
    if session is None and not context.sessions:
        raise ValueError(f"There is no default session to run {element!r} in. Pass session=, or use `with session:`.")
    return context.sessions[-1] if session is None else session


def executing_eagerly() -> bool:
    """Whether ops run at once, instead of being added to a graph."""
    return context.graph is None


def get_current_name_scope() -> str:
    """The names of the enclosing name scopes, joined by slashes."""
    return context.scope[:-1]


class name_scope:
    """Puts `name/` before the names of the ops and variables made inside. A name that ends in `/` is absolute."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"A name scope must be a string, not {name!r}.")
        self._name = name
        self._outer: list[str] = []

    @property
    def name(self) -> str:
        return self._name

    def __enter__(self) -> str:
        self._outer.append(context.scope)
        if self.name[-1:] in "/":
            context.scope = self.name
        elif context.graph is None:
            context.scope = f"{context.scope}{self.name}/"
        else:
            context.scope = context.graph.unique_name(self.name) + "/"
        return context.scope

    def __exit__(self, *exception: object) -> None:
        context.scope = self._outer.pop()
