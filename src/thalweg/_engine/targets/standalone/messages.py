"""Code that writes a failed check's message, without the C library."""

from __future__ import annotations

import string
from collections.abc import Sequence

from thalweg._engine.compiler.schedule import Step
from thalweg._engine.targets.cpu import convention
from thalweg._engine.targets.language import Pointer, Type, Val, Variable
from thalweg._engine.targets.standalone.data import constant, copy

_LONGEST_NUMBER = 20  # characters
_UNSIGNED = Type("u", 64)


def _pieces(check: Step) -> list[bytes | tuple[int, bool]]:
    """Text, and for each integer, which detail it is and whether it is signed. A float is shown as `?`."""
    pieces: list[bytes | tuple[int, bool]] = []
    for number, (text, spec) in enumerate(_fields(check.params["message"])):
        pieces.append(text.encode(errors="replace"))
        if spec is not None:
            pieces.append(b"?" if spec.startswith("float") else (number, spec != "uint64"))
    origin = check.origin.partition(" of ")[0]  # the rest has a path on the machine that compiles
    return [*pieces, f". In {origin}".encode(errors="replace")] if origin else pieces


def _fields(message: str) -> list[tuple[str, str | None]]:
    """Each field's format, after the text that precedes it. The last entry is the text that follows them all."""
    fields: list[tuple[str, str | None]] = [("", None)]
    for text, _, spec, _ in string.Formatter().parse(message):
        fields[-1] = fields[-1][0] + text, spec
        if spec is not None:
            fields.append(("", None))
    return fields


def room_for(checks: Sequence[Step]) -> int:
    """The bytes that the longest message needs."""
    lengths = (sum(len(x) if isinstance(x, bytes) else _LONGEST_NUMBER for x in _pieces(check)) for check in checks)
    return max(lengths, default=0) + 1


def _append_number(text: Pointer, end: Variable, number: Val, signed: bool) -> None:
    f = number.f
    if signed:
        with f.when(number < 0):
            text.at(end.get()).store(ord("-"))
            end.set(end.get() + 1)
    magnitude = (abs(number) if signed else number).to(_UNSIGNED)
    rest = Variable(magnitude)
    with f.repeat() as leave_if:
        end.set(end.get() + 1)
        rest.set(rest.get() // 10)
        leave_if(rest.get().equals(0))
    rest.set(magnitude)
    place = Variable(end.get())
    with f.repeat() as leave_if:
        place.set(place.get() - 1)
        text.at(place.get()).store(rest.get() % 10 + ord("0"))
        rest.set(rest.get() // 10)
        leave_if(rest.get().equals(0))


def write_message(text: Pointer, context: Pointer, checks: Sequence[Step]) -> None:
    """Sets a C string to the message for the context's status."""
    f = text.address.f
    status, end = context.at(convention.STATUS).load(), Variable(f.value(0))
    for number, check in enumerate(checks, 1):
        with f.when(status.equals(number)):
            for piece in _pieces(check):
                if isinstance(piece, bytes):
                    copy(text.at(end.get()), constant(f, piece), len(piece))
                    end.set(end.get() + len(piece))
                else:
                    _append_number(text, end, context.at(convention.DETAILS + piece[0]).load(), piece[1])
    text.at(end.get()).store(0)
