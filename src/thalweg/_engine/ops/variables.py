"""Ops that read and write a variable through its handle."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors, sizes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType, as_dtype, int32
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.bound_op import to_sizes
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.basics import pass_through
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value

# Eagerly these stay on NumPy (`no_work`): a cached program would keep the variable alive.


class Declared(p.Storage):
    """A variable that starts without a value. It never loses one, so programs made after that check nothing."""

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


def storage_of(resource: Value, dtype: DType, reading: bool = True) -> p.Storage:
    """The variable behind a handle, which must hold this dtype, and have a value unless it is about to be given one."""
    storage: p.Storage = p.to_array(resource).item()
    if storage.array.dtype != dtype.numpy:
        raise BadOperand(f"the variable holds {as_dtype(storage.array.dtype).name}, not {dtype.name}")
    if reading and type(storage) is Declared and not storage.ready.array:
        p.host_call(storage.require, [p.read(storage.ready)])
    return storage


@raw_op("ReadVariableOp(resource: resource) -> value: dtype", work=no_work)
def read_variable(resource: Value, *, dtype: DType) -> Value:
    return p.read(storage_of(resource, dtype))


read_variable.gradient(pass_through)


@raw_op("VariableShape(input: resource) -> output: out_type", out_type=INDICES, work=no_work, differentiable=False)
def variable_shape(input: Value, *, out_type: DType = int32) -> Value:
    return p.from_sizes(p.read(p.to_array(input).item()).shape, out_type.numpy)


# A variable's declared shape is always enforced, whatever `validate_shape` says.
@raw_op("AssignVariableOp(resource: resource, value: dtype) ->", work=no_work, hints={"validate_shape": False})
def assign_variable(resource: Value, value: Value) -> None:
    storage = storage_of(resource, as_dtype(value.dtype), reading=False)
    p.write(storage, value)
    if type(storage) is Declared and not storage.ready.array:
        p.write(storage.ready, p.constant(True, np.dtype(bool)))


def _update(resource: Value, combine: Value, delta: Value) -> None:
    storage = storage_of(resource, as_dtype(delta.dtype))
    with storage.lock:
        current = p.read(storage)
        sizes.merge(current.shape, delta.shape, "the shapes of the variable and the update")
        p.write(storage, combine(current, delta))


@raw_op("AssignAddVariableOp(resource: resource, value: dtype) ->", dtype=NUMBERS, work=no_work)
def assign_add_variable(resource: Value, value: Value) -> None:
    _update(resource, p.add, value)


@raw_op("AssignSubVariableOp(resource: resource, value: dtype) ->", dtype=NUMBERS, work=no_work)
def assign_sub_variable(resource: Value, value: Value) -> None:
    _update(resource, p.subtract, value)
