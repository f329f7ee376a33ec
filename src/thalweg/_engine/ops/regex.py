"""Regular expressions, in RE2's syntax and in time that is linear in the text."""

import functools
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import re2

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.ops.rules import like_input
from thalweg._engine.ops.strings import each, elementwise_op, mapped, string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.text import string_array

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)
_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|.?", re.DOTALL)
_LITERAL = re.compile(rb"(?:[^\\.+*?()|\[\]{}^$]|\\[!-/:-@\[-`{-~])+")
_ONE_CLASS = re.compile(rb"(\[(?!\^\])(?:[^\\\]]|\\.)+\]|\[\[:\w+:\]\]|\\[dswDSW])(\+?)")
_BEYOND_ASCII = re.compile(rb"^\[\^|[\x80-\xff]|\\[DSWpPx0-7]")  # what may let such a class match other characters


@functools.lru_cache(256)
def compiled(pattern: bytes) -> Any:
    """RE2's program for a pattern."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as problem:
        cause = problem.args[0].decode(errors="replace")
        raise BadOperand(f"the pattern {pattern.decode(errors='replace')!r} is not valid in RE2: {cause}") from None


def _template(rewrite: bytes, groups: int) -> list[bytes | int]:
    """The literal pieces and group numbers of a replacement."""
    parts: list[Any] = _ESCAPE.split(rewrite)
    for i in range(1, len(parts), 2):
        if parts[i].isdigit() and int(parts[i]) <= groups:
            parts[i] = int(parts[i])
        elif parts[i] != b"\\":
            shown = parts[i].decode(errors="replace")
            raise BadOperand(f"rewrite has \\{shown}, but may only have \\\\ and the groups \\0 to \\{min(groups, 9)}")
    return parts


def _replace(program: Any, template: list[Any], everywhere: bool, text: bytes) -> bytes:
    # The binding's own `sub` follows Python's rules for empty matches and for templates, which are not RE2's.
    pieces: list[bytes] = []
    copied = position = 0
    while position <= len(text) and (match := program.search(text, position)):
        start, end = match.span()
        if pieces and end == copied:  # an empty match where the last one ended
            position = end + (len(_CHARACTER.match(text, end)[0]) or 1)  # type: ignore[index]
            continue
        pieces.append(text[copied:start])
        pieces += [part if type(part) is bytes else match[part] or b"" for part in template]
        copied = position = end
        if not everywhere:
            break
    return b"".join(pieces) + text[copied:]


@functools.lru_cache(256)
def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    """The function that rewrites one string.

    Each match through RE2's binding costs microseconds, so the patterns that text cleaning uses most, a literal and a
    single class, are left to Python's own string code.
    """
    program = compiled(pattern)
    template = _template(rewrite, program.groups)
    general = partial(_replace, program, template, everywhere)
    if len(template) > 1:
        return general
    if _LITERAL.fullmatch(pattern):
        literal, count = _ESCAPE.sub(rb"\1", pattern), -1 if everywhere else 1
        return lambda text: text.replace(literal, rewrite, count)
    form = _ONE_CLASS.fullmatch(pattern)
    members = form and bytes(byte for byte in range(128) if program.fullmatch(bytes([byte])))
    if not (form and members):
        return general
    any_text = not _BEYOND_ASCII.search(pattern)
    if everywhere and not rewrite:
        return lambda text: text.translate(None, members) if any_text or text.isascii() else general(text)
    substitute, count = re.compile(b"[%s]%s" % (re.escape(members), form[2])).sub, int(not everywhere)
    return lambda text: substitute(rewrite, text, count) if any_text or text.isascii() else general(text)


def _replace_each(everywhere: bool, strings: Array, pattern: Array, rewrite: Array) -> Array:
    return string_array(map(_replacer(pattern.item(), rewrite.item(), everywhere), strings.tolist()), len(strings))


@functools.lru_cache(256)
def _matcher(program: Any) -> Callable[[bytes], Any]:
    """Tests for a full match. A set of one pattern is several times quicker, since it makes no match object."""
    single = re2.Set.FullMatchSet(program.options)
    try:
        single.Add(program.pattern)
        single.Compile()
    except re2.error:  # a set needs room for its automaton
        return program.fullmatch
    return single.Match


def _matches(program: Any, strings: Array) -> Array:
    return np.fromiter(map(bool, map(_matcher(program), strings.tolist())), bool, len(strings))


@string_op(
    "RegexReplace(input: string, pattern: string, rewrite: string) -> output: string",
    ranks={"pattern": 0, "rewrite": 0},
    shape=like_input(0),
)
def regex_replace(input: Value, pattern: Value, rewrite: Value, *, replace_global: bool = True) -> Value:
    return each(partial(_replace_each, replace_global), input, pattern, rewrite)


@elementwise_op("StaticRegexReplace(input: string) -> output: string")
def static_regex_replace(input: Value, *, pattern: str, rewrite: str, replace_global: bool = True) -> Value:
    return mapped(input, _replacer(pattern.encode(), rewrite.encode(), replace_global))


@string_op("RegexFullMatch(input: string, pattern: string) -> output: bool", ranks={"pattern": 0}, shape=like_input(0))
def regex_full_match(input: Value, pattern: Value) -> Value:
    return each(lambda strings, pattern: _matches(compiled(pattern.item()), strings), input, pattern, dtype=bool)


@elementwise_op("StaticRegexFullMatch(input: string) -> output: bool")
def static_regex_full_match(input: Value, *, pattern: str) -> Value:
    return each(partial(_matches, compiled(pattern.encode())), input, dtype=bool)
