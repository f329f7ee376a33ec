"""`tf.print`: printing that happens each time a graph runs."""

import os
import pprint
import sys
from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.spec import is_composite
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.ops.printing import FILE_SCHEME


class _Verbatim:
    """Shows as its text inside a container, where a string would get quotes."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _stream_name(stream: Any) -> str:
    if stream is None or stream is sys.stderr or stream is sys.__stderr__:
        return "stderr"
    if stream is sys.stdout or stream is sys.__stdout__:
        return "stdout"
    if isinstance(stream, str) and stream.startswith(FILE_SCHEME):
        return stream
    if (level := getattr(stream, "__name__", None)) in ("info", "warning", "error"):
        return f"log({level})"
    raise ValueError(
        f"output_stream must be sys.stdout, sys.stderr, a logger's info, warning or error, or 'file://path', "
        f"not {stream!r}."
    )


def _template(value: Any, placeholder: str, tensors: list[Any]) -> str:
    """The text of one argument, with a placeholder for each tensor, which joins `tensors`."""
    if isinstance(value, str):
        return value

    def shown(leaf: Any) -> Any:
        if hasattr(leaf, "__tf_fields__"):
            fields = [f"{k}={_template([x], placeholder, tensors)[1:-1]}" for k, x in leaf.__tf_fields__().items()]
            return _Verbatim(f"{type(leaf).__name__}({', '.join(fields)})")
        if is_composite(leaf) and not hasattr(leaf, "__tf_text__"):
            parts = [_template(part, placeholder, tensors) for part in leaf.__tf_flatten__()[1]]
            if isinstance(leaf, SparseTensor):
                return _Verbatim("'SparseTensor(indices={}, values={}, shape={})'".format(*parts))
            return _Verbatim(f"{type(leaf).__name__}({', '.join(parts)})")
        if not (isinstance(leaf, Operand) or hasattr(type(leaf), "__tf_tensor__")):
            return leaf
        tensors.append(leaf)
        return _Verbatim(f"{placeholder}{len(tensors) - 1}{placeholder}")

    return pprint.pformat(nest.map_structure(shown, value))


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = os.linesep,
    name: str | None = None,
) -> Any:
    """Prints tensors, Python values and nests of them, in program order. In a graph it returns the op.

    Args:
        *inputs: what to print. Python values are turned into text at once; tensors, when the op runs.
        output_stream: `sys.stderr` (the default), `sys.stdout`, a logger's method, or `file://path` to append to.
        summarize: how many elements to show from each end of each axis, or -1 for all.
        sep: what comes between the inputs.
        end: what comes after them.
        name: the op's name.
    """
    stream = _stream_name(output_stream)
    if len(inputs) == 1 and isinstance(x := inputs[0], Tensor) and x.dtype is dtypes.string and x.shape.rank == 0:
        return raw.PrintV2(x, output_stream=stream, end=end, name=name)
    mark = "\0"
    while True:
        tensors: list[Any] = []
        pieces = sep.join([_template(value, mark, tensors) for value in inputs]).split(mark)
        if len(pieces) == 2 * len(tensors) + 1:
            break
        mark += "\1"  # the text has the mark in it
    # The numbers between the marks say which tensor goes where: a mapping may print in another order than it flattens.
    ordered = [tensors[int(index)] for index in pieces[1::2]]
    if any(hasattr(x, "__tf_text__") for x in ordered):  # StringFormat would put their text in quotes
        pieces[1::2] = [
            x.__tf_text__(summarize) if hasattr(x, "__tf_text__") else raw.StringFormat([x], summarize=summarize)
            for x in ordered
        ]
        text = raw.StringJoin(pieces)
    else:
        text = raw.StringFormat(ordered, template=mark.join(pieces[::2]), placeholder=mark, summarize=summarize)
    return raw.PrintV2(text, output_stream=stream, end=end, name=name)
