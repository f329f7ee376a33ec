"""TensorFlow's own reader reads the debugger's dumps, and finds in them what it finds in TensorFlow's."""

import numpy as np
import pytest
import tensorflow
from tensorflow.python.debug.lib.debug_events_reader import DebugDataReader

import thalweg

MODES = ["NO_TENSOR", "CURT_HEALTH", "CONCISE_HEALTH", "FULL_HEALTH", "SHAPE", "FULL_TENSOR"]
OPS = "Log|Sqrt|ArgMax|Unique"


def dumped(tf, folder, program, *args, **options):
    tf.debugging.experimental.enable_dump_debug_info(str(folder), *args, **options)
    try:
        program(tf)
    finally:
        tf.debugging.experimental.disable_dump_debug_info()
    reader = DebugDataReader(str(folder))
    reader.update()
    return reader


def ops(tf, x):
    return tf.math.log(x), tf.raw_ops.ArgMax(input=x, dimension=0), tf.unique(x)


def eagerly(tf):
    ops(tf, tf.constant([1.0, 0.0, -1.0, 1.0]))


def in_function(tf):
    tf.function(lambda x: ops(tf, x), autograph=False)(tf.constant([1.0, 0.0, -1.0, 1.0]))


def in_session(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32)
        session.run(ops(tf, x), {x: [1.0, 0.0, -1.0, 1.0]})


def in_nested_calls_and_loops(tf):
    root = tf.function(lambda x: tf.sqrt(x), autograph=False)

    @tf.function(autograph=False)
    def repeated(x, count):
        return tf.while_loop(lambda i, y: i < count, lambda i, y: (i + 1, root(y)), (0, x))[1]

    x = tf.constant([256.0, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = repeated(x, tf.constant(3))
    np.testing.assert_allclose(tape.gradient(y, x), [2 / 256 / 8, 1 / 8])


def traces(reader, mode):
    def value(trace):  # a summary starts with the tensor's number
        if mode == "FULL_TENSOR":
            return reader.graph_execution_trace_to_tensor_value(trace).tolist()
        return (trace.debug_tensor_value or [])[1:]

    return sorted(repr((x.op_type, x.output_slot, value(x))) for x in reader.graph_execution_traces())


@pytest.mark.parametrize("mode", MODES)
def test_eager_ops(mode, tmp_path):
    def executions(tf):
        reader = dumped(tf, tmp_path / tf.__name__, eagerly, mode, op_regex=OPS)
        found = [x for x in reader.executions() if x.op_type in OPS]
        assert len(found) == 3 and found[0].input_tensor_ids == found[2].input_tensor_ids
        assert reader.device_name_by_id(found[0].output_tensor_device_ids[0]).endswith("CPU:0")
        full = [reader.execution_to_tensor_values(x) for x in found if mode == "FULL_TENSOR"]
        return repr([(x.op_type, x.num_outputs, x.tensor_debug_mode, x.debug_tensor_values) for x in found] + full)

    assert executions(thalweg) == executions(tensorflow)


@pytest.mark.parametrize("program", [in_function, in_session, in_nested_calls_and_loops])
@pytest.mark.parametrize("mode", MODES)
def test_ops_in_graphs(program, mode, tmp_path):
    pattern = f"({OPS})$"
    ours, theirs = (
        traces(dumped(tf, tmp_path / tf.__name__, program, mode, op_regex=pattern), mode)
        for tf in (thalweg, tensorflow)
    )
    assert ours == theirs and ours


@pytest.mark.parametrize("program", [in_function, in_session, in_nested_calls_and_loops])
def test_every_op_leads_to_its_source_line(program, tmp_path):
    reader = dumped(thalweg, tmp_path, program, "FULL_HEALTH")
    trace = next(x for x in reader.graph_execution_traces() if x.op_type in OPS)
    creation = reader.graph_by_id(trace.graph_id).get_op_creation_digest(trace.op_name)
    host, stack = reader.read_graph_op_creation_stack_trace(creation)
    path, line, _ = stack[-1]
    assert path == __file__ and trace.op_type.lower() in reader.source_lines(host, path)[line - 1]
    assert trace.debug_tensor_value[0] == creation.output_tensor_ids[0]


@pytest.mark.parametrize("tensor_dtypes", [["int32"], lambda dtype: dtype.name == "int32"])
def test_dtype_filter(tensor_dtypes, tmp_path):
    reader = dumped(thalweg, tmp_path, in_function, "FULL_TENSOR", op_regex=OPS, tensor_dtypes=tensor_dtypes)
    assert traces(reader, "FULL_TENSOR") == ["('Unique', 1, [0, 1, 2, 0])"]


@pytest.mark.parametrize(("size", "kept"), [(3, [7, 8, 9]), (-1, range(10))])
def test_circular_buffer(size, kept, tmp_path):
    reader = dumped(thalweg, tmp_path, lambda tf: [tf.abs(i) for i in range(10)], "FULL_TENSOR", size)
    assert [reader.execution_to_tensor_values(x)[0] for x in reader.executions()] == list(kept)


def test_flushing_and_ending(tmp_path):
    experimental, root, x = thalweg.debugging.experimental, thalweg.function(thalweg.sqrt), thalweg.constant(4.0)
    writer = experimental.enable_dump_debug_info(tmp_path, op_regex="Sqrt")
    try:
        assert experimental.enable_dump_debug_info(tmp_path, op_regex="Sqrt") is writer
        with pytest.raises(ValueError, match="Disable it first"):
            experimental.enable_dump_debug_info(tmp_path, "SHAPE")
        root(x)
        writer.FlushNonExecutionFiles()
        writer.FlushExecutionFiles()
        reader = DebugDataReader(str(tmp_path))
        reader.update()
        assert reader.num_graph_execution_traces() == 1
    finally:
        experimental.disable_dump_debug_info()
    assert root(x) == 2
    reader.update()
    assert reader.num_graph_execution_traces() == 1
