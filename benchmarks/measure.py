"""Clocks and memory, as seen from inside the measured process."""

import os
import time


def median_seconds(call, warm_up=0.3, duration=1.0, at_least=11):
    """The median time of `call()` once it has settled."""
    each = min(_samples(call, 1, warm_up, at_least=3))
    # Calls of a microsecond are timed in groups, or the clock's own cost would show.
    group = max(1, int(1e-3 / max(each, 1e-7)))
    samples = sorted(_samples(call, group, duration, at_least))
    return samples[len(samples) // 2]


def mean_seconds(call, warm_up=0.3, duration=2.0):
    """The mean time of `call()` once it has settled, which counts the rare slow calls too."""
    _samples(call, 1, warm_up, at_least=3)
    samples = _samples(call, 1, duration, at_least=11)
    return sum(samples) / len(samples)


def _samples(call, group, duration, at_least):
    samples = []
    deadline = time.perf_counter() + duration
    while len(samples) < at_least or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(group):
            call()
        samples.append((time.perf_counter() - start) / group)
    return samples


def milestone():
    """The time now, on a clock that the parent shares, and the peak resident memory so far."""
    # ru_maxrss starts at the parent's peak, whereas exec resets VmHWM.
    return {"reached_at": time.time(), "megabytes": megabytes("VmHWM")}


def megabytes(field):
    """One of Linux's figures for this process's memory. Elsewhere it is None."""
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith(f"{field}:"))
    except FileNotFoundError:
        return None


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
