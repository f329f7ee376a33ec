"""Variables that are made while tracing, and init_scope."""

import pytest

import thalweg


@pytest.mark.parametrize("lazy", [False, True])
def test_the_first_trace_may_make_variables(tf, lazy):
    made = []

    @tf.function
    def f(x):
        if not made:
            made.append(tf.Variable((lambda: tf.ones_like(x)) if lazy else tf.ones([2])))
            made.append(tf.Variable(made[0] * 10))
        return made[0].assign_add(x) + made[1]

    assert [f(tf.ones([2])).numpy().tolist() for _ in range(2)] == [[12, 12], [13, 13]]
    assert f.experimental_get_tracing_count() == 2


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("signature", [False, True])
def test_initial_values_may_depend_on_the_first_arguments(tf, nested, signature):
    made, calls = [], tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([])] if signature else None)
    def f(x):
        calls.assign_add(1.0)
        if not made:
            made.append(tf.Variable(x * 2 + calls))
        return made[0] + x

    g = tf.function(lambda x: f(x + 0)) if nested else f
    assert [float(g(tf.constant(x))) for x in (1.0, 5.0, 5.0)] == [4, 8, 8]
    assert float(calls) == 3


@pytest.mark.parametrize("nested", [False, True])
def test_effects_of_the_set_up_happen_once(nested):
    made = []

    @thalweg.function
    def f(x):
        if not made:
            made.append(thalweg.Variable(2.0))
            made[0].assign_add(x)
        return made[0] + 0

    g = thalweg.function(lambda x: f(x)) if nested else f
    assert [float(g(thalweg.constant(1.0))) for _ in range(3)] == [3, 3, 3]


def test_later_traces_may_not_make_variables(tf):
    with pytest.raises(ValueError, match=r"tf\.Variable"):
        tf.function(lambda: tf.Variable(1.0) + 1)()
    made = {}

    @tf.function
    def f(key):
        if key not in made:
            made[key] = tf.Variable(1.0)

    f("a")
    with pytest.raises(ValueError, match=r"tf\.Variable"):
        f("b")


def test_an_initial_value_cannot_come_from_a_spec():
    f = thalweg.function(lambda x: thalweg.Variable(x))
    with pytest.raises(ValueError, match="depends on 'x'"):
        f.get_concrete_function(thalweg.TensorSpec([]))


def test_init_scope(tf):
    seen, counter = [], tf.Variable(0)

    @tf.function
    def f():
        seen.append((tf.inside_function(), tf.executing_eagerly()))
        with tf.init_scope():
            seen.append(tf.executing_eagerly())
            counter.assign_add(1)
            fresh = tf.constant(int(counter) + 4)
        return fresh + 1

    assert [int(f()), int(f()), int(counter)] == [6, 6, 1]
    assert seen == [(True, False), True] and not tf.inside_function()


def test_init_scope_pauses_tapes(tf):
    v = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        with tf.init_scope():
            hidden = v * v
        y = hidden * v
    assert float(tape.gradient(y, v)) == 4


def test_ensure_shape(tf):
    f = tf.function(lambda x: tf.ensure_shape(x, [None, 2]), input_signature=[tf.TensorSpec(None)])
    assert f.get_concrete_function().output_shapes.as_list() == [None, 2]
    assert [f(tf.ones([n, 2])).shape[0] for n in (2, 3, 4)] == [2, 3, 4]
    for shape in [3, 3], [2]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            f(tf.ones(shape))
    with pytest.raises(ValueError):
        tf.function(lambda: tf.ensure_shape(tf.ones([2]), [3]))()


def test_group(tf):
    v = tf.Variable(0)

    @tf.function
    def f():
        assert isinstance(tf.group(v.assign_add(1), [v.assign_add(2), tf.no_op()]), tf.Operation)

    f()
    assert int(v) == 3 and tf.group(v) is None


def test_a_branch_may_not_make_a_variable_on_every_trace(tf):
    f = tf.function(lambda x: tf.cond(x > 0, lambda: tf.Variable(1) + 1, lambda: x))
    with pytest.raises(ValueError):
        f(tf.constant(1))


@pytest.mark.parametrize("like", [thalweg.zeros_like, thalweg.ones_like])
def test_a_variable_like_a_tensor_of_static_shape_needs_no_value(like):
    made = []

    @thalweg.function
    def average(x):
        if not made:
            made.append(thalweg.Variable(like(thalweg.reduce_mean(x, 0))))
        return made[0].assign_add(thalweg.reduce_mean(x, 0))

    average.get_concrete_function(thalweg.TensorSpec([None, 3], thalweg.float64))
    assert made[0].dtype == thalweg.float64 and made[0].numpy().tolist() == like([0, 0, 0]).numpy().tolist()
