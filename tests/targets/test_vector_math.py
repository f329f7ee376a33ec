"""Bounds the error of each compiled function, in units in the last place."""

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
    "erf": (scipy.special.erf, 3),
    "erfc": (scipy.special.erfc, 7),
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
    got = tf.function(getattr(tf.math, name), jit_compile=True)(tf.constant(x)).numpy()
    with np.errstate(all="ignore"):
        # In float64 the reference has an error of its own.
        assert worst_error(got, reference(x.astype(np.float64))) <= bound + (dtype == np.float64)


def test_power(vector_bits):
    rng = np.random.default_rng(0)
    x = np.concatenate([np.repeat(SPECIAL, len(SPECIAL)), rng.uniform(0, 30, 20_000)]).astype(np.float32)
    y = np.concatenate([np.tile(SPECIAL, len(SPECIAL)), rng.uniform(-30, 30, 20_000)]).astype(np.float32)
    got = tf.function(tf.pow, jit_compile=True)(tf.constant(x), tf.constant(y)).numpy()
    with np.errstate(all="ignore"):
        assert worst_error(got, np.power(x.astype(np.float64), y)) <= 1


def test_subnormals_are_flushed_only_inside_compiled_code():
    tiny = np.full(40, np.finfo(np.float32).tiny)
    assert not tf.function(lambda x: x * 0.5, jit_compile=True)(tf.constant(tiny)).numpy().any()
    assert (tiny * np.float32(0.5)).all()
