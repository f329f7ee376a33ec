"""Generators: random streams whose state is a variable."""

import threading
from typing import Any, Self

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.settings import check_unseeded
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.trackable import AutoTrackable
from thalweg._engine.core.variable import Variable
from thalweg._engine.ops.streams import AUTO_SELECT, PHILOX, THREEFRY
from thalweg.random._algorithms import number_of
from thalweg.random._scaling import Draw, around, between
from thalweg.random._stateless import keyed_drawing, trials

_OPS = {
    "uniform": "StatefulUniform",
    "normal": "StatefulStandardNormalV2",
    "truncated": "StatefulTruncatedNormal",
    "integers": "StatefulUniformInt",
    "bits": "StatefulUniformFullInt",
}


def _state_size(alg: Any) -> int:
    return 2 if number_of(alg) == THREEFRY else 3


def _words(value: Any, shape: list[int] | None = None) -> Tensor:
    """As int64, in which Python integers from 2**63 on are negative."""

    def wrapped(x: Any) -> Any:
        return np.int64((x + 2**63) % 2**64 - 2**63) if isinstance(x, int) else x

    words = raw.Cast(convert_to_tensor(nest.map_structure(wrapped, value)), DstT=dtypes.int64)
    words.shape.assert_is_compatible_with(shape)
    return words


def _state_of(key: Any, counter: Any, alg: Any) -> Tensor:
    return raw.ConcatV2([_words(counter, [_state_size(alg) - 1]), _words(key, [])[None]], 0)


def create_rng_state(seed: Any, alg: Any) -> Tensor:
    """A generator's state, from one integer of any size, or from a vector, which is cut short or led by zeros."""
    size = _state_size(alg)
    if isinstance(seed, int):
        return _words([seed >> 64 * i for i in range(size)])
    padded = raw.Pad(raw.Reshape(_words(seed), [-1])[:size], [[size, 0]])
    return raw.Reshape(padded[-size:], [size])


class Generator(AutoTrackable):
    """A stream of random numbers that is independent of `set_seed`. Its state is a counter followed by a key."""

    def __init__(self, copy_from: "Generator | None" = None, state: Any = None, alg: Any = None) -> None:
        """Copies another generator, or takes a state and its algorithm. A state that is a variable is shared."""
        if (state is None, alg is None) != (copy_from is not None,) * 2:
            raise ValueError("A Generator takes either copy_from, or both state and alg.")
        if copy_from is not None:
            state, alg = copy_from.state.read_value(), copy_from.algorithm
        self._alg = number_of(alg)
        if not isinstance(state, Variable):
            state = Variable(_words(state), trainable=False, name="StateVar")
        state.shape.assert_is_compatible_with([_state_size(alg)])
        self._state_var = state  # checkpoints store it under this name

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> Self:
        """A generator that starts in this state."""
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Self:
        """A generator whose state is `create_rng_state(seed, alg)`. The default algorithm is Philox."""
        alg = PHILOX if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Self:
        """A generator whose state comes from the operating system's entropy."""
        check_unseeded()
        return cls.from_seed(raw.NonDeterministicInts([3]), alg)

    @classmethod
    def from_key_counter(cls, key: Any, counter: Any, alg: Any) -> Self:
        """A generator with a scalar key, and a vector for its counter."""
        return cls(state=_state_of(key, counter, alg), alg=alg)

    @property
    def state(self) -> Variable:
        """The variable that each draw advances."""
        return self._state_var

    @property
    def algorithm(self) -> int:
        """The value of its `Algorithm`."""
        return self._alg

    @property
    def key(self) -> Tensor:
        """The part of the state that picks the stream, and that draws don't change."""
        return self._state_var[-1]

    def reset(self, state: Any) -> None:
        """Sets the state."""
        self._state_var.assign(_words(state, [_state_size(self._alg)]))

    def reset_from_seed(self, seed: Any) -> None:
        """Sets the state as `from_seed` would."""
        self.reset(create_rng_state(seed, self._alg))

    def reset_from_key_counter(self, key: Any, counter: Any) -> None:
        """Sets the state as `from_key_counter` would."""
        self.reset(_state_of(key, counter, self._alg))

    def _operands(self) -> tuple[Tensor, int]:
        self._state_var.note_use()
        return self._state_var.handle, PHILOX if self._alg == AUTO_SELECT else self._alg

    def skip(self, delta: Any) -> Tensor:
        """Moves on as a draw of `delta` numbers would, and returns the state from before."""

        def skipped() -> Tensor:
            return raw.RngReadAndSkip(*self._operands(), raw.Cast(delta, DstT=dtypes.uint64))

        strategy = getattr(self._state_var, "_distribute_strategy", None)
        if strategy is None or context.replica or self._replica():
            return skipped()
        with strategy.scope():
            return strategy.extended.update(self._state_var, lambda _: skipped(), group=False)[0]

    def _replica(self) -> Any:
        return tf.distribute.get_replica_context() if tf.distribute.has_strategy() else None

    def _distributed_drawing(self, shape: Any, name: str | None) -> Draw:
        """The copies of the state move together, so each replica hashes the key with its number."""
        alg, size = self._operands()[1], _state_size(self._alg)
        state = raw.Bitcast(self.skip(tf.reduce_prod(tf.cast(shape, dtypes.int64))), type=dtypes.uint64)
        counter, key = state[: size - 1], state[size - 1 : size]
        if (replica := self._replica()) is not None:
            number = tf.cast([replica.replica_id_in_sync_group, 0], dtypes.uint64)
            key = raw.StatelessRandomUniformFullIntV2([1], key, number, alg, dtype=dtypes.uint64)
        return keyed_drawing(shape, (key, counter, alg), name)

    def _drawing(self, shape: Any, name: str | None) -> Draw:
        if hasattr(self._state_var, "_distribute_strategy"):
            return self._distributed_drawing(shape, name)
        operands = *self._operands(), shape
        return lambda kind, *bounds, **attrs: getattr(raw, _OPS[kind])(*operands, *bounds, name=name, **attrs)

    def normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        """Like `tf.random.normal`."""
        return around(self._drawing(shape, name), "normal", mean, stddev, dtype)

    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        """Like `tf.random.truncated_normal`."""
        return around(self._drawing(shape, name), "truncated", mean, stddev, dtype)

    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        """Like `tf.random.stateless_uniform`."""
        return between(self._drawing(shape, name), minval, maxval, dtype)

    def uniform_full_int(self, shape: Any, dtype: Any = dtypes.uint64, name: str | None = None) -> Tensor:
        """Integers with every bit random."""
        return self._drawing(shape, name)("bits", dtype=dtype)

    def binomial(
        self, shape: Any, counts: Any, probs: Any, dtype: Any = dtypes.int32, name: str | None = None
    ) -> Tensor:
        """Like `tf.random.stateless_binomial`."""
        return raw.StatefulRandomBinomial(*self._operands(), shape, *trials(counts, probs), dtype=dtype, name=name)

    def make_seeds(self, count: Any = 1) -> Tensor:
        """A matrix whose `count` columns are seeds for the stateless functions."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return raw.Pack([keys, raw.ZerosLike(keys)])

    def split(self, count: int = 1) -> list["Generator"]:
        """New generators, which are independent of each other and of this one."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return [Generator.from_seed(keys[i : i + 1], self._alg) for i in range(count)]


_global: Generator | None = None
_global_lock = threading.Lock()


def get_global_generator() -> Generator:
    """The process's shared generator. Unless one was set, it starts from the operating system's entropy."""
    global _global
    with _global_lock, init_scope():
        _global = _global or Generator.from_non_deterministic_state()
        return _global


def set_global_generator(generator: Generator) -> None:
    """Replaces the shared generator. Traced functions keep the old one, so resetting that is usually better."""
    global _global
    _global = generator
