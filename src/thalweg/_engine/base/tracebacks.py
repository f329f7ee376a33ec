"""Takes this package's frames out of tracebacks, so that what is left is the user's program."""

import functools
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar, cast

from thalweg._engine.base.errors import OpError
from thalweg._engine.base.origin import is_ours
from thalweg._engine.base.settings import PROCESS

Function = TypeVar("Function", bound=Callable[..., Any])


def filter_traceback(error: BaseException) -> None:
    """Shortens an error's traceback, unless it looks like a bug of ours. Follow it with a bare `raise`."""
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    deliberate = isinstance(error, OpError | TypeError | ValueError)
    if not (PROCESS.filter_tracebacks and entries) or (is_ours(entries[-1].tb_frame) and not deliberate):
        return
    kept = None
    for entry in reversed(entries):
        if not is_ours(entry.tb_frame):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = kept


def filtering(function: Function) -> Function:
    """Filters the tracebacks of the errors that leave a function. It costs a call, so keep it off hot paths."""

    @functools.wraps(function)
    def filtered(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            filter_traceback(error)
            raise

    return cast(Function, filtered)
