"""The processes of an MPI job, and the exchanges of arrays among them. Only this module calls MPI.

Every exchange starts with a meeting, at which the workers compare what they have come for. So workers that have drifted
apart get an error, and never each other's unrelated bytes. Every wait has a deadline.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import hashlib
import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK", "PALS_RANKID")
_PIECE = 2**24  # elements in one MPI call, whose counts may be of 32 bits
_ROLL_CALL_SECONDS = 2.0
# MPI moves data only while it is polled, so a transfer is polled without a pause for longer than a meeting is.
_EAGER_MEETING_SECONDS, _EAGER_TRANSFER_SECONDS = 0.02, 5.0


class Job:
    """This process's end of the job."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._world = mpi, mpi.COMM_WORLD.Dup()  # the program's own messages can't mix with ours
        self.rank, self.size = self._world.rank, self._world.size
        self.timeout = math.inf
        self._failure: errors.OpError | None = None
        self._lock = threading.RLock()
        sys.excepthook = functools.partial(self._end_on_error, sys.excepthook)
        atexit.register(self._leave)

    def sum(self, array: Array, what: str) -> Array:
        """The sum of the workers' arrays."""
        own = np.ascontiguousarray(array).reshape(-1)
        total = np.empty_like(own)
        with self._lock:
            self.meet(purpose := f"the sum of {what} ({own.size} elements of {own.dtype})")
            for start in range(0, own.size, _PIECE):
                piece = slice(start, start + _PIECE)
                self._wait(self._world.Iallreduce(own[piece], total[piece]), purpose)
        return total.reshape(array.shape)

    def broadcast(self, array: Array, what: str) -> Array:
        """The chief's array."""
        purpose = f"{what} of shape {array.shape} and dtype {array.dtype}"
        if array.dtype.hasobject:
            return self.gather(array if self.rank == 0 else None, purpose)[0]
        result = np.array(array, order="C")
        data = result.reshape(-1).view(np.uint8)
        with self._lock:
            self.meet(purpose)
            for start in range(0, data.size, _PIECE):
                self._wait(self._world.Ibcast(data[start : start + _PIECE]), purpose)
        return result

    def gather(self, value: Any, purpose: str) -> list[Any]:
        """Each worker's Python object, in the order of their ranks."""
        with self._lock:
            self.meet(purpose)
            return self._gathered(value, purpose)

    def meet(self, purpose: str) -> None:
        """Waits for all workers. If they haven't all come for this purpose, each of them raises."""
        digest = int.from_bytes(hashlib.blake2b(purpose.encode(), digest_size=7).digest())
        extremes = np.array([digest, -digest], np.int64)
        with self._lock:
            if self._failure is not None:
                raise self._failure
            request = self._world.Iallreduce(self._mpi.IN_PLACE, extremes, self._mpi.MAX)
            self._wait(request, purpose, _EAGER_MEETING_SECONDS)
            if extremes[0] == -extremes[1]:
                return
            ranks = collections.defaultdict(list)
            for rank, other in enumerate(self._gathered(purpose, purpose)):
                ranks[other].append(rank)
        places = "".join(f"\n  workers {these}: {other}" for other, these in ranks.items())
        message = f"The workers' models or programs differ. All must reach the same point, but they are at:{places}"
        self._failure = errors.FailedPreconditionError(None, None, message)
        raise self._failure

    def once(self, action: Callable[[], None], key: str, purpose: str) -> None:
        """Runs `action` on the first of the workers that give the same key. All wait for it, and raise if it fails."""
        problem = None
        if self.gather(key, purpose).index(key) == self.rank:
            try:
                action()
            except Exception as error:
                problem = error
        problems = self.gather(problem and repr(problem), f"the end of {purpose}")
        if problem is not None:
            raise problem
        for rank, text in enumerate(problems):
            if text:
                raise errors.AbortedError(None, None, f"Worker {rank} failed at {purpose}: {text}")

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
            if (waited := time.monotonic() - started) < eager_seconds:
                os.sched_yield()
            elif waited < self.timeout and not self._world.Iprobe():  # the only messages are those of a roll call
                time.sleep(0.0005)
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
        raise ImportError(f"Several workers need MPI: pip install 'thalweg[mpi]'. ({error})") from error
    if MPI.COMM_WORLD.size > 1:
        return Job(MPI)
    if launched > 1:
        raise RuntimeError(
            f"{launched} processes were started, but MPI sees each alone: the launcher doesn't match the MPI library "
            f"({MPI.get_vendor()[0]}). Use that library's mpiexec, or the right `srun --mpi=`."
        )
    return None
