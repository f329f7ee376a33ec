"""Draws that differ from call to call. `set_seed` and each op's `seed` decide their streams."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.streams import PHILOX
from thalweg.random._scaling import Draw, around, between, gamma_with_rate, index_dtype
from thalweg.random._seeds import op_seeds, single_use_key
from thalweg.random._stateless import KEYED_OPS

_OPS = {
    "uniform": "RandomUniform",
    "normal": "RandomStandardNormal",
    "truncated": "TruncatedNormal",
    "integers": "RandomUniformInt",
}


def _drawing(shape: Any, seed: int | None, name: str | None) -> Draw:
    def draw(kind: str, *bounds: Tensor, **attrs: Any) -> Tensor:
        if kind not in _OPS:
            raise ValueError("Random integers need minval and maxval.")
        if seed is None and (key := single_use_key()):  # the same numbers, without the cost of setting up a stream
            return getattr(raw, KEYED_OPS[kind])(shape, *key, PHILOX, *bounds, **attrs)
        return getattr(raw, _OPS[kind])(shape, *bounds, name=name, **attrs, **op_seeds(seed))

    return draw


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers spread evenly over [minval, maxval). For floats, `maxval` defaults to 1."""
    if dtypes.as_dtype(dtype).is_unsigned:
        raise ValueError("dtype can't be unsigned. tf.random.stateless_uniform can draw such integers.")
    return between(_drawing(shape, seed, name), minval, maxval, dtype)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed numbers."""
    return around(_drawing(shape, seed, name), "normal", mean, stddev, dtype)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Like `normal`, but a number that is two `stddev` or more from the mean is drawn again."""
    return around(_drawing(shape, seed, name), "truncated", mean, stddev, dtype)


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Gamma samples for each concentration `alpha` and rate `beta`, whose axes follow `shape`. Both have gradients."""
    return gamma_with_rate(lambda a: raw.RandomGamma(shape, a, name=name, **op_seeds(seed)), alpha, beta, dtype)


def poisson(
    shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Poisson samples for each rate in `lam`, whose axes follow `shape`."""
    return raw.RandomPoissonV2(shape, lam, dtype=dtypes.as_dtype(dtype), name=name, **op_seeds(seed))


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """For each row of unnormalised log-probabilities, so many classes. A logit that isn't finite is never chosen."""
    return raw.Multinomial(logits, num_samples, output_dtype=index_dtype(dtype), name=name, **op_seeds(seed))


def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The slices along the first axis, in random order."""
    return raw.RandomShuffle(value, name=name, **op_seeds(seed))
