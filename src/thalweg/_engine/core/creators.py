"""Hooks that see, and may replace, each new variable."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any


class _Creators(threading.local):
    stack: tuple[Callable[..., Any], ...] = ()  # the innermost last


creators = _Creators()


@contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """Inside, this thread's `tf.Variable(...)` gives `variable_creator(next_creator, **all_arguments)`.

    `next_creator(**arguments)` is the creator of the scope outside, or in the end makes a variable.
    """
    outer = creators.stack
    creators.stack = (*outer, variable_creator)
    try:
        yield
    finally:
        creators.stack = outer


def create(make: Callable[..., Any], arguments: dict[str, Any], extras: dict[str, Any]) -> Any:
    """Calls `make` through the creators. Keywords that aren't among `arguments` are for the creators alone."""

    def last(**given: Any) -> Any:
        return make(**{name: value for name, value in given.items() if name in arguments})

    chain: Callable[..., Any] = reduce(lambda inner, creator: partial(creator, inner), creators.stack, last)
    return chain(**arguments, **extras)
