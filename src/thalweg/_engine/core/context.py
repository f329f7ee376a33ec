"""What the current thread does with an op: run it or add it to a graph, and who records it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Context(threading.local):
    graph: Any = None  # the Graph under construction, if any
    tapes: tuple[Any, ...] = ()  # those that are recording
    plain = True  # no graph and no tape: one test for the fast paths
    scope = ""  # the name scope, with its trailing slash

    def set(self, graph: Any, tapes: tuple[Any, ...]) -> None:
        self.graph, self.tapes, self.plain = graph, tapes, graph is None and not tapes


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


def executing_eagerly() -> bool:
    """Whether ops run at once, instead of being added to a graph."""
    return context.graph is None


class name_scope:
    """Puts `name/` before the names of the ops and variables made inside. A name that ends in `/` is absolute."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"A name scope must be a string, not {name!r}.")
        self.name = name
        self._outer: list[str] = []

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
