"""TensorBoard's own reader finds in our event files what it finds in TensorFlow's."""

import numpy as np
import pytest
import tensorflow
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.util.tensor_util import make_ndarray

import thalweg
from tests.summary.programs import PROGRAMS, unpacked

BOTH = (thalweg, tensorflow)


def read(tf, program, folder):
    program(tf, path := str(folder / tf.__name__))
    return EventAccumulator(path, tensor_size_guidance={}, purge_orphaned_data=False).Reload()


@pytest.mark.parametrize("program", PROGRAMS)
def test_same_summaries(program, tmp_path):
    ours, theirs = (read(tf, program, tmp_path) for tf in BOTH)
    assert ours.file_version == theirs.file_version
    assert sorted(ours.Tags()["tensors"]) == sorted(theirs.Tags()["tensors"]) != []
    assert ours.summary_metadata == theirs.summary_metadata
    for tag in theirs.Tags()["tensors"]:
        for got, want in zip(*(sorted(x.Tensors(tag), key=lambda e: e.step) for x in (ours, theirs)), strict=True):
            x, y = make_ndarray(got.tensor_proto), make_ndarray(want.tensor_proto)
            assert (got.step, x.dtype, x.shape) == (want.step, y.dtype, y.shape), tag
            if x.dtype == object:
                assert list(map(unpacked, x.flat)) == list(map(unpacked, y.flat)), tag
            else:
                np.testing.assert_allclose(x, y, 1e-12, 1e-12, err_msg=tag)


def graphs(tf, folder):
    weight = tf.Variable(2.0)
    function = tf.function(lambda x: tf.cond(x > 0, lambda: tf.tanh(x * weight), lambda: x), autograph=False)
    with tf.summary.create_file_writer(folder).as_default():
        tf.summary.trace_on()
        function(tf.constant(1.0))
        tf.summary.trace_export("trace", 3)
        tf.summary.graph(function.get_concrete_function(tf.constant(1.0)).graph)


def test_graphs(tmp_path):
    def ops(graph_def):
        nodes = [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]
        return {node.op for node in nodes} & {"Greater", "If", "Mul", "ReadVariableOp", "Tanh"}

    def found(tf):
        reader = read(tf, graphs, tmp_path)
        [event] = reader.Tensors("trace")
        functions = RunMetadata.FromString(event.tensor_proto.string_val[0]).function_graphs
        traced = set().union(*(ops(function.pre_optimization_graph) for function in functions))
        return event.step, reader.SummaryMetadata("trace"), ops(reader.Graph()), traced

    assert found(thalweg) == found(tensorflow)


@pytest.mark.parametrize(
    "call",
    [
        lambda tf: tf.summary.scalar("x", 1),
        lambda tf: tf.summary.scalar("x", [1, 2], 0),
        lambda tf: tf.summary.scalar("x", 1, [0, 1]),
        lambda tf: tf.summary.scalar("x", 1, 0.5),
        lambda tf: tf.summary.scalar("x", 1, tf.constant(0)),
        lambda tf: tf.summary.text("x", 1, 0),
        lambda tf: tf.summary.histogram("x", [1], 0, buckets=2.0),
        lambda tf: tf.summary.image("x", tf.ones([2, 2, 3]), 0),
        lambda tf: tf.summary.image("x", tf.ones([1, 2, 2, 5]), 0),
        lambda tf: tf.summary.image("x", tf.ones([1, 2, 2, 3]), 0, -1),
        lambda tf: tf.summary.audio("x", tf.ones([1, 2, 1]), 8000, 0, encoding="mp3"),
        lambda tf: tf.summary.graph("graph"),
        lambda tf: tf.summary.trace_export("x", 0),
        lambda tf: tf.summary.flush("writer"),
        lambda tf: tf.summary.create_file_writer(None),
        lambda tf: tf.summary.experimental.set_step([1, 2]),
        lambda tf: tf.summary.experimental.write_raw_pb(b"nonsense", 0),
        lambda tf: tf.compat.v1.summary.merge_all(),
    ],
)
def test_exception_classes(call, tmp_path):
    def raised(tf):
        with tf.summary.create_file_writer(str(tmp_path)).as_default(), pytest.raises(Exception) as caught:
            call(tf)
        return caught.type.__name__

    assert raised(thalweg) == raised(tensorflow)
