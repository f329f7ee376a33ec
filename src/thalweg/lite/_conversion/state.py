"""Rules for the variables that a model assigns to. All other variables become constants."""

from collections.abc import Iterable, Sequence

from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg.lite._conversion.builder import Assigned, Builder, eager, known, rule
from thalweg.lite._conversion.steps import HANDLE, Body, Step, Value, constant


def _handle(body: Body, name: str) -> Value:
    handle = Value(HANDLE, TensorShape([]), name)
    body.steps.append(Step("VAR_HANDLE", [], [handle], {"shared_name": name}))
    return handle


def _name(assigned: Assigned, variable: object) -> str:
    return f"variable_{list(assigned).index(variable)}"


@rule("ReadVariableOp")
def _read(b: Builder, op: Operation, handle: Value) -> list[Value]:
    name = _name(b.assigned, known(handle, "handles").item())
    return b.emit("READ_VARIABLE", [_handle(b.body, name)], op.outputs)


@rule("AssignVariableOp")
def _assign(b: Builder, op: Operation, handle: Value, x: Value) -> list[Value]:
    variable = known(handle, "handles").item()
    b.assigned.setdefault(variable, constant(raw.ReadVariableOp(eager(handle), dtype=op.inputs[1].dtype)))
    return b.emit("ASSIGN_VARIABLE", [_handle(b.body, _name(b.assigned, variable)), x], [])


@rule("AssignAddVariableOp", "AssignSubVariableOp")
def _update(b: Builder, op: Operation, handle: Value, x: Value) -> Sequence[Value]:
    known(handle, "handles")
    combine = raw.AddV2 if op.type == "AssignAddVariableOp" else raw.Sub
    return _assign(b, op, handle, *b.call(lambda h, x: combine(raw.ReadVariableOp(h, dtype=x.dtype), x), handle, x))


def initialise(entries: Iterable[Body], assigned: Assigned) -> None:
    """Makes whichever body runs first give the variables their present values."""
    start = Body("initialise")
    for variable, value in assigned.items():
        handle = _handle(start, _name(assigned, variable))
        start.steps.append(Step("ASSIGN_VARIABLE", [handle, value], []))
    for body in entries:
        body.steps.insert(0, Step("CALL_ONCE", [], [], {"init_subgraph_index": start}))
