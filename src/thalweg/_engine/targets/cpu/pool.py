"""The thread pool.

Workers are Python threads that spend their time inside a generated loop, without the GIL. So the pool needs nothing
from the operating system but the address of a function that sleeps.

A job is cut into chunks, and each thread is dealt a range of them: the same rows from kernel to kernel. A thread claims
chunks from the front of its own range, and then from the back of the others'. The caller waits only for chunks that
have been claimed, so a worker that is asleep or descheduled delays nobody.
"""

from __future__ import annotations

import atexit
import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, settings
from thalweg._engine.targets.cpu import convention, jit
from thalweg._engine.targets.cpu.machine import Machine, running
from thalweg._engine.targets.language import ADDRESS, BOOL, INDEX, INT32, Function, Module, Pointer, Val, Variable

# The pool's state, in 64-bit words. Words that different threads write are two cache lines apart.
_APART = 16
_BUSY, _DONE = 0, _APART
_KERNEL, _CONTEXT, _TABLE, _ITEMS, _CHUNKS, _NAP = range(2 * _APART, 2 * _APART + 6)
_RANGES = 3 * _APART  # for each thread, next chunk + (end << 32)

_CHUNKS_PER_THREAD = 8
_IDLE_SPINS = 20_000  # a few hundred microseconds: longer than the Python between two training steps
_PATIENCE = 8_000  # spins, after which the thread that is awaited has probably lost its core


def _atomic_load(word: Pointer) -> Val:
    return word.address.f.effect(INDEX, f"load atomic i64, {word.address} acquire, align 8")


def _atomic_store(word: Pointer, value: Any) -> None:
    word.address.f.emit(f"store atomic {word.address.f.value(value)}, {word.address} release, align 8")


def _replaced(word: Pointer, old: Any, new: Any) -> Val:
    """Atomically changes a word from `old` to `new`, and says whether it did."""
    f = word.address.f
    pair = f.effect(INDEX, f"cmpxchg {word.address}, {f.value(old)}, {f.value(new)} acq_rel acquire")
    return f.effect(BOOL, f"extractvalue {{i64, i1}} {pair.name}, 1")


def _pause(f: Function, machine: Machine) -> None:
    if machine.is_x86:
        f.intrinsic("x86.sse2.pause", None)
    elif machine.is_arm:
        f.intrinsic("aarch64.isb", None, f.value(15, INT32))


def _nap(f: Function, pool: Pointer) -> None:
    """Gives up the core for a moment. On a busy machine, spinning would use up the time that the work needs."""
    f.call(Pointer(pool.at(_NAP).address, ADDRESS).load(), f.value(int(os.name != "nt"), INT32))


@contextmanager
def subnormals_flushed(f: Function, machine: Machine) -> Iterator[None]:
    """Treats subnormal numbers as zero, as TensorFlow does: they are a hundred times slower."""
    if machine.is_x86:
        word = Pointer(f.effect(ADDRESS, "alloca i32", depth=0), INT32)
        f.intrinsic("x86.sse.stmxcsr", None, word.address)
        saved, flush = word.load(), 0x8040

        def set_mode(mode: Val) -> None:
            word.store(mode)
            f.intrinsic("x86.sse.ldmxcsr", None, word.address)
    elif machine.is_arm:
        saved, flush = f.intrinsic("aarch64.get.fpcr", INDEX), 1 << 24

        def set_mode(mode: Val) -> None:
            f.intrinsic("aarch64.set.fpcr", None, mode)
    else:
        yield
        return
    set_mode(saved | flush)
    yield
    set_mode(saved)


def _emit_help(module: Module, machine: Machine) -> Function:
    """`help(pool, thread)` runs chunks until none is left to claim."""
    f = Function(module, ADDRESS, INDEX)
    pool, thread = Pointer(f.parameters[0], INDEX), f.parameters[1]
    pointers, finished = pool._replace(element=ADDRESS), Variable(f.value(0))
    with f.loop(0, machine.threads) as distance, f.repeat() as leave_if:
        word = pool.at(_RANGES + (thread + distance) % machine.threads * _APART)
        chunks_left, own = _atomic_load(word), f.value(distance).equals(0)
        first, end = chunks_left & 0xFFFFFFFF, chunks_left >> 32
        leave_if(first >= end)
        # The job can't change while it has a claimed chunk, so it is only read after the claim.
        with f.when(_replaced(word, chunks_left, chunks_left + f.select(own, 1, -(1 << 32)))):
            chunk, items, chunks = f.select(own, first, end - 1), pool.at(_ITEMS).load(), pool.at(_CHUNKS).load()
            kernel, context, table = (pointers.at(field).load() for field in (_KERNEL, _CONTEXT, _TABLE))
            f.call(kernel, context, table, chunk * items // chunks, (chunk + 1) * items // chunks, thread)
            finished.set(finished.get() + 1)
    with f.when(finished.get() > 0):
        f.effect(INDEX, f"atomicrmw add {pool.at(_DONE).address}, {finished.get()} release")
    return f


def _emit_launch(module: Module, machine: Machine, help: Function) -> None:
    f = Function(module, ADDRESS, ADDRESS, ADDRESS, INDEX, INDEX)
    context, kernel, table, items, grain = f.parameters
    threads, slot = machine.threads, Pointer(context, INDEX).at(convention.POOL)
    chunks = f.smaller(items // grain, threads * _CHUNKS_PER_THREAD)
    chunks = f.select((chunks > threads) & (chunks < items), chunks // threads * threads, chunks)
    alone = slot.load().equals(0) | (chunks < 2)
    with f.when(alone):
        f.call(kernel, context, table, 0, items, 0)
    f.return_if(alone)
    pool = Pointer(slot._replace(element=ADDRESS).load(), INDEX)
    for field, value in ((_KERNEL, kernel), (_CONTEXT, context), (_TABLE, table), (_ITEMS, items), (_CHUNKS, chunks)):
        Pointer(pool.at(field).address, value.type).store(value)
    goal = _atomic_load(pool.at(_DONE)) + chunks
    with f.loop(0, threads) as thread:
        first, end = (((thread + k) * chunks + threads - 1) // threads for k in (0, 1))
        _atomic_store(pool.at(_RANGES + thread * _APART), first + (f.value(end) << 32))
    f.call(help, pool.address, 0)
    spins = Variable(f.value(0))
    with f.repeat() as leave_if:
        leave_if(_atomic_load(pool.at(_DONE)).equals(goal))
        _pause(f, machine)
        spins.set(spins.get() + 1)
        with f.when(spins.get() > _PATIENCE):
            _nap(f, pool)
    f.finish("launch")


def _emit_work(module: Module, machine: Machine, help: Function) -> None:
    """`work(pool, thread)` helps with jobs, and returns once the pool has been idle for a while."""
    f = Function(module, ADDRESS, INDEX)
    pool, thread = Pointer(f.parameters[0], INDEX), f.parameters[1]
    idle, seen = Variable(f.value(0)), Variable(f.value(-1))
    own = pool.at(_RANGES + thread * _APART)
    with subnormals_flushed(f, machine), f.repeat() as leave_if:
        chunks_left = _atomic_load(own)
        with f.when(((chunks_left & 0xFFFFFFFF) < (chunks_left >> 32)) | chunks_left.differs(seen.get())):
            seen.set(chunks_left)
            f.call(help, pool.address, thread)
            idle.set(0)
        _pause(f, machine)
        idle.set(idle.get() + 1)
        with f.when(idle.get() > _IDLE_SPINS):
            leave_if(_atomic_load(pool.at(_BUSY)).equals(0))
            _nap(f, pool)
    f.finish("work")


def _emit_enter(module: Module, machine: Machine) -> None:
    """`enter(region, context, pool)` runs a region: with the pool, unless that is null or another caller has it."""
    f = Function(module, ADDRESS, ADDRESS, ADDRESS)
    region, context, pool = f.parameters
    slot, busy = Pointer(context, INDEX).at(convention.POOL), Pointer(pool, INDEX).at(_BUSY)
    slot.store(0)
    with f.when(f.effect(BOOL, f"icmp ne {pool}, null")), f.when(_replaced(busy, 0, 1)):
        slot._replace(element=ADDRESS).store(pool)
    with subnormals_flushed(f, machine):
        f.call(region, context)
    with f.when(slot.load().differs(0)):
        _atomic_store(busy, 0)
    f.finish("enter")


def source(machine: Machine) -> str:
    """The pool's code."""
    module = Module()
    help = _emit_help(module, machine)
    _emit_launch(module, machine, help)
    _emit_work(module, machine, help)
    _emit_enter(module, machine)
    return str(module)


class Pool:
    """The process's workers. They start with the first region that could use them."""

    def __init__(self) -> None:
        machine = running()
        self._threads = machine.threads
        self._library = jit.load(source(machine), machine, ("launch", "work", "enter"))
        self.launch_address: int = self._library["launch"]
        self._enter = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(self._library["enter"])
        self._work = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(self._library["work"])
        self._reset()
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._state = arrays.copy(np.zeros(max(_RANGES + self._threads * _APART, 512), np.int64))
        self._address = arrays.address(self._state)
        sleep = ctypes.CDLL("kernel32").Sleep if os.name == "nt" else ctypes.CDLL(None).usleep
        self._state[_NAP] = ctypes.cast(sleep, ctypes.c_void_p).value
        self._workers: list[threading.Thread] = []
        self._bell = threading.Condition()
        self._callers: list[None] = []  # a list, because append and pop are atomic
        self._asleep, self._stopping = self._threads - 1, False

    def run(self, region: int, context: int, parallel: bool) -> None:
        """Calls a region's code."""
        if not parallel or settings.THREAD.alone:
            self._enter(region, context, None)
            return
        self._callers.append(None)
        try:
            if self._asleep:
                self._wake()
            self._enter(region, context, self._address)
        finally:
            self._callers.pop()

    def _wake(self) -> None:
        with self._bell:
            while len(self._workers) < self._threads - 1 and not self._stopping:
                worker = threading.Thread(
                    target=self._serve, args=(len(self._workers) + 1,), name="thalweg", daemon=True
                )
                try:
                    worker.start()
                except RuntimeError:  # no more threads are allowed; the others take this one's chunks
                    break
                self._workers.append(worker)
            self._bell.notify_all()

    def _serve(self, thread: int) -> None:
        while True:
            with self._bell:
                self._bell.wait_for(lambda: self._callers or self._stopping)
                self._asleep -= 1
            if self._stopping:
                return
            self._work(self._address, thread)
            with self._bell:
                self._asleep += 1

    def _stop(self) -> None:
        """Brings the workers out of generated code before the interpreter frees it."""
        with self._bell:
            self._stopping = True
            self._bell.notify_all()
        for worker in self._workers:
            worker.join(1)


_pools: dict[None, Pool] = {}


def shared() -> Pool:
    """The one pool."""
    return _pools.get(None) or _pools.setdefault(None, Pool())
