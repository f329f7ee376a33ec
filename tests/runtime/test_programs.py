"""What the compiler promises: few native calls, few compilations, stable bits and safe variables."""

import numpy as np
import pytest

import thalweg as tf
from benchmarks.training import tensorflow_api, workloads
from thalweg._engine.runtime.prologue import Prologue


def normal(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).standard_normal(shape, np.float32))


SMALL_WORKLOADS = {
    "tiny": {},
    "mlp": {"batch": 20, "sizes": (30, 40, 10)},
    "cnn": {"batch": 5, "side": 12, "channels": (1, 8, 20)},
    "transformer": {"batch": 3, "tokens": 10, "width": 24, "hidden": 40},
}


@pytest.mark.parametrize("name", SMALL_WORKLOADS)
def test_a_train_step_is_one_native_call(name, compiled, vector_bits):
    step = tensorflow_api.build(tf, workloads.BUILDERS[name](**SMALL_WORKLOADS[name]))
    losses = [step() for _ in range(5)]
    assert [region.calls for region in compiled] == [5] and losses[-1] < losses[0]


def test_small_work_is_interpreted(compiled):
    assert tf.function(lambda x: x + 1)(tf.constant(1)) == 2 and not compiled


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x, w: tf.nn.gelu(x @ w + w[0]) * x, 1),
        (lambda x, w: tf.nn.softmax(x * 2) + w, 1),
        (lambda x, w: tf.reshape(tf.transpose(x), [8, 5, 40]) @ w[::-1], 1),
        (lambda x, w: tf.concat([tf.exp(x), x @ w], 1), 2),
    ],
)
def test_fusion(function, kernels, compiled):
    x, w = normal(40, 40), normal(40, 40, seed=1)
    np.testing.assert_allclose(tf.function(function, jit_compile=True)(x, w), function(x, w), atol=1e-4)
    assert len(compiled[0].schedule.kernels) == kernels


def test_a_symbolic_batch_gives_the_same_bits(compiled):
    filters, weights = tf.Variable(normal(3, 3, 3, 20)), tf.Variable(normal(500, 10))

    def step(x):
        with tf.GradientTape() as tape:
            y = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME")), 2, 2, "VALID")
            loss = tf.reduce_mean(tf.nn.log_softmax(tf.reshape(y, [-1, 500]) @ weights) ** 2)
        return loss, *tape.gradient(loss, [filters, weights])

    general = tf.function(step, [tf.TensorSpec([None, 10, 10, 3])])
    results = {batch: general(normal(batch, 10, 10, 3)) for batch in range(8, 58)}
    assert len(compiled) <= 3
    for batch in (9, 32, 57):
        for got, want in zip(results[batch], tf.function(step)(normal(batch, 10, 10, 3))):
            np.testing.assert_array_equal(got, want)


def test_weights_are_packed_again_only_when_they_change(monkeypatch):
    packed, results = [], Prologue.results
    monkeypatch.setattr(Prologue, "results", lambda self: packed.append(results(self)) or packed[-1])
    weights, x = tf.Variable(normal(200, 100)), normal(50, 200)
    predict = tf.function(lambda x: x @ (weights * 2))
    first = predict(x)
    predict(x)
    tf.function(lambda: weights.assign(-weights), jit_compile=True)()
    np.testing.assert_array_equal(predict(x), -first)
    assert packed[0] is packed[1] and packed[0][0].shape != weights.shape


def test_weights_that_keep_changing_are_not_packed(compiled):
    weights, x = tf.Variable(normal(700, 100)), normal(50, 700)
    predict = tf.function(lambda x: x @ weights)
    first = predict(x).numpy()
    for turn in range(1, 10):
        weights.assign(-weights)
        np.testing.assert_array_equal(predict(x), first * (-1) ** turn)
    assert [region.schedule.kernels[0].anchor.primitive.name for region in compiled] == ["packed_dot", "dot"]


def test_updates_in_place_leave_earlier_values_alone():
    a, b = tf.Variable(normal(30, 30)), tf.Variable(normal(30, 30, seed=1))
    old_a, old_b, held = a.numpy(), b.numpy(), a.read_value()

    @tf.function(jit_compile=True)
    def shuffle():
        before = a.read_value()
        a.assign(b)
        b.assign(tf.transpose(before))
        a.assign(a @ a)
        return before

    first = shuffle()
    np.testing.assert_allclose(a, old_b @ old_b, atol=1e-4)
    np.testing.assert_array_equal(b, old_a.T)
    shuffle()
    np.testing.assert_array_equal([first, held], [old_a, old_a])


def test_a_scatter_touches_only_its_rows_of_a_variable(compiled):
    table, want = tf.Variable(normal(1000, 4)), normal(1000, 4).numpy()
    held = table.read_value()

    @tf.function(jit_compile=True)
    def bump(rows):
        table.scatter_add(tf.IndexedSlices(tf.ones([3, 4]), rows))
        table.scatter_sub(tf.IndexedSlices(table.sparse_read(rows + 1), rows))

    for rows in ([5, 7, 5], [0, 998, 7]):
        bump(tf.constant(rows))
        np.add.at(want, rows, 1)
        np.subtract.at(want, rows, want[np.add(rows, 1)])
    np.testing.assert_array_equal([table, held], [want, normal(1000, 4)])
    assert all(kernel.main_step.extents != (4000,) for kernel in compiled[0].schedule.kernels)


def test_a_failed_check_stops_later_updates_and_keeps_earlier_ones():
    calls, table = tf.Variable(0), tf.Variable(tf.ones([5, 3]))

    @tf.function(jit_compile=True)
    def step(index):
        calls.assign_add(1)
        table.assign(table * 2 + tf.gather(table, index))

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"7 is outside \[0, 5\).*test_programs.py:\d+"):
        step(tf.constant(7))
    assert int(calls) == 1 and (table.numpy() == 1).all()
    step(tf.constant(4))
    assert (table.numpy() == 3).all()


def test_work_that_can_fail_stays_in_its_branch_or_loop():
    x = tf.constant([1.0, 2.0])

    @tf.function(jit_compile=True)
    def guarded(i):
        in_branch = tf.cond(i < 2, lambda: x[i], lambda: -1.0)
        return tf.while_loop(lambda j, _: j < 2, lambda j, _: (j + 1, x[i]), (i, in_branch))[1]

    assert [float(guarded(tf.constant(i))) for i in (1, 9)] == [2, -1]


@pytest.mark.parametrize("row", [lambda x, t: x[t], lambda x, t: x[:, t], lambda x, t: tf.gather(x, t)])
def test_the_gradient_of_indexing_in_a_loop_costs_a_row_a_turn(row, compiled):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            _, total = tf.while_loop(lambda t, _: t < 30, lambda t, s: (t + 1, tf.tanh(s + row(x, t))), (0, x[0]))
        return tf.convert_to_tensor(tape.gradient(total, x))

    x = normal(30, 30, 7)
    np.testing.assert_allclose(tf.function(gradient)(x), gradient(x), atol=1e-5)
    in_loops = [inner for kernel in compiled[0].schedule.kernels for body in kernel.bodies for inner in body]
    assert in_loops and all(kernel.main_step.extents != (30 * 30 * 7,) for kernel in in_loops)


def test_recompute_grad_shrinks_the_arena(compiled):
    up, down = tf.Variable(normal(32, 512) / 6), tf.Variable(normal(512, 32) / 23)

    def gradients(wrap):
        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                for _ in range(8):
                    x = wrap(lambda x: x + tf.nn.dropout(tf.tanh(x @ up) @ down, 0.1, seed=1))(x)
            return tape.gradient(x, [up, down])

        tf.random.set_seed(0)
        return step(normal(500, 32)), compiled[-1].memory.place(())[1]

    (want, whole), (got, recomputed) = gradients(lambda block: block), gradients(tf.recompute_grad)
    assert recomputed < whole / 2
    for x, y in zip(got, want):
        np.testing.assert_allclose(x, y, atol=1e-5 * np.abs(y).max())


def test_code_stays_compiled_around_a_value_dependent_shape(compiled):
    @tf.function(jit_compile=True)
    def positives(x):
        kept = tf.boolean_mask(tf.tanh(x), x > 0)
        return tf.reshape(tf.exp(kept), [tf.shape(kept)[0], 1]) * 2

    for seed in range(20):
        x = normal(100, seed=seed).numpy()
        np.testing.assert_allclose(positives(x), 2 * np.exp(np.tanh(x[x > 0]))[:, None], rtol=1e-6)
    assert 2 <= len(compiled) <= 3


def test_an_integer_argument_may_decide_a_shape(compiled):
    ramp = tf.function(lambda n: tf.reduce_sum(tf.range(n) * 2), jit_compile=True)
    assert [int(ramp(tf.constant(n))) for n in range(5, 25)] == [n * (n - 1) for n in range(5, 25)]
    assert 1 <= len(compiled) <= 2


def test_a_large_total_does_not_swallow_scattered_ones():
    count = tf.function(lambda total, at: total + tf.scatter_nd(at, tf.ones([4096]), [2]), jit_compile=True)
    assert count(tf.constant([2.0**24, 0]), tf.zeros([4096, 1], tf.int32))[0] == 2**24 + 4096


def test_shape_arithmetic_wraps_as_its_integers_do():
    def scrambled(x):
        n = tf.shape(x)[0]
        return tf.zeros([(n * 1103515245 + 12345) % 7]), ((tf.stack([x[0], 2**30]) * 4 + 8) // 3)[1]

    general = tf.function(scrambled, [tf.TensorSpec([None], tf.int32)])
    for n in range(1, 9):
        for got, want in zip(general(tf.range(n)), scrambled(tf.range(n))):
            np.testing.assert_array_equal(got, want, strict=True)


def test_bits_do_not_depend_on_earlier_shapes():
    weights = normal(800, 20)

    def product(x):
        return tf.reshape(x[:, :, :100], [-1, 800]) @ weights

    general = tf.function(product, [tf.TensorSpec([30, 8, None])])
    for width in (120, 130, 100):
        np.testing.assert_array_equal(general(normal(30, 8, width)), tf.function(product)(normal(30, 8, width)))


def test_the_debug_setting_shows_each_stage_and_kernel(monkeypatch, capsys):
    monkeypatch.setenv("THALWEG_DEBUG", "all")
    tf.function(lambda x: tf.tanh(x @ x))(normal(100, 100))
    shown = capsys.readouterr().err
    for text in ("lowered", "simplified", "prologue", "kernels", "define void @region", "of peak", "MatMul+Tanh"):
        assert text in shown


def test_a_large_variable_is_copied_only_while_a_reader_holds_it():
    table = tf.Variable(tf.zeros([2000, 64]))
    look = tf.function(lambda ids: tf.reduce_sum(tf.gather(table, ids)), jit_compile=True)
    bump = tf.function(lambda ids: table.scatter_add(tf.IndexedSlices(tf.ones([1, 64]), ids)) is None, jit_compile=True)
    ids, buffers = tf.constant([3]), []
    for turn in range(1, 5):
        bump(ids)
        buffers.append(table._storage.array)
        assert look(ids) == table[3, 0] * 64 == turn * 64
    assert all(buffer is buffers[0] for buffer in buffers)
    row = table[3]
    bump(ids)
    assert row[0] == 4 and table[3, 0] == 5


@pytest.mark.parametrize("size", [2, None])
def test_the_gradient_of_a_loop_that_calls_python(size, compiled):
    """Only the forward loop has to run eagerly, unless its values differ in shape."""

    def measured(turn):
        return np.full(size or max(turn, 2), turn + 1, np.float32)

    @tf.function
    def gradient(x, turns):
        with tf.GradientTape() as tape:
            tape.watch(x)
            sums = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
            for turn in tf.range(turns):
                values = tf.ensure_shape(tf.numpy_function(measured, [turn], tf.float32), [size])
                sums = sums.write(turn, tf.reduce_sum(x * x * values))
            total = tf.reduce_sum(sums.stack())
        return tape.gradient(total, x)

    for turns in (2, 3, 1, 6, 130, 2):
        assert gradient(tf.constant(0.5), tf.constant(turns)) == sum(measured(turn).sum() for turn in range(turns))
    assert size is None or any(region.code.loops for region in compiled)


def test_small_work_after_a_host_call_keeps_its_results_and_checks_as_it_warms():
    @tf.function
    def both(x, offset):
        action = tf.random.stateless_categorical(x * 1e4, 1, [1, 2])[0, 0]
        return tf.ones([400, 400]) * x[0, 0], x[0, action + offset]  # the first is large enough to be compiled

    for turn in range(70):
        x = np.roll(np.float32([[3, 2, 1]]), turn % 2)
        assert both(x, tf.constant(1, tf.int64))[1] == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 6 is out of range"):
        both(x, tf.constant(5, tf.int64))


@pytest.mark.parametrize("limit", [-1, 4, 3])
def test_an_eager_loop_pushes_onto_what_a_list_had_up_to_its_limit(limit):
    @tf.function
    def pushed():
        items = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=limit, element_dtype=tf.int32)
        items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=7)
        for i in tf.range(3):
            items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=tf.numpy_function(abs, [-i], tf.int32))
        return tf.raw_ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.int32)

    if limit == 3:
        with pytest.raises(tf.errors.InvalidArgumentError, match="full"):
            pushed()
    else:
        assert [pushed().numpy().tolist() for _ in range(2)] == [[7, 0, 1, 2]] * 2
