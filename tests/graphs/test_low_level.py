"""The less used ways into graphs, dtypes and specs. conformance/test_low_level.py runs those that take `tf`."""

import copy

import numpy as np
import pytest

import thalweg
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.formats import schemas


def test_types_as_messages(tf):
    assert tf.DType.experimental_from_proto(tf.int16.experimental_as_proto()) == tf.DType(5, None) == tf.int16
    assert isinstance(tf.int16.experimental_as_proto(), tf.DType.experimental_type_proto())
    with pytest.raises(TypeError):
        tf.DType(1, handle_data="anything")
    for spec in (
        tf.RaggedTensorSpec([2, None], tf.int32),
        tf.SparseTensorSpec([3]),
        tf.OptionalSpec(tf.TensorSpec([])),
    ):
        proto = spec.experimental_as_proto()
        assert isinstance(proto, spec.experimental_type_proto())
        assert type(spec).experimental_from_proto(proto) == spec


def test_dimension_arithmetic(tf):
    seven, unknown = tf.TensorShape([7, None]).dims
    results = [seven + 1, 9 - seven, 2 * seven, seven // 2, 15 % seven, seven * unknown, unknown.merge_with(seven)]
    assert [x.value for x in results] == [8, 2, 14, 3, 1, None, 7]
    assert [seven < 8, seven >= 8, unknown < 8, seven.is_compatible_with(6)] == [True, False, None, False]
    for bad in (lambda: seven - 8, lambda: seven.assert_is_compatible_with(6)):
        with pytest.raises(ValueError):
            bad()


def test_containers_keep_equal_names_apart(tf):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        outside = tf.queue.FIFOQueue(2, tf.int32, shared_name="q")
        with graph.container("box"):
            first, second = (tf.queue.FIFOQueue(2, tf.int32, shared_name="q") for _ in range(2))
        session.run(first.enqueue(1))
        assert session.run([outside.size(), second.size()]) == [0, 1]
        assert first.queue_ref.op.get_attr("container") == b"box"


def test_ops_from_messages(tf):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x, first = tf.constant([[1.0, 2.0]]), tf.no_op()
        node = copy.deepcopy(tf.square(x).op.node_def)
        node.name, node.device = "again", "/device:CPU:0"
        made = tf.Operation.from_node_def(node, graph, [-x], control_inputs=[first])
        assert (made.name, made.device, made.control_inputs) == ("again", "/device:CPU:0", [first])
        assert session.run(made.outputs[0]).tolist() == [[1, 4]]
        with graph.device("/cpu:0"):
            assert (
                graph.create_op("Square", [x], [tf.float32], attrs=dict(node.attr), compute_device=False).device == ""
            )


def test_misfit_tensor_for_concrete_function(tf):
    concrete = tf.function(lambda x: x + 1, autograph=False).get_concrete_function(tf.TensorSpec([2]))
    with pytest.raises(tf.errors.InvalidArgumentError):
        concrete(tf.constant([1, 2]))
    with pytest.raises(TypeError):
        concrete("text")


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_stacked_partitions_take_their_dtype(tf, dtype):
    assert tf.ragged.stack_dynamic_partitions([5, 6], tf.constant([1, 0], dtype), 2).row_splits.dtype == dtype


def test_attributes_that_only_the_producer_knows():
    tf = thalweg
    with tf.Graph().as_default() as graph:
        tf.square(3.0, name="y")
    graph_def, op_list = graph.as_graph_def(), schemas.message("OpList")()
    op_list.op.add(name="Square").attr.add(name="newer", type="int").default_value.i = 4

    def run(value):
        graph_def.node[-1].attr["newer"].i = value
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return session.run(tf.import_graph_def(graph_def, return_elements=["y:0"], producer_op_list=op_list))

    assert run(4) == [9]
    with pytest.raises(tf.errors.UnimplementedError, match="newer"):
        run(5)


def test_reducing_a_comparison_of_shapes_that_clash():
    tf = thalweg
    compare = tf.function(lambda x, y: (tf.reduce_all(x == y), tf.reduce_any(x != y)), [tf.TensorSpec([None])] * 2)
    results = [[*map(bool, compare(tf.ones(2), tf.ones(size)))] for size in (2, 3, 1, 4, 2)]
    assert results == [[True, False], [False, True], [True, False], [False, True], [True, False]]


def test_gradient_of_an_empty_diagonal():
    tf, empty = thalweg, thalweg.zeros([2, 0])
    with tf.GradientTape() as tape:
        tape.watch(empty)
        matrices = tf.linalg.diag(empty, k=1)
    assert tape.gradient(matrices, empty).shape == (2, 0)


def test_unseeded_image_ops_under_determinism(monkeypatch):
    tf, image = thalweg, np.ones((1, 4, 4, 1), np.float32)
    monkeypatch.setattr(PROCESS, "require_seeds", True)
    pooling = {"value": image, "pooling_ratio": [1, 1.5, 1.5, 1], "deterministic": True}
    tf.raw_ops.FractionalMaxPool(**pooling, seed=1)
    tf.image.extract_glimpse(image, [6, 6], [[0.0, 0.0]], noise="zero")
    with pytest.raises(tf.errors.InvalidArgumentError, match="determinism"):
        tf.raw_ops.FractionalAvgPool(**pooling)
    with pytest.raises(tf.errors.InvalidArgumentError, match="determinism"):
        tf.image.extract_glimpse(image, [6, 6], [[0.0, 0.0]])
