"""Assertions about ranks and sizes. They raise ValueError if static shapes tell, or else InvalidArgumentError."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.spec import is_composite
from thalweg._engine.core.tensor import Operand, Tensor, static_value
from thalweg.debugging._report import Report

Size = int | Tensor  # a tensor only if the value is not known yet


def _shaped(x: Any) -> Any:
    return x if isinstance(x, Operand) or is_composite(x) else convert_to_tensor(x)


def _rank(x: Any) -> Size:
    return tf.rank(x) if x.shape.rank is None else x.shape.rank


def _expect(ok: Any, account: list[Any], x: Any, report: Report) -> Operation | None:
    """Fails now if `ok` is a Python bool that is false. If it is a tensor, gives the op that checks it."""
    if isinstance(ok, Tensor):
        return report.unless(ok, [*account, "but its shape is", tf.shape(x)])
    if not ok:
        raise ValueError(report.text(f"{' '.join(map(str, account))} but its shape is {x.shape}."))
    return None


def _wanted_rank(rank: Any) -> Size:
    tensor = convert_to_tensor(rank)
    if tensor.dtype is not dtypes.int32:
        raise TypeError(f"A rank must be an int32, not {tensor.dtype.name}.")
    if tensor.shape.rank:
        raise ValueError(f"A rank must be a scalar, but has shape {tensor.shape}.")
    return raw.EnsureShape(tensor, shape=[]) if (known := static_value(tensor)) is None else int(known)


def _equal(a: Size, b: Size) -> Any:
    return raw.Equal(a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else a == b


def check_rank(x: Any, ranks: Iterable[Any], report: Report, at_least: bool = False) -> Operation | None:
    """Asserts that the rank is one of these, or at least one of them."""
    x, wanted = _shaped(x), list(map(_wanted_rank, ranks))
    test: Callable[[Any, Any], Any] = operator.ge if at_least else _equal
    ok = functools.reduce(operator.or_, [test(_rank(x), rank) for rank in wanted], False)
    choices = [item for rank in wanted for item in ("or", rank)][1:]
    return _expect(ok, ["The tensor must have rank" + " at least" * at_least, *choices], x, report) or report.passed()


def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Operation | None:
    """Raises an error unless the tensor has this rank. In a graph, it returns an op."""
    return check_rank(x, [rank], Report(message, name=name))


def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Operation | None:
    """Raises an error unless the tensor has this rank or a higher one. In a graph, it returns an op."""
    return check_rank(x, [rank], Report(message, name=name), at_least=True)


def assert_rank_in(x: Any, ranks: Iterable[Any], message: Any = None, name: str | None = None) -> Operation | None:
    """Raises an error unless the tensor has one of these ranks. In a graph, it returns an op."""
    return check_rank(x, ranks, Report(message, name=name))


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raises ValueError unless the static shape is that of a scalar."""
    x = _shaped(tensor)
    _expect(x.shape.rank == 0, ["The tensor must be a scalar"], x, Report(message))


def _is_ellipsis(entry: Any) -> bool:
    return entry is ... or (isinstance(entry, str) and entry == "*")


def _parsed(pattern: Any) -> tuple[bool, list[Any]]:
    """Whether any number of axes may come first, and an entry for each of the last."""
    if not isinstance(pattern, Iterable):
        raise ValueError(f"A shape pattern must be a sequence or a string, not {pattern!r}.")
    entries = list(pattern) or [1]
    open_ended = _is_ellipsis(entries[0])
    if any(map(_is_ellipsis, entries[1:])):
        raise ValueError(f"In the shape pattern {pattern!r}, ... or * may only come first.")
    return open_ended, entries[open_ended:]


def _last_sizes(x: Any, count: int) -> list[Size]:
    """The sizes of the last axes. Any that are missing count as 1."""
    static = [None] * count if x.shape.rank is None else [*[1] * count, *x.shape][x.shape.rank :]
    if None not in static:
        return static  # type: ignore[return-value]
    padded = raw.ConcatV2([[1] * count, tf.shape(x)], 0)
    return [padded[i - count] if size is None else size for i, size in enumerate(static)]


def _explicit(entry: Any) -> Size | None:
    """The size that an entry spells out, or None if it is a symbol."""
    if isinstance(entry, Tensor) and static_value(entry) is None:
        return tf.cast(entry, dtypes.int32)
    try:
        return int(tf.get_static_value(entry))
    except (TypeError, ValueError):
        return None


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Raises an error unless each tensor fits its pattern, given as (tensor, pattern) pairs.

    A pattern has an entry for each axis: a size; None or "." for any size; or a symbol, such as "N", which stands for
    one size wherever it appears. A first entry of ... or "*" admits any leading axes. Scalars count as shape (1,).
    """
    check_shapes(shapes, Report(message, summarize, name, data))


def check_shapes(shapes: Any, report: Report) -> list[Operation]:
    """See `assert_shapes`. Gives the ops that check what static shapes couldn't tell."""
    checks, symbols = [], dict[Any, tuple[Size, int]]()
    for number, (value, pattern) in enumerate(shapes.items() if isinstance(shapes, Mapping) else shapes):
        if pattern is None or (isinstance(pattern, TensorShape) and pattern.rank is None):
            continue
        x, (open_ended, entries) = _shaped(value), _parsed(pattern)
        rank, count = _rank(x), len(entries)
        rank = raw.Maximum(rank, 1) if isinstance(rank, Tensor) else max(rank, 1)
        account: list[Any] = [f"Tensor {number} must have rank {'at least ' * open_ended}{count}"]
        checks.append(_expect(rank >= count if open_ended else _equal(rank, count), account, x, report))
        for axis, entry, size in zip(range(-count, 0), entries, _last_sizes(x, count)):
            if entry is None or (isinstance(entry, str) and entry == "."):
                continue
            wanted, reason = _explicit(entry), ""
            if wanted is None:
                wanted, source = symbols.setdefault(entry, (size, number))
                reason = f"(like {entry} in tensor {source})"
            if wanted is not size:
                account = [f"Axis {axis if open_ended else axis + count} of tensor {number} must have size", wanted]
                checks.append(_expect(_equal(size, wanted), [*account, reason] if reason else account, x, report))
    return [check for check in checks if check is not None]
