"""Lets Ctrl-C, and any other signal handler, reach a compiled loop.

Python runs signal handlers only between bytecodes. So now and then a loop calls back into a generator that does nothing
but wait inside a `try`. If a handler raises there, the region is cancelled, and its caller raises the exception again.
"""

import ctypes
from collections.abc import Generator
from typing import Any

from thalweg._engine.targets.cpu import convention

_Callback = ctypes.CFUNCTYPE(None)


def listen(slots: Any, caught: list[BaseException]) -> Any:
    """A C function for a context's `POLL` slot. It must be kept alive."""

    def wait() -> Generator[None, None, None]:
        while True:
            try:
                while True:
                    yield
            except GeneratorExit:
                return
            except BaseException as exception:
                caught.append(exception)
                slots[convention.STATUS] = convention.CANCELLED

    waiting = wait()
    next(waiting)
    return _Callback(waiting.__next__)
