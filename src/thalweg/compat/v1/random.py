"""`tf.random`, with TensorFlow 1's names and orders of parameters."""

from typing import Any

from thalweg import random as _v2
from thalweg._engine.base import dtypes as _dtypes
from thalweg.compat._sharing import share
from thalweg.random._seeds import get_seed  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.random")

set_random_seed = _v2.set_seed


def multinomial(
    logits: Any, num_samples: Any, seed: int | None = None, name: str | None = None, output_dtype: Any = None
) -> Any:
    """`tf.random.categorical`."""
    return _v2.categorical(logits, num_samples, output_dtype, seed, name)


def stateless_multinomial(
    logits: Any, num_samples: Any, seed: Any, output_dtype: Any = _dtypes.int64, name: str | None = None
) -> Any:
    """`tf.random.stateless_categorical`."""
    return _v2.stateless_categorical(logits, num_samples, seed, output_dtype, name)


def poisson(
    lam: Any, shape: Any, dtype: Any = _dtypes.float32, seed: int | None = None, name: str | None = None
) -> Any:
    """`tf.random.poisson`, with the rates first."""
    return _v2.poisson(shape, lam, dtype, seed, name)
