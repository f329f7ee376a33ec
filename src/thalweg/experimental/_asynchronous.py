"""The asynchronous eager mode. It allows an op to return before it has finished, and here none does."""

from collections.abc import Iterator
from contextlib import contextmanager

from thalweg.config.experimental import get_synchronous_execution, set_synchronous_execution


@contextmanager
def async_scope() -> Iterator[None]:
    """Allows ops to finish as late as the end of the scope. They still finish, and raise, when they are called."""
    outer = get_synchronous_execution()
    set_synchronous_execution(False)
    try:
        yield
    finally:
        set_synchronous_execution(outer)


def async_clear_error() -> None:
    """Forgets the errors of unfinished ops. There are never any, and an op that has failed doesn't affect the next."""
