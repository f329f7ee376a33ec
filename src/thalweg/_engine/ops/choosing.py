"""Random choices among indices: sampling categories, and shuffling."""

import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, DType, int64
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox
from thalweg._engine.ops.random import DRAWS, KEY, WORDS
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.ops.streams import Origin, from_key, from_seed, from_stream, new_stream
from thalweg._engine.primitives import Value
from thalweg._engine.routines import choosing
from thalweg._engine.routines.rejection import BLOCKS_RESERVED
from thalweg._engine.routines.routine import threads

_FLOAT64 = np.dtype(np.float64)
_MOST_ROUNDS = 1000


def _categories(origin: Origin, logits: Value, num_samples: Value, dtype: DType) -> Value:
    def choose(source: Array, logits: Array, samples: Array) -> Array:
        (rows, classes), chosen = logits.shape, arrays.empty((len(logits), int(samples)), dtype.numpy)
        sums, cycles = arrays.empty((threads(), classes), _FLOAT64), 8 * classes + 100 * chosen.shape[1]
        choosing.categories(source, logits, sums, chosen, items=rows, cycles=cycles)
        return chosen

    rows, samples = dims = p.checked_shape((logits.shape[0], p.to_sizes(num_samples)))
    if logits.shape[1] == 0:
        raise BadOperand("there must be at least one class")
    source = origin(rows * sizes.ceil_div(samples, 4) * 8 * BLOCKS_RESERVED)
    return p.host_value(choose, [source, logits, num_samples], dtype.numpy, dims)


_CATEGORIES: dict[str, Any] = {
    "T": FLOATS,
    "output_dtype": INDICES,
    "ranks": {"logits": 2, "num_samples": 0, "seed": 1},
    "work": no_work,
    "differentiable": False,
}


@raw_op("Multinomial(logits: T, num_samples: int32) -> output: output_dtype", state=new_stream, **_CATEGORIES)
def streamed_categories(
    logits: Value, num_samples: Value, *, seed: int = 0, seed2: int = 0, output_dtype: DType = int64, state: p.Storage
) -> Value:
    return _categories(from_stream(state), logits, num_samples, output_dtype)


@raw_op(
    "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> output: output_dtype",
    Tseed=INDICES,
    **_CATEGORIES,
)
def seeded_categories(logits: Value, num_samples: Value, seed: Value, *, output_dtype: DType = int64) -> Value:
    return _categories(from_seed(seed), logits, num_samples, output_dtype)


def _permutation(words: Array) -> Array:
    choosing.swap_forwards(words, order := np.arange(len(words), dtype=np.int64), len(words))
    return order


def _shuffled(origin: Origin, value: Value) -> Value:
    if value.ndim == 0 or value.size == 0:
        return value
    rows = value.shape[0]
    words = philox.words(origin(sizes.ceil_div(rows - 1, 4)), rows)
    order = p.host_value(_permutation, [words], np.int64, (rows,))
    return p.reshape(p.gather(p.reshape(value, (1, rows, math.prod(value.shape[1:]))), order), value.shape)


_SHUFFLES: dict[str, Any] = DRAWS | {"shape": like_input(0)}


@raw_op("RandomShuffle(value: T) -> output: T", state=new_stream, **_SHUFFLES)
def streamed_shuffle(value: Value, *, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _shuffled(from_stream(state), value)


@raw_op(f"StatelessShuffle(value: T, {KEY}) -> output: T", **_SHUFFLES)
def keyed_shuffle(value: Value, key: Value, counter: Value, alg: Value) -> Value:
    return _shuffled(from_key(key, counter, alg), value)


@raw_op(
    "RandomIndexShuffle(index: dtype, seed: Tseed, max_index: dtype) -> output: dtype",
    dtype=WORDS,
    Tseed=WORDS,
    work=no_work,
    differentiable=False,
)
def shuffle_index(index: Value, seed: Value, max_index: Value, *, rounds: int = 4) -> Value:
    def permute(index: Array, seed: Array, largest: Array) -> Array:
        results = arrays.empty(index.shape or largest.shape or seed.shape[:-1], index.dtype)
        operands = index.reshape(-1), seed.reshape(-1, 3), largest.reshape(-1), results.reshape(-1)
        choosing.permuted_indices(*operands, rounds=rounds, items=results.size, cycles=100 * rounds)
        return results

    if rounds % 2 or not 4 <= rounds <= _MOST_ROUNDS:
        raise BadOperand(f"rounds must be even, and from 4 to {_MOST_ROUNDS}, but is {rounds}")
    if index.ndim > 1 or max_index.ndim > 1 or seed.ndim not in (1, 2) or seed.shape[-1] != 3:
        raise BadOperand("index and max_index must have shape [] or [n], and seed [3] or [n, 3]")
    dims: sizes.Shape = ()
    for shape in filter(None, (index.shape, seed.shape[:-1], max_index.shape)):
        dims = sizes.merge(dims or shape, shape, "the numbers of indices, seeds and limits")
    return p.host_value(permute, [index, seed, max_index], index.dtype, dims)
