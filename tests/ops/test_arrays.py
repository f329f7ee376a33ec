"""What records can't say about the array ops: what compiles, what stays symbolic, and how variables are read."""

import numpy as np
import pytest

import thalweg as tf


def gradient(function, x, *rest):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x, *rest)
    return tape.gradient(y, x)


def lowerings(concrete):
    """How many programs the function has. It fails if a shape that depends on values made it run op by op."""
    return concrete._runner.whole.lowerings


def random_key(random):
    def bound():
        return None if random.random() < 0.3 else int(random.integers(-7, 8))

    def part():
        return [bound(), ..., slice(bound(), bound(), bound()), slice(bound(), bound())][random.integers(4)]

    return tuple(part() for _ in range(random.integers(4)))


def test_strided_slice_follows_numpy():
    random = np.random.default_rng(0)
    for _ in range(1000):
        shape, key = random.integers(6, size=random.integers(4)), random_key(random)
        values = random.random(shape)
        with tf.GradientTape():  # keeps `[]` off its direct path to NumPy
            try:
                want = values[key]
            except (IndexError, ValueError):
                with pytest.raises(tf.errors.InvalidArgumentError):
                    tf.constant(values)[key]
            else:
                np.testing.assert_array_equal(tf.constant(values)[key].numpy(), want, str(key), strict=True)


@pytest.mark.parametrize("mask", [[False, True], np.array([False, True]), tf.constant([False, True])])
def test_a_boolean_mask_must_be_the_whole_index(mask):
    assert tf.range(2)[mask].numpy().tolist() == [1]
    with pytest.raises(TypeError, match=r"tf\.boolean_mask"):
        tf.eye(2)[:, mask]


def test_a_list_of_indices_is_refused():
    with pytest.raises(TypeError, match=r"tf\.gather"):
        tf.eye(2)[[0, 1]]


@pytest.mark.parametrize(
    "function", [lambda x, i: x[i], lambda x, i: x[1:, -i], lambda x, i: tf.slice(x, [i, 1], [2, 3])]
)
def test_run_time_starts_compile(function):
    def both(x, i):
        return function(x, i), gradient(function, x, i)

    x = tf.reshape(tf.range(20.0), [4, 5])
    concrete = tf.function(both, jit_compile=True).get_concrete_function(x, tf.TensorSpec([], tf.int32))
    for i in tf.range(3):
        for got, want in zip(concrete(x, i), both(x, i)):
            np.testing.assert_array_equal(got, want, strict=True)
    assert lowerings(concrete) == 1
    with pytest.raises(tf.errors.InvalidArgumentError):
        concrete(x, tf.constant(9))


BATCHED = {
    "columns": lambda x: x[:, 1:],
    "rows": lambda x: x[1:-1, ::2],
    "last": lambda x: x[-1],
    "reversed": lambda x: x[::-2],
    "slice": lambda x: tf.slice(x, [tf.shape(x)[0] - 2, 0], [-1, 2]),
    "reshape": lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:1], [2, 2]], 0)),
    "join": lambda x: tf.concat([x, tf.ones([tf.shape(x)[0], 1])], 1),
    "stack": lambda x: tf.stack(tf.split(x, 2, 1), 1),
    "tile": lambda x: tf.tile(x[:1], [tf.shape(x)[0], 2]),
    "pad": lambda x: tf.pad(tf.pad(x, [[1, 2], [0, 0]]), [[2, 1], [1, 1]], "REFLECT"),
    "gather": lambda x: tf.gather(x, tf.range(tf.shape(x)[0]) % 4, batch_dims=1),
    "eye": lambda x: tf.eye(tf.shape(x)[0], 4) * x,
}


@pytest.mark.parametrize("name", BATCHED)
def test_one_program_serves_every_batch_size(name):
    def both(x):
        return BATCHED[name](x), gradient(BATCHED[name], x)

    concrete = tf.function(both).get_concrete_function(tf.TensorSpec([None, 4]))
    for batch in (5, 7, 9, 12, 30):
        x = tf.reshape(tf.range(4.0 * batch), [batch, 4])
        for got, want in zip(concrete(x), both(x)):
            np.testing.assert_array_equal(got, want, strict=True)
    assert lowerings(concrete) == 2  # the first shape has a program of its own


def test_partly_known_shapes_flow():
    def check(x):
        shape = tf.shape(x)
        assert tf.get_static_value(shape) is None
        assert tf.get_static_value(shape, partial=True).tolist() == [None, 3, 4]
        assert tf.get_static_value(shape[-1]) == 4
        assert tf.zeros([shape[0], shape[1] * 2]).shape.as_list() == [None, 6]
        assert tf.zeros(tf.cast(tf.gather(shape, [2, 0]), tf.int64)).shape.as_list() == [4, None]
        assert tf.zeros(tf.concat([shape[::-1], tf.unstack(shape)[1:]], 0)).shape.as_list() == [4, 3, None, 3, 4]

    tf.function(check).get_concrete_function(tf.TensorSpec([None, 3, 4]))


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function, lambda f: tf.function(f, jit_compile=True)])
def test_gather_from_a_variable(wrap):
    table = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])

    @wrap
    def look_up(indices):
        with tf.GradientTape(persistent=True) as tape:
            rows = tf.gather(table, indices)
            picked = tf.raw_ops.ResourceGather(
                resource=table.handle, indices=indices % 2, dtype=tf.float32, batch_dims=1
            )
        return rows, tf.convert_to_tensor(tape.gradient(rows, table)), picked, tape.gradient(picked, table)

    results = look_up(tf.constant([2, 1, 2]))
    table.assign_add(tf.ones([3, 2]))
    assert [x.numpy().tolist() for x in results] == [
        [[5, 6], [3, 4], [5, 6]],
        [[0, 0], [1, 1], [2, 2]],
        [1, 4, 5],
        [[1, 0], [0, 1], [1, 0]],
    ]
    assert look_up(tf.constant([0, 0, 0]))[0].numpy().tolist() == [[2, 3]] * 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 3"):
        look_up(tf.constant([0, 3, 0]))


def test_a_slice_of_a_variable_keeps_its_value():
    variable = tf.Variable([1.0, 2.0])
    first = variable[:1]
    tf.function(lambda: variable.assign_add([1.0, 1.0]), jit_compile=True)()
    assert first.numpy().tolist() == [1]


def test_large_eager_calls():
    values = np.random.default_rng(0).random((600, 500), np.float32)
    x, order = tf.constant(values), np.arange(600)[::-1]
    np.testing.assert_array_equal(tf.gather(x, order), values[order])
    np.testing.assert_array_equal(tf.concat([x, x[:, :3]], 1), np.hstack([values, values[:, :3]]))
    np.testing.assert_array_equal(tf.tile(x[:2], [300, 2]), np.tile(values[:2], [300, 2]))
    np.testing.assert_array_equal(tf.pad(x, [[1, 2], [3, 0]]), np.pad(values, [[1, 2], [3, 0]]))
    np.testing.assert_array_equal(tf.one_hot(order, 600), np.eye(600)[order])
    np.testing.assert_array_equal(tf.concat([np.full(2**18, "a"), ["b"]], 0)[-2:], [b"a", b"b"])


def test_filled_tensors_take_no_memory():
    huge = tf.ones([2**16, 2**17])
    assert huge[-1, -1].numpy() == 1
    assert tf.size(tf.zeros_like(huge), tf.int64).numpy() == 2**33
    with pytest.raises(tf.errors.InvalidArgumentError, match="int64"):
        tf.size(huge)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function, tf.function(jit_compile=True)])
def test_filling_more_than_memory_is_refused(wrap):
    sized = wrap(lambda n: tf.zeros([n, n]))
    assert [sized(tf.constant(n)).shape[0] for n in (2, 3)] == [2, 3]
    for call in (lambda: sized(tf.constant(2**24)), wrap(lambda: tf.fill([2**24, 2**24], 1.0))):
        with pytest.raises(tf.errors.ResourceExhaustedError, match="16777216"):
            call()


def test_python_floats_keep_their_digits():
    assert tf.cast(0.1, tf.float64).numpy() == 0.1
    assert tf.range(0, tf.constant(1, tf.float64), 0.7)[1].numpy() == 0.7


def test_assert():
    tf.Assert(True, ["unseen"])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"why \[0 1 \.\.\.\]"):
        tf.Assert([False], ["why", tf.range(5)], summarize=2)


@pytest.mark.parametrize("multiply", [tf.matmul, tf.function(tf.matmul, [tf.TensorSpec([None, None])] * 2)])
def test_errors_show_sizes_that_have_become_symbols_as_numbers(multiply):
    multiply(tf.ones([600, 500]), tf.ones([500, 2]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="has 501 columns, but the right one has 502"):
        multiply(tf.ones([601, 501]), tf.ones([502, 2]))


def test_prevent_gradient_gives_its_reason():
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = tf.raw_ops.PreventGradient(input=x, message="too steep")
    with pytest.raises(LookupError, match="too steep"):
        tape.gradient(y, x)


def test_repeat_refuses_a_negative_count():
    for repeat in (tf.repeat, tf.function(tf.repeat)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="negative"):
            repeat(tf.ones(2), tf.constant([2, -1]))


def test_broadcast_static_shape():
    assert tf.broadcast_static_shape([None, 1, 3, None], [2, None, None, 1]) == [2, None, 3, None]
    assert tf.broadcast_static_shape(None, [2]).rank is None
    with pytest.raises(ValueError, match="don't broadcast"):
        tf.broadcast_static_shape([2], [3])


def test_parallel_stack():
    assert tf.parallel_stack([[1, 2], [3, 4]]).numpy().tolist() == [[1, 2], [3, 4]]


def test_tuple_waits_for_its_control_inputs():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        failing = tf.Assert(tf.compat.v1.placeholder_with_default(False, []), ["waited"])
        first, gap, _ = tf.tuple([tf.constant(1), None, tf.constant(2)], [failing])
        assert gap is None and tf.is_symbolic_tensor(first)
        with pytest.raises(tf.errors.InvalidArgumentError, match="waited"):
            session.run(first)


def test_arguments_in_tensorflow_1s_order():
    v1, image = tf.compat.v1, tf.reshape(tf.range(4), [1, 2, 2, 1])
    assert v1.math.in_top_k([[1.0, 2.0]], [1], 1)
    assert v1.count_nonzero([[1, 0]], reduction_indices=1, keep_dims=True).shape == [1, 1]
    assert v1.confusion_matrix([0], [0], None, tf.float32, None, [2.5]) == 2.5
    assert v1.reverse_sequence([[1, 2]], [2], seq_dim=1).numpy().tolist() == [[2, 1]]
    batches = v1.space_to_batch(image, [[0, 0]] * 2, 2)
    assert batches.shape == [4, 1, 1, 1] and tf.reduce_all(v1.batch_to_space(batches, [[0, 0]] * 2, 2) == image)
