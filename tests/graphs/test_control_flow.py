from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from tests.graphs import programs

with np.load(Path(__file__).parent / "data" / "v1_graphs.npz") as file:
    STORED = dict(file)


def stored_graph(name):
    return programs.imported(tf, tf.compat.v1.GraphDef.FromString(STORED[name].tobytes()))


def check(name, graph):
    for index, y in enumerate(programs.results(tf, graph)):
        np.testing.assert_allclose(y, STORED[f"{name}/{index}"], rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_v1_control_flow_becomes_functional(name):
    graph = stored_graph(name)
    assert not {op.type for op in graph.get_operations()} & {"Switch", "Merge", "Enter", "Exit", "TensorArrayV3"}
    check(name, graph)
    check(name, programs.imported(tf, graph.as_graph_def()))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_round_trip(name):
    check(name, programs.imported(tf, programs.build(tf, name)))


def test_assertion_in_a_v1_branch_still_guards():
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        tf.compat.v1.Session(graph=stored_graph("guarded_by_assertion")).run("y:0", {"x:0": programs.X, "n:0": -1})


def test_imported_loop_has_a_gradient():
    with stored_graph("loop").as_default() as graph:
        (gradient,) = tf.gradients(graph.get_tensor_by_name("y:0"), graph.get_tensor_by_name("x:0"))
    assert (tf.compat.v1.Session(graph=graph).run(gradient, programs.FEEDS[1]) == 1.875).all()
