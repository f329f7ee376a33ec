"""From LLVM IR to callable code, through the caches."""

from __future__ import annotations

import functools
import hashlib
import itertools
import os
import threading
from collections.abc import Sequence
from typing import Any

from llvmlite import binding as llvm

from thalweg._engine.base import settings
from thalweg._engine.base.lru import Lru
from thalweg._engine.targets import object_cache
from thalweg._engine.targets.cpu.machine import Machine

_libraries: Lru[Any] = Lru(256)
_serials = itertools.count()
_lock = threading.RLock()  # a fork must not catch another thread inside LLVM
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


@functools.cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def _linker() -> Any:
    _initialise()
    # JITLink keeps code beside its constants. The older linker, which Windows needs, aborts if they land 2 GiB apart.
    return llvm.create_lljit_compiler(use_jit_link=os.name != "nt")


@functools.cache
def _target_machine(triple: str, cpu: str, features: str) -> Any:
    _initialise()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


def object_code(source: str, machine: Machine) -> bytes:
    """Compiles a module. The IR is already vectorised, so the only pass is the one that puts locals in registers."""
    target = _target_machine(machine.triple, machine.cpu, machine.features)
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(target.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
        return target.emit_object(module)


def load(source: str, machine: Machine, exports: Sequence[str]) -> Any:
    """A mapping from the exported names to addresses, which stay valid while it lives."""
    settings.debug("llvm", "LLVM IR", lambda: source)
    # The IR and the machine decide the code, so a cached object can't be stale.
    key = hashlib.sha256(f"{llvm.llvm_version_info} {machine}\n{source}".encode()).hexdigest()
    with _lock:
        library = _libraries.get(key)
        if library is None:
            code = object_cache.load(key)
            if code is None:
                code = object_code(source, machine)
                object_cache.store(key, code)
            builder = llvm.JITLibraryBuilder().add_object_img(code)
            for name in exports:
                builder.export_symbol(name)
            library = _libraries.put(key, builder.link(_linker(), f"region{next(_serials)}"))
    return library
