"""Ops that read and write a variable through its handle."""

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import NUMBERS, DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.basics import pass_through
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value

# Eagerly these stay on NumPy (`no_work`): a cached program would keep the variable alive.


def storage_of(resource: Value, dtype: DType) -> p.Storage:
    """The variable behind a handle, which must hold this dtype."""
    storage: p.Storage = p.to_array(resource).item()
    if storage.array.dtype != dtype.numpy:
        raise BadOperand(f"the variable holds {as_dtype(storage.array.dtype).name}, not {dtype.name}")
    return storage


@raw_op("ReadVariableOp(resource: resource) -> value: dtype", work=no_work)
def read_variable(resource: Value, *, dtype: DType) -> Value:
    return p.read(storage_of(resource, dtype))


read_variable.gradient(pass_through)


# A variable's declared shape is always enforced, whatever `validate_shape` says.
@raw_op("AssignVariableOp(resource: resource, value: dtype) ->", work=no_work, hints={"validate_shape": False})
def assign_variable(resource: Value, value: Value) -> None:
    p.write(storage_of(resource, as_dtype(value.dtype)), value)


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
