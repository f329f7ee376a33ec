"""Datasets of numbers, and of tensors that are in memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.context import context, entered
from thalweg._engine.functional.py_function import as_python_error
from thalweg._engine.pipelines.block import BLOCK_ROWS, Block
from thalweg._engine.pipelines.stage import INFINITE, Stage, State, dataset_op, unsavable

_LARGEST = 2**63 - 1


@dataset_op(
    "RangeDataset(start: int64, stop: int64, step: int64)", {"replicate_on_split": False}, without="output_types"
)
class Range(Stage):
    kept, fixed = ("position",), ("first", "step")

    def __init__(self, first: int, stop: int, step: int, *, output_types: tuple[DType, ...]) -> None:
        if not step:
            raise BadOperand("the step must not be zero")
        if len(output_types) != 1 or not (output_types[0].is_integer or output_types[0].is_floating):
            raise BadOperand("the elements must be integers or floats")
        self.first, self.step, self.dtype = first, step, output_types[0]
        self.count, self.endless = max(-((first - stop) // step), 0), stop == (_LARGEST if step > 0 else -_LARGEST - 1)

    def cardinality(self) -> int:
        return INFINITE if self.endless else min(self.count, _LARGEST)

    def start(self) -> None:
        self.position = 0

    def produce(self) -> Block | None:
        if (count := min(self.count - self.position, BLOCK_ROWS)) <= 0:
            return None
        numbers = np.arange(count, dtype=np.int64) * self.step + (self.first + self.position * self.step)
        self.position += count
        with np.errstate(over="ignore"):
            return Block([numbers.astype(self.dtype.numpy, copy=False)])


class Held(Stage):
    """The elements of one block, or none. They are given in views, so nothing is copied."""

    kept, fixed = ("position",), ("count",)

    def __init__(self, block: Block | None) -> None:
        self.block, self.count = block, block.size if block else 0

    def cardinality(self) -> int:
        return self.count

    def whole(self) -> Block | None:
        return self.block

    def start(self) -> None:
        self.position, self._rows = 0, self.block.usual_rows() if self.block else 0

    def produce(self) -> Block | None:
        if self.block is None or self.position >= self.count:
            return None
        self.position += self._rows
        return self.block.part(self.position - self._rows, self.position)


@dataset_op("TensorDataset(components: *Toutput_types)", without="output_types")
def _one(components: list[Array]) -> Stage:
    return Held(Block.of(components))


@dataset_op(
    "TensorSliceDataset(components: *Toutput_types)",
    {"is_files": False, "replicate_on_split": False},
    without="output_types",
)
def _slices(components: list[Array]) -> Stage:
    if len(sizes := {x.shape[:1] for x in components}) != 1 or () in sizes:
        raise BadOperand("there must be tensors to slice, with the same size on their first axes")
    return Held(Block(components) if len(components[0]) else None)


@dataset_op("PythonGeneratorDataset(arguments: *Targuments)", private=True)
class Generated(Stage):
    """What a Python generator yields. `read` gives the arrays for an item."""

    is_quiet = False

    def __init__(self, arguments: list[Array], *, generator: Any, read: Any) -> None:
        self.arguments, self.generator, self.read = arguments, generator, read

    def start(self) -> None:
        self._items: Iterator[Any] | None = None

    def produce(self) -> Block | None:
        with entered(None):
            on_gpu = context.place(None)
            try:
                if self._items is None:
                    self._items = iter(())  # what is left if the call fails
                    self._items = iter(self.generator(*[x.copy() if x.ndim else x[()] for x in self.arguments]))
                item = next(self._items)
            except StopIteration:
                return None
            except Exception as problem:
                raise as_python_error(problem, "the dataset's generator") from problem
            finally:  # or a `tf.device` that the generator has open would reach its caller
                context.place(on_gpu)
            return Block.of(self.read(item))

    def save(self) -> State:
        raise unsavable("a Python generator has state that nothing can read")


@dataset_op("ListDataset(tensors: *Tinput_types)", without="output_types")
def _listed(tensors: list[Array], *, output_types: tuple[DType, ...]) -> Stage:
    width = len(output_types)
    if not (tensors and width) or [x.dtype for x in tensors] != [x.numpy for x in output_types] * (
        len(tensors) // width
    ):
        raise BadOperand("the tensors must be those of one or more elements, which have the output types")
    return Held(Block([tensors[index::width] for index in range(width)]).stacked())
