"""A program's steps, made to report their times. They do the same work as the plain ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from thalweg._engine.base import settings, sizes, timeline
from thalweg._engine.base.origin import user_line
from thalweg._engine.base.timeline import Event, Work, now
from thalweg._engine.compiler import demands
from thalweg._engine.compiler.schedule import STRIPS, Kernel
from thalweg._engine.primitives.graph import Node
from thalweg._engine.runtime import kernel_times
from thalweg._engine.runtime.interpreter import Step

_OPS_NAMED = 3


def _op_and_line(origin: str) -> tuple[str, str]:
    op, _, line = origin.partition(" at ")
    return op, line


def host_step(step: Step, name: str, symbol_values: Sequence[int]) -> Step:
    """The step of one node, recorded. `name` is for a node that comes from no graph's op."""
    node = step.results
    assert isinstance(node, Node)
    op, line = _op_and_line(node.origin)
    operands = timeline.shapes_text((x.dtype, sizes.evaluate(x.shape, symbol_values)) for x in node.operands)
    shapes = f"{node.primitive}({operands})"

    def run(*values: Any) -> Any:
        with timeline.span(timeline.HOST, op or name, Work(shapes, line or user_line())):
            return step.function(*values)

    return step._replace(function=run)


class _Site(NamedTuple):
    """A kernel for particular sizes. It holds nothing of the program, which a recording mustn't keep alive."""

    name: str
    work: Work
    timer: int | None  # its row of the readings. Loops and branches have none
    inner: list[_Site]


class _Readings:
    """One native call's timers, as events. Only totals are known, so kernels are laid end to end, in order."""

    def __init__(self, readings: list[list[int]], line: str) -> None:
        self._readings, self._line = readings, line

    def ticks(self, sites: Sequence[_Site]) -> int:
        return sum(self.ticks(x.inner) if x.timer is None else self._readings[x.timer][0] for x in sites)

    def events(self, sites: Sequence[_Site], start: int, duration: int) -> Iterator[Event]:
        """Shares a time among kernels by their ticks. In strips, those add up over all the threads."""
        total, passed, begin = max(self.ticks(sites), 1), 0, start
        for site in sites:
            passed += self.ticks([site])
            end = start + duration * passed // total
            if site.inner:
                if end > begin:  # a branch that wasn't taken has no time
                    yield Event(timeline.GROUP, site.name, begin, end - begin)
                yield from self.events(site.inner, begin, end - begin)
            elif site.timer is not None and (runs := self._readings[site.timer][1]):
                work = site.work if site.work.source else site.work._replace(source=self._line)
                yield Event(timeline.KERNEL, site.name, begin, end - begin, work, runs)
            begin = end


def _call_events(sites: Sequence[_Site], readings: Any, line: str, call: Event) -> Iterator[Event]:
    timers = _Readings(readings.tolist(), line)
    busy = int(timers.ticks(sites) * kernel_times.peaks().tick_nanoseconds())
    return timers.events(sites, call.start, min(busy, call.duration))


def native_call(region: Any, symbol_values: Sequence[int]) -> Any:
    """Like `region.bind`, but the call is recorded with its kernels, and printed if THALWEG_DEBUG asks."""
    timed = region.with_timers
    call, rows = timed.bind(symbol_values), {kernel: row for row, kernel in enumerate(timed.code.timed_kernels())}

    def site(kernel: Kernel, in_strips: bool) -> _Site:
        main = kernel.main_step
        shapes = f"{main.primitive}{list(sizes.evaluate(tuple(main.extents), symbol_values))}"
        if kernel.bodies:
            inner = [site(x, in_strips or main.primitive is STRIPS) for body in kernel.bodies for x in body]
            return _Site(shapes.removesuffix("[]"), Work(shapes, ""), rows.get(kernel), inner)
        ops = list(dict.fromkeys(_op_and_line(step.origin)[0] or region.name for step in (main, *kernel.steps)))
        name = "+".join(ops[:_OPS_NAMED]) + "+..." * (len(ops) > _OPS_NAMED)
        demand = demands.flops(kernel, symbol_values), demands.moved_bytes(kernel, symbol_values)
        element_bytes = main.target.buffer.dtype.itemsize if main.target else 4
        return _Site(
            name, Work(shapes, _op_and_line(main.origin)[1], *demand, element_bytes, in_strips), rows[kernel], []
        )

    sites, prints = [site(kernel, False) for kernel in region.schedule.kernels], settings.debugging("times")

    def run(*arguments: Any) -> list[Any]:
        start = now()
        *results, readings = call(*arguments)
        event = Event(timeline.NATIVE, f"{region.name}: native call", start, now() - start)
        events = partial(_call_events, sites, readings, user_line(), event)
        timeline.add(event, events, len(rows))
        if prints:
            title = f"{event.name}, {event.duration / 1e3:.1f} us"
            settings.debug("times", title, lambda: kernel_times.table(kernel_times.totals([events()])))
        return results

    return run
