"""Sampling candidate classes, for losses over more classes than can all be scored.

Random words become classes as they do in TensorFlow, so that seeded streams match.
"""

import abc
import math
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import files
from thalweg._engine.ops import philox
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.streams import new_stream
from thalweg._engine.primitives import Value
from thalweg._engine.routines.alias_table import pair_up

_BLOCKS_RESERVED = 512  # for each candidate
_FEW_PAIRS = 4096  # up to here, comparing every pair is quicker than `np.isin`
_NEVER = np.array(np.finfo(np.float32).min)  # the logit of a class that can't be chosen
_MOST_TRIES = 2**24  # beyond those that distinct candidates need at the least
_DTYPES: list[np.dtype[Any]] = [np.dtype(np.int64), np.dtype(np.float32), np.dtype(np.float32)]


def _unbiased(bits: Array, count: int) -> Array:
    """Which of these unsigned numbers to keep, so that their remainders by `count` are equally likely."""
    return bits >= (int(np.iinfo(bits.dtype).max) % count + 1 if count & (count - 1) else 0)


class _Sampler(abc.ABC):
    """A distribution over the classes below `count`, of which `possible` can be drawn, and a random stream."""

    def __init__(self, range_max: int, **attrs: Any) -> None:
        if range_max < 1:
            raise BadOperand(f"range_max must be positive, but is {range_max}")
        self.count = self.possible = range_max
        self.stream = new_stream(**attrs)

    @abc.abstractmethod
    def draw(self, source: philox.Source, tries: int) -> Array:
        """The classes from about that many tries. More tries only add to the end."""

    @abc.abstractmethod
    def chance(self, classes: Array) -> Any:
        """The probability that one try gives each of these."""

    def learn(self, classes: Array) -> None:  # noqa: B027
        """Sees the true classes, after a sample."""

    def _choose(self, source: philox.Source, wanted: int, unique: bool) -> tuple[Array, int]:
        """The candidates, and how many tries they took."""
        tries = 2 * wanted
        while tries < 8 * wanted + 4 * _MOST_TRIES:
            drawn = self.draw(source, tries)
            places = (np.sort(np.unique(drawn, return_index=True)[1]) if unique else np.arange(len(drawn)))[:wanted]
            if len(places) == wanted:
                return drawn[places], places[-1] + 1
            tries *= 4
        raise BadOperand(f"{len(drawn)} tries gave only {len(places)} distinct classes, not {wanted}")

    def sample(self, true_classes: Array, wanted: int, unique: bool) -> list[Array]:
        """Candidates, and how many times each true class and each candidate is expected among them."""
        with self.stream.lock:
            source = list(self.stream.read())
            self.stream.write(np.array(philox.advanced(source, np.uint64(wanted * _BLOCKS_RESERVED))))
            candidates, tries = self._choose(source, wanted, unique)
            chances = [np.broadcast_to(self.chance(x), x.shape) for x in (true_classes, candidates)]
            self.learn(true_classes)
        expected = [x * wanted if tries == wanted else -np.expm1(tries * np.log1p(-x)) for x in chances]
        return [x.astype(dtype) for x, dtype in zip([candidates, *expected], _DTYPES)]


class _Uniform(_Sampler):
    def draw(self, source: philox.Source, tries: int) -> Array:
        bits = philox.words(source, 2 * tries).view(np.uint64)
        return bits[_unbiased(bits, self.count)] % self.count

    def chance(self, classes: Array) -> Any:
        return 1 / self.count


class _LogUniform(_Sampler):
    def draw(self, source: philox.Source, tries: int) -> Array:
        logarithms = philox.uniform(source, tries, np.dtype(np.float64)) * math.log1p(self.count)
        return (np.exp(logarithms).astype(np.int64) - 1) % self.count

    def chance(self, classes: Array) -> Any:
        return np.log1p(1 / (classes + 1)) / math.log1p(self.count)


class _Learned(_Sampler):
    """In proportion to one more than the times that each class has been true."""

    def __init__(self, **attrs: Any) -> None:
        super().__init__(**attrs)
        self._seen = np.empty(0, np.int64)  # the classes that have been true, in order
        self._sightings = np.zeros(1, np.int64)  # of all those before each of them, and of all

    @property
    def _total(self) -> int:
        return self.count + int(self._sightings[-1])

    def draw(self, source: philox.Source, tries: int) -> Array:
        bits = philox.words(source, tries) if self._total < 2**31 else philox.words(source, 2 * tries).view(np.uint64)
        tickets = (bits[_unbiased(bits, self._total)] % self._total).astype(np.int64)
        # Each class has a run of tickets. Between those that have been seen, runs have length 1.
        passed = np.searchsorted(self._seen + self._sightings[1:], tickets)
        return np.minimum(tickets - self._sightings[passed], np.append(self._seen, self.count)[passed])

    def chance(self, classes: Array) -> Any:
        before, through = (self._sightings[np.searchsorted(self._seen, x)] for x in (classes, classes + 1))
        return (1 + through - before) / self._total

    def learn(self, classes: Array) -> None:
        new = np.setdiff1d(classes, self._seen)
        places = np.searchsorted(self._seen, new)
        self._seen, times = np.insert(self._seen, places, new), np.insert(np.diff(self._sightings), places, 0)
        np.add.at(times, np.searchsorted(self._seen, classes), 1)
        self._sightings = np.append(0, times.cumsum())


def _read_weights(path: str) -> list[float]:
    try:
        return [float(line.rpartition(b",")[2]) for line in files.read(path).splitlines() if line]
    except ValueError as problem:
        raise BadOperand(f"can't read a weight from the end of each line of {path!r}: {problem}") from None


class _Fixed(_Sampler):
    """In proportion to given weights."""

    def __init__(
        self, vocab_file: str, unigrams: Any, distortion: float, num_reserved_ids: int, num_shards: int, shard: int,
        **attrs: Any,
    ) -> None:  # fmt: skip
        super().__init__(**attrs)
        if bool(vocab_file) == bool(unigrams):
            raise BadOperand("exactly one of vocab_file and unigrams must be given")
        if not 0 <= shard < num_shards or num_reserved_ids < 0:
            raise BadOperand(f"there can't be a shard {shard} of {num_shards}, with {num_reserved_ids} reserved ids")
        with np.errstate(all="ignore"):
            given = np.array(unigrams or _read_weights(vocab_file), np.float32) ** np.float32(distortion)
        # As in TensorFlow, each shard counts the given weights from the number of reserved ids that it holds.
        reserved = len(range(shard, num_reserved_ids, num_shards))
        given = given[(shard - reserved) % num_shards :: num_shards]
        if reserved + len(given) != self.count:
            raise BadOperand(f"range_max is {self.count}, but there are {reserved + len(given)} weights")
        if self.count >= 2**31:
            raise BadOperand(f"range_max must fit int32, but is {self.count}")
        weights = np.append(np.zeros(reserved), given)
        if not (0 < weights.sum() < math.inf and weights.min() >= 0):
            raise BadOperand("the weights must be finite and not negative, and one must be positive")
        self.possible, self._chances = int(np.count_nonzero(weights)), weights / weights.sum()
        self._shares, self._aliases = weights * self.count / weights.sum(), np.arange(self.count)
        pair_up(self._shares, np.empty((2, self.count), np.int64), np.zeros(2, np.int64), self._aliases)

    def draw(self, source: philox.Source, tries: int) -> Array:
        pairs = philox.words(source, 2 * tries).reshape(tries, 2)
        coins, picks = pairs[_unbiased(pairs[:, 1], self.count)].T
        picks = picks % self.count
        return np.where(coins % 2**23 / 2**23 < self._shares[picks], picks, self._aliases[picks])

    def chance(self, classes: Array) -> Any:
        return self._chances[classes]


def _checked_rows(true_classes: Value, num_true: int, num_sampled: int = 1) -> sizes.Shape:
    if num_true < 1 or num_sampled < 1:
        raise BadOperand(f"the numbers of true and of sampled classes must be positive, not {num_true}, {num_sampled}")
    return sizes.merge(
        true_classes.shape, (true_classes.shape[0], num_true), "true_classes' shape and [batch, num_true]"
    )


def _sample(sampler: _Sampler, true_classes: Value, num_true: int, num_sampled: int, unique: bool) -> list[Value]:
    shapes = (num_sampled,), _checked_rows(true_classes, num_true, num_sampled), (num_sampled,)
    if unique and num_sampled > sampler.possible:
        raise BadOperand(f"{num_sampled} distinct candidates can't be drawn from {sampler.possible} classes")
    p.check_indices(true_classes, sampler.count, "the true class")
    return p.host_call(lambda x: sampler.sample(x, num_sampled, unique), [true_classes], list(zip(_DTYPES, shapes)))


def _sampler_op(kind: str, **options: Any) -> Any:
    outputs = "sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
    text = f"{kind}CandidateSampler(true_classes: int64) -> {outputs}"
    return raw_op(text, ranks={"true_classes": 2}, work=no_work, differentiable=False, **options)


def _over_range(
    true_classes: Value, *, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: int = 0,
    seed2: int = 0, state: _Sampler,
) -> list[Value]:  # fmt: skip
    return _sample(state, true_classes, num_true, num_sampled, unique)


_sampler_op("Uniform", state=_Uniform)(_over_range)
_sampler_op("LogUniform", state=_LogUniform)(_over_range)
_sampler_op("LearnedUnigram", state=_Learned)(_over_range)
_sampler_op("ThreadUnsafeUnigram", state=_Learned)(_over_range)


@_sampler_op("FixedUnigram", state=_Fixed)
def fixed_unigram(
    true_classes: Value, *, num_true: int, num_sampled: int, unique: bool, range_max: int, vocab_file: str = "",
    distortion: float = 1.0, num_reserved_ids: int = 0, num_shards: int = 1, shard: int = 0,
    unigrams: tuple[float, ...] = (), seed: int = 0, seed2: int = 0, state: _Sampler,
) -> list[Value]:  # fmt: skip
    return _sample(state, true_classes, num_true, num_sampled, unique)


@_sampler_op("All", hints={"seed": 0, "seed2": 0})
def every_class(true_classes: Value, *, num_true: int, num_sampled: int, unique: bool) -> tuple[Value, ...]:
    shape = _checked_rows(true_classes, num_true, num_sampled)
    p.check_indices(true_classes, num_sampled, "the true class")
    return p.iota(num_sampled, np.int64), p.full(shape, 1, np.float32), p.full((num_sampled,), 1, np.float32)


@raw_op(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64) -> "
    "indices: int32, ids: int64, weights: float32",
    ranks={"true_classes": 2, "sampled_candidates": 1},
    hints={"seed": 0, "seed2": 0},
    shape=lambda *_, **attrs: [[None]] * 3,
    work=no_work,
    differentiable=False,
)
def accidental_hits(true_classes: Value, candidates: Value, *, num_true: int) -> tuple[Value, ...]:
    _checked_rows(true_classes, num_true)
    p.require_eager()
    order, flat = candidates.argsort(kind="stable"), true_classes.ravel()
    few = flat.size * candidates.size <= _FEW_PAIRS
    hits = (np.logical_or.reduce(flat[:, None] == candidates, 1) if few else np.isin(flat, candidates)).nonzero()[0]
    places = order[candidates[order].searchsorted(flat[hits], "right") - 1]  # of a repeated candidate, the last
    return hits // num_true, places, _NEVER.repeat(len(hits))
