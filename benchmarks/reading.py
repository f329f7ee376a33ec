"""Input pipelines that read files, which they first make. These are builders, like those in `calls.py`."""

import collections
import tempfile
from pathlib import Path

import numpy as np

PHOTO_SIZES = ((375, 500), (500, 375), (333, 500), (480, 640), (640, 427), (768, 1024))  # as in ImageNet and COCO


def _epoch(dataset, folder):
    """A call that reads everything and gives the last batch. It keeps the folder alive."""
    return lambda folder=folder: collections.deque(dataset, maxlen=1).pop()


def examples(tf):
    folder, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
    path, train = str(Path(folder.name, "examples.tfrecord")), tf.train
    with tf.io.TFRecordWriter(path) as writer:
        for row, label in zip(rng.standard_normal((20_000, 32), np.float32), rng.integers(0, 10, 20_000)):
            feature = {
                "row": train.Feature(float_list=train.FloatList(value=row)),
                "label": train.Feature(int64_list=train.Int64List(value=[label])),
            }
            writer.write(train.Example(features=train.Features(feature=feature)).SerializeToString())
    features = {"row": tf.io.FixedLenFeature([32], tf.float32), "label": tf.io.FixedLenFeature([], tf.int64)}

    def parse(records):
        parsed = tf.io.parse_example(records, features)
        return parsed["row"], parsed["label"]

    return _epoch(tf.data.TFRecordDataset(path).batch(128).map(parse, num_parallel_calls=tf.data.AUTOTUNE), folder)


def _photo(image_module, rng, height, width):
    """Noise at every scale, which compresses about as a photograph does."""
    channels = np.full((3, height, width), 128, np.float32)
    for scale in (1, 4, 16, 64):
        for channel in channels:
            noise = rng.standard_normal((height // scale + 1, width // scale + 1), np.float32)
            channel += 7 * scale**0.4 * np.asarray(image_module.fromarray(noise).resize((width, height)))
    return image_module.fromarray(channels.clip(0, 255).astype(np.uint8).transpose(1, 2, 0))


def photos(tf):
    from PIL import Image

    folder, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
    paths = [str(Path(folder.name, f"{index}.jpg")) for index in range(128)]
    for index, path in enumerate(paths):
        _photo(Image, rng, *PHOTO_SIZES[index % len(PHOTO_SIZES)]).save(path, quality=90)

    def load(path):
        return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), channels=3), (224, 224)) / 255

    dataset = tf.data.Dataset.from_tensor_slices(paths).map(load, num_parallel_calls=tf.data.AUTOTUNE)
    return _epoch(dataset.batch(32).prefetch(tf.data.AUTOTUNE), folder)
