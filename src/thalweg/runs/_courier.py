"""Has a queue delivered in the background, by a process of its own.

A thread would take turns with training at the interpreter's lock, couldn't be stopped when the database hangs, and
would leave SQLite's locks in a forked child. A process also outlives `kill -9`, and delivers the last events.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from typing import Any

from thalweg.runs._address import Address
from thalweg.runs._queue import Journal

_INTERVAL = 2.0  # seconds between deliveries
PATIENCE = 30.0  # a delivery that makes no progress for so long is begun again
_ADVICE = "`thalweg runs sync` delivers them, as does the next run that uses this database."
_log = logging.getLogger("thalweg")
_lock = threading.RLock()  # held during a fork, so that the child knows of every pipe
_couriers: dict[Any, Courier] = {}
_inherited: list[Courier] = []  # if these were collected, they would warn of processes that aren't the child's


class Courier:
    """Serves one database, until no journal is open and all has been delivered."""

    def __init__(self, address: Address) -> None:
        self._address, self._changed = address, threading.Condition(_lock)
        self._journals: set[Journal] = set()
        self._process: Any = None
        self._asked, self._answered = 1, 0  # counts of requests for a delivery
        self._problem: str | None = None
        self._is_late = False  # a wait has run out since the last success
        self._told: set[str] = set()
        threading.Thread(target=self._serve, name="thalweg-runs", daemon=True).start()

    @staticmethod
    def serving(address: Address, journal: Journal) -> Courier:
        """The courier that looks after a journal from now on."""
        with _lock:
            if (key := (address.url, address.queue)) not in _couriers:
                _couriers[key] = Courier(address)
            _couriers[key]._journals.add(journal)
            return _couriers[key]

    def release(self, journal: Journal) -> int:
        """Stops looking after a journal, and `ask`s for the last of it."""
        with _lock:
            self._journals.discard(journal)
            return self.ask()

    def ask(self) -> int:
        """Asks for a delivery now, and gives the number to `wait` for."""
        with _lock:
            self._asked += 1
            self._changed.notify_all()
            return self._asked

    def wait(self, request: int, seconds: float) -> bool:
        """Whether a delivery succeeds within some time."""
        with _lock:
            if not self._changed.wait_for(lambda: self._answered >= request, min(seconds, threading.TIMEOUT_MAX)):
                self._is_late = True
                return False
            return self._problem is None

    def see_off(self, request: int, seconds: float) -> None:
        """Waits for a run's last events, unless the database is already known to hang, and warns if any are left."""
        if not self.wait(request, 0 if self._is_late else seconds):
            address = self._address
            self._tell(f"Some events have not reached {address} yet, and wait in {address.queue}. {_ADVICE}")

    def _tell(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            _log.warning("%s", note)

    def _serve(self) -> None:
        is_done = False
        while not is_done:
            with _lock:
                self._changed.wait_for(lambda: self._asked > self._answered, _INTERVAL)
                request, journals = self._asked, list(self._journals)
            for journal in journals:
                journal.flush()
            problem = self._delivery()
            if problem and not self._problem:
                _log.warning("%s Events wait in %s, and training goes on.", problem, self._address.queue)
            elif self._problem and not problem:
                _log.warning("The run log has caught up with its queue.")
            with _lock:
                self._answered, self._problem = request, problem
                self._is_late &= bool(problem)
                self._changed.notify_all()
                if is_done := not (self._journals or problem or self._asked > request):
                    del _couriers[self._address.url, self._address.queue]
                    self._answered = sys.maxsize
        self._stop()

    def _start(self) -> None:
        if getattr(sys, "frozen", False) or not sys.executable:
            raise OSError("this program has no Python to start")
        with _lock:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "thalweg.runs._courier_process"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is not meant for it
            )
        # Other users could read a command line.
        self._process.stdin.write(pickle.dumps((self._address, os.getpid(), PATIENCE)))

    def _stop(self) -> None:
        with _lock:
            process, self._process = self._process, None
        if process is not None:
            with process:
                process.kill()

    def _delivery(self) -> str | None:
        """Has the queue delivered, and gives the problem if there is one."""
        cause: Exception = OSError(f"there was no answer, or none in {PATIENCE:g} seconds")
        try:
            if self._process is None:
                self._start()
            self._process.stdin.write(b"\n")
            for line in self._process.stdout:
                if line.startswith(b'{"problem"'):
                    answer = json.loads(line)
                    for note in answer["notes"]:
                        self._tell(note)
                    return answer["problem"]
                if line.strip():
                    cause = OSError(line.decode(errors="replace"))
        except (OSError, ValueError) as problem:
            cause = problem
        self._stop()
        return f"The run log can't deliver to {self._address}: {self._address.cause(cause)}."


def see_all_off(seconds: float) -> None:
    """`see_off`, for all that has been queued for any database."""
    deadline = time.monotonic() + seconds
    with _lock:
        requests = {courier: courier.ask() for courier in _couriers.values()}
    for courier, request in requests.items():
        courier.see_off(request, deadline - time.monotonic())


def _leave_couriers_to_parent() -> None:
    for courier in _couriers.values():
        if courier._process is not None:
            with contextlib.suppress(OSError):
                courier._process.stdin.close()  # or the process wouldn't notice the parent's end
                courier._process.stdout.close()
    _inherited.extend(_couriers.values())
    _couriers.clear()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_leave_couriers_to_parent)
