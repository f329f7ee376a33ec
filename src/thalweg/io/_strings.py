"""Encodings of the bytes in string tensors."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Tensor:
    """Reads each string as a vector of numbers. With `fixed_length`, it is cut or padded to so many bytes first."""
    if fixed_length is None:
        return raw.DecodeRaw(input_bytes, out_type=out_type, little_endian=little_endian, name=name)
    return raw.DecodePaddedRaw(input_bytes, fixed_length, out_type=out_type, little_endian=little_endian, name=name)


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64, which has - and _ for + and /."""
    return raw.EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """Decodes web-safe base64, with or without padding."""
    return raw.DecodeBase64(input, name=name)


def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Expands ZLIB, GZIP or ZSTD strings. Past 2 GiB for one call, it raises ResourceExhaustedError."""
    return raw.DecodeCompressed(bytes, compression_type=compression_type, name=name)
