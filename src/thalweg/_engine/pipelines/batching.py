"""The stages that stack elements into batches, and take batches apart."""

from __future__ import annotations

import math

import numpy as np

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.pipelines.block import Block, Column, Element, loose, stacked
from thalweg._engine.pipelines.mapping import Determinism, check_parallelism
from thalweg._engine.pipelines.stage import UNKNOWN, Stage, Transform, dataset_op


def batch_of(block: Block) -> Element:
    """A block as one element."""
    return [_stack(column, index) for index, column in enumerate(block.columns)]


def _stack(column: Column, index: int) -> Array:
    if isinstance(column := stacked(column), list):
        other = next(i for i, row in enumerate(column) if row.shape != column[0].shape)
        raise BadOperand(
            f"tensors of different shapes can't be batched: component {index} has shape {list(column[0].shape)} in the "
            f"first element and {list(column[other].shape)} in element {other}. Use padded_batch or ragged_batch"
        )
    return column


@dataset_op("BatchDatasetV2(input_dataset: variant, batch_size: int64, drop_remainder: bool)", {"parallel_copy": False})
class Batch(Transform):
    fixed = ("size",)

    def __init__(self, input: Stage, size: int, drop_remainder: bool) -> None:
        if size < 1:
            raise BadOperand(f"the batch size must be positive, but is {size}")
        self.input, self.size, self.drop_remainder = input, size, drop_remainder

    def cardinality(self) -> int:
        count = self.input.cardinality()
        return count if count < 0 else count // self.size + bool(count % self.size and not self.drop_remainder)

    def _members(self) -> Block | None:
        """The elements of the next batch."""
        block = self.upstream.gather(self.size)
        return None if block is None or (self.drop_remainder and block.size < self.size) else block

    def produce(self) -> Block | None:
        if (block := self.upstream.next()) is None:
            return None
        count = block.size // self.size if block.is_stacked else 0
        self.upstream.put_back(block.size - count * self.size)
        if count:  # whole batches are views
            columns = block.part(0, count * self.size).columns
            return Block([np.reshape(x, (count, self.size, *np.shape(x)[1:])) for x in columns], count)
        return (block := self._members()) and Block.of(batch_of(block))


@dataset_op(
    "ParallelBatchDataset(input_dataset: variant, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool)",
    {"parallel_copy": False},
)
def _parallel(input: Stage, size: int, calls: int, drop: bool, *, deterministic: Determinism = "default") -> Stage:
    check_parallelism(calls)
    return Batch(input, size, drop)  # a batch is a view or one copy, which threads wouldn't speed up


def _too_large(wanted: list[int], largest: list[int]) -> errors.OpError:
    return errors.DataLossError(None, None, f"The rows of a batch must fit the shape {wanted}, but need {largest}.")


def _padded(column: Column, wanted: list[int], filler: Array) -> Array:
    shapes = {row.shape for row in column} if isinstance(column, list) else {column.shape[1:]}
    if any(len(shape) != len(wanted) for shape in shapes):
        raise BadOperand(f"the padded shape is {wanted}, but an element has another rank")
    largest = list(map(max, zip(*shapes)))
    shape = [most if size < 0 else size for size, most in zip(wanted, largest)]
    if any(most > size for size, most in zip(shape, largest)):
        raise _too_large(wanted, largest)
    if shapes == {tuple(shape)}:
        return _stack(column, 0)
    batch = np.full((len(column), *shape), filler, filler.dtype)
    if isinstance(column, list):
        for index, row in enumerate(column):
            batch[index, ...][tuple(map(slice, row.shape))] = row
    else:
        batch[tuple(map(slice, column.shape))] = column
    return batch


@dataset_op(
    "PaddedBatchDatasetV2(input_dataset: variant, batch_size: int64, padded_shapes: N * int64,"
    " padding_values: *Toutput_types, drop_remainder: bool)",
    {"parallel_copy": False},
    without="output_types",
)
class PaddedBatch(Batch):
    def __init__(self, input: Stage, size: int, shapes: list[Array], fillers: list[Array], drop: bool) -> None:
        super().__init__(input, size, drop)
        if len(shapes) != len(fillers) or any(x.ndim != 1 for x in shapes) or any(x.ndim for x in fillers):
            raise BadOperand("each component needs a vector as its padded shape and a scalar as its padding")
        self.shapes, self.fillers = [shape.tolist() for shape in shapes], fillers

    def produce(self) -> Block | None:
        if (block := self._members()) is None:
            return None
        if [x.dtype for x in block.element(0)] != [x.dtype for x in self.fillers]:
            raise BadOperand("the padding values must have the dtypes of the elements")
        return Block.of(list(map(_padded, block.columns, self.shapes, self.fillers)))


@dataset_op(
    "DenseToSparseBatchDataset(input_dataset: variant, batch_size: int64, row_shape: int64)", without="metadata"
)
class SparseBatch(Batch):
    def __init__(self, input: Stage, size: int, row_shape: Array) -> None:
        super().__init__(input, size, False)
        if row_shape.ndim != 1 or (row_shape < -1).any():
            raise BadOperand(f"row_shape must be a vector of sizes or -1, but is {row_shape.tolist()}")
        self.row_shape = row_shape.tolist()

    def produce(self) -> Block | None:
        if (block := self._members()) is None:
            return None
        if len(block.columns) != 1:
            raise BadOperand(f"each element must be one tensor, not {len(block.columns)}")
        rows = loose(block.columns[0])
        if any(row.ndim != len(self.row_shape) for row in rows):
            raise BadOperand(f"row_shape is {self.row_shape}, but an element has another rank")
        shapes = np.array([row.shape for row in rows], np.int64).reshape(len(rows), len(self.row_shape))
        shape = np.where(np.less(self.row_shape, 0), shapes.max(0), self.row_shape).astype(np.int64)
        if (shapes > shape).any():
            raise _too_large(self.row_shape, shapes.max(0).tolist())
        counts = shapes.prod(1)
        indices = np.empty((counts.sum(), len(shape) + 1), np.int64)
        indices[:, 0] = owners = np.arange(len(rows)).repeat(counts)
        rest = np.arange(len(indices)) - (counts.cumsum() - counts)[owners]
        for axis in reversed(range(len(shape))):
            rest, indices[:, axis + 1] = np.divmod(rest, shapes[owners, axis])
        parts = indices, np.concatenate([row.reshape(-1) for row in rows]), np.concatenate([[len(rows)], shape])
        return Block.of([np.fromiter(parts, object, 3)])


@dataset_op("UnbatchDataset(input_dataset: variant)")
class Unbatch(Transform):
    def __init__(self, input: Stage) -> None:
        self.input = input

    def cardinality(self) -> int:
        count, sizes = self.input.cardinality(), {shape[0] for shape in self.input.output_shapes if shape.rank} - {None}
        return count if count < 0 else count * sizes.pop() if sizes else UNKNOWN  # type: ignore[operator]

    def produce(self) -> Block | None:
        while block := self.upstream.next():
            if block.is_stacked:
                shapes = [np.shape(x)[1:] for x in block.columns]
            else:
                self.upstream.put_back(block.size - 1)
                block = block.part(0, 1).stacked()
                shapes = [x.shape for x in block.element(0)]
            if len(sizes := {shape[:1] for shape in shapes}) != 1 or () in sizes:
                self.upstream.put_back(block.size - 1)
                raise BadOperand(f"the components must have one size on a first axis, but have shapes {shapes}")
            if count := math.prod(np.shape(block.columns[0])[:2]):
                return Block([np.reshape(x, (count, *shape[1:])) for x, shape in zip(block.columns, shapes)])
        return None


@dataset_op("RebatchDatasetV2(input_dataset: variant, batch_sizes: int64, drop_remainder: bool)", without="metadata")
class Rebatch(Transform):
    kept = ("turn",)

    def __init__(self, input: Stage, sizes: Array, drop_remainder: bool) -> None:
        if sizes.ndim > 1 or (sizes < 0).any() or not sizes.any():
            raise BadOperand(f"the batch sizes must be a scalar or a vector, and positive, but are {sizes.tolist()}")
        self.input, self.sizes, self.drop_remainder = Unbatch(input), sizes.ravel().tolist(), drop_remainder

    def start(self) -> None:
        self.turn = 0

    def produce(self) -> Block | None:
        size = self.sizes[self.turn % len(self.sizes)]
        if (block := self.upstream.gather(size or 1)) is None or (self.drop_remainder and block.size < size):
            return None
        self.turn += 1
        self.upstream.put_back(not size)  # it only tells the shapes of an empty batch
        return Block.of([x[:size] for x in batch_of(block)])
