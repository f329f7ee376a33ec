"""Uniform and normal distributions, stateful and stateless."""

from collections.abc import Callable
from functools import partial
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.random import AUTO_SELECT, PHILOX
from thalweg.random._seeds import op_seeds

_Draw = Callable[..., Tensor]
_ALGORITHMS = {"philox": PHILOX, "auto_select": AUTO_SELECT, PHILOX: PHILOX, AUTO_SELECT: AUTO_SELECT}


def _shape(shape: Any) -> Tensor:
    return convert_to_tensor(shape, dtype_hint=dtypes.int32)


def _stateful(op: _Draw, shape: Any, seed: int | None, name: str | None) -> _Draw:
    return lambda *bounds, **attrs: op(_shape(shape), *bounds, name=name, **attrs, **op_seeds(seed))


def _stateless(op: _Draw, shape: Any, seed: Any, name: str | None, alg: Any) -> _Draw:
    if alg not in _ALGORITHMS:
        raise ValueError(f"alg must be 'philox' or 'auto_select', not {alg!r}.")
    return partial(op, _shape(shape), *raw.StatelessRandomGetKeyCounter(seed), _ALGORITHMS[alg], name=name)


def _is_python(value: Any, number: int) -> bool:
    return isinstance(value, int | float) and value == number


def _stretched(x: Tensor, scale: Any, shift: Any) -> Tensor:
    if not _is_python(scale, 1):
        x = x * convert_to_tensor(scale, x.dtype)
    return x if _is_python(shift, 0) else x + convert_to_tensor(shift, x.dtype)


def _between(draw: _Draw, minval: Any, maxval: Any, dtype: Any) -> Tensor:
    dtype = dtypes.as_dtype(dtype)
    if dtype.is_integer:
        if minval is None or maxval is None:
            raise ValueError(f"Random numbers of dtype {dtype.name} need both minval and maxval.")
        return draw(convert_to_tensor(minval, dtype), convert_to_tensor(maxval, dtype))
    if not dtype.is_floating:
        raise ValueError(f"Uniform random numbers are floats or integers, so dtype can't be {dtype.name}.")
    width = 1 if maxval is None else maxval
    if not _is_python(minval, 0):
        width = convert_to_tensor(width, dtype) - convert_to_tensor(minval, dtype)
    return _stretched(draw(dtype=dtype), width, minval)


def _normal(draw: _Draw, mean: Any, stddev: Any, dtype: Any) -> Tensor:
    # Eager calls continue one stream only if their attributes are equal, so a dtype must have one spelling.
    return _stretched(draw(dtype=dtypes.as_dtype(dtype)), stddev, mean)


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers spread evenly over [minval, maxval). For floats, `maxval` defaults to 1."""
    op = raw.RandomUniformInt if dtypes.as_dtype(dtype).is_integer else raw.RandomUniform
    return _between(_stateful(op, shape, seed, name), minval, maxval, dtype)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed numbers."""
    return _normal(_stateful(raw.RandomStandardNormal, shape, seed, name), mean, stddev, dtype)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Like `normal`, but a number that is two `stddev` or more from the mean is drawn again."""
    return _normal(_stateful(raw.TruncatedNormal, shape, seed, name), mean, stddev, dtype)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Like `uniform`, but decided entirely by `seed`, a pair of integers."""
    op = raw.StatelessRandomUniformIntV2 if dtypes.as_dtype(dtype).is_integer else raw.StatelessRandomUniformV2
    return _between(_stateless(op, shape, seed, name, alg), minval, maxval, dtype)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Like `normal`, but decided entirely by `seed`, a pair of integers."""
    return _normal(_stateless(raw.StatelessRandomNormalV2, shape, seed, name, alg), mean, stddev, dtype)
