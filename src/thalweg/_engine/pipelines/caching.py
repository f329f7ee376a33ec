"""Caches of a dataset's elements: in memory, or in a tensor bundle with TensorFlow's keys."""

from __future__ import annotations

import contextlib
import importlib
import secrets
import weakref
from typing import Any, ClassVar

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.formats import files
from thalweg._engine.pipelines.block import BLOCK_BYTES, BLOCK_ROWS, Block, holds_variants
from thalweg._engine.pipelines.stage import Misfit, Stage, State, dataset_op

_PART_BYTES = 2**25
_MOST_IN_FILE = 10**7  # the keys are padded to seven digits, and TensorFlow reads them in order


class _Cache(Stage):
    """Reads the cache if it is complete, and else fills it from `upstream`."""

    kept: ClassVar[tuple[str, ...]] = ("count",)
    input: Stage

    def cardinality(self) -> int:
        return self.input.cardinality()

    def is_complete(self) -> bool:
        raise NotImplementedError

    def read(self) -> Block | None:
        """The cached elements from `count` on."""
        raise NotImplementedError

    def write(self, block: Block) -> None:
        raise NotImplementedError

    def complete(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self.count, self._total = 0, self.cardinality()
        self.upstream = None if self.is_complete() else self.input.open(self.run)

    def produce(self) -> Block | None:
        block = self.upstream.next() if self.upstream else self.read()
        if self.upstream and block:
            if block.size > 1 and self.count + block.size == self._total:  # only a demand for the last completes it
                self.upstream.put_back(1)
                block = block.part(0, block.size - 1)
            self.write(block)
        self.count += block.size if block else 0
        if self.upstream and (block is None or self.count == self._total):  # the end may never be asked for
            self.complete()
            self.upstream, self._ended = None, True
        return block

    def save(self) -> State:
        return super().save() | {"upstream": self.upstream and self.upstream.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.upstream = state["upstream"] and (self.upstream or self.input.open(self.run))
        if self.upstream:
            self.upstream.restore(state["upstream"])


class _Memory:
    blocks: list[Block] | None = None

    def save(self) -> Any:
        return self.blocks

    def restore(self, blocks: Any) -> None:
        self.blocks = blocks


class MemoryCache(_Cache):
    kept = ("count", "index", "written")

    def __init__(self, input: Stage) -> None:
        self.input, self.lasting = input, _Memory()

    def start(self) -> None:
        super().start()
        self.index = 0
        self.written: list[Block] = []

    def is_complete(self) -> bool:
        return self.lasting.blocks is not None

    def read(self) -> Block | None:
        self.index += 1
        return self.lasting.blocks[self.index - 1] if self.index <= len(self.lasting.blocks) else None

    def write(self, block: Block) -> None:
        self.written.append(block)

    def complete(self) -> None:
        """Merges small blocks, so that later iterations are quick however these were made."""
        blocks, waiting, size, nbytes = [], [], 0, 0
        self.written.reverse()
        while self.written:
            waiting.append(block := self.written.pop())
            size, nbytes = size + block.size, nbytes + block.nbytes
            if size >= BLOCK_ROWS or nbytes >= BLOCK_BYTES // 2 or not self.written:
                blocks.append(Block.joined(waiting).stacked())
                waiting, size, nbytes = [], 0, 0
        if self.lasting.blocks is None:
            self.lasting.blocks = blocks


def _formats(name: str) -> Any:
    return importlib.import_module(f"thalweg._engine.formats.{name}")  # they need protobuf


def _key(index: int, component: int, components: int) -> str:
    return f"{index:7}_{component:{len(str(components - 1))}}"


def _discard(parts: list[str]) -> None:
    for part in parts:
        with contextlib.suppress(errors.OpError):
            _formats("bundle_writer").remove_bundle(part)


class FileCache(_Cache):
    """Writes parts under names of their own, which become the cache in one step. So a cache that exists is whole."""

    kept = ("count", "parts")

    def __init__(self, input: Stage, prefix: str) -> None:
        self.input, self.prefix = input, prefix

    def start(self) -> None:
        super().start()
        self.parts: list[str] = []  # what follows the prefix in their names
        self._tensors: dict[str, Array] = {}
        self._nbytes, self._reader = 0, None
        self._unsaved: list[str] = []  # the parts that no saved state refers to
        weakref.finalize(self, _discard, self._unsaved)

    def is_complete(self) -> bool:
        return files.exists(_formats("bundle").index_path(self.prefix))

    def read(self) -> Block | None:
        if self._reader is None:
            self._reader = reader = _formats("bundle").BundleReader(self.prefix)
            self._components = sum(key.startswith(_key(0, 0, 1)[:-1]) for key in reader.keys())  # noqa: SIM118
        reader, components, blocks, nbytes = self._reader, self._components, [], 0
        if components and components != len(self.output_shapes):
            raise BadOperand(f"the elements in {self.prefix} have {components} tensors, not {len(self.output_shapes)}")
        for index in range(self.count, min(self.count + 256, len(reader.keys()) // max(components, 1))):
            blocks.append(Block.of([reader.read(_key(index, i, components)) for i in range(components)]))
            if (nbytes := nbytes + blocks[-1].nbytes) >= BLOCK_BYTES:
                break
        return Block.joined(blocks) if blocks else None

    def write(self, block: Block) -> None:
        if not block.columns or any(map(holds_variants, block.element(0))):
            raise Unsupported("a cache in a file holds only dense tensors. Cache sparse and ragged ones in memory")
        if self.count + block.size > _MOST_IN_FILE:
            raise BadOperand(f"a cache in a file holds at most {_MOST_IN_FILE} elements. Batch them first")
        for index in range(block.size):
            element = block.element(index)
            self._tensors |= {_key(self.count + index, i, len(element)): x for i, x in enumerate(element)}
        self._nbytes += block.nbytes + 256 * block.size * len(block.columns)
        if self._nbytes >= _PART_BYTES:
            self._flush()

    def _flush(self) -> None:
        self.parts.append(f"_{secrets.token_hex(8)}")
        self._unsaved.append(self.prefix + self.parts[-1])
        _formats("bundle_writer").write_bundle(self._unsaved[-1], self._tensors)
        self._tensors, self._nbytes = {}, 0

    def complete(self) -> None:
        if not self.is_complete():  # or else another iterator was quicker
            self._flush()
            _formats("bundle_writer").merge_bundles([self.prefix + part for part in self.parts], self.prefix)
        _discard([self.prefix + part for part in self.parts])
        self._unsaved.clear()

    def save(self) -> State:
        if self.upstream and self._tensors:
            self._flush()
        self._unsaved.clear()
        return super().save()

    def restore(self, state: State) -> None:
        super().restore(state)
        if not all(isinstance(part, str) and part[1:].isalnum() and part[0] == "_" for part in self.parts):
            raise Misfit("it names files that are not parts of a cache")
        if self.is_complete():
            self.upstream = None
        elif not self.upstream or not all(files.exists(f"{self.prefix}{part}.index") for part in self.parts):
            raise Misfit(f"the files of the cache {self.prefix} are gone")


@dataset_op("CacheDataset(input_dataset: variant, filename: string)")
def _cache(input: Stage, prefix: str) -> Stage:
    return FileCache(input, prefix) if prefix else MemoryCache(input)


@dataset_op("CacheDatasetV2(input_dataset: variant, filename: string, cache: resource)")
def _cache_v2(input: Stage, prefix: str, unused: Array) -> Stage:
    return _cache(input, prefix)
