"""Profiles of other processes, which Thalweg can't take."""

from typing import Any, NoReturn

from thalweg.profiler._profiles import refuse_remote as _refuse

__all__ = ["monitor", "trace"]


def trace(
    service_addr: str,
    logdir: str,
    duration_ms: int,
    worker_list: str = "",
    num_tracing_attempts: int = 3,
    options: Any = None,
) -> NoReturn:
    """Not supported."""
    _refuse("client.trace")


def monitor(service_addr: str, duration_ms: int, level: int = 1) -> NoReturn:
    """Not supported."""
    _refuse("client.monitor")
