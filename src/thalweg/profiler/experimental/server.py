"""The server for remote capture, which Thalweg doesn't have."""

from typing import NoReturn

from thalweg.profiler._profiles import refuse_remote as _refuse

__all__ = ["start"]


def start(port: int) -> NoReturn:
    """Not supported."""
    _refuse("server.start")
