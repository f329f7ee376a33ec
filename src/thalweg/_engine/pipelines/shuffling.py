"""Shuffles and random numbers, in the order that TensorFlow gives for the same seeds."""

from __future__ import annotations

import secrets
import threading
from typing import Any, ClassVar

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox, resources
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.pipelines.block import BLOCK_ROWS, Block, loose
from thalweg._engine.pipelines.stage import INFINITE, UNKNOWN, Relay, Stage, State, dataset_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.choosing import swap_forwards

_WORDS_PER_BLOCK = 4
_LARGE_ROW = 2**15  # bytes, from which a row is kept in an array of its own


class _Words:
    """The stream of 32-bit words for two seeds."""

    def __init__(self, seeds: list[int]) -> None:
        self._source = np.array([seeds[0] % 2**64, 0, seeds[1] % 2**64], np.uint64)
        self._first, self._words = 0, np.empty(0, np.uint32)

    def at(self, position: int, count: int) -> Array:
        if not self._first <= position <= self._first + len(self._words) - count:
            blocks, offset = divmod(position, _WORDS_PER_BLOCK)
            self._first = position - offset
            self._words = philox.words(philox.skipped_at_once(self._source, blocks), max(offset + count, 1024))
        return self._words[position - self._first :][:count]


class _Seeds:
    """Gives each iteration of a dataset its seeds: the same ones, or new ones that follow from the first."""

    def __init__(self, seed: int, seed2: int, anew: bool) -> None:
        self._anew, self._lock = anew, threading.Lock()
        self.restore({"seeds": [seed, seed2] if seed or seed2 else [secrets.randbits(63) for _ in "12"], "drawn": 0})

    def draw(self) -> list[int]:
        if not self._anew:
            return self._seeds
        with self._lock:
            self._drawn += 2
            return self._words.at(self._drawn - 2, 2).tolist()

    def save(self) -> State:
        return {"seeds": self._seeds, "drawn": self._drawn}

    def restore(self, state: State) -> None:
        self._seeds, self._drawn, self._words = state["seeds"], state["drawn"], _Words(state["seeds"])


class _Seeded(Stage):
    """A stage that uses up random words."""

    kept: ClassVar[tuple[str, ...]] = ("seeds", "used")

    def start(self) -> None:
        self.seeds, self.used = self.lasting.draw(), 0
        self._words: _Words | None = None

    def words(self, count: int) -> Array:
        self._words, self.used = self._words or _Words(self.seeds), self.used + count
        return self._words.at(self.used - count, count)


class Random(_Seeded):
    def __init__(self, seed: int, seed2: int, anew: bool) -> None:
        self.lasting = _Seeds(seed, seed2, anew)

    def cardinality(self) -> int:
        return INFINITE

    def produce(self) -> Block:
        return Block([self.words(BLOCK_ROWS).astype(np.int64)])


@dataset_op("RandomDatasetV2(seed: int64, seed2: int64, seed_generator: resource)")
def _random(seed: int, seed2: int, unused: Array, *, rerandomize_each_iteration: bool = False) -> Stage:
    return Random(seed, seed2, rerandomize_each_iteration)


@dataset_op("RandomDataset(seed: int64, seed2: int64)")
def _same_random(seed: int, seed2: int) -> Stage:
    return Random(seed, seed2, False)


class _Pool:
    """Holds elements in numbered places, and nothing of the blocks that they came in."""

    def __init__(self) -> None:
        self._columns: list[Any] = []
        self._free: list[int] = []
        self._capacity = 0

    def _grow(self, more: int) -> None:
        self._free += range(self._capacity, self._capacity + more)
        self._capacity += more
        for index, old in enumerate(self._columns):
            if isinstance(old, list):
                old += [None] * more
            else:
                self._columns[index] = np.empty((self._capacity, *old.shape[1:]), old.dtype)
                self._columns[index][: len(old)] = old

    def put(self, block: Block) -> Array:
        """The places that the elements get."""
        if not self._capacity:
            self._columns = [[] if isinstance(x, list) or x[:1].nbytes >= _LARGE_ROW else x[:0] for x in block.columns]
        if len(self._free) < block.size:
            self._grow(max(block.size, self._capacity // 2))
        listed = self._free[-block.size :]
        del self._free[-block.size :]
        places = np.array(listed)
        for index, (own, column) in enumerate(zip(self._columns, block.columns, strict=True)):
            if not isinstance(own, list):
                if not isinstance(column, list) and column.shape[1:] == own.shape[1:]:
                    own[places] = column
                    continue
                self._columns[index] = own = [row.copy() for row in loose(own)]
            for place, row in zip(listed, loose(column)):
                own[place] = row.copy() if block.size > 1 and row.base is not None else row
        return places

    def view(self, places: Array) -> Block:
        return Block(self._columns, self._capacity).at(places)

    def release(self, places: Array) -> None:
        self._free += (listed := places.tolist())
        for column in self._columns:
            for place in listed if isinstance(column, list) else ():
                column[place] = None


class Shuffle(Relay, _Seeded):
    """Shuffles indices: into its input, if all of that is in memory, and else into a pool."""

    kept, fixed = (*_Seeded.kept, "exhausted", "position"), ("window",)

    def __init__(self, input: Stage, size: int, seed: int, seed2: int, anew: bool) -> None:
        if size < 1 and size != UNKNOWN:
            raise BadOperand(f"buffer_size must be positive or UNKNOWN_CARDINALITY, but is {size}")
        self.input, self.window, self.lasting = input, 2**62 if size == UNKNOWN else size, _Seeds(seed, seed2, anew)

    def start(self) -> None:
        super().start()
        self._whole, self._pool = self.input.whole(), _Pool()
        self._order, self._head, self._tail = np.empty(0, np.int64), 0, 0
        self.exhausted, self.position = False, 0

    def _enqueue(self, places: Array) -> None:
        if self._tail + len(places) > len(self._order):
            waiting = self._order[self._head : self._tail]
            self._order = np.concatenate([waiting, np.empty(len(waiting) + len(places), np.int64)])
            self._head, self._tail = 0, len(waiting)
        self._order[self._tail : self._tail + len(places)] = places
        self._tail += len(places)

    def _fill(self) -> None:
        if whole := self._whole:
            stop = min(self.position + self.window + whole.usual_rows() - 1 - (self._tail - self._head), whole.size)
            self._enqueue(np.arange(self.position, stop))
            self.position, self.exhausted = stop, stop == whole.size
        while self._tail - self._head < self.window and not self.exhausted:
            if block := self.upstream.next():
                self._enqueue(self._pool.put(block))
            self.exhausted = block is None

    def produce(self) -> Block | None:
        self._fill()
        order, view = self._order[self._head : self._tail], self._whole.at if self._whole else self._pool.view
        if not (count := len(order) if self.exhausted else len(order) - self.window + 1):
            return None
        if count > 1:
            count = min(count, (self._whole or view(order[:1])).usual_rows())
        swap_forwards(self.words(count), order, self.window)
        self._head += count
        block = view(order[:count])
        if not self._whole:
            self._pool.release(order[:count])
        return block

    def save(self) -> State:
        order = self._order[self._head : self._tail].copy()
        return super().save() | {"buffer": order if self._whole or not len(order) else self._pool.view(order)}

    def restore(self, state: State) -> None:
        super().restore(state)
        buffer = state["buffer"]
        self._enqueue(self._pool.put(buffer) if isinstance(buffer, Block) else buffer)


@dataset_op("ShuffleDataset(input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64)")
def _shuffle(input: Stage, size: int, seed: int, seed2: int, *, reshuffle_each_iteration: bool = True) -> Stage:
    return Shuffle(input, size, seed, seed2, reshuffle_each_iteration)


@dataset_op(
    "ShuffleDatasetV3(input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64, seed_generator: resource)"
)
def _shuffle_v3(
    input: Stage, size: int, seed: int, seed2: int, unused: Array, *, reshuffle_each_iteration: bool = True
) -> Stage:
    return Shuffle(input, size, seed, seed2, reshuffle_each_iteration)


class Dummy:
    """A resource that holds nothing. It asks the dataset that gets it to keep that state itself."""

    is_opaque = True


def _dummy() -> Value:
    return resources.fresh(Dummy)


for _name in ("DummySeedGenerator", "DummyMemoryCache"):
    raw_op(f"{_name}() -> handle: resource", shape=of_rank(0), work=no_work, differentiable=False)(_dummy)
