"""Each op's record, and seeded random programs, compiled for the GPU."""

import pytest

import thalweg as tf
from tests.ops.record import Maker, all_records, assert_same, constants, gradient_of, weights_for

RECORDS = all_records()


def on_the_gpu(function, tensors):
    with tf.device("GPU"):
        return tf.function(function, jit_compile=True)(*tensors)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_values(record):
    for dtype in record.dtypes:
        for call in record.calls(dtype):
            run, tensors = record.bind(tf, call), constants(tf, call)
            assert_same(on_the_gpu(run, tensors), run(*tensors), call, record.slack)


@pytest.mark.parametrize(
    "record", [x for x in RECORDS if x.differentiable and "float64" in x.dtypes], ids=lambda x: x.name
)
def test_gradient(record):
    for call in record.samples(Maker("float64")):
        run, tensors = record.bind(tf, call), constants(tf, call)
        gradient = gradient_of(tf, run, weights_for(run(*tensors)))
        assert_same(on_the_gpu(gradient, tensors), gradient(*tensors), call, 10 * record.slack)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_eager(record):
    """Small ops run on NumPy. This checks that all the code around them takes the GPU's tensors."""
    for call in record.calls(record.dtypes[0]):
        want = record.bind(tf, call)(*constants(tf, call))
        with tf.device("GPU"):
            got = record.bind(tf, call)(*constants(tf, call))
        assert_same(got, want, call, record.slack)
