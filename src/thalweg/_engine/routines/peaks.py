"""Measures what this machine can do with all the pool's threads: arithmetic, bandwidth, and its clock's rate."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

import numpy as np

from thalweg._engine.base import arrays
from thalweg._engine.routines.routine import Elements, Routine, routine, threads
from thalweg._engine.targets.cpu import convention
from thalweg._engine.targets.cpu.machine import host
from thalweg._engine.targets.language import Val

_ATTEMPTS = 15
_UNROLLED = 8  # vectors
_LEAST_ROW, _MOST_SWEPT = 2**14, 2**26  # bytes: for one thread, and for all
_FLOAT32 = np.dtype(np.float32)


def _least_seconds(call: Callable[..., None], *arguments: object, **constants: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        call(*arguments, items=threads(), cycles=2 * convention.WAKING_CYCLES, **constants)
        return time.perf_counter() - start

    return min(once() for _ in range(_ATTEMPTS))


@routine
def _multiply_and_add(f: Routine, x: Elements, turns: Val, *, chains: int) -> None:
    lanes = f.machine.lanes()
    with f.items() as row:
        factor = x.vector((row, chains, 0), lanes)
        totals = [f.variable(x.vector((row, chain, 0), lanes)) for chain in range(chains)]
        with f.range(0, turns):
            for total in totals:
                total.set(f.multiply_add(total.get(), factor, factor))
        for chain, total in enumerate(totals):
            x[row, chain, 0] = total.get()


@functools.cache
def flops_per_second(turns: int = 500_000) -> float:
    """The float32 peak: independent vector multiply-adds that never touch memory."""
    chains = host().registers * 3 // 4  # enough to hide the latency, and few enough to stay in registers
    x = np.full((threads(), chains + 1, host().lanes()), 0.5, _FLOAT32)
    return 2 * x[:, :chains].size * turns / _least_seconds(_multiply_and_add, x, turns, chains=chains)


@routine
def _increment(f: Routine, x: Elements, sweeps: Val) -> None:
    lanes = _UNROLLED * f.machine.lanes()
    with f.items() as row, f.range(0, sweeps), f.range(0, x.shape[1], lanes) as i:
        x[row, i] = x.vector((row, i), lanes) + 1.0


@functools.cache
def _bandwidth(row_bytes: int) -> float:
    x = arrays.empty((threads(), row_bytes // _FLOAT32.itemsize), _FLOAT32)
    x.fill(0)
    sweeps = max(1, _MOST_SWEPT // x.nbytes)
    return 2 * x.nbytes * sweeps / _least_seconds(_increment, x, sweeps)


def bytes_per_second(working_set: int) -> float:
    """How fast about so many bytes can be read and written, in the nearest cache that holds them."""
    row_bytes = _LEAST_ROW
    while 4 * row_bytes * threads() <= min(working_set, _MOST_SWEPT):
        row_bytes *= 4
    return _bandwidth(row_bytes)


@routine
def _read_clock(f: Routine, ticks: Elements) -> None:
    ticks[0] = convention.ticks(f)


def _moment() -> tuple[int, int, int]:
    """How uncertain the reading is, the time in nanoseconds, and the ticks at that time."""
    ticks, before = np.zeros(1, np.int64), time.perf_counter_ns()
    _read_clock(ticks)
    after = time.perf_counter_ns()
    return after - before, after, int(ticks[0])


@functools.cache
def tick_nanoseconds() -> float:
    """The unit of the kernels' timers."""
    _, start, first = min(_moment() for _ in range(_ATTEMPTS))
    time.sleep(0.01)
    _, end, last = min(_moment() for _ in range(_ATTEMPTS))
    return (end - start) / max(last - first, 1)
