"""Fits a Gaussian process to a noisy surface in float64, by gradients through a Cholesky factor.

    thalweg run examples/gaussian_process.py

The surface ignores the last of its three coordinates, so that length scale should grow.
"""

import argparse
import math

import numpy as np
import tensorflow as tf

POINTS, NOISE, REPORTS = 400, 0.1, 10


def surface(x):
    return np.sin(3 * x[:, :1]) * np.cos(2 * x[:, 1:2])


class Process(tf.Module):
    def __init__(self, x, y):
        self.x, self.y = tf.constant(x), tf.constant(y)
        self.log_scales = tf.Variable(np.zeros(x.shape[1]))
        self.log_variance, self.log_noise = tf.Variable(np.float64(0)), tf.Variable(np.float64(-1))

    def kernel(self, a, b):
        differences = (a[:, None] - b[None]) / tf.exp(self.log_scales)
        return tf.exp(self.log_variance - tf.reduce_sum(tf.square(differences), axis=-1) / 2)

    def factor(self):
        noise = tf.exp(2 * self.log_noise) * tf.eye(len(self.x), dtype=tf.float64)
        return tf.linalg.cholesky(self.kernel(self.x, self.x) + noise)

    def loss(self):
        """The negative log marginal likelihood, for each point."""
        factor = self.factor()
        fit = self.y * tf.linalg.cholesky_solve(factor, self.y)
        return tf.reduce_mean(fit[:, 0] + 2 * tf.math.log(tf.linalg.diag_part(factor)) + math.log(2 * math.pi)) / 2

    def predict(self, x):
        """The mean and the standard deviation."""
        factor = self.factor()
        weights = tf.linalg.triangular_solve(factor, self.kernel(self.x, x))
        mean = tf.matmul(weights, tf.linalg.triangular_solve(factor, self.y), transpose_a=True)
        return mean, tf.sqrt(tf.exp(self.log_variance) - tf.reduce_sum(weights**2, axis=0))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args(argv).steps

    rng = np.random.default_rng(0)
    x, unseen = rng.uniform(-1, 1, (2, POINTS, 3))
    process = Process(x, surface(x) + rng.normal(0, NOISE, (POINTS, 1)))
    optimizer = tf.optimizers.Adam(0.05)

    @tf.function
    def train_step():
        with tf.GradientTape() as tape:
            loss = process.loss()
        optimizer.apply_gradients(zip(tape.gradient(loss, process.trainable_variables), process.trainable_variables))
        return loss

    losses = []
    for step in range(1, steps + 1):
        losses.append(float(train_step()))
        if step % math.ceil(steps / REPORTS) == 0:
            print(f"Step {step}: loss {losses[-1]:.6f}")

    mean, deviation = process.predict(unseen)
    error, expected = np.sqrt(np.mean((mean - surface(unseen)) ** 2)), np.mean(deviation)
    print(f"Length scales {np.exp(process.log_scales).round(2)}, noise {np.exp(process.log_noise):.3f}")
    print(f"Error at unseen points: {error:.4f}; the process expects {expected:.4f}")
    return [*losses, error, expected]


if __name__ == "__main__":
    main()
