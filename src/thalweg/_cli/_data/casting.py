"""Gives values an input's dtype. Only rounding to a narrower float may change one."""

from __future__ import annotations

import contextlib
import decimal
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._cli._models.model import Port
from thalweg._cli._terminal import quoted
from thalweg._engine.base.arrays import Array

_TRUTHS = {"true": 1, "false": 0}
CELLS_AT_ONCE = 1 << 16  # that a reader holds as Python's objects
_encoded = np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else x, 1, 1)


class BadValue(Exception):
    """The value at a flat index can't be given to the input."""

    def __init__(self, index: int, value: Any, cause: str) -> None:
        super().__init__(f"{'null' if value is None else quoted(value)} {cause}")
        self.index, self.cause = index, cause


def _range(port: Port) -> str:
    dtype, name = port.dtype.numpy, port.dtype.name
    if dtype.kind == "b":
        return "is not true, false, 1 or 0, which the input takes"
    if dtype.kind not in "iu":
        return f"can't be held in {name}, which the input takes"
    advice = ". For real numbers, pass --quantise" if port.quantization else ""
    return (
        f"is not a whole number from {np.iinfo(dtype).min} to {np.iinfo(dtype).max}, as the {name} input needs{advice}"
    )


def cast(array: Array, port: Port) -> Array:
    """The array as a contiguous one of the input's dtype."""
    dtype = port.dtype.numpy
    if (array.dtype.kind in "OSU") != dtype.hasobject or array.dtype.kind in "VMm":
        raise BadValue(0, str(array.dtype), f"is the dtype of the data, but the input is {port}")
    if dtype.hasobject:
        return np.asarray(_encoded(array.astype(object)), object)
    if array.dtype == dtype:
        return np.asarray(array, order="C")
    source = array if dtype.kind == "c" else array.real
    with np.errstate(all="ignore"):
        result = source.astype(dtype, order="C")
        if dtype.kind in "biu":
            wrong = result != array
        else:
            wrong = (np.isfinite(result) != np.isfinite(array)) | ((array.imag != 0) & (dtype.kind != "c"))
    if wrong.any():
        raise BadValue(index := int(wrong.argmax()), array.flat[index].item(), _range(port))
    return result


def _text(cell: Any) -> bytes:
    if not isinstance(cell, str | bytes):
        raise ValueError("is not text, which the input takes. Write a text in quotes")
    return cell.encode() if isinstance(cell, str) else cell


def _is_grouped(cell: Any) -> bool:
    """Python would read 1_2 as twelve."""
    return isinstance(cell, str) and "_" in cell


def _exact(cell: Any) -> decimal.Decimal:
    if isinstance(cell, str):
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        cell = _TRUTHS.get(text.lower(), text)
    if cell is None or cell == "":
        raise ValueError("stands where a value is needed. Fill it in, or remove the row")
    if isinstance(cell, list):
        raise ValueError("stands where a number is needed. The lists in a row must be equally long")
    with contextlib.suppress(decimal.InvalidOperation):
        if (
            isinstance(cell, str | int | float)
            and not _is_grouped(cell)
            and not (number := decimal.Decimal(cell)).is_snan()
        ):
            return number
    raise ValueError("is not a number. Write it like -1234.5, with no unit or thousands separator")


def _whole(cell: Any, port: Port) -> int:
    number, dtype = _exact(cell), port.dtype.numpy
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not (number.is_finite() and low <= number <= high and number == int(number)):
        raise ValueError(_range(port) + ". Remove any thousands separator" * (number.as_tuple().exponent == -3))
    return int(number)


def _real(cell: Any, port: Port) -> float:
    if (number := _exact(cell)).is_finite() and np.isinf(float(number)):
        raise ValueError(_range(port))
    return float(number)


def parse(cells: Sequence[Any], port: Port) -> Array:
    """Texts, or JSON's values, as a vector of the input's dtype."""
    dtype = port.dtype.numpy
    is_whole = dtype.kind in "biu"
    if not (dtype.hasobject or any(map(_is_grouped, cells))):
        with contextlib.suppress(ValueError, TypeError, OverflowError, BadValue):  # the loop below says what is wrong
            numbers = np.fromiter(map(float, cells), np.float64, len(cells))
            if (np.abs(numbers) < (2**31 if is_whole else np.inf)).all():  # a larger float may have been rounded
                return cast(numbers, port)
    one: Callable[..., Any] = _whole if is_whole else _real
    values = np.empty(len(cells), dtype if dtype.hasobject or is_whole else np.float64)
    for index, cell in enumerate(cells):
        try:
            values[index] = _text(cell) if dtype.hasobject else one(cell, port)
        except ValueError as cause:
            raise BadValue(index, cell, str(cause)) from None
    return cast(values, port)
