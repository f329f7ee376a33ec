"""Ops that show tensors as text."""

import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import files
from thalweg._engine.ops.rules import like_input, no_work, of_rank
from thalweg._engine.primitives import Value

FILE_SCHEME = "file://"
_LOG_LEVELS = {"log(info)": 20, "log(warning)": 30, "log(error)": 40}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(raw): "\\" + shown for raw, shown in zip("\n\r\t\"'\\", "nrt\"'\\")
}
_ESCAPES |= {0xDC00 + code: f"\\{code:03o}" for code in range(128, 256)}  # the bytes that are not UTF-8


def _float_text(value: Any, double: bool) -> str:
    """A few digits if they give the number back, and otherwise as many as always do."""
    short = f"{float(value):.{15 if double else 6}g}"
    exact = (float if double else np.float32)(short) == float(value)
    return short if exact else f"{float(value):.{17 if double else 9}g}"


def _element_speller(dtype: np.dtype[Any]) -> Callable[[Any], str]:
    if dtype.kind in "biu":
        return lambda x: str(int(x))
    if dtype.kind == "O":
        return lambda x: f'"{x.decode(errors="surrogateescape").translate(_ESCAPES)}"' if isinstance(x, bytes) else "?"
    if dtype.kind == "c":
        return lambda x: f"({','.join(_float_text(part, dtype.itemsize == 16) for part in (x.real, x.imag))})"
    return partial(_float_text, double=dtype.itemsize == 8)


def summary(array: Array, edge: int) -> str:
    """An array with `edge` elements from each end of each axis, or with all of them if that is negative."""
    spell = _element_speller(array.dtype)

    def text(part: Any, depth: int) -> str:
        if depth == array.ndim:
            return spell(part)
        count, inner = len(part), array.ndim - depth - 1
        shown = range(count) if edge < 0 or count <= 2 * edge else [*range(edge), None, *range(count - edge, count)]
        gap = "\n" * inner + " " * (depth + 1) if inner else " "
        return f"[{gap.join('...' if i is None else text(part[i], depth + 1) for i in shown)}]"

    return text(array[()], 0)


def _format(pieces: list[str], edge: int, *arrays: Array) -> list[Array]:
    text = "".join(piece + summary(array, edge) for piece, array in zip(pieces, arrays)) + pieces[-1]
    return [np.array(text.encode(), object)]


@raw_op("StringFormat(inputs: *T) -> output: string", shape=of_rank(0), work=no_work, differentiable=False)
def string_format(inputs: list[Value], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3) -> Value:
    pieces = template.split(placeholder) if placeholder else [template]
    if len(pieces) != len(inputs) + 1:
        raise BadOperand(f"the template has {len(pieces) - 1} placeholders, but there are {len(inputs)} inputs")
    return p.host_call(partial(_format, pieces, summarize), inputs, [(np.dtype(object), ())])[0]


def _write(stream: str, end: str, message: Array) -> None:
    text = message.item().decode(errors="backslashreplace")
    if stream in _LOG_LEVELS:
        import logging  # it is slow to import

        logging.getLogger("thalweg").log(_LOG_LEVELS[stream], "%s", text)
    elif stream.startswith(FILE_SCHEME):
        with files.open_file(stream, "ab") as file:
            file.write((text + end).encode())
    else:
        print(text + end, end="", file=getattr(sys, stream), flush=True)


@raw_op("PrintV2(input: string) ->", ranks={"input": 0}, work=no_work)
def print_(input: Value, *, output_stream: str = "stderr", end: str = "\n") -> None:
    if output_stream not in ("stdout", "stderr", *_LOG_LEVELS) and not output_stream.startswith(FILE_SCHEME):
        raise BadOperand(f"output_stream is {output_stream!r}, not stdout, stderr, {', '.join(_LOG_LEVELS)} or a file")
    p.host_call(partial(_write, output_stream, end), [input])


def _beginning(array: Array, most: int) -> str:
    """The first elements on one line, or all of them if `most` is negative. Strings have no quotes."""
    spell, left = _element_speller(array.dtype), array.size if most < 0 else most

    def text(part: Any, depth: int) -> str:
        nonlocal left
        if depth == array.ndim:
            left -= 1
            return spell(part)[1:-1] if isinstance(part, bytes) else spell(part)
        items = [text(item, depth + 1) for item in itertools.takewhile(lambda _: left > 0, part)]
        is_innermost = depth == array.ndim - 1
        is_marked = is_innermost and depth > 0 and len(items) < len(part)
        return (" ".join(items) if is_innermost else "".join(f"[{item}]" for item in items)) + "..." * is_marked

    shown = text(array[()], 0) if left and array.size else ""
    return f"[{shown}{'...' * (0 <= most < array.size)}]"


@raw_op(
    "Print(input: T, data: *U) -> output: T", shape=like_input(0), work=no_work, state=lambda **_: itertools.count()
)
def print_in_passing(
    input: Value, data: list[Value], *, message: str = "", first_n: int = -1, summarize: int = 3, state: Iterator[int]
) -> Value:
    def show(*arrays: Array) -> None:
        if first_n < 0 or next(state) < first_n:
            print(message + "".join(_beginning(x, summarize) for x in arrays), file=sys.stderr, flush=True)

    p.host_call(show, data)
    return input


print_in_passing.gradient(lambda op, grad: grad)
