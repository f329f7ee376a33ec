"""Finds the line of the user's program on whose behalf the engine is working."""

import functools
import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_PYTHON = os.path.dirname(os.__file__) + os.sep
_CALLER = ", reached from "


def is_ours(frame: FrameType) -> bool:
    """Whether the frame runs this package's code."""
    return frame.f_code.co_filename.startswith(_PACKAGE)


@functools.lru_cache(maxsize=4096)
def _is_library(file: str) -> bool:
    """Whether a file is ours, Python's or an installed package's."""
    return file.startswith((_PACKAGE, _PYTHON, "<frozen ")) or "site-packages" in file or "dist-packages" in file


def user_line() -> str:
    """`file:line` of the innermost frame outside this package. If that is in a library, the user's own follows."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    caller: FrameType | None = frame
    while caller and _is_library(caller.f_code.co_filename):
        caller = caller.f_back
    line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    if caller is None or caller is frame:
        return line
    return f"{line}{_CALLER}{caller.f_code.co_filename}:{caller.f_lineno}"


def innermost(origin: str) -> tuple[str, str]:
    """The file and the line that a result of `user_line` begins with."""
    return origin.partition(_CALLER)[0].rpartition(":")[::2]
