"""Solves the heat equation with a physics-informed network, whose loss holds its own second derivative.

    thalweg run examples/heat_pinn.py

A rod from x = 0 to 1 starts at the temperature u = sin(pi x), has both ends held at 0, and obeys u_t = k u_xx. The
network sees no solution, only how far it is from these conditions at random points.
"""

import argparse
import math

import numpy as np
import tensorflow as tf

DIFFUSIVITY, POINTS, REPORTS = 0.1, 256, 10


def exact(x, t):
    return tf.sin(math.pi * x) * tf.exp(-DIFFUSIVITY * math.pi**2 * t)


class Rod:
    def __init__(self):
        hidden = [tf.keras.layers.Dense(32, activation="tanh") for _ in range(3)]
        self.network = tf.keras.Sequential([tf.keras.Input((2,)), *hidden, tf.keras.layers.Dense(1)])

    def temperature(self, x, t):
        return self.network(2 * tf.stack([x, t], axis=1) - 1)[:, 0]

    def residual(self, x, t):
        """u_t - k u_xx, which is zero where the equation holds."""
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch([x, t])
                u = self.temperature(x, t)
            u_x, u_t = inner.gradient(u, [x, t])
        return u_t - DIFFUSIVITY * outer.gradient(u_x, x)

    def loss(self, x, t):
        at_start = self.temperature(x, tf.zeros_like(t)) - tf.sin(math.pi * x)
        at_ends = self.temperature(tf.round(x), t)
        return tf.reduce_mean(self.residual(x, t) ** 2 + at_start**2 + at_ends**2)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=3000)
    steps = parser.parse_args(argv).steps

    tf.keras.utils.set_random_seed(0)
    rod = Rod()
    weights = rod.network.trainable_variables
    optimizer = tf.optimizers.Adam(tf.optimizers.schedules.CosineDecay(5e-3, steps))
    optimizer.build(weights)

    @tf.function
    def train_step():
        x, t = tf.unstack(tf.random.uniform([2, POINTS]))
        with tf.GradientTape() as tape:
            loss = rod.loss(x, t)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    losses = []
    for step in range(1, steps + 1):
        losses.append(float(train_step()))
        if step % math.ceil(steps / REPORTS) == 0:
            print(f"Step {step}: loss {losses[-1]:.2e}")

    x, t = (tf.reshape(axis, [-1]) for axis in tf.meshgrid(*[tf.linspace(0.0, 1.0, 51)] * 2))
    print(f"Largest error against the exact solution: {np.abs(rod.temperature(x, t) - exact(x, t)).max():.4f}")
    return losses


if __name__ == "__main__":
    main()
