"""Numbers as text, in the forms that C reads and prints."""

import re
from decimal import Decimal
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand

_NAN_WITH_PAYLOAD = re.compile(rb"\s*[-+]?nan\(\w*\)\s*", re.IGNORECASE)


class NotANumber(BadOperand):
    """The string at `index` is not a number of the dtype."""

    def __init__(self, index: int, text: bytes, dtype: np.dtype[Any]) -> None:
        super().__init__(f"{text[:80].decode(errors='backslashreplace')!r} is not a number that {dtype} can hold")
        self.index = index


def _rare_float(text: bytes) -> float:
    if b"x" not in text.lower():
        return np.nan if _NAN_WITH_PAYLOAD.fullmatch(text) else float(text)
    try:
        return float.fromhex(text.decode("ascii"))
    except OverflowError:
        return -np.inf if text.lstrip().startswith(b"-") else np.inf


def _parse_slowly(texts: list[bytes], dtype: np.dtype[Any]) -> Array:
    result = np.empty(len(texts), np.float64 if dtype.kind == "f" else dtype)
    for index, text in enumerate(texts):
        try:
            result[index] = (_rare_float if dtype.kind == "f" else int)(text.replace(b"_", b"?"))
        except (ValueError, OverflowError):
            raise NotANumber(index, text, dtype) from None
    return result


def parse(texts: list[bytes], dtype: np.dtype[Any]) -> Array:
    """The number in each string, which may have white space around it. Floats are correctly rounded."""
    try:
        if b"_" in b"".join(texts):  # Python would allow it between digits
            raise ValueError
        if dtype.kind != "f":
            return np.fromiter(map(int, texts), dtype, len(texts))
        wide = np.fromiter(map(float, texts), np.float64, len(texts))
    except (ValueError, OverflowError):
        wide = _parse_slowly(texts, dtype)
    if dtype == np.float32:
        # A double halfway between two floats would be rounded twice, so move it towards what the text says.
        for i in np.flatnonzero(wide.view(np.uint64) & 2**29 - 1 == 2**28).tolist():
            is_decimal = b"x" not in texts[i].lower()
            if is_decimal and (side := Decimal(texts[i].decode()).compare(Decimal.from_float(wide[i]))):
                wide[i] = np.nextafter(wide[i], float(side) * np.inf)
    return wide.astype(dtype)


def spell(numbers: Array, flag: str, width: str, conversion: str) -> list[bytes]:
    """Each number of a vector as printf gives it for `%{flag}{width}{conversion}`."""
    if numbers.dtype.kind == "u" and flag in "+ ":
        flag = ""
    values = numbers if numbers.dtype.kind in "iu" else numbers.astype(np.float64)
    texts = (f"%{flag}{width}{conversion},".encode() * len(values) % tuple(values.tolist())).split(b",")[:-1]
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        # Unlike Python, C shows the sign of a NaN and pads these words only with spaces.
        padded, plus = f"%{'-' * (flag == '-')}{width}s".encode(), flag.encode() * (flag in "+ ")
        words = np.array([padded % (sign + word) for sign in (plus, b"-") for word in (b"inf", b"nan")], object)
        special = words[2 * np.signbit(values) + np.isnan(values)]
        return np.where(finite, np.array(texts, object), special).tolist()
    return texts
