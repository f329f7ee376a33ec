"""Control flow that depends on tensors."""

import itertools
import types

import numpy as np
import pytest

import thalweg as tf
from tests.autograph.programs import programs, results
from thalweg._engine.functional.autograph import iterables

ONE = tf.constant(1)
NotAllowed = tf.errors.OperatorNotAllowedInGraphError
counter = 0


def run(function, *args):
    return tf.nest.map_structure(lambda x: x.numpy().tolist(), tf.function(function)(*map(tf.constant, args)))


def op_types(function, *args):
    graph = tf.function(function).get_concrete_function(*args).graph
    return [op.type.removeprefix("Stateless") for op in graph.get_operations()]


@pytest.mark.parametrize("shape", [[4, 3], [None, 3]])
@pytest.mark.parametrize("name", programs(tf))
def test_program(name, shape):
    for traced, eager in zip(results(tf, name, shape), results(tf, name), strict=True):
        np.testing.assert_allclose(traced, eager, rtol=1e-5, atol=1e-6, strict=True)


def test_only_symbolic_conditions_make_ops():
    def function(x, flag):
        if flag and ONE:
            for _ in range(2):
                x += 1
        return x

    assert not {"If", "While"} & set(op_types(function, ONE, True))
    assert "If" in op_types(function, ONE, tf.constant(True))
    assert "If" in op_types(function, ONE, tf.Variable(True))


def test_each_block_is_traced_once(capsys):
    def function(n):
        while n > 0:
            print("body")
            n -= 1
        if n == 0:
            print("then")
        else:
            print("else")
        return n

    assert run(function, 3) == 0
    assert capsys.readouterr().out.split() == ["body", "then", "else"]


def test_a_range_is_never_made():
    def function(n):
        for i in tf.range(10**15, dtype=tf.int64):
            if i > 3:
                break
            n += 1
        for _ in tf.range(n * 10**8):
            break
        return n

    assert run(function, 1) == 5


def test_short_circuits_skip_effects_and_failures():
    calls = tf.Variable(0)

    def function(x, i):
        return i < 3 and calls.assign_add(1) > 0 and tf.gather(x, i) > 1, 0 <= i < 3 <= tf.gather(x, i)

    assert run(function, [1, 2, 3], 7) == (False, False)
    assert calls.numpy() == 0
    assert run(function, [1, 2, 3], 2) == (True, True)


def test_a_condition_with_effects_runs_once_a_turn():
    calls = tf.Variable(0)

    def function(n):
        while calls.assign_add(1) < 5:
            n += 1
        return n

    assert (run(function, 0), calls.numpy()) == (4, 5)


def test_endless_loop_returns():
    def function(n):
        while True:
            n *= 2
            if n > 20:
                return n

    assert run(function, 3) == 24
    assert run(function, 30) == 60


def test_builtins():
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def function(x):
        total = 0.0
        for i, (a, b) in enumerate(zip(x, x[1:]), 1):  # noqa: RUF007
            total += float(i) * a * b
        tests = any(x), all(x), any([False, x[0] > 5]), all(x[i] < 3 for i in range(2)), bool(x[0])
        return total, len(x), abs(x[2]), int(x[1]), min(x), max(x[0], 1, x[1]), min([x[0], 4]), *tests

    assert [y.numpy() for y in function([0.0, 2.5, -2.0])] == [-10, 3, 2, 2, -2, 2.5, 0, 1, 0, 0, 1, 0]


def test_assert():
    def function(n):
        assert n > 0, "n must be positive"
        return n

    assert run(function, 1) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="n must be positive"):
        run(function, 0)


def test_maximum_iterations():
    def function(n):
        while n > 0:
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            n += 1
        return n

    assert run(function, 1) == 4


def test_globals_private_attributes_and_computed_keys():
    class Model:
        def step(self, n):
            global counter
            self.__total, counter, table = 0, 0, {"a": 1, "b": 2}
            for i in tf.range(n):
                self.__total += i
                counter += 2
                for key in table:
                    table[key] *= 2
            return self.__total, counter, table

    assert run(Model().step, 3) == (3, 6, {"a": 8, "b": 16})


def test_a_temporary_may_change_type_or_be_partly_defined():
    def function(n):
        t = "text"
        for i in tf.range(n):
            t = i * 2
            if t > 2:
                only_here = t + 1
                n += only_here
        return n

    assert run(function, 3) == 8


def test_a_list_changed_in_one_branch_is_unchanged_in_the_other():
    def function(n):
        items = [n]
        if n > 0:
            items.append(n)
            return sum(items)
        return sum(items)

    assert (run(function, 2), run(function, -2)) == (4, -2)


def test_one_branch_edits_what_the_other_replaces():
    def function(n):
        box = types.SimpleNamespace(table={"k": 0})
        if n > 0:
            box.table["k"] = 1
        else:
            box.table = {"k": 2}
        return box.table["k"]

    assert (run(function, 1), run(function, 0)) == (1, 2)


def test_training_loop_with_an_early_return_under_the_tape():
    weight = tf.Variable(0.0)

    def step():
        with tf.GradientTape() as tape:
            loss = (weight - 4) ** 2
        if loss < 0.1:
            return loss
        weight.assign_sub(0.25 * tape.gradient(loss, weight))
        return loss

    def train(n):
        for _ in tf.range(n):
            loss = step()
        return loss

    assert (run(train, 10), weight.numpy()) == (0.0625, 3.75)


def test_other_iterables_can_be_registered(monkeypatch):
    class Squares:
        pass

    monkeypatch.setitem(iterables.SOURCES, Squares, lambda _: iterables.Source(tf.constant(4), lambda i: i * i))

    def function(n):
        for i, square in enumerate(Squares()):
            n += i * square
        return n

    assert run(function, 0) == 36


def one_branch(n):
    if n > 0:
        y = n
    return y


def attribute_in_one_branch(n):
    box = types.SimpleNamespace()
    if n > 0:
        box.y = n
    return n


def branch_dtypes(n):
    y = n
    if n > 0:
        y = 1.5
    return y


def branch_objects(n):
    activation = tf.tanh if n > 0 else tf.sigmoid
    return activation(1.0)


def missing_return(n):
    if n > 0:
        return n


def loop_dtype(n):
    y = 0
    for i in tf.range(n):
        y = float(i)
    return y


def loop_number(n):
    total = 0
    for i in tf.range(n):
        total += float(i)
    return total


def loop_shape(n):
    y = tf.zeros([1])
    for _ in tf.range(n):
        y = tf.concat([y, y], 0)
    return y


def loop_none(n):
    state = None
    for i in tf.range(n):
        state = i if state is None else state + i
    return state


def no_turns(n):
    for i in tf.range(n - 1):
        y = i
    return y


def read_before_set(n):
    for i in tf.range(n):
        if i > 0:
            n += previous  # noqa: F821
        previous = i  # noqa: F841
    return n


def appends(n):
    found = []
    for _ in tf.range(n):
        found.append(1)
    return len(found)


def appends_elsewhere(n):
    found = []
    while n > 0:
        n -= 1
        list.append(found, n)
    return tf.stack(found)


def appends_in_branch(n):
    box = types.SimpleNamespace(found=[])
    if n > 0:
        box.found.append(1)
    return len(box.found)


def hidden_assignment(n):
    def bump():
        nonlocal count
        count += 1

    count, alias = 0, bump
    for _ in tf.range(n):
        alias()
    return count


def caught(n):
    try:
        if n > 5:
            raise KeyError
    except KeyError:
        return -n
    return n


def endless_iterator(n):
    for i in itertools.count():
        if n > i:
            break


def vector_condition(n):
    return 1 if tf.stack([n, n]) > 0 else 0


def yields(n):
    def numbers():
        if n > 0:
            yield n

    return sum(numbers())


def jumps_from_finally(n):
    try:
        return n
    finally:
        if n > 0:
            return -n  # noqa: B012


def late_options(n):
    while n > 0:
        n -= 1
        tf.autograph.experimental.set_loop_options(maximum_iterations=1)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (one_branch, ValueError, r"`y` has a value after only one branch of the `if` on line \d+.*Assign it"),
        (attribute_in_one_branch, ValueError, "`box.y` has a value after only one"),
        (branch_dtypes, TypeError, "`y` is 1.5 if .* a tensor of int32 .*tf.cast"),
        (branch_objects, TypeError, "only choose between tensors"),
        (missing_return, ValueError, "return value.* is a tensor of int32 .* but None"),
        (loop_dtype, TypeError, "`y` is 0 before the `for` loop .* float32"),
        (loop_number, TypeError, "`total` started as the Python value 0"),
        (loop_shape, ValueError, r"`y` has shape \(1,\) .* \(2,\) .*shape_invariants=\[\(y, tf.TensorShape\(\[None"),
        (loop_none, ValueError, "`state` is None before"),
        (no_turns, tf.errors.InvalidArgumentError, "`y` has no value.*Assign it before the loop"),
        (read_before_set, ValueError, "`previous` .*before the loop"),
        (appends, NotAllowed, "list `found` .*TensorArray"),
        (appends_elsewhere, NotAllowed, "list `found`"),
        (appends_in_branch, NotAllowed, "list `box.found`"),
        (hidden_assignment, ValueError, "`count` is assigned by a function"),
        (caught, NotAllowed, "KeyError was raised under a tensor condition"),
        (endless_iterator, NotAllowed, "Loop over tf.range"),
        (vector_condition, ValueError, "tf.reduce_all"),
        (yields, NotImplementedError, "can't yield"),
        (jumps_from_finally, NotImplementedError, "`return` out of a `finally`"),
        (late_options, ValueError, "first statement"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        run(function, 1)
    assert tf.executing_eagerly()


def test_a_list_that_is_not_read_may_count_traces():
    traces = []

    def function(n):
        for i in tf.range(n):
            traces.append(None)
            n += i
        return n

    assert (run(function, 3), len(traces)) == (6, 1)
