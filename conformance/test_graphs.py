"""GraphDefs that one library writes and the other runs, and Thalweg's OpDefs beside TensorFlow's."""

import numpy as np
import pytest
import tensorflow
from tensorflow.python.framework import op_def_registry

import thalweg
from tests.graphs import programs
from tests.graphs.test_building import *  # noqa: F403  (they run here with TensorFlow as `tf`)
from thalweg._engine.core import registry
from thalweg._engine.functional.op_defs import to_op_def


@pytest.fixture
def tf():
    return tensorflow


@pytest.fixture(params=["v1", "v2"])
def control_flow(request):
    if request.param == "v1":
        tensorflow.compat.v1.disable_control_flow_v2()
    yield
    tensorflow.compat.v1.enable_control_flow_v2()


def assert_same_results(expected, *found):
    wanted = programs.results(tensorflow, programs.imported(tensorflow, expected))
    for library, graph_def in found:
        for y, want in zip(programs.results(library, programs.imported(library, graph_def)), wanted):
            np.testing.assert_allclose(y, want, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_import_and_export_again(name, control_flow):
    theirs = programs.build(tensorflow, name)
    found = [(thalweg, theirs)]
    if not any(node.op == "StackV2" for node in theirs.node):  # the gradient of a V1 loop can't be written back
        found.append((tensorflow, programs.imported(thalweg, theirs).as_graph_def()))
    assert_same_results(theirs, *found)


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_export(name):
    assert_same_results(programs.build(tensorflow, name), (tensorflow, programs.build(thalweg, name)))


def test_exported_function_keeps_the_order_of_its_effects():
    variable = thalweg.Variable(1.0)

    @thalweg.function
    def function(n):
        before = variable.read_value()
        for i in thalweg.range(n):
            variable.assign(variable * 2 + thalweg.cast(i, thalweg.float32))
        result = before + 100 * variable
        variable.assign_add(1.0)
        return result

    concrete, theirs = function.get_concrete_function(thalweg.TensorSpec([], thalweg.int32)), tensorflow.Variable(1.0)
    graph_def = tensorflow.compat.v1.GraphDef.FromString(concrete.graph.as_graph_def().SerializeToString())

    def imported(n):
        input_map = dict(zip([x.name for x in concrete.inputs], [n, tensorflow.identity(theirs.handle)], strict=True))
        return tensorflow.import_graph_def(graph_def, input_map, [concrete.outputs[0].name])[0]

    wrapped = tensorflow.compat.v1.wrap_function(imported, [tensorflow.TensorSpec([], tensorflow.int32)])
    assert wrapped(tensorflow.constant(3)).numpy() == concrete(thalweg.constant(3)).numpy()
    assert theirs.numpy() == variable.numpy()


def test_saved_model_with_the_gradient_of_control_flow(tmp_path):
    model = tensorflow.Module()
    model.scale = tensorflow.Variable(2.0)

    @tensorflow.function(input_signature=[tensorflow.TensorSpec([None, 3])])
    def gradient(x):
        with tensorflow.GradientTape() as tape:
            for i in tensorflow.range(3):
                if i % 2 == 0:
                    x = tensorflow.tanh(x * model.scale)
        return tape.gradient(x, model.scale)

    model.gradient = gradient
    tensorflow.saved_model.save(model, tmp_path)
    np.testing.assert_allclose(thalweg.saved_model.load(tmp_path).gradient(programs.X), gradient(programs.X), 1e-5)


def test_op_defs():
    def arguments(op_def):
        sides = op_def.input_arg, op_def.output_arg
        return [[(a.name, a.type, a.type_attr, a.number_attr, a.type_list_attr) for a in side] for side in sides]

    registry.load()
    faults = []
    for name, op in registry.OPS.items():
        ours, theirs = to_op_def(op), op_def_registry.get(name)
        if theirs is None or arguments(ours) != arguments(theirs):
            faults.append((name, theirs and arguments(theirs)))
        elif odd := {(a.name, a.type) for a in ours.attr} ^ {(a.name, a.type) for a in theirs.attr}:
            faults.append((name, odd))
    assert not faults, "\n".join(map(str, faults))
