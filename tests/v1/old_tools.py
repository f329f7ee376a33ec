"""More TensorFlow 1 programs, in the form of those in `scripts.py`: metrics, templates and frozen graphs."""

import numpy as np


def metrics(tf):
    labels, scores, weights = (tf.placeholder(dtype, [None]) for dtype in (tf.int64, tf.float32, tf.float32))
    guesses, truth, m = tf.cast(scores > 0.5, tf.int32), tf.to_float(labels), tf.metrics
    counted = ["true_positives", "true_negatives", "false_positives", "false_negatives", "precision", "recall"]
    pairs = [
        m.accuracy(labels[:, None], guesses, name="right"),
        m.mean(scores[:, None] * [1, 2], weights, ["values"], ["updates"]),
        *(f(truth, scores, weights) for f in (m.mean_absolute_error, m.mean_squared_error, m.root_mean_squared_error)),
        *(getattr(m, name)(labels, guesses, weights) for name in counted),
        *(getattr(m, f"{name}_at_thresholds")(labels, scores, [0.2, 0.6], 2.0) for name in counted),
        m.auc(labels, scores, weights),
        m.auc(labels, scores, curve="PR", num_thresholds=9, summation_method="minoring"),
        m.auc(labels, scores, thresholds=[0.7, 0.3], summation_method="majoring"),
        m.mean_iou(labels, guesses, 3, weights),
    ]
    values, updates = zip(*pairs)
    random = np.random.default_rng(0)
    feeds = [{labels: random.integers(2, size=n), scores: random.random(n), weights: random.random(n)} for n in (9, 14)]
    with tf.Session() as session:
        unready = session.run(tf.report_uninitialized_variables(tf.local_variables("right"))).tolist()
        session.run(tf.local_variables_initializer())
        results = session.run(values), [session.run(updates, feed) for feed in feeds], session.run(values)
    return results, unready, len(tf.get_collection("values") + tf.get_collection("updates"))


def frozen(tf):
    def layer(x, size):
        return x @ tf.get_variable("w", [3, size], initializer=tf.initializers.lecun_normal(1), use_resource=True)

    shared = tf.make_template("shared", layer, size=3)
    table = tf.get_variable("table", [4, 3], initializer=tf.initializers.lecun_uniform(2), use_resource=True)
    y = tf.add(shared(shared(tf.gather(table, tf.placeholder(tf.int32, [None], "ids")))), tf.Variable(1.0), name="y")
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step, {"ids:0": [1]})
        graph_def = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        devices = [device.name for device in session.list_devices()][:1]
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("y:0", {"ids:0": [1, 3]}), [x.name for x in shared.trainable_variables], devices


def convolution_gradients(tf):
    random = np.random.default_rng(0)
    x, w, dy = (random.normal(size=size).astype("f") for size in [(1, 4, 4, 2), (2, 2, 2, 1), (1, 4, 4, 2)])
    nn, ones, padding = tf.nn, [1] * 4, [[0, 0], [1, 0], [0, 1], [0, 0]]
    fetches = [
        nn.conv2d_backprop_filter(x, w.shape, dy[..., :1], ones, padding),
        nn.conv2d_backprop_input(x.shape, w, dy[..., :1], ones, "SAME"),
        nn.conv3d_backprop_filter(x[None], [1, *w.shape], dy[None, ..., :1], [1] * 5, "SAME"),
        nn.depthwise_conv2d_native(x, w, ones, "VALID"),
        nn.depthwise_conv2d_native_backprop_filter(x, w.shape, dy, ones, "SAME"),
        nn.depthwise_conv2d_native_backprop_input(x.shape, w, dy, ones, "SAME"),
        tf.manip.roll(x, 1, 1),
    ]
    with tf.Session() as session:
        return session.run(fetches)
