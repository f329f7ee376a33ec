"""Ops that take another route for large operands give what they give for small ones."""

import base64

import numpy as np
import pytest

import thalweg as tf

MANY = 300_001
PARTS = [0.0, -0.0, 1e-30, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 44.7, 89.0, -200.0, 1e30, np.inf, -np.inf, np.nan]
FUNCTIONS = "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"


def numbers(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)).astype(np.float32).view(np.complex64)[..., 0]


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_complex_functions_keep_their_cuts_and_limits(name):
    x = numbers(MANY) * 3
    x[: len(PARTS) ** 2] = [complex(a, b) for a in PARTS for b in PARTS]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(np.complex128)).astype(np.complex64)
    found, finite = getattr(tf.math, name)(x).numpy(), np.isfinite(expected)
    np.testing.assert_allclose(found[finite], expected[finite], rtol=2e-6, atol=1e-37)
    np.testing.assert_allclose(found[~finite].view("f4"), expected[~finite].view("f4"), rtol=2e-6)


def test_short_complex_rows():
    x = numbers(MANY // 5, 3, 2)
    np.testing.assert_allclose(tf.reduce_sum(x, 1), x.sum(1), atol=1e-5)
    np.testing.assert_allclose(tf.reduce_prod(x, 2), x.prod(2), atol=1e-5)
    np.testing.assert_allclose(tf.multiply(x, x[..., :1]), x * x[..., :1], atol=1e-5)
    np.testing.assert_array_equal(tf.subtract(x[..., :1], x), x[..., :1] - x)
    np.testing.assert_array_equal(tf.complex(x.real, x.imag), x)


@pytest.mark.parametrize("limits", [(), (37,)])
def test_complex_numbers_are_clipped_part_by_part(limits):
    x, low, high = tf.constant(numbers(37)), np.full(limits, -1 - 0.5j, "c8"), np.full(limits, 0.25 + 1j, "c8")
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.raw_ops.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)
    real, imag = x.numpy().real, x.numpy().imag
    np.testing.assert_array_equal(y, real.clip(-1, 0.25) + 1j * imag.clip(-0.5, 1))
    slope = tape.gradient(y, x, tf.fill([37], np.complex64(1 + 1j)))
    np.testing.assert_array_equal(slope, (y.numpy().real == real) + 1j * (y.numpy().imag == imag))


@pytest.mark.parametrize(("shape", "scale"), [((2, 2), 1), ((4, 3), 1e200), ((4, 4), 1e-200), ((1, 4), 1)])
def test_singular_values_of_many_tiny_matrices(shape, scale):
    x = np.random.default_rng(0).integers(-2, 3, (2000, *shape)).astype(np.float64)
    found = tf.linalg.svd(x * scale, compute_uv=False).numpy() / scale
    np.testing.assert_allclose(found, np.linalg.svd(x, compute_uv=False), atol=1e-14)


def test_many_base64_strings():
    plain = [np.random.default_rng(size).bytes(size) for size in range(100)]
    padded = list(map(base64.urlsafe_b64encode, plain))
    assert tf.io.decode_base64(padded + [text.rstrip(b"=") for text in padded]).numpy().tolist() == plain * 2
    for bad in (b"YQ=", b"Y", b"+/+/", b"YQ==YQ==", b"====", b"Y===", b"YQ=a", b"\xff\xff"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="web-safe"):
            tf.io.decode_base64([*padded, bad])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_photos_resize_like_floats(channels, wrap, vector_bits):
    resize = wrap(tf.image.resize)
    for shape, size in (((2, 301, 403), (97, 130)), ((1, 5, 1), (9, 1)), ((1, 1, 2), (3, 7)), ((0, 4, 4), (2, 2))):
        images = tf.constant(np.random.default_rng(0).integers(0, 256, (*shape, channels), np.uint8))
        np.testing.assert_allclose(resize(images, size), resize(tf.cast(images, tf.float32), size), atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "lower", "adjoint"), [(1, True, False), (3, False, True), (8, True, True), (13, False, False)]
)
def test_stacks_of_narrow_triangular_systems(columns, lower, adjoint, vector_bits):
    rng = np.random.default_rng(0)
    matrices, rhs = rng.random((90, 37, 37)) + 9 * np.eye(37), rng.random((2, 90, 37, columns))
    used = (np.tril if lower else np.triu)(matrices)
    want = np.linalg.solve(used.mT if adjoint else used, rhs)
    np.testing.assert_allclose(tf.linalg.triangular_solve(matrices, rhs, lower, adjoint), want, atol=1e-12)
