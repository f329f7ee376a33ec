"""The systems and processors that can be compiled for.

They are listed, and not passed on to LLVM as given: it ignores a name that it doesn't know or aborts the process, and
it can't be asked how wide a processor's vectors are.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from thalweg._engine.targets.cpu.machine import Machine, running


class _Processor(NamedTuple):
    cpu: str
    features: str
    vector_bits: int
    registers: int


# The first of each architecture is the default.
_PROCESSORS = {
    "x86_64": {
        "x86-64-v2": _Processor("x86-64-v2", "", 128, 16),
        "x86-64-v3": _Processor("x86-64-v3", "", 256, 16),
        "x86-64-v4": _Processor("x86-64-v4", "", 512, 32),
        "cascadelake": _Processor("cascadelake", "+avx512vnni", 512, 32),
    },
    "aarch64": {
        "armv8-a": _Processor("generic", "+neon", 128, 32),
        "armv8.2-a+dotprod": _Processor("generic", "+v8.2a,+neon,+dotprod", 128, 32),
    },
    "armv7": {
        "armv7-a+neon": _Processor("generic", "+neon", 128, 16),
        "armv7-a+neon-vfpv4": _Processor("generic", "+neon,+vfp4", 128, 16),
    },
    "wasm32": {
        "simd128": _Processor("generic", "+simd128", 128, 16),
        "scalar": _Processor("generic", "", 128, 8),
    },
}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"} | dict.fromkeys(["arm", "armv7a", "armv7l"], "armv7")

_VERSION, _WIDE = r"(?P<version>\d{1,2}(\.\d{1,2}){0,2})?", ("x86_64", "aarch64")
# What may follow the architecture and vendor: its pattern, the architectures, LLVM's spelling, and the default version.
_SYSTEMS = [
    (r"linux(?P<variant>-gnu|-musl)?", _WIDE, "unknown-linux{variant}", ""),
    (r"linux(?P<variant>-gnu|-musl)eabihf", ("armv7",), "unknown-linux{variant}eabihf", ""),
    (rf"linux-android{_VERSION}", _WIDE, "unknown-linux-android{version}", "21"),
    (rf"linux-androideabi{_VERSION}", ("armv7",), "unknown-linux-androideabi{version}", "21"),
    (rf"ios{_VERSION}(?P<variant>-simulator)?", _WIDE, "apple-ios{version}{variant}", "14.0"),
    (rf"darwin[\d.]*|macosx?{_VERSION}", _WIDE, "apple-macosx{version}", "11.0"),
    (r"windows(?P<variant>-msvc|-gnu)?", _WIDE, "pc-windows{variant}", ""),
    (r"unknown|wasi(p1)?|emscripten", ("wasm32",), "unknown-unknown", ""),
]
EXAMPLES = (
    "x86_64-linux-gnu",
    "aarch64-linux-gnu",
    "armv7-linux-gnueabihf",
    "aarch64-linux-android",
    "armv7-linux-androideabi",
    "arm64-apple-ios",
    "arm64-apple-macos",
    "x86_64-windows-msvc",
    "wasm32-unknown-unknown",
)


def _spelt_out(triple: str) -> str:
    first, _, rest = triple.partition("-")
    architecture, system = _ARCHITECTURES.get(first, first), re.sub(r"^(unknown|pc|apple|none|conda)-", "", rest)
    for pattern, architectures, spelling, version in _SYSTEMS:
        if architecture in architectures and (match := re.fullmatch(pattern, system, re.ASCII)):
            given = {key: value for key, value in match.groupdict().items() if value}
            return f"{architecture}-{spelling.format_map({'version': version, 'variant': ''} | given)}"
    raise ValueError(f"The target {triple!r} is not supported. These are: {', '.join(EXAMPLES)}.")


def machine_for(triple: str | None, cpu: str | None) -> Machine:
    """One thread of a processor. The defaults are this system, and the oldest processor of its kind."""
    triple = _spelt_out(running().triple if triple is None else triple)
    architecture, here = triple.partition("-")[0], running()
    choices = _PROCESSORS[architecture]
    if (architecture == "x86_64" and here.is_x86) or (architecture == "aarch64" and here.is_arm):
        choices = choices | {"native": _Processor(here.cpu, here.features, here.vector_bits, here.registers)}
    if cpu is not None and cpu not in choices:
        raise ValueError(f"The CPU {cpu!r} is not supported for {architecture}. These are: {', '.join(choices)}.")
    return Machine(triple, *choices[cpu or next(iter(choices))], threads=1)
