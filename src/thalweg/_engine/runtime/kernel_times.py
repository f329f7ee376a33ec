"""Adds up a profile's events by kernel, and sets each time beside the least that this machine could take."""

from __future__ import annotations

import dataclasses
import importlib
import os
from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._engine.base import timeline
from thalweg._engine.base.timeline import Event, Work

_HEADINGS = ("total us", "share", "runs", "us/run", "floor us", "of peak", "bound", "op", "shapes", "source")
_NUMBERS = 6  # leading columns, which are aligned to the right


def peaks() -> Any:
    """The module that measures the machine. It loads LLVM, which a program without native kernels never needs."""
    return importlib.import_module("thalweg._engine.routines.peaks")


@dataclasses.dataclass
class KernelTime:
    """All runs of a native kernel, a host step or an eager op. `kind` is "kernel", "host" or "eager"."""

    kind: str
    op: str
    _work: Work = dataclasses.field(repr=False)
    runs: int = 0
    seconds: float = 0.0

    @property
    def shapes(self) -> str:
        return self._work.shapes

    @property
    def source(self) -> str:
        """The `file:line` that made the op."""
        return self._work.source

    @property
    def flops(self) -> int:
        return self._work.flops * self.runs

    @property
    def bytes(self) -> int:
        return self._work.bytes * self.runs

    def _floors(self) -> dict[str, float]:
        if self.kind != timeline.KERNEL:
            return {}
        machine, work = peaks(), self._work
        working_set = work.bytes * (machine.threads() if work.in_strips else 1)
        arithmetic = self.flops and self.flops * max(work.element_bytes / 4, 1) / machine.flops_per_second()
        return {"bytes": self.bytes / machine.bytes_per_second(working_set), "flops": arithmetic}

    @property
    def floor_seconds(self) -> float | None:
        """The longer of its FLOPs over the peak and its bytes over the bandwidth. Only a kernel has one."""
        return max(self._floors().values(), default=None)

    @property
    def bound(self) -> str | None:
        """What sets the floor: "flops" or "bytes"."""
        floors = self._floors()
        return max(floors, key=floors.__getitem__, default=None)

    @property
    def share_of_peak(self) -> float | None:
        floor = self.floor_seconds
        return floor / self.seconds if floor is not None and self.seconds else None


def totals(threads: Iterable[Iterable[Event]]) -> list[KernelTime]:
    """Longest first, from each thread's events in order. An event's time leaves out that of those inside it."""
    rows: dict[Any, KernelTime] = {}
    nanoseconds: dict[Any, int] = {}
    for events in threads:
        around: list[tuple[int, Any]] = []  # the ends and keys of the events that are under way
        for category, name, start, duration, work, runs, _ in events:
            while around and around[-1][0] <= start:
                around.pop()
            if around and around[-1][1]:
                nanoseconds[around[-1][1]] -= min(duration, around[-1][0] - start)
            around.append((start + duration, key := work and (category, name, work)))
            if work:
                if key not in rows:
                    rows[key], nanoseconds[key] = KernelTime(category, name, work), 0
                rows[key].runs += runs
                nanoseconds[key] += duration
    for key, row in rows.items():
        row.seconds = nanoseconds[key] / 1e9
    return sorted(rows.values(), key=lambda row: -row.seconds)


def _cells(row: KernelTime, total: float) -> Sequence[str]:
    floor, share, microseconds = row.floor_seconds, row.share_of_peak, 1e6 / row.runs
    return (
        f"{row.seconds * 1e6:.1f}",
        f"{row.seconds / total:.1%}",
        str(row.runs),
        f"{row.seconds * microseconds:.2f}",
        "" if floor is None else f"{floor * microseconds:.2f}",
        "" if share is None else f"{share:.0%}",
        row.bound or f"({row.kind})",
        row.op,
        row.shapes,
        row.source.removeprefix(os.getcwd() + os.sep).rpartition(f"site-packages{os.sep}")[2],
    )


def table(rows: Sequence[KernelTime], most: int | None = None) -> str:
    """The first so many rows, for people."""
    total, shown = sum(row.seconds for row in rows) or 1.0, rows[:most]
    cells = [_HEADINGS, *[_cells(row, total) for row in shown]]
    widths = [max(map(len, column)) for column in zip(*cells)]
    forms = [f"{{:{'>' if i < _NUMBERS else '<'}{width}}}" for i, width in enumerate(widths)]
    lines = ["  ".join(forms).format(*line).rstrip() for line in cells]
    if rest := rows[len(shown) :]:
        lines.append(f"{len(rest)} more rows take {sum(row.seconds for row in rest) / total:.1%}.")
    if any(row.flops for row in shown):
        lines.append(f"The float32 peak is {peaks().flops_per_second() / 1e9:.0f} GFLOP/s.")
    return "\n".join(lines)
