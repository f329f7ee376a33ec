"""How a TFLite file stores a constant: plainly, as strings, as integers narrower than a byte, or sparsely."""

from __future__ import annotations

import functools
import importlib
import itertools
import math
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats.flatbuffer import Fields

_PACKED_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}  # these are widened to a byte
_OTHERS = dict.fromkeys(["STRING", "RESOURCE", "VARIANT"], "O") | {"INT4": "i1", "INT2": "i1", "UINT4": "u1"}
_MOST_SPARSE = 2**16  # dense elements for each stored byte; a damaged shape must not exhaust memory


@functools.cache
def dtype_of(type: str) -> np.dtype[Any]:
    """The NumPy dtype for the schema's name."""
    if (name := _OTHERS.get(type, type.lower())) in np.sctypeDict or type in _OTHERS:
        return np.dtype(name)
    return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))  # which takes longer to import than NumPy


def type_of(dtype: Any) -> str:
    """The schema's name for a NumPy dtype."""
    return "STRING" if np.dtype(dtype).kind in "OS" else np.dtype(dtype).name.upper()


def encode(array: Array, type: str) -> bytes:
    """The bytes of a dense constant."""
    flat = np.asarray(array, dtype_of(type)).reshape(-1)
    if type == "STRING":
        offsets = np.cumsum([4 * (flat.size + 2), *map(len, flat)])
        return np.array([flat.size, *offsets], "<i4").tobytes() + b"".join(flat)
    if bits := _PACKED_BITS.get(type):
        planes = np.unpackbits(flat.view(np.uint8)[:, None], axis=1, count=bits, bitorder="little")
        return np.packbits(planes, bitorder="little").tobytes()
    return flat.tobytes()


def decode(stored: Array, type: str, shape: tuple[int, ...], sparsity: Fields | None) -> Array:
    """A constant's dense value. It is a view of the stored bytes if they are plain and aligned."""
    if not sparsity:
        return _elements(stored, type, math.prod(shape)).reshape(shape)
    if math.prod(shape) > _MOST_SPARSE * stored.size:
        raise ValueError(f"has {stored.size} bytes, which is too few for the shape {list(shape)}")
    places = _places(sparsity, shape)
    dense = np.zeros(shape, dtype_of(type))
    dense.flat[places] = _elements(stored, type, places.size)
    return dense


def _elements(stored: Array, type: str, count: int) -> Array:
    dtype = dtype_of(type)
    if type == "STRING":
        return _strings(stored, count)
    bits = _PACKED_BITS.get(type, 8 * dtype.itemsize)
    size = -(-count * bits // 8)
    if stored.size < size or dtype.hasobject:
        raise ValueError(f"has {stored.size} bytes for {count} elements of type {type}")
    if bits < 8:  # each field goes to the top of a byte, so that shifting it back extends its sign
        shifted = stored[:size, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        return shifted.reshape(-1)[:count].view(dtype) >> (8 - bits)
    return stored[:size] != 0 if type == "BOOL" else np.require(stored[:size].view(dtype), requirements="A")


def _strings(stored: Array, count: int) -> Array:
    header = stored[: min(4 * (count + 2), stored.size // 4 * 4)].view("<i4").tolist()
    if len(header) != count + 2 or header[0] != count or header[-1] > stored.size or header != sorted(header):
        raise ValueError(f"doesn't hold {count} strings")
    return np.array([stored[start:stop].tobytes() for start, stop in itertools.pairwise(header[1:])], object)


def _places(sparsity: Fields, shape: tuple[int, ...]) -> Array:
    """The row-major position of each stored element.

    The axes in `block_map` are split into blocks, whose own axes are numbered after the tensor's. Each axis, in
    traversal order, is a level of a tree: dense, or compressed as the rows of a CSR matrix are.
    """
    order, blocked = (() if (x := sparsity[name]) is None else x.tolist() for name in ("traversal_order", "block_map"))
    levels, rank = sparsity["dim_metadata"] or (), len(shape)
    problem = ValueError(f"has a sparse layout that doesn't fit its shape {list(shape)}")
    if sorted(order) != list(range(rank + len(blocked))) or len(levels) != len(order):
        raise problem
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for number, axis in enumerate(blocked):
        block = levels[order.index(rank + number)]["dense_size"]
        if not 0 <= axis < rank or block < 1 or sizes[axis] % block:
            raise problem
        sizes, strides = [*sizes, block], [*strides, strides[axis]]
        sizes[axis] //= block
        strides[axis] *= block
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, levels):
        if not level["is_sparse"]:
            if level["dense_size"] != sizes[axis]:
                raise problem
            places = (places[:, None] + strides[axis] * np.arange(sizes[axis])).reshape(-1)
            continue
        segments, indices = sparse_indices(level)
        counts = np.diff(segments)
        if counts.size != places.size or counts.sum() != indices.size or np.any((counts < 0) | (counts > sizes[axis])):
            raise problem
        if np.any((indices < 0) | (indices >= sizes[axis])):
            raise problem
        places = np.repeat(places, counts) + strides[axis] * indices
    return places


def sparse_indices(level: Fields) -> list[Array]:
    """The segments and the indices of a compressed level."""
    vectors = (level[name] and level[name][1].get("values") for name in ("segments", "indices"))
    return [np.array(() if vector is None else vector, np.int64) for vector in vectors]
