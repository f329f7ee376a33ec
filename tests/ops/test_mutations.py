"""Spoils the raw ops' samples at random. Each way of running must then give the same answer, or refuse clearly.

The variables MUTATION_SEED and MUTATIONS (for each record) widen the search.
"""

import copy
import os
import random
import traceback

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import Maker, all_records, assert_same, constants
from thalweg._engine.runtime.recurring import Plans

SEED, COUNT = os.environ.get("MUTATION_SEED", "0"), int(os.environ.get("MUTATIONS", "3"))

# These use files, wait, or keep state between calls. A list's reader is trusted to know its elements' shape.
_FAMILIES_LEFT_OUT = {"checkpoints", "control", "datasets", "files", "lists", "lookup", "queues", "sources", "writers"}
_LEFT_OUT = ("File", "Print", "UnigramCandidateSampler")
RECORDS = [
    record
    for record in all_records(without=_FAMILIES_LEFT_OUT)
    if record.name[0].isupper() and not any(word in record.name for word in _LEFT_OUT)
]


def resized(x, old, new):
    for axis in np.flatnonzero(np.equal(x.shape, old)):
        x = x.take(np.arange(new) % old, axis)
    return x


def spoiled(x, rng):
    """An argument with another value or rank."""
    if isinstance(x, bool):
        return not x
    if isinstance(x, int):
        return rng.choice([0, 1, -1, x + 1, -7, 100])
    if isinstance(x, float):
        return rng.choice([0.0, -x, np.nan, np.inf])
    if x.size and x.dtype.kind in "if" and rng.random() < 0.7:
        x = x.copy()
        x.flat[rng.randrange(x.size)] = rng.choice([0, -1, 100] if x.dtype.kind == "i" else [0, -1, np.nan, np.inf])
        return x
    return rng.choice([x[None], x[..., None], x.reshape(-1), *([x[0, ...]] if x.size and x.ndim else [])])


def mutated(call, rng):
    """A call with one argument spoiled, or with one size changed wherever it appears."""
    call, leaves = copy.copy(call), list(call.leaves)
    sizes = [size for x in call.arrays for size in x.shape if size]
    if sizes and rng.random() < 0.4:
        old, new = rng.choice(sizes), rng.choice([0, 0, 1])
        leaves = [resized(x, old, new) if isinstance(x, np.ndarray) else x for x in leaves]
    elif places := [i for i, x in enumerate(leaves) if isinstance(x, np.ndarray | int | float)]:
        leaves[place] = spoiled(leaves[place := rng.choice(places)], rng)
    call.leaves, call.arrays = leaves, [x for x in leaves if isinstance(x, np.ndarray)]
    return call


def outcome(function, call):
    """The results, or None if the call was refused on purpose, rather than by tripping NumPy or Python."""
    try:
        return function(*constants(tf, call))
    except tf.errors.OpError:
        return None
    except (ValueError, TypeError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if "thalweg" not in last.filename or not last.line.startswith("raise"):
            raise
        return None


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_spoiled_samples(record, monkeypatch):
    monkeypatch.setattr(Plans, "calls_before", 1)
    rng, samples = random.Random(SEED + record.name), record.samples(Maker(record.dtypes[0]))
    for sample in rng.choices(samples, k=COUNT):
        call = mutated(sample, rng)
        run = record.bind(tf, call)
        traced = outcome(tf.function(run, autograph=False), call)
        for _ in range(2):  # so that the spoiled call meets the sample's plan, if they share a key
            record.bind(tf, sample)(*constants(tf, sample))
        eager = outcome(run, call)
        assert (eager is None) == (traced is None), call
        if eager is not None:
            assert_same(traced, eager, call, 10 * record.slack)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tf.raw_ops.Unpack(value=x, num=2**40),
        lambda x: tf.nn.max_pool2d(x, 1, 2**62, "SAME"),
        lambda x: tf.nn.conv2d(x, x, 2**62, "VALID"),
        lambda x: tf.raw_ops.AudioSpectrogram(input=x[0, 0], window_size=2**31 - 1, stride=1),
    ],
)
def test_huge_attributes_are_refused(call):
    with pytest.raises(tf.errors.InvalidArgumentError):
        call(tf.ones([1, 1, 1, 1]))


def test_no_channels_are_refused_while_tracing():
    def gradient(x, sizes):
        return tf.nn.depthwise_conv2d_backprop_filter(x, sizes, x, [1] * 4, "SAME")

    with pytest.raises(ValueError, match="no channels"):
        tf.function(gradient)(tf.ones([1, 1, 1, 0]), tf.constant([1, 1, 0, 1]))


def test_an_empty_batch_gives_batch_norm_no_gradient():
    def gradients(x):
        scale, offset = tf.ones([3]), tf.zeros([3])
        with tf.GradientTape() as tape:
            tape.watch([scale, offset])
            y = tf.raw_ops.FusedBatchNormV3(x=x, scale=scale, offset=offset, mean=offset, variance=scale).y
        return tape.gradient(y, [scale, offset])

    for way in (gradients, tf.function(gradients, jit_compile=True)):
        np.testing.assert_array_equal(way(tf.zeros([0, 2, 2, 3])), np.zeros((2, 3)))


def test_scalar_splits_are_refused_while_tracing():
    encode = tf.function(tf.raw_ops.RaggedTensorToVariant, autograph=False)
    with pytest.raises(ValueError, match="rank"):
        encode(rt_nested_splits=[tf.constant(0)], rt_dense_values=tf.ones([2]), batched_input=True)


def test_a_vector_of_one_element_stands_for_a_scalar_eagerly():
    three = tf.shape(tf.zeros([3]))
    assert tf.range(three).numpy().tolist() == [0, 1, 2]
    assert tf.range([1], three, dtype=tf.float32).numpy().tolist() == [1, 2]
    assert tf.fill([2], three).numpy().tolist() == [3, 3]
    assert tf.concat([[1], [2]], three - 3).numpy().tolist() == [1, 2]
