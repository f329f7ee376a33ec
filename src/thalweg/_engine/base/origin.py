"""Finds the line of the user's program on whose behalf the engine is working."""

import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def is_ours(frame: FrameType) -> bool:
    """Whether the frame runs this package's code."""
    return frame.f_code.co_filename.startswith(_PACKAGE)


def user_line() -> str:
    """`file:line` of the innermost frame outside this package."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
