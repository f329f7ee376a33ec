"""Measures a model's latency, and shows which kernels take the time."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thalweg._cli import _options
from thalweg._cli._terminal import counted, print_json, print_table, printable

if TYPE_CHECKING:
    from thalweg._cli._models.model import Port

_FEWEST_CALLS, _MOST_CALLS, _MOST_PROFILED = 5, 1_000_000, 50
_PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99}
_PLACE = re.compile(r"node '.*?'(?= of )|node .*|operator .*", re.DOTALL)  # in the model, without the file's name
_KERNEL_FIELDS = "kind op shapes source runs seconds flops bytes floor_seconds bound share_of_peak"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION ...] MODEL [[INPUT=]FILE ...]"
    parser.epilog = "With no FILE, the inputs are made up. With any, the first call that `predict` would make is timed."
    _options.add_model(parser)
    _options.add_data(parser)
    add = parser.add_argument
    add("--seconds", type=_options.number(float, 0), default=1.0, help="how long to measure (default: 1)")
    add("--top", metavar="N", type=_options.number(int, -1), default=15, help="the kernels to list; 0 takes no profile")
    add("--trace", metavar="FOLDER", type=Path, help="also write the profile's trace there")
    _options.add_json(parser)


def _made_up(ports: Mapping[str, Port], batch: int | None) -> dict[str, Any]:
    """Fractions for floats, any level for quantised integers, and zeros for others, which may be indices."""
    import numpy as np

    from thalweg._cli._models.model import fixed_shapes

    if batch and not any(x.shape.rank and x.shape[0] in (None, batch) for x in ports.values()):
        raise ValueError("--batch-size can't apply: no input leaves its first size open.")
    random, values = np.random.default_rng(0), {}
    for name, shape in fixed_shapes(ports, batch or 1).items():
        dtype = ports[name].dtype
        if dtype.numpy.hasobject:
            values[name] = np.full(shape, b"", object)
        elif ports[name].quantization:
            values[name] = np.asarray(random.integers(dtype.min, dtype.max, shape), dtype.numpy)
        else:
            values[name] = np.asarray(random.random(shape) * (dtype.kind in "fc"), dtype.numpy)
    return values


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _latencies(call: Callable[[], Any], seconds: float) -> list[float]:
    call()  # the first calls may still be preparing
    times, end = list[float](), time.perf_counter() + seconds
    while len(times) < _FEWEST_CALLS or (time.perf_counter() < end and len(times) < _MOST_CALLS):
        times.append(_seconds(call))
    return times


def _profile(call: Callable[[], Any], calls: int, folder: Path | None) -> list[Any]:
    from thalweg.profiler import experimental as profiler

    for count, saves in ((1, False), (calls, folder is not None)):  # the first compiles the kernels with their timers
        profiler.start(folder or "")
        try:
            for _ in range(count):
                call()
        finally:
            with contextlib.redirect_stderr(io.StringIO()):  # where it would print the table too
                profiler.stop(saves)
    return [dataclasses.replace(x, _work=x._work._replace(source=_place(x.source))) for x in profiler.kernel_times()]


def _place(source: str) -> str:
    """Any other source is a line of the command itself."""
    return printable(match[0]) if (match := _PLACE.match(source)) else ""


def execute(arguments: argparse.Namespace) -> int:
    import numpy as np

    from thalweg._cli._data import sources
    from thalweg._cli._data.job import Job, as_given
    from thalweg._cli._models import open_model
    from thalweg._cli._models.model import shape_text
    from thalweg._engine.base import errors, settings
    from thalweg._engine.runtime.kernel_times import table

    start = time.perf_counter()
    model = open_model(arguments)
    signature = model.runnable(arguments.signature, dict(arguments.shape))
    opening = time.perf_counter() - start
    ports = as_given(signature, arguments.quantise)
    constants = sources.constants(arguments.set, ports)
    rest = {name: x for name, x in ports.items() if name not in constants and not x.optional}
    invented = {} if arguments.data else _made_up(rest, arguments.batch_size)
    data = sources.read(arguments, ports, constants | invented)
    start = time.perf_counter()
    inputs = (job := Job(model, signature, data, constants | invented, arguments)).inputs(0)
    try:
        job.call(inputs)
    except (ValueError, errors.OpError) as fault:
        raise ValueError(f"The model failed{' on made-up data, so name a file' * bool(invented)}: {fault}") from None
    first = opening + time.perf_counter() - start
    times = _latencies(lambda: job.call(inputs), arguments.seconds)
    profiled = min(max(len(times) // 4, 1), _MOST_PROFILED) if arguments.top or arguments.trace else 0
    kernels = _profile(lambda: job.call(inputs), profiled, arguments.trace) if profiled else []
    latency = dict(zip(_PERCENTILES, np.percentile(times, list(_PERCENTILES.values())).tolist()))
    threads = settings.threads() or settings.cores()
    if arguments.json:
        report = {
            "inputs": {name: {"shape": x.shape, "made_up": name in invented} for name, x in inputs.items()},
            "threads": threads,
            "first_result_seconds": first,
            "calls": len(times),
            "latency_seconds": latency,
            "profiled_calls": profiled,
            "kernels": [{field: getattr(row, field) for field in _KERNEL_FIELDS.split()} for row in kernels],
        }
        print_json(report)
        return 0
    rows = [("Input", f"{name}: {ports[name].dtype.name} {shape_text(x.shape)}{', made up' * (name in invented)}")
            for name, x in inputs.items()]  # fmt: skip
    spread = ", ".join(f"{name} {1e3 * x:.3f} ms" for name, x in latency.items())
    rows.append(("First result", f"{first:.2f} s, with loading and compiling"))
    rows.append(("Latency", f"{spread}, over {counted(len(times), 'call')} on {counted(threads, 'thread')}"))
    rows += [("Trace", f"under {arguments.trace}")] if arguments.trace else []
    print_table(rows, indent="")
    if kernels and arguments.top:
        print(f"\nThe profile of {counted(profiled, 'call')}:\n{table(kernels, arguments.top)}")
    return 0
