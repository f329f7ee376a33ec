"""Programs that pass SparseTensors around, run on Thalweg and on TensorFlow."""

import numpy as np
import pytest
import tensorflow

import thalweg

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def sample(tf, values=(1.0, -2.0, 0.5)):
    return tf.SparseTensor([[0, 1], [0, 3], [2, 0]], list(values), [3, 4])


def plain(tf, results):
    leaves = tf.nest.flatten(results, expand_composites=True)
    return [x.as_list() if isinstance(x, tf.TensorShape) else np.asarray(x).tolist() for x in leaves]


@program
def one_trace_serves_any_number_of_values(tf):
    shapes = []

    @tf.function
    def doubled(x):
        shapes.append([x.shape, x.indices.shape])
        return x, x * 2.0

    x = sample(tf)
    results = [doubled(x), doubled(tf.sparse.retain(x, [True, False, True])), doubled(tf.sparse.transpose(x))]
    return results, shapes, doubled.get_concrete_function(x).structured_outputs[0].shape


@program
def signatures_may_be_partial(tf):
    total = tf.function(lambda x: tf.sparse.reduce_sum(x, 0), input_signature=[tf.SparseTensorSpec([None, 4])])
    return total(sample(tf)), total(tf.sparse.eye(2, 4))


@program
def specs_compare_by_dense_shape(tf):
    exact, wide = tf.type_spec_from_value(sample(tf)), tf.SparseTensorSpec([None, 4])
    common = exact.most_specific_common_supertype([tf.SparseTensorSpec([5, 4])])
    facts = exact.is_subtype_of(wide), wide.is_subtype_of(exact), wide.is_compatible_with(sample(tf)), common == wide
    return facts, repr(exact), tf.SparseTensorSpec().is_compatible_with(exact), wide.is_compatible_with(tf.ones([3, 4]))


@program
def branches_keep_the_sizes_that_they_share(tf):
    @tf.function
    def choose(x, flag):
        return tf.cond(flag, lambda: x, lambda: tf.sparse.eye(2, 4))

    shape = choose.get_concrete_function(sample(tf), tf.constant(True)).structured_outputs.shape
    return shape, [choose(sample(tf), tf.constant(flag)) for flag in (True, False)]


@program
def loops_may_change_the_number_of_values(tf):
    def looped(n):
        def body(i, x):
            return i + 1, tf.sparse.add(x, tf.sparse.eye(3, 4))

        return tf.while_loop(lambda i, x: i < n, body, (0, sample(tf)))[1]

    def converted(n):
        x = sample(tf)
        for _ in tf.range(n):
            x = tf.sparse.retain(x * 2.0, x.values > 0)
            x.set_shape([3, 4])
        return x

    shape = tf.function(converted).get_concrete_function(tf.constant(2)).structured_outputs.shape
    return shape, [tf.function(f)(tf.constant(2)) for f in (looped, converted)]


@program
def invariants_let_the_dense_shape_grow(tf):
    spec = tf.SparseTensorSpec([None, 4])

    def grown(x):
        return tf.sparse.concat(0, [x, sample(tf)])

    def looped(n):
        invariants = (tf.TensorShape([]), spec)
        return tf.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, grown(x)), (0, sample(tf)), invariants)[1]

    def converted(n):
        x = sample(tf)
        for _ in tf.range(n):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(x, tf.TensorShape(None))])
            x = grown(x)
        return x

    return [tf.sparse.to_dense(tf.function(f)(tf.constant(2))) for f in (looped, converted)]


@program
def tapes_watch_the_values(tf):
    @tf.function
    def loss(x):
        return tf.reduce_sum(tf.sparse.sparse_dense_matmul(tf.square(x), tf.ones([4, 2])))

    x = sample(tf)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = loss(x)
        gradient = tape.gradient(y, x.values)
    return gradient, outer.gradient(gradient, x.values)


@program
def ordinary_functions_take_them(tf):
    x = sample(tf)
    same_places = [f(x) for f in (tf.abs, tf.sign, tf.square, tf.negative, tf.identity, tf.stop_gradient)]
    casts = tf.cast(x, tf.int32), tf.abs(tf.cast(x, tf.complex64)), sample(tf, (1, 2, 3)) / 2
    rounded = [tf.round(f(x * 0.4).values * 100) for f in (tf.tanh, tf.sin, tf.math.erf, tf.math.atanh)]
    sizes = tf.shape(x), tf.size(x, tf.int64), tf.rank(x), tf.compat.v1.shape(x), tf.compat.v1.size(x)
    return same_places, casts, rounded, sizes, [size.dtype.name for size in sizes], tf.is_tensor(x)


@program
def bincount_takes_them(tf):
    x = sample(tf, (1, 1, 4))
    options = [{}, {"axis": -1, "minlength": 6}, {"binary_output": True}, {"weights": sample(tf), "maxlength": 3}]
    return [tf.math.bincount(x, **given) for given in options]


@program
def ragged_rows_can_be_counted(tf):
    values, weights = tf.ragged.constant([[1, 1], [], [3]]), tf.ragged.constant([[1.0, 2.0], [], [4.0]])
    return tf.sparse.bincount(values), tf.sparse.bincount(values, weights, axis=-1)


@program
def map_fn_takes_and_gives_them(tf):
    def mapped(x):
        sums = tf.map_fn(tf.sparse.reduce_sum, x, fn_output_signature=tf.float32)
        eyes = tf.map_fn(tf.sparse.eye, tf.constant([1, 2]), fn_output_signature=tf.SparseTensorSpec([None, None]))
        return sums, eyes, tf.map_fn(lambda row: row * 2.0, x)

    return mapped(sample(tf)), tf.function(mapped)(sample(tf))


@program
def printing_names_the_parts(tf, path):
    tf.print(sample(tf), output_stream=f"file://{path}")
    return path.read_text()


@program
def sessions_feed_and_fetch_them(tf):
    v1 = tf.compat.v1
    value = v1.SparseTensorValue(np.array([[0, 1]]), np.float32([3]), np.array([2, 3]))
    with tf.Graph().as_default(), v1.Session() as session:
        x, fixed = v1.sparse_placeholder(tf.float32, [None, 3]), v1.sparse.placeholder(tf.float32, [2, 3])
        fetched = session.run({"x": x * 2.0, "dense": tf.sparse.to_dense(x)}, {x: value})
        shape = session.run(fixed.dense_shape)
        called = session.make_callable(v1.sparse_reduce_sum(x, reduction_axes=1), [x])(value)
        return fetched, type(fetched["x"]).__name__, x.shape, x.eval({x: tuple(value)}), shape, called


@program
def old_functions_work(tf):
    v1, ids = tf.compat.v1, sample(tf, (5, 2, 0))
    parts = v1.sparse_split(sp_input=ids, num_split=2, axis=1), v1.sparse_matmul(tf.ones([2, 3]), tf.eye(2), True)
    return (
        v1.sparse_merge(ids, sample(tf), 6),
        v1.sparse_to_dense([1], [3], 7),
        parts,
        v1.sparse_reduce_max_sparse(ids, 1),
    )


@program
def rows_can_be_masked_and_products_sampled(tf):
    rows = tf.sparse.mask(tf.IndexedSlices(tf.eye(3), tf.constant([4, 7, 1])), [7])
    a, b = tf.reshape(tf.range(12.0), [2, 2, 3]), tf.reshape(tf.range(12.0), [2, 3, 2])
    indices = tf.constant([[[0, 1], [1, 1]], [[1, 0], [0, 0]]])
    return rows, tf.sparse.sampled_addmm(indices, tf.ones([2, 2]), tf.constant([2, 2]), a, b, beta=2.0, alpha=0.5)


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_same_results(run, tmp_path):
    def results(tf):
        return plain(tf, run(tf, *[tmp_path / tf.__name__][: run.__code__.co_argcount - 1]))

    assert results(thalweg) == results(tensorflow)


@pytest.mark.parametrize("values", [(1.0, 2.0, 3.0), ("a", "", "bc")])
def test_each_reads_what_the_other_serialises(values):
    for writer, reader in ((thalweg, tensorflow), (tensorflow, thalweg)):
        want = sample(reader, values)
        strings = writer.io.serialize_many_sparse(sample(writer, values)).numpy()
        assert plain(reader, reader.io.deserialize_many_sparse(strings, want.dtype)) == plain(reader, want)
