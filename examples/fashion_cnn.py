"""Trains a Keras CNN to recognise clothes, logs to TensorBoard, and exports a SavedModel.

    thalweg run examples/fashion_cnn.py /usr/share/datasets/fashion-mnist

The data is Fashion-MNIST, by Zalando Research (MIT licence). Debian's package dataset-fashion-mnist puts it there.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

BATCH = 64


def read_idx(path):
    """An array of bytes in the IDX format: a header that ends in the rank, then the sizes, then the elements."""
    data = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(data, ">i4", count=data[3], offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def load(folder, part, limit):
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz")[:limit]
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte.gz")[:limit]
    return tf.data.Dataset.from_tensor_slices((images[..., None].astype(np.float32), labels.astype(np.int32)))


def build_model():
    model = tf.keras.Sequential([tf.keras.Input((28, 28, 1)), layers.Rescaling(1 / 255)])
    for filters in (32, 64):
        model.add(layers.Conv2D(filters, 3, padding="same", use_bias=False))
        model.add(layers.BatchNormalization(momentum=0.9))
        model.add(layers.ReLU())
        model.add(layers.MaxPooling2D())
    model.add(layers.Flatten())
    model.add(layers.Dropout(0.25))
    model.add(layers.Dense(128, activation="relu"))
    model.add(layers.Dense(10))
    return model


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the four .gz files")
    parser.add_argument("--output", type=Path, default=Path("build/fashion_cnn"), help="gets logs/ and saved_model/")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--limit", type=int, help="use only this many images of each part")
    options = parser.parse_args(argv)
    try:
        train, test = (load(options.data, part, options.limit) for part in ("train", "t10k"))
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. On Debian: apt-get install dataset-fashion-mnist")

    tf.keras.utils.set_random_seed(0)
    train = train.shuffle(len(train), seed=0).batch(BATCH).prefetch(tf.data.AUTOTUNE)
    model = build_model()
    model.compile(
        optimizer=tf.optimizers.Adam(tf.optimizers.schedules.CosineDecay(2e-3, options.epochs * len(train))),
        loss=tf.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    history = model.fit(
        train,
        epochs=options.epochs,
        validation_data=test.batch(BATCH),
        shuffle=False,  # the dataset does that
        callbacks=[tf.keras.callbacks.TensorBoard(options.output / "logs")],
        verbose=2,
    ).history
    model.export(options.output / "saved_model", verbose=False)
    print(f"Test accuracy: {history['val_accuracy'][-1]:.1%}. The logs and the model are in {options.output}.")
    return history["loss"]


if __name__ == "__main__":
    main()
