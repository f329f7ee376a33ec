"""Bytes in an object file, and copying them without the C library."""

from thalweg._engine.targets.language import ADDRESS, BYTE, Function, Pointer, Val


def constant(f: Function, data: bytes, alignment: int = 1) -> Pointer:
    """Read-only bytes in the object file. Equal ones are kept once."""
    escaped = "\\" + data.hex("\\") if data else ""
    name = f.module.define(f'@NAME = private constant [{len(data)} x i8] c"{escaped}", align {alignment}')
    return Pointer(Val(f, ADDRESS, name, 0), BYTE)


def copy(target: Pointer, source: Pointer, count: int) -> None:
    """Copies bytes."""
    f, whole = target.address.f, count // 16 * 16
    for start, stop, lanes in ((0, whole, 16), (whole, count, 0)):
        if start < stop:
            with f.loop(start, stop, lanes or 1) as i:
                target.at(i).store(source.at(i).load(lanes))
