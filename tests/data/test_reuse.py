"""Work that pipelines don't repeat: lowering equal functions, and handing constants to a function row by row."""

import gc
import weakref

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.runtime.program import Program

D = tf.data.Dataset
TABLE = np.arange(300.0).reshape(100, 3)


def values(dataset):
    return [x.numpy().tolist() for x in dataset]


def calls_of(monkeypatch, cls, name):
    calls, method = [], getattr(cls, name)
    monkeypatch.setattr(cls, name, lambda *arguments: (calls.append(None), method(*arguments))[1])
    return calls


def test_a_pipeline_that_is_built_again_is_not_lowered_again(monkeypatch):
    def total(x):
        rows = D.from_tensors(x).flat_map(lambda x: D.from_tensor_slices(tf.reshape(x, [2, 2])))
        return values(rows.map(tf.reduce_sum))

    assert total([1, 2, 3, 4]) == [3, 7]
    programs = calls_of(monkeypatch, Program, "__init__")
    assert total([5, 6, 7, 8]) == [11, 15] and not programs


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [
        (lambda x, k: x * k, 2.0, 3.0),
        (lambda x, k: 1 / (x * k), 0.0, -0.0),
        (lambda x, k: x + tf.reduce_sum(k), np.zeros(99, "f"), np.ones(99, "f")),
        (lambda x, k: tf.reduce_sum(x, k), tf.constant(0), tf.constant(1)),
        (lambda x, k: tf.nn.leaky_relu(-x, k), 0.25, 0.5),
        (lambda x, k: (x, -x)[k] - (x, -x)[1 - k], 0, 1),
        (lambda x, k: (x * 2, x * 3)[k], 0, 1),
        (lambda x, k: tf.cond(x[0, 0] > 0, lambda: x * k, lambda: x), 2.0, 3.0),
        (lambda x, k: x * k, tf.Variable(2.0), tf.Variable(3.0)),
        (lambda x, k: tf.numpy_function(k, [x], x.dtype), np.sin, np.cos),
    ],
)
def test_functions_that_differ_share_nothing(function, first, second):
    elements = tf.reshape(tf.range(1.0, 33.0), [8, 2, 2])
    for k in (first, second):
        mapped = D.from_tensor_slices(elements).map(lambda x, k=k: function(x, k))
        assert values(mapped) == values(function(x, k) for x in elements)


def test_equal_functions_draw_from_streams_of_their_own():
    first, second = (iter(D.range(2).map(lambda _: tf.random.uniform([], seed=1))) for _ in range(2))
    assert [next(first), next(first)] == [next(second), next(second)]


def test_shared_functions_keep_no_data_alive():
    table = tf.constant(TABLE)
    assert values(D.range(2).map(lambda i, table=table: tf.gather(table, i))) == TABLE[:2].tolist()
    array = weakref.ref(table._array)
    del table
    gc.collect()
    assert array() is None


@pytest.mark.parametrize("optimise", [True, False])
def test_zipped_constants_are_passed_once_for_a_block(optimise, monkeypatch):
    options, indices = tf.data.Options(), np.arange(100)[::-1].reshape(20, 5)
    options.experimental_optimization.apply_default_optimizations = optimise
    pairs = D.zip(D.from_tensor_slices(indices), D.from_tensors(TABLE).repeat())
    batches = pairs.map(lambda i, table: tf.gather(table, i)).with_options(options)
    runs = calls_of(monkeypatch, Callback, "_run")
    assert len(batches) == 20 and values(batches) == TABLE[indices].tolist() and len(runs) == 1


def test_only_endless_repeats_of_one_element_are_constants():
    one, ten, both = D.from_tensors(1), D.from_tensors(10), D.from_tensor_slices([10, 20])
    counting = D.range(3, output_type=tf.int32)
    for inputs, want in [
        ((counting, one.repeat(), ten.repeat()), [-9, -8, -7]),
        ((counting, counting, ten.repeat()), [-10, -8, -6]),
        ((one.repeat(), counting, ten.repeat()), [-9, -8, -7]),
        ((counting, one.repeat(), ten.repeat(2)), [-9, -8]),
        ((counting, one.repeat(), both.repeat()), [-9, -18, -7]),
        ((one.repeat(), one.repeat(), ten.repeat()), [-8, -8, -8]),
    ]:
        assert values(D.zip(*inputs).map(lambda a, b, c: a + b - c).take(3)) == want


def test_a_bad_index_into_a_zipped_constant_fails_in_its_place():
    pairs = D.zip(D.from_tensor_slices([0, 1, 100, 2, 3]), D.from_tensors(TABLE).repeat())
    assert values(pairs.map(lambda i, table: tf.gather(table, i)).ignore_errors()) == TABLE[:4].tolist()
