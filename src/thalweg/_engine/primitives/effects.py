"""Primitives with effects: variables, checks and calls into Python."""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.primitives import assembly, elementwise, reductions
from thalweg._engine.primitives.graph import (
    FEW,
    NOTHING,
    Effect,
    Primitive,
    Typed,
    Value,
    building,
    on_numpy,
    require_abstract,
)

_WORTH_LEASING = 2**16  # bytes
_serials = itertools.count()


class Storage:
    """A variable's buffer, version and lock.

    Readers share the buffer, so it is only written in place while `_shared` is false. A large buffer is leased to them
    instead, and is free again once they have all let go: a step that reads a few rows of an embedding must not cause a
    copy of it. `declared` is the shape that all its values have, with `UNKNOWN` for sizes that may change, or None if
    the rank may too.

    Once a GPU has used the variable, it has a mirror there, which keeps its address. While that is ahead of `array`,
    only the dtype and shape of `array` are right. `read` and `current` bring the values back.
    """

    __slots__ = (
        "__weakref__",
        "_address",
        "_lease",
        "_mirror",
        "_mirror_is_ahead",
        "_mirror_version",
        "_shared",
        "array",
        "caches",
        "declared",
        "lock",
        "resizable",
        "running",
        "serial",
        "version",
    )

    def __init__(self, array: Array, declared: Shape | None) -> None:
        self.array, self._shared, self.version, self.declared = array, True, 0, declared
        self.resizable = declared is None or not sizes.is_known(declared)
        self._lease: weakref.ref[Array] | None = None
        self.caches: weakref.WeakSet[Any] | None = None  # readers that will `forget()` the value before it changes
        self.lock = threading.RLock()
        self.running = 0  # native loops that are using the buffer, between whose turns a signal handler may run
        self.serial = next(_serials)  # calls take locks in this order
        self._mirror: Any = None
        self._mirror_is_ahead, self._mirror_version = False, -1

    def current(self) -> Array:
        """The buffer itself. The caller holds the lock, and keeps no view."""
        if self._mirror_is_ahead:
            self.array, self._shared, self._lease = self._mirror.to_host(), True, None
            self._mirror_is_ahead = False
        return self.array

    def read(self) -> Array:
        """The current value. Later writes leave it unchanged."""
        with self.lock:
            if self._mirror_is_ahead:
                self.current()
            if self.running:
                return arrays.copy(self.array)
            array = self.array
            if self._shared or array.nbytes < _WORTH_LEASING or array.dtype.hasobject:
                self._shared = True
                return array
            if self._lease is None or (lease := self._lease()) is None:
                self._lease = weakref.ref(lease := arrays.lease(array))
            return np.ndarray(array.shape, array.dtype, lease)

    def write(self, value: Value) -> None:
        """Replaces the value with an array that nobody will change."""
        with self.lock:
            self.array, self._shared, self._lease = np.asarray(value), True, None
            self.version, self._mirror_is_ahead = self.version + 1, False

    def claim(self) -> int:
        """The address of the buffer, made contiguous and safe to write in place. The caller holds the lock."""
        if self._mirror_is_ahead:
            self.current()
        if self._lease is not None:
            for cache in self.caches or ():
                cache.forget()
            self._shared, self._lease = self._lease() is not None, None
        if self._shared:
            self.array = arrays.copy(self.array)
            self._address, self._shared = arrays.address(self.array), False
        self.version += 1
        return self._address

    def mirror_address(self, device: Any) -> int:
        """The address of the current value in a GPU's memory. The caller holds the lock."""
        if self._mirror_version != self.version:
            if self._mirror is None or self._mirror.shape != self.array.shape:
                self._mirror = device.empty(self.array.shape, self.array.dtype)
            device.put(self._mirror.block.address, self.read())
            self._mirror_version = self.version
        return self._mirror.block.address

    def note_mirror_written(self) -> None:
        """Makes the mirror the current value, unless that has been replaced since `mirror_address`."""
        if self._mirror_version == self.version:
            self.version, self._mirror_version, self._mirror_is_ahead = self.version + 1, self.version + 1, True

    def take_state(self, other: "Storage") -> None:
        """Holds what another storage holds, here and on the GPU. Only one of the two may be used afterwards."""
        for name in "array", "version", "_lease", "_shared", "_mirror", "_mirror_is_ahead", "_mirror_version":
            setattr(self, name, getattr(other, name))
        self._address = arrays.address(self.array)

    @contextlib.contextmanager
    def lent_to(self, other: "Storage") -> Iterator[None]:
        """Lets another storage stand for this one, and keep nothing afterwards. The caller holds the lock."""
        own = other.array
        other._address, other._shared = self.claim(), False
        other.array, other.version = self.array, other.version + 1
        self.running += 1
        try:
            yield
        finally:
            self.array, self._address = other.array, other._address
            self._shared, self._lease = other._shared, other._lease
            self.running -= 1
            other.write(own)

    def __repr__(self) -> str:
        return f"variable{self.serial}"


class _Detail(int):
    """An integer in a check's message. As `{:bool}`, `{:uint64}` or `{:float32}`, it stands for such a value."""

    def __format__(self, spec: str) -> str:
        bits = np.int64(self)
        return str((bits.view(np.float64) if spec.startswith("float") else bits).astype(spec or np.int64))


def failure_message(message: str, details: Sequence[Any]) -> str:
    """What a check says when it fails."""
    return message.format(*map(_Detail, details))


def literal(text: str) -> str:
    """A piece of a check's message that shows just this text."""
    return text.replace("{", "{{").replace("}", "}}")


def shown(scalar: Value) -> tuple[str, Value]:
    """A piece of a check's message, and the detail that goes with it, which show a bool or a real number."""
    if elementwise.is_float(scalar):
        name = scalar.dtype.name if scalar.dtype.kind == "f" and scalar.dtype.itemsize > 1 else "float32"
        return f"{{:{name}}}", elementwise.bitcast(elementwise.cast(scalar, np.float64), np.int64)
    return f"{{:{scalar.dtype.name}}}", scalar


def _check(ok: Value, *details: Value, message: str) -> None:
    if 0 in ok.tobytes():  # ten times sooner than `all`
        raise BadOperand(failure_message(message, details))


def _call(*operands: Value, function: Callable[..., Any]) -> Any:
    return function(*map(np.asarray, operands))


READ = Primitive(
    "read",
    lambda storage, shape: storage.read(),
    lambda storage, shape: (storage.array.dtype, shape),
    effect=Effect.READ,
)
WRITE = Primitive("write", lambda x, storage: storage.write(x), lambda x, storage: NOTHING, effect=Effect.WRITE)
CHECK = Primitive("check", _check, lambda *operands, message: NOTHING, effect=Effect.FAIL)
CALL = Primitive("call", _call, lambda *operands, function: NOTHING, effect=Effect.WORLD)
RESULT = Primitive("result", lambda results, index, typed: results[index], lambda _, index, typed: typed)
MAX_CHECK_DETAILS = 12


def read(storage: Storage) -> Value:
    """A variable's current value."""
    if building() is None:
        return storage.read()
    if storage.resizable:
        require_abstract()
    if storage.declared is None:
        raise sizes.NotStatic
    return READ(storage=storage, shape=storage.declared)


def write(storage: Storage, x: Value) -> None:
    """Sets a variable."""
    if x.dtype != storage.array.dtype:
        raise BadOperand(f"the variable holds {storage.array.dtype}, but the new value is {x.dtype}")
    if storage.resizable:
        require_abstract()
    if storage.declared is not None:
        sizes.merge(storage.declared, x.shape, "the shapes of the variable and its new value")
    if building() is None:
        storage.write(x)
    else:
        WRITE(x, storage=storage)


def check(ok: Value, message: str, *details: Value) -> None:
    """Stops the program unless all of `ok` is true. Each `{}` in the message shows one of the integer scalars."""
    assert len(details) <= MAX_CHECK_DETAILS
    if assembly.is_constant(ok) and 0 not in assembly.to_array(ok).tobytes():
        return
    if (graph := building()) is not None and graph.for_numpy:  # a call whose plan fails is repeated without it
        CHECK(ok, message="")
        return
    ok = reductions.reduce_all(ok)
    if not (assembly.is_constant(ok) and assembly.to_array(ok)):
        CHECK(ok, *(elementwise.cast(detail, np.int64) for detail in details), message=message)


def check_indices(indices: Value, limit: Size, what: str, lowest: int = 0) -> None:
    """Stops the program unless all the indices lie in [lowest, limit)."""
    if indices.size != 0:
        _check_indices(indices, limit=limit, what=what, lowest=lowest)


def _check_indices_at_once(indices: Value, *, limit: int, what: str, lowest: int) -> None:
    few = indices.ravel().tolist() if indices.size <= FEW else None
    low, high = (min(few), max(few)) if few else (int(indices.min()), int(indices.max()))
    if low < lowest or high >= limit:
        raise BadOperand(f"{what} {low if low < lowest else high} is outside [0, {limit})")


@on_numpy(_check_indices_at_once)
def _check_indices(indices: Value, *, limit: Size, what: str, lowest: int) -> None:
    low, high = (elementwise.cast(f(indices), np.int64) for f in (reductions.reduce_min, reductions.reduce_max))
    end = assembly.constant(limit, np.int64)
    culprit = elementwise.select(low < lowest, low, high)
    check((low >= lowest) & (high < end), what + " {} is outside [0, {})", culprit, end)


def host_call(function: Callable[..., Any], operands: Sequence[Value], results: Sequence[Typed] = ()) -> list[Value]:
    """Runs a Python function on NumPy arrays, in program order. It returns one array for each (dtype, shape)."""
    if building() is None:
        returned = function(*map(np.asarray, operands))
        return [returned[index] for index in range(len(results))]
    returned = CALL(*operands, function=function)
    return [RESULT(returned, index=index, typed=typed) for index, typed in enumerate(results)]


def host_value(function: Callable[..., Array], operands: Sequence[Value], dtype: Any, shape: Shape) -> Value:
    """`host_call` for a function that returns one array."""
    if building() is None:
        return function(*map(np.asarray, operands))
    return host_call(lambda *arrays: [function(*arrays)], operands, [(np.dtype(dtype), shape)])[0]
