"""tf.experimental.numpy against NumPy itself, eagerly and traced."""

import inspect
import warnings

import numpy as np
import pytest

import thalweg as tf
from tests.numpy_api.calls import TABLE, cases
from tests.ops.record import TOLERANCE

tnp = tf.experimental.numpy
STATIC = {"shape", "ndim", "size", "isscalar", "iscomplexobj", "isrealobj"}
NEED_SIZES = {"cross", "squeeze", "shape"}
# These take TensorFlow's dtypes rather than NumPy's; so do all functions that make floats of narrow integers.
OWN_DTYPES = {"floor", "ceil", "fix", "float_power", "vander", "diag_indices"}
ORACLES = {"flatten": np.ndarray.flatten}


def expected(name, call):
    args, kwargs = call.filled(call.arrays)
    with warnings.catch_warnings(action="ignore"):
        return (ORACLES.get(name) or getattr(np, name))(*args, **kwargs)


def assert_like_numpy(name, got, want, context):
    got, want = (list(x) if isinstance(x, tuple | list | tf.TensorShape) else [x] for x in (got, want))
    assert len(got) == len(want), context
    for x, y in zip(map(np.asarray, got), map(np.asarray, want)):
        assert x.shape == y.shape, context
        narrow = x.dtype.kind == "f" and context[0] in ("int8", "uint8", "bool")
        assert x.dtype == y.dtype or narrow or name in OWN_DTYPES | STATIC, context
        tolerance = 4 * max(TOLERANCE.get(dtype, 0) for dtype in (x.dtype.name, y.dtype.name, context[0]))
        if y.dtype.kind in "fc" and name != "nextafter":
            np.testing.assert_allclose(x, y, tolerance, tolerance, err_msg=repr(context))
        else:
            np.testing.assert_array_equal(x, y, err_msg=repr(context))


@pytest.mark.parametrize("name", TABLE)
def test_gives_what_numpy_gives(name):
    first = next(cases(name))[0]
    for dtype, call, _ in cases(name):

        def run(*tensors, call=call):
            args, kwargs = call.filled(tensors)
            return getattr(tnp, name)(*args, **kwargs)

        tensors, want = [tf.constant(x) for x in call.arrays], expected(name, call)
        assert_like_numpy(name, run(*tensors), want, (dtype, call))
        if dtype == first and name != "shape":
            specs = [tf.TensorSpec(x.shape if name in NEED_SIZES else [None] * x.ndim, x.dtype) for x in tensors]
            traced = tf.function(run, autograph=False).get_concrete_function(*specs)
            assert_like_numpy(name, traced(*tensors), want, (dtype, call, "traced"))


def test_every_function_has_calls_and_its_own_name():
    functions = {name: value for name, value in vars(tnp).items() if inspect.isfunction(value)}
    on_dtypes = {"finfo", "issubdtype", "promote_types", "result_type", "experimental_enable_numpy_behavior"}
    assert functions.keys() - TABLE.keys() == on_dtypes
    assert all(function.__doc__ and functions[function.__name__] is function for function in functions.values())


def test_dtype_functions():
    assert tnp.result_type(tf.ones([], tf.float16), 1, [2.5]) is tf.float16
    assert tnp.result_type(tf.int8, "uint8") is tf.int16
    assert tnp.result_type(tf.bfloat16, 1.5) is tf.bfloat16
    assert tnp.result_type(np.float32, 1j) is tf.complex64
    assert tnp.result_type(float) is tnp.result_type(tf.int8, 1.5) is tnp.result_type([]) is tf.float64
    assert tnp.promote_types(tf.int32, np.float32) == np.float64
    assert tnp.issubdtype(tf.float32, tnp.inexact)
    assert not tnp.issubdtype(tf.int32, tnp.inexact)
    assert tnp.finfo(tf.float16).bits == 16


def test_takes_variables_strings_and_wide_integers():
    variable = tf.Variable([1, 2])
    assert tnp.add(variable, 0.5).numpy().tolist() == [1.5, 2.5]
    assert tnp.concatenate([["a"], tf.constant(["b"])]).numpy().tolist() == [b"a", b"b"]
    assert tnp.less(tnp.array([255], np.uint8), 1000).numpy().all()


def test_unknown_rank_serves_where_it_does_not_matter():
    def trace(function):
        return tf.function(function).get_concrete_function(tf.TensorSpec(None))

    x = np.arange(6, dtype=np.float32).reshape(2, 3)

    def program(np, x):
        return np.var(np.flip(np.tril(np.sin(x))) @ np.transpose(x), -1, ddof=1)

    np.testing.assert_allclose(trace(lambda x: program(tnp, x))(x), program(np, x), 1e-5)
    with pytest.raises(ValueError, match="needs to know the rank"):
        trace(lambda x: tnp.moveaxis(x, 0, 1))


def test_gradients_at_awkward_points():
    x = tf.zeros([], tf.float64)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        sinc, tie, powers = tnp.sinc(x), tnp.logaddexp(x, 0), tnp.vander([x], 3)
        slope = tape.gradient(sinc, x)
    found = [slope, *(tape.gradient(y, x) for y in (slope, tie, powers))]
    np.testing.assert_allclose(found, [0, -(np.pi**2) / 3, 0.5, 1])


MATRIX = np.ones((2, 3), np.float32)
BAD = [
    (ValueError, "out=", lambda: tnp.mean(MATRIX, out=MATRIX)),
    (ValueError, "order=", lambda: tnp.sort(MATRIX, order="x")),
    (ValueError, "mode=", lambda: tnp.pad(MATRIX, 1, "median")),
    (ValueError, "reflect_type=", lambda: tnp.pad(MATRIX, 1, "reflect", reflect_type="odd")),
    (ValueError, "negative", lambda: tnp.pad(MATRIX, -1, "edge")),
    (ValueError, "axis 2", lambda: tnp.swapaxes(MATRIX, 0, 2)),
    (ValueError, "repeated", lambda: tnp.moveaxis(MATRIX, [0, 0], [0, 1])),
    (ValueError, "equal parts", lambda: tnp.hsplit(MATRIX, 2)),
    (ValueError, "at least one", lambda: tnp.stack([])),
    (ValueError, "at least 2 axes", lambda: tnp.tril([1])),
    (ValueError, "step", lambda: tnp.arange(0, 1, 0)),
    (ValueError, "integers", lambda: tnp.gcd(1.0, 2)),
    (ValueError, "both", lambda: tnp.where(True, 1)),
    (ValueError, "compatible", lambda: tnp.average(MATRIX, 0, [1, 2, 3])),
    (ValueError, "2 or 3", lambda: tnp.cross([1], [1])),
    (TypeError, "string", lambda: tnp.add("a", 1)),
    (TypeError, "one dtype", lambda: tnp.einsum("ij,j", MATRIX, [1, 2, 3], casting="no")),
    (IndexError, "integers", lambda: tnp.take(MATRIX, [0.5])),
    (OverflowError, "int8", lambda: tnp.add(np.int8(1), 1000)),
    (tf.errors.InvalidArgumentError, None, lambda: tnp.take(MATRIX, [-7], mode="raise")),
    (tf.errors.InvalidArgumentError, None, lambda: tnp.compress([0, 0, 1], MATRIX, 0)),
]


@pytest.mark.parametrize(("error", "message", "call"), BAD)
def test_refuses(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("draw", "dtype", "mean", "variance"),
    [
        (lambda n: tnp.random.rand(n, 2), tf.float64, 0.5, 1 / 12),
        (lambda n: tnp.random.random((n, 2)), tf.float64, 0.5, 1 / 12),
        (lambda n: tnp.random.randn(n, 2), tf.float64, 0, 1),
        (lambda n: tnp.random.uniform([0, 5], np.full((n, 1), 6)), tf.float64, [3, 5.5], [3, 1 / 12]),
        (lambda n: tnp.random.randint(3, size=(n, 2)), tf.int64, 1, 2 / 3),
        (lambda n: tnp.random.poisson(2, (n, 2)), tf.int64, 2, 2),
        (lambda n: tnp.random.poisson([1, 3], (n, 2)), tf.int64, [1, 3], [1, 3]),
    ],
)
def test_random_samples(draw, dtype, mean, variance):
    tnp.random.seed(1)
    samples = draw(10_000)
    tnp.random.seed(1)
    assert tnp.array_equal(samples, draw(10_000))
    assert (samples.dtype, samples.shape) == (dtype, (10_000, 2))
    np.testing.assert_allclose(np.mean(samples.numpy(), 0), mean, atol=0.06)
    np.testing.assert_allclose(np.var(samples.numpy(), 0), variance, 0.06)
