"""Profiles of other processes, which Thalweg can't take."""

from thalweg.profiler._profiles import ProfilerOptions as _Options, refuse_remote as _refuse

__all__ = ["monitor", "trace"]


def trace(
    service_addr: str,
    logdir: str,
    duration_ms: int,
    worker_list: str = "",
    num_tracing_attempts: int = 3,
    options: _Options | None = None,
) -> None:
    """Not supported."""
    _refuse("client.trace")


def monitor(service_addr: str, duration_ms: int, level: int = 1) -> None:
    """Not supported."""
    _refuse("client.monitor")
