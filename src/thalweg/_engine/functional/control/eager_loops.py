"""Runs a While that can't be lowered, a turn at a time.

A gradient makes a loop push many values in each turn, onto lists that it never reads. Those are only collected here,
and their lists are made at the end.
"""

import copy
from collections import Counter
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import segments
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.functional.control import bodies
from thalweg._engine.functional.lists.elements import Elements
from thalweg._engine.functional.lists.loose import LooseList
from thalweg._engine.functional.lists.packed import PackedList
from thalweg._engine.ops.variants import boxed


def _without_pushes(cond: FuncGraph, body: FuncGraph) -> tuple[FuncGraph, list[int]]:
    """A body that gives each value in place of the list that it is pushed onto, and the positions of those."""
    uses = Counter(map(id, (*body.outputs, *cond.outputs)))
    uses.update(id(x) for graph in (cond, body) for op in graph.get_operations() for x in op.inputs)
    plain, positions = copy.copy(body), []
    plain.outputs = list(body.outputs)
    vars(plain).pop("runner", None)
    for i, (tested, before, after) in enumerate(zip(cond.inputs, body.inputs, body.outputs)):
        is_push = after.op.type == "TensorListPushBack" and after.op.inputs[0] is before
        if is_push and uses[id(before)] == uses[id(after)] == 1 and not uses[id(tested)]:
            plain.outputs[i] = after.op.inputs[1]
            positions.append(i)
    return plain, positions


def _takes_any(handle: Array, dtype: dtypes.DType) -> bool:
    """Whether no push could fail."""
    return not handle.ndim and type(items := handle.item()) is LooseList and items.elements == Elements(dtype)


def run(cond: FuncGraph, body: FuncGraph, initial: list[Any]) -> list[Array]:
    """The last values of the loop variables."""
    # A compiled body would copy a packed list in each turn, and be compiled anew as it grew.
    values = [
        boxed(x.item().adapted()) if like._dtype is dtypes.variant and isinstance(x.item(), PackedList) else x
        for x, like in zip(initial, body.inputs, strict=True)
    ]
    if "without_pushes" not in vars(body) or vars(body)["without_pushes"][0] is not cond:
        vars(body)["without_pushes"] = cond, *_without_pushes(cond, body)
    _, plain, positions = vars(body)["without_pushes"]
    if not all(_takes_any(values[i], plain.outputs[i]._dtype) for i in positions):
        plain, positions = body, []
    histories: list[tuple[int, Array, list[Array]]] = [(i, values[i], []) for i in positions]
    while bodies.truth(segments.run(cond, values)[0]):
        values = segments.run(plain, values)
        for i, handle, pushed in histories:
            pushed.append(values[i])
            values[i] = handle
    for i, handle, pushed in histories:
        values[i] = boxed(handle.item().extended(pushed))
    return values
