"""Ops that read and write a variable through its handle."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors, sizes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType, as_dtype, int32
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.bound_op import LARGE, to_sizes
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.ops.basics import pass_through
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building
from thalweg._engine.runtime.in_place import update

# An op that takes a handle declares `no_work`, or a cached program would keep the variable alive. `update` compiles.

# For each op that takes references, the one that does the same through handles, which a Session puts in its place.
BY_HANDLE: dict[str, RawOp] = {}


class Declared(p.Storage):
    """A variable that starts without a value. Programs that are made once it has one don't check."""

    __slots__ = ("name", "ready")

    def __init__(self, name: str, dtype: DType, shape: TensorShape) -> None:
        blank = np.array(b"" if dtype.numpy.kind == "O" else 0, dtype.numpy)
        super().__init__(np.broadcast_to(blank, [size or 0 for size in shape._dims or ()]), to_sizes(shape))
        self.name, self.ready = name, p.Storage(np.array(False), ())

    def require(self, ready: Any) -> list[Any]:
        """Raises unless the variable has a value."""
        if not ready:
            advice = "Run its initializer, or tf.compat.v1.global_variables_initializer(), in this session first."
            raise errors.FailedPreconditionError(None, None, f"The variable {self.name!r} is uninitialized. {advice}")
        return []


def variable_in(resource: Value) -> p.Storage:
    """The variable behind a handle."""
    storage = p.to_array(resource).item()
    if not isinstance(storage, p.Storage):
        raise BadOperand("the resource is not a variable")
    return storage


def storage_of(resource: Value, dtype: DType, reading: bool = True) -> p.Storage:
    """The variable behind a handle, which must hold this dtype, and have a value unless it is about to be given one."""
    storage = variable_in(resource)
    if storage.array.dtype != dtype.numpy:
        raise BadOperand(f"the variable holds {as_dtype(storage.array.dtype).name}, not {dtype.name}")
    if reading and type(storage) is Declared and not storage.ready.array:
        p.host_call(storage.require, [p.read(storage.ready)])
    return storage


def looking_at(storage: p.Storage, function: Callable[[Value], Value]) -> Value:
    """A function of a variable's value, which must keep no view of it. Unlike after a read, no update need copy."""
    if building() is not None:
        return function(p.read(storage))
    with storage.lock:
        return function(storage.current())


def needs_session() -> NoReturn:
    """The meaning of every op that takes a reference."""
    p.require_eager()  # so that a branch which isn't taken doesn't fail
    raise Unsupported("reference variables work only in a tf.compat.v1.Session, outside branches and loops")


def by_reference(op: RawOp, output: str = "output_ref", **hints: bool) -> None:
    """Defines the older form of an op, which takes references in place of handles. An update gives back the first."""
    head, _, results = op.signature.text.partition(" ->")
    head = head.removeprefix("Resource").replace("VariableOp", "").replace("(resource:", "(ref:")
    text = f"{head.replace(': resource', ': T').replace(': dtype', ': T')} ->{results or f' {output}: T'}"
    allowed: dict[str, Any] = {key.replace("dtype", "T"): types for key, types in op.signature.allowed.items()}

    def shape(ref: Any, *inputs: Any, **attrs: Any) -> Any:
        return () if results else ref.shape

    define = raw_op(text, shape=shape, hints=hints, differentiable=False, effects=True, **allowed)
    BY_HANDLE[define(functools.wraps(op.meaning)(lambda *inputs, **attrs: needs_session())).name] = op


@raw_op("ReadVariableOp(resource: resource) -> value: dtype", work=no_work)
def read_variable(resource: Value, *, dtype: DType) -> Value:
    return p.read(storage_of(resource, dtype))


read_variable.gradient(pass_through)


@raw_op("VariableShape(input: resource) -> output: out_type", out_type=INDICES, work=no_work, differentiable=False)
def variable_shape(input: Value, *, out_type: DType = int32) -> Value:
    return looking_at(variable_in(input), lambda x: p.from_sizes(x.shape, out_type.numpy))


# A variable's declared shape is always enforced, whatever `validate_shape` says.
@raw_op("AssignVariableOp(resource: resource, value: dtype) ->", work=no_work, hints={"validate_shape": False})
def assign_variable(resource: Value, value: Value) -> None:
    storage = storage_of(resource, as_dtype(value.dtype), reading=False)
    p.write(storage, value)
    if type(storage) is Declared:
        p.write(storage.ready, p.constant(True, np.dtype(bool)))


def _combined(current: Value, delta: Value, *, combine: Any) -> list[Value]:
    sizes.merge(current.shape, delta.shape, "the shapes of the variable and the update")
    return [combine(current, delta)]


def _update(resource: Value, combine: Any, delta: Value) -> None:
    storage = storage_of(resource, as_dtype(delta.dtype))
    update(_combined, [storage], [delta], storage.array.size >= LARGE, combine=combine)


@raw_op("AssignAddVariableOp(resource: resource, value: dtype) ->", dtype=NUMBERS, work=no_work)
def assign_add_variable(resource: Value, value: Value) -> None:
    _update(resource, p.add, value)


@raw_op("AssignSubVariableOp(resource: resource, value: dtype) ->", dtype=NUMBERS, work=no_work)
def assign_sub_variable(resource: Value, value: Value) -> None:
    _update(resource, p.subtract, value)


def _refuse_past(limit: int, count: Any) -> list[Any]:
    if count >= limit:
        raise errors.OutOfRangeError(None, None, f"The counter has reached its limit of {limit}.")
    return []


@raw_op("ResourceCountUpTo(resource: resource) -> output: T", T=INDICES, shape=of_rank(0), work=no_work)
def count_up_to(resource: Value, *, limit: int, T: DType) -> Value:
    storage = storage_of(resource, T)
    with storage.lock:
        count = p.read(storage)
        if count.ndim:
            raise BadOperand(f"a counter must be a scalar, but has rank {count.ndim}")
        p.host_call(functools.partial(_refuse_past, limit), [count])
        p.write(storage, count + 1)
    return count


by_reference(assign_variable, validate_shape=True, use_locking=True)
by_reference(assign_add_variable, use_locking=False)
by_reference(assign_sub_variable, use_locking=False)
by_reference(count_up_to)
