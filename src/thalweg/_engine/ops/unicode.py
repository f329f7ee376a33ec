"""Ops between encoded strings and Unicode code points."""

import codecs
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.ops.strings import STRING, each, elementwise_op, string_op
from thalweg._engine.ops.tokens import checked_splits
from thalweg._engine.primitives import Value
from thalweg._engine.routines.text import MALFORMED, cut, decode_utf8, splits_of

Errors = Literal["strict", "replace", "ignore"]
OutputEncoding = Literal["UTF-8", "UTF-16-BE", "UTF-32-BE"]
LAST_CODE_POINT, _REPLACEMENT = 0x10FFFF, 0xFFFD
_MARK, _MARKING = "\udc00", "thalweg.mark"  # no valid text holds a lone surrogate, so one can stand for an error
_WIDER_FROM = {"UTF-8": (1, [0x80, 0x800, 0x10000]), "UTF-16-BE": (2, [0x10000]), "UTF-32-BE": (4, [])}
codecs.register_error(_MARKING, lambda error: (_MARK, error.end))


def _codec_for(text: bytes, name: str) -> str:
    """Without a byte-order mark, Unicode says that text is big-endian. Python would use the machine's order."""
    if name in ("utf-16", "utf-32") and not text.startswith(tuple("\ufeff".encode(name + o) for o in ("-le", "-be"))):
        return name + "-be"
    return name


def _offsets(text: bytes, name: str) -> list[int]:
    """Where each character starts, found by giving the decoder a byte at a time."""
    decoder, offsets, start = codecs.getincrementaldecoder(_codec_for(text, name))(_MARKING), [], 0
    for end in range(1, len(text) + 1):
        characters = decoder.decode(text[end - 1 : end], end == len(text))
        if characters:
            used = end - len(decoder.getstate()[0])
            # A malformed sequence only comes to light along with the character after it.
            later = [] if len(characters) == 1 else [used - len(characters[-1].encode(name, "replace"))]
            offsets += [start] * (len(characters) - len(later)) + [max(start, offset) for offset in later]
            start = used
    return offsets


def _decode_with_codec(strings: list[bytes], name: str, with_offsets: bool) -> tuple[Array, Array, Array]:
    texts = [text.decode(_codec_for(text, name), _MARKING) for text in strings]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4")
    offsets = [offset for text in strings for offset in _offsets(text, name)] if with_offsets else []
    splits = splits_of(np.fromiter(map(len, texts), np.int64))
    return splits, np.where(codes == ord(_MARK), MALFORMED, codes), np.array(offsets, np.int64)


class _Policy(NamedTuple):
    """What to do with malformed text."""

    errors: str
    replacement: int
    controls: bool = False

    def checked(self) -> "_Policy":
        if not 0 <= self.replacement <= LAST_CODE_POINT:
            raise BadOperand(f"replacement_char must be a code point, but is {self.replacement}")
        return self

    def apply(self, bad: Array, splits: Array, codes: Array, offsets: Any = ()) -> tuple[Array, Array, Any]:
        """Refuses, replaces or drops the bad code points."""
        if self.errors == "strict" and bad.any():
            first = bad.argmax()
            row = splits.searchsorted(first, "right") - 1
            raise BadOperand(f"character {first - splits[row]} of string {row} is not valid, and errors is 'strict'")
        if self.controls:
            bad = bad | (codes < 0x20)
        if not bad.any():
            return splits, codes, offsets
        if self.errors == "ignore":
            return splits_of(~bad)[splits], codes[~bad], offsets[~bad] if len(offsets) else offsets
        return splits, np.where(bad, self.replacement, codes), offsets


def _decoder(encoding: str, policy: _Policy, with_offsets: bool = False) -> Any:
    """A function from a vector of strings to row splits, code points and, if they are wanted, offsets."""
    try:
        name = codecs.lookup(encoding).name
        b"\0\0\0\0".decode(name, _MARKING)  # this refuses codecs that are not for text, such as zlib
    except (LookupError, ValueError):
        raise BadOperand(f"input_encoding {encoding!r} is not a known encoding of text") from None
    policy.checked()

    def decode(strings: Array) -> tuple[Array, Array, Array]:
        found = decode_utf8(strings) if name == "utf-8" else _decode_with_codec(strings.tolist(), name, with_offsets)
        return policy.apply(found[1] == MALFORMED, *found)

    return decode


def _invalid(codes: Array) -> Array:
    return (codes.view(np.uint32) > LAST_CODE_POINT) | (codes >> 11 == 0xD800 >> 11)


def _encode(encoding: str, splits: Array, codes: Array) -> Array:
    codes = np.where(_invalid(codes), _REPLACEMENT, codes)  # replacement_char may itself be a surrogate
    unit, limits = _WIDER_FROM[encoding]
    units = sum((codes >= limit for limit in limits), np.ones(len(codes), np.uint8))
    offsets = splits_of(units)[splits] * unit
    return cut(codes.astype("<i4").tobytes().decode("utf-32-le").encode(encoding), offsets[:-1], offsets[1:])


def _define_decoder(name: str, extra_output: str) -> None:
    count = 3 if extra_output else 2

    def shapes(input: Any, **attrs: Any) -> Any:
        size = input.shape.num_elements()
        return ([None if size is None else size + 1], [None], [None])[:count]

    signature = f"{name}(input: string) -> row_splits: Tsplits, char_values: int32{extra_output}"

    @string_op(signature, Tsplits=INDICES, shape=shapes)
    def _(
        input: Value,
        *,
        input_encoding: str,
        errors: Errors = "replace",
        replacement_char: int = _REPLACEMENT,
        replace_control_characters: bool = False,
        Tsplits: DType = dtypes.int64,
    ) -> tuple[Value, ...]:
        decode = _decoder(input_encoding, _Policy(errors, replacement_char, replace_control_characters), count == 3)
        p.require_eager()
        return decode(input.reshape(-1))[:count]


_define_decoder("UnicodeDecode", "")
_define_decoder("UnicodeDecodeWithOffsets", ", char_to_byte_starts: int64")


def _encode_rows(encoding: str, policy: _Policy, codes: Array, splits: Array) -> list[Array]:
    splits = checked_splits(splits, len(codes), "input_splits")
    return [_encode(encoding, *policy.apply(_invalid(codes), splits, codes)[:2])]


@string_op(
    "UnicodeEncode(input_values: int32, input_splits: Tsplits) -> output: string",
    Tsplits=INDICES,
    ranks={"input_values": 1, "input_splits": 1},
)
def unicode_encode(
    input_values: Value,
    input_splits: Value,
    *,
    output_encoding: OutputEncoding,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
) -> Value:
    if input_splits.shape[0] < 1:
        raise BadOperand("input_splits can't be empty")
    encode = partial(_encode_rows, output_encoding, _Policy(errors, replacement_char).checked())
    return p.host_call(encode, [input_values, input_splits], [(STRING, (input_splits.shape[0] - 1,))])[0]


@elementwise_op("UnicodeTranscode(input: string) -> output: string")
def unicode_transcode(
    input: Value,
    *,
    input_encoding: str,
    output_encoding: OutputEncoding,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Value:
    decode = _decoder(input_encoding, _Policy(errors, replacement_char, replace_control_characters))
    return each(lambda strings: _encode(output_encoding, *decode(strings)[:2]), input)
