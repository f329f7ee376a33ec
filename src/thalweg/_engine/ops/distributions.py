"""Distributions with parameters: gamma, Poisson, binomial and the normal between bounds."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, INDICES, DType, int64
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.ops.random import DRAWS, KEY, requested
from thalweg._engine.ops.rules import given_by_input, shape_held_by
from thalweg._engine.ops.streams import Origin, from_key, from_seed, from_stream, from_variable, new_stream
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.graph import NumpyType
from thalweg._engine.routines import rejection
from thalweg._engine.routines.rejection import BLOCKS_FOR_BOUNDED, BLOCKS_RESERVED, BOUNDED_AT_ONCE

_COUNTS = FLOATS | INDICES
_SHARED_RUN = 100  # TensorFlow starts a new block after so many bounded normals, if all have the same parameters


def _followed_by_parameters(shape: Tensor, parameters: Tensor, **attrs: Any) -> TensorShape:
    return TensorShape(shape_held_by(shape)).concatenate(parameters.shape)


# These ops take the shape of the samples for one set of parameters. The others take the shape of the whole result.
_STREAMED: dict[str, Any] = DRAWS | {"S": INDICES, "state": new_stream, "shape": _followed_by_parameters}
_SEEDED: dict[str, Any] = DRAWS | {"Tseed": INDICES}
_DIFFERENTIABLE: dict[str, Any] = {"differentiable": True}


def _columns(dims: Shape, parameters: Sequence[Value]) -> tuple[Size, list[Value]]:
    """How many samples each set of parameters has, and the parameters as vectors of one length."""
    common = parameters[0].shape
    if any(x.ndim for x in parameters) and len(parameters) > 1:
        common = sizes.broadcast(*(x.shape for x in parameters))
    if (leading := len(dims) - len(common)) < 0:
        raise BadOperand(f"the shape {list(dims)} must end with that of the parameters, {list(common)}")
    if common:
        sizes.merge(dims[leading:], common, "the end of the shape, and the shape of the parameters")
        parameters = [p.broadcast_to(x, common) for x in parameters]
    return math.prod(dims[:leading]), [p.reshape(x, (x.size,)) for x in parameters]


def _sampled(
    sampler: Callable[..., None], origin: Origin, dims: Shape, dtype: NumpyType, *parameters: Value, blocks: Any = None
) -> Value:
    def draw(source: Array, rows: Array, *columns: Array) -> Array:
        samples = arrays.empty((int(rows), len(columns[0])), dtype)
        sampler(source, *columns, samples, items=samples.size, cycles=200)
        return samples

    rows, columns = _columns(dims, parameters)
    source = origin(blocks(rows, columns[0].size) if blocks else math.prod(dims) * BLOCKS_RESERVED)
    operands = [source, p.constant(rows, np.int64), *columns]
    return p.reshape(p.host_value(draw, operands, dtype, (rows, columns[0].size)), dims)


@raw_op("RandomGamma(shape: S, alpha: T) -> output: T", T=FLOATS, **_STREAMED | _DIFFERENTIABLE)
def streamed_gamma(shape: Value, alpha: Value, *, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    return _sampled(rejection.gammas, from_stream(state), (*requested(shape), *alpha.shape), alpha.dtype, alpha)


@raw_op(
    "StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> output: dtype",
    dtype=FLOATS,
    T=INDICES,
    **_SEEDED | _DIFFERENTIABLE,
)
def seeded_gamma(shape: Value, seed: Value, alpha: Value) -> Value:
    return _sampled(rejection.gammas, from_seed(seed), requested(shape), alpha.dtype, alpha)


@raw_op(
    f"StatelessRandomGammaV3(shape: shape_dtype, {KEY}, alpha: dtype) -> output: dtype",
    dtype=FLOATS,
    shape_dtype=INDICES,
    **DRAWS | _DIFFERENTIABLE,
)
def keyed_gamma(shape: Value, key: Value, counter: Value, alg: Value, alpha: Value) -> Value:
    return _sampled(rejection.gammas, from_key(key, counter, alg), requested(shape), alpha.dtype, alpha)


@streamed_gamma.gradient
@seeded_gamma.gradient
@keyed_gamma.gradient
def _(op: Applied, grad: Tensor) -> Any:
    *others, alpha = op.inputs
    if alpha.dtype.size > 2:
        slope = raw.RandomGammaGrad(alpha, op.output)
    else:
        slope = raw.Cast(
            raw.RandomGammaGrad(*(raw.Cast(x, DstT="float32") for x in (alpha, op.output))), DstT=grad.dtype
        )
    return *[None] * len(others), unbroadcast(grad * slope, alpha)


@raw_op("RandomPoissonV2(shape: S, rate: R) -> output: dtype", R=_COUNTS, dtype=_COUNTS, **_STREAMED)
def streamed_poisson(
    shape: Value, rate: Value, *, dtype: DType = int64, seed: int = 0, seed2: int = 0, state: p.Storage
) -> Value:
    return _sampled(rejection.poissons, from_stream(state), (*requested(shape), *rate.shape), dtype.numpy, rate)


@raw_op("RandomPoisson(shape: S, rate: dtype) -> output: dtype", dtype=FLOATS, **_STREAMED)
def streamed_poisson_v1(
    shape: Value, rate: Value, *, dtype: DType, seed: int = 0, seed2: int = 0, state: p.Storage
) -> Value:
    return streamed_poisson.meaning(shape, rate, dtype=dtype, state=state)


@raw_op(
    "StatelessRandomPoisson(shape: T, seed: Tseed, lam: Rtype) -> output: dtype",
    Rtype=_COUNTS,
    dtype=_COUNTS,
    T=INDICES,
    **_SEEDED,
)
def seeded_poisson(shape: Value, seed: Value, lam: Value, *, dtype: DType) -> Value:
    return _sampled(rejection.poissons, from_seed(seed), requested(shape), dtype.numpy, lam)


_BINOMIAL: dict[str, Any] = {"S": INDICES, "T": _COUNTS, "dtype": _COUNTS}
_binomial = partial(
    _sampled, rejection.binomials, blocks=lambda rows, columns: 50 * columns * (rows + 3) * BLOCKS_RESERVED
)


@raw_op("StatelessRandomBinomial(shape: S, seed: Tseed, counts: T, probs: T) -> output: dtype", **_BINOMIAL | _SEEDED)
def seeded_binomial(shape: Value, seed: Value, counts: Value, probs: Value, *, dtype: DType = int64) -> Value:
    return _binomial(from_seed(seed), requested(shape), dtype.numpy, counts, probs)


@raw_op(
    "StatefulRandomBinomial(resource: resource, algorithm: int64, shape: S, counts: T, probs: T) -> output: dtype",
    **dict[str, Any](_BINOMIAL | DRAWS, shape=given_by_input(2)),
)
def generated_binomial(
    resource: Value, algorithm: Value, shape: Value, counts: Value, probs: Value, *, dtype: DType = int64
) -> Value:
    return _binomial(from_variable(resource, algorithm), requested(shape), dtype.numpy, counts, probs)


def _bounded(origin: Origin, columns: Sequence[Value], run: Size, count: Size) -> Value:
    """A vector of normals, in runs that each have one mean, deviation and pair of bounds."""

    def draw(source: Array, lengths: Array, table: Array) -> Array:
        run, count = lengths.tolist()
        samples, items = arrays.empty((count,), table.dtype), -(-count // BOUNDED_AT_ONCE)
        rejection.bounded_normals(source, table, run, samples, items=items, cycles=50 * BOUNDED_AT_ONCE)
        return samples

    source = origin(columns[0].size * (run + 3) * BLOCKS_FOR_BOUNDED)
    operands = [source, p.from_sizes((run, count), np.dtype(np.int64)), p.stack(columns, 0)]
    return p.host_value(draw, operands, columns[0].dtype, (count,))


@raw_op(
    "ParameterizedTruncatedNormal(shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype)"
    " -> output: dtype",
    dtype=FLOATS,
    T=INDICES,
    state=new_stream,
    **DRAWS,
)
def streamed_bounded(shape: Value, *parameters: Value, seed: int = 0, seed2: int = 0, state: p.Storage) -> Value:
    count = math.prod(dims := requested(shape))
    if not dims or any(x.ndim > 1 or (x.size != 1 and x.size != dims[0]) for x in parameters):
        raise BadOperand("the shape must have a first size, and each parameter be a scalar or a vector of that size")
    runs, run = dims[0], math.prod(dims[1:])
    if all(x.size == 1 for x in parameters[:2]) and not any(x.ndim for x in parameters[2:]):
        runs, run = sizes.ceil_div(count, _SHARED_RUN), _SHARED_RUN
    return p.reshape(_bounded(from_stream(state), [p.broadcast_to(x, (runs,)) for x in parameters], run, count), dims)


@raw_op(
    "StatelessParameterizedTruncatedNormal(shape: S, seed: Tseed, means: dtype, stddevs: dtype, minvals: dtype,"
    " maxvals: dtype) -> output: dtype",
    dtype=FLOATS,
    S=INDICES,
    **_SEEDED | _DIFFERENTIABLE,
)
def seeded_bounded(shape: Value, seed: Value, *parameters: Value) -> Value:
    run, columns = _columns(dims := requested(shape), parameters)
    samples = p.reshape(_bounded(from_seed(seed), columns, run, math.prod(dims)), (columns[0].size, run))
    return p.reshape(p.transpose(samples, (1, 0)), dims)


def _log_tail(z: Tensor) -> Tensor:
    """The logarithm of the chance that a standard normal exceeds `z`, up to a constant."""
    near, far = raw.Minimum(z, 30), raw.Maximum(z, 30)  # beyond that, float64's erfc soon underflows
    series = raw.Log1p((3 / raw.Square(far) - 1) / raw.Square(far))
    asymptotic = series - 0.5 * raw.Square(far) - raw.Log(far * math.sqrt(math.pi / 2))
    return raw.SelectV2(z < 30, raw.Log(raw.Erfc(near * math.sqrt(0.5))), asymptotic)


@seeded_bounded.gradient
def _(op: Applied, grad: Tensor) -> Any:
    """Each sample moves so as to keep its quantile."""
    parameters = op.inputs[2:]
    mean, scale, *points = (raw.Cast(x, DstT="float64") for x in (*parameters, op.output))
    low, high, z = ((x - mean) / scale for x in points)

    side = raw.SelectV2(low > -high, raw.OnesLike(z), -1)  # picks the tail whose chances are not all near 1
    tails = [_log_tail(x * side) for x in (low, high, z)]
    at_low, at_high, at_z = (raw.Exp(x - raw.Maximum(*tails[:2])) for x in tails)

    def pull(bound: Tensor, mass_away: Tensor) -> Tensor:
        share = raw.Maximum(raw.DivNoNan(mass_away, at_low - at_high), 0)
        return raw.Exp(raw.Log(share) + 0.5 * (z - bound) * (z + bound))

    by_low, by_high = pull(low, at_z - at_high), pull(high, at_low - at_z)
    by_scale = z - raw.MulNoNan(low, by_low) - raw.MulNoNan(high, by_high)
    slopes = 1 - by_low - by_high, by_scale, by_low, by_high
    return None, None, *(unbroadcast(grad * raw.Cast(s, DstT=x.dtype), x) for s, x in zip(slopes, parameters))
