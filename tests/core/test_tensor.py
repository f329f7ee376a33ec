"""Tensors as Python objects. `conformance/test_conversion.py` compares many more cases with TensorFlow."""

import copy
import pickle

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.core import tensor


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, tf.bool),
        (1, tf.int32),
        ([1, 2**40], tf.int64),
        ([1, 2.5], tf.float32),
        (1e300, tf.float64),
        (1j, tf.complex128),
        ([], tf.float32),
        (["a", b"b"], tf.string),
        (np.int64(1), tf.int64),
        (np.zeros(2, np.uint8), tf.uint8),
        ([np.int64(1), 2], tf.int32),
        ([np.zeros(2), np.zeros(2)], tf.float64),
        ([np.float32(1), 0.1], tf.float32),
        (tf.TensorShape([]), tf.int32),
    ],
)
def test_default_dtype(value, dtype):
    assert tf.constant(value).dtype is tf.convert_to_tensor(value).dtype is dtype


@pytest.mark.parametrize(
    ("value", "dtype", "problem"),
    [
        (1.5, tf.int32, TypeError),
        ("a", tf.int32, TypeError),
        (1, tf.string, TypeError),
        (np.ones(1), tf.string, ValueError),
        (300, tf.uint8, ValueError),
        (-1, tf.uint32, ValueError),
        (2**70, None, ValueError),
        ([[1], [1, 2]], None, ValueError),
        ([["a"], "b"], None, ValueError),
        ([1, "a"], None, ValueError),
        (None, None, ValueError),
    ],
)
def test_refused_values(value, dtype, problem):
    with pytest.raises(problem):
        tf.constant(value, dtype)


def test_numpy_values_are_cast_but_tensors_are_not():
    assert tf.constant(np.float64(2.5), tf.int32).numpy() == 2
    assert tf.constant(np.array([1, 2], object), tf.float32).numpy().tolist() == [1, 2]
    assert tf.constant(2**70, tf.float64).numpy() == 2.0**70
    with pytest.raises(ValueError, match=r"tf\.cast"):
        tf.convert_to_tensor(tf.constant(1), tf.float32)


def test_a_hint_never_truncates():
    assert tf.convert_to_tensor(1, dtype_hint=tf.float64).dtype is tf.float64
    assert tf.convert_to_tensor(np.array(1.5), dtype_hint=tf.int32).dtype is tf.float64
    assert tf.convert_to_tensor(300, dtype_hint=tf.uint8).dtype is tf.int32


def test_python_operands_take_the_tensors_dtype():
    x = tf.constant([1, 2], tf.float64)
    assert (x * 0.1).numpy().tolist() == [0.1, 0.2]
    assert (np.ones(2, np.float32) + x).dtype is tf.float64
    with pytest.raises(tf.errors.InvalidArgumentError):
        x + tf.constant(1.0)


def test_text():
    assert str(tf.constant([1, 2])) == "tf.Tensor([1 2], shape=(2,), dtype=int32)"
    assert repr(tf.constant(1.5)) == "<tf.Tensor: shape=(), dtype=float32, numpy=1.5>"
    assert f"{tf.constant(1.25):.1f}" == "1.2"


def test_sequence_and_number_protocols():
    x = tf.constant([[1, 2], [3, 4], [5, 6]])
    assert len(x) == 3
    assert [row.numpy().tolist() for row in x] == [[1, 2], [3, 4], [5, 6]]
    assert (bool(x[0, 0]), int(x[1, 0]), float(x[1, 1]), "abc"[x[0, 0]]) == (True, 3, 4.0, "b")
    for use in (len, iter, hash):
        with pytest.raises(TypeError):
            use(x[0, 0])
    with pytest.raises(ValueError):
        bool(x)


def test_a_symbolic_tensor_has_no_value():
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(float)(tf.constant(1.0))


@pytest.mark.parametrize("export", [lambda x: x.numpy(), np.asarray, np.array, np.from_dlpack, tf.get_static_value])
def test_arrays_on_either_side_are_copies(export):
    source = np.zeros(3)
    x = tf.constant(source)
    source[0] = 1
    exported = export(x)
    if exported.flags.writeable:
        exported[1] = 1
    assert not x.numpy().any()


def test_sharing_on_request_is_read_only():
    assert not np.asarray(tf.constant([1, 2]), copy=False).flags.writeable


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: tf.experimental.dlpack.from_dlpack(tf.experimental.dlpack.to_dlpack(x)),
    ],
)
def test_round_trips_of_views(duplicate):
    for x in (tf.range(6.0)[::-2], tf.ones([2, 3], tf.int8), tf.constant(1.5)):
        np.testing.assert_array_equal(duplicate(x).numpy(), x.numpy(), strict=True)


def test_empty_tensors_are_false():
    assert not tf.zeros([0, 3]) and not tf.Variable(tf.zeros([0]))


def test_round_and_newaxis():
    assert round(tf.constant([0.5, 1.5]))[:, tf.newaxis].numpy().tolist() == [[0], [2]]
    with pytest.raises(ValueError, match="ndigits"):
        round(tf.constant(0.25), 1)


def test_a_symbolic_tensor_has_no_numpy():
    assert not tf.function(lambda x: hasattr(x, "numpy"))(tf.ones([2]))
    with pytest.raises(AttributeError, match=r"tf\.print"):
        tf.function(lambda x: x.numpy())(tf.ones([2]))


def test_an_unknown_size_in_a_shape_is_explained():
    with pytest.raises(ValueError, match=r"tf\.shape"):
        tf.function(lambda x: tf.zeros([x.shape[0]])).get_concrete_function(tf.TensorSpec([None]))


def test_const_takes_a_proto_of_its_own_dtype():
    proto = tf.make_tensor_proto(1.5)
    assert tf.raw_ops.Const(value=proto, dtype=tf.float32) == 1.5
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"float32.*int32"):
        tf.raw_ops.Const(value=proto, dtype=tf.int32)
    with tf.Graph().as_default(), pytest.raises(ValueError, match=r"float32.*int32"):
        tf.raw_ops.Const(value=proto, dtype=tf.int32)


def test_an_operator_that_is_never_installed_is_reported(monkeypatch):
    x = tf.ones([2]) * 2
    monkeypatch.setattr(tensor.Operand, "__neg__", tensor._load_then("__neg__"))
    with pytest.raises(RuntimeError, match="no __neg__"):
        _ = -x


def test_a_list_of_objects_that_stand_for_tensors_keeps_their_gradients():
    class Weight:
        dtype = "float32"

        def __tf_tensor__(self, dtype=None, name=None):
            return tf.convert_to_tensor(variable, dtype)

    def gradient():
        with tf.GradientTape() as tape:
            total = tf.reduce_sum([[1, Weight()], [Weight(), Weight()]])
        return tape.gradient(total, variable)

    variable = tf.Variable(2.0)
    assert gradient() == tf.function(gradient)() == 3


def test_a_list_is_cast_only_to_a_dtype_that_its_first_tensor_lacks():
    x, n = tf.constant(2.0), tf.constant(3)
    for _ in range(20):  # until it has a plan
        assert tf.reshape(tf.ones(6), [x, n]).shape == (2, 3)
    assert tf.convert_to_tensor([[x], [n]], tf.int64).numpy().tolist() == [[2], [3]]
    for mixed in ([x, n], [[x], [n]]):
        with pytest.raises(ValueError, match=r"tf\.cast"):
            tf.convert_to_tensor(mixed)


def test_a_symbolic_tensor_is_a_python_number_if_its_value_is_static():
    @tf.function(autograph=False)
    def axis_of(x):
        with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
            int(x)
        return int(tf.where(False, 0, tf.rank(x) - 1))

    assert axis_of(tf.ones([1, 1])) == 1


def test_indexed_slices_count_as_a_tensor():
    slices = tf.IndexedSlices(tf.ones([1]), tf.constant([0]))
    assert tf.is_tensor(slices) and tf.get_static_value(slices) is None


def test_references_can_be_the_keys_of_a_nest():
    variables = [tf.Variable(float(i)) for i in range(3)]
    doubled = tf.nest.map_structure(lambda x: 2 * x, {x.ref(): x for x in variables})
    assert [doubled[x.ref()].numpy() for x in variables] == [0, 2, 4]
    assert sorted(doubled) == sorted(x.ref() for x in variables[::-1])
