"""Trains a convolutional variational autoencoder on pictures of rings, with its own `train_step` under Keras's `fit`.

thalweg run examples/conv_vae.py
"""

import argparse
import math

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

LATENT, BATCH, REPORTS = 4, 64, 10


def rings(count):
    y, x = np.mgrid[:28, :28]
    top, left, radius = np.random.uniform([10, 10, 3], [18, 18, 9], (count, 1, 1, 3)).transpose(3, 0, 1, 2)
    return np.exp(-((np.hypot(y - top, x - left) - radius) ** 2) / 2).astype("float32")[..., None]


class Autoencoder(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = tf.keras.Sequential(
            [
                tf.keras.Input((28, 28, 1)),
                layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
                layers.Conv2D(64, 3, strides=2, padding="same", activation="relu"),
                layers.Flatten(),
                layers.Dense(2 * LATENT),
            ]
        )
        self.decoder = tf.keras.Sequential(
            [
                tf.keras.Input((LATENT,)),
                layers.Dense(7 * 7 * 32, activation="relu"),
                layers.Reshape((7, 7, 32)),
                layers.Conv2DTranspose(64, 3, strides=2, padding="same", activation="relu"),
                layers.Conv2DTranspose(32, 3, strides=2, padding="same", activation="relu"),
                layers.Conv2DTranspose(1, 3, padding="same"),
            ]
        )
        self.seeds = tf.keras.random.SeedGenerator(1)
        self.mean_loss = tf.metrics.Mean("loss")

    def train_step(self, images):
        with tf.GradientTape() as tape:
            mean, log_variance = tf.split(self.encoder(images), 2, axis=1)
            codes = mean + tf.exp(log_variance / 2) * tf.keras.random.normal(tf.shape(mean), seed=self.seeds)
            error = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(images, self.decoder(codes)), [1, 2, 3])
            divergence = tf.reduce_sum(mean**2 + tf.exp(log_variance) - log_variance - 1, 1) / 2
            loss = tf.reduce_mean(error + divergence)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights))
        self.mean_loss.update_state(loss)
        return {"loss": self.mean_loss.result()}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args(argv).steps

    tf.keras.utils.set_random_seed(0)
    batches = tf.data.Dataset.from_tensor_slices(rings(2048)).shuffle(2048, seed=0).repeat().batch(BATCH)
    model = Autoencoder()
    model.compile(tf.optimizers.Adam(2e-3))
    epochs = min(steps, REPORTS)
    history = model.fit(batches, epochs=epochs, steps_per_epoch=math.ceil(steps / epochs), shuffle=False, verbose=2)

    unseen = rings(BATCH)
    error = np.abs(tf.sigmoid(model.decoder(model.encoder(unseen)[:, :LATENT])) - unseen).mean()
    print(f"Mean error of a pixel, in unseen rings: {error:.4f}")
    return [*history.history["loss"], float(error)]


if __name__ == "__main__":
    main()
