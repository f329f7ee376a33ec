"""Checks that TensorFlow 1 programs, and graphs that TensorFlow wrote, give TensorFlow's results in a Session."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.v1 import scripts


@pytest.fixture(autouse=True)
def reference_variables_and_dataflow():
    """What `disable_v2_behavior` chooses in TensorFlow, without leaving eager execution for the other tests."""
    v1 = tensorflow.compat.v1
    v1.disable_resource_variables()
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()
    v1.enable_resource_variables()


def assert_close(ours, theirs):
    thalweg.nest.assert_same_structure(ours, theirs, check_types=False)
    for a, b in zip(*map(thalweg.nest.flatten, (ours, theirs))):
        assert type(a) is type(b)
        if isinstance(b, np.ndarray | np.generic):
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6, strict=True)
        else:
            assert a == b


@pytest.mark.parametrize("name", scripts.SCRIPTS)
def test_script(name):
    assert_close(scripts.run(thalweg, name), scripts.run(tensorflow, name))


@pytest.mark.parametrize("use_resource", [False, True])
def test_imported_variables(use_resource):
    v1 = tensorflow.compat.v1
    with v1.Graph().as_default() as graph:
        w = v1.Variable(v1.random_normal([3, 2], seed=1), name="w", use_resource=use_resource)
        count = v1.Variable(0, name="count", use_resource=use_resource)
        with v1.control_dependencies([w.initializer]):  # or TensorFlow may read it too soon
            initial = w.read_value() * 2
        doubled = v1.identity(v1.Variable(initial, use_resource=use_resource))
        v1.global_variables_initializer()
        ready = v1.identity(v1.is_variable_initialized(w))
        y = v1.matmul(v1.placeholder(v1.float32, [None, 3], "x"), w)
        with v1.control_dependencies([v1.assign_add(count, 2)]):
            counted = v1.identity(count)
        with v1.control_dependencies([y]):
            shrunk = v1.identity(v1.assign_sub(w, w * 0.5))
        scattered = v1.identity(v1.scatter_add(w, [2, 2], [[1.0, 2.0], [3.0, 4.0]]))

    def run(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
            feed = {"x:0": [[1, 2, 3]]}
            with pytest.raises(tf.errors.FailedPreconditionError):
                session.run(y.name, feed)
            order = [ready, graph.get_operation_by_name("init"), ready, y, counted, counted, shrunk, y, scattered]
            order.append(doubled)
            return [session.run(x.name, feed) for x in order]

    assert_close(run(thalweg.compat.v1), run(v1))


def test_tensorflow_runs_our_graph():
    v1 = thalweg.compat.v1
    with v1.Graph().as_default() as graph:
        w = v1.get_variable("w", [3], initializer=v1.random_normal_initializer(seed=1))
        loss = v1.reduce_sum(v1.square(w - v1.placeholder_with_default(1.0, [])))
        step = v1.train.AdamOptimizer(0.1).minimize(loss)
        initialise = v1.global_variables_initializer()

    def run(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
            return [session.run(x.name) for x in (initialise, step, loss, step, loss)]

    assert_close(run(v1), run(tensorflow.compat.v1))
