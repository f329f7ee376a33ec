"""What branches, loops and arrays accept, refuse and infer. The conformance suite runs most of this on TensorFlow."""

import numpy as np
import pytest

from tests.control.programs import Pair, count


@pytest.fixture(params=["eager", "traced"])
def call(request, tf):
    """Calls a function on constants, eagerly or traced."""
    wrap = (lambda f: f) if request.param == "eager" else (lambda f: tf.function(f, autograph=False))
    return lambda function, *arguments: wrap(function)(*map(tf.constant, arguments))


def trace(tf, function, *specs):
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def test_only_the_chosen_branch_has_effects(tf, call):
    a, b = tf.Variable(0), tf.Variable(0)

    def function(n):
        def body(i):
            tf.cond(i % 3 == 0, lambda: a.assign_add(i), lambda: b.assign_add(a))
            return []

        count(tf, n, body)
        return a + 0, b + 0

    assert [int(x) for x in call(function, 8)] == [9, 15]


def test_effects_in_the_condition_happen_once_per_test(tf, call):
    tests = tf.Variable(0)

    def function(x):
        array = tf.TensorArray(tf.float32, 3)
        _, array = tf.while_loop(lambda i, _: tests.assign_add(1) < 4, lambda i, a: (i + 1, a.write(i, x)), (0, array))
        return array.stack()

    assert call(function, 2.0).numpy().tolist() == [2, 2, 2] and int(tests) == 4


def test_code_that_does_not_run_cannot_fail(tf):
    def function(x):
        third = tf.cond(tf.reduce_sum(x) > 10, lambda: x[2], lambda: -1.0)
        return count(tf, tf.cast(x[0], tf.int32), lambda i, y: [y + x[5]], third)[0]

    concrete = trace(tf, function, tf.TensorSpec([None]))
    assert float(concrete(tf.constant([0.0, 1.0]))) == -1
    with pytest.raises(tf.errors.InvalidArgumentError):
        concrete(tf.constant([0.0, 11.0]))


def test_maximum_iterations_and_structure(tf, call):
    def function(limit):
        def body(pair, table):
            return [Pair(pair.right, pair.left + pair.right), {"n": table["n"] + 1}]

        return tf.while_loop(lambda *_: True, body, [Pair(0, 1), {"n": 0}], maximum_iterations=limit)

    pair, table = call(function, 10)
    assert (int(pair.left), int(table["n"])) == (55, 10)


def test_strings(tf, call):
    def function(words):
        flipped = tf.map_fn(lambda word: tf.cond(word == "a", lambda: tf.constant("yes"), lambda: word), words)
        return flipped, tf.foldl(lambda last, word: word, words)

    flipped, last = call(function, ["a", "b"])
    assert (flipped.numpy().tolist(), last.numpy()) == ([b"yes", b"b"], b"b")


def test_exclusive_case(tf, call):
    def function(x):
        return tf.case([(x > 0, lambda: x), (x > 5, lambda: -x)], default=lambda: x * 0, exclusive=True)

    assert [int(call(function, x)) for x in (-1, 3)] == [0, 3]
    with pytest.raises(tf.errors.InvalidArgumentError):
        call(function, 6)


def test_an_array_filled_until_the_data_says_stop(tf, call):
    def collatz(n):
        def body(i, n, seen):
            return i + 1, tf.where(n % 2 == 0, n // 2, 3 * n + 1), seen.write(i, n)

        return tf.while_loop(lambda i, n, _: n > 1, body, (0, n, tf.TensorArray(tf.int32, 0, True)))[2].stack()

    assert call(collatz, 6).numpy().tolist() == [6, 3, 10, 5, 16, 8, 4, 2]


def test_arrays_sized_by_an_argument(tf):
    @tf.function(autograph=False)
    def squares(n):
        arrays = tf.TensorArray(tf.int32, n), tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
        fixed, grown = count(tf, n, lambda i, a, b: (a.write(i, i * i), b.write(b.size(), i)), *arrays)
        return fixed.stack() + grown.stack()

    for n in (3, 5, 0, 1, 4):
        assert squares(tf.constant(n)).numpy().tolist() == [i * i + i for i in range(n)]


def test_array_methods(tf, call):
    def function(x):
        pieces = tf.TensorArray(x.dtype, 2, infer_shape=False, clear_after_read=False).split(x, [1, 2])
        even = tf.TensorArray(x.dtype, 3).split(x, [1, 1, 1])
        return pieces.read(1), pieces.concat(), even.concat(), even.size()

    results = [y.numpy().tolist() for y in call(function, [1.0, 2.0, 3.0])]
    assert results == [[2, 3], [1, 2, 3], [1, 2, 3], 3]


def test_scattering_past_the_end(tf, call):
    def function(x, indices):
        return tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x[2]).scatter(indices, x[:2]).stack()

    assert call(function, [1.0, 2.0, 3.0], [3, 1]).numpy().tolist() == [3, 2, 0, 1]


def test_raw_list_ops(tf, call):
    def function(x):
        ops = tf.raw_ops
        with tf.GradientTape() as tape:
            tape.watch(x)
            items = ops.TensorListScatter(tensor=x, indices=[2, 0], element_shape=[2])
            for size in (2, 3):  # what is cut off doesn't come back
                items = ops.TensorListResize(input_handle=items, size=size)
            joined = ops.TensorListStack(input_handle=items, element_dtype=x.dtype, element_shape=[2])
            joined = ops.TensorListFromTensor(tensor=joined, element_shape=[2])
            joined = ops.TensorListConcat(input_handle=joined, element_dtype=x.dtype, element_shape=[2])[0]
        return joined, tape.gradient(joined, x), ops.TensorListElementShape(input_handle=items, shape_type=tf.int32)

    results = [y.numpy().tolist() for y in call(function, [[1.0, 2.0], [3.0, 4.0]])]
    assert results == [[3, 4, 0, 0, 0, 0], [[0, 0], [1, 1]], [2]]


@pytest.mark.parametrize("index", [-1, 2])
def test_indices_are_checked(tf, call, index):
    for use in (lambda array, i: array.read(i), lambda array, i: array.write(i, 1.0).stack()):
        with pytest.raises(tf.errors.OpError):
            call(lambda i, use=use: use(tf.TensorArray(tf.float32, 2).unstack([1.0, 2.0]), i), index)


def test_static_shapes(tf):
    def function(x, flag):
        filled = count(tf, 4, lambda i, a: [a.write(i, x[0])], tf.TensorArray(x.dtype, 4))[0]
        invariants = (tf.TensorShape([]), tf.TensorShape([None]))
        results = [
            tf.cond(flag, lambda: x[:, :1], lambda: x),
            count(tf, 2, lambda i, y: [y], x[0], shape_invariants=invariants)[0],
            filled.stack(),
            filled.read(0),
            tf.map_fn(lambda row: row[:2], x),
            tf.scan(tf.add, tf.ones([5, 2])),
        ]
        assert [y.shape.as_list() for y in results] == [[None, None], [None], [4, 3], [3], [None, 2], [5, 2]]

    trace(tf, function, tf.TensorSpec([None, 3]), tf.TensorSpec([], tf.bool))


def test_raw_ops_take_concrete_functions(tf):
    def concrete(function):
        return trace(tf, function, tf.TensorSpec([]))

    double, negate, small = concrete(lambda x: x * 2), concrete(lambda x: -x), concrete(lambda x: x < 50)

    @tf.function(autograph=False)
    def function(x):
        (x,) = tf.raw_ops.While(input=[x], cond=small, body=double)
        (x,) = tf.raw_ops.If(cond=x, input=[x], Tout=[tf.float32], then_branch=negate, else_branch=double)
        return tf.raw_ops.Case(branch_index=9, input=[x], Tout=[tf.float32], branches=[negate, double])[0]

    assert float(function(tf.constant(3.0))) == -192


MISTAKES = {
    "shape_invariants": (ValueError, lambda tf, x: count(tf, 2, lambda i, y: [tf.concat([y, y], 0)], x)),
    "starts with shape": (
        ValueError,
        lambda tf, x: tf.while_loop(lambda y: True, lambda y: [y], [x], [tf.TensorShape([5])]),
    ),
    r"loop_vars\[1\] is float32 before": (TypeError, lambda tf, x: count(tf, 2, lambda i, y: [tf.cast(y, "int32")], x)),
    "structure of its loop_vars": (ValueError, lambda tf, x: count(tf, 2, lambda i, y: [y, y], x)),
    "tf.cast": (TypeError, lambda tf, x: tf.cond(x[0] > 0, lambda: x, lambda: tf.shape(x))),
    "same structure": (ValueError, lambda tf, x: tf.cond(x[0] > 0, lambda: x, lambda: (x, x))),
    "reduce_all": (ValueError, lambda tf, x: tf.cond(x > 0, lambda: x, lambda: x)),
    "lambda": (TypeError, lambda tf, x: tf.cond(x[0] > 0, x, x)),
    "once each": (ValueError, lambda tf, x: tf.switch_case(tf.constant(0), {0: lambda: x, 2: lambda: x})),
    "fn_output_signature": (ValueError, lambda tf, x: tf.map_fn(lambda y: y > 0, x)),
    "infer_shape": (ValueError, lambda tf, x: tf.TensorArray(x.dtype, 2).write(0, x).write(1, x[:1])),
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_mistakes_get_advice(tf, advice):
    problem, mistake = MISTAKES[advice]
    with pytest.raises(problem, match=advice):
        trace(tf, lambda x: mistake(tf, x), tf.TensorSpec([2]))


def test_arrays_pass_in_and_out_of_functions(tf):
    array = tf.TensorArray(tf.float32, 300)
    for i in range(299):
        array = array.write(i, float(i))
    array = tf.function(lambda a: a.write(299, a.read(298) + 1))(array)
    np.testing.assert_array_equal(array.stack(), np.arange(300))


def test_an_element_gathered_twice_gets_both_gradients(tf, call):
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.TensorArray(x.dtype, 2).unstack(x).gather([1, 1, 0])
        return tape.gradient(y, x)

    assert call(function, [1.0, 2.0]).numpy().tolist() == [1, 2]


def test_map_fn_converts_a_function_from_outside_the_trace(tf):
    def magnitude(x):
        return x if x > 0 else -x

    assert tf.function(lambda x: tf.map_fn(magnitude, x))(tf.constant([-2, 3])).numpy().tolist() == [2, 3]


@pytest.mark.parametrize("first", [True, False])
def test_branches_may_give_rows_with_indices_of_different_widths(tf, first):
    def rows(index, dtype):
        return lambda: {
            "none": None,
            "rows": tf.IndexedSlices(tf.ones([1]), tf.constant([index], dtype), tf.shape([0, 0])),
        }

    chosen = tf.function(lambda p: tf.cond(p, rows(0, tf.int32), rows(1, tf.int64)))(tf.constant(first))["rows"]
    assert chosen.indices.dtype == tf.int64
    assert chosen.indices.numpy().tolist() == [0 if first else 1]
