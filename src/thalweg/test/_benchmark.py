"""Benchmarks: classes whose methods named `benchmark...` time something and report it."""

import inspect
import json
import statistics
import time
from typing import Any

import thalweg as tf
from thalweg.compat.v1._arguments import refuse
from thalweg.test._evaluation import evaluate


def benchmark_config() -> Any:
    """A Session's options for benchmarks. They are the defaults."""
    return tf.compat.v1.ConfigProto()


class Benchmark:
    """`tf.test.main` runs the methods of its subclasses when it is given `--benchmark_filter=REGEX`."""

    @classmethod
    def is_abstract(cls) -> bool:
        """Whether `tf.test.main` leaves this class out."""
        return cls is Benchmark

    def evaluate(self, tensors: Any) -> Any:
        """The nest with NumPy values for its tensors."""
        return evaluate(tensors)

    def _running_method(self) -> str:
        frames = [entry for entry in inspect.stack(0) if entry.frame.f_locals.get("self") is self]
        return frames[-1].function

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: dict[str, Any] | None = None,
        name: str | None = None,
        metrics: list[dict[str, Any]] | None = None,
    ) -> None:
        """Prints the figures as a line of JSON. Times are in seconds. The default name is the running method's."""
        entry = {"name": f"{type(self).__name__}.{name or self._running_method()}", "iters": iters}
        figures = {"cpu_time": cpu_time, "wall_time": wall_time, "throughput": throughput}
        fields = entry | figures | {"extras": extras, "metrics": metrics}
        print(json.dumps({key: value for key, value in fields.items() if value is not None}, default=str))

    def run_op_benchmark(
        self,
        sess: Any,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: dict[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Times runs of a session, then reports and returns the median. `mbs` is the megabytes that a run handles.

        Memory is not measured, whatever `store_memory_usage` says.
        """
        refuse(store_trace=store_trace or None)
        times = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            times.append(time.perf_counter() - start)
        median = statistics.median(times := times[burn_iters:])
        spread = {"wall_time_mean": statistics.fmean(times), "wall_time_stdev": statistics.pstdev(times)}
        report: dict[str, Any] = {"iters": min_iters, "wall_time": median, "throughput": mbs / median, "name": name}
        self.report_benchmark(**report, extras=(extras := spread | (extras or {})))
        return report | {"extras": extras}
