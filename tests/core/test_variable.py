"""Variables. Tests that take `tf` also run on TensorFlow, in conformance/."""

import copy
import pickle

import numpy as np
import pytest

import thalweg


def test_constructor(tf):
    with tf.name_scope("outer"):
        v = tf.Variable(lambda: [1, 2], False, True, None, "v", None, tf.float64, None, abs)
    assert (v.name, v.trainable, v.dtype, v.shape, v.constraint) == ("outer/v:0", False, tf.float64, [2], abs)
    assert (v.synchronization.name, v.aggregation.name) == ("AUTO", "NONE")
    v = tf.Variable(1.0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.MEAN)
    assert (v.trainable, v.synchronization.name, v.aggregation.name) == (False, "ON_READ", "MEAN")
    assert (
        repr(tf.Variable([1.0]))
        == "<tf.Variable 'Variable:0' shape=(1,) dtype=float32, numpy=array([1.], dtype=float32)>"
    )


@pytest.mark.parametrize(
    "options",
    [{"initial_value": None}, {"shape": [3]}, {"constraint": 1}, {"aggregation": "x"}, {"synchronization": 9}],
)
def test_bad_constructor_arguments(tf, options):
    with pytest.raises(ValueError):
        tf.Variable(**{"initial_value": [1.0], **options})


def test_an_unsupported_option_is_named():
    with pytest.raises(thalweg.errors.UnimplementedError, match="experimental_enable_variable_lifting"):
        thalweg.Variable(1.0, experimental_enable_variable_lifting=False)


@pytest.mark.parametrize("traced", [False, True])
def test_updates_leave_earlier_reads_alone(tf, traced):
    array = np.array([1.0, 2], np.float32)
    v = tf.Variable(array)
    other = tf.Variable(v)

    def f():
        before = v.read_value()
        v.assign_add([1, 1]).assign_sub([0, 3])
        return before, v + 0

    results = (tf.function(f) if traced else f)()
    array += 100
    v.assign([7, 7])
    assert [x.numpy().tolist() for x in (*results, other, v)] == [[1, 2], [2, 0], [1, 2], [7, 7]]


def test_bad_updates(tf):
    v = tf.Variable([1.0, 2])
    for update, error in [
        (lambda: v.assign([1.0]), ValueError),
        (lambda: v.assign(tf.constant([1, 2])), ValueError),
        (lambda: v.assign_add(1.0), tf.errors.InvalidArgumentError),
        (lambda: v[1:].assign([1.0, 2]), tf.errors.InvalidArgumentError),
        (lambda: v[2].assign(1.0), tf.errors.InvalidArgumentError),
        (lambda: v.__iadd__(1.0), RuntimeError),
        (lambda: hash(v), TypeError),
    ]:
        with pytest.raises(error):
            update()
    assert v.numpy().tolist() == [1, 2]


def test_a_variable_of_open_shape(tf):
    v = tf.Variable([1], shape=[None])
    grow = tf.function(lambda: v.assign(tf.concat([v, v], 0)))
    assert [len(grow()) for _ in range(3)] == [2, 4, 8] and v.shape.as_list() == [None]


KEYS = [1, -1, (1, 2), slice(1, None), (..., slice(None, None, -2)), (None, slice(0, 0)), (slice(None), None, 0)]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_slice_assignment(tf, key):
    expected = np.arange(15, dtype=np.float32).reshape(3, 5)
    v = tf.Variable(expected)
    for value, wrap in (expected[key] + 100, lambda f: f), (np.float32(-1), tf.function):
        expected[key] = value
        assert wrap(lambda x: v[key].assign(x))(value).numpy().tolist() == expected.tolist()


def test_compiled_slice_assignment_at_a_run_time_index():
    v = thalweg.Variable(np.zeros((3, 17), np.int32))
    put = thalweg.function(lambda i, row: v[i].assign(row), jit_compile=True)
    for i in 0, -1:
        put(thalweg.constant(i), thalweg.range(17))
    assert v.numpy().tolist() == [list(range(17)), [0] * 17, list(range(17))]
    with pytest.raises(thalweg.errors.InvalidArgumentError, match="out of range"):
        put(thalweg.constant(3), thalweg.range(17))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent(tf, clone):
    v = tf.Variable([1, 2], trainable=False, name="v")
    other = clone(v)
    v.assign_add([1, 1])
    assert (other.numpy().tolist(), other.name, other.trainable) == ([1, 2], "v:0", False)
