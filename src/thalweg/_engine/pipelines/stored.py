"""The stages that write a dataset to a directory and read it back. `formats/shards.py` describes the directory."""

from __future__ import annotations

import itertools
import os
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import blocks, files, shards
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variants import boxed
from thalweg._engine.pipelines import encoding, fingerprints
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.callback import Callback, operations_in
from thalweg._engine.pipelines.reading import Records
from thalweg._engine.pipelines.running import Traversal, opened
from thalweg._engine.pipelines.sources import Held
from thalweg._engine.pipelines.stage import (
    UNKNOWN,
    Misfit,
    Relay,
    Stage,
    State,
    Transform,
    dataset_in,
    dataset_op,
    only_dataset,
)
from thalweg._engine.primitives import Value
from thalweg._engine.routines.tfrecord import TFRecordReader

Types = tuple[DType, ...]
Shapes = tuple[TensorShape, ...]

# A reader_func that has only these ops gives every element once.
_REORDERING = {
    *("Placeholder", "Const", "Identity", "PrefetchDataset", "ShuffleDatasetV3", "DummySeedGenerator"),
    *("FlatMapDataset", "InterleaveDataset", "ParallelInterleaveDatasetV4"),
}


def _compression(name: str, automatic: str = "") -> str:
    return blocks.check_compression({"NONE": "", "AUTO": automatic}.get(name, name))


@dataset_op("DescribedDataset(input_dataset: variant)", private=True)
class Described(Relay):
    """Tells the op that saves a dataset its spec, so that both can be published in one step."""

    def __init__(self, input: Stage, *, spec: bytes) -> None:
        self.input, self.spec = input, spec


class Saving(Relay):
    """Writes the elements that pass through it, and publishes them at their end."""

    kept = ("count",)

    def __init__(
        self, input: Stage, path: str, compression: str, sharder: Callback | None, types: Types = (), hash: str = ""
    ) -> None:
        self.input, self.path, self.compression, self.sharder, self.hash = input, path, compression, sharder, hash
        self.types, self.spec = types or input.output_types, input.spec if isinstance(input, Described) else b""

    def start(self) -> None:
        self.count, self.writer, self._failed = 0, shards.RunWriter(self.path, self.compression), False

    def _shards(self, block: Block) -> Array:
        """The shard of each element."""
        if self.sharder is None:
            return np.zeros(block.size, np.int64)
        rows, results = self.sharder.share_of(block, self.run), []
        for start in range(0, block.size, rows):
            part = block.part(start, start + rows)
            together = self.sharder.at_once(part, self.run)
            results += [together] if together else [Block.of(self.sharder(x, self.run)) for x in _elements(part)]
        columns = Block.joined(results).stacked().columns
        if len(columns) != 1 or np.ndim(columns[0][0]) or np.asarray(columns[0]).dtype.kind != "i":
            raise BadOperand("shard_func must return one integer scalar")
        return np.asarray(columns[0])

    def _write(self, block: Block) -> None:
        self.types = self.types or tuple(map(encoding.dtype_of, block.element(0)))
        elements = list(zip(*map(encoding.encode, block.stacked().columns, self.types)))
        owners = self._shards(block)
        for shard in set(owners.tolist()):
            chosen = itertools.compress(elements, (owners == shard).tolist())
            self.writer.write(shard, itertools.chain.from_iterable(chosen))
        self.count += block.size

    def produce(self) -> Block | None:
        if self._failed:  # the error has been raised. What was written must not be published
            return None
        block = self.upstream.next()
        self._failed = True
        if block is None:
            self.writer.publish(self.types, self.count, self.spec, self.hash)
        else:
            self._write(block)
        self._failed = False
        return block

    def save(self) -> State:
        self.guarded(self.writer.settle)
        return super().save() | {"run": self.writer.run, "piece": self.writer.piece, "failed": self._failed}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._failed = state["failed"]
        if not state["ended"]:
            self.guarded(self.writer.resume, state["run"], state["piece"])


def _elements(block: Block) -> Any:
    return map(block.element, range(block.size))


_SAVE = "input_dataset: variant, path: string, shard_func_other_args: *Tshard_func_args"


@dataset_op(f"SaveDatasetV2({_SAVE})", without="metadata")
def _saving(
    input: Stage,
    path: str,
    captured: list[Array],
    *,
    compression: str = "",
    shard_func: FuncGraph,
    use_shard_func: bool = True,
) -> Saving:
    return Saving(input, path, _compression(compression), Callback(shard_func, captured) if use_shard_func else None)


@raw_op(f"SaveDataset({_SAVE})", ranks={"path": 0}, work=no_work, differentiable=False)
def save(
    dataset: Value,
    path: Value,
    captured: list[Array],
    *,
    compression: str = "",
    shard_func: FuncGraph,
    use_shard_func: bool = True,
) -> None:
    p.require_eager()
    attrs: dict[str, Any] = {"compression": compression, "shard_func": shard_func, "use_shard_func": use_shard_func}
    saving = _saving(input := dataset_in(dataset), os.fsdecode(path.item()), captured, **attrs)
    saving.options = input.options
    stage: Any = opened(saving)
    try:
        while stage.next():
            pass
    finally:
        stage.writer.discard()


class Shard(Transform):
    """The elements of one shard. `arguments` are plain, so that an iterator's state can hold them."""

    def __init__(self, path: str, compression: str, types: list[int], shapes: list[Any]) -> None:
        self.path, self.arguments = path, (path, compression, types, shapes)
        self.output_types, self.output_shapes = tuple(map(as_dtype, types)), tuple(map(TensorShape, shapes))
        self.input = Records(TFRecordReader, np.array(shards.pieces_of(path), object), compression)

    def _records(self) -> Block | None:
        """Those of some whole elements."""
        width = len(self.output_types)
        if (block := self.upstream.next()) is None:
            return None
        self.upstream.put_back(block.size % width)
        return block.part(0, block.size // width * width) if block.size >= width else self.upstream.gather(width)

    def produce(self) -> Block | None:
        if (block := self._records()) is None:
            return None
        records, width = np.asarray(block.columns[0]).tolist(), len(self.output_types)
        try:
            if len(records) < width:
                raise Malformed("it is truncated inside its last element")
            columns = [encoding.decode(records[index::width]) for index in range(width)]
        except Malformed as cause:
            raise errors.DataLossError(None, None, f"The shard {self.path} is damaged: {cause}.") from None
        for column, dtype, shape in zip(columns, self.output_types, self.output_shapes):
            rows = column if isinstance(column, list) else [column[0, ...]]
            for found, sizes in {(encoding.dtype_of(x), x.shape) for x in rows}:
                if found.numpy != dtype.numpy or not shape.is_compatible_with(sizes):
                    wanted = f"{dtype.name} of shape {shape}"
                    raise BadOperand(
                        f"{self.path} holds {found.name} of shape {list(sizes)}, but the spec has {wanted}"
                    )
        return Block(columns).stacked()


class Loading(Stage):
    """What a function makes of the shards of one run."""

    kept, fixed = ("count",), ("run_id",)

    def __init__(self, path: str, compression: str, reader: Callback, types: Types, shapes: Shapes) -> None:
        metadata = shards.metadata_in(path)
        codes = [dtype.as_datatype_enum for dtype in types]
        if not codes or list(metadata.dtype) not in ([], codes):
            names = ", ".join(dtype.name for dtype in types)
            raise BadOperand(f"the elements in {path} have other dtypes than the spec, which has ({names})")
        self.path, self.reader, self.run_id = files.absolute(path), reader, metadata.run_id
        self.form = compression, codes, [None if shape.rank is None else shape.as_list() for shape in shapes]
        # TensorFlow's snapshots record no count.
        is_known = metadata.num_elements or not metadata.graph_hash
        is_whole = {operation.type for operation in operations_in(reader.body)} <= _REORDERING
        self.total = metadata.num_elements if is_known and is_whole else UNKNOWN

    def cardinality(self) -> int:
        return self.total

    def start(self) -> None:
        found = [boxed(Shard(name, *self.form)) for name in shards.shards_of(self.path, self.run_id)]
        dataset = only_dataset(self.reader([boxed(Held(Block([found]) if found else None))], self.run))
        self.count, self._traversal = 0, Traversal(dataset, self.run)

    def save(self) -> State:
        return super().save() | {"inner": self._traversal.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._traversal.restore(state["inner"])

    def produce(self) -> Block | None:
        if (block := self._traversal.stage.next()) is not None:
            self.count += block.size
        elif self.total not in (UNKNOWN, self.count):
            found, self.count = self.count, self.total
            cause = f"it should have {self.total} elements, but has {found}. A file is missing or truncated"
            raise errors.DataLossError(None, None, f"{files.join(self.path, self.run_id)} is damaged: {cause}.")
        return block


@dataset_op(
    "LoadDataset(path: string, reader_func_other_args: *Treader_func_args)",
    without="output_types output_shapes metadata",
)
def _load(
    path: str,
    captured: list[Array],
    *,
    output_types: Types,
    output_shapes: Shapes,
    compression: str = "",
    reader_func: FuncGraph,
) -> Stage:
    return Loading(path, _compression(compression), Callback(reader_func, captured), output_types, output_shapes)


@dataset_op(
    "SnapshotDatasetV2(input_dataset: variant, path: string, reader_func_other_args: *Treader_func_args,"
    " shard_func_other_args: *Tshard_func_args)",
    {"reader_prefix": "", "writer_prefix": ""},
    without="output_types output_shapes",
)
class Snapshot(Stage):
    """Reads what an equal dataset left in the directory, or else writes it there while passing it on."""

    def __init__(
        self,
        input: Stage,
        path: str,
        for_reader: list[Array],
        for_sharder: list[Array],
        *,
        output_types: Types,
        output_shapes: Shapes,
        compression: str = "",
        hash_valid: bool = False,
        hash: int = 0,
        reader_func: FuncGraph,
        shard_func: FuncGraph,
    ) -> None:
        self.input, self.path, self.compression = input, path, _compression(compression, blocks.SNAPPY)
        self.types, self.shapes = output_types, output_shapes
        self.reader, self.sharder = Callback(reader_func, for_reader), Callback(shard_func, for_sharder)
        if not hash_valid:
            identity = [input, self.compression, shard_func, for_sharder]
            hash = fingerprints.fingerprint_of(identity, fingerprints.present_state)
        self.hash = str(hash % 2**64)

    def cardinality(self) -> int:
        return self.input.cardinality()

    def start(self) -> None:
        self.inner: Stage | None = None  # opened on demand, since a restored state says which kind it is

    def _opened(self, is_reading: bool | None = None) -> Stage:
        path = files.join(self.path, self.hash)
        if is_reading is not False and shards.is_published(path):
            return Loading(path, self.compression, self.reader, self.types, self.shapes).open(self.run)
        if is_reading:
            raise Misfit(f"the snapshot that was being read is not in {path}")
        return Saving(self.input, path, self.compression, self.sharder, self.types, self.hash).open(self.run)

    def produce(self) -> Block | None:
        self.inner = self.inner or self._opened()
        return self.inner.next()

    def save(self) -> State:
        return super().save() | {"inner": self.inner and self.inner.save(), "reading": isinstance(self.inner, Loading)}

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["inner"] is not None:
            self.inner = inner = self.guarded(self._opened, state["reading"])
            inner.restore(state["inner"])
