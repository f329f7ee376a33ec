"""Checks that vectorized_map of each record equals a Python loop."""

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import Maker, all_records, assert_same
from thalweg._engine.autodiff.batching import RULES
from thalweg._engine.core import registry

RECORDS = [record for record in all_records() if not record.looped]
# With all its floating-point arguments batched, only these records may need the loop.
LOOPED = {
    "Where", "where", "Unique", "Range", "range", "CropAndResize", "image.crop_and_resize", "NonMaxSuppressionV2",
    "NonMaxSuppressionV3", "image.non_max_suppression", "StringFormat", "OneHot", "PadV2",
}  # fmt: skip


def variants(x):
    """Three arrays like this one: all different, where that is possible."""
    if x.size > 1:
        return [x, np.flip(x), np.roll(x, 1)]
    return [x, x, np.asarray(x * 0.75 if x.dtype.kind == "f" else x - 1 if x.dtype.kind == "i" else x, x.dtype)]


def batch_and_results(run, arrays, chosen):
    """A batch for the chosen arguments, and the loop's results. They vary as far as the op and stacking allow."""
    for kinds in ("fVcbiuO", "fVc", ""):
        batch = {i: variants(arrays[i]) if arrays[i].dtype.kind in kinds else [arrays[i]] * 3 for i in chosen}
        try:
            rows = [
                run(*[tf.constant(batch[i][n] if i in batch else x) for i, x in enumerate(arrays)]) for n in range(3)
            ]
            return [tf.constant(np.stack(batch[i])) for i in chosen], [tf.stack(column) for column in zip(*rows)]
        except (tf.errors.InvalidArgumentError, ValueError):
            assert kinds


def mapped(run, arrays, chosen, may_loop):
    def one(element):
        given = dict(zip(chosen, element))
        return run(*[given[i] if i in given else tf.constant(x) for i, x in enumerate(arrays)])

    return lambda *batch: tf.vectorized_map(one, batch, may_loop, warn=False)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_equals_a_loop(record):
    for call in record.samples(Maker(record.dtypes[0])):
        run, arrays = record.bind(tf, call), call.arrays
        everything = tuple(range(len(arrays)))
        for chosen in dict.fromkeys([*zip(everything), everything] if arrays else []):
            batch, want = batch_and_results(run, arrays, chosen)
            may_loop = record.name in LOOPED or any(x.dtype.is_integer or x.dtype.is_bool for x in batch)
            function = mapped(run, arrays, chosen, may_loop)
            assert_same(function(*batch), want, (call, chosen), 4 * record.slack)
            if chosen == everything and not may_loop:
                specs = [tf.TensorSpec([None] * x.shape.rank, x.dtype) for x in batch]
                concrete = tf.function(mapped(run, arrays, chosen, True), autograph=False).get_concrete_function(*specs)
                assert_same(concrete(*batch), want, (call, specs), 4 * record.slack)


def test_each_rule_names_an_op():
    registry.load()
    registry.jacobians()  # its package has the rules for ops that hold functions
    assert RULES.keys() - registry.OPS.keys() == {"CustomGradient"}


KEYS = {
    "first": lambda i: i,
    "second": lambda i: (slice(None), i),
    "last": lambda i: (..., i),
    "several": lambda i: (i, None, slice(None, None, -1), -1 - i),
    "around an ellipsis": lambda i: (1, ..., tf.cast(i, tf.int64), None),
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("own", [False, True], ids=["shared", "own"])
def test_an_index_for_each_element_needs_no_loop(key, own):
    x, indices = tf.reshape(tf.range(60.0), [3, 4, 5]), tf.constant([2, -3, 0, 2])

    def one(x, i):
        return (x * tf.cast(i, x.dtype) if own else x)[key(i)]

    def vectorised(x, indices):
        return tf.vectorized_map(lambda i: one(x, i), indices, fallback_to_while_loop=False)

    def with_gradient(function):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, indices)
        return [y, tape.gradient(y, x, y)]

    want = with_gradient(lambda x, indices: tf.stack([one(x, i) for i in indices]))
    specs = tf.TensorSpec([None] * 3), tf.TensorSpec([None], tf.int32)
    for function in (vectorised, tf.function(vectorised, input_signature=specs)):
        assert_same(with_gradient(function), want, key, 1)
        for outside in (5, -6):
            with pytest.raises(tf.errors.InvalidArgumentError):
                function(x, tf.constant([0, outside]))
