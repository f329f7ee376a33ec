"""Arguments at the edge of what ops take, which must fare alike eagerly and in a function."""

import itertools

import numpy as np
import pytest

import thalweg as tf
from tests.ops.test_arrays import gradient, lowerings

raw = tf.raw_ops
REFUSED = (tf.errors.InvalidArgumentError, ValueError)
both_ways = pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])

READERS = {
    "get": lambda **given: raw.TensorListGetItem(index=0, **given),
    "pop": lambda **given: raw.TensorListPopBack(**given)[1],
    "stack": lambda **given: raw.TensorListStack(**given)[0],
    "gather": lambda **given: raw.TensorListGather(indices=[0], **given)[0],
    "concat": lambda **given: raw.TensorListConcatV2(leading_dims=np.int64([]), **given)[0],
}


@both_ways
@pytest.mark.parametrize("reader", READERS)
def test_list_readers_check_their_element_shape(reader, wrap):
    @wrap
    def read(rows, declared):
        items = raw.TensorListFromTensor(tensor=rows, element_shape=declared)
        return READERS[reader](input_handle=items, element_shape=[3], element_dtype=tf.float32)

    for rows, declared in (tf.ones([1, 2]), -1), (tf.ones([1, 2]), [2]), (tf.zeros([1, 2]), [2]):
        with pytest.raises(REFUSED, match="shape"):
            read(rows, declared)
    assert read(tf.zeros([1, 2]), -1).numpy().tolist() == [0, 0, 0]


@both_ways
def test_scattering_grows_a_list(wrap):
    def scattered(x, indices):
        items = raw.TensorListFromTensor(tensor=x, element_shape=-1)
        items = raw.TensorListScatterIntoExistingList(input_handle=items, tensor=5 * x[:1], indices=indices)
        return raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=x.dtype)

    function, x = wrap(scattered), tf.constant([1.0, 2.0])
    for index, expected, slopes in (3, [1, 2, 0, 5], [6, 1]), (1, [1, 5], [6, 0]):
        assert function(x, tf.constant([index])).numpy().tolist() == expected
        assert gradient(function, x, tf.constant([index])).numpy().tolist() == slopes


def test_scattering_into_an_array_of_fixed_size_compiles_whole():
    def slopes(x, indices):
        return gradient(lambda x: tf.TensorArray(x.dtype, 3).scatter(indices, x).stack() * [1.0, 2.0, 3.0], x)

    x = tf.ones([2])
    concrete = tf.function(slopes).get_concrete_function(x, tf.constant([0, 0]))
    assert concrete(x, tf.constant([2, 0])).numpy().tolist() == [3, 1]
    assert concrete(x, tf.constant([1, 2])).numpy().tolist() == [2, 3]
    assert lowerings(concrete) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="3 is outside"):
        concrete(x, tf.constant([3, 0]))


@both_ways
@pytest.mark.parametrize(
    ("lookup", "place"),
    [
        (tf.nn.embedding_lookup_sparse, [-1, 0]),
        (tf.nn.safe_embedding_lookup_sparse, [-1, 0]),
        (tf.nn.safe_embedding_lookup_sparse, [1, -1, 0]),
    ],
)
def test_bags_have_no_negative_rows(lookup, place, wrap):
    ids = tf.SparseTensor([place, [1] * len(place)], [0, 1], [2] * len(place))
    with pytest.raises(tf.errors.InvalidArgumentError, match="-1 is outside"):
        wrap(lambda ids: lookup(tf.eye(2), ids, None))(ids)


@both_ways
@pytest.mark.parametrize("size", [2**40, 2**62, 2**70])
def test_absurd_attributes(size, wrap):
    def sample(range_max):
        return tf.random.fixed_unigram_candidate_sampler(
            [[0]], 1, 1, False, range_max, num_reserved_ids=size, unigrams=[1.0]
        )

    for call in (
        lambda: tf.strings.ngrams(["a"], size, pad_values="_"),
        lambda: tf.strings.ngrams(["a"], 2, pad_values="_", padding_width=size),
        lambda: sample(3),
        lambda: sample(size + 1),
    ):
        with pytest.raises(REFUSED, match=r"fit int|range_max"):
            wrap(call)()


@both_ways
def test_wrong_ranks(wrap):
    for matrix in 1.0, [1.0]:
        with pytest.raises(ValueError, match="has no axis"):
            wrap(tf.linalg.lstsq)(matrix, [[1.0]])
    for axis in [0], [0, 1], 0.5:
        with pytest.raises(TypeError, match="must be one integer"):
            wrap(tf.boolean_mask)(tf.eye(2), [True, False], axis)


@both_ways
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumprod_gradient_with_any_zeros(exclusive, reverse, wrap):
    def product(x):
        return tf.math.cumprod(x, 1, exclusive, reverse)

    x = np.array(list(itertools.product([0, 1], repeat=6))) * [2.0, -3, 5, 0.5, -1, 4]
    # The products are linear in each element, so a slope is their change as it goes from 0 to 1.
    changes = [product(np.where(at, 1, x)) - product(np.where(at, 0, x)) for at in np.eye(6, dtype=bool)]
    np.testing.assert_array_equal(wrap(gradient)(product, tf.constant(x)), np.sum(changes, 2).T)


@both_ways
def test_cumprod_gradient_where_zeros_hide_an_overflow(wrap):
    x = tf.constant([0, 1e200, 1e200, 0, 0], tf.float64)
    assert wrap(gradient)(lambda x: tf.math.cumprod(x)[-1], x).numpy().tolist() == [0] * 5


@pytest.mark.parametrize("shape", [[2, 2, 2], None])
def test_product_gradient_where_the_product_is_out_of_range(shape):
    x = np.array([[[1e200, 1e200], [1e-200, 1e-200]], [[1, 1e-100], [0.5, 1]]])
    slope = tf.function(lambda x: gradient(lambda x: tf.reduce_prod(x, [-1, 0]), x), [tf.TensorSpec(shape, tf.float64)])
    np.testing.assert_allclose(slope(x)[0], [[1e100, 1e100], [5e-201, 5e-201]], rtol=1e-14)


@pytest.mark.parametrize(("fast", "rows"), [(False, [2, 0]), (True, [2, 0, 2])])
def test_the_gradient_of_bags_has_a_row_for_each_distinct_id(fast, rows):
    table, ids = tf.Variable(tf.eye(3)), tf.SparseTensor([[0, 0], [0, 1], [1, 0]], [2, 0, 2], [2, 2])
    with tf.GradientTape() as tape:
        bags = tf.nn.embedding_lookup_sparse(table, ids, None, "sum", allow_fast_lookup=fast)
    assert tape.gradient(bags, table).indices.numpy().tolist() == rows
