"""Reads and writes LevelDB's sorted table format, which a checkpoint's index is in.

A table is data blocks, an index block that points at them, and a footer that points at the index block. A block is
key-value pairs, then restart points for seeking, then a trailer with a compression byte and a checksum.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from thalweg._engine.base import errors
from thalweg._engine.formats import encoding, files, snappy
from thalweg._engine.formats.encoding import Malformed

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5
_BLOCK_SIZE = 1 << 18
_RESTART_INTERVAL = 16


class Row(NamedTuple):
    """A key and its value, with the offset in the file at which the pair starts."""

    key: bytes
    value: bytes
    offset: int


@contextmanager
def locating_damage(path: str, offset: int, part: str) -> Iterator[None]:
    """Turns Malformed into a DataLossError that says where the damage is."""
    try:
        yield
    except Malformed as cause:
        raise errors.DataLossError(None, None, f"{path} is damaged at offset {offset}, in {part}: {cause}.") from None


def read_table(path: str) -> list[Row]:
    """Every row of a table, in order of key."""
    with files.open_file(path) as file:
        footer_offset = max(file.size() - _FOOTER_SIZE, 0)
        file.seek(footer_offset)
        with locating_damage(path, footer_offset, "the footer"):
            index_offset, index_size = _read_footer(file.read())
        file.seek(0)
        blocks = file.read(footer_offset)

    rows: list[Row] = []
    end = 0
    for pointer in _read_block(path, blocks, index_offset, index_size):
        with locating_damage(path, pointer.offset, "a block pointer"):
            (offset, size), _ = encoding.read_varints(pointer.value, 0, 2)
            if offset < end:
                raise Malformed("its block overlaps the one before")
        end = offset + size + _TRAILER_SIZE
        with locating_damage(path, offset, "a table block"):
            for row in _read_block(path, blocks, offset, size):
                if rows and row.key <= rows[-1].key:
                    raise Malformed(f"the key {row.key!r} is out of order")
                rows.append(row)
    return rows


def _read_footer(footer: bytes) -> list[int]:
    if len(footer) != _FOOTER_SIZE or not footer.endswith(_MAGIC):
        raise Malformed("the magic number is missing, so the file is truncated or is not a table")
    handles, _ = encoding.read_varints(footer, 0, 4)
    return handles[2:]  # the first two locate filters, which only speed up seeking


def _read_block(path: str, blocks: bytes, offset: int, size: int) -> list[Row]:
    with locating_damage(path, offset, "a table block"):
        end = offset + size
        if end + _TRAILER_SIZE > len(blocks):
            raise Malformed(f"its {size} bytes run past the end of the table")
        block, compression, crc = blocks[offset:end], blocks[end : end + 1], blocks[end + 1 : end + _TRAILER_SIZE]
        encoding.check_crc32c(int.from_bytes(crc, "little"), block, compression)
        if compression == b"\1":
            block = snappy.expanded(block)
        elif compression != b"\0":
            raise errors.UnimplementedError(
                None, None, f"{path} has a compressed block at offset {offset}. Thalweg reads no codec but Snappy."
            )
        return list(_parse_block(block, offset))


def _parse_block(block: bytes, offset: int) -> Iterator[Row]:
    restarts = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (restarts + 1)
    if end < 0:
        raise Malformed(f"its {len(block)} bytes can't hold {restarts} restart points")
    key, position = b"", 0
    while position < end:
        # A key is stored as the length that it shares with the one before, and the rest.
        (shared, unshared, value_size), key_start = encoding.read_varints(block, position, 3)
        value_start = key_start + unshared
        value_end = value_start + value_size
        if shared > len(key) or value_end > end:
            raise Malformed(f"the row at offset {offset + position} has impossible lengths")
        key = key[:shared] + block[key_start:value_start]
        yield Row(key, block[value_start:value_end], offset + position)
        position = value_end


class _Block:
    """A block that is being filled."""

    def __init__(self) -> None:
        self.data, self.restarts, self.count, self.last_key = bytearray(), [0], 0, b""

    def add(self, key: bytes, value: bytes) -> None:
        before = self.last_key if self.count % _RESTART_INTERVAL else b""
        shared = len(os.path.commonprefix([before, key]))  # noqa: RUF071 (bytes are meant, not components)
        if self.count and not self.count % _RESTART_INTERVAL:
            self.restarts.append(len(self.data))
        self.data += encoding.varints(shared, len(key) - shared, len(value)) + key[shared:] + value
        self.count, self.last_key = self.count + 1, key

    def append_to(self, table: bytearray) -> bytes:
        """Ends the block, adds it to a table, and returns the pointer to it."""
        block = bytes(self.data) + b"".join(n.to_bytes(4, "little") for n in (*self.restarts, len(self.restarts)))
        pointer = encoding.varints(len(table), len(block))
        table += block + b"\0" + encoding.masked_crc32c(block, b"\0").to_bytes(4, "little")
        return pointer


def encode_table(rows: Iterable[tuple[bytes, bytes]]) -> bytearray:
    """The table of some pairs with distinct keys, in any order."""
    blocks = [_Block()]
    for key, value in sorted(rows):
        if len(blocks[-1].data) >= _BLOCK_SIZE:
            blocks.append(_Block())
        blocks[-1].add(key, value)
    table, index = bytearray(), _Block()
    for block in blocks:
        index.add(block.last_key, block.append_to(table))
    pointers = _Block().append_to(table) + index.append_to(table)
    return table + pointers.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC
