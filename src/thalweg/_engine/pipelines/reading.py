"""Datasets of the records in files: TFRecords, lines of text, and records of one length."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import blocks, files, tfrecord
from thalweg._engine.formats.text_files import TextLines
from thalweg._engine.ops.rules import no_work
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.running import opened
from thalweg._engine.pipelines.stage import Item, Stage, dataset_in, dataset_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.tfrecord import TFRecordReader

_UNDESCRIBED = "output_types output_shapes"


class FromFiles(Stage):
    """Reads files one after another. One that is missing or damaged gives one error, and then the next follows."""

    kept: ClassVar[tuple[str, ...]] = ("index", "position")
    fixed = ("count",)

    def __init__(self, names: Array, compression: str, buffer_size: int) -> None:
        if names.ndim > 1:
            raise BadOperand(f"filenames must be a scalar or a vector, but has shape {list(names.shape)}")
        if buffer_size < -1:
            raise BadOperand(f"buffer_size must not be negative, but is {buffer_size}")
        self.names, self.count = names.reshape(-1), names.size
        self.compression, self.buffer_size = blocks.check_compression(compression), max(buffer_size, blocks.BLOCK_BYTES)

    @property
    def name(self) -> str:
        """The file that is being read."""
        return os.fsdecode(self.names[self.index])

    def start(self) -> None:
        self.index = 0
        self.rewind()

    def rewind(self) -> None:
        """Sets the state for the start of a file."""
        self.position = 0
        self.reader: Any = None  # opened on demand, and so after the state is restored

    def read(self, items: list[Item]) -> bool:
        """Adds about a block from the file to the list, and says whether there may be more."""
        raise NotImplementedError

    def produce(self) -> Block | None:
        items: list[Item] = []
        while not items and self.index < self.count:
            try:
                if self.read(items):
                    continue
            except errors.OpError as error:
                items.append(type(error)(None, None, error.message))  # with no frames, which would keep the file open
            self.index += 1
            self.rewind()
        return self.hold(items) if items else None


class Records(FromFiles):
    """`opener(name, compression, position, buffer_size)` gives a file's BlockReader."""

    def __init__(
        self,
        opener: Callable[..., blocks.BlockReader],
        names: Array,
        compression: str = "",
        buffer_size: int = 0,
        starts: Array | None = None,
    ) -> None:
        super().__init__(names, compression, buffer_size)
        self.opener, self.starts = opener, starts

    def read(self, items: list[Item]) -> bool:
        if self.reader is None:
            self.position = self.position or (0 if self.starts is None else int(self.starts[self.index]))
            self.reader = self.opener(self.name, self.compression, self.position, self.buffer_size)
            self._unused: blocks.Block | None = None
        # The reader's blocks depend on where it started. These end at the first record to reach the goal.
        goal, pieces = self.position + blocks.BLOCK_BYTES, []
        try:
            while self.position < goal:
                if (block := self._unused or self.reader.read()) is None:
                    return False
                used = min(int(block.ends.searchsorted(goal)) + 1, len(block.ends))
                self._unused = blocks.Block(block.records[used:], block.ends[used:]) if used < len(block.ends) else None
                self.position = int(block.ends[used - 1])
                pieces.append(block.records[:used])
            return True
        finally:
            if pieces:
                items.append(Block([np.concatenate(pieces)]))


_FILES = "filenames: string, compression_type: string, buffer_size: int64"


@dataset_op(f"TFRecordDataset({_FILES})", without=_UNDESCRIBED)
def _tfrecords(names: Array, compression: str, buffer_size: int) -> Stage:
    return Records(TFRecordReader, names, compression, buffer_size)


@dataset_op(f"TFRecordDatasetV2({_FILES}, byte_offsets: int64)", without=_UNDESCRIBED)
def _tfrecords_from(names: Array, compression: str, buffer_size: int, offsets: Array) -> Stage:
    if offsets.ndim > 1 or offsets.size != names.size or (offsets < 0).any():
        raise BadOperand("byte_offsets must have an offset for each file, and none that is negative")
    return Records(TFRecordReader, names, compression, buffer_size, offsets.reshape(-1))


@dataset_op(f"TextLineDataset({_FILES})", without=_UNDESCRIBED)
def _lines(names: Array, compression: str, buffer_size: int) -> Stage:
    return Records(TextLines, names, compression, buffer_size)


@dataset_op(
    "FixedLengthRecordDatasetV2(filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64,"
    " buffer_size: int64, compression_type: string)",
    without=_UNDESCRIBED,
)
def _fixed_length(names: Array, header: int, size: int, footer: int, buffer_size: int, compression: str) -> Stage:
    if size < 1 or min(header, footer) < 0:
        raise BadOperand("record_bytes must be positive, and header_bytes and footer_bytes must not be negative")
    opener = functools.partial(blocks.FixedLengthReader, record_bytes=size, header_bytes=header, footer_bytes=footer)
    return Records(opener, names, compression, buffer_size)


@raw_op(
    "DatasetToTFRecord(input_dataset: variant, filename: string, compression_type: string)",
    ranks={"filename": 0, "compression_type": 0},
    work=no_work,
    differentiable=False,
)
def to_tfrecord(dataset: Value, filename: Value, compression: Value) -> None:
    p.require_eager()
    stage = opened(dataset_in(dataset))
    with files.replacing(filename.item()) as file:
        writer = tfrecord.Writer(file, os.fsdecode(compression.item()))
        while (block := stage.next()) is not None:
            records = block.stacked().columns
            if len(records) != 1 or np.ndim(records[0][0]) or type(records[0][0]) is not bytes:
                raise BadOperand("each element must be one scalar string")
            for record in np.asarray(records[0]).tolist():
                writer.write(record)
        writer.finish()
