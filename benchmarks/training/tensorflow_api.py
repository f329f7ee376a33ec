"""The training step in TensorFlow's low-level API. `tf` is either `tensorflow` or `thalweg`."""

from benchmarks.training.workloads import ADAM_EPSILON, BETA_1, BETA_2, LEARNING_RATE, NORM_EPSILON, TABLE_RATE


class Ops:
    def __init__(self, tf):
        self.tf = tf
        self.tanh, self.relu, self.reshape, self.mean = tf.tanh, tf.nn.relu, tf.reshape, tf.reduce_mean

    def gelu(self, x):
        return self.tf.nn.gelu(x)

    def dense(self, x, weight, bias):
        return self.tf.nn.bias_add(self.tf.matmul(x, weight), bias)

    def conv(self, x, weight, bias):
        return self.tf.nn.bias_add(self.tf.nn.conv2d(x, weight, 1, "SAME"), bias)

    def max_pool(self, x):
        return self.tf.nn.max_pool2d(x, 2, 2, "VALID")

    def layer_norm(self, x, scale, offset):
        mean, variance = self.tf.nn.moments(x, [-1], keepdims=True)
        return (x - mean) * self.tf.math.rsqrt(variance + NORM_EPSILON) * scale + offset

    def attention(self, q, k, v):
        tf = self.tf
        q, k, v = (tf.transpose(x, [0, 2, 1, 3]) for x in (q, k, v))
        scores = tf.matmul(q, k, transpose_b=True) * q.shape[-1] ** -0.5
        return tf.transpose(tf.matmul(tf.nn.softmax(scores), v), [0, 2, 1, 3])

    def lstm(self, x, input_layer, state_layer):
        tf = self.tf

        def turn(t, h, c):
            i, f, g, o = tf.split(self.dense(x[t], *input_layer) + self.dense(h, *state_layer), 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            return t + 1, tf.sigmoid(o) * tf.tanh(c), c

        steps, zeros = tf.shape(x)[0], tf.zeros([tf.shape(x)[1], state_layer[0].shape[0]])
        return tf.while_loop(lambda t, h, c: t < steps, turn, (0, zeros, zeros), maximum_iterations=steps)[1]

    def mean_squared_error(self, predictions, targets):
        return self.mean(self.tf.square(predictions - targets))

    def cross_entropy(self, logits, labels):
        return self.mean(self.tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))


def build(tf, workload, jit_compile=None, strategy=None):
    """With a strategy, call this in its scope, with this worker's share of the batch."""
    ops = Ops(tf)
    layers = {name: [tf.Variable(array) for array in arrays] for name, arrays in workload.layers.items()}
    variables = [variable for layer in layers.values() for variable in layer]
    moments = [[tf.Variable(tf.zeros(variable.shape, variable.dtype)) for _ in range(2)] for variable in variables]
    count = tf.Variable(0.0, dtype=variables[0].dtype)
    table = None if workload.table is None else tf.Variable(workload.table)

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = workload.loss(ops, layers, x if table is None else tf.nn.embedding_lookup(table, x), y)
        if table is None:
            gradients = tape.gradient(loss, variables)
        else:
            rows, *gradients = tape.gradient(loss, [table, *variables])
            table.scatter_sub(tf.IndexedSlices(TABLE_RATE * rows.values, rows.indices))
        if strategy:
            loss, *gradients = tf.distribute.get_replica_context().all_reduce("MEAN", [loss, *gradients])
        t = count.assign_add(1.0)
        rate, correction = LEARNING_RATE / (1 - BETA_1**t), 1 / tf.sqrt(1 - BETA_2**t)
        for variable, gradient, (m, v) in zip(variables, gradients, moments):
            m.assign(BETA_1 * m + (1 - BETA_1) * gradient)
            v.assign(BETA_2 * v + (1 - BETA_2) * tf.square(gradient))
            variable.assign_sub(rate * m / (tf.sqrt(v) * correction + ADAM_EPSILON))
        return loss

    inputs, targets = tf.constant(workload.inputs), tf.constant(workload.targets)
    run = tf.function((lambda x, y: strategy.run(step, (x, y))) if strategy else step, jit_compile=jit_compile)
    return lambda: float(run(inputs, targets))
