"""Routines: functions in the kernel language that are called on NumPy arrays.

    @routine
    def running_sum(f: Routine, x: Elements, sums: Elements, *, step: int) -> None:
        with f.items() as row:
            total = f.variable(0, x.type)
            with f.range(0, x.shape[1], step) as i:
                total.set(total.get() + x[row, i])
                sums[row, i] = total.get()

    running_sum(x, sums, step=1, items=len(x), cycles=4 * x.shape[1])

An array arrives as `Elements`, an int as a 64-bit `Val` and a float as a float64 one. Keywords are constants of the
code, which is compiled once for each choice of them, of dtypes and of ranks. Threads share out the `items`, if
`cycles`, the rough cost of one, makes that worthwhile. Every access is checked, so a routine can't leave its arrays.
"""

from __future__ import annotations

import array
import functools
import importlib
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import arrays, settings, timeline
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.targets.cpu import convention
from thalweg._engine.targets.language import (
    ADDRESS,
    BOOL,
    BYTE,
    FLOAT64,
    INDEX,
    Function,
    Module,
    Pointer,
    Type,
    Val,
    Variable,
)

_ITEMS, _GRAIN, _BYTES_CLASS, _ARGUMENTS = range(convention.FIXED_SLOTS, convention.FIXED_SLOTS + 4)
# Where CPython keeps an object's class, and the length and the contents of a `bytes`.
_CLASS_FIELD, _LENGTH_FIELD, _CONTENTS_FIELD = object.__basicsize__ - 8, object.__basicsize__, bytes.__basicsize__ - 1
# Where NumPy's C API keeps an array's address and sizes, in words from the start of the object.
_DATA_WORD, _SIZES_WORD = object.__basicsize__ // 8, object.__basicsize__ // 8 + 2
_READY = 0x501  # NumPy's flags for contiguous, aligned and writable
_FLOATS = (float, np.floating)
_BLANK = array.array("q", [0] * _BYTES_CLASS + [id(bytes)])


class Stopped(BadOperand):
    """A routine's `fail_if` held. `details` are the integers that it was given."""

    def __init__(self, message: str, details: Sequence[int]) -> None:
        super().__init__(message.format(*details))
        self.details = details


class Elements:
    """A dense array inside a routine. Index it with one integer for each axis. A string's elements are its bytes."""

    def __init__(self, start: Pointer, shape: Sequence[Val]) -> None:
        self._f: Any = start.address.f
        self._start, self.type, self.shape, self.written = start, start.element, tuple(shape), False

    def _at(self, index: Any, count: int = 1) -> Pointer:
        f, offset, inside = self._f, 0, self._f.value(1, BOOL)
        indices = [f.value(i).to(INDEX) for i in (index if isinstance(index, tuple) else (index,))]
        for i, size in zip(indices, self.shape, strict=True):
            offset, inside = offset * size + i, inside & f.binary("icmp ult", i, size, BOOL)
        if count > 1:
            inside &= indices[-1] + count <= self.shape[-1]
        f.fail_if(~inside, "an index is out of range")
        return self._start.at(offset)

    def __getitem__(self, index: Any) -> Val:
        return self._at(index).load()

    def __setitem__(self, index: Any, value: Any) -> None:
        """Stores a scalar, or a vector along the last axis."""
        self.written, value = True, self._f.value(value, self.type)
        self._at(index, value.type.lanes).store(value)

    def vector(self, index: Any, lanes: int) -> Val:
        """So many elements along the last axis. With no lanes, a scalar."""
        return self._at(index, lanes).load(lanes)

    def word(self, index: Any, type: Type) -> Val:
        """The bytes from this one on, read as a little-endian number, or as a vector of them."""
        size = type.bits // 8 * (type.lanes or 1)
        return self._f.effect(type, f"load {type}, {self._at(index, size).address}, align 1")

    def _line(self, first: Sequence[Any], second: Sequence[Any], count: Val, lanes: int) -> tuple[Pointer, Any]:
        """The start and the stride of `count` evenly spaced places, which are inside if the ends are."""
        steps, stride = [b - a for a, b in zip(first, second)], 0
        self._at(tuple(a + step * (count - 1) for a, step in zip(first, steps)), lanes)
        for step, size in zip(steps, self.shape):
            stride = stride * size + step
        return self._at(tuple(first), lanes), stride

    def add_atomically(self, index: Any, amount: Val) -> Val:
        """Adds to an integer and gives its old value. What the threads that added earlier wrote can then be read."""
        self.written = True
        return self._f.effect(self.type, f"atomicrmw add {self._at(index).address}, {amount} acq_rel")

    def row(self, index: Any) -> Elements:
        """One slice along the first axis, for reading."""
        inside = self._f.binary("icmp ult", index, self.shape[0], BOOL)
        self._f.fail_if(~inside, "an index is out of range")
        return Elements(self._start.at(math.prod(self.shape[1:], start=index)), self.shape[1:])

    def flat(self) -> Elements:
        """All the elements as one vector, for reading."""
        return Elements(self._start, [math.prod(self.shape[1:], start=self.shape[0])])

    def string(self, index: Any) -> Elements:
        """One string of a string tensor, read in place."""
        f, item = self._f, Pointer(self[index], BYTE)
        kind, length = (Pointer(item.at(field).address, INDEX) for field in (_CLASS_FIELD, _LENGTH_FIELD))
        f.fail_if(kind.load().differs(f.slot(_BYTES_CLASS, INDEX)), "an element is not a string")
        return Elements(item.at(_CONTENTS_FIELD), [length.load()])


class Read(NamedTuple):
    """An element, or so many along the last axis, for `Routine.walk`."""

    array: Elements
    place: tuple[Any, ...]
    lanes: int = 0


class Routine(Function):
    """A routine that is being written. Dividing by zero is like dividing by one."""

    def __init__(self, module: Module, machine: Any) -> None:
        super().__init__(module, ADDRESS, ADDRESS, INDEX, INDEX, INDEX)
        self.machine, self.thread = machine, self.parameters[4]  # a thread's number is below `threads()`
        self.messages: list[str] = []

    def slot(self, number: int, type: Type) -> Val:
        """A slot of the context."""
        return self.word_at(self.parameters[0], number, type)

    def word_at(self, start: Val, number: int, type: Type) -> Val:
        """One of the 64-bit words from an address on, as it is when the routine begins."""
        place = self.effect(ADDRESS, f"getelementptr i64, {start}, i64 {number}", depth=0)
        return self.effect(type, f"load {type}, {place}", depth=0)

    def binary(self, instruction: str, x: Any, y: Any, result: Type | None = None) -> Val:
        if instruction in ("udiv", "urem") and isinstance(y, Val):  # it may move out of the branch that guards it
            y = self.select(y.equals(0), 1, y)
        return super().binary(instruction, x, y, result)

    def variable(self, initial: Any, type: Type = INDEX) -> Variable:
        """A local that can be assigned. The type is for an initial value that is a Python number."""
        return Variable(self.value(initial, type))

    @contextmanager
    def range(self, start: Any, stop: Any, step: int = 1) -> Iterator[Val]:
        """Runs the block for each index of a range, which may be empty or go down."""
        counter = self.variable(self.value(start).to(INDEX))
        with self.repeat() as leave_if:
            index, end = counter.get(), self.value(stop).to(INDEX)
            leave_if(index >= end if step > 0 else index <= end)
            yield index
            counter.set(index + step)

    def items(self) -> Any:
        """Runs the block for each item that this thread was given."""
        return self.range(self.parameters[2], self.parameters[3])

    @contextmanager
    def walk(self, start: Any, stop: Val, reads: Callable[[Val], Sequence[Read]]) -> Iterator[list[Val]]:
        """Runs the block on the values of `reads(i)` for each i of a range. Their indices must be linear in i.

        Only the ends are checked, which leaves an inner loop with nothing to do but load.
        """
        start = self.value(start).to(INDEX)
        with self.when(start < stop):
            pairs = zip(reads(start), reads(start + 1))
            lines = [(*a.array._line(a.place, b.place, stop - start, a.lanes), a.lanes) for a, b in pairs]
            with self.range(0, stop - start) as i:
                yield [first.at(i * stride).load(lanes) for first, stride, lanes in lines]

    def sweep(self, size: Val, lanes: int, body: Callable[[Val, int], Any]) -> None:
        """Calls `body(index, lanes)` for each whole vector of a row, and `body(index, 0)` for each element left."""
        whole = size // lanes * lanes
        with self.range(0, whole, lanes) as index:
            body(index, lanes)
        with self.range(whole, size) as index:
            body(index, 0)

    def fail_if(self, condition: Val, message: str, *details: Any) -> None:
        """Makes the call raise Stopped. Each `{}` in the message shows one of up to twelve integers."""
        if message not in self.messages:
            self.messages.append(message)
        context = Pointer(self.parameters[0], INDEX)
        with self.when(condition):
            for slot, detail in zip(range(convention.DETAILS, convention.FIXED_SLOTS), details):
                context.at(slot).store(self.value(detail).to(INDEX))
            context.at(convention.STATUS).store(self.messages.index(message) + 1)
            self.return_if(self.value(1, BOOL))


class _Compiled(NamedTuple):
    library: Any
    entry: int
    pool: Any
    messages: list[str]
    written: list[int]


@functools.cache
def _target(module: str) -> Any:
    # Programs that call no routine don't pay for loading LLVM.
    return importlib.import_module(f"thalweg._engine.targets.cpu.{module}")


def running_machine() -> Any:
    """The machine that routines are compiled for."""
    return _target("machine").running()


def threads() -> int:
    """How many threads may run a routine at once. Give each its own row of working space."""
    return running_machine().threads


def _compile(body: Callable[..., None], kinds: Sequence[Any], constants: dict[str, Any]) -> _Compiled:
    machine, slots = running_machine(), iter(range(_ARGUMENTS, 2**16))
    f = Routine(Module(), machine)

    def argument(kind: Any) -> Any:
        if kind is int or kind is float:
            return f.slot(next(slots), INDEX if kind is int else FLOAT64)
        dtype, rank = kind
        header = f.slot(next(slots), ADDRESS)  # reading the array's own fields is far quicker here than in Python
        start = Pointer(f.word_at(header, _DATA_WORD, ADDRESS), ADDRESS if dtype.hasobject else Type.of(dtype))
        sizes = f.word_at(header, _SIZES_WORD, ADDRESS)
        return Elements(start, [f.word_at(sizes, axis, INDEX) for axis in range(rank)])

    arguments = [argument(kind) for kind in kinds]
    body(f, *arguments, **constants)
    entry = Function(f.module, ADDRESS)
    context, kernel = Pointer(entry.parameters[0], INDEX), Val(entry, ADDRESS, f.finish(), 0)
    launch, items, grain = Pointer(context.at(convention.LAUNCH).address, ADDRESS), *map(context.at, (_ITEMS, _GRAIN))
    entry.call(launch.load(), context.address, kernel, context.address, items.load(), grain.load())
    entry.finish("routine")
    library = _target("jit").load(str(f.module), machine, ["routine"])
    written = [i for i, x in enumerate(arguments) if isinstance(x, Elements) and x.written]
    return _Compiled(library, library["routine"], _target("pool").shared(), f.messages, written)


def routine(body: Callable[..., None]) -> Callable[..., None]:
    """Makes `body(f, *arguments, **constants)` callable on arrays and numbers."""
    versions: dict[tuple[Any, ...], _Compiled] = {}

    def call(*arguments: Any, items: int = 1, cycles: float = 1, **constants: Any) -> None:
        context, copies = _BLANK[:], []
        kinds: list[Any] = []
        for x in arguments:
            if type(x) is np.ndarray and x.flags.num & _READY == _READY:
                kinds.append((x.dtype, x.ndim))
                context.append(id(x))
            elif isinstance(x, np.ndarray):
                copies.append((len(kinds), x := arrays.dense(x)))
                kinds.append((x.dtype, x.ndim))
                context.append(id(x))
            elif type(x) is not int and isinstance(x, _FLOATS):
                kinds.append(float)
                context.frombytes(struct.pack("d", x))
            else:
                kinds.append(int)
                context.append((int(x) + 2**63) % 2**64 - 2**63)
        key = (settings.vector_bits(), *kinds, *constants.items())
        if (code := versions.get(key)) is None:
            with timeline.span(timeline.COMPILE, f"compile {body.__name__}"):
                code = versions.setdefault(key, _compile(body, kinds, constants))
        for i, _ in copies:
            assert i not in code.written, "a result must be dense and writable"
        grain = int(convention.WAKING_CYCLES / (cycles if cycles > 1 else 1)) + 1 if cycles else items + 1
        context[convention.LAUNCH], context[_ITEMS], context[_GRAIN] = code.pool.launch_address, items, grain
        code.pool.run(code.entry, context.buffer_info()[0], items >= 2 * grain)
        if status := context[convention.STATUS]:
            raise Stopped(code.messages[status - 1], context[convention.DETAILS : convention.FIXED_SLOTS])

    call.__name__, call.__doc__ = body.__name__, body.__doc__
    return call


def with_first_fault(call: Callable[..., None], *arguments: Any, cycles: float, **keywords: Any) -> None:
    """Calls a routine that can safely be repeated. If several items fail, the first is reported, not the quickest."""
    try:
        return call(*arguments, cycles=cycles, **keywords)
    except Stopped:
        pass
    call(*arguments, cycles=0, **keywords)
