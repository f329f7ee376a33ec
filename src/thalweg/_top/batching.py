"""Merges the calls that several threads make to one function, as a server does."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from thalweg._engine.base import errors, nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.tracing.function import function


@dataclasses.dataclass
class _Batch:
    """Calls that will run together. The thread that made the first one runs them."""

    calls: list[Sequence[Tensor]] = dataclasses.field(default_factory=list)
    rows: int = 0
    full: threading.Event = dataclasses.field(default_factory=threading.Event)
    results: Future[Any] = dataclasses.field(default_factory=Future)


class _Batcher:
    def __init__(self, run: Any, threads: int, sizes: Sequence[int], seconds: float, most_waiting: int) -> None:
        self._run, self._sizes, self._seconds, self._most_waiting = run, sizes, seconds, most_waiting
        self._turns, self._lock, self._waiting = threading.Semaphore(threads), threading.Lock(), 0
        self._latest: dict[Any, _Batch] = {}  # for each kind of row, while it waits to run

    def __call__(self, args: Sequence[Tensor]) -> Any:
        kind, rows = tuple((x.dtype, x.shape[1:]) for x in args), len(args[0])
        with self._lock:
            batch = self._latest.get(kind)
            if batch is None or batch.rows + rows > self._sizes[-1]:
                if self._waiting >= self._most_waiting:
                    raise errors.UnavailableError(None, None, "max_enqueued_batches batches are waiting already.")
                if batch:
                    batch.full.set()
                batch = self._latest[kind] = _Batch()
                self._waiting += 1
            is_first, start = not batch.calls, batch.rows
            batch.calls.append(args)
            batch.rows += rows
            if batch.rows == self._sizes[-1]:
                batch.full.set()
        if is_first:
            try:
                batch.results.set_result(self._lead(kind, batch))
            except BaseException as problem:  # the other callers must not wait for ever
                batch.results.set_exception(problem)
        return nest.map_structure(lambda y: y[start : start + rows], batch.results.result())

    def _lead(self, kind: Any, batch: _Batch) -> Any:
        try:
            batch.full.wait(self._seconds)
            self._turns.acquire()
        finally:
            with self._lock:
                self._waiting -= 1
                if self._latest.get(kind) is batch:
                    del self._latest[kind]
        try:
            size = next(size for size in self._sizes if size >= batch.rows)
            padding = [0] * (size - batch.rows) if batch.rows else []  # copies of a real row can't upset the function
            joined = [raw.ConcatV2(list(parts), 0) if parts[1:] else parts[0] for parts in zip(*batch.calls)]
            padded = [raw.ConcatV2([x, raw.GatherV2(x, padding, 0)], 0) if padding else x for x in joined]
            results = self._run(*padded)
        finally:
            self._turns.release()
        if any(y.shape[:1] != padded[0].shape[:1] for y in nest.flatten(results)):
            raise errors.FailedPreconditionError(None, None, "A batched function must give one row for each it gets.")
        return results


def nondifferentiable_batch_function(
    num_batch_threads: int,
    max_batch_size: int,
    batch_timeout_micros: int,
    allowed_batch_sizes: Sequence[int] | None = None,
    max_enqueued_batches: int = 10,
    autograph: bool = True,
    enable_large_batch_splitting: bool = True,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates a function of tensors that treats each row alone, so that concurrent eager calls run as one.

    In a graph, each call is a batch by itself. Gradients don't pass through the function.

    Args:
        num_batch_threads: how many batches may run at once.
        max_batch_size: the most rows in a batch, unless `allowed_batch_sizes` ends at fewer.
        batch_timeout_micros: how long a batch waits to fill.
        allowed_batch_sizes: rising sizes. A batch is padded up to one of them.
        max_enqueued_batches: how many batches may wait. A call that needs another raises UnavailableError.
        autograph: as for `tf.function`.
        enable_large_batch_splitting: whether a call with too many rows is split, or refused.
    """
    sizes = list(allowed_batch_sizes or ()) or range(max_batch_size + 1)
    if min(num_batch_threads, max_batch_size, max_enqueued_batches, sizes[-1] if sizes else 0) < 1:
        raise ValueError("num_batch_threads, max_enqueued_batches and the batch sizes must be positive.")
    if allowed_batch_sizes and sizes != sorted(set(sizes)):
        raise ValueError(f"allowed_batch_sizes must rise, unlike {sizes}.")

    def decorate(fn: Callable[..., Any]) -> Callable[..., Any]:
        traced = function(fn, autograph=autograph, reduce_retracing=not allowed_batch_sizes)
        batcher = _Batcher(traced, num_batch_threads, sizes, batch_timeout_micros / 1e6, max_enqueued_batches)

        @functools.wraps(fn)
        def batched(*args: Tensor) -> Any:
            if not args or not all(isinstance(x, Tensor) for x in args):
                raise ValueError(f"A batched function takes one or more tensors, not {args!r}.")
            if context.graph is not None:
                return nest.map_structure(raw.StopGradient, traced(*args))
            if any(not x.ndim or len(x) != len(args[0]) for x in args):
                raise errors.InvalidArgumentError(None, None, "The arguments must have the same number of rows.")
            rows, most = len(args[0]), sizes[-1]
            if rows > most and not enable_large_batch_splitting:
                raise errors.InvalidArgumentError(None, None, f"The call has {rows} rows, but a batch holds {most}.")
            with entered(None):
                parts = [batcher([x[start : start + most] for x in args]) for start in range(0, rows or 1, most)]
                return nest.map_structure(lambda *ys: raw.ConcatV2(list(ys), 0) if ys[1:] else ys[0], *parts)

        del batched.__wrapped__  # it takes only tensors, whatever other parameters `fn` has
        return batched

    return decorate
