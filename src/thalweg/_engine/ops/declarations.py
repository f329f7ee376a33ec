"""Ops that declare a variable in a graph, and those that use one by reference instead of through a handle."""

from typing import Any, NoReturn

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType
from thalweg._engine.base.errors import Unsupported
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.variables import Declared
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


@raw_op("VarIsInitializedOp(resource: resource) -> is_initialized: bool", differentiable=False)
def is_initialised(resource: Value) -> Value:
    storage = p.to_array(resource).item()
    return p.read(storage.ready) if type(storage) is Declared else p.constant(True, np.dtype(bool))


REFERENCES = ("Variable", "VariableV2")
# The op that does the same through a handle, which a Session puts in each one's place.
BY_HANDLE = {"IsVariableInitialized": "VarIsInitializedOp"}


def _needs_session() -> NoReturn:
    p.require_eager()  # so that a branch which isn't taken doesn't fail
    raise Unsupported("reference variables work only in a tf.compat.v1.Session, outside branches and loops")


def _reference(*, dtype: DType, shape: TensorShape, container: str = "", shared_name: str = "") -> Value:
    _needs_session()


for _name in REFERENCES:
    raw_op(f"{_name}() -> ref: dtype", shape=lambda shape, **_: shape)(_reference)


@raw_op("IsVariableInitialized(ref: dtype) -> is_initialized: bool", shape=lambda ref: (), differentiable=False)
def is_reference_initialised(ref: Value) -> Value:
    _needs_session()


def _update(name: str, by_handle: str, inputs: str, hints: dict[str, bool], **allowed: Any) -> None:
    BY_HANDLE[name] = by_handle
    text = f"{name}(ref: T, {inputs}) -> output_ref: T"
    define = raw_op(text, shape=lambda ref, *_: ref.shape, hints=hints, differentiable=False, effects=True, **allowed)
    define(lambda *inputs: _needs_session())


_ROWS = "indices: Tindices, updates: T"
_update("Assign", "AssignVariableOp", "value: T", {"validate_shape": True, "use_locking": True})
_update("AssignAdd", "AssignAddVariableOp", "value: T", {"use_locking": False}, T=NUMBERS)
_update("AssignSub", "AssignSubVariableOp", "value: T", {"use_locking": False}, T=NUMBERS)
_update("ScatterUpdate", "ResourceScatterUpdate", _ROWS, {"use_locking": True}, Tindices=INDICES)
_update("ScatterAdd", "ResourceScatterAdd", _ROWS, {"use_locking": False}, T=NUMBERS, Tindices=INDICES)
_update("ScatterSub", "ResourceScatterSub", _ROWS, {"use_locking": False}, T=NUMBERS, Tindices=INDICES)
