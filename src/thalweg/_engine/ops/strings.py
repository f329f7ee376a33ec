"""Ops that measure, hash, convert or cut each string by itself."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, NUMBERS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.formats import numerals
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value
from thalweg._engine.routines import hashing, text
from thalweg._engine.routines.text import string_array

STRING = np.dtype(object)
Unit = Literal["BYTE", "UTF8_CHAR"]
_PARSED = {dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64}


def string_op(signature: str, **options: Any) -> Callable[[Callable[..., Any]], RawOp]:
    """`raw_op` for an op that runs on the host and has no gradient."""
    return raw_op(signature, work=no_work, differentiable=False, **options)


def elementwise_op(signature: str, **options: Any) -> Callable[[Callable[..., Any]], RawOp]:
    """`string_op` for an op that gives one result for each element of its only input."""
    return string_op(signature, shape=like_input(0), batching="leading axes", **options)


def each(function: Callable[..., Array], x: Value, *others: Value, dtype: Any = STRING) -> Value:
    """Calls a function from the vector of x's elements, and any other operands, to a vector as long."""

    def call(array: Array, *rest: Array) -> list[Array]:
        return [function(array.reshape(-1), *rest).astype(dtype, copy=False).reshape(array.shape)]

    return p.host_call(call, [x, *others], [(np.dtype(dtype), x.shape)])[0]


def mapped(x: Value, *steps: Callable[[Any], Any]) -> Value:
    """Passes each string through the steps."""

    def apply(strings: Array) -> Array:
        items: Iterable[Any] = strings.tolist()
        for step in steps:
            items = map(step, items)
        return string_array(items, len(strings))

    return each(apply, x)


@elementwise_op("StringLength(input: string) -> output: int32")
def string_length(input: Value, *, unit: Unit = "BYTE") -> Value:
    return each(partial(text.lengths, characters=unit != "BYTE"), input, dtype=np.int32)


def _recased(input: Value, encoding: str, method: str) -> Value:
    if encoding not in ("", "utf-8"):
        raise BadOperand(f"encoding must be '' for ASCII or 'utf-8', not {encoding!r}")
    if encoding:
        return mapped(input, partial(bytes.decode, errors="replace"), getattr(str, method), str.encode)
    return mapped(input, getattr(bytes, method))


@elementwise_op("StringLower(input: string) -> output: string")
def string_lower(input: Value, *, encoding: str = "") -> Value:
    return _recased(input, encoding, "lower")


@elementwise_op("StringUpper(input: string) -> output: string")
def string_upper(input: Value, *, encoding: str = "") -> Value:
    return _recased(input, encoding, "upper")


@elementwise_op("StringStrip(input: string) -> output: string")
def string_strip(input: Value) -> Value:
    return mapped(input, bytes.strip)


def _substrings(characters: bool, strings: Array, positions: Array, counts: Array) -> Array:
    size = text.lengths(strings, characters)
    positions, counts = positions.reshape(-1).astype(np.int64), counts.reshape(-1).astype(np.int64)
    if (outside := (positions > size) | (positions < -size)).any():
        i = outside.argmax()
        raise BadOperand(f"pos {positions[i % len(positions)]} is outside string {i}, whose length is {size[i]}")
    starts = positions + size * (positions < 0)
    # A negative count takes the rest of the bytes, but no characters.
    stops = starts + np.minimum(np.where(counts < 0, 0 if characters else size, counts), size - starts)
    if characters:
        starts, stops = text.byte_offsets(strings, starts), text.byte_offsets(strings, stops)
    return text.cut(strings, starts, stops)


@string_op("Substr(input: string, pos: T, len: T) -> output: string", T=INDICES)
def substr(input: Value, pos: Value, len: Value, *, unit: Unit = "BYTE") -> Value:
    bounds = sizes.merge(pos.shape, len.shape, "the shapes of pos and len")
    if bounds:
        shape = sizes.broadcast(input.shape, bounds)
        input, pos, len = (p.broadcast_to(x, shape) for x in (input, pos, len))
    return each(partial(_substrings, unit != "BYTE"), input, pos, len)


@elementwise_op("StringToNumber(string_tensor: string) -> output: out_type", out_type=_PARSED)
def string_to_number(string_tensor: Value, *, out_type: DType = dtypes.float32) -> Value:
    return each(lambda strings: numerals.parse(strings.tolist(), out_type.numpy), string_tensor, dtype=out_type.numpy)


def _spelled(flag: str, width: str, conversion: str, values: Array) -> Array:
    if values.dtype.kind == "b":
        return np.array([b"false", b"true"], object).take(values)
    if values.dtype.kind == "O":
        return string_array(map(f"%{'-' * (flag == '-')}{width}s".encode().__mod__, values.tolist()))
    if values.dtype.kind == "c":
        parts = (numerals.spell(part, flag, width, conversion) for part in (values.real, values.imag))
        return string_array(map(b"(%s,%s)".__mod__, zip(*parts)))
    return string_array(numerals.spell(values, flag, width, conversion), len(values))


@elementwise_op("AsString(input: T) -> output: string", T=NUMBERS | {dtypes.bool, dtypes.string})
def as_string(
    input: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Value:
    if fill not in ("", " ", "0", "+", "-", "#"):
        raise BadOperand(f"fill must be empty or one of printf's flags (space, 0, +, - or #), not {fill!r}")
    if scientific and shortest:
        raise BadOperand("scientific and shortest can't both be chosen")
    kind = input.dtype.kind
    if (kind in "biuO" and (scientific or shortest)) or (kind in "biu" and precision >= 0):
        raise BadOperand("precision, scientific and shortest are only for floats and complex numbers")
    notation = "d" if kind in "iu" else "g" if shortest else "e" if scientific else "f"
    conversion = f".{precision}" * (precision >= 0) + notation
    return each(partial(_spelled, fill, str(width) * (width > 0), conversion), input)


def _buckets(input: Value, count: int, function: Any, key: tuple[int, ...] = ()) -> Value:
    if not 0 < count < 2**63:
        raise BadOperand(f"num_buckets must be a positive int64, but is {count}")
    return each(lambda strings: hashing.hashes(strings, function, key, count).view(np.int64), input, dtype=np.int64)


@elementwise_op("StringToHashBucket(string_tensor: string) -> output: int64")
def to_hash_bucket(string_tensor: Value, *, num_buckets: int) -> Value:
    return _buckets(string_tensor, num_buckets, hashing.murmur64)


@elementwise_op("StringToHashBucketFast(input: string) -> output: int64")
def to_hash_bucket_fast(input: Value, *, num_buckets: int) -> Value:
    return _buckets(input, num_buckets, hashing.fingerprint64)


@elementwise_op("StringToHashBucketStrong(input: string) -> output: int64")
def to_hash_bucket_strong(input: Value, *, num_buckets: int, key: tuple[int, ...]) -> Value:
    if len(key) != 2:
        raise BadOperand(f"key must be two integers, but has {len(key)}")
    return _buckets(input, num_buckets, hashing.siphash24, key)


def _fingerprints(data: Array, method: Array) -> list[Array]:
    if method.item() != b"farmhash64":
        raise BadOperand(f"method must be 'farmhash64', not {method.item()!r}")
    rows = data.reshape(len(data), data[:1].size)
    if rows.dtype.hasobject and rows.shape[1] == 1:
        return [hashing.hashes(rows).view(np.uint8)]
    rows = np.ascontiguousarray(hashing.hashes(rows) if rows.dtype.hasobject else rows).view(np.uint8)
    return [hashing.row_fingerprints(rows)[:, None].view(np.uint8)]


@string_op(
    "Fingerprint(data: T, method: string) -> fingerprint: uint8",
    T=NUMBERS | {dtypes.bool, dtypes.string},
    ranks={"method": 0},
    shape=lambda data, method: [None, 8],
)
def fingerprint(data: Value, method: Value) -> Value:
    if data.ndim == 0:
        raise BadOperand("data must have a batch axis, but is a scalar")
    return p.host_call(_fingerprints, [data, method], [(np.dtype(np.uint8), (data.shape[0], 8))])[0]
