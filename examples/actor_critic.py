"""Learns to balance a pole on a cart, by the actor-critic method. A step of training is one episode.

    thalweg run examples/actor_critic.py

The episode is a loop of unknown length inside `tf.function`, under a tape. Each turn calls the Python environment.
"""

import argparse
import math

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

LONGEST, DISCOUNT, REPORTS = 200, 0.99, 10


class CartPole:
    """A cart of 1 kg with a pole of 0.1 kg and 1 m, which is pushed left or right 50 times a second."""

    def reset(self):
        self.state = np.random.uniform(-0.05, 0.05, 4)
        return self.state.astype("float32")

    def step(self, action):
        _, speed, angle, spin = self.state
        push = ((10 if action else -10) + 0.05 * spin**2 * math.sin(angle)) / 1.1
        turning = (9.8 * math.sin(angle) - push * math.cos(angle)) / (2 / 3 - math.cos(angle) ** 2 / 22)
        self.state += 0.02 * np.array([speed, push - turning * math.cos(angle) / 22, spin, turning])
        return self.state.astype("float32"), abs(self.state[0]) > 2.4 or abs(self.state[2]) > 0.21


def play(model, world, state):
    """For each turn of an episode, the log-probability of the action taken and the critic's estimate."""
    chosen, values = (tf.TensorArray(tf.float32, size=0, dynamic_size=True) for _ in range(2))
    for turn in tf.range(LONGEST):
        logits, value = model(state[None])
        action = tf.random.categorical(logits, 1, seed=1)[0, 0]
        chosen = chosen.write(turn, tf.nn.log_softmax(logits)[0, action])
        values = values.write(turn, value[0, 0])
        state, fallen = tf.numpy_function(world.step, [action], [tf.float32, tf.bool])
        state.set_shape([4])
        if tf.reshape(fallen, []):
            break
    return chosen.stack(), values.stack()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args(argv).steps

    tf.keras.utils.set_random_seed(0)
    world, observed = CartPole(), tf.keras.Input((4,))
    hidden = layers.Dense(128, activation="relu")(observed)
    model = tf.keras.Model(observed, [layers.Dense(2)(hidden), layers.Dense(1)(hidden)])
    optimizer, huber = tf.optimizers.Adam(0.01), tf.losses.Huber(reduction="sum")

    @tf.function
    def train_step(state):
        with tf.GradientTape() as tape:
            chosen, values = play(model, world, state)
            returns = tf.scan(lambda later, reward: reward + DISCOUNT * later, tf.ones_like(values), reverse=True)
            returns = tf.stop_gradient((returns - tf.reduce_mean(returns)) / (tf.math.reduce_std(returns) + 1e-7))
            loss = huber(returns[:, None], values[:, None]) - tf.reduce_sum(chosen * tf.stop_gradient(returns - values))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
        return tf.size(values), loss

    lengths, results, period = [], [], math.ceil(steps / REPORTS)
    for step in range(1, steps + 1):
        length, loss = train_step(world.reset())
        lengths.append(int(length))
        if step % period == 0:
            print(f"Episode {step}: loss {loss:.3f}; the pole lately stood for {np.mean(lengths[-period:]):.1f} turns")
            results += [float(loss), np.mean(lengths[-period:])]
    return results


if __name__ == "__main__":
    main()
