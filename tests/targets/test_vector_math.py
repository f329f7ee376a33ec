"""Bounds the error of each compiled function, in units in the last place."""

import operator

import numpy as np
import pytest
import scipy.special

import thalweg as tf

# name: (reference, bound)
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2.5),
    "log": (np.log, 1.5),
    "log1p": (np.log1p, 2),
    "tanh": (np.tanh, 3),
    "sigmoid": (scipy.special.expit, 3.5),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "erf": (scipy.special.erf, 3.5),
    "erfc": (scipy.special.erfc, 8),
    "sinh": (np.sinh, 2),
    "cosh": (np.cosh, 2),
    "asinh": (np.arcsinh, 3),
    "acosh": (np.arccosh, 3),
    "atanh": (np.arctanh, 3),
}
# These have no native code for float64.
SINGLE_ONLY = {
    "tan": (np.tan, 2.5),
    "asin": (np.arcsin, 3.5),
    "acos": (np.arccos, 3.5),
    "atan": (np.arctan, 2.5),
    "lgamma": (lambda x: scipy.special.gammaln(np.where(np.isinf(x), np.inf, x)), 4),
    "digamma": (lambda x: scipy.special.digamma(x + 0), 2),
    "erfinv": (lambda x: np.copysign(scipy.special.erfinv(x), x), 4),
    "ndtri": (scipy.special.ndtri, 4),
    "special.bessel_i0": (lambda x: scipy.special.i0(np.clip(x, -99, 99)), 6),
    "special.bessel_i1": (lambda x: np.copysign(scipy.special.i1(np.clip(x, -99, 99)), x), 6),
    "special.bessel_i1e": (lambda x: np.copysign(scipy.special.i1e(x), x), 8),
    **{f"special.bessel_{n}": (getattr(scipy.special, n), 12) for n in ("i0e", "k0", "k1", "k0e", "k1e")},
    "special.expint": (lambda x: scipy.special.expi(np.where(x < 0, np.nan, x)), 1),
    "special.fresnel_sin": (lambda x: np.copysign(scipy.special.fresnel(x)[0], x), 1),
    "special.fresnel_cos": (lambda x: np.copysign(scipy.special.fresnel(x)[1], x), 1),
}
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 88.7, 89, -87, 709.7, 710, 1e38, -1e38]


def points(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    anywhere = np.exp2(rng.uniform(info.minexp + 2, info.maxexp - 1, 20_000)) * rng.choice([-1, 1], 20_000)
    near = [rng.uniform(-scale, scale, 20_000) for scale in (0.01, 1, 4, 10, 100, 800)]
    return np.concatenate([SPECIAL, anywhere, *near]).astype(dtype)


def worst_error(got, exact):
    info = np.finfo(got.dtype)
    rounded = exact.astype(got.dtype)
    ordinary = np.isfinite(rounded) & (np.abs(exact) > 4 * info.tiny)  # subnormal results are flushed
    np.testing.assert_allclose(got[~ordinary], rounded[~ordinary], rtol=0, atol=4 * info.tiny)
    assert (np.signbit(got) == np.signbit(rounded))[exact == 0].all()
    return np.max(np.abs(got[ordinary] - exact[ordinary]) / np.spacing(np.abs(rounded[ordinary])))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_bounded(name, dtype, vector_bits):
    (reference, bound), x = FUNCTIONS[name], points(dtype)
    got = compiled(name, x)
    with np.errstate(all="ignore"):
        # In float64 the reference has an error of its own.
        assert worst_error(got, reference(x.astype(np.float64))) <= bound + (dtype == np.float64)


def compiled(name, *operands):
    return tf.function(operator.attrgetter(name)(tf.math), jit_compile=True)(*map(tf.constant, operands)).numpy()


@pytest.mark.parametrize("name", SINGLE_ONLY)
def test_error_is_bounded_in_single_precision(name, vector_bits_by_turns):
    (reference, bound), x = SINGLE_ONLY[name], points(np.float32)[::2]
    x = np.concatenate([np.float32(SPECIAL), x, 1 - np.float32(0.5) ** np.arange(25, dtype=np.float32)])
    with np.errstate(all="ignore"):
        assert worst_error(compiled(name, x), reference(x.astype(np.float64))) <= bound


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1"])
def test_oscillating_bessel_functions(name, vector_bits_by_turns):
    """Near a zero, the error is small compared with the waves beside it."""
    x = points(np.float32)
    x = x[~(np.abs(x) > 1e6)]  # beyond that, SciPy loses the phase
    with np.errstate(all="ignore"):
        got, exact = compiled(f"special.bessel_{name}", x), getattr(scipy.special, name)(x.astype(np.float64))
    scale = np.sqrt(np.maximum(np.abs(x), 1))
    np.testing.assert_allclose(got * scale, exact * scale, rtol=3e-7, atol=1.5e-7)


def test_atan2(vector_bits_by_turns):
    y, x = np.repeat(SPECIAL, len(SPECIAL)), np.tile(SPECIAL, len(SPECIAL))
    y, x = np.concatenate([[y, x], np.random.default_rng(0).normal(size=(2, 20_000))], 1).astype(np.float32)
    assert worst_error(compiled("atan2", y, x), np.arctan2(y.astype(np.float64), x)) <= 3


def test_power(vector_bits):
    rng = np.random.default_rng(0)
    x = np.concatenate([np.repeat(SPECIAL, len(SPECIAL)), rng.uniform(0, 30, 20_000)]).astype(np.float32)
    y = np.concatenate([np.tile(SPECIAL, len(SPECIAL)), rng.uniform(-30, 30, 20_000)]).astype(np.float32)
    got = compiled("pow", x, y)
    with np.errstate(all="ignore"):
        assert worst_error(got, np.power(x.astype(np.float64), y)) <= 1


def test_subnormals_are_flushed_only_inside_compiled_code():
    tiny = np.full(40, np.finfo(np.float32).tiny)
    assert not tf.function(lambda x: x * 0.5, jit_compile=True)(tf.constant(tiny)).numpy().any()
    assert (tiny * np.float32(0.5)).all()
