"""Boxes within tensors, as checkpoints name them when they hold a tensor in slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base.errors import BadOperand

WHOLE = -1  # the length of an extent that spans its axis
Box = tuple[tuple[int, int], ...]  # a start and a length for each axis
Shape = tuple[int, ...]


def parse_spec(spec: str) -> tuple[Shape, Box]:
    """The full shape and the box in a text such as "4 6 0,2:-". Both are empty for an empty text, which means all."""
    if not spec:
        return (), ()
    try:
        *sizes, extents = spec.split()
        shape = tuple(map(int, sizes))
        pairs = [(0, WHOLE) if extent == "-" else map(int, extent.split(",")) for extent in extents.split(":")]
        box = tuple((start, length) for start, length in pairs)
    except ValueError:
        raise BadOperand(f"{spec!r} is not a shape followed by `start,length` or `-` for each axis") from None
    if not fits(box, shape):
        raise BadOperand(f"the slice in {spec!r} doesn't lie inside its shape")
    return shape, box


def format_spec(shape: Sequence[int], box: Box) -> str:
    """The inverse of `parse_spec`."""
    return " ".join([*map(str, shape), ":".join("-" if n == WHOLE else f"{start},{n}" for start, n in box)])


def whole(shape: Shape) -> Box:
    """The box that is all of a shape."""
    return ((0, WHOLE),) * len(shape)


def fits(box: Box, shape: Shape) -> bool:
    """Whether a box lies inside a shape."""
    return len(box) == len(shape) and all(0 <= s.start <= s.stop <= n for s, n in zip(slices(box, shape), shape))


def slices(box: Box, shape: Shape) -> tuple[slice, ...]:
    """The NumPy index of a box."""
    return tuple(slice(start, start + (size if n == WHOLE else n)) for (start, n), size in zip(box, shape))


def sizes(box: Box, shape: Shape) -> Shape:
    """The shape of what is in a box."""
    return tuple(part.stop - part.start for part in slices(box, shape))


def from_proto(proto: Any) -> Box:
    """The box that a TensorSliceProto describes."""
    return tuple((x.start, x.length if x.HasField("length") else WHOLE) for x in proto.extent)


def to_fields(box: Box) -> dict[str, Any]:
    """The fields of a box's TensorSliceProto."""
    return {"extent": [{} if length == WHOLE else {"start": start, "length": length} for start, length in box]}


def slice_key(name: bytes, box: Box) -> bytes:
    """The key of a slice in an index: a zero, the name, the rank and the extents, in a code that sorts as they do."""
    escaped = b"\xff\0".join(part.replace(b"\0", b"\0\xff") for part in name.split(b"\xff"))
    rank = bytes([1, len(box)]) if box else b"\0"
    return b"\0" + escaped + b"\0\1" + rank + b"".join(_signed(number) for extent in box for number in extent)


def _signed(number: int) -> bytes:
    """Two's complement in the fewest bytes that leave a leading bit for each, and those bits flipped."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    return ((number % (1 << 8 * size)) ^ ((1 << size) - 1 << 7 * size)).to_bytes(size, "big")
