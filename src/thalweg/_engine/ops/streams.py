"""Where random ops get their Philox sources: from a stream of their own, a seed, a key and counter, or a variable.

Each way gives an `Origin`, so that a distribution is written once for all its raw ops.
"""

import secrets
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES, int64
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.base.settings import check_unseeded
from thalweg._engine.base.sizes import Size
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops import philox
from thalweg._engine.ops.philox import Source
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variables import storage_of
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import building
from thalweg._engine.routines.rejection import BLOCKS_RESERVED

Origin = Callable[[Size], Source]  # given how many blocks a draw could use. One that has a state moves past them

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3  # values of `alg`
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_UINT64 = np.dtype(np.uint64)

_starts: weakref.WeakKeyDictionary[p.Storage, Array] = weakref.WeakKeyDictionary()  # of the live seeded streams
_starts_lock = threading.Lock()


def new_stream(seed: int, seed2: int, **_: Any) -> p.Storage:
    """Holds a source. Two zero seeds ask for a stream that is new each time."""
    if not (seed or seed2):
        check_unseeded(BadOperand)
        return p.Storage(np.array([secrets.randbits(64), 0, secrets.randbits(64)], np.uint64), (3,))
    start = np.array([seed % 2**64, 0, seed2 % 2**64], np.uint64)
    stream = p.Storage(start, (3,))
    with _starts_lock:
        _starts[stream] = start
    return stream


def start_of(stream: p.Storage) -> Array | None:
    """The source with which a stream began, if it is seeded."""
    return _starts.get(stream)


def rewind_streams() -> None:
    """Starts each seeded op's stream again, in traced functions too."""
    with _starts_lock:
        streams = list(_starts.items())
    for stream, start in streams:
        stream.write(start)


def from_stream(stream: p.Storage) -> Origin:
    """For an op whose state is a `new_stream`."""

    def reserve(blocks: Any) -> Source:
        if building() is None:
            with stream.lock:
                stream.write(philox.skipped_at_once(source := stream.read(), blocks))
        else:
            p.write(stream, philox.skipped(source := p.read(stream), p.constant(blocks, _UINT64)))
        return source

    return reserve


def _check_algorithm(alg: Value) -> None:
    if not p.is_constant(alg):
        p.check(p.equal(alg, PHILOX) | p.equal(alg, AUTO_SELECT), "the algorithm is {}, which is not Philox", alg)
    elif (algorithm := p.to_sizes(alg)) == THREEFRY:
        raise Unsupported("the algorithm is ThreeFry, but only Philox is supported")
    elif algorithm not in (PHILOX, AUTO_SELECT):
        raise BadOperand(f"{algorithm} is not the number of an algorithm")


def from_key(key: Value, counter: Value, alg: Value) -> Origin:
    """For the second version of the stateless ops."""
    _check_algorithm(alg)
    if key.size != 1 or counter.size < 2:
        raise BadOperand(f"the key must have 1 element and the counter 2, but they have {key.size} and {counter.size}")
    return lambda blocks: p.concatenate([key, p.slice_axis(counter, 0, 0, 2)], 0)


def _scrambled(seed: Value) -> tuple[Value, Value]:
    sizes.merge(seed.shape, (2,), "the seed's shape and a pair's")
    source = p.concatenate([p.constant([_SCRAMBLING_KEY], _UINT64), p.cast(seed, _UINT64)], 0)
    mixed = philox.uniform(source, 2, _UINT64)
    return p.slice_axis(mixed, 0, 0, 1), mixed * p.constant([0, 1], _UINT64)


def from_seed(seed: Value) -> Origin:
    """For the first version of the stateless ops."""
    source = p.concatenate(_scrambled(seed), 0)
    return lambda blocks: source


def _skip(resource: Value, alg: Value, blocks: Value) -> tuple[Value, Source]:
    """Moves a generator's variable on, and gives what it held: as it is, with the key last, and as a source."""
    _check_algorithm(alg)
    storage = storage_of(resource, int64)
    with storage.lock:
        state = p.read(storage)
        if state.ndim != 1 or state.size < 3:
            raise BadOperand(f"the state must be a vector of at least 3 elements, but has shape {list(state.shape)}")
        source = _as_source(state)
        p.write(storage, _with_source(state, philox.skipped(source, blocks)))
    return p.slice_axis(state, 0, 0, 3), source


_KEY_FIRST = np.array([2, 0, 1])


@p.on_numpy(lambda state: state.take(_KEY_FIRST).view(_UINT64))
def _as_source(state: Value) -> Source:
    return p.bitcast(p.concatenate([p.slice_axis(state, 0, 2, 1), p.slice_axis(state, 0, 0, 2)], 0), _UINT64)


def _with_source_at_once(state: Array, source: Array) -> Array:
    state = state.copy()
    state[:2] = source[1:]
    return state


@p.on_numpy(_with_source_at_once)
def _with_source(state: Value, source: Source) -> Value:
    counter = p.bitcast(p.slice_axis(source, 0, 1, 2), state.dtype)
    return p.concatenate([counter, p.slice_axis(state, 0, 2, state.size - 2)], 0)


def from_variable(resource: Value, algorithm: Value) -> Origin:
    """For the ops of `tf.random.Generator`."""
    return lambda blocks: _skip(resource, algorithm, p.constant(blocks, _UINT64))[1]


_SKIPS: dict[str, Any] = {"ranks": {"alg": 0, "algorithm": 0, "delta": 0}, "work": no_work, "differentiable": False}


@raw_op("RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> value: int64", **_SKIPS)
def read_and_skip(resource: Value, alg: Value, delta: Value) -> Value:
    return _skip(resource, alg, delta * BLOCKS_RESERVED)[0]


@raw_op("RngSkip(resource: resource, algorithm: int64, delta: int64) ->", **_SKIPS)
def skip(resource: Value, algorithm: Value, delta: Value) -> None:
    _skip(resource, algorithm, p.cast(delta, _UINT64) * BLOCKS_RESERVED)


_KEYS: dict[str, Any] = {"Tseed": INDICES, "ranks": {"seed": 1}}


@raw_op("StatelessRandomGetKeyCounter(seed: Tseed) -> key: uint64, counter: uint64", **_KEYS)
def get_key_counter(seed: Value) -> tuple[Value, Value]:
    return _scrambled(seed)


@raw_op("StatelessRandomGetAlg() -> alg: int32")
def get_algorithm() -> Value:
    return p.constant(PHILOX, np.int32)


@raw_op("StatelessRandomGetKeyCounterAlg(seed: Tseed) -> key: uint64, counter: uint64, alg: int32", **_KEYS)
def get_key_counter_algorithm(seed: Value) -> tuple[Value, Value, Value]:
    return *_scrambled(seed), get_algorithm.meaning()
