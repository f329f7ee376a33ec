"""Reads TFRecord files in blocks. Native code finds and verifies small records, for which Python is too slow."""

import functools

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import tfrecord
from thalweg._engine.formats.blocks import Block, BlockReader
from thalweg._engine.formats.encoding import CRC_MASK_OFFSET, Malformed
from thalweg._engine.formats.tfrecord import FOOTER, HEADER
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.routines.text import cut, string_array
from thalweg._engine.targets.language import INDEX, Type, Val

_UINT32, _UINT64 = Type("u", 32), Type("u", 64)
_CASTAGNOLI = 0x82F63B78
# Larger records gain more from the checksum library's speed than they lose to Python; fewer don't repay loading LLVM.
_SMALL_RECORD, _MANY_BYTES = 2048, 1 << 15


@functools.cache
def _tables() -> Array:
    """Row k holds the CRC32C of each byte followed by k zeros, so that eight bytes can be taken at once."""
    rows, crc = [], np.arange(256, dtype=np.uint32)
    for _ in range(64):
        rows.append(crc := (crc >> 1) ^ (crc & 1) * _CASTAGNOLI)
    return np.array(rows[7::8])


@routine
def _scan(f: Routine, data: Elements, tables: Elements, ends: Elements, found: Elements) -> None:
    """Notes where each record ends, up to the first that is damaged or not all there."""

    def after_word(crc: Val, word: Val) -> Val:
        if f.machine.is_x86 and "+crc32" in f.machine.features:
            return f.intrinsic("x86.sse42.crc32.64.64", _UINT64, crc, word).to(_UINT32)
        return functools.reduce(Val.__xor__, [tables[7 - k, ((word ^ crc) >> 8 * k) & 255] for k in range(8)])

    def is_damaged(start: Val, size: Val) -> Val:
        crc, words_end = f.variable(0xFFFFFFFF, _UINT32), start + (size & -8)
        with f.range(start, words_end, 8) as at:
            crc.set(after_word(crc.get().to(_UINT64), data.word(at, _UINT64)))
        with f.range(words_end, start + size) as at:
            crc.set(tables[0, (crc.get() ^ data[at].to(_UINT32)) & 255] ^ (crc.get() >> 8))
        whole = ~crc.get()
        return (f.math("fshr", whole, whole, 15) + CRC_MASK_OFFSET).differs(data.word(start + size, _UINT32))

    position, count = f.variable(0), f.variable(0)
    with f.repeat() as leave_if:
        start = position.get()
        room = data.shape[0] - start - (HEADER + FOOTER)
        leave_if(room < 0)
        length = data.word(start, INDEX)
        leave_if((length < 0) | (length > room))
        leave_if(is_damaged(start, f.value(8)) | is_damaged(start + HEADER, length))
        ends[count.get()] = end = start + length + (HEADER + FOOTER)
        position.set(end)
        count.set(count.get() + 1)
    found[0] = count.get()


def _split_natively(data: bytes) -> Block:
    ends, found = np.empty(len(data) // (HEADER + FOOTER), np.int64), np.zeros(1, np.int64)
    _scan(np.frombuffer(data, np.uint8), _tables(), ends, found)
    ends = ends[: found[0]]
    return Block(cut(data, np.append(0, ends)[:-1] + HEADER, ends - FOOTER), ends)


class TFRecordReader(BlockReader):
    """The verified records of a TFRecord file."""

    def _split(self, data: bytes) -> Block | int:
        if (end := tfrecord.record_end(data, 0)) > len(data):
            return end
        records, ends = [tfrecord.contents(data, 0, end)], [end]
        if end < _SMALL_RECORD and len(data) >= _MANY_BYTES:
            return _split_natively(data)
        try:
            while (end := tfrecord.record_end(data, ends[-1])) <= len(data):
                records.append(tfrecord.contents(data, ends[-1], end))
                ends.append(end)
        except Malformed:
            pass  # the next read starts with that record, and reports it
        return Block(string_array(records, len(records)), np.array(ends))

    def _finish(self, rest: bytes) -> None:
        if rest:
            raise Malformed(f"it is truncated {len(rest)} bytes into a record{'' if rest[HEADER - 1 :] else ' header'}")
