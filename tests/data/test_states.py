"""Iterators in checkpoints, and caches in files."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.pipelines import states
from thalweg.data._options import ExternalStatePolicy

D = tf.data.Dataset


def values(iterable, count=None):
    return [np.asarray(x).tolist() for x in itertools.islice(iterable, count)]


def moved(source, target):
    target._restore_from_tensors(source._serialize_to_tensors())
    return target


@pytest.mark.parametrize("seed", [None, 5])
def test_resumed_training_has_the_same_bits(tmp_path, seed):
    def make():
        rows = np.random.default_rng(0).standard_normal((3, 150, 40), np.float32)
        dataset = (
            D.from_tensor_slices(rows)
            .shuffle(3)
            .repeat()
            .interleave(lambda x: D.from_tensor_slices(x).map(tf.exp), 2, 3, num_parallel_calls=2)
            .shuffle(70)
            .map(tf.tanh, num_parallel_calls=2)
            .map(lambda x: x + tf.random.normal([40], seed=seed), num_parallel_calls=seed and 2)
            .batch(32)
            .prefetch(3)
        )
        weights, iterator = tf.Variable(tf.ones([40])), iter(dataset)
        step = tf.function(lambda: weights.assign(tf.sin(weights + tf.reduce_mean(next(iterator), 0))))
        return tf.train.Checkpoint(weights=weights, iterator=iterator), lambda n: values(step() for _ in range(n))

    checkpoint, train = make()
    train(9)
    path = checkpoint.save(tmp_path / "model")
    want = train(25)
    checkpoint, train = make()
    checkpoint.restore(path).assert_consumed()
    assert train(25) == want


def test_later_epochs_follow_from_the_state():
    first, second = (D.range(9).shuffle(9) for _ in range(2))
    iterator = first.as_numpy_iterator()
    next(iterator)
    (other := second.as_numpy_iterator()).restore(iterator.save())
    assert (list(other), values(second)) == (list(iterator), values(first))


def sample():
    return iter(D.range(6).map(lambda x: (x, tf.strings.as_string(x))).shuffle(4, seed=1).repeat(2).batch(2))


def test_the_first_version_still_opens():
    state = (Path(__file__).parent / "iterator_state_1.bin").read_bytes()
    (iterator := sample())._restore_from_tensors({"_STATE": state})
    assert list(map(values, iterator)) == list(map(values, sample()))[1:]


def test_damage_is_found():
    next(iterator := sample())
    good, random = iterator._serialize_to_tensors()["_STATE"].numpy(), np.random.default_rng(0)
    for place in random.integers(len(states.MAGIC) + 4, len(good), 40).tolist():
        for bad in (good[:place], good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :]):
            with pytest.raises(tf.errors.DataLossError):
                iterator._restore_from_tensors({"_STATE": bad})
    with pytest.raises(tf.errors.UnimplementedError, match="version 9"):
        iterator._restore_from_tensors({"_STATE": good.replace(states.MAGIC + b"\1", states.MAGIC + b"\x09")})
    assert len(list(iterator)) == 5


@pytest.mark.parametrize(
    "other",
    [
        lambda: D.range(9).shuffle(5).batch(2),
        lambda: D.range(9).shuffle(4).batch(3),
        lambda: D.range(9).batch(2),
        lambda: D.range(9, output_type=tf.int32).shuffle(4).batch(2),
    ],
)
def test_a_state_must_fit(other):
    with pytest.raises(tf.errors.FailedPreconditionError, match="doesn't fit"):
        moved(iter(D.range(9).shuffle(4).batch(2)), iter(other()))


def test_what_cannot_be_saved():
    in_python = D.range(3).map(lambda x: tf.numpy_function(abs, [x], tf.int64))
    made = iter(D.range(3).map(D.range).shuffle(2))
    next(made)
    for iterator in (iter(D.from_generator(lambda: [1], tf.int32)), iter(in_python), made):
        with pytest.raises(tf.errors.FailedPreconditionError, match="can't be saved"):
            iterator._serialize_to_tensors()
    options = tf.data.Options()
    options.experimental_external_state_policy = ExternalStatePolicy.IGNORE
    next(iterator := iter(in_python.with_options(options)))
    assert values(moved(iterator, iter(in_python))) == [1, 2]


@pytest.mark.parametrize("in_file", [False, True])
def test_only_a_whole_pass_is_cached(tmp_path, in_file):
    count = tf.Variable(0)
    dataset = D.range(3).map(lambda x: count.assign_add(1)).cache(tmp_path / "cache" if in_file else "")
    assert values(dataset.take(2)) == [1, 2] and not os.listdir(tmp_path)
    assert values(dataset.take(3)) == values(dataset) == [3, 4, 5]
    assert sorted(os.listdir(tmp_path)) == ["cache.data-00000-of-00001", "cache.index"] * in_file


def test_resuming_while_a_file_is_cached(tmp_path):
    def dataset():
        return D.range(9).map(tf.range).shuffle(3).cache(tmp_path / "cache")

    start = values(iterator := iter(dataset()), 4)
    state = iterator._serialize_to_tensors()
    del iterator
    rests = []
    for _ in range(2):  # the second time, the cache is complete
        (resumed := iter(dataset()))._restore_from_tensors(state)
        rests.append(values(resumed))
    assert start + rests[0] == start + rests[1] == values(dataset()) and len(rests[0]) == 5
