"""Checkpoints and TensorProtos that TensorFlow writes, as Thalweg reads them."""

import numpy as np
import pytest
import tensorflow as tf

from thalweg._engine.base import dtypes, errors
from thalweg._engine.formats import schemas, values
from thalweg._engine.formats.bundle import BundleReader

DTYPES = sorted(dtype.name for dtype in dtypes.NUMBERS | {dtypes.bool, dtypes.string})
SHAPES = [(), (1,), (0, 3), (5, 7)]


def sample(dtype, shape):
    rng = np.random.default_rng(0)
    if dtype == "string":
        strings = [rng.bytes(rng.integers(300)) for _ in range(np.prod(shape, dtype=int))]
        return tf.constant(np.array(strings, object).reshape(shape), tf.string)
    numbers = rng.integers(-100, 100, shape) * (1 + 2j if "complex" in dtype else 1)
    return tf.constant(np.asarray(numbers).astype(dtypes.as_dtype(dtype).numpy))


def assert_same(array, tensor):
    expected = np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype)
    np.testing.assert_array_equal(array, expected, strict=True)


def save(folder, tensors, slices=None):
    prefix = str(folder / "saved")
    slices = slices or [""] * len(tensors)
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=[*tensors], shape_and_slices=slices, tensors=[*tensors.values()])
    return BundleReader(prefix)


@pytest.mark.parametrize("dtype", DTYPES)
def test_bundle_of_each_dtype(tmp_path, dtype):
    tensors = {f"größe {shape}": sample(dtype, shape) for shape in SHAPES}
    reader = save(tmp_path, tensors)
    assert list(reader.keys()) == sorted(tensors)
    for key, tensor in tensors.items():
        assert (reader.dtype(key).name, reader.shape(key)) == (dtype, tensor.shape.as_list())
        assert_same(reader.read(key), tensor)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_tensor_protos(dtype, shape):
    tensor = sample(dtype, shape)
    filled = tf.make_tensor_proto(sample(dtype, ()).numpy(), dtype, shape, allow_broadcast=True)
    for data in (
        tf.io.serialize_tensor(tensor).numpy(),
        tf.make_tensor_proto(tensor.numpy(), dtype).SerializeToString(),
        filled.SerializeToString(),
    ):
        array = values.decode_tensor(schemas.message("TensorProto").FromString(data))
        assert_same(array, tf.io.parse_tensor(data, dtype))


def test_index_of_many_blocks(tmp_path):
    tensors = {f"layer/{number}/{'x' * 300}": tf.constant(number) for number in range(3000)}
    reader = save(tmp_path, tensors)
    assert [reader.read(key) for key in tensors] == list(range(3000))


def test_object_checkpoint_in_shards(tmp_path):
    root = tf.train.Checkpoint(**{f"v{number}": tf.Variable(tf.fill([100], number)) for number in range(4)})
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=800)
    prefix = root.write(str(tmp_path / "saved"), tf.train.CheckpointOptions(experimental_sharding_callback=policy))
    assert len(list(tmp_path.glob("*.data-*"))) > 1
    ours, theirs = BundleReader(prefix), tf.train.load_checkpoint(prefix)
    assert ours.keys() == theirs.get_variable_to_shape_map().keys()
    graph = schemas.message("TrackableObjectGraph").FromString(ours.read("_CHECKPOINTABLE_OBJECT_GRAPH").item())
    keys = [attribute.checkpoint_key for node in graph.nodes for attribute in node.attributes]
    assert len(keys) == 4
    for key in keys:
        np.testing.assert_array_equal(ours.read(key), theirs.get_tensor(key), strict=True)


def test_only_the_stored_part_of_a_partitioned_tensor_can_be_read(tmp_path):
    reader = save(tmp_path, {"part": tf.zeros([2]), "whole": tf.constant(1)}, ["4 0,2", ""])
    assert (list(reader.keys()), reader.shape("part"), reader.read("whole")) == (["part", "whole"], [4], 1)
    assert reader.read("part", ((1, 1),)).tolist() == [0]
    with pytest.raises(errors.InvalidArgumentError, match="slices of 'part'"):
        reader.read("part")
