"""tf.py_function and tf.numpy_function."""

import gc
import weakref

import numpy as np
import pytest

import thalweg

each_kind = pytest.mark.parametrize("kind", ["py_function", "numpy_function"])
each_mode = pytest.mark.parametrize("traced", [False, True])


@each_kind
@each_mode
def test_results(tf, kind, traced):
    def f(x, text):
        single = getattr(tf, kind)(lambda x: x * x, [x], tf.float32)
        assert traced == (single.shape.rank is None)
        several = getattr(tf, kind)(lambda x, s: (x, s), [single + 1, text], [tf.float32, tf.string])
        return several[0] * 2, several[1]

    f = tf.function(f) if traced else f
    for size in 1, 2, 3:
        number, text = f(tf.fill([size], 3.0), tf.constant("a"))
        assert (number.numpy().tolist(), text.numpy()) == ([20] * size, b"a")


@each_kind
def test_as_a_decorator(tf, kind):
    @getattr(tf, kind)(Tout=tf.int32)
    def add(x, y):
        return x + y

    assert int(tf.function(lambda x: add(x, 2))(tf.constant(1))) == 3


@each_kind
def test_variables_are_seen_and_changed_in_program_order(kind):
    tf = thalweg  # TensorFlow lets later ops overtake the call
    v, seen = tf.Variable(0), []

    def step():
        seen.append(int(v))
        v.assign_add(10)

    @tf.function
    def f():
        v.assign_add(1)
        getattr(tf, kind)(step, [], [])
        return v.assign_add(100)

    assert [int(f()), int(f())] == [111, 222] and seen == [1, 112]


@each_kind
def test_it_runs_even_if_its_result_is_unused(tf, kind):
    seen = []

    @tf.function
    def f():
        getattr(tf, kind)(lambda: seen.append(1) or np.int32(0), [], tf.int32)

    f(), f()
    assert seen == [1, 1]


@each_kind
@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (ValueError, "InvalidArgumentError"),
        (KeyError, "UnknownError"),
        (StopIteration, "OutOfRangeError"),
        (NotImplementedError, "UnimplementedError"),
    ],
)
def test_exceptions_keep_their_text(tf, kind, raised, expected):
    def fail():
        raise raised("my own words")

    with pytest.raises(getattr(tf.errors, expected), match="my own words"):
        tf.function(lambda: getattr(tf, kind)(fail, [], tf.float32))()


@each_kind
def test_wrong_results(tf, kind):
    def call(returned, types):
        return tf.function(lambda: getattr(tf, kind)(lambda: returned, [], types))()

    for case in (None, tf.float32), (np.float32(1), [tf.float32] * 2), (tf.constant(1), tf.float32):
        with pytest.raises(tf.errors.InvalidArgumentError):
            call(*case)


def test_numpy_function_cannot_change_its_input():
    def spoil(x):
        x += 1
        return x

    x = thalweg.ones([2])
    thalweg.function(lambda x: thalweg.numpy_function(spoil, [x], thalweg.float32))(x)
    assert x.numpy().tolist() == [1, 1]


@pytest.mark.parametrize("where", ["eager", "inside", "around"])
def test_gradients_run_the_function_once(tf, where):
    runs = []

    def python(x, n, y):
        runs.append(1)
        return x * x * y * n, x

    def forward(x, y):
        return tf.py_function(python, [x, 2.0, y], [tf.float32, tf.float32])[0] * 10

    def gradients(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            z = (tf.function(forward) if where == "around" else forward)(x, y)
        return tape.gradient(z, [x, y])

    f = tf.function(gradients) if where == "inside" else gradients
    assert [float(g) for g in f(tf.constant(3.0), tf.constant(5.0))] == [600, 180] and runs == [1]


def test_second_derivative():
    @thalweg.function
    def f(x):
        with thalweg.GradientTape() as outer:
            outer.watch(x)
            with thalweg.GradientTape() as inner:
                inner.watch(x)
                y = thalweg.py_function(lambda x: x * x * x, [x], thalweg.float32) ** 2
            slope = inner.gradient(y, x)
        return slope, outer.gradient(slope, x)

    assert [float(x) for x in f(thalweg.constant(2.0))] == [192, 480]


def test_gradients_stop_at_numpy_function(tf):
    @tf.function
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.numpy_function(np.square, [x], tf.float32)
        return tape.gradient(y, x)

    assert f(tf.constant(1.0)) is None


@each_mode
def test_composites(tf, traced):
    def f(rows):
        spec = tf.IndexedSlicesSpec([None], tf.float32, tf.int32)
        return tf.py_function(lambda rows: -rows, [rows], spec)

    result = (tf.function(f) if traced else f)(tf.IndexedSlices(tf.ones([1]), tf.constant([4])))
    assert (result.values.numpy().tolist(), result.indices.numpy().tolist()) == ([-1], [4])


def test_the_python_function_lives_as_long_as_its_graph():
    references = []

    def traced():
        references.append(weakref.ref(python := lambda: 1))
        return thalweg.py_function(python, [], thalweg.int32)

    f = thalweg.function(traced)
    f.get_concrete_function(), gc.collect()
    assert int(f()) == 1
    del f
    gc.collect()
    assert references[0]() is None


def test_each_turn_of_a_loop_has_its_own_gradient():
    def square(i, x):
        return i + 1, thalweg.ensure_shape(thalweg.py_function(lambda x: x * x, [x], thalweg.float32), [])

    @thalweg.function
    def f(x, turns):
        with thalweg.GradientTape() as tape:
            tape.watch(x)
            y = thalweg.while_loop(lambda i, x: i < turns, square, [0, x])[1]
        return y, tape.gradient(y, x)

    assert [float(x) for x in f(thalweg.constant(2.0), thalweg.constant(3))] == [256, 1024]
