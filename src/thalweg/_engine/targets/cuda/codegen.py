"""Writes a region's kernels as one module, and compiles that to PTX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import binding as llvm

from thalweg._engine.base.sizes import Size, Symbolic
from thalweg._engine.compiler.schedule import Buffer, Kernel, Role, Step
from thalweg._engine.primitives import effects, indexing, reductions
from thalweg._engine.targets import backend
from thalweg._engine.targets.cuda import kernels
from thalweg._engine.targets.language import Module

# The driver compiles this PTX for any later GPU. Version 8.1 lifts the limit of 512 parameters.
_MACHINE = "nvptx64-nvidia-cuda", "sm_80", "+ptx81"
_EMITTERS = {
    reductions.REDUCE: kernels.emit_reduction,
    indexing.gather: kernels.emit_gather,
    indexing.scatter: kernels.emit_scatter,
}
# The number of the first check that failed, or 0; and then the details for its message.
STATUS = Buffer(Role.TEMPORARY, np.dtype(np.int64), 1 + effects.MAX_CHECK_DETAILS)


class Entry(NamedTuple):
    """How to launch a kernel."""

    name: str
    buffers: Sequence[Buffer]
    sizes: Sequence[Symbolic]
    threads: Size


class Code(NamedTuple):
    """A region's IR, and what its caller must know."""

    source: str
    entries: dict[Kernel, Entry]
    checks: list[Step]  # status n means that check n - 1 failed


def written_variables(kernel: Kernel) -> set[effects.Storage]:
    """Those that the kernel itself stores to."""
    owners = (step.result.buffer.owner for step in kernel.stored)
    return {owner.source for owner in owners if owner.role is Role.VARIABLE}


def generate(outermost: Sequence[Kernel]) -> Code:
    """The code for all but the products, loops and branches.

    A launch can't be called off. After a failed check the kernels still run, as they safely can on any values, but for
    the checks and those that write variables.
    """
    module, entries = Module(), dict[Kernel, Entry]()
    every = (kernel for outer in outermost for kernel in outer.and_inner())
    own = [k for k in every if not (k.bodies or k.main_step.primitive is reductions.LIBRARY_DOT)]
    checks = [kernel.main_step for kernel in own if kernel.main_step.primitive is effects.CHECK]
    numbers = {step: number for number, step in enumerate(checks, 1)}
    for kernel in own:
        f, main = kernels.ThreadFunction(module), kernel.main_step
        if main in numbers or (checks and written_variables(kernel)):
            f.return_if(f.pointer(STATUS).load().differs(0))
        if main in numbers:
            threads = kernels.emit_check(f, kernel, f.pointer(STATUS), numbers[main])
        else:
            threads = _EMITTERS.get(main.primitive, kernels.emit_map)(f, kernel)
        entries[kernel] = Entry(f.finish(f"{main.primitive}_{len(entries)}")[1:], list(f.buffers), f.sizes, threads)
    return Code(str(module), entries, checks)


def optimised(source: str) -> str:
    """The IR after LLVM's usual passes, which narrow index arithmetic and unroll loops. They change no value."""
    target = backend.target_machine(*_MACHINE)
    with backend.parsed(source, target) as module:
        builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=2))
        builder.getModulePassManager().run(module, builder)
        return str(module)


def ptx(source: str) -> bytes:
    """The PTX for a module, through the cache."""

    def generated() -> bytes:
        target = backend.target_machine(*_MACHINE)
        with backend.parsed(optimised(source), target) as module:
            return target.emit_assembly(module).encode()

    with backend.LOCK:
        return backend.cached(backend.key_of(source, _MACHINE), generated)
