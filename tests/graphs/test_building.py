"""Graphs as data. These tests take `tf`, so that they can also be run on TensorFlow."""

import numpy as np
import pytest
from google.protobuf import text_format


def parse(tf, text):
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def test_names_and_scopes(tf):
    with tf.Graph().as_default() as graph:
        names = [tf.constant(1, name=name).op.name for name in ("a", "a", "A", "a_1")]
        for _ in range(2):
            with graph.name_scope("s") as scope:
                names += [graph.get_name_scope(), tf.constant(1, name="c").name]
        names += [tf.constant(1, name=scope).name, graph.unique_name("a", False), graph.unique_name("a")]
        with pytest.raises(ValueError), graph.name_scope("no spaces"):
            pass
    assert names == ["a", "a_1", "A_2", "a_1_1", "s", "s/c:0", "s_1", "s_1/c:0", "s_1:0", "a_3", "a_3"]


def test_edges_and_devices(tf):
    with tf.Graph().as_default() as graph:
        x, first = tf.constant(1.0, name="x"), tf.no_op("first")
        with tf.control_dependencies([first]), tf.device("/job:worker"), tf.device("/cpu:0"):
            y = tf.raw_ops.AddN(inputs=[x, x], name="y")
            with tf.control_dependencies(None), tf.device(None):
                z = tf.negative(x)
    assert (y.op.control_inputs, z.op.control_inputs, set(x.consumers())) == ([first], [], {y.op, z.op})
    assert (y.device, z.device) == ("/job:worker/device:CPU:0", "")
    assert list(y.op.node_def.input) == ["x", "x", "^first"]
    assert graph.as_graph_element("y:0") is y and graph.as_graph_element("y") is y.op
    with pytest.raises(ValueError):
        tf.Graph().as_graph_element(y)
    graph.finalize()
    with pytest.raises(RuntimeError), graph.as_default():
        tf.constant(1)


def test_attributes(tf):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4, 4, 1])
        pool = tf.raw_ops.MaxPool(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME").op
        alpha = tf.compat.v1.AttrValue(f=0.5)
        leaky = graph.create_op("LeakyRelu", [x], name="leaky", attrs={"alpha": alpha})
        joined = graph.create_op("ConcatV2", [x, x, tf.constant(1)], attrs={"N": tf.compat.v1.AttrValue(i=2)})
        both = tf.raw_ops.IdentityN(input=[x, tf.constant([1, 2])])[0].op
    assert [pool.get_attr(name) for name in ("ksize", "padding", "T")] == [[1, 2, 2, 1], b"SAME", tf.float32]
    assert (leaky.name, leaky.get_attr("alpha"), joined.get_attr("N")) == ("leaky", 0.5, 2)
    assert joined.outputs[0].shape.as_list() == [None, 8, 4, 1]
    assert [dim.size for dim in x.op.get_attr("shape").dim] == [-1, 4, 4, 1]
    assert both.get_attr("T") == [tf.float32, tf.int32]
    assert tf.make_ndarray(both.inputs[1].op.get_attr("value")).tolist() == [1, 2]
    assert [(a.name, a.number_attr) for a in joined.op_def.input_arg] == [("values", "N"), ("axis", "")]
    with pytest.raises(ValueError):
        pool.get_attr("absent")
    shapes = graph.as_graph_def(add_shapes=True).node[1].attr["_output_shapes"].list.shape
    assert [dim.size for dim in shapes[0].dim] == [-1, 2, 2, 1]


def test_import_with_input_map(tf):
    with tf.Graph().as_default() as graph:
        tf.multiply(tf.compat.v1.placeholder(tf.float32, [2], "x"), 3.0, name="out")
    graph_def = graph.as_graph_def()
    with tf.Graph().as_default():
        (y,) = tf.import_graph_def(graph_def, {"x": tf.constant([1.0, 2.0])}, ["out:0"])
        z, op = tf.graph_util.import_graph_def(graph_def, {"x:0": y}, ["out:0", "out"])
        assert (y.name, op.name, tf.compat.v1.Session().run(z).tolist()) == ("import/out:0", "import_1/out", [9, 18])
        for bad in ({"input_map": {"z:0": y}}, {"input_map": {"x": tf.constant(1)}}, {"return_elements": ["out:1"]}):
            with pytest.raises(ValueError):
                tf.import_graph_def(graph_def, **bad)
    function = tf.function(lambda x: tf.import_graph_def(graph_def, {"x": x}, ["out:0"])[0])
    assert function(tf.ones([2])).numpy().tolist() == [3, 3]


def test_legacy_graph_with_full_types(tf):
    text = """
        node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } }
               attr { key: "_mine" value { i: 3 } }
               experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR args { type_id: TFT_FLOAT } } } }
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
               attr { key: "shape" value { shape {} } } }"""
    with tf.Graph().as_default() as graph:
        (y,) = tf.import_graph_def(original := parse(tf, text), return_elements=["y:0"], name="")
    assert (y.shape.rank, y.op.get_attr("_mine")) == (None, 3)
    assert graph.as_graph_def().node[1].experimental_type == original.node[0].experimental_type


@pytest.mark.parametrize(
    "text",
    [
        'node { name: "a" op: "NoOp" input: "^b" }',
        'node { name: "a" op: "NoOp" } node { name: "a" op: "NoOp" }',
        'node { name: "a" op: "NoOp" input: "^b" } node { name: "b" op: "NoOp" input: "^a" }',
        'node { name: "a" op: "Switch" }',
        'node { name: "a" op: "Const" }',
    ],
)
def test_invalid_graphs(tf, text):
    with tf.Graph().as_default(), pytest.raises(ValueError):
        tf.import_graph_def(parse(tf, text))


def test_captures_in_a_graph_def(tf):
    small, large, variable = tf.constant([1.0, 2.0]), tf.ones([200]), tf.Variable(1.0)
    concrete = tf.function(lambda x: (x + small * variable, large + x)).get_concrete_function(tf.TensorSpec([]))
    nodes = concrete.graph.as_graph_def().node
    assert [node.attr["dtype"].type for node in nodes if node.op == "Placeholder"] == [1, 20, 1]
    assert [tf.make_ndarray(node.attr["value"].tensor).tolist() for node in nodes if node.op == "Const"] == [[1, 2]]
    signature = concrete.function_def.signature
    assert sorted(a.type for a in signature.input_arg) == [1, 1, 1, 20] and len(signature.output_arg) == 2


def test_wrap_function_runs_only_what_is_needed(tf):
    def model(x):
        total = tf.compat.v1.get_variable("total", initializer=5.0)
        tf.raw_ops.AssignAddVariableOp(resource=total.handle, value=x, name="update")
        return tf.multiply(tf.add(total, x, name="sum"), 2.0, name="twice")

    wrapped = tf.compat.v1.wrap_function(model, [tf.TensorSpec([], name="x")])
    assert [wrapped(tf.constant(1.0)).numpy() for _ in range(2)] == [12, 12]
    assert wrapped.prune("sum:0", {"y": "twice:0"})(tf.constant(4.0))["y"].numpy() == 8
    assert wrapped.prune(wrapped.inputs[0], [wrapped.graph.get_operation_by_name("update")])(tf.constant(2.0)) == [None]
    assert wrapped.variables[0].numpy() == 7


def test_called_function_keeps_its_effects_in_a_session(tf):
    with tf.Graph().as_default():
        variable = tf.compat.v1.get_variable("v", initializer=1.0)

        @tf.function
        def bump(x):
            variable.assign_add(x)
            return x

        y, session = bump(tf.constant(2.0)), tf.compat.v1.Session()
        session.run(variable.initializer)
        assert (session.run(y), session.run(variable)) == (2, 3)


def test_gradient_overrides(tf):
    @tf.RegisterGradient("TenTimes")
    def _(op, grad):
        return 10 * grad * op.inputs[0]

    @tf.function
    def function(x):
        with tf.compat.v1.get_default_graph().gradient_override_map({"Square": "TenTimes", "Floor": "Identity"}):
            y = tf.square(x) + tf.floor(x)
        return tf.gradients(y + tf.square(x), x)[0]

    assert function(tf.constant(2.0)).numpy() == 25
    with pytest.raises(KeyError):
        tf.RegisterGradient("Square")(lambda op, grad: grad)


@pytest.mark.parametrize(
    "value", [1, 2.5, True, [1j, 2], 1j, [[b"a"], [b""]], np.float16(3), np.arange(6, dtype=np.uint8).reshape(2, 3), []]
)
def test_tensor_protos(tf, value):
    np.testing.assert_array_equal(tf.make_ndarray(tf.make_tensor_proto(value)), value)


def test_tensor_proto_shapes(tf):
    assert tf.make_ndarray(tf.make_tensor_proto([1, 2], shape=[2, 2])).tolist() == [[1, 2], [2, 2]]
    with pytest.raises(ValueError):
        tf.make_tensor_proto([1, 2, 3], shape=[2])
    with pytest.raises(TypeError):
        tf.make_tensor_proto([1, 2], shape=[2, 1], verify_shape=True)


def test_variable_shape(tf):
    variable = tf.Variable([1.0], shape=[None])
    variable.assign([1.0, 2.0])
    assert tf.function(lambda: tf.raw_ops.VariableShape(input=variable.handle))().numpy().tolist() == [2]
