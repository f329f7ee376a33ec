"""Special functions, and Sobol's sequence."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import FLOATS, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import summed_down, unbroadcast
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.unary import define
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.special import BESSEL, expint, fresnel_cos, fresnel_sin, library
from thalweg._engine.routines import sobol
from thalweg._engine.routines.sharing import in_pieces
from thalweg._engine.routines.special import hurwitz_zeta, slopes_in_a

_WIDE = frozenset({dtypes.float32, dtypes.float64})
_WORTH_A_THREAD = 2**14  # elements
_SOBOL_DIMENSIONS = 21200


def _flattened(operands: tuple[Array, ...]) -> list[Array]:
    return [x.reshape(-1) for x in np.broadcast_arrays(*operands)]


def _in_parallel(function: Callable[..., Array]) -> Callable[..., Array]:
    """Shares out a large call of an elementwise SciPy function, which would use one core."""

    def call(*operands: Array) -> Array:
        pieces = np.broadcast(*operands).size // _WORTH_A_THREAD
        return function(*operands) if pieces < 2 else in_pieces(function, _flattened(operands), pieces)

    return call


def _on_host(function: Callable[..., Array], *operands: Value) -> Value:
    """Applies an elementwise function of arrays that broadcast. It may give its result flat, or in another dtype."""
    dtype = operands[0].dtype

    def call(*values: Array) -> list[Array]:
        return [np.asarray(function(*values), dtype).reshape(np.broadcast(*values).shape)]

    return p.host_call(call, operands, [(dtype, sizes.broadcast(*(x.shape for x in operands)))])[0]


def _from_scipy(name: str) -> Callable[..., Value]:
    return functools.partial(_on_host, _in_parallel(lambda *operands: getattr(library(), name)(*operands)))


def _unless_at(x: Tensor, point: float, limit: float, slope: Callable[[Tensor], Tensor]) -> Tensor:
    """`slope(x)`, but its limit at the point where its formula is 0 / 0."""
    there = raw.Equal(x, point)
    return raw.SelectV2(there, limit, slope(raw.SelectV2(there, point + 1, x)))


def _over_x(y: Tensor, x: Tensor) -> Tensor:
    """For Bessel functions of the first kind and order 1, which start like x / 2."""
    return _unless_at(x, 0, 0.5, lambda x: y / x)


def _fresnel_angle(x: Tensor) -> Tensor:
    return raw.Square(x) * (math.pi / 2)


define("Lgamma", p.lgamma, lambda grad, x, y: grad * raw.Digamma(x))
define("Digamma", p.digamma, lambda grad, x, y: grad * _trigamma(x))
define("Erfinv", p.erfinv, lambda grad, x, y: raw.MulNoNan(raw.Exp(y * y), grad * (math.sqrt(math.pi) / 2)))
define("Ndtri", p.ndtri, lambda grad, x, y: raw.MulNoNan(raw.Exp(y * y * 0.5), grad * math.sqrt(2 * math.pi)))
define("Dawsn", _from_scipy("dawsn"), lambda grad, x, y: grad * (1 - 2 * x * y))
define("Expint", expint, lambda grad, x, y: grad * raw.Exp(x) / x)
define("FresnelCos", fresnel_cos, lambda grad, x, y: grad * raw.Cos(_fresnel_angle(x)))
define("FresnelSin", fresnel_sin, lambda grad, x, y: grad * raw.Sin(_fresnel_angle(x)))
define("Spence", _from_scipy("spence"), lambda grad, x, y: grad * _unless_at(x, 1, -1, lambda x: raw.Log(x) / (1 - x)))

_BESSEL_SLOPES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "I0": lambda x, y: raw.BesselI1(x),
    "I1": lambda x, y: raw.BesselI0(x) - _over_x(y, x),
    "I0e": lambda x, y: raw.BesselI1e(x) - raw.Sign(x) * y,
    "I1e": lambda x, y: raw.BesselI0e(x) - _over_x(y, x) - raw.Sign(x) * y,
    "J0": lambda x, y: -raw.BesselJ1(x),
    "J1": lambda x, y: raw.BesselJ0(x) - _over_x(y, x),
    "K0": lambda x, y: -raw.BesselK1(x),
    "K1": lambda x, y: -raw.BesselK0(x) - y / x,
    "K0e": lambda x, y: y - raw.BesselK1e(x),
    "K1e": lambda x, y: y - y / x - raw.BesselK0e(x),
    "Y0": lambda x, y: -raw.BesselY1(x),
    "Y1": lambda x, y: raw.BesselY0(x) - y / x,
}


def _define_bessel(kind: str) -> None:
    define(f"Bessel{kind}", BESSEL[kind.lower()], lambda grad, x, y: grad * _BESSEL_SLOPES[kind](x, y))


for _kind in _BESSEL_SLOPES:
    _define_bessel(_kind)


def _incomplete_gamma(name: str, scipy_name: str, upper: bool) -> None:
    function = _from_scipy(scipy_name)

    @raw_op(f"{name}(a: T, x: T) -> z: T", T=FLOATS, work=no_work, batching="broadcasting")
    def op(a: Value, x: Value) -> Value:
        return p.select(a > 0, function(a, x), math.nan)

    @op.gradient
    def _(applied: Applied, grad: Tensor) -> Any:
        (a, x), grad = applied.inputs, -grad if upper else grad
        return summed_down(
            applied,
            lambda: grad * _in_single_precision(igamma_grad_a, a, x),
            lambda: grad * raw.Exp(raw.Xlogy(a - 1, x) - x - raw.Lgamma(a)),
        )


_incomplete_gamma("Igamma", "gammainc", upper=False)
_incomplete_gamma("Igammac", "gammaincc", upper=True)


def _in_single_precision(op: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Applies an op that doesn't take half precision."""
    if (dtype := operands[0].dtype) in _WIDE:
        return op(*operands)
    return raw.Cast(op(*(raw.Cast(x, DstT=dtypes.float32) for x in operands)), DstT=dtype)


def _trigamma(x: Tensor) -> Tensor:
    return _in_single_precision(lambda x: polygamma(1, x), x)


def _slopes_in_a(*operands: Array, of_x: bool = False) -> Array:
    a, x = _flattened(operands)
    slopes_in_a(a, x, slopes := arrays.empty(a.shape, a.dtype), of_x=of_x, items=a.size, cycles=400)
    return slopes


@raw_op("IgammaGradA(a: T, x: T) -> z: T", T=_WIDE, work=no_work, batching="broadcasting")
def igamma_grad_a(a: Value, x: Value) -> Value:
    return _on_host(_slopes_in_a, a, x)


@raw_op("RandomGammaGrad(alpha: T, sample: T) -> output: T", T=_WIDE, work=no_work, batching="broadcasting")
def random_gamma_grad(alpha: Value, sample: Value) -> Value:
    return _on_host(functools.partial(_slopes_in_a, of_x=True), alpha, sample)


def _zeta(x: Array, q: Array) -> Array:
    """SciPy's, with the limit at infinity, and NaN at the poles that are approached from both signs."""
    regular, pairs = q.min(initial=1) > 0 and q.max(initial=1) < np.inf, np.broadcast(x, q)
    if regular and pairs.size >= _WORTH_A_THREAD and x.min() > 1 and x.max() < 1e6:
        hurwitz_zeta(*_flattened((x, q)), sums := arrays.empty((pairs.size,), x.dtype))
        return sums.reshape(pairs.shape)
    result = library().zeta(x, q)
    if regular:
        return result
    result = np.where((q == np.inf) & (x > 1), 0, result)
    return np.where((q <= 0) & (q == np.floor(q)) & (x != 1) & ~((x > 1) & (x % 2 == 0)), np.nan, result)


@raw_op("Zeta(x: T, q: T) -> z: T", T=_WIDE, work=no_work, batching="broadcasting")
def zeta(x: Value, q: Value) -> Value:
    return _on_host(_in_parallel(_zeta), x, q)


@zeta.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, q = op.inputs
    return None, lambda: unbroadcast(grad * -x * zeta(x + 1, q), q)


def _polygamma(n: Array, x: Array) -> Array:
    wide = n.astype(np.float64)  # the factorial may overflow float32 where the result doesn't
    signs = np.where(wide / 2 == np.floor(wide / 2), -1, 1)
    result = signs * library().gamma(wide + 1) * _zeta(np.maximum(wide, 1) + 1, x)
    if np.count_nonzero(n) < n.size:
        result = np.where(n == 0, library().digamma(x), result)
    return np.where((n >= 0) & (n == np.floor(n)), result, np.nan)


@raw_op("Polygamma(a: T, x: T) -> z: T", T=_WIDE, work=no_work, batching="broadcasting")
def polygamma(a: Value, x: Value) -> Value:
    return _on_host(_in_parallel(_polygamma), a, x)


@polygamma.gradient
def _(op: Applied, grad: Tensor) -> Any:
    n, x = op.inputs
    return None, lambda: unbroadcast(grad * polygamma(n + 1, x), x)


@raw_op("Betainc(a: T, b: T, x: T) -> z: T", T=_WIDE, work=no_work)
def betainc(a: Value, b: Value, x: Value) -> Value:
    shapes = [operand.shape for operand in (a, b, x) if operand.ndim] or [()]
    return p.reshape(_from_scipy("betainc")(a, b, x), functools.reduce(sizes.merge, shapes))


@betainc.gradient
def _(op: Applied, grad: Tensor) -> Any:
    a, b, x = op.inputs
    log_beta = raw.Lgamma(a) + raw.Lgamma(b) - raw.Lgamma(a + b)
    return None, None, unbroadcast(grad * raw.Exp(raw.Xlogy(a - 1, x) + raw.Xlog1py(b - 1, -x) - log_beta), x)


@functools.lru_cache(maxsize=16)
def _sobol_directions(dim: int, bits: int) -> Array:
    """The first direction numbers, from SciPy's sequence: that of bit k is the point whose Gray code is 2 ** k."""
    sequence = importlib.import_module("scipy.stats.qmc").Sobol(dim, scramble=False, bits=32)
    points = [sequence.fast_forward(2**bit - 1 or 1).random(1) for bit in range(bits)]
    return (np.concatenate(points) * 2**31).astype(np.int32)


def _sobol_points(dim: Array, count: Array, skip: Array, dtype: DType) -> list[Array]:
    if skip < 0 or int(skip) + int(count) >= dtypes.int32.max:
        raise BadOperand(f"skip must not be negative, nor reach 2 ** 31 with num_results, but is {skip}")
    first, points = int(skip) + 1, arrays.empty((int(count), int(dim)), dtype.numpy)  # TensorFlow leaves out the origin
    directions = _sobol_directions(int(dim), (first + len(points)).bit_length())
    below_one = 1 - float(np.finfo(dtype.numpy).epsneg)  # rounding to float32 could give 1
    blocks = -(-len(points) // sobol.BLOCK)
    sobol.sobol_points(directions, first, points, below_one=below_one, items=blocks, cycles=sobol.BLOCK * int(dim) / 2)
    return [points]


@raw_op(
    "SobolSample(dim: int32, num_results: int32, skip: int32) -> samples: dtype",
    dtype=_WIDE,
    ranks={"dim": 0, "num_results": 0, "skip": 0},
    work=no_work,
    differentiable=False,
)
def sobol_sample(dim: Value, num_results: Value, skip: Value, *, dtype: DType = dtypes.float32) -> Value:
    rows, columns = p.to_sizes(num_results), p.to_sizes(dim)
    if rows < 1 or columns < 1 or columns > _SOBOL_DIMENSIONS:
        raise BadOperand(f"can't make {rows} points of {columns} dimensions; the most is {_SOBOL_DIMENSIONS}")
    points = functools.partial(_sobol_points, dtype=dtype)
    return p.host_call(points, [dim, num_results, skip], [(dtype.numpy, (rows, columns))])[0]
