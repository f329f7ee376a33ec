"""Trains a deep convolutional GAN to draw bright spots, with two tapes and two optimisers in one step.

thalweg run examples/dcgan.py
"""

import argparse
import math

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

NOISE, BATCH, REPORTS = 32, 32, 10


def spots(count):
    y, x = np.mgrid[:28, :28]
    top, left = np.random.uniform(7, 21, (2, count, 1, 1))
    return (2 * np.exp(-((y - top) ** 2 + (x - left) ** 2) / 32) - 1).astype("float32")[..., None]


def build_generator():
    return tf.keras.Sequential(
        [
            tf.keras.Input((NOISE,)),
            layers.Dense(7 * 7 * 64, use_bias=False),
            layers.Reshape((7, 7, 64)),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.Conv2DTranspose(32, 5, strides=2, padding="same", use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.Conv2DTranspose(1, 5, strides=2, padding="same", activation="tanh"),
        ]
    )


def build_critic():
    critic = tf.keras.Sequential([tf.keras.Input((28, 28, 1))])
    for features in (32, 64):
        critic.add(layers.Conv2D(features, 5, strides=2, padding="same"))
        critic.add(layers.LeakyReLU(0.2))
        critic.add(layers.Dropout(0.3))
    critic.add(layers.Flatten())
    critic.add(layers.Dense(1))
    return critic


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args(argv).steps

    tf.keras.utils.set_random_seed(0)
    pictures = spots(2048)
    generator, critic = models = build_generator(), build_critic()
    optimizers = [tf.optimizers.Adam(2e-4, beta_1=0.5) for _ in models]
    entropy = tf.losses.BinaryCrossentropy(from_logits=True)
    random = tf.random.Generator.from_seed(0)

    @tf.function
    def train_step(real):
        with tf.GradientTape() as generator_tape, tf.GradientTape() as critic_tape:
            fake = generator(random.normal([BATCH, NOISE]), training=True)
            on_real, on_fake = critic(real, training=True), critic(fake, training=True)
            ones = tf.ones_like(on_real)
            losses = entropy(ones, on_fake), entropy(ones, on_real) + entropy(1 - ones, on_fake)
        for model, optimizer, tape, loss in zip(models, optimizers, (generator_tape, critic_tape), losses):
            optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
        return losses

    results = []
    batches = tf.data.Dataset.from_tensor_slices(pictures).repeat().batch(BATCH, drop_remainder=True)
    for step, real in enumerate(batches.take(steps), 1):
        losses = train_step(real)
        if step % math.ceil(steps / REPORTS) == 0:
            print(f"Step {step}: generator's loss {losses[0]:.4f}, critic's {losses[1]:.4f}")
            results += map(float, losses)

    spread = np.std(generator(random.normal([BATCH, NOISE]), training=True))
    print(f"Standard deviation of drawn pixels: {spread:.3f}; of real ones: {pictures.std():.3f}")
    return [*results, float(spread)]


if __name__ == "__main__":
    main()
