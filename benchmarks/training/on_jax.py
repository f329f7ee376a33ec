"""The training step in JAX, jitted as a whole, with its state donated."""

from functools import partial

import jax
import jax.numpy as jnp

from benchmarks.training.workloads import ADAM_EPSILON, BETA_1, BETA_2, LEARNING_RATE, NORM_EPSILON, TABLE_RATE


class Ops:
    def __init__(self):
        self.tanh, self.relu, self.reshape, self.mean = jnp.tanh, jax.nn.relu, jnp.reshape, jnp.mean
        self.gelu = partial(jax.nn.gelu, approximate=False)
        self.attention = jax.nn.dot_product_attention

    def dense(self, x, weight, bias):
        return x @ weight + bias

    def conv(self, x, weight, bias):
        return (
            jax.lax.conv_general_dilated(x, weight, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")) + bias
        )

    def max_pool(self, x):
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    def layer_norm(self, x, scale, offset):
        return jax.nn.standardize(x, epsilon=NORM_EPSILON) * scale + offset

    def lstm(self, x, input_layer, state_layer):
        def turn(state, projected):
            h, c = state
            i, f, g, o = jnp.split(projected + self.dense(h, *state_layer), 4, 1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

        zeros = jnp.zeros((x.shape[1], state_layer[0].shape[0]))
        return jax.lax.scan(turn, (zeros, zeros), self.dense(x, *input_layer))[0][0]

    def mean_squared_error(self, predictions, targets):
        return jnp.square(predictions - targets).mean()

    def cross_entropy(self, logits, labels):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def build(workload):
    dtype = next(iter(workload.layers.values()))[0].dtype
    jax.config.update("jax_enable_x64", dtype == "float64")
    forward = partial(workload.loss, Ops())

    @partial(jax.jit, donate_argnums=0)
    def update(state, x, y):
        layers, m, v, t, table = state
        if table is None:
            loss, gradients = jax.value_and_grad(forward)(layers, x, y)
        else:
            loss, (gradients, rows) = jax.value_and_grad(forward, (0, 1))(layers, table[x], y)
            table = table.at[x].add(-TABLE_RATE * rows)
        t += 1
        rate, correction = LEARNING_RATE / (1 - BETA_1**t), 1 / jnp.sqrt(1 - BETA_2**t)
        m = jax.tree.map(lambda m, g: BETA_1 * m + (1 - BETA_1) * g, m, gradients)
        v = jax.tree.map(lambda v, g: BETA_2 * v + (1 - BETA_2) * g * g, v, gradients)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) * correction + ADAM_EPSILON), layers, m, v)
        return (layers, m, v, t, table), loss

    trees = [jax.tree.map(make, workload.layers) for make in (jnp.array, jnp.zeros_like, jnp.zeros_like)]
    state = (*trees, jnp.zeros((), dtype), jax.tree.map(jnp.array, workload.table))
    inputs, targets = jnp.array(workload.inputs), jnp.array(workload.targets)

    def step():
        nonlocal state
        state, loss = update(state, inputs, targets)
        return float(loss)

    return step
