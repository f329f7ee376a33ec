"""The C header. No text from a model reaches it except through `identifier`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thalweg._engine.primitives.graph import NumpyType
from thalweg._engine.targets.cpu.machine import Machine

C_TYPES = {"bool": "uint8_t", "float16": "uint16_t", "bfloat16": "uint16_t", "float32": "float", "float64": "double"}
C_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}

_TEMPLATE = """\
/* Written by `thalweg compile` for {triple}, CPU {cpu}. */
#ifndef THALWEG_{NAME}_H
#define THALWEG_{NAME}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {NAME}_WORKSPACE_BYTES {workspace_bytes}
{counts}{state}
/* Runs the model on the calling thread. Returns 0, or else the number of the check that failed.
 *
 * Tensors are dense and row-major. No output may overlap an input, another output or the workspace. The workspace is
 * {NAME}_WORKSPACE_BYTES of any content and alignment. Calls that run at once each need their own.
 */
int32_t {name}_run(
    {parameters});

/* Why the latest call with this workspace failed, in UTF-8. It is empty if that call succeeded. */
static inline const char *{name}_message(const void *workspace) {{ return (const char *)workspace; }}

#ifdef __cplusplus
}}
#endif

#endif
"""
_STATE = """
/* The variables that the model changes are kept between calls in this many bytes, aligned to 8. */
#define {NAME}_STATE_BYTES {state_bytes}

/* Gives them the values that they had when it was compiled. Call it before the first run. */
void {name}_reset(void *state);
"""


class Port(NamedTuple):
    """An input or output."""

    name: str
    dtype: NumpyType
    shape: tuple[int, ...]


def identifier(text: str) -> str:
    """The text's ASCII letters and digits, with an underscore for each gap."""
    return "_".join(re.findall("[A-Za-z0-9]+", text))


def _labelled(side: str, ports: Sequence[Port]) -> Iterator[tuple[str, Port]]:
    """Names that differ even in capitals. The prefix keeps them clear of keywords and macros."""
    taken: set[str] = set()
    for port in ports:
        label = identifier(f"{side} {port.name}").lower()
        while label in taken:
            label += f"_{len(taken)}"
        taken.add(label)
        yield label, port


def header(
    name: str, machine: Machine, inputs: Sequence[Port], outputs: Sequence[Port], workspace_bytes: int, state_bytes: int
) -> str:
    """The declarations for `NAME_run`, and for `NAME_reset` if there is state."""
    parameters, counts = ["void *workspace", *["void *state"] * bool(state_bytes)], ""
    for side, qualifier, ports in (("in", "const ", inputs), ("out", "", outputs)):
        for label, (_, dtype, shape) in _labelled(side, ports):
            parameters.append(f"{qualifier}{C_TYPES[dtype.name]} *{label}")
            counts += f"#define {f'{name}_{label}'.upper()}_COUNT {math.prod(shape)} /* {dtype.name}{list(shape)} */\n"
    return _TEMPLATE.format(
        name=name,
        NAME=name.upper(),
        triple=machine.triple,
        cpu=machine.cpu if machine.is_x86 else machine.features or machine.cpu,
        workspace_bytes=workspace_bytes,
        counts=counts,
        state=_STATE.format(name=name, NAME=name.upper(), state_bytes=state_bytes) if state_bytes else "",
        parameters=",\n    ".join(parameters),
    )
