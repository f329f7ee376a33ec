"""Ops that read the bytes of strings as numbers, base64 or compressed data."""

import binascii
import contextlib
import zlib
from functools import partial
from typing import Any

import cramjam
import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import COMPLEX, REALS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.ops.strings import each, elementwise_op, string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.base64 import from_web_base64
from thalweg._engine.routines.routine import Stopped
from thalweg._engine.routines.text import lengths, string_array

MOST_EXPANDED = 2**31  # bytes that one DecodeCompressed may give, over all its strings
_STEP = 2**24  # bytes that are expanded at once
_FEW = 64  # strings that aren't worth a routine
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_TO_WEB, _FROM_WEB = bytes.maketrans(b"+/", b"-_"), bytes.maketrans(b"-_+/", b"+/!!")


def _numbers(data: bytes, shape: tuple[int, ...], dtype: DType, little_endian: bool) -> Array:
    values = np.frombuffer(data, np.uint8)
    if dtype is dtypes.bool:
        return (values != 0).reshape(shape)
    if not little_endian:
        values = values.view(f"u{dtype.real_dtype.size}").byteswap()
    return values.view(dtype.numpy).reshape(shape)


def _check_width(width: Any, dtype: DType, what: str) -> None:
    if width % dtype.size > 0:
        raise BadOperand(f"{what} is {width} bytes, which is not a whole number of {dtype.name} values")


def _with_new_axis(input: Any, *others: Any, **attrs: Any) -> Any:
    return input.shape.concatenate([None])


@string_op(
    "DecodeRaw(bytes: string) -> output: out_type", out_type=REALS | COMPLEX | {dtypes.bool}, shape=_with_new_axis
)
def decode_raw(bytes: Value, *, out_type: DType, little_endian: bool = True) -> Value:
    p.require_eager()
    strings = bytes.reshape(-1)
    sizes = lengths(strings)
    width = int(sizes[0]) if len(sizes) else 0
    if len(sizes) > 1 and (differs := sizes != width).any():
        other = differs.argmax()
        raise BadOperand(f"string 0 has {width} bytes, but string {other} has {sizes[other]}; use fixed_length to pad")
    _check_width(width, out_type, "each string")
    return _numbers(b"".join(strings.tolist()), (*bytes.shape, width // out_type.size), out_type, little_endian)


@string_op(
    "DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> output: out_type",
    out_type=REALS,
    ranks={"fixed_length": 0},
    shape=_with_new_axis,
)
def decode_padded_raw(input_bytes: Value, fixed_length: Value, *, out_type: DType, little_endian: bool = True) -> Value:
    width = int(p.to_array(fixed_length))
    if width <= 0:
        raise BadOperand(f"fixed_length must be positive, but is {width}")
    _check_width(width, out_type, "fixed_length")
    count = width // out_type.size

    def decode(strings: Array) -> list[Array]:
        return [_numbers(strings.astype(f"S{width}").tobytes(), (*strings.shape, count), out_type, little_endian)]

    return p.host_call(decode, [input_bytes], [(out_type.numpy, (*input_bytes.shape, count))])[0]


@elementwise_op("EncodeBase64(input: string) -> output: string")
def encode_base64(input: Value, *, pad: bool = False) -> Value:
    def encode(strings: Array) -> Array:
        lines = b"".join(map(binascii.b2a_base64, strings.tolist()))
        return string_array(lines.translate(_TO_WEB, b"" if pad else b"=").split(b"\n"), len(strings))

    return each(encode, input)


def _from_base64(text: bytes) -> bytes:
    digits = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
    try:
        if b"=" not in digits:
            return binascii.a2b_base64(digits.translate(_FROM_WEB) + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        pass
    raise BadOperand(f"{text[:60]!r} is not web-safe base64, which has - and _ for + and /, and no line breaks")


def _decode_all(strings: Array) -> Array:
    if len(strings) > _FEW:
        with contextlib.suppress(Stopped):  # the plain way then says which string is at fault
            return from_web_base64(strings)
    return string_array(map(_from_base64, strings.tolist()), len(strings))


@elementwise_op("DecodeBase64(input: string) -> output: string")
def decode_base64(input: Value) -> Value:
    return each(_decode_all, input)


def _inflate(kind: str, data: bytes, room: int) -> bytes | None:
    """The expanded data, or None if it needs more room."""
    pieces = []
    try:
        while data:  # a gzip file may be several, end to end
            stream = zlib.decompressobj(_WINDOW_BITS[kind])
            while not stream.eof:
                pieces.append(piece := stream.decompress(data, _STEP))
                data, room = stream.unconsumed_tail, room - len(piece)
                if room < 0:
                    return None
                if not (piece or data or stream.eof):
                    raise zlib.error("it ends too soon")
            data = stream.unused_data if kind == "GZIP" else b""
    except zlib.error as problem:
        raise errors.DataLossError(None, None, f"DecodeCompressed: a string is not valid {kind}: {problem}") from None
    return b"".join(pieces)


def _unzstd(data: bytes, room: int) -> bytes | None:
    """Like `_inflate`. A frame needn't state its size, and may lie, so the buffer grows until the data fits."""
    size = 16 * len(data) + 2**16
    while True:
        buffer = np.empty(min(size, room), np.uint8)
        try:
            return buffer[: cramjam.zstd.decompress_into(data, buffer.data)].tobytes()
        except cramjam.DecompressionError as problem:
            if "whole buffer" not in str(problem):
                raise BadOperand(f"a string is not valid ZSTD: {problem}") from None
        if size >= room:
            return None
        size *= 8


_EXPANDERS = {"ZLIB": partial(_inflate, "ZLIB"), "GZIP": partial(_inflate, "GZIP"), "ZSTD": _unzstd}


def _expand(expander: Any, strings: Array) -> Array:
    room = MOST_EXPANDED

    def expand(data: bytes) -> bytes:
        nonlocal room
        if (expanded := expander(data, room)) is None:
            raise MemoryError(f"the strings expand to more than {MOST_EXPANDED} bytes, the limit for one call")
        room -= len(expanded)
        return expanded

    return string_array(map(expand, strings.tolist()), len(strings))


@elementwise_op("DecodeCompressed(bytes: string) -> output: string")
def decode_compressed(bytes: Value, *, compression_type: str = "") -> Value:
    if compression_type and compression_type not in _EXPANDERS:
        raise BadOperand(f"compression_type must be '', ZLIB, GZIP or ZSTD, not {compression_type!r}")
    return each(partial(_expand, _EXPANDERS[compression_type]), bytes) if compression_type else bytes
