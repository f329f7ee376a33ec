"""Compares how values become tensors, and how tensors behave as Python objects, with real TensorFlow."""

import copy
import operator
import pickle

import numpy as np
import pytest
import tensorflow
from tensorflow.python import pywrap_tfe

import thalweg

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from NumPy's lossy casts

DTYPES = [None, "bool", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64", "complex64", "string"]
# fmt: off
VALUES = [
    0, 1, 200, 0.0, 0.1, 2.0, 1e5, np.inf, np.nan, 1j, "a", "é", b"a\0", None, object, {1: 2}, {1},
    bytearray(b"ab"), [], [[]], (), [1, 2], (1, 2), [1, 2.5], [2.5, 1], [1, True], [1.5, True], ["a", b"b"],
    [["a"], ["b"]], ["a", 1], [1, "a"], [None], [[1], [1, 2]], [1, [2]], [range(2), (2, 3)],
    np.True_, np.uint8(3), np.int32(3), np.int64(3), np.int64(2**40), np.float16(0.5), np.float32(0.1), np.float64(0.1),
    np.complex64(1j), np.array(1.5), np.array([], np.int8), np.array([True]), np.array([1, 300]), np.array([1.5, 2]),
    np.array([1j]), np.array([1, 2], object), np.array([1], ">i4"), np.arange(6).reshape(2, 3).T[::-1],
    [np.int64(1), 2], [1, np.int64(2)], [np.int64(1), np.int64(2)], [np.uint8(1)], [np.float16(1)], [np.int32(1), 0.5],
    [np.float64(0.1), 1], [0.1, np.float64(0.1)], [np.float32(1), 0.1], [np.arange(2), [2, 3]], [np.ones(2, np.uint8)],
    [np.ones(2), np.ones(2)], [np.ones(2, "f"), np.ones(2)], [np.array(1), np.array(2)], [np.ones(0)],
    [np.array(["a"]), np.array(["b"])],
]
# These differ for some dtypes, so only the listed ones are compared.
PARTLY_ALIKE = [
    # Booleans become numbers of any dtype; TensorFlow allows only some.
    *((value, [None, "bool", "int32", "float32", "string"]) for value in (True, [True, False])),
    # An integer that doesn't fit is an error; TensorFlow wraps it.
    *((value, [None, "bool", "int64", "float32"]) for value in (-1, 2**31, -(2**31), 2**40, [1, 2**40])),
    (2**63, ["uint64", "int64", "float64"]), (2**70, [None, "int64", "float16", "float32", "float64"]),
    # A float beyond float32 becomes float64 by default; TensorFlow refuses it.
    (1e300, ["float32", "float64", "int32"]),
    # TensorFlow has no kernel to make the other dtypes from a range.
    (range(3), [None, "int64", "float32"]),
    # Strings never become booleans.
    *((value, [None, "string", "int32"]) for value in (np.str_("a"), np.array(["a", "bc"]), np.array([b"a"], object))),
]
OPERANDS = [2, 2.5, [1, 2], [0.5, 2], np.array([1, 2]), np.array([1.0, 2.0]), np.float32(2), np.int64(2), "a", None]
TENSORS = [
    1, 0, 1.5, 0.1, True, 1j, "a", b"", [3], [0.0], [[1]], [], [1, 2], ["a", "b"], [[1.5, 2], [3, 4]], np.float64(0.1),
    np.float16(0.1), np.uint8(3), np.arange(2000), np.zeros((0, 3)),
]
KEYS = [
    0, -1, 2, -3, 2**40, (), None, ..., (0, 1), (0, 0, 0, 0), np.int64(1), np.array(1), 1.0, "a", np.array([0]),
    (..., ...), np.s_[:], np.s_[::-1], np.s_[5:], np.s_[-9:9], np.s_[::0], np.s_[:1.0], np.s_[: np.int8(1)],
    np.s_[: 2**40], np.s_[None, ..., None, 1], np.s_[1, ::-2, 3:0:-1], np.s_[:, :, :, None], [slice(1), 0],
]
# fmt: on
USES = {
    **{use.__name__: use for use in (str, repr, len, list, hash, np.asarray, np.square, np.mean, copy.deepcopy)},
    "format": lambda x: f"{x}",
    "format with a spec": lambda x: f"{x:.2f}",
    "numpy": lambda x: x.numpy(),
    "asarray with a dtype": lambda x: np.asarray(x, np.complex128),
    "ndim": lambda x: x.ndim,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
}


def outcome(function, tf, *args):
    """What a call gives, in a form that compares across the two libraries: the result, or the exception's class."""
    pywrap_tfe.TFE_ClearScalarCache()  # it confuses equal scalars of different types, such as 1 and True
    try:
        result = function(tf, *args)
    except Exception as problem:
        return type(problem).__name__
    if isinstance(result, tf.Tensor):
        return result.dtype.name, tuple(result.shape), repr(np.asarray(result).tolist())
    return type(result).__name__, repr(result)


def assert_alike(function, *args):
    assert outcome(function, thalweg, *args) == outcome(function, tensorflow, *args), args


def each(name, values):
    return pytest.mark.parametrize(
        name, values, ids=lambda value: " ".join(repr(value).split(" at 0x")[0].split())[:40]
    )


@each("case", [*((value, DTYPES) for value in VALUES), *PARTLY_ALIKE])
def test_constant_and_convert_to_tensor(case):
    value, dtypes = case
    for dtype in dtypes:
        assert_alike(lambda tf, dtype: tf.constant(value, dtype), dtype)
        assert_alike(lambda tf, dtype: tf.convert_to_tensor(value, dtype), dtype)


@each("value", [1, 0.1, 1j, "a", [], [1, 2.5], np.int64(3), np.arange(2), None])
def test_dtype_hint(value):
    for hint in ("int32", "int64", "float64"):
        assert_alike(lambda tf, hint: tf.convert_to_tensor(value, dtype_hint=hint), hint)


def test_values_that_hold_tensors():
    for dtype in (None, "float32", "float64"):
        assert_alike(lambda tf, dtype: tf.convert_to_tensor(tf.constant(1.5), dtype), dtype)
        assert_alike(lambda tf, dtype: tf.convert_to_tensor(tf.Variable(1.5), dtype), dtype)
        assert_alike(lambda tf, dtype: tf.constant(tf.constant(1.5), dtype), dtype)
    assert_alike(lambda tf: tf.convert_to_tensor([[1, tf.constant(2.5)], [tf.Variable(3.0), 4]]))
    assert_alike(lambda tf: tf.convert_to_tensor([tf.ones(2), tf.ones(3)]))
    for dims in ([], [2, 3], [2**40], [None], None):
        assert_alike(lambda tf, dims: tf.convert_to_tensor(tf.TensorShape(dims)), dims)


@each("shape", [[], [2, 3], [6], [4], [0]])
def test_constant_with_a_shape(shape):
    for value in (7, [7], range(6)):
        assert_alike(lambda tf, value: tf.constant(value, shape=shape), value)


@each("op", [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.lt, operator.eq])
@each("dtype", ["int32", "float32", "float64"])
def test_mixed_operands(op, dtype):
    for other in OPERANDS:
        assert_alike(lambda tf, other: op(other, tf.constant([1, 2], dtype)), other)
        if op is not operator.add:  # where `tensor + other` can't convert, TensorFlow alone raises an OpError
            assert_alike(lambda tf, other: op(tf.constant([1, 2], dtype), other), other)
    assert_alike(lambda tf: op(tf.constant([1, 2], dtype), tf.Variable([2, 4], dtype=dtype)))
    assert_alike(lambda tf: op(tf.constant([1, 2], dtype), tf.constant([1, 2], "int64")))


@each(
    "use",
    [
        lambda tf, x, n: tf.convert_to_tensor([[x, n], (1, tf.Variable(x))], "int64"),
        lambda tf, x, n: tf.reshape(tf.ones(6), [x, 3]),
        lambda tf, x, n: tf.zeros([x]),
        lambda tf, x, n: x * [n] + [n, 1] / x,
        lambda tf, x, n: tf.SparseTensor([[0, 0]], [1], (n, n)).dense_shape,
        lambda tf, x, n: tf.scatter_nd(np.array([[1]], np.int64), [x], [n]),
    ],
)
def test_the_tensors_in_a_list_are_cast(use):
    assert_alike(lambda tf: use(tf, tf.constant(2.0), tf.constant(3)))


@each("use", USES)
def test_use_as_a_python_object(use):
    for value in TENSORS:
        assert_alike(lambda tf, value: USES[use](tf.constant(value)), value)


@each("use", [bool, int, float, complex])
def test_use_as_a_python_number(use):
    for value in (0, 3, -1.5, 0.1, True, "a", "12", [1, 2], np.float64(0.1), np.uint8(3)):
        assert_alike(lambda tf, value: use(tf.constant(value)), value)


@each("key", KEYS)
def test_indexing(key):
    values = np.arange(24).reshape(2, 3, 4)
    assert_alike(lambda tf: tf.constant(values)[key])
    assert_alike(lambda tf: tf.Variable(values)[key])


@each("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex64"])
def test_dlpack_in_both_directions(dtype):
    values = np.arange(6).reshape(2, 3).astype(dtype)
    for source, target in ((thalweg, tensorflow), (tensorflow, thalweg)):
        capsule = source.experimental.dlpack.to_dlpack(source.transpose(values))
        np.testing.assert_array_equal(target.experimental.dlpack.from_dlpack(capsule).numpy(), values.T, strict=True)
