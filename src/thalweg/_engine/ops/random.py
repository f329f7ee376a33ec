"""Random numbers. A stateful op is a stateless one, given a counter that it keeps and advances."""

import math
import secrets
import threading
import weakref
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, DType, as_dtype, float32, uint32, uint64
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.sizes import Shape
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.ops import philox
from thalweg._engine.ops.rules import given_by_input, no_work
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building

PHILOX, AUTO_SELECT = 1, 3  # values of `alg`
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_WORK_PER_NUMBER = 16  # in elementwise operations

_starts: weakref.WeakKeyDictionary[p.Storage, Array] = weakref.WeakKeyDictionary()  # of the live seeded streams
_starts_lock = threading.Lock()


def _elements(vector: Value, count: int) -> list[Value]:
    return [p.reshape(p.slice_axis(vector, 0, i, 1), ()) for i in range(count)]


def _requested(shape: Value) -> Shape:
    return p.checked_shape(p.to_sizes(shape))


def _source(key: Value, counter: Value, alg: Value) -> philox.Source:
    algorithm = p.to_sizes(alg)
    if algorithm is not sizes.UNKNOWN and algorithm not in (PHILOX, AUTO_SELECT):
        raise Unsupported(f"alg is {algorithm}, but the only algorithm is Philox ({PHILOX}, or {AUTO_SELECT})")
    if key.size != 1 or counter.size < 2:
        raise BadOperand(f"the key must have 1 element and the counter 2, but they have {key.size} and {counter.size}")
    return _elements(key, 1) + _elements(counter, 2)


@raw_op("StatelessRandomGetKeyCounter(seed: Tseed) -> key: uint64, counter: uint64", Tseed=INDICES, ranks={"seed": 1})
def get_key_counter(seed: Value) -> tuple[Value, Value]:
    sizes.merge(seed.shape, (2,), "the seed's shape and a pair's")
    a, b, c, d = philox.block([p.constant(_SCRAMBLING_KEY, np.uint64), *_elements(p.cast(seed, np.uint64), 2)])
    return p.reshape(philox.joined(a, b), (1,)), p.stack([p.constant(0, np.uint64), philox.joined(c, d)], 0)


_DRAWS: dict[str, Any] = {
    "ranks": {"shape": 1, "key": 1, "counter": 1, "alg": 0, "minval": 0, "maxval": 0},
    "shape": given_by_input(0),
    "differentiable": False,
}
_STATELESS: dict[str, Any] = _DRAWS | {
    "Tshape": INDICES,
    "work": lambda shape, *_, **attrs: math.prod(shape.ravel().tolist()) * _WORK_PER_NUMBER,
}
_STATELESS_INPUTS = "shape: Tshape, key: uint64, counter: uint64, alg: int32"


@raw_op(f"StatelessRandomUniformV2({_STATELESS_INPUTS}) -> output: dtype", dtype=FLOATS, **_STATELESS)
def stateless_uniform(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = float32) -> Value:
    dims = _requested(shape)
    return p.reshape(philox.uniform(_source(key, counter, alg), math.prod(dims), dtype.numpy), dims)


@raw_op(f"StatelessRandomNormalV2({_STATELESS_INPUTS}) -> output: dtype", dtype=FLOATS, **_STATELESS)
def stateless_normal(shape: Value, key: Value, counter: Value, alg: Value, *, dtype: DType = float32) -> Value:
    dims = _requested(shape)
    return p.reshape(philox.normal(_source(key, counter, alg), math.prod(dims), dtype.numpy), dims)


@raw_op(
    f"StatelessRandomUniformIntV2({_STATELESS_INPUTS}, minval: dtype, maxval: dtype) -> output: dtype",
    dtype=INDICES | {uint32, uint64},
    **_STATELESS,
)
def stateless_integers(shape: Value, key: Value, counter: Value, alg: Value, minval: Value, maxval: Value) -> Value:
    dims = _requested(shape)
    if math.prod(dims) == 0:
        return p.full(dims, 0, minval.dtype)
    p.check(minval < maxval, "minval must be less than maxval, but they are {} and {}", minval, maxval)
    return p.reshape(philox.integers(_source(key, counter, alg), math.prod(dims), minval, maxval), dims)


def new_stream(seed: int, seed2: int, **_: Any) -> p.Storage:
    """Holds [key, low half of the counter, high half]. Two zero seeds ask for a stream that is new each time."""
    if not (seed or seed2):
        return p.Storage(np.array([secrets.randbits(64), 0, secrets.randbits(64)], np.uint64), (3,))
    start = np.array([seed % 2**64, 0, seed2 % 2**64], np.uint64)
    stream = p.Storage(start, (3,))
    with _starts_lock:
        _starts[stream] = start
    return stream


def rewind_streams() -> None:
    """Starts each seeded op's stream again, in traced functions too."""
    with _starts_lock:
        streams = list(_starts.items())
    for stream, start in streams:
        stream.write(start)


def _reserve(stream: p.Storage, dims: Shape) -> Value:
    """The stream's state, which it then moves past all that a draw of this shape could use."""
    # TensorFlow skips a block for each word that it reserves.
    blocks = p.cast(p.constant(math.prod(dims), np.int64), np.uint64) * philox.WORDS_RESERVED
    with stream.lock:
        state = p.read(stream)
        p.write(stream, p.stack(philox.advanced(_elements(state, 3), blocks), 0))
    return state


def _draw(stateless: RawOp, stream: p.Storage, shape: Value, *bounds: Value, **attrs: Any) -> Value:
    state = _reserve(stream, _requested(shape))
    inputs = shape, p.slice_axis(state, 0, 0, 1), p.slice_axis(state, 0, 1, 2), p.constant(PHILOX, np.int32), *bounds
    if building() is not None:
        return stateless.meaning(*inputs, **attrs)
    # Eagerly the seeds change from call to call. Going through the stateless op lets them all share its compiled code.
    return stateless(*[EagerTensor(x, as_dtype(x.dtype)) for x in inputs], **attrs)._array


_STATEFUL: dict[str, Any] = _DRAWS | {"T": INDICES, "work": no_work, "state": new_stream}


@raw_op("RandomUniform(shape: T) -> output: dtype", dtype=FLOATS, **_STATEFUL)
def uniform(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _draw(stateless_uniform, state, shape, dtype=dtype)


@raw_op("RandomStandardNormal(shape: T) -> output: dtype", dtype=FLOATS, **_STATEFUL)
def normal(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _draw(stateless_normal, state, shape, dtype=dtype)


@raw_op("RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> output: Tout", Tout=INDICES, **_STATEFUL)
def integers(shape: Value, minval: Value, maxval: Value, *, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _draw(stateless_integers, state, shape, minval, maxval)


@raw_op("TruncatedNormal(shape: T) -> output: dtype", dtype=FLOATS, **_STATEFUL)
def truncated_normal(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    def draw(source: Array, dims: Array) -> list[Array]:
        return [philox.truncated_normal(list(source), int(dims.prod()), dtype.numpy).reshape(dims)]

    dims = _requested(shape)
    return p.host_call(draw, [_reserve(state, dims), shape], [(dtype.numpy, dims)])[0]
