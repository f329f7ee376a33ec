"""Trains a two-tower recommender on raw names and numbers, with lookup layers, embeddings and sparse updates.

    thalweg run examples/recommender.py

Each made-up user mostly watches films of one genre. A batch's other films serve as the negative examples.
"""

import argparse
import math

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

USERS, FILMS, GENRES, WIDTH, BATCH, REPORTS = 20_000, 5_000, 50, 32, 256, 10
TITLES = np.array([f"film {number}" for number in range(FILMS)])


def viewings(count):
    users = np.random.randint(USERS, size=count)
    genres = np.where(np.random.random(count) < 0.9, users % GENRES, np.random.randint(GENRES, size=count))
    films = np.random.randint(FILMS // GENRES, size=count) * GENRES + genres
    towns = np.char.add("town ", (users % 500).astype(str))
    return {"user": 1000 + 7 * users, "town": towns, "age": (18 + users % 60).astype("float32"), "title": TITLES[films]}


def with_labels(batch):
    return batch, tf.range(tf.shape(batch["user"])[0])


class Towers(tf.keras.Model):
    def __init__(self, data):
        super().__init__()
        self.codes = {
            "user": layers.IntegerLookup(vocabulary=np.unique(data["user"])),
            "town": layers.Hashing(2000),
            "age": layers.Discretization([25, 35, 50, 65]),
            "title": layers.StringLookup(vocabulary=TITLES),
        }
        rows = {"user": USERS + 1, "town": 2000, "age": 5, "title": FILMS + 1}
        self.tables = {name: layers.Embedding(count, WIDTH) for name, count in rows.items()}
        self.mixer = tf.keras.Sequential([layers.Dense(64, activation="relu"), layers.Dense(WIDTH)])

    def embed(self, name, values):
        return self.tables[name](self.codes[name](values))

    def viewers(self, batch):
        return self.mixer(tf.concat([self.embed(name, batch[name]) for name in ("user", "town", "age")], axis=1))

    def call(self, batch):
        return tf.matmul(self.viewers(batch), self.embed("title", batch["title"]), transpose_b=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=2000)
    steps = parser.parse_args(argv).steps

    tf.keras.utils.set_random_seed(0)
    data = viewings(100_000)
    batches = tf.data.Dataset.from_tensor_slices(data).repeat().batch(BATCH).map(with_labels)
    model = Towers(data)
    model.compile(tf.optimizers.Adagrad(0.1), tf.losses.SparseCategoricalCrossentropy(True, reduction="sum"))
    epochs = min(steps, REPORTS)
    history = model.fit(batches, epochs=epochs, steps_per_epoch=math.ceil(steps / epochs), shuffle=False, verbose=2)

    unseen = viewings(1000)
    viewers = model.viewers({name: tf.constant(values) for name, values in unseen.items()})
    scores, best = tf.math.top_k(viewers @ tf.transpose(model.embed("title", tf.constant(TITLES))), k=100)
    print(f"The film watched was among the top 100 for {(TITLES[best] == unseen['title'][:, None]).any(1).mean():.1%}")
    return [*history.history["loss"], float(tf.reduce_mean(scores))]


if __name__ == "__main__":
    main()
