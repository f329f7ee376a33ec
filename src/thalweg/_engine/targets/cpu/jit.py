"""From LLVM IR to callable code, through the caches."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from llvmlite import binding as llvm

from thalweg._engine.base.lru import Lru
from thalweg._engine.targets import backend
from thalweg._engine.targets.cpu.machine import Machine

_libraries: Lru[Any] = Lru(256)
_serials = itertools.count()


def _has_jit_link(machine: Machine) -> bool:
    """JITLink keeps code beside its constants. llvmlite's other linker may put them over 2 GiB apart."""
    return "windows" not in machine.triple


@functools.cache
def _linker(use_jit_link: bool) -> Any:
    backend.initialise()
    return llvm.create_lljit_compiler(use_jit_link=use_jit_link)


def object_code(source: str, machine: Machine, code_model: str = "small") -> bytes:
    """Compiles a module. The IR is already vectorised, so the only pass is the one that puts locals in registers."""
    target = backend.target_machine(machine.triple, machine.cpu, machine.features, code_model)
    with backend.parsed(source, target) as module:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
        return target.emit_object(module)


def loadable_code(source: str, machine: Machine) -> bytes:
    """Object code that reaches its constants, wherever the machine's in-process linker puts them."""
    return object_code(source, machine, "small" if _has_jit_link(machine) else "large")


def load(source: str, machine: Machine, exports: Sequence[str]) -> Any:
    """A mapping from the exported names to addresses, which stay valid while it lives."""
    key = backend.key_of(source, machine)
    with backend.LOCK:
        library = _libraries.get(key)
        if library is None:
            code = backend.cached(key, lambda: loadable_code(source, machine))
            builder = llvm.JITLibraryBuilder().add_object_img(code)
            for name in exports:
                builder.export_symbol(name)
            library = _libraries.put(key, builder.link(_linker(_has_jit_link(machine)), f"region{next(_serials)}"))
    return library
