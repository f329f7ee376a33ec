"""Ops that show tensors as text."""

import itertools
import math
import sys
from collections.abc import Iterator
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
from thalweg._engine.primitives.graph import QUIET

FILE_SCHEME = "file://"
_LOG_LEVELS = {"log(info)": 20, "log(warning)": 30, "log(error)": 40}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(raw): "\\" + shown for raw, shown in zip("\n\r\t\"'\\", "nrt\"'\\")
}
_ESCAPES |= {0xDC00 + code: f"\\{code:03o}" for code in range(128, 256)}  # the bytes that are not UTF-8


def _float_texts(vector: Array) -> list[str]:
    """For each number, a few digits if they give it back, and otherwise as many as always do."""
    dtype, few, many = (np.float64, "%.15g ", "%.17g") if vector.itemsize == 8 else (np.float32, "%.6g ", "%.9g")
    values = vector.astype(dtype).tolist()
    texts = (few * len(values) % tuple(values)).split()
    given_back = QUIET.copy().run(np.array, list(map(float, texts)), dtype).tolist()
    return [text if back == value else many % value for text, back, value in zip(texts, given_back, values)]


def _texts(vector: Array) -> list[str]:
    if vector.dtype.kind in "biu":
        return [str(int(x)) for x in vector.tolist()]
    if vector.dtype.kind == "O":
        return [
            f'"{x.decode(errors="surrogateescape").translate(_ESCAPES)}"' if isinstance(x, bytes) else "?"
            for x in vector.tolist()
        ]
    if vector.dtype.kind == "c":
        return [f"({real},{imag})" for real, imag in zip(_float_texts(vector.real), _float_texts(vector.imag))]
    return _float_texts(vector)


def summary(array: Array, edge: int) -> str:
    """An array with `edge` elements from each end of each axis, or with all of them if that is negative."""
    cut = [axis for axis, size in enumerate(array.shape) if 0 <= 2 * edge < size]
    for axis in cut:
        before = (slice(None),) * axis
        array = np.concatenate([array[*before, :edge], array[*before, array.shape[axis] - edge :]], axis)
    texts = _texts(array.ravel())
    for axis in reversed(range(array.ndim)):
        size, inner = array.shape[axis], array.ndim - axis - 1
        runs = [texts[i * size : (i + 1) * size] for i in range(math.prod(array.shape[:axis]))]
        for run in runs if axis in cut else ():
            run.insert(edge, "...")
        gap = "\n" * inner + " " * (axis + 1) if inner else " "
        texts = [f"[{gap.join(run)}]" for run in runs]
    return texts[0]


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
    left = array.size if most < 0 else most
    texts = iter(_texts(array.flat[:left]))

    def text(part: Any, depth: int) -> str:
        nonlocal left
        if depth == array.ndim:
            left -= 1
            return next(texts)[1:-1] if isinstance(part, bytes) else next(texts)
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
