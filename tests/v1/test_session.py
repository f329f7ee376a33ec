import subprocess
import sys
import threading

import numpy as np
import pytest

import thalweg
import thalweg.compat.v1 as tf


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def test_shared_names():
    assert tf.matmul is thalweg.matmul is thalweg.compat.v2.matmul
    assert tf.nn.relu is thalweg.nn.relu and tf.nn.dropout is not thalweg.nn.dropout
    assert {"matmul", "Session"} <= set(dir(tf))
    assert all(hasattr(tf, name) for name in dir(tf))
    assert not hasattr(tf, "contrib") and not hasattr(thalweg.compat.v2, "Session")


def test_graph_mode_for_a_whole_program():
    program = """if True:
        import threading
        import thalweg.compat.v1 as tf
        tf.disable_v2_behavior()
        first = tf.constant(1).graph
        tf.reset_default_graph()
        made = []
        thread = threading.Thread(target=lambda: made.append(tf.Variable(2.0) * 3))
        thread.start(), thread.join()
        assert made[0].graph is tf.get_default_graph() is not first and not tf.executing_eagerly()
        session = tf.InteractiveSession()
        tf.global_variables_initializer().run()
        assert made[0].eval() == 6
        session.close()
        assert tf.get_default_session() is None
        tf.enable_eager_execution()
        assert tf.constant(1).numpy() == 1
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_eager_mode_says_what_to_do():
    with pytest.raises(RuntimeError, match="disable_eager_execution"):
        tf.placeholder(tf.float32)
    with pytest.raises(RuntimeError, match="graph is empty"):
        tf.Session().run(tf.constant(1))


def test_nested_fetches(session):
    x = tf.placeholder(tf.int32, name="x")
    y, text = tf.add(x, 1, name="y"), tf.constant("a")
    result = session.run({"all": [y, ("y:0", "y"), y.op], "fed": x, "text": text}, {"x:0": 2})
    assert result == {"all": [3, (3, None), None], "fed": 2, "text": b"a"}
    assert type(result["fed"]) is np.int32 and session.run([]) == []
    rows = session.run(tf.IndexedSlices(tf.constant([[1.0]]), tf.constant([2])))
    assert rows.indices == [2] and rows.dense_shape is None


def test_results_and_feeds_are_copies(session):
    x, constant, v = tf.placeholder(tf.float32, [2]), tf.constant([1, 2]), tf.Variable([0.0, 0.0])
    fed = np.ones(2, np.float32)
    session.run(v.assign(x), {x: fed})
    fed[:] = session.run(constant)[:] = session.run(v)[:] = 9
    assert session.run(constant).tolist() == [1, 2] and session.run(v).tolist() == [1, 1]


def test_feeds(session):
    a, b, words = tf.constant(2.0), tf.placeholder_with_default([1.0], [None]), tf.placeholder(tf.string)
    middle = a * 3
    y = middle + b
    assert y.shape.as_list() == [None]
    assert [y.eval(feed).tolist() for feed in ({}, {a: 1}, {middle: 0}, {(a, b): (0, [4, 5])})] == [
        [7],
        [4],
        [1],
        [4, 5],
    ]
    assert session.run(words, {words: ["é", b"x"]}).tolist() == ["é".encode(), b"x"]
    assert session.make_callable([y], [a])(10) == [[31]]


def test_bad_feeds_and_fetches(session):
    x = tf.placeholder(tf.int32, [None, 2], "images")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"feed 'images:0'"):
        session.run(x + 1)
    for value, error in [([1, 2], ValueError), ([[1]], ValueError), ([["a", "b"]], ValueError), (x, TypeError)]:
        with pytest.raises(error, match="images:0"):
            session.run(x, {x: value})
    with pytest.raises(TypeError, match="int32"):
        session.run(x, {x: [[2**40, 0]]})
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    for fetch, error in [(None, TypeError), (np.ones(2), TypeError), ("absent:0", ValueError), (foreign, ValueError)]:
        with pytest.raises(error, match="Can't fetch"):
            session.run(fetch)
    with pytest.raises(TypeError, match="Can't feed"):
        session.run(x, {"images": [[1, 2]]})


def test_a_value_that_was_built_in_cannot_be_fed(session):
    half, axis, unused = tf.constant([1, 3]), tf.constant(0), tf.constant([1, 3])
    reshaped = tf.reshape(tf.range(12), half * 2)
    zeros = tf.zeros(reshaped.shape)
    tf.get_static_value(axis + 1)
    for tensor in (half, axis):
        with pytest.raises(ValueError, match="placeholder_with_default"):
            session.run(zeros, {tensor: np.ones(tensor.shape)})
    assert session.run(unused * 2, {unused: [2, 2]}).tolist() == [4, 4]
    shape = tf.placeholder_with_default([2, 6], [2])
    assert session.run(tf.shape(tf.reshape(reshaped, shape)), {shape: [4, 3]}).tolist() == [4, 3]


def test_tensors_can_be_found_in_lists(session):
    a, b = tf.constant(1), tf.constant(1)
    assert a in [None, "a", tf.constant(1.0), b, a] and a not in [b] and a != b
    assert session.run(a == b)


def test_each_session_has_its_own_state(session):
    v, noise = tf.Variable(1, name="counter"), tf.random_uniform([2], seed=1)
    bump, ready, other = tf.assign_add(v, 1), tf.is_variable_initialized(v), tf.Session()
    for fetch in (v, v + 1, bump):
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"counter.*initializer"):
            session.run(fetch)
    assert not ready.eval() and v.initialized_value().eval() == 1
    v.initializer.run()
    assert [bump.eval(), bump.eval(), ready.eval(), other.run(ready)] == [2, 3, True, False]
    v.load(10, other)
    assert (other.run(bump), v.eval(), v.initialized_value().eval()) == (11, 3, 3)
    first, second = noise.eval(), noise.eval()
    assert (other.run(noise) == first).all() and (first != second).all()


def test_order_of_reads_and_updates(session):
    v = tf.Variable(1)
    bump = v.assign_add(1, read_value=False)
    with tf.control_dependencies([bump]):
        after = v * 10
    v.initializer.run()
    assert session.run([after, v * 10, v]) == [20, 10, 2]


def test_feeding_a_variable(session):
    v = tf.Variable([1.0])
    assert session.run([v, v * 2], {v: [4]}) == [[4], [8]]
    with pytest.raises(ValueError, match="uses it directly"):
        session.run(tf.gather(v, 0), {v: [4]})


def test_a_function_keeps_its_effects(session):
    v = tf.Variable(0)

    @tf.function
    def count(x):
        v.assign_add(1)
        return x * 2

    y = count(tf.constant(3))
    v.initializer.run()
    assert (y.eval(), y.eval(), v.eval()) == (6, 6, 2)


def test_reference_variables(session):
    ref = tf.raw_ops.VariableV2(shape=[2], dtype=tf.int32)
    read, start, bump = tf.identity(ref), tf.assign(ref, [1, 2]), tf.assign_add(ref, [1, 1])
    with tf.control_dependencies([bump]):
        after = read * 10
    with pytest.raises(tf.errors.FailedPreconditionError):
        bump.eval()
    assert not tf.is_variable_initialized(ref).eval() and start.eval().tolist() == [1, 2]
    assert np.array(session.run([read, after, ref])).tolist() == [[1, 2], [20, 30], [2, 3]]
    assert tf.assign_sub(bump, [3, 3]).eval().tolist() == [0, 1]
    assert session.run(read * 2, {ref: [5, 6]}).tolist() == [10, 12]


def test_a_variable_that_changes_shape(session):
    v = tf.Variable([1], validate_shape=False)
    grow = tf.assign(v, tf.concat([v, v], 0))
    v.initializer.run()
    assert [len(grow.eval()) for _ in range(3)] == [2, 4, 8]


def test_threads_share_a_session(session):
    v = tf.Variable(0)
    bump = v.assign_add(1)
    v.initializer.run()
    session.graph.finalize()
    threads = [threading.Thread(target=lambda: [session.run(bump) for _ in range(200)]) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert v.eval() == 600


def test_options_and_closing():
    config = tf.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
    config.gpu_options.allow_growth = True
    with tf.Session(graph=tf.Graph(), config=config) as session:
        one = tf.constant(1)
        call = session.make_callable(one)
    with pytest.raises(RuntimeError, match="closed"):
        call()
    with pytest.raises(ValueError, match="no default session"):
        one.eval()
    with pytest.raises(tf.errors.UnimplementedError, match="operation_timeout_in_ms"):
        tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=5))


def test_a_branch_has_its_own_stream_in_each_session(session):
    chosen = tf.placeholder_with_default(True, [])
    noise = tf.cond(chosen, lambda: tf.random_uniform([], seed=1), lambda: 0.0)
    first, second = noise.eval(), noise.eval({chosen: True})
    assert tf.Session().run(noise) == first != second


def test_assertions_run_only_when_needed(session):
    x = tf.placeholder(tf.float32, [])
    with tf.control_dependencies([tf.Assert(x > 0, [x])]):
        checked = tf.sqrt(x)
    assert (x * 2).eval({x: -1}) == -2
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        checked.eval({x: -1})


def test_shared_names_leave_builtins_alone():
    ragged = thalweg.compat.v1.ragged
    assert ragged.range is thalweg.ragged.range
    with tf.Graph().as_default():
        assert ragged.placeholder(tf.int32, 2).ragged_rank == 2
