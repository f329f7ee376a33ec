"""Functions that give one result for each string."""

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each element as printf shows it: floats by `%f`, `%e` (`scientific`) or `%g` (`shortest`). `fill` is its flag."""
    return raw.AsString(
        input, precision=precision, scientific=scientific, shortest=shortest, width=width, fill=fill, name=name
    )


def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """The number that each string spells."""
    return raw.StringToNumber(input, out_type=out_type, name=name)


def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Each string's length, in the unit BYTE or UTF8_CHAR."""
    return raw.StringLength(input, unit=unit, name=name)


def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Lower case: of ASCII letters, or of all letters if `encoding` is 'utf-8'."""
    return raw.StringLower(input, encoding=encoding, name=name)


def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Upper case: of ASCII letters, or of all letters if `encoding` is 'utf-8'."""
    return raw.StringUpper(input, encoding=encoding, name=name)


def strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without ASCII white space at its ends."""
    return raw.StringStrip(input, name=name)


def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Up to `len` units of each string from `pos` on. A negative `pos` counts from the end."""
    return raw.Substr(input, pos, len, unit=unit, name=name)


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether the RE2 pattern matches the whole of each string."""
    if isinstance(pattern, str):
        return raw.StaticRegexFullMatch(input, pattern=pattern, name=name)
    return raw.RegexFullMatch(input, pattern, name=name)


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Replaces every match of the RE2 pattern, or just the first. In `rewrite`, `\0` to `\9` stand for groups."""
    if isinstance(pattern, str) and isinstance(rewrite, str):
        return raw.StaticRegexReplace(input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name)
    return raw.RegexReplace(input, pattern, rewrite, replace_global=replace_global, name=name)


def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's bucket, by MurmurHash64A."""
    return raw.StringToHashBucket(input, num_buckets=num_buckets, name=name)


def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's bucket, by FarmHash's Fingerprint64."""
    return raw.StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def to_hash_bucket_strong(input: Any, num_buckets: int, key: Sequence[int], name: str | None = None) -> Tensor:
    """Each string's bucket, by SipHash. Collisions are hard to find for those who don't know the key's two integers."""
    return raw.StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes that identify each slice along the first axis."""
    return raw.Fingerprint(data, method, name=name)


def unicode_script(input: Any, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point, or -1 for what is not a code point."""
    return raw.UnicodeScript(input, name=name)


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in UTF-8, UTF-16-BE or UTF-32-BE. `errors` is 'strict', 'replace' or 'ignore'."""
    return raw.UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )
