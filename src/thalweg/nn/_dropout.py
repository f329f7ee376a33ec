"""Dropout, with any source of random numbers."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg.random import stateless_uniform, uniform
from thalweg.random._seeds import op_seeds


def _noise_shape(x: Tensor, noise_shape: Any) -> Any:
    if noise_shape is None:
        return shape_of(x)
    if isinstance(noise_shape, Operand):
        return noise_shape
    return [shape_of(x)[axis] if size is None else size for axis, size in enumerate(noise_shape, -len(noise_shape))]


def general_dropout(
    x: Any, rate: Any, uniform_sampler: Callable[..., Tensor], noise_shape: Any = None, name: str | None = None
) -> Tensor:
    """`dropout`, with numbers in [0, 1) from `uniform_sampler(shape=..., dtype=...)`."""
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"dropout needs a floating-point input, not {x.dtype.name}.")
    if isinstance(rate, Operand):
        rate = convert_to_tensor(rate, x.dtype)
        rate.shape.assert_has_rank(0)
        scaled = x / (1 - rate)
    elif not (isinstance(rate, numbers.Real) and 0 <= float(rate) < 1):
        raise ValueError(f"The rate must be a scalar tensor or a number in [0, 1), not {rate!r}.")
    elif rate == 0:
        return x
    else:
        rate = float(rate)
        scaled = x * (1 / (1 - rate))
    kept = uniform_sampler(shape=_noise_shape(x, noise_shape), dtype=x.dtype) >= rate
    result = raw.SelectV2(kept, scaled, 0, name=name)
    result.set_shape(x.shape)
    return result


def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None) -> Tensor:
    """Zeroes each element with probability `rate`, and scales the others up to keep the expected value.

    Along an axis where `noise_shape` is 1, elements are kept or dropped together. None there stands for `x`'s size.
    """
    if isinstance(rate, numbers.Real) and rate == 0:
        op_seeds(seed)  # so that the draws after this one are the same at any rate
    return general_dropout(x, rate, functools.partial(uniform, seed=seed), noise_shape, name)


def stateless_dropout(
    x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None, name: str | None = None
) -> Tensor:
    """`dropout`, decided entirely by `seed`, a pair of integers."""
    sampler = functools.partial(stateless_uniform, seed=seed, alg="auto_select" if rng_alg is None else rng_alg)
    return general_dropout(x, rate, sampler, noise_shape, name)
