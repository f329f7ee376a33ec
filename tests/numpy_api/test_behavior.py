"""What experimental_enable_numpy_behavior does to tensors, and that it leaves the rest of the library alone."""

import operator

import numpy as np
import pytest

import thalweg as tf
from tests.numpy_api.calls import KEYS
from tests.ops.record import all_records, assert_same, gradient_of, is_inexact, weights_for
from thalweg._engine.core import dispatch
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg.experimental.numpy._promotion import settings

tnp = tf.experimental.numpy
BLOCK = np.arange(120.0).reshape(4, 3, 5, 2)


@pytest.fixture
def enable():
    """Gives the switch, which users can't turn back, and afterwards puts the classes as they were."""
    dispatch.claim_operators(tf.RaggedTensor)  # this also wraps the operators, for good
    saved, chosen = {cls: dict(vars(cls)) for cls in (Operand, Tensor)}, dict(vars(settings))
    yield tnp.experimental_enable_numpy_behavior
    vars(settings).update(chosen)
    for cls, members in saved.items():
        for name, member in list(vars(cls).items()):
            if name not in members:
                delattr(cls, name)
            elif member is not members[name]:
                setattr(cls, name, members[name])


def test_nothing_changes_until_it_is_enabled():
    x = tnp.ones(2, int)
    assert not hasattr(x, "astype")
    with pytest.raises(TypeError):
        x + 0.5


def test_methods(enable):
    enable()
    calls = [
        *(lambda x: x.T, lambda x: x.transpose(), lambda x: x.transpose(1, 0, 3, 2), lambda x: x.data[1, 1, 1, 1]),
        *(lambda x: x.transpose((1, 0, 3, 2)), lambda x: x.reshape(6, -1), lambda x: x.reshape((6, -1), order="F")),
        *(lambda x: x.ravel(), lambda x: x.flatten("F"), lambda x: x.astype(int), lambda x: x.clip(3, 9), lambda x: +x),
        *(lambda x: x.max(), lambda x: x.min(1), lambda x: x.mean(0), lambda x: x.size, lambda x: x.tolist()),
    ]
    for call in calls:
        np.testing.assert_array_equal(call(tf.constant(BLOCK)), call(BLOCK), strict=True)
    assert round(tf.constant(1.26, tf.float64), 1) == 1.3
    assert np.mean(tf.constant([1, 2])) == 1.5  # NumPy hands this to the method
    with pytest.raises(ValueError, match="tolist"):
        tf.function(lambda x: x.tolist())(tf.ones(2))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "ge", "eq", "matmul"])
def test_operators_promote(enable, name):
    enable()
    apply, x = getattr(operator, name), np.array([1, 2], np.int32)
    for y in (
        np.array([2, 3], np.float32),
        np.array([3, 1], np.int64),
        *([] if name == "matmul" else [1.5, 3, [1.5, 2]]),
    ):
        for other in [y, tf.constant(y), tf.Variable(y)] if isinstance(y, np.ndarray) else [y]:
            np.testing.assert_allclose(apply(tf.constant(x), other).numpy(), apply(x, y), strict=True)
            np.testing.assert_allclose(apply(other, tf.constant(x)).numpy(), apply(y, x), strict=True)


def test_other_operands_keep_their_meaning(enable):
    enable()
    assert tf.constant("a") + "b" == "ab"
    assert (tf.constant(1) == None) is False  # noqa: E711
    assert (tf.constant(1) + tf.ragged.constant([[1], []])).to_list() == [[2], []]


def test_options(enable):
    enable(prefer_float32=True)
    assert [tnp.array(x).dtype for x in (1.5, [1j], 1, np.ones(1))] == [tf.float32, tf.complex64, tf.int64, tf.float64]
    assert (tf.ones([], tf.half) * 1.5).dtype is tf.half
    enable(dtype_conversion_mode="off")
    assert tf.range(3)[[2, 0]].tolist() == [2, 0]
    with pytest.raises(TypeError):
        tf.range(3) + 0.5
    with pytest.raises(tf.errors.UnimplementedError, match="'safe'"):
        enable(dtype_conversion_mode="safe")
    with pytest.raises(ValueError, match="'other'"):
        enable(dtype_conversion_mode="other")


@pytest.mark.parametrize("key", KEYS)
def test_indexing(enable, key):
    enable()

    def picked(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x[tf.nest.map_structure(lambda part: tf.constant(part) if type(part) is np.ndarray else part, key)]
        return y, tf.convert_to_tensor(tape.gradient(y, x))

    counts = np.zeros_like(BLOCK)
    np.add.at(counts, key, 1)
    for run in picked, tf.function(picked, input_signature=[tf.TensorSpec([None] * 4, tf.float64)], autograph=False):
        for got, want in zip(run(tf.constant(BLOCK)), (BLOCK[key], counts)):
            np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_bad_indices(enable):
    enable()
    x = tf.ones([2, 3])
    for key in np.s_[[0.5]], np.s_[[0], [0], [0]], np.s_[..., [0], ...], np.s_[:, [True, False]]:
        with pytest.raises(IndexError):
            x[key]
    unsized = tf.function(lambda x: x[:, [True, False]], input_signature=[tf.TensorSpec([None, None])])
    for call in lambda: x[[2]], lambda: x[[-3]], lambda: x[[0], [3]], lambda: unsized(x):
        with pytest.raises(tf.errors.InvalidArgumentError):
            call()


def test_the_library_does_not_depend_on_the_plain_operators(enable):
    """Our own functions and gradients use operators too, so `float32_tensor * np.float64(2)` there is a fault."""

    def results(record):
        call = record.calls(record.dtypes[0])[0]
        run, tensors = record.bind(tf, call), [tf.constant(x) for x in call.arrays]
        tf.random.set_seed(0)
        outputs = run(*tensors)
        if record.differentiable and any(map(is_inexact, tensors)) and any(map(is_inexact, outputs)):
            outputs += gradient_of(tf, run, weights_for(outputs))(*tensors)
        return [x for x in outputs if x.dtype not in (tf.resource, tf.variant)]

    records = all_records()
    before = [results(record) for record in records]
    enable()
    for record, want in zip(records, before):
        assert_same(results(record), want, record.name)
