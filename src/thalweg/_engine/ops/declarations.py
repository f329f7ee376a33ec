"""Ops that declare a variable in a graph, ask whether it has a value, or take its value away."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.variables import BY_HANDLE, Declared, needs_session, variable_in
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building


@raw_op(
    "VarHandleOp() -> resource: resource",
    state=lambda dtype, shape, shared_name, **_: Declared(shared_name, dtype, shape),
    hints={"debug_name": "", "allowed_devices": ()},
)
def variable_handle(
    *, dtype: DType, shape: TensorShape, container: str = "", shared_name: str = "", state: Declared
) -> Value:
    # Eager calls with equal attributes share their state, which only a name may ask for.
    storage = state if shared_name or building() is not None else Declared("", dtype, shape)
    return p.constant(np.array(storage, object), np.dtype(object))


@raw_op(
    "VarIsInitializedOp(resource: resource) -> is_initialized: bool", shape=lambda resource: (), differentiable=False
)
def is_initialised(resource: Value) -> Value:
    storage = variable_in(resource)
    return p.read(storage.ready) if type(storage) is Declared else p.constant(True, np.dtype(bool))


@raw_op("DestroyResourceOp(resource: resource) ->")
def destroy(resource: Value, *, ignore_lookup_error: bool = True) -> None:
    """Only a variable with a name is affected. Any other resource lasts just as long as its handles do."""
    storage = p.to_array(resource).item()
    if type(storage) is Declared and storage.name:
        p.require_eager()
        if not (storage.ready.read() or ignore_lookup_error):
            raise errors.NotFoundError(None, None, f"The variable {storage.name!r} has no value to destroy.")
        storage.ready.write(False)


@raw_op("DisableCopyOnRead(resource: resource) ->")
def disable_copy_on_read(resource: Value) -> None:
    """Reads never copy here, so there is nothing to turn off."""
    variable_in(resource)


REFERENCES = ("Variable", "VariableV2")


def _reference(*, dtype: DType, shape: TensorShape, container: str = "", shared_name: str = "") -> Value:
    needs_session()


for _name in REFERENCES:
    raw_op(f"{_name}() -> ref: dtype", shape=lambda shape, **_: shape)(_reference)


@raw_op("IsVariableInitialized(ref: dtype) -> is_initialized: bool", shape=lambda ref: (), differentiable=False)
def is_reference_initialised(ref: Value) -> Value:
    needs_session()


BY_HANDLE[is_reference_initialised.name] = is_initialised
