"""The server for remote capture, which Thalweg doesn't have."""

from thalweg.profiler._profiles import refuse_remote as _refuse

__all__ = ["start"]


def start(port: int) -> None:
    """Not supported."""
    _refuse("server.start")
