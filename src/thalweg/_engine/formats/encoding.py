"""Varints, checksums and element layouts that several formats share."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import google_crc32c
import numpy as np

CRC_MASK_OFFSET = 0xA282EAD8


class Malformed(Exception):
    """Bytes break their format. It states only the cause: the reader that catches it knows where they came from."""


def masked_crc32c(*parts: bytes | np.ndarray) -> int:
    """The CRC32C of the joined parts, rotated and offset as TensorFlow's files store it."""
    return masked_crc32c_of(parts)


def masked_crc32c_of(parts: Iterable[bytes | np.ndarray]) -> int:
    """`masked_crc32c`, of parts that are made as they are needed."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + CRC_MASK_OFFSET) & 0xFFFFFFFF


def check_crc32c(stored: int, *parts: bytes | np.ndarray) -> None:
    """Raises Malformed unless `stored` is the masked checksum of the parts."""
    computed = masked_crc32c(*parts)
    if computed != stored:
        raise Malformed(f"its checksum is {computed:#010x}, but {stored:#010x} was recorded")


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """`count` base-128 integers from `position` on, and the position after them."""
    if count > len(data) - position:
        raise Malformed(f"{len(data) - position} bytes can't hold {count} varints")
    numbers = []
    try:
        for _ in range(count):
            number = shift = 0
            while (byte := data[position]) >= 0x80:
                number |= (byte & 0x7F) << shift
                shift += 7
                position += 1
                if shift > 63:
                    raise Malformed("a varint is longer than 10 bytes")
            numbers.append(number | byte << shift)
            position += 1
    except IndexError:
        raise Malformed("a varint is cut short") from None
    return numbers, position


def varints(*numbers: int) -> bytes:
    """The inverse of `read_varints`."""
    if max(numbers, default=0) < 0x80:
        return bytes(numbers)
    data = bytearray()
    for number in numbers:
        while number >= 0x80:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)


def split_strings(data: bytes, position: int, lengths: list[int]) -> np.ndarray:
    """An object vector of the strings, of the given lengths, that fill `data` from `position` to its end."""
    bounds = list(accumulate(lengths, initial=position))
    if bounds[-1] != len(data):
        raise Malformed(f"its strings need {bounds[-1]} bytes, but it has {len(data)}")
    return np.fromiter((data[start:stop] for start, stop in pairwise(bounds)), object, len(lengths))


def view_elements(raw: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """A uint8 vector seen as elements of `dtype`."""
    if dtype == np.bool_ and raw.max(initial=0) > 1:  # kernels count on there being one true
        raise Malformed("it holds a bool that is neither 0 nor 1")
    return raw.view(dtype)
