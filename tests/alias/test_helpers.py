"""The functions behind TensorFlow's private paths. They work without the alias, so these run in this process."""

import numpy as np
import pytest

import thalweg as tf
from thalweg._alias import finder, helpers, sparse_matrices, spec_registry
from thalweg._alias.helpers import dynamic_update_slice, smart_cond


def ways(function, *tensors):
    """The function as it is, compiled, and traced with no sizes."""
    specs = [tf.TensorSpec([None] * x.shape.rank, x.dtype) for x in tensors]
    return [way(*tensors) for way in (function, tf.function(function, jit_compile=True), tf.function(function, specs))]


@pytest.mark.parametrize(
    ("shape", "extent", "indices", "start"),
    [
        ((4, 5), (2, 3), [1, 2], [1, 2]),
        ((4, 5), (2, 3), [2**40, -1], [2, 0]),
        ((2, 5, 3), (2, 1, 3), [1, 3, 1], [0, 3, 0]),
        ((3, 2), (3, 2), [1, 1], [0, 0]),
        ((3,), (0,), [1], [1]),
        ((), (), [], []),
    ],
)
def test_an_update_moves_until_it_fits(shape, extent, indices, start):
    random = np.random.default_rng(0)
    x, update, weights = (random.normal(size=size) for size in (shape, extent, shape))
    window = tuple(slice(i, i + n) for i, n in zip(start, extent))
    updated, at_x = x.copy(), weights.copy()
    updated[window], at_x[window] = update, 0

    def with_gradients(x, update, indices):
        with tf.GradientTape() as tape:
            tape.watch([x, update])
            y = dynamic_update_slice(x, update, indices)
        assert y.shape.as_list() == x.shape.as_list()
        return y, *tape.gradient(y, [x, update], tf.constant(weights), "zero")

    for results in ways(with_gradients, tf.constant(x), tf.constant(update), tf.constant(indices, tf.int64)):
        for got, want in zip(results, (updated, at_x, weights[window])):
            np.testing.assert_array_equal(got, want, strict=True)


def test_a_loop_fills_a_cache():
    def filled(cache):
        for i in tf.range(3):
            cache = dynamic_update_slice(cache, tf.fill([2, 1], i + 1), [0, i])
        return cache

    assert all(y.numpy().tolist() == [[1, 2, 3]] * 2 for y in ways(filled, tf.zeros([2, 3], tf.int32)))


@pytest.mark.parametrize(("extent", "indices"), [([2], [0, 0]), ([1, 1], [0]), ([1, 3], [0, 0]), ([3, 2], [0, 0])])
def test_an_update_that_can_not_fit_is_refused(extent, indices):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
        dynamic_update_slice(tf.zeros([2, 2]), tf.ones(extent), indices)


@pytest.mark.parametrize(("value", "want"), [(3.0, [9, 6]), (-3.0, [3, -1])])
def test_a_condition_that_is_known_only_at_run_time(value, want):
    def with_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = smart_cond(x > 0, lambda: x * x, lambda: -x)
        return tf.stack([y, tape.gradient(y, x)])

    assert all(y.numpy().tolist() == want for y in ways(with_gradient, tf.constant(value)))


def test_a_known_condition_traces_one_branch():
    @tf.function
    def chosen(x):
        conditions = True, 1, np.True_, tf.constant(True), tf.shape(x)[0] > 1
        return [smart_cond(False, pytest.fail, lambda: 1), *[smart_cond(c, lambda: 1, pytest.fail) for c in conditions]]

    assert chosen(tf.ones(2)) == [1] * 6


def test_a_variable_is_read_on_each_call():
    flag = tf.Variable(True)
    chosen = tf.function(lambda: smart_cond(flag, lambda: 1, lambda: 2))
    assert chosen() == 1
    flag.assign(False)
    assert chosen() == 2


def test_a_sparse_matrix_is_squared():
    def squared(values):
        box = sparse_matrices.sparse_tensor_to_csr_sparse_matrix([[1, 0], [0, 1], [1, 0]], values, [2, 2])
        product = sparse_matrices.sparse_matrix_sparse_mat_mul(box, box, tf.float32)
        return tf.sparse.to_dense(
            tf.SparseTensor(*sparse_matrices.csr_sparse_matrix_to_sparse_tensor(product, "float32"))
        )

    assert all(y.numpy().tolist() == [[8, 0], [0, 8]] for y in ways(squared, tf.constant([1.0, 2.0, 3.0])))


@pytest.mark.parametrize("kind", ["TensorSpec", "SparseTensorSpec", "RaggedTensorSpec", "TensorArraySpec"])
def test_a_spec_comes_back_from_its_name_and_state(kind):
    spec = getattr(tf, kind)([2, None], tf.int64)
    assert spec_registry.get_name(type(spec)) == f"tf.{kind}"
    assert spec_registry.lookup(f"tf.{kind}")._deserialize(spec._serialize()) == spec


def test_only_registered_specs_have_names():
    class Named(tf.experimental.ExtensionType):
        __name__ = "tests.alias.Named"

    assert spec_registry.lookup(spec_registry.get_name(Named.Spec)) is Named.Spec
    for call, argument in (
        (spec_registry.lookup, "tf.Variable"),
        (spec_registry.get_name, type("TensorSpec", (), {})),
    ):
        with pytest.raises(ValueError, match="registered"):
            call(argument)


def test_sparse_and_ragged_tensors_count_as_composites():
    composites = tf.ragged.constant([[1], []]), tf.sparse.from_dense([1]), tf.data.Dataset.range(1)
    assert all(isinstance(x, helpers.CompositeTensor) for x in composites)
    assert not any(isinstance(x, helpers.CompositeTensor) for x in (tf.ones(1), tf.TensorArray(tf.int32, 1)))


def test_the_batch_size_by_which_keras_shards_a_dataset():
    size = finder.private_module("python.data.experimental.ops.distribute").compute_batch_size
    rows, zipped = tf.data.Dataset.range(10), tf.data.Dataset.zip
    fours = rows.batch(4)
    known = [fours, rows.padded_batch(4), rows.batch(4, True).map(abs), zipped(fours, fours), rows.batch(2).batch(4)]
    known.append(fours.cache().shuffle(2).repeat().shard(2, 0).with_options(tf.data.Options()).prefetch(1))
    assert [int(size(x)) for x in known] == [4] * 6
    unknown = [fours.map(lambda x: x[:2]), *(zipped(rows.batch(2, x), rows.batch(3, x)) for x in (False, True))]
    assert [int(size(x)) for x in unknown] == [-1] * 3
