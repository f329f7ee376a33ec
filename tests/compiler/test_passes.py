"""Each optimisation must fire where it should, and change no result that it shouldn't."""

import numpy as np
import pytest

import thalweg as tf
from benchmarks.training import tensorflow_api, workloads
from tests.compiler.random_programs import all_sizes_symbolic, strips_wherever_possible, without_strips

MODELS = {
    "perceptron": lambda: workloads.tiny(batch=260, sizes=(3, 20, 7, 1)),
    "convolutions": lambda: workloads.cnn(batch=12, side=20, channels=(2, 16, 19)),
    "recurrent": lambda: workloads.lstm(batch=8, steps=5, features=6, hidden=9),
    "attention": lambda: workloads.transformer(batch=6, tokens=48, width=12, heads=3, hidden=20, depth=1),
}


def losses(model):
    step = tensorflow_api.build(tf, MODELS[model]())
    return [step() for _ in range(4)]


@pytest.mark.parametrize("model", MODELS)
def test_strips_change_no_bit(model, vector_bits_by_turns, compiled):
    with without_strips():
        want = losses(model)
    with strips_wherever_possible():
        assert losses(model) == want
    assert ["kernel strips" in str(region.schedule) for region in compiled] == [False, True]


@pytest.mark.parametrize("model", MODELS)
def test_symbolic_sizes_change_no_bit(model):
    want = losses(model)
    with all_sizes_symbolic(), strips_wherever_possible():
        assert losses(model) == want


def test_images_of_any_size_are_resized_in_strips(compiled):
    def resize(x):
        return tf.image.resize(x, (12, 9))

    general = tf.function(resize, [tf.TensorSpec([None, None, 3], tf.uint8)], jit_compile=True)
    with strips_wherever_possible():
        for size in [(20, 31), (33, 17), (5, 4)]:
            x = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
            np.testing.assert_allclose(general(x), resize(x), atol=1e-3)
    for region in compiled:
        assert any("gather" in inner.summary() for x in region.schedule.kernels for inner in [*x.and_inner()][1:])


def test_a_recurrent_loop_keeps_only_the_products_that_its_turns_need(compiled):
    with without_strips():
        losses("recurrent")
    scans = [kernel for kernel in compiled[0].schedule.kernels if kernel.bodies]
    assert [str(kernel.main_step.primitive) for kernel in scans] == ["scan", "scan"]
    for scan in scans:
        kinds = [str(kernel.main_step.primitive) for kernel in scan.bodies[0] if kernel.anchor]
        assert kinds == ["packed_dot"]


def test_a_transposed_batch_of_products_is_made_that_way_round(compiled):
    a, b = np.random.default_rng(0).standard_normal((2, 2, 3, 70, 70), np.float32)

    def run(a, b):
        return tf.nn.softmax(tf.transpose(tf.matmul(a[..., :50, :], b), [1, 0, 3, 2]))

    np.testing.assert_allclose(tf.function(run)(a, b), run(a, b), atol=1e-5)
    assert "70, 70, 50]" in str(compiled[0].schedule)


@pytest.mark.parametrize(("first", "stop", "step"), [(0, 7, 1), (6, -1, -1), (1, 6, 2), (2, 5, 1), (-3, 2, 1)])
def test_counted_loops_read_and_write_the_right_rows(first, stop, step):
    x = np.random.default_rng(0).standard_normal((3, 7, 4), np.float32)

    def run(x):
        total, rows = tf.zeros([3, 4]), tf.TensorArray(tf.float32, 7).unstack(tf.ones([7, 3, 4]))
        for i in tf.range(first, stop, step):
            rows, total = (
                rows.write(i % 7 if first < 0 else i, total),
                tf.tanh(total + x[:, i]) * tf.cast(i, tf.float32),
            )
        return total, rows.stack()

    for got, want in zip(tf.function(run)(x), run(tf.constant(x))):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_a_counted_loop_still_refuses_a_row_past_the_end():
    run = tf.function(lambda x: tf.while_loop(lambda i, _: i < 5, lambda i, s: (i + 1, s + x[i]), (0, x[0]))[1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 4 is out of range"):
        run(tf.ones([4, 3]))


def test_host_work_on_a_step_count_does_not_split_the_step(compiled):
    count, weights = tf.Variable(np.float64(0)), tf.Variable(np.ones(300))

    @tf.function(jit_compile=True)
    def step():
        weights.assign(weights * 0.5 ** count.assign_add(1))

    step(), step()
    np.testing.assert_array_equal(weights, np.full(300, 0.125))
    assert len(compiled) == 1


def test_threads_that_share_a_scatter_keep_each_row_in_order():
    rng = np.random.default_rng(0)
    table, rows = (rng.standard_normal(shape, np.float32) for shape in ((1500, 37), (5000, 37)))
    indices = rng.integers(1500, size=(5000, 1))
    got = tf.function(tf.tensor_scatter_nd_add, jit_compile=True)(table, indices, rows)
    np.add.at(table, indices[:, 0], rows)
    np.testing.assert_array_equal(got, table)


def test_a_deep_product_has_the_same_bits_for_any_depth_that_it_was_compiled_for():
    rng, spec = np.random.default_rng(0), tf.TensorSpec([None, 11, 13, 3])

    def gradient(x):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x, filter_sizes=[3] * 4, out_backprop=x, strides=[1] * 4, padding="SAME"
        )

    general = tf.function(gradient, [spec], jit_compile=True)
    for batch in (50, 40, 2, 9, 24, 25, 100):
        x = rng.standard_normal((batch, 11, 13, 3), np.float32)
        np.testing.assert_array_equal(general(x), tf.function(gradient, jit_compile=True)(x))


def assert_as_eager(function, *arrays):
    tensors = list(map(tf.constant, arrays))
    for got, want in zip(tf.function(function)(*tensors), function(*tensors), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


ROWS = np.random.default_rng(0).standard_normal((6, 3), np.float32)


def test_counters_wrap_around():
    def products(x):
        total = x[0]
        for i in tf.range(6):
            total += tf.where(tf.cast(i * 1103515245, tf.int64) >= 0, x[i], 0.0)
        return [total]

    def sums(x):
        total, k = x[0], tf.constant(1)
        for i in tf.range(6):
            total, k = total + tf.where(tf.cast(k, tf.int64) >= 0, x[i], 0.0), k + 2**30 + 2**30 + 2**30
        return total, k

    def limit(x):
        first = tf.constant(0), tf.constant(0), x[0]
        return tf.while_loop(
            lambda i, k, _: (i < 6) & (k < 2**31 - 5), lambda i, k, s: (i + 1, k + 2**30 + 7, s + x[i]), first
        )

    for function in (products, sums, limit):
        assert_as_eager(function, ROWS)


def test_a_scan_may_be_inside_a_loop_on_the_host():
    def run(x, indices):
        for _ in tf.range(indices[3]):
            tf.print(end="")
            for i in tf.range(4):
                tf.debugging.assert_less(x[0, indices[i]], 9.0)
            x *= 2
        return [x]

    assert_as_eager(run, ROWS, [1, 0, 1, 2])


def test_the_host_can_run_a_scan():
    def run(x):
        total = x[0]
        for i in tf.range(6):  # the stack folds to a constant that native code can't hold
            total = x[i] + total * tf.reshape(tf.stack([tf.where(i >= 0, 1.0, total[0]), 0.2, 0.3])[None], [3])
        return [total]

    assert_as_eager(run, ROWS)


def recurrence(rows, weights):
    return tf.scan(lambda state, row: tf.tanh(row @ weights + state @ weights), rows, rows[0])


PLACES = {
    "alone": lambda x, w: recurrence(tf.transpose(x, [1, 0, 2]), w),
    "in a branch": lambda x, w: tf.cond(w[0, 0] < 9, lambda: recurrence(x, w), lambda: x),
    "in a loop": lambda x, w: tf.map_fn(lambda rows: recurrence(rows[:, None], w), x),
}


@pytest.mark.parametrize("place", PLACES)
def test_one_program_gives_a_recurrence_the_same_bits_for_all_sizes(place, compiled):
    def gradient(x, weights):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            y = PLACES[place](x, weights)
        return tape.gradient(y, weights)

    rng, specs = np.random.default_rng(0), [tf.TensorSpec([None, None, 5]), tf.TensorSpec([5, 5])]
    general, weights = tf.function(gradient, specs), rng.standard_normal((5, 5), np.float32)
    for batch, length in ((4, 3), (6, 5), (9, 4), (12, 7)):
        got = general(x := rng.standard_normal((batch, length, 5), np.float32), weights)
    assert len(compiled) == 2
    np.testing.assert_array_equal(got, tf.function(gradient, specs)(x, weights))


def test_strips_allow_for_sizes_that_only_a_guard_makes_equal():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.nn.max_pool2d(x, 5, 2, "VALID")  # one row high
        return tape.gradient(y, x)

    x = tf.constant(np.random.default_rng(0).standard_normal((2, 5, 23, 9), np.float32))
    general = tf.function(gradient, [tf.TensorSpec([None, None, 23, 9])], jit_compile=True)
    general(tf.ones([4, 9, 23, 9]))
    with strips_wherever_possible():
        np.testing.assert_array_equal(general(x), gradient(x))


def test_a_row_of_partial_results_is_not_kept_in_too_little_room(compiled):
    y = np.linspace(0, 1, 8200, dtype=np.float32)
    run = tf.function(lambda y: tf.sin(y) * tf.reduce_max(tf.broadcast_to(y[-1], [8200 * 8192])))
    np.testing.assert_allclose(run(y), np.sin(y), atol=1e-6)
    assert compiled[0].code.scratch_bytes == 0


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x: tf.reduce_sum(tf.reshape(x * x[:, :1], [-1, 6]), 0), [(2, 15), (4, 9), (6, 12)]),
        (lambda x: tf.reshape(tf.transpose(x), [-1, 600]) @ tf.ones([600, 4]), [(90, 20), (80, 30), (100, 24)]),
    ],
)
def test_bits_survive_sizes_that_happen_to_divide_each_other(function, shapes):
    rng, general = np.random.default_rng(0), tf.function(function, [tf.TensorSpec([None, None])], jit_compile=True)
    for shape in shapes:
        got = general(x := rng.standard_normal(shape, np.float32))
    np.testing.assert_array_equal(got, tf.function(function, jit_compile=True)(x))


@pytest.mark.parametrize("axis", [-1, 0, 1, (0, 1), (1, 2), None])
def test_pairs_of_points_are_reduced_a_coordinate_at_a_time(axis, compiled):
    a, b = (np.random.default_rng(n).normal(size=(n, 3)) for n in (70, 90))

    @tf.function(jit_compile=True)
    def reduced(a, b):
        squares = tf.square(a[:, None] - b[None])
        return tf.reduce_sum(squares, axis), tf.reduce_max(squares, axis)

    squares = (a[:, None] - b[None]) ** 2
    for found, expected in zip(reduced(a, b), (squares.sum(axis), squares.max(axis))):
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    sizes = {step.result.buffer.count for kernel in compiled[0].schedule.kernels for step in kernel.steps}
    assert (squares.size in sizes) == (axis in ((1, 2), None))


def test_scalars_that_branches_only_pick_need_no_branch(compiled):
    @tf.function(jit_compile=True)
    def picked(index, x, y):
        return tf.switch_case(index, [lambda: (x, 1), lambda: (y, 2), lambda: (tf.constant(-0.5), 3)])

    found = [tuple(map(float, picked(*map(tf.constant, (index, 4.0, 8.0))))) for index in range(-1, 4)]
    assert found == [(-0.5, 3), (4, 1), (8, 2), (-0.5, 3), (-0.5, 3)]
    assert not any(kernel.bodies for kernel in compiled[0].schedule.kernels)


@pytest.mark.parametrize(
    ("keys", "most_additions"),
    [
        ([np.s_[:, t] for t in range(40)], 0),
        ([np.s_[:, 30:35], np.s_[:, 2:4], np.s_[:, 9]], 0),
        ([np.s_[:, 0:9], np.s_[:, 9:20], np.s_[:], np.s_[:, 5:12], np.s_[:, 11:30], np.s_[:, 30:]], 4),
        ([np.s_[1], np.s_[:, 3], np.s_[:, 4], np.s_[:, ::2], np.s_[:, 1::2], np.s_[1:, :7], np.s_[:, ::-1]], 6),
    ],
)
def test_the_gradients_of_slices_are_joined(keys, most_additions, compiled):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            squares = [x[key] ** 2 for key in keys]
        return tape.gradient(squares, x)

    x = tf.constant(np.random.default_rng(0).standard_normal((3, 40, 5), np.float32))
    np.testing.assert_array_equal(tf.function(gradient, jit_compile=True)(x), gradient(x))
    steps = [step for kernel in compiled[-1].schedule.kernels for step in kernel.steps]
    assert sum(str(step.primitive) == "add" and step.extents == (600,) for step in steps) <= most_additions


def test_the_turns_of_an_unrolled_loop_share_their_kernels(compiled):
    def unrolled(x, w):
        return tf.stack([tf.tanh(x[t] @ w + x[t - 1]) for t in (5, 2, *range(6, x.shape[0]))])

    rng = np.random.default_rng(0)
    for steps in (9, 30):
        general = tf.function(unrolled, [tf.TensorSpec([steps, None, 7]), tf.TensorSpec([7, 7])], jit_compile=True)
        for batch in (3, 4, 11):
            x, w = (tf.constant(rng.standard_normal(shape, np.float32)) for shape in ((steps, batch, 7), (7, 7)))
            np.testing.assert_allclose(general(x, w), unrolled(x, w), atol=1e-5)
    functions = [region.code.source.count("define ") for region in compiled]
    assert functions[2:] == functions[:2]


@pytest.mark.parametrize("first", [(1, 2), (2,)])
def test_padded_terms_of_a_sum_may_broadcast(first):
    def total(a, b):
        def padded(x, axis, start):
            return tf.pad(x, [(start, 4 - start) if i == axis else (0, 0) for i in range(x.shape.rank)])

        return padded(a, len(first) - 1, 0) + padded(a + 1, len(first) - 1, 2) + padded(b, len(first) - 1, 4)

    a, b = tf.ones(first), tf.fill((6, 2) if len(first) == 2 else (2, 6), 5.0)
    np.testing.assert_array_equal(tf.function(total, jit_compile=True)(a, b), total(a, b))


def test_pairs_are_summed_in_blocks_of_symbolic_length():
    def total(a, b):
        return tf.reduce_sum(a[:, None, None] * b[None], (0, 1, 2))

    general = tf.function(total, [tf.TensorSpec([16, 3]), tf.TensorSpec([5, None, 3])], jit_compile=True)
    for width in (21, 22, 37):
        a, b = (tf.constant(np.random.default_rng(0).random(shape, np.float32)) for shape in ((16, 3), (5, width, 3)))
        np.testing.assert_allclose(general(a, b), total(a, b), rtol=1e-5)
        np.testing.assert_array_equal(general(a, b), tf.function(total, jit_compile=True)(a, b))
