"""Writes the two-shard checkpoint beside this file. Run it with real TensorFlow."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

SHARDS = [
    {
        "dense/bias": tf.constant([1.5, -2], tf.bfloat16),
        "dense/kernel": np.arange(6, dtype=np.float32).reshape(2, 3),
        "empty": np.zeros((0, 3), np.float64),
        "mask": [True, False, True],
    },
    {"step": np.int64(-7), "words": [[b"", b"a\0"], [b"\xff", b"long" * 40]]},
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prefixes = [f"{scratch}/{number}" for number in range(len(SHARDS))]
        for prefix, shard in zip(prefixes, SHARDS):
            tensors = [tf.constant(value) for value in shard.values()]
            tf.raw_ops.SaveV2(prefix=prefix, tensor_names=[*shard], shape_and_slices=[""] * len(shard), tensors=tensors)
        destination = str(Path(__file__).with_name("sharded"))
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix=destination)
