"""The functions that an object file exports. `NAME_run` does what `Region.bind` does in Python.

The workspace holds the message, and then, from the next cache line, the context, the arena and the scratch space.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from thalweg._engine.base.arrays import CACHE_LINE, Array
from thalweg._engine.base.sizes import ceil_div
from thalweg._engine.compiler.schedule import Role
from thalweg._engine.primitives.effects import Storage
from thalweg._engine.primitives.graph import Node
from thalweg._engine.targets.cpu import codegen, convention, jit
from thalweg._engine.targets.cpu.machine import Machine
from thalweg._engine.targets.cpu.pool import subnormals_flushed
from thalweg._engine.targets.cpu.region import Region
from thalweg._engine.targets.language import ADDRESS, BYTE, INDEX, INT32, Function, Module, Pointer, Val
from thalweg._engine.targets.standalone import messages
from thalweg._engine.targets.standalone.data import constant, copy

_MOST_BYTES = 2**31 - 2**26  # what 32-bit offsets reach, less room for the code


class Plan(NamedTuple):
    """A program that needs no host."""

    machine: Machine
    region: Region | None  # None if nothing is computed
    hoisted: Sequence[Array]
    variables: Sequence[Storage]  # those that it changes
    inputs: Sequence[Node]
    outputs: Sequence[Node | Array]  # an input, one of the region's results, or a constant


class ObjectFile(NamedTuple):
    """The code, and how much memory its caller must supply."""

    content: bytes
    workspace_bytes: int
    state_bytes: int


class _EntryModule(Module):
    """A module whose names keep clear of the region's, so that the two texts can be joined."""

    def define(self, template: str, name: str | None = None) -> str:
        return super().define(template, name or f"entry.{len(self._names)}")


def _whole_lines(count: int) -> int:
    return ceil_div(count, CACHE_LINE) * CACHE_LINE


def _state_places(state: Val, plan: Plan) -> tuple[dict[Storage, Pointer], int]:
    """Where each variable is, and the size of them all."""
    places, end = {}, 0
    for storage in plan.variables:
        places[storage] = Pointer(state, BYTE).at(end)
        end += _whole_lines(storage.array.nbytes)
    return places, end


def _emit_reset(module: Module, plan: Plan, symbol: str) -> int:
    """`(state)`. Returns the state's size."""
    f = Function(module, ADDRESS)
    places, state_bytes = _state_places(f.parameters[0], plan)
    for storage, place in places.items():
        copy(place, constant(f, storage.read().tobytes()), storage.array.nbytes)
    f.finish(symbol)
    return state_bytes


def _call_region(
    region: Region, hoisted: Sequence[Array], context: Pointer, places: dict[Node | Storage, Pointer]
) -> int:
    """Fills in the context and calls the region. Returns the bytes used, from the context on."""
    f, code, memory = context.address.f, region.code, context._replace(element=BYTE)
    arena = _whole_lines(8 * (convention.FIXED_SLOTS + len(code.slots)))
    offsets, arena_bytes = region.memory.place(())
    addresses = {convention.SCRATCH: memory.at(arena + arena_bytes)}
    addresses |= {code.slots[x]: memory.at(arena + offset) for x, offset in offsets.items() if x in code.slots}
    for role in (Role.ARGUMENT, Role.RESULT, Role.VARIABLE):
        addresses |= {slot: places[x.source] for slot, x in region.slots(role)}
    for slot, buffer in region.slots(Role.HOISTED):
        addresses[slot] = constant(f, hoisted[buffer.source].tobytes(), CACHE_LINE)
    for slot, place in addresses.items():
        Pointer(context.at(slot).address, ADDRESS).store(place.address)
    with subnormals_flushed(f, region.machine):
        f.call(Val(f, ADDRESS, "@region", 0), context.address)
    return arena + arena_bytes + code.scratch_bytes


def _emit_body(f: Function, plan: Plan, code: codegen.Code) -> int:
    """`(status, workspace, [state], *inputs, *outputs)`. Returns the workspace's size."""
    status, workspace, *tensors = (Pointer(address, BYTE) for address in f.parameters)
    places: dict[Node | Storage, Pointer] = {}
    if plan.variables:
        places |= _state_places(tensors.pop(0).address, plan)[0].items()
    places |= zip(plan.inputs, tensors)
    targets = tensors[len(plan.inputs) :]
    for output, target in zip(plan.outputs, targets):
        if isinstance(output, Node):
            places.setdefault(output, target)
    room = messages.room_for(code.checks)
    start = f.effect(INDEX, f"ptrtoint {workspace.at(room).address} to i64")
    context = Pointer(workspace.at(((0 - start) & CACHE_LINE - 1) + room).address, INDEX)
    for slot in range(convention.FIXED_SLOTS):
        context.at(slot).store(0)
    used = _call_region(plan.region, plan.hoisted, context, places) if plan.region else 8 * convention.FIXED_SLOTS
    for output, target in zip(plan.outputs, targets):
        source = places[output] if isinstance(output, Node) else constant(f, output.tobytes())
        if source is not target:
            copy(target, source, int(output.size) * output.dtype.itemsize)
    messages.write_message(workspace, context, code.checks)
    status._replace(element=INT32).store(context.at(convention.STATUS).load())
    return _whole_lines(room + CACHE_LINE + used)


def object_file(plan: Plan, name: str) -> ObjectFile:
    """An object that exports what the header declares."""
    if (
        weights := sum(x.nbytes for x in [*plan.hoisted, *(storage.array for storage in plan.variables)])
    ) > _MOST_BYTES:
        raise ValueError(f"The weights take {weights} bytes, but an object file can hold only {_MOST_BYTES}.")
    module, code = _EntryModule(), plan.region.code if plan.region else codegen.Code()
    state_bytes = _emit_reset(module, plan, f"{name}_reset") if plan.variables else 0
    f = Function(module, *[ADDRESS] * (2 + bool(plan.variables) + len(plan.inputs) + len(plan.outputs)))
    workspace_bytes = _emit_body(f, plan, code)
    if workspace_bytes > _MOST_BYTES and not (plan.machine.is_x86 or plan.machine.is_arm):
        raise ValueError(f"The workspace takes {workspace_bytes} bytes, which is too many for a 32-bit target.")
    parameters = ", ".join(map(str, f.parameters[1:]))
    module.define(  # functions of the kernel language return nothing
        f"define i32 @NAME({parameters}) nounwind {{\n%place = alloca i32\n"
        f"call void {f.finish()}(ptr %place, {parameters})\n%status = load i32, ptr %place\nret i32 %status\n}}",
        f"{name}_run",
    )
    kernels = code.source.replace("define void @region(", "define internal void @region(")
    return ObjectFile(jit.object_code(f"{kernels}\n{module}", plan.machine), workspace_bytes, state_bytes)
