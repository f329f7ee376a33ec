"""Writes a region's module: its kernels, and the function that runs them in order."""

from __future__ import annotations

import dataclasses
import math

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Symbolic
from thalweg._engine.compiler.bufferise import SCHEDULABLE
from thalweg._engine.compiler.schedule import Buffer, Kernel, Schedule, Step
from thalweg._engine.primitives import effects, indexing, reductions
from thalweg._engine.primitives.graph import Kind, Node, NumpyType
from thalweg._engine.targets import elementwise
from thalweg._engine.targets.cpu import convention
from thalweg._engine.targets.cpu.convention import KernelFunction, Work
from thalweg._engine.targets.cpu.evaluation import Evaluator, Piece, Position
from thalweg._engine.targets.cpu.indexing import emit_gather, emit_scatter
from thalweg._engine.targets.cpu.machine import Machine, host
from thalweg._engine.targets.cpu.maps import emit_map
from thalweg._engine.targets.cpu.products import choose_tile, emit_product
from thalweg._engine.targets.cpu.reductions import emit_reduction
from thalweg._engine.targets.language import ADDRESS, INDEX, Function, Module, Pointer, Type, Val

_CHUNK_CYCLES = 3000  # less work than this is not worth handing to another thread
_EMITTERS = {
    reductions.REDUCE: emit_reduction,
    reductions.DOT: emit_product,
    reductions.PACKED_DOT: emit_product,
    indexing.gather: emit_gather,
    indexing.scatter: emit_scatter,
}


def _is_native_dtype(dtype: NumpyType) -> bool:
    return dtype.kind in "biu" or (dtype.kind == "f" and dtype.itemsize in (4, 8))


def is_native(node: Node) -> bool:
    """Whether generated code can compute the node. The rest, such as half precision and strings, runs on NumPy."""
    primitive = node.primitive
    values = [*node.operands, *[node] * (primitive not in (effects.WRITE, effects.CHECK))]
    if not all(_is_native_dtype(x.dtype) and x.size != 0 for x in values):
        return False
    if primitive.kind is Kind.ELEMENTWISE:
        return elementwise.handles(primitive, node.operands[-1].dtype)
    if primitive is reductions.REDUCE:
        return elementwise.handles(node.params["combine"], node.dtype)
    if primitive is reductions.DOT:
        return node.dtype.kind == "f"
    return primitive in SCHEDULABLE


def panel_width(dot: Node) -> int | None:
    """How wide the kernel for this product wants the panels of its right operand, if it is native."""
    if not is_native(dot):
        return None
    return choose_tile(host(), Type.of(dot.dtype), sizes.hint(dot.shape[-2]), sizes.hint(dot.shape[-1])).width


@dataclasses.dataclass
class Code:
    """A region's IR, and what its caller must know."""

    source: str = ""
    slots: dict[Buffer | Symbolic | Kernel, int] = dataclasses.field(default_factory=dict)  # a kernel's is its timer
    checks: list[Step] = dataclasses.field(default_factory=list)  # status n means that check n - 1 failed
    scratch_bytes: int = 0
    parallel: bool = False

    def slot(self, key: Buffer | Symbolic | Kernel) -> int:
        return self.slots.setdefault(key, convention.FIXED_SLOTS + len(self.slots))


def _emit_check(f: KernelFunction, kernel: Kernel, number: int) -> Work:
    evaluator = Evaluator(f, kernel, Position((1,), [], Piece(0)), {})
    ok, *details = map(evaluator.operand, kernel.main_step.operands)
    context = Pointer(f.context, INDEX)
    with f.when(~ok):
        context.at(convention.STATUS).store(number)
        for index, detail in enumerate(details):
            context.at(convention.DETAILS + index).store(detail)
    return Work(1, 1)


def generate(schedule: Schedule, machine: Machine, timed: bool = False) -> Code:
    """The code for a schedule. If timed, it leaves each kernel's clock ticks in that kernel's slot."""
    code, module = Code(), Module()
    region = Function(module, ADDRESS)
    context = Pointer(region.parameters[0], INDEX)
    launch = Pointer(context.at(convention.LAUNCH).address, ADDRESS).load()
    for kernel in schedule.kernels:
        f = KernelFunction(module, machine)
        if kernel.main_step.primitive is effects.CHECK:
            code.checks.append(kernel.main_step)
            work = _emit_check(f, kernel, len(code.checks))
        else:
            work = (_EMITTERS[kernel.anchor.primitive] if kernel.anchor else emit_map)(f, kernel)
        slots = [f"i64 {code.slot(key)}" for key in f.arguments]
        table = module.define(f"@NAME = private constant [{len(slots)} x i64] [{', '.join(slots)}]")
        items = context.at(code.slot(work.items)).load() if isinstance(work.items, Symbolic) else work.items
        grain = math.ceil(_CHUNK_CYCLES / work.cycles)
        code.parallel |= machine.threads > 1 and (isinstance(work.items, Symbolic) or work.items >= 2 * grain)
        code.scratch_bytes = max(code.scratch_bytes, work.scratch_bytes)
        start = region.intrinsic("readcyclecounter", INDEX) if timed else None
        region.call(
            launch, context.address, *(Val(region, ADDRESS, name, 0) for name in (f.finish(), table)), items, grain
        )
        if start is not None:
            context.at(code.slot(kernel)).store(region.intrinsic("readcyclecounter", INDEX) - start)
        if kernel.main_step.primitive is effects.CHECK:
            region.return_if(context.at(convention.STATUS).load().differs(0))
    region.finish("region")
    code.source = str(module)
    return code
