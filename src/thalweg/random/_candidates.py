"""Candidate samplers.

Each takes true classes of shape [batch, num_true], and gives `num_sampled` classes, with how many times each true class
and each of those is expected in such a sample. With `unique`, classes are drawn until that many are distinct.
"""

from typing import Any

import numpy as np

from thalweg._engine.core import raw
from thalweg.random._seeds import op_seeds


def _sample(
    op: Any,
    classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None,
    name: str | None,
    **attrs: Any,
) -> Any:
    return op(classes, num_true=num_true, num_sampled=num_sampled, unique=unique, name=name, **attrs, **op_seeds(seed))


def uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Samples the classes below `range_max` with equal chances."""
    return _sample(
        raw.UniformCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name, range_max=range_max
    )


def log_uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Samples class `c` in proportion to `log((c + 2) / (c + 1))`, which is roughly Zipf's law."""
    return _sample(
        raw.LogUniformCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name, range_max=range_max
    )


def learned_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Samples each class in proportion to one more than the times that this op has seen it as a true class."""
    return _sample(
        raw.LearnedUnigramCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name, range_max=range_max
    )


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Any = (),
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Samples in proportion to weights raised to `distortion`: `unigrams`, or the last column of a CSV file.

    The first `num_reserved_ids` classes are never sampled. A shard has every `num_shards`-th class.
    """
    return _sample(
        raw.FixedUnigramCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name, range_max=range_max,
        vocab_file=vocab_file, distortion=distortion, num_reserved_ids=num_reserved_ids, num_shards=num_shards,
        shard=shard, unigrams=tuple(np.ravel(unigrams).tolist()),
    )  # fmt: skip


def all_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, seed: int | None = None, name: str | None = None
) -> Any:
    """Gives each of the classes below `num_sampled`, once. It is for testing."""
    return _sample(raw.AllCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name)
