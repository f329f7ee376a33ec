"""What goes beyond TensorFlow: users' ops and passes, and graphs that hold ops which don't exist."""

import numpy as np
import pytest

import thalweg as tf
from tests.graphs import programs
from tests.graphs.test_building import parse
from thalweg._engine.core import passes, registry

v1 = tf.compat.v1


@pytest.fixture(autouse=True)
def restore_registries():
    yield
    passes.PASSES.clear()
    while registry.USER_OPS:
        registry.GRADIENTS.pop(name := registry.USER_OPS.pop(), None)
        vars(tf.raw_ops).pop(name, None)
        del registry.OPS[name]


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(x))
        y = function(x)
    return tape.gradient(y, x)


def test_composed_op(compiled):
    @tf.experimental.register_op("Cube(x: T) -> y: T", T=[tf.float32])
    def cube(x, *, scale: float = 1.0):
        return scale * x * x * x

    function = tf.function(lambda x: cube(x, scale=2) + 1, [tf.TensorSpec([None])], jit_compile=True)
    assert tf.raw_ops.Cube(x=2.0).numpy() == 8
    assert function([1.0, 2.0]).numpy().tolist() == [3, 17] and [region.calls for region in compiled] == [1]
    assert gradient(cube, 2.0).numpy() == 12 and gradient(function, [2.0]).numpy() == 24
    graph = programs.imported(tf, function.get_concrete_function().graph.as_graph_def())
    op = graph.get_operation_by_name("Cube")
    assert (op.get_attr("scale"), op.outputs[0].shape.as_list()) == (2, [None])
    assert v1.Session(graph=graph).run("Cube:0", {"x:0": [3]}) == 54
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be one of float32"):
        cube(1)


def test_op_with_lists():
    @tf.experimental.register_op("Shifted(xs: N * T, by: T) -> ys: N * T, count: int32")
    def shifted(xs, by):
        return [x + by for x in xs], len(xs)

    for call in shifted, tf.function(lambda xs, by: shifted(xs, by)):
        ys, count = call([tf.constant(1), tf.constant([2, 3])], tf.constant(10))
        assert (ys[0].numpy(), ys[1].numpy().tolist(), count.numpy()) == (11, [12, 13], 2)


def test_numpy_op():
    @tf.experimental.register_numpy_op("Smallest(x: T) -> y: T", shape=lambda x, k: [k])
    def smallest(x, *, k: int):
        return np.sort(x)[:k]

    function = tf.function(lambda x: 2 * smallest(-x, k=2), jit_compile=True)
    assert function(tf.constant([1.0, 3.0, 2.0])).numpy().tolist() == [-6, -4]
    assert function.get_concrete_function(tf.TensorSpec(None)).output_shapes == [2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape rule says"):
        function(tf.constant([1.0]))
    with pytest.raises(LookupError, match="Smallest"):
        gradient(lambda x: smallest(x, k=1), [2.0, 1.0])
    tf.RegisterGradient("Smallest")(lambda op, grad: tf.where(op.inputs[0] <= op.outputs[0], grad, 0.0))
    assert gradient(lambda x: smallest(x, k=1), [2.0, 1.0]).numpy().tolist() == [0, 1]


def test_no_gradient():
    opaque = tf.experimental.register_op("Opaque(x: T) -> y: T")(lambda x: x)
    tf.no_gradient("Opaque")
    assert gradient(opaque, 1.0) is None


@pytest.mark.parametrize(
    ("signature", "cause"),
    [("Neg(x: T) -> y: T", "already"), ("Odd(x) -> y", "not a signature"), ("Odd(x: T) -> y: U", "Nothing sets")],
)
def test_bad_definitions(signature, cause):
    with pytest.raises(ValueError, match=cause):
        tf.experimental.register_op(signature)(lambda x: x)


def test_pass_on_a_graph():
    def rule(op, inputs):
        return tf.cos(*inputs) if op.type == "Sin" else None

    tf.experimental.register_graph_pass("cos", lambda graph: tf.experimental.rewrite_graph(graph, rule))
    variable = tf.Variable(2.0)
    assert tf.function(lambda x: tf.sin(x) * variable)(tf.constant(0.0)).numpy() == 2
    tf.experimental.unregister_graph_pass("cos")
    assert tf.function(lambda x: tf.sin(x) * variable)(tf.constant(0.0)).numpy() == 0


def test_pass_on_a_graph_def():
    def to_cos(graph_def, outputs):
        calls.append(outputs)
        for node in [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]:
            node.op = "Cos" if node.op == "Sin" else node.op
        return graph_def

    @tf.function
    def function(x):
        variable.assign_add(tf.numpy_function(np.square, [x + 2], tf.float32))
        return tf.cond(x < 1, lambda: tf.sin(x) * variable, lambda: x)

    calls, variable = [], tf.Variable(1.0)
    tf.experimental.register_graph_pass("cos", to_cos, on_graph_def=True)
    assert [function(tf.constant(0.0)).numpy() for _ in range(2)] == [5, 9] and calls == [["Identity:0"]]
    with tf.Graph().as_default():
        held, session = tf.Variable(0.0), v1.Session()
        session.run(held.initializer)
        assert session.run(tf.sin(held)) == 1


def test_pass_that_loses_an_output():
    tf.experimental.register_graph_pass("empty", lambda graph_def, outputs: v1.GraphDef(), on_graph_def=True)
    with pytest.raises(ValueError, match="'empty' removed"):
        tf.function(lambda x: -x)(tf.constant(1.0))


def test_unknown_ops_are_kept_but_not_run():
    text = """
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "a" op: "Frob" input: "x" attr { key: "f" value { func { name: "held" } } }
               attr { key: "q" value { type: DT_QUINT8 } } }
        node { name: "b" op: "Neg" input: "a:1" attr { key: "T" value { type: DT_INT32 } } }
        node { name: "c" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } }
               attr { key: "novel" value { b: true } } }
        library { function { signature { name: "held" } } }"""
    graph = programs.imported(tf, original := parse(tf, text))
    written, session = graph.as_graph_def(), v1.Session(graph=graph)
    assert list(written.node)[1:] == list(original.node)[1:] and written.library == original.library
    assert session.run("b:0", {"a:1": 2}) == -2
    for fetch, cause in ("b:0", "Frob"), ("c:0", "novel"):
        with pytest.raises(tf.errors.UnimplementedError, match=cause):
            session.run(fetch, {"x:0": 1})


def test_unknown_op_in_an_untaken_branch():
    def frob(x):
        return v1.get_default_graph().create_op("Frob", [x], [tf.float32]).outputs[0]

    function = tf.function(lambda x: tf.cond(x > 0, lambda: frob(x), lambda: -x))
    assert function(tf.constant(-1.0)).numpy() == 1
    with pytest.raises(tf.errors.UnimplementedError, match="Frob"):
        function(tf.constant(1.0))


def test_stale_shapes_are_ignored():
    with tf.Graph().as_default() as graph:
        tf.negative(v1.placeholder(tf.float32, [2], "x"), name="y")
    graph_def = graph.as_graph_def(add_shapes=True)
    graph_def.node[0].attr["shape"].shape.dim[0].size = 3
    assert programs.imported(tf, graph_def).get_tensor_by_name("y:0").shape == [3]
