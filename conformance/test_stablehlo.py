"""jaxlib compiles our StableHLO, and gets our results."""

import os

import jax
import jax.extend
import numpy as np
import pytest

import thalweg as tf
from benchmarks.training import tensorflow_api, workloads
from tests.ops.record import Maker, all_records, assert_same, constants

SMALL = {
    "tiny": {"batch": 4},
    "mlp": {"batch": 4, "sizes": (6, 5, 3)},
    "cnn": {"batch": 2, "side": 8, "channels": (1, 3, 4)},
    "lstm": {"batch": 2, "steps": 3, "features": 4, "hidden": 5},
    "transformer": {"batch": 2, "tokens": 3, "width": 8, "heads": 2, "hidden": 6, "depth": 1},
}
SAMPLE = """
    AddV2 ArgMax AvgPool BatchMatMulV2 Cast ConcatV2 Conv2D Conv3D DepthwiseConv2dNative Erf
    FloorDiv FloorMod GatherV2 MaxPool MirrorPad OneHot PopulationCount ReverseV2 RightShift SelectV2 Softmax
    StridedSlice StridedSliceGrad Sum TensorScatterUpdate Tile UnsortedSegmentSum
"""
EVERYTHING = bool(os.environ.get("STABLEHLO_ALL"))  # full sizes, and each record that can be converted


def run_on_jaxlib(text, arrays):
    with jax.enable_x64():
        backend = jax.extend.backend.get_backend("cpu")
        program = backend.compile_and_load(text, backend.devices()[:1])
        results = program.execute([jax.device_put(np.asarray(x), backend.devices()[0]) for x in arrays])
        return [tf.constant(np.asarray(x)) for x in results]


def both(function, *tensors):
    """Results from jaxlib and from Thalweg."""
    text = function.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    theirs = run_on_jaxlib(text, [*tensors, *function.get_concrete_function(*tensors).variables])
    return theirs, tf.nest.flatten(function(*tensors))


@pytest.mark.parametrize("name", workloads.BUILDERS)
def test_workloads(name):
    workload = workloads.BUILDERS[name](**{} if EVERYTHING else SMALL[name])
    layers = tf.nest.map_structure(tf.Variable, workload.layers)
    forward = tf.function(lambda x, y: workload.loss(tensorflow_api.Ops(tf), layers, x, y))
    assert_same(*both(forward, tf.constant(workload.inputs), tf.constant(workload.targets)), name)


@pytest.mark.parametrize(
    "record", [x for x in all_records() if EVERYTHING or x.name in SAMPLE.split()], ids=lambda x: x.name
)
def test_records(record):
    if record.name == "QuantizedConcat":
        pytest.skip("XLA's arithmetic rounds a few values the other way")
    for call in record.samples(Maker(record.dtypes[0]))[:2]:
        try:
            theirs, ours = both(tf.function(record.bind(tf, call), autograph=False), *constants(tf, call))
        except ValueError as error:
            if EVERYTHING and "can't be written as StableHLO" in str(error):
                pytest.skip("not convertible")
            raise
        # Assigned variables follow the results, and the quantised dtypes are plain integers.
        assert_same(theirs[: len(ours)], [tf.constant(x.numpy()) for x in ours], call, 4 * record.slack)


def test_loops_branches_and_assignments():
    scale, total = tf.Variable(2.0), tf.Variable([1.0, 2.0])

    @tf.function
    def step(x, n):
        for i in tf.range(n):
            if i % 2 == 0:
                total.assign_add(x * scale)
            else:
                x = -x / 3
        return x, tf.reduce_sum(tf.range(20000.0) * x[0])

    theirs, ours = both(step, tf.constant([3.0, 4.0]), tf.constant(5))
    assert_same(theirs, [*ours, total.value()], "step")


def test_locations_parse():
    concrete = tf.function(lambda x: x + 1).get_concrete_function(tf.TensorSpec([2]))
    text = tf.mlir.experimental.convert_function(concrete, show_debug_info=True)
    assert 'loc("AddV2 at ' in text
    assert run_on_jaxlib(text, [np.float32([1, 2])])[0].numpy().tolist() == [2, 3]
