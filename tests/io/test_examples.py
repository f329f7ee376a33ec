import pickle

import numpy as np
import pytest

import thalweg as tf
from tests.io import partitions
from tests.io.messages import example, sequence

Fixed, Sequence, Ragged = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature, tf.io.RaggedFeature


def test_messages():
    label = tf.train.Feature(int64_list=tf.train.Int64List(value=[3]))
    record = tf.train.Example(features=tf.train.Features(feature={"label": label})).SerializeToString()
    assert tf.io.parse_single_example(record, {"label": Fixed([], tf.int64)})["label"] == 3


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_partitions(wrap):
    inputs = tf.constant(partitions.EXAMPLES), tf.constant(partitions.SEQUENCES)
    batch, one, lists, one_list = wrap(lambda *x: partitions.everywhere(tf, *x))(*inputs)
    rows = partitions.ROWS
    for key in (f"by {name}" for name in partitions.PARTITIONS):
        assert [x[key].to_list() for x in (batch, one, lists, one_list)] == [
            rows,
            rows[0],
            [rows[:2], rows[2:]],
            rows[:2],
        ]
    assert batch["by nested"].to_list() == [[rows[0][:1], rows[0][1:]], [], [rows[2]]]
    assert batch["by uniform inside"].to_list() == [[[[1, 2], [3, 4]], [[5, 6]]], [], [[[7, 8]]]]
    assert one["by uniform"].shape == [3, 2]


@pytest.mark.parametrize("partition", [Ragged.RowLengths("n"), Ragged.RowLimits("n"), Ragged.UniformRowLength(2)])
def test_rows_stay_within_their_record(partition):
    records = [example(v=[1], n=[2]), example(v=[2, 3, 4], n=[2 if type(partition) is Ragged.RowLengths else 3])]
    with pytest.raises(tf.errors.InvalidArgumentError, match="partitions of the feature 'v' don't fit"):
        tf.io.parse_example(records, {"v": Ragged(tf.int64, partitions=[partition], validate=True)})


def test_sparse_features():
    batch, one = partitions.sparse(tf, partitions.POINTS)
    assert batch["row"].indices.numpy().tolist() == [[0, 2], [0, 7], [2, 9]]
    assert batch["row"].values.numpy().tolist() == [1.5, 0.5, 2.5]
    assert (one["grid"].indices.numpy().tolist(), one["grid"].shape) == ([[0, 7], [1, 2]], [3, 10])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (example(), r"record 700 \('n700'\), the feature 'x' .* missing"),
        (example(x=[1.0]), r"record 700 \('n700'\), the feature 'x' can't be read as int64_list.*float_list"),
        (example(x=[1, 2]), r"record 700 \('n700'\), the feature 'x' .* 2 values, not 1"),
        (example(x=[1])[:-1], r"record 700 \('n700'\) is not an Example.* byte 0: a field is cut short"),
        (example(x=[1])[:-1] + b"\x80", r"record 700 \('n700'\), the feature 'x' .* 0 values"),
    ],
)
def test_errors_name_the_first_bad_record(bad, message):
    records = [example(x=[1])] * 700 + [bad] * 3000
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tf.io.parse_example(records, {"x": Fixed([], tf.int64)}, [f"n{i}" for i in range(len(records))])


def test_errors_name_the_step():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"feature list 'x' .* step 1 has 2 values, not 1"):
        tf.io.parse_single_sequence_example(sequence(x=[[1], [2, 3]]), None, {"x": Sequence([], tf.int64)})


@pytest.mark.parametrize(
    "features",
    [
        {},
        {"x": tf.int64},
        {"x": Fixed([None], tf.int64)},
        {"x": Sequence([], tf.int64)},
        {"x": Fixed([], tf.int64), "y": Ragged(tf.int64, "x")},
    ],
)
def test_bad_descriptions(features):
    with pytest.raises(ValueError, match=r"[fF]eature"):
        tf.io.parse_example([b""], features)


def test_many_features_and_long_strings():
    values = {f"feature {i}": [bytes([i]) * 20 * i] for i in range(200)}
    parsed = tf.io.parse_example([example(**values)] * 2, {key: Fixed([], tf.string) for key in values})
    assert {key: x.numpy().tolist() for key, x in parsed.items()} == {key: x * 2 for key, x in values.items()}


def test_images_are_copied_whole():
    images = [np.random.default_rng(i).bytes(size) for i, size in enumerate([0, 1, 63, 100_001] * 16)]
    parsed = tf.io.parse_example([example(image=[x]) for x in images], {"image": Fixed([], tf.string)})
    assert parsed["image"].numpy().tolist() == images


def test_a_label_does_not_keep_its_image():
    features = {"image": Fixed([9000], tf.int64), "label": Fixed([], tf.int64)}
    label = tf.io.parse_single_example(example(image=[0] * 9000, label=[1]), features)["label"]._array
    assert (label if label.base is None else label.base).size == 1


def test_single_examples_are_parsed_as_one_batch():
    @tf.function
    def parse(records):
        def one(record):
            return (
                tf.io.parse_single_sequence_example(record, {"x": Fixed([], tf.int64)})[0]["x"]
                + tf.io.parse_single_example(record, {"y": Fixed([2], tf.int64, [8, 9])})["y"]
            )

        return tf.vectorized_map(one, records, fallback_to_while_loop=False)

    np.testing.assert_array_equal(parse(tf.constant([example(x=[1]), example(x=[2], y=[3, 4])])), [[9, 10], [5, 6]])


def test_descriptions_can_go_to_other_processes():
    feature = Ragged(tf.int64, "v", [Ragged.RowSplits("s")])
    copy = pickle.loads(pickle.dumps(feature))
    assert copy == feature and type(copy.partitions[0]) is Ragged.RowSplits


def test_version_1_takes_the_name_first():
    for home in (tf.compat.v1, tf.compat.v1.io):
        with pytest.raises(tf.errors.InvalidArgumentError, match="first"):
            home.parse_example([b""], {"x": home.FixedLenFeature([], tf.int64)}, "op", ["first"])
        assert home.decode_csv("?", [5], ",", True, "op", "?") == [5]
