"""Measuring, cutting and decoding the strings of a string tensor without a Python call for each."""

import ctypes
import marshal
from collections.abc import Iterable

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BYTE, INDEX, INT32, Val

MALFORMED = -1  # stands for bytes that encode no character
_FEW = 64  # so many strings take Python about as long as calling a routine does, and LLVM needn't be loaded
_LONG = 1024  # bytes from which a second copy of a string costs more than Python does
_SEVERAL, _MUCH = 15, 2**20  # strings, and bytes in all, that are worth copying on threads and without the GIL
_HEADER, _CHUNK = 5, 16  # bytes before each item of a marshalled list, and bytes that are copied at once
_blank_string = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def string_array(items: Iterable[bytes], count: int = -1) -> Array:
    """A vector of strings."""
    return np.fromiter(items, object, count)


def splits_of(counts: Array) -> Array:
    """Where each of some consecutive runs starts, and where the last one ends."""
    splits = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=splits[1:])
    return splits


def _starts_character(byte: Val) -> Val:
    return (byte & 0xC0).differs(0x80)


@routine
def _measure(f: Routine, strings: Elements, result: Elements, *, characters: bool) -> None:
    with f.items() as i:
        text = strings.string(i)
        count = f.variable(0 if characters else text.shape[0])
        if characters:
            with f.range(0, text.shape[0]) as at:
                count.set(count.get() + _starts_character(text[at]).to(INDEX))
        result[i] = count.get()


def lengths(strings: Array, characters: bool = False) -> Array:
    """The number of bytes, or of UTF-8 characters, in each of a vector of strings."""
    if len(strings) <= _FEW and not characters:
        return np.fromiter(map(len, strings.tolist()), np.int64, len(strings))
    result = np.empty(len(strings), np.int64)
    _measure(strings, result, characters=characters, items=len(strings), cycles=30 if characters else 4)
    return result


@routine
def _locate(f: Routine, strings: Elements, numbers: Elements, result: Elements) -> None:
    with f.items() as i:
        text, left = strings.string(i), f.variable(numbers[i])
        at = f.variable(0)
        with f.repeat() as leave_if:
            leave_if(at.get() >= text.shape[0])
            left.set(left.get() - _starts_character(text[at.get()]).to(INDEX))
            leave_if(left.get() < 0)
            at.set(at.get() + 1)
        result[i] = at.get()


def byte_offsets(strings: Array, numbers: Array) -> Array:
    """Where the UTF-8 character with each number starts in its string; or the string's end, if it has too few."""
    result = np.empty(len(strings), np.int64)
    _locate(strings, numbers, result, items=len(strings), cycles=30)
    return result


@routine
def _marshal(
    f: Routine, strings: Elements, rows: Elements, starts: Elements, stops: Elements, stream: Elements
) -> None:
    end = f.variable(0)

    def header(code: str, size: Val) -> None:
        f.fail_if(size >= 2**31, "a size of {} is too large", size)
        at = end.get()
        stream[at] = ord(code)
        for byte in range(4):
            stream[at + 1 + byte] = (size >> 8 * byte).to(BYTE)
        end.set(at + _HEADER)

    header("[", starts.shape[0])
    with f.range(0, starts.shape[0]) as i:
        text, start = strings.string(rows[i]), starts[i]
        size = stops[i] - start
        header("s", size)
        at = end.get()
        f.sweep(size, _CHUNK, lambda j, lanes: stream.__setitem__(at + j, text.vector(start + j, lanes)))
        end.set(at + size)


@routine
def _copy(f: Routine, strings: Elements, rows: Elements, starts: Elements, targets: Elements) -> None:
    with f.items() as i:
        text, start, target = strings.string(rows[i]), starts[i], targets.string(i)
        f.sweep(target.shape[0], 4 * _CHUNK, lambda j, lanes: target.__setitem__(j, text.vector(start + j, lanes)))


def _cut_on_threads(strings: Array, rows: Array, starts: Array, sizes: Array) -> Array:
    # CPython lets whoever makes a string with no contents fill it in.
    targets = string_array([_blank_string(None, size) for size in sizes.tolist()], len(sizes))
    _copy(strings, rows, starts, targets, items=len(sizes), cycles=float(sizes.mean()) / 4)
    return targets


def cut(source: Array | bytes, starts: Array, stops: Array, rows: Array | None = None) -> Array:
    """The slice of each string from its start to its stop, or all those slices of one string, or of those in `rows`."""
    count = len(starts)
    size = int((stops - starts).sum()) if count > _SEVERAL else 0
    on_threads = size > max(_MUCH, 4 * _LONG * count)
    if not on_threads and (count <= _FEW or size > _LONG * count):
        texts = [source] * count if isinstance(source, bytes) else (source if rows is None else source[rows]).tolist()
        return string_array([text[start:stop] for text, start, stop in zip(texts, starts.tolist(), stops.tolist())])
    if isinstance(source, bytes):
        source, rows = string_array([source]), np.zeros(count, np.int64)
    elif rows is None:
        rows = np.arange(count)
    if on_threads:
        return _cut_on_threads(source, rows, starts, stops - starts)
    # Native code can't make Python objects. It writes a list in the format from which Python makes them fastest.
    stream = np.empty(_HEADER * (count + 1) + size, np.uint8)
    _marshal(source, rows, starts, stops, stream)
    return string_array(marshal.loads(stream.data), count)


def joined_runs(strings: Array, starts: Array, stops: Array, separator: bytes) -> Array:
    """For each start and stop, the strings between them joined. Runs may overlap."""
    offsets = splits_of(lengths(strings) + len(separator))
    first = offsets[starts]
    return cut(separator.join(strings.tolist()) + separator, first, np.maximum(first, offsets[stops] - len(separator)))


@routine
def _decode_utf8(f: Routine, strings: Elements, splits: Elements, codes: Elements, offsets: Elements) -> None:
    count = f.variable(0)
    with f.range(0, strings.shape[0]) as i:
        text, at = strings.string(i), f.variable(0)
        with f.repeat() as finish_if:
            start = at.get()
            finish_if(start >= text.shape[0])
            lead = text[start].to(INT32)
            code = f.variable(lead)
            at.set(start + 1)
            with f.when(lead >= 0x80):
                wanted = 1 + (lead >= 0xE0).to(INT32) + (lead >= 0xF0).to(INT32)
                missing = f.variable(wanted)
                code.set(lead & (f.value(0x3F, INT32) >> wanted))
                # The range of the second byte rules out overlong forms, surrogates and all that is past U+10FFFF.
                low = f.variable(f.select(lead.equals(0xE0), 0xA0, f.select(lead.equals(0xF0), 0x90, 0x80)))
                high = f.variable(f.select(lead.equals(0xED), 0x9F, f.select(lead.equals(0xF4), 0x8F, 0xBF)))
                with f.repeat() as leave_if:
                    leave_if((lead < 0xC2) | (lead > 0xF4) | missing.get().equals(0) | (at.get() >= text.shape[0]))
                    byte = text[at.get()].to(INDEX)
                    leave_if((byte < low.get()) | (byte > high.get()))
                    code.set(code.get() << 6 | (byte & 0x3F).to(INT32))
                    low.set(0x80)
                    high.set(0xBF)
                    missing.set(missing.get() - 1)
                    at.set(at.get() + 1)
                code.set(f.select(missing.get().equals(0), code.get(), MALFORMED))
            codes[count.get()], offsets[count.get()] = code.get(), start
            count.set(count.get() + 1)
        splits[i + 1] = count.get()


def decode_utf8(strings: Array) -> tuple[Array, Array, Array]:
    """Row splits, code points and their byte offsets. Each longest prefix of a valid sequence is one `MALFORMED`."""
    most = int(lengths(strings).sum())
    splits, codes, offsets = np.zeros(len(strings) + 1, np.int64), np.empty(most, np.int32), np.empty(most, np.int64)
    _decode_utf8(strings, splits, codes, offsets)
    return splits, codes[: splits[-1]], offsets[: splits[-1]]
