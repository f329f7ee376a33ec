"""Functions that write to the logger of `tf.get_logger`."""

import collections
import functools
import logging as _logging
import sys
from typing import Any

from thalweg._listing import listing
from thalweg._top.process import get_logger

__dir__ = listing(__name__)

DEBUG, INFO, WARN, ERROR, FATAL = _logging.DEBUG, _logging.INFO, _logging.WARNING, _logging.ERROR, _logging.FATAL
_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Sets the lowest level that is logged."""
    get_logger().setLevel(v)


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args`, as coming from the caller's line."""
    get_logger().log(level, msg, *args, stacklevel=kwargs.pop("stacklevel", 1) + 1, **kwargs)


debug, info, warning, error, fatal = (functools.partial(log, level) for level in (DEBUG, INFO, WARN, ERROR, FATAL))
vlog, warn = log, warning


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Logs only if `condition` is true."""
    if condition:
        log(level, msg, *args, stacklevel=2)


def _earlier_calls() -> int:
    """How often the user's line has called before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first call from a line, and each `n`th after it."""
    if _earlier_calls() % n == 0:
        log(level, msg, *args, stacklevel=2)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first `n` calls from a line."""
    if _earlier_calls() < n:
        log(level, msg, *args, stacklevel=2)
