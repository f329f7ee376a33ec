"""TensorFlow 1 programs. Each takes `tf.compat.v1`, builds in the default graph, and returns what it fetched."""

from functools import partial

import numpy as np

from tests.v1.old_tools import convolution_gradients, frozen, metrics


def _batches(count, size, shape, classes):
    generator = np.random.default_rng(0)
    centres = generator.normal(size=(classes, *shape))
    for _ in range(count):
        labels = generator.integers(classes, size=size)
        yield centres[labels] + generator.normal(size=(size, *shape)), labels


def softmax_regression(tf):
    x, truth = tf.placeholder(tf.float32, [None, 20]), tf.placeholder(tf.float32, [None, 5])
    weights, biases = tf.Variable(tf.zeros([20, 5])), tf.Variable(tf.zeros([5]))
    y = tf.nn.softmax(tf.matmul(x, weights) + biases)
    loss = tf.reduce_mean(-tf.reduce_sum(truth * tf.log(y), reduction_indices=[1]))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    right = tf.equal(tf.argmax(tf.matmul(x, weights) + biases, 1), tf.argmax(truth, dimension=1))
    accuracy = tf.reduce_mean(tf.to_float(right))
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        feeds = [{x: images, truth: np.eye(5)[labels]} for images, labels in _batches(8, 16, [20], 5)]
        return [session.run([step, loss, accuracy], feed)[1:] for feed in feeds], weights.eval()


def cnn(tf):
    tf.set_random_seed(7)
    x, labels, keep = tf.placeholder("float", [None, 64]), tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32)
    with tf.variable_scope("conv"):
        filters = tf.Variable(tf.truncated_normal([3, 3, 1, 4], stddev=0.1), name="filters")
        h = tf.nn.conv2d(tf.reshape(x, [-1, 8, 8, 1]), filter=filters, strides=[1, 1, 1, 1], padding="SAME")
        h = tf.nn.relu(h + tf.Variable(tf.constant(0.1, shape=[4])))
        h = tf.nn.max_pool(h, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
    with tf.variable_scope("dense", regularizer=lambda w: 0.01 * tf.nn.l2_loss(w)):
        h = tf.nn.dropout(tf.reshape(h, [-1, 64]), keep)
        biases = tf.get_variable("b", [3], initializer=tf.zeros_initializer)
        logits = tf.nn.xw_plus_b(h, tf.get_variable("w", [64, 3]), biases)
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=tf.one_hot(labels, 3), logits=logits))
    loss += tf.add_n(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))
    count = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(0.02, count, 3, 0.5, staircase=True)
    step = tf.train.AdamOptimizer(rate).minimize(loss, count)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        feeds = [{x: images, labels: classes, keep: 0.75} for images, classes in _batches(8, 12, [64], 3)]
        losses = [session.run([loss, rate, step], feed)[:2] for feed in feeds]
        names = [v.name for v in tf.global_variables()]
        return losses, loss.eval(feeds[0] | {keep: 1}), tf.train.global_step(session, count), names


def embedding(make_optimiser, tf):
    """Ids repeat within a batch, and some rows are never used."""
    tf.set_random_seed(3)
    ids, labels = tf.placeholder(tf.int32, [None, 3]), tf.placeholder(tf.int32, [None])
    table = tf.get_variable("table", initializer=tf.random_uniform([12, 4], -1.0, 1.0))
    weights = tf.get_variable("weights", [4, 2], initializer=tf.random_normal_initializer(stddev=0.5))
    logits = tf.matmul(tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1), weights)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    optimiser = make_optimiser(tf.train)
    gradients, variables = zip(*optimiser.compute_gradients(loss))
    step = optimiser.apply_gradients(zip([gradients[0], tf.clip_by_norm(gradients[1], 0.3)], variables))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        batches = np.random.default_rng(1).integers(10, size=(6, 4, 3))
        losses = [session.run([loss, step], {ids: batch, labels: batch[:, 0] % 2})[0] for batch in batches]
        values = session.run({v.name: v for v in tf.global_variables()})
        return losses, values, optimiser.get_slot_names(), isinstance(gradients[0], tf.IndexedSlices)


def recurrent(tf):
    """Variables that are made inside a loop, and updates that depend on a branch."""
    tf.set_random_seed(5)
    x, training = tf.placeholder(tf.float32, [None, 2, 3]), tf.placeholder_with_default(False, [])

    def turn(t, state):
        with tf.variable_scope("cell", reuse=tf.AUTO_REUSE, initializer=tf.glorot_normal_initializer(seed=2)):
            return t + 1, tf.tanh(tf.matmul(state, tf.get_variable("w", [3, 3])) + x[t])

    _, state = tf.while_loop(lambda t, _: t < tf.shape(x)[0], turn, [0, tf.zeros([2, 3])])
    mean = tf.Variable(0.0, False)
    latest = tf.cond(training, lambda: tf.assign_add(mean, tf.reduce_mean(state)), lambda: tf.identity(mean))
    loss = tf.reduce_sum(tf.square(state - 0.5))
    with tf.control_dependencies([latest]):
        step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        data = np.random.default_rng(2).normal(size=(5, 2, 3))
        losses = [session.run([loss, step], {x: data[:n], training: n < 5})[0] for n in (3, 4, 5, 2)]
        return losses, session.run(latest, {x: data})


def scopes(tf):
    def layer():
        with tf.variable_scope(None, "layer"):
            return tf.get_variable("w", [2], initializer=tf.constant_initializer([1, 2]))

    with tf.variable_scope("net") as net, tf.name_scope("ignored"):
        made = [layer(), layer(), tf.Variable(1, name="n"), tf.Variable(2, name="n")]
    with tf.variable_scope("net", reuse=True):
        shared = [layer() is made[0], layer() is made[1]]
    with tf.variable_scope("other"), tf.variable_scope(net):
        made.append(tf.get_variable("count", [], tf.int32, trainable=False))
        made.append(tf.get_local_variable("total", initializer=[1.5]))
    made.append(tf.Variable(made[0].initialized_value() * 2))
    made += [
        tf.get_variable(f"scaled{i}", shape, initializer=tf.variance_scaling_initializer(2.0, mode, kind, seed=1))
        for i, (shape, mode, kind) in enumerate(
            [([3], "fan_in", "uniform"), ([2, 3], "fan_out", "normal"), ([2, 2, 3], "fan_avg", "untruncated_normal")]
        )
    ]
    groups = tf.global_variables(), tf.trainable_variables("net"), tf.local_variables()
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return shared, [[v.name for v in group] for group in groups], session.run(made)


def spellings(tf):
    x = tf.constant([1.0, -2.0, 3.0, 0.5], shape=[2, 3])
    fetches = [
        tf.where([True, False], x, -x),
        tf.reduce_max(x, 0, keep_dims=True),
        tf.nn.softmax(x, dim=0),
        tf.nn.moments(x, [1], keep_dims=True),
        tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax(-x), x),
        tf.div([7, -7], 2),
        tf.div(x, 2),
        tf.squeeze(tf.expand_dims(x, dim=0), squeeze_dims=[0]),
        tf.shape(x, "name", tf.int64),
        tf.cond(x[0, 0] > 0, lambda: [x], lambda: [-x]),
        tf.while_loop(lambda i: i < 5, lambda i: i + 2, [0]),
        [tf.train.piecewise_constant(tf.constant(n), [2, 4], [1.0, 0.5, 0.1]) for n in (2, 3, 5)],
        tf.random_normal([3], seed=4),
    ]
    with tf.Session() as session:
        return session.run(fetches)


def losses(tf):
    rng, module = np.random.default_rng(0), tf.losses
    x, truth = tf.placeholder(tf.float32, [None, 3]), tf.one_hot([2, 0, 1, 1], 3)
    column, results = np.float32([[2], [0], [1], [0.5]]), []
    for reduction in sorted(set(module.Reduction.all())):
        for weights in (column, 0.0, 3):
            options = {"weights": weights, "reduction": reduction}
            results.append(module.mean_squared_error(truth, x, loss_collection=None, **options))
    with tf.name_scope("head"):
        module.absolute_difference(truth, x, column)
        module.huber_loss(truth, x, delta=0.3)
        module.log_loss(truth, x, epsilon=0.01)
    module.hinge_loss(truth, 3 * x - 1)
    module.cosine_distance(truth, x, dim=1, weights=column)
    module.sigmoid_cross_entropy(truth, x, label_smoothing=0.2)
    module.softmax_cross_entropy(truth, x, column[:, 0], 0.1)
    module.sparse_softmax_cross_entropy([[2], [0], [1], [1]], x, column)
    results.append(module.get_regularization_loss())
    tf.get_variable("w", initializer=[1.0, 2.0], regularizer=tf.nn.l2_loss)
    total = module.get_total_loss()
    results += [module.get_losses(), module.get_total_loss(False, scope="head"), total, tf.gradients(total, x)]
    with tf.Session() as session:
        session.run(tf.initialize_variables(tf.global_variables()))
        return session.run(results, {x: rng.uniform(size=(4, 3))})


def decays(tf):
    step, train = tf.placeholder(tf.int64, []), tf.train
    stepped = (train.exponential_decay, train.natural_exp_decay, train.inverse_time_decay)
    rates = [decay(0.5, step, 10, 0.7, staircase) for decay in stepped for staircase in (False, True)]
    rates += [train.polynomial_decay(0.5, step, 10, 0.1, 2.0, cycle) for cycle in (False, True)]
    rates += [train.cosine_decay_restarts(0.5, step, 10, longer, 0.8, 0.1) for longer in (1.0, 2.0, 1.5)]
    rates += [train.cosine_decay(0.5, step, 10, 0.1), train.linear_cosine_decay(0.5, step, 10, 1.2, 0.1)]
    rates.append(train.piecewise_constant_decay(step, [3, 20], [1.0, 0.5, 0.1]))
    with tf.Session() as session:
        return [session.run(rates, {step: n}) for n in (0, 3, 10, 17, 30, 44)]


def old_names(tf):
    images = tf.constant(np.random.default_rng(0).normal(size=(4, 2, 2, 4)), tf.float32)
    x, ids, ones = images[:, 0, 0], [0, 0, 1, 2], tf.ones([4])
    kinds = ["max", "mean", "min", "prod", "sum"]
    samplers = tf.nn.uniform_candidate_sampler, tf.nn.log_uniform_candidate_sampler
    fetches = [
        tf.nn.fused_batch_norm(images, x[0], x[1]),
        tf.nn.fused_batch_norm(images, x[0], x[1], x[2], ones, exponential_avg_factor=0.1),
        tf.nn.fused_batch_norm(images, x[0], x[1], x[2], ones, 0.1, "NHWC", False)[0],
        tf.nn.relu_layer(x, x, ones),
        tf.nn.weighted_cross_entropy_with_logits(targets=tf.sigmoid(x), logits=-x, pos_weight=2.0),
        [sampler([[1]], 1, 3, True, 9, seed=1) for sampler in samplers],
        [getattr(tf, f"segment_{kind}")(x, ids) for kind in kinds],
        [getattr(tf, f"unsorted_segment_{kind}")(x, ids, 3) for kind in [*kinds, "sqrt_n"]],
        [getattr(tf, f"tensor_scatter_{kind}")(x, [[1]], [ones]) for kind in ("add", "sub", "update")],
        [tf.to_complex64(x), tf.to_complex128(x), tf.to_float(tf.to_bfloat16(x))],
        [tf.space_to_depth(images, 2, "a"), tf.nn.depth_to_space(images, 2, "b")],
        tf.batch_to_space_nd(images, [2, 2], [[0, 0], [1, 0]]),
        tf.extract_image_patches(images, [1, 2, 1, 1], [1] * 4, [1] * 4, "VALID"),
        [tf.arg_max(x, 1), tf.arg_min(x, 0, tf.int32), tf.batch_gather(x, [[1], [0], [3], [3]])],
        [tf.bincount(ids), tf.cumprod(x), tf.invert_permutation([2, 0, 1]), tf.setdiff1d(ids, [1])],
        [tf.floor_div([7, -7], 2), tf.lin_space(0.0, 1.0, 3), tf.reverse_v2(x, [1]), tf.random_crop(x, [2, 2], 1)],
        tf.py_func(np.sin, [x], tf.float32),
    ]
    with tf.Session() as session:
        session.run(tf.initialize_local_variables())
        return session.run(fetches), tf.get_seed(3)


_OPTIMISERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.5),
    "momentum": lambda train: train.MomentumOptimizer(0.5, 0.9),
    "nesterov": lambda train: train.MomentumOptimizer(0.5, 0.9, use_nesterov=True),
    "adagrad": lambda train: train.AdagradOptimizer(0.5),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5),
    "centered": lambda train: train.RMSPropOptimizer(0.1, centered=True),
    "adadelta": lambda train: train.AdadeltaOptimizer(0.5, epsilon=0.01),
    "ftrl": lambda train: train.FtrlOptimizer(0.5, -0.4, 0.2, 0.1, 0.2, False, "F", "a", None, 0.1, beta=0.3),
    "proximal descent": lambda train: train.ProximalGradientDescentOptimizer(0.1, 0.1, 0.2),
    "proximal adagrad": lambda train: train.ProximalAdagradOptimizer(0.5, 0.2, 0.1, 0.2),
    "dual averaging": lambda train: train.AdagradDAOptimizer(0.5, train.create_global_step(), 0.2, 0.1, 0.2),
    "adam": lambda train: train.AdamOptimizer(0.1),
}
_PLAIN = (
    softmax_regression,
    cnn,
    recurrent,
    scopes,
    spellings,
    losses,
    decays,
    old_names,
    metrics,
    frozen,
    convolution_gradients,
)
SCRIPTS = {script.__name__: script for script in _PLAIN} | {
    f"embedding_{name}": partial(embedding, make) for name, make in _OPTIMISERS.items()
}


def run(tf, name):
    """A script's results, in a graph of its own."""
    with tf.Graph().as_default():
        return SCRIPTS[name](tf.compat.v1)
