"""From LLVM IR to callable code, through the caches."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Sequence
from typing import Any

from llvmlite import binding as llvm

from thalweg._engine.base.lru import Lru
from thalweg._engine.targets import backend
from thalweg._engine.targets.cpu.machine import Machine

_libraries: Lru[Any] = Lru(256)
_serials = itertools.count()


@functools.cache
def _linker() -> Any:
    backend.initialise()
    # JITLink keeps code beside its constants. The older linker, which Windows needs, aborts if they land 2 GiB apart.
    return llvm.create_lljit_compiler(use_jit_link=os.name != "nt")


def object_code(source: str, machine: Machine) -> bytes:
    """Compiles a module. The IR is already vectorised, so the only pass is the one that puts locals in registers."""
    target = backend.target_machine(machine.triple, machine.cpu, machine.features)
    with backend.parsed(source, target) as module:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
        return target.emit_object(module)


def load(source: str, machine: Machine, exports: Sequence[str]) -> Any:
    """A mapping from the exported names to addresses, which stay valid while it lives."""
    key = backend.key_of(source, machine)
    with backend.LOCK:
        library = _libraries.get(key)
        if library is None:
            code = backend.cached(key, lambda: object_code(source, machine))
            builder = llvm.JITLibraryBuilder().add_object_img(code)
            for name in exports:
                builder.export_symbol(name)
            library = _libraries.put(key, builder.link(_linker(), f"region{next(_serials)}"))
    return library
