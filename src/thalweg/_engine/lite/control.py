"""Branches, loops, resource variables and hash tables. A resource's handle is a constant that holds its key."""

from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.lite.rules import Op, builtin, scalar
from thalweg._engine.primitives import Value


def _function(op: Op, role: str) -> Any:
    return op.machine.functions[op.options[f"{role}_subgraph_index"]]


def _truth(x: Value) -> Value:
    if x.dtype != bool:
        raise BadOperand(f"the condition must be bool, not {x.dtype}")
    return scalar(x)


@builtin("IF", any_tensors=True)
def branch(op: Op, condition: Value, *arguments: Value) -> list[Value]:
    return p.switch(_truth(condition), [partial(_function(op, role), arguments) for role in ("else", "then")])


@builtin("WHILE", any_tensors=True)
def loop(op: Op, *initial: Value) -> list[Value]:
    condition, body = _function(op, "cond"), _function(op, "body")
    tensors, takes, gives = body.tensors, body.subgraph.inputs, body.subgraph.outputs
    if [tensors[i].type for i in takes] != [tensors[i].type for i in gives]:
        raise BadOperand("the body must give the types that it takes")
    # What the body only passes on isn't carried, so weights and handles stay constants.
    changing = [i for i, (old, new) in enumerate(zip(takes, gives)) if old != new and tensors[old].type != "RESOURCE"]

    def everything(carried: list[Value]) -> list[Value]:
        return list((dict(enumerate(initial)) | dict(zip(changing, carried))).values())

    def turn(carried: list[Value]) -> list[Value]:
        results = body(everything(carried))
        return [results[i] for i in changing]

    start = [initial[i] for i in changing]
    return everything(p.while_loop(lambda carried: _truth(*condition(everything(carried))), turn, start))


@builtin("CALL_ONCE")
def call_once(op: Op) -> list[Value]:
    return []  # `Machine.initialise` has run it


def _handle(*key: Any) -> Value:
    return p.constant(np.array(repr(key), object))


def _key(handle: Value) -> str:
    return p.to_array(handle).item()


@builtin("VAR_HANDLE")
def variable_handle(op: Op) -> Value:
    return _handle(op.options["container"] or "", op.options["shared_name"] or "")


@builtin("READ_VARIABLE", any_tensors=True)
def read_variable(op: Op, handle: Value) -> Value:
    if _key(handle) not in op.machine.resources:
        raise BadOperand("the variable has not been assigned")
    return p.read(op.machine.resources[_key(handle)])


@builtin("ASSIGN_VARIABLE", any_tensors=True)
def assign_variable(op: Op, handle: Value, x: Value) -> list[Value]:
    shape = tuple(map(int, x.shape))
    storage = op.machine.resources.setdefault(_key(handle), p.Storage(np.zeros(shape, x.dtype), shape))
    if storage.declared != shape:
        raise Unsupported(f"changing a variable's shape, from {list(storage.declared)}, is not supported")
    p.write(storage, x)
    return []


@builtin("HASHTABLE")
def table_handle(op: Op) -> Value:
    return _handle(op.options["table_id"])


def _table(op: Op, handle: Value) -> dict[Any, Any]:
    return op.machine.resources.setdefault(_key(handle), {})


@builtin("HASHTABLE_IMPORT")
def fill_table(op: Op, handle: Value, keys: Value, values: Value) -> list[Value]:
    table = _table(op, handle)
    if keys.shape != values.shape:
        raise BadOperand("there must be one value for each key")

    def fill(keys: Array, values: Array) -> None:
        if not table:  # a table is filled once, and the first of equal keys counts
            table.update(zip(keys.ravel()[::-1].tolist(), values.ravel()[::-1].tolist()))

    return p.host_call(fill, [keys, values])


@builtin("HASHTABLE_FIND")
def find_in_table(op: Op, handle: Value, keys: Value, default: Value) -> Value:
    find, dtype = np.frompyfunc(_table(op, handle).get, 2, 1), default.dtype
    return p.host_value(
        lambda *operands: np.asarray(find(*operands), dtype), [keys, scalar(default)], dtype, keys.shape
    )


@builtin("HASHTABLE_SIZE")
def table_size(op: Op, handle: Value) -> Value:
    table = _table(op, handle)
    return p.host_value(lambda: np.array([len(table)], np.int64), [], np.int64, (1,))
