"""Checks variables' methods, queues and critical sections against real TensorFlow."""

import pytest
import tensorflow

import thalweg
from tests.variables import programs


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_program(name):
    assert programs.run(thalweg, name) == programs.run(tensorflow, name)


@pytest.mark.parametrize("name", programs.REFUSALS)
def test_refusal(name):
    error, program = programs.REFUSALS[name]
    with pytest.raises(Exception) as caught:
        program(tensorflow)
    assert caught.type.__name__ == error


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("optimiser", ["Adam", "Ftrl", "RMSProp"])
def test_training_a_graph_that_tensorflow_wrote(optimiser, use_resource):
    v1 = tensorflow.compat.v1
    with v1.Graph().as_default() as graph, v1.variable_scope("", use_resource=use_resource):
        table, w = (v1.get_variable(name, [3, 2], initializer=v1.random_normal_initializer(seed=1)) for name in "tw")
        loss = v1.reduce_sum(v1.square(v1.gather(table, [2, 0, 2]) * w - 1))
        step = getattr(v1.train, f"{optimiser}Optimizer")(0.1).minimize(loss)
        initialise = v1.global_variables_initializer()

    def run(tf):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
            return [session.run(x.name) for x in (initialise, step, step, step, loss)][-1]

    assert run(thalweg.compat.v1) == pytest.approx(run(v1), rel=1e-5)
