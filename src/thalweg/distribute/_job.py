"""The processes of an MPI job, and the exchanges of arrays among them. Only this module calls MPI.

Every exchange starts with a meeting, at which the workers compare what they have come for. So workers that have drifted
apart get an error, and never each other's unrelated bytes. Every wait has a deadline. A few bytes ride on
the meeting itself, so the exchange of a scalar takes no second round.
"""

from __future__ import annotations

import atexit
import collections
import concurrent.futures
import contextlib
import functools
import hashlib
import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, errors
from thalweg._engine.base.arrays import Array

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "PALS_RANKID")
_PIECE = 2**24  # elements in one MPI call, whose counts may be of 32 bits
_DIGEST, _RIDER = 15, 48  # bytes that a worker brings to a meeting, with one between them for its precedence
_ROLL_CALL_SECONDS, _NAP_SECONDS = 2.0, 0.0002
# MPI moves data only while it is tested, so a transfer is tested without a pause for longer than a meeting is.
_EAGER_MEETING_SECONDS, _EAGER_TRANSFER_SECONDS = 0.02, 5.0
# Precedences. A worker waits while any other has come with a higher one. So a worker that saves by itself still answers
# the others' next poll, and one that has no need of a poll isn't missed at the next exchange.
_EXCHANGE, _POLL, _SAVE = range(3)
_NO_RIDER = np.empty(0, np.uint8)


@functools.cache
def _layout(dtype: np.dtype[Any], count: int) -> np.dtype[Any]:
    """What one worker brings to a meeting."""
    fields = {"names": ["digest", "precedence", "rider"], "formats": [f"S{_DIGEST}", np.uint8, (dtype, (count,))]}
    return np.dtype(fields | {"itemsize": _DIGEST + 1 + _RIDER})  # type: ignore[call-overload]


class Job:
    """This process's end of the job."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._world = mpi, mpi.COMM_WORLD.Dup()  # the program's own messages can't mix with ours
        self.rank, self.size = self._world.rank, self._world.size
        self.timeout = math.inf
        self._failure: errors.OpError | None = None
        self._lock = threading.RLock()
        self._background = concurrent.futures.ThreadPoolExecutor(1, "sums")  # one thread, so sums keep their order
        self._started: concurrent.futures.Future[Array] | None = None  # the last sum that it was given
        self._is_computing = False  # whether this worker has better things to do than to wait for that
        sys.excepthook = functools.partial(self._end_on_error, sys.excepthook)
        atexit.register(self._leave)

    def sum(self, vector: Array, what: str) -> Array:
        """The sum of the workers' vectors."""
        with self._turn():
            return self._sum(vector, what)

    def start_sum(self, vector: Array, what: str) -> concurrent.futures.Future[Array]:
        """Starts `sum`, which goes on beside the caller's work until `finish`. The vector must not change."""
        with self._lock:
            self._is_computing = True
            self._started = started = self._background.submit(self._sum, vector, what)
            if self._mpi.Query_thread() != self._mpi.THREAD_MULTIPLE:  # the program's own calls could clash with ours
                self.finish()
            return started

    def finish(self) -> None:
        """Waits for the sums that have been started."""
        with self._lock:
            self._is_computing = False
            if self._started is not None:
                concurrent.futures.wait([self._started])
                self._started = None

    def broadcast(self, array: Array, what: str) -> Array:
        """The chief's array."""
        purpose = f"{what} of shape {array.shape} and dtype {array.dtype}"
        if array.dtype.hasobject:
            return self.gather(array if self.rank == 0 else None, purpose)[0]
        result = np.array(array, order="C")
        data = result.reshape(-1).view(np.uint8)
        with self._turn():
            if data.size <= _RIDER:
                data[:] = self._meet(purpose, data)[1][0]
                return result
            self._meet(purpose)
            for start in range(0, data.size, _PIECE):
                self._wait(self._world.Ibcast(data[start : start + _PIECE]), purpose)
        return result

    def gather(self, value: Any, purpose: str) -> list[Any]:
        """Each worker's Python object, in the order of their ranks."""
        with self._turn():
            self._meet(purpose)
            return self._gathered(value, purpose)

    def meet(self, purpose: str) -> None:
        """Waits for all workers. If they haven't all come for this purpose, each of them raises."""
        with self._turn():
            self._meet(purpose)

    def poll(self, vector: Array, purpose: str, precedence: int = _POLL) -> Array:
        """A row for each worker: its short vector, or zeros if its next exchange is another, which is no fault."""
        with self._turn():
            came, rows = self._meet(purpose, vector, precedence)
        rows[~came] = 0
        return rows

    def once(self, action: Callable[[], None], purpose: str) -> None:
        """Runs `action` on the first of the workers that come for this purpose. All wait, and raise if it fails."""

        def votes(own: bool, point: str) -> Array:
            return self.poll(np.array([own]), point, _SAVE)

        first = int(votes(True, purpose).argmax())
        try:
            if first == self.rank:
                action()
        except Exception:
            votes(True, f"the end of {purpose}")
            raise
        if votes(False, f"the end of {purpose}").any():
            raise errors.AbortedError(None, None, f"Worker {first} failed at {purpose}. Its own error says why.")

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Exchanges happen one at a time, in the order in which they were asked for."""
        with self._lock:
            self.finish()
            yield

    def _sum(self, vector: Array, what: str) -> Array:
        own, purpose = np.ascontiguousarray(vector), f"the sum of {what} ({vector.size} elements of {vector.dtype})"
        if own.nbytes <= _RIDER:
            return self._meet(purpose, own)[1].sum(0, own.dtype)
        self._meet(purpose)
        total = arrays.empty(own.shape, own.dtype)
        for start in range(0, own.size, _PIECE):
            piece = slice(start, start + _PIECE)
            self._wait(self._world.Iallreduce(own[piece], total[piece]), purpose)
        return total

    def _meet(self, purpose: str, rider: Array = _NO_RIDER, precedence: int = _EXCHANGE) -> tuple[Array, Array]:
        """Which workers have come for this purpose, and what each has brought."""
        if self._failure is not None:
            raise self._failure
        digest = hashlib.blake2b(purpose.encode(errors="backslashreplace"), digest_size=_DIGEST).digest()
        own = digest + bytes([precedence]) + rider.tobytes().ljust(_RIDER)
        layout = _layout(rider.dtype, rider.size)
        while True:
            brought = np.empty(self.size, layout)
            self._wait(self._world.Iallgather(own, brought.view(np.uint8)), purpose, _EAGER_MEETING_SECONDS)
            came = brought["digest"] == brought["digest"][self.rank]
            if came.all() or _EXCHANGE < precedence == brought["precedence"].max():
                return came, brought["rider"]
            if not brought["precedence"].any():
                break
        ranks = collections.defaultdict(list)
        for rank, other in enumerate(self._gathered(purpose, purpose)):
            ranks[other].append(rank)
        places = "".join(f"\n  workers {these}: {other}" for other, these in ranks.items())
        message = f"The workers' models or programs differ. All must reach the same point, but they are at:{places}"
        self._failure = errors.FailedPreconditionError(None, None, message)
        raise self._failure

    def _gathered(self, value: Any, purpose: str) -> list[Any]:
        own, sizes = pickle.dumps(value), np.empty(self.size, np.int64)
        own_size = np.array([len(own)], np.int64)
        self._wait(self._world.Iallgather(own_size, sizes), purpose)
        data = np.empty(sizes.sum(), np.uint8)
        self._wait(self._world.Iallgatherv(own, (data, sizes.tolist())), purpose)
        return [pickle.loads(part.data) for part in np.split(data, sizes.cumsum()[:-1])]

    def _wait(self, request: Any, purpose: str, eager_seconds: float = _EAGER_TRANSFER_SECONDS) -> None:
        started = time.monotonic()
        while not request.Test():
            if (waited := time.monotonic() - started) < eager_seconds and not self._is_computing:
                os.sched_yield()
            elif waited < self.timeout and not self._world.Iprobe():  # the only messages are those of a roll call
                time.sleep(_NAP_SECONDS)
            else:
                message = (
                    f"Worker {self.rank} gave up at {purpose}: workers {self._absent()} are dead, hung or over "
                    f"{self.timeout:g} s late. If they are only slow, raise THALWEG_WORKER_TIMEOUT."
                )
                self._failure = errors.DeadlineExceededError(None, None, message)
                raise self._failure

    def _absent(self) -> list[int]:
        """Calls the roll. Any worker that is waiting hears that, and calls it too."""
        others = [rank for rank in range(self.size) if rank != self.rank]
        for rank in others:
            self._world.Isend(b"", rank).Free()
        deadline = time.monotonic() + _ROLL_CALL_SECONDS
        while others and time.monotonic() < deadline:
            others = [rank for rank in others if not self._world.Iprobe(rank)]
            time.sleep(0.01)
        return others

    def _abort(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(0.5)  # the launcher drops output that it hasn't yet passed on
        self._mpi.COMM_WORLD.Abort(1)

    def _end_on_error(self, show: Callable[..., Any], *exception: Any) -> None:
        show(*exception)
        print(f"Worker {self.rank} of {self.size} failed, which ends the job.", file=sys.stderr)
        self._abort()

    def _leave(self) -> None:
        """Lets any worker that still expects this one find out. The chief may have long work left, so no deadline."""
        if self._mpi.Is_finalized():
            return
        self.timeout = math.inf
        with contextlib.suppress(errors.OpError):
            self.meet("the end of the program")
        if self._failure is not None:
            print(self._failure.message, file=sys.stderr)
            self._abort()


@functools.cache
def joined() -> Job | None:
    """The job that this process is one of several workers in, if any. The first call starts MPI."""
    launched = max(int(os.environ.get(name) or 1) for name in _SIZE_VARIABLES)
    if launched == 1 and "mpi4py.MPI" not in sys.modules and not os.environ.keys() & set(_RANK_VARIABLES):
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second is mpi4py's for a missing library
        raise ImportError(f"Several workers need MPI. In Thalweg's folder: pip install '.[mpi]'. ({error})") from error
    if MPI.COMM_WORLD.size > 1:
        return Job(MPI)
    if launched > 1:
        raise RuntimeError(
            f"{launched} processes were started, but MPI sees each alone: the launcher doesn't match the MPI library "
            f"({MPI.get_vendor()[0]}). Use that library's mpiexec, or the right `srun --mpi=`."
        )
    return None
