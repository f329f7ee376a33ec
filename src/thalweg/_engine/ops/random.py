"""Uniform, normal and truncated normal numbers. Each has a raw op for each origin in `streams.py`."""

import math
import os
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, DType, float32, int64, uint32, uint64
from thalweg._engine.base.sizes import Shape
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox
from thalweg._engine.ops.rules import given_by_input, no_work
from thalweg._engine.ops.streams import PHILOX, Origin, from_key, from_seed, from_stream, from_variable, new_stream
from thalweg._engine.primitives import Value
from thalweg._engine.routines.philox import per_block
from thalweg._engine.routines.rejection import BLOCKS_RESERVED, truncated_normals

WORDS = INDICES | {uint32, uint64}
# Eager draws of any size are routines, and so don't need the compiler.
DRAWS: dict[str, Any] = {
    "ranks": {"shape": 1, "seed": 1, "key": 1, "counter": 1, "alg": 0, "algorithm": 0, "minval": 0, "maxval": 0},
    "shape": given_by_input(0),
    "work": no_work,
    "differentiable": False,
}
KEY = "key: uint64, counter: uint64, alg: int32"


def requested(shape: Value) -> Shape:
    """The sizes in an op's `shape` input."""
    return p.checked_shape(p.to_sizes(shape))


def _uniform(origin: Origin, shape: Value, dtype: DType) -> Value:
    count = math.prod(dims := requested(shape))
    return p.reshape(philox.uniform(origin(count * BLOCKS_RESERVED), count, dtype.numpy), dims)


def _normal(origin: Origin, shape: Value, dtype: DType) -> Value:
    count = math.prod(dims := requested(shape))
    return p.reshape(philox.normal(origin(count * BLOCKS_RESERVED), count=count, dtype=dtype.numpy), dims)


def _integers(origin: Origin, shape: Value, minval: Value, maxval: Value) -> Value:
    count = math.prod(dims := requested(shape))
    if count == 0:
        return p.full(dims, 0, minval.dtype)
    p.check(minval < maxval, "minval must be less than maxval, but they are {} and {}", minval, maxval)
    return p.reshape(philox.integers(origin(count * BLOCKS_RESERVED), count, minval, maxval), dims)


def _truncated(origin: Origin, shape: Value, dtype: DType) -> Value:
    def draw(source: Array, shape: Array) -> Array:
        count, width = math.prod(dims := shape.tolist()), per_block(dtype.numpy)
        rows = arrays.empty((-(-count // width), width), dtype.numpy)
        truncated_normals(source, rows, items=len(rows), cycles=200)
        return rows.ravel()[:count].reshape(dims)

    dims = requested(shape)
    return p.host_value(draw, [origin(math.prod(dims) * BLOCKS_RESERVED), shape], dtype.numpy, dims)


_STREAMED: dict[str, Any] = DRAWS | {"T": INDICES, "state": new_stream}


@raw_op("RandomUniform(shape: T) -> output: dtype", dtype=FLOATS, **_STREAMED)
def streamed_uniform(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _uniform(from_stream(state), shape, dtype)


@raw_op("RandomStandardNormal(shape: T) -> output: dtype", dtype=FLOATS, **_STREAMED)
def streamed_normal(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _normal(from_stream(state), shape, dtype)


@raw_op("TruncatedNormal(shape: T) -> output: dtype", dtype=FLOATS, **_STREAMED)
def streamed_truncated(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _truncated(from_stream(state), shape, dtype)


@raw_op("RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> output: Tout", Tout=INDICES, **_STREAMED)
def streamed_integers(
    shape: Value, minval: Value, maxval: Value, *, seed: int = 0, seed2: int = 0, state: p.Storage
) -> Value:
    return _integers(from_stream(state), shape, minval, maxval)


_SEEDED: dict[str, Any] = DRAWS | {"T": INDICES, "Tseed": INDICES}


@raw_op("StatelessRandomUniform(shape: T, seed: Tseed) -> output: dtype", dtype=FLOATS, **_SEEDED)
def seeded_uniform(shape: Value, seed: Value, *, dtype: DType = float32) -> Value:
    return _uniform(from_seed(seed), shape, dtype)


@raw_op("StatelessRandomNormal(shape: T, seed: Tseed) -> output: dtype", dtype=FLOATS, **_SEEDED)
def seeded_normal(shape: Value, seed: Value, *, dtype: DType = float32) -> Value:
    return _normal(from_seed(seed), shape, dtype)


@raw_op("StatelessTruncatedNormal(shape: T, seed: Tseed) -> output: dtype", dtype=FLOATS, **_SEEDED)
def seeded_truncated(shape: Value, seed: Value, *, dtype: DType = float32) -> Value:
    return _truncated(from_seed(seed), shape, dtype)


@raw_op(
    "StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype) -> output: dtype",
    dtype=INDICES,
    **_SEEDED,
)
def seeded_integers(shape: Value, seed: Value, minval: Value, maxval: Value) -> Value:
    return _integers(from_seed(seed), shape, minval, maxval)


@raw_op(
    "StatelessRandomUniformFullInt(shape: T, seed: Tseed) -> output: dtype",
    dtype=WORDS,
    T=INDICES,
    Tseed=WORDS,
    **DRAWS,
)
def seeded_bits(shape: Value, seed: Value, *, dtype: DType = uint64) -> Value:
    return _uniform(from_seed(seed), shape, dtype)


_KEYED: dict[str, Any] = DRAWS | {"Tshape": INDICES}


@raw_op(f"StatelessRandomUniformV2(shape: Tshape, {KEY}) -> output: dtype", dtype=FLOATS, **_KEYED)
def keyed_uniform(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = float32) -> Value:
    return _uniform(from_key(key, counter, alg), shape, dtype)


@raw_op(f"StatelessRandomNormalV2(shape: Tshape, {KEY}) -> output: dtype", dtype=FLOATS, **_KEYED)
def keyed_normal(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = float32) -> Value:
    return _normal(from_key(key, counter, alg), shape, dtype)


@raw_op(f"StatelessTruncatedNormalV2(shape: Tshape, {KEY}) -> output: dtype", dtype=FLOATS, **_KEYED)
def keyed_truncated(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = float32) -> Value:
    return _truncated(from_key(key, counter, alg), shape, dtype)


@raw_op(
    f"StatelessRandomUniformIntV2(shape: Tshape, {KEY}, minval: dtype, maxval: dtype) -> output: dtype",
    dtype=WORDS,
    **_KEYED,
)
def keyed_integers(shape: Value, key: Value, counter: Value, alg: Value, minval: Value, maxval: Value) -> Value:
    return _integers(from_key(key, counter, alg), shape, minval, maxval)


@raw_op(f"StatelessRandomUniformFullIntV2(shape: Tshape, {KEY}) -> output: dtype", dtype=WORDS, **_KEYED)
def keyed_bits(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = uint64) -> Value:
    return _uniform(from_key(key, counter, alg), shape, dtype)


_GENERATED: dict[str, Any] = DRAWS | {"shape_dtype": INDICES, "shape": given_by_input(2)}
_GENERATOR = "resource: resource, algorithm: int64, shape: shape_dtype"


@raw_op(f"StatefulUniform({_GENERATOR}) -> output: dtype", dtype=FLOATS, **_GENERATED)
def generated_uniform(resource: Value, algorithm: Value, shape: Value, *, dtype: DType = float32) -> Value:
    return _uniform(from_variable(resource, algorithm), shape, dtype)


@raw_op(f"StatefulStandardNormalV2({_GENERATOR}) -> output: dtype", dtype=FLOATS, **_GENERATED)
def generated_normal(resource: Value, algorithm: Value, shape: Value, *, dtype: DType = float32) -> Value:
    return _normal(from_variable(resource, algorithm), shape, dtype)


@raw_op(f"StatefulTruncatedNormal({_GENERATOR}) -> output: dtype", dtype=FLOATS, **_GENERATED)
def generated_truncated(resource: Value, algorithm: Value, shape: Value, *, dtype: DType = float32) -> Value:
    return _truncated(from_variable(resource, algorithm), shape, dtype)


@raw_op(f"StatefulUniformInt({_GENERATOR}, minval: dtype, maxval: dtype) -> output: dtype", dtype=INDICES, **_GENERATED)
def generated_integers(resource: Value, algorithm: Value, shape: Value, minval: Value, maxval: Value) -> Value:
    return _integers(from_variable(resource, algorithm), shape, minval, maxval)


@raw_op(f"StatefulUniformFullInt({_GENERATOR}) -> output: dtype", dtype=WORDS, **_GENERATED)
def generated_bits(resource: Value, algorithm: Value, shape: Value, *, dtype: DType = uint64) -> Value:
    return _uniform(from_variable(resource, algorithm), shape, dtype)


@raw_op(
    "StatefulStandardNormal(resource: resource, shape: shape_dtype) -> output: dtype",
    dtype=FLOATS,
    **dict[str, Any](_GENERATED, shape=given_by_input(1)),
)
def generated_normal_v1(resource: Value, shape: Value, *, dtype: DType = float32) -> Value:
    return _normal(from_variable(resource, p.constant(PHILOX, np.int64)), shape, dtype)


@raw_op(
    "NonDeterministicInts(shape: shape_dtype) -> output: dtype", dtype=WORDS, shape_dtype=INDICES, effects=True, **DRAWS
)
def entropy(shape: Value, *, dtype: DType = int64) -> Value:
    def draw(dims: Array) -> Array:
        return np.frombuffer(os.urandom(math.prod(dims.tolist()) * dtype.numpy.itemsize), dtype.numpy).reshape(dims)

    return p.host_value(draw, [shape], dtype.numpy, requested(shape))
