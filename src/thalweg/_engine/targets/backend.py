"""LLVM, as all targets use it."""

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import binding as llvm

from thalweg._engine.base import settings
from thalweg._engine.targets import object_cache

LOCK = threading.RLock()  # a fork must not catch another thread inside LLVM
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK._at_fork_reinit)  # type: ignore[attr-defined]


@functools.cache
def initialise() -> None:
    """Makes LLVM's targets known to it."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def target_machine(triple: str, cpu: str, features: str, code_model: str = "small") -> Any:
    """LLVM's code generator for a processor."""
    initialise()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel=code_model)


@contextlib.contextmanager
def parsed(source: str, target: Any) -> Iterator[Any]:
    """A verified module for the target."""
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = target.triple, str(target.target_data)
        module.verify()
        yield module


def key_of(source: str, machine: object) -> str:
    """Names the code for some IR. The IR and the machine decide the code, so what is cached can't be stale."""
    settings.debug("llvm", "LLVM IR", lambda: source)
    return hashlib.sha256(f"{llvm.llvm_version_info} {machine}\n{source}".encode()).hexdigest()


def cached(key: str, generate: Callable[[], bytes]) -> bytes:
    """The code with this key: from the disk, or else generated and put there."""
    code = object_cache.load(key)
    if code is None:
        object_cache.store(key, code := generate())
    return code
