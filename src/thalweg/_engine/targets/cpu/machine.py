"""The processor that code is generated for, and how many threads it should run."""

from __future__ import annotations

import contextvars
import functools
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm

from thalweg._engine.base import settings
from thalweg._engine.targets.language import Type

# About how much a core can keep in its own cache, beside what streams through it.
NEAR_BYTES = 2**19


class Machine(NamedTuple):
    """All that generated code depends on."""

    triple: str
    cpu: str
    features: str
    vector_bits: int
    registers: int  # vector registers
    threads: int

    def lanes(self, element: Type | None = None) -> int:
        """How many elements a vector register holds; by default, of 32 bits."""
        return self.vector_bits // (element.bits if element else 32)

    @property
    def converts_half(self) -> bool:
        """Whether there are instructions between float16 and float32. Without them, LLVM would call a library."""
        return self.is_arm or (self.is_x86 and self.vector_bits >= 256)

    @property
    def word_types(self) -> dict[str, str]:
        """The dtypes that it can multiply a 32-bit word at a time, and what it wants as the left operand of each."""
        features = set(self.features.split(","))
        vnni = "+avx512vnni" in features or ("+avxvnni" in features and self.vector_bits == 256)
        found = {"int8": "uint8"} if vnni else {"int8": "int8"} if self.is_arm and "+dotprod" in features else {}
        return found | {"bfloat16": "bfloat16"} if "+avx512bf16" in features else found

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))


@functools.cache
def _threads() -> int:
    return settings.threads() or settings.cores()


def _has_arm_dot_product() -> bool:
    """LLVM's list of the host's features leaves this one out."""
    extensions: Any = np.show_config("dicts")["SIMD Extensions"]
    return "ASIMDDP" in [*extensions.get("baseline", ()), *extensions.get("found", ())]


@functools.cache
def _described(limit: int | None) -> Machine:
    features = llvm.get_host_cpu_features()
    machine = Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), 128, 32, _threads())
    if machine.is_arm and _has_arm_dot_product():
        return machine._replace(features=f"{machine.features},+dotprod".lstrip(","))
    if not machine.is_x86:
        return machine
    widest = 512 if features.get("avx512vl") else 256 if features.get("avx2") and features.get("fma") else 128
    if limit is None or limit >= widest:
        return machine._replace(vector_bits=widest, registers=32 if widest == 512 else 16)
    return machine._replace(
        cpu="x86-64-v3" if limit == 256 else "x86-64-v2", features="", vector_bits=limit, registers=16
    )


def running() -> Machine:
    """This machine, or the narrower one that THALWEG_VECTOR_BITS asks for."""
    return _described(settings.vector_bits())


AHEAD_OF_TIME: contextvars.ContextVar[Machine | None] = contextvars.ContextVar("machine", default=None)


def host() -> Machine:
    """Where the program that is being compiled will run: here, unless it is compiled ahead of time."""
    return AHEAD_OF_TIME.get() or running()
