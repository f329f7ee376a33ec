"""Graphs with control flow, for either library. Each takes a float matrix and an int scalar, and gives one tensor."""

import numpy as np

X = np.linspace(-1, 2, 15, dtype=np.float32).reshape(5, 3)
FEEDS = [{"x:0": X, "n:0": 0}, {"x:0": X, "n:0": 3}, {"x:0": -X[:4], "n:0": 4}]
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def build(tf, name):
    """The program's GraphDef, in which its result is `y:0`."""
    with tf.Graph().as_default() as graph:
        x, n = tf.compat.v1.placeholder(tf.float32, [None, 3], "x"), tf.compat.v1.placeholder(tf.int32, [], "n")
        tf.identity(PROGRAMS[name](tf, x, n), name="y")
    return graph.as_graph_def()


def imported(tf, graph_def):
    """A graph of this library, from a GraphDef of either."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
    return graph


def results(tf, graph):
    with tf.compat.v1.Session(graph=graph) as session:
        return [session.run("y:0", feeds) for feeds in FEEDS]


@program
def cond_of_several_results(tf, x, n):
    a, b, c = tf.cond(n > 2, lambda: (tf.exp(x) + 1, tf.exp(x), 1.0), lambda: (x, x * x, 2.0))
    return a - b * c


@program
def conds_of_one_predicate(tf, x, n):
    p = n > 2
    y = tf.cond(p, lambda: x + 1, lambda: x * 2)
    return tf.cond(p, lambda: tf.cond(p, lambda: y * y, lambda: y), lambda: y - x)


@program
def nested_conds(tf, x, n):
    return tf.cond(n > 0, lambda: tf.cond(n > 3, lambda: x[:1], lambda: x + 1), lambda: tf.zeros([2, 3]))


@program
def untaken_branch_would_fail(tf, x, n):
    return tf.cond(n < 4, lambda: tf.gather(x, n), lambda: x[0])


@program
def gradient_of_cond(tf, x, n):
    y = tf.cond(n > 2, lambda: tf.tanh(x) * x, lambda: tf.exp(x))
    return tf.gradients(y * y, x)[0]


@program
def loop(tf, x, n):
    return tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * 0.5 + x), (0, x))[1]


@program
def loop_with_an_unused_gradient(tf, x, n):
    y = loop(tf, x, n) * tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.tanh(y) * x), (0, x))[1]
    tf.gradients(y, x)
    return y


@program
def nested_loops_with_cond(tf, x, n):
    def outer(i, y):
        def inner(j, z):
            return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: z + x, lambda: z * tf.cast(i, tf.float32))

        return i + 1, tf.while_loop(lambda j, z: j <= i, inner, (0, y))[1]

    return tf.while_loop(lambda i, y: i < n, outer, (0, x))[1]


@program
def loop_in_cond(tf, x, n):
    return tf.cond(n > 3, lambda: loop(tf, x, n), lambda: loop(tf, -x, 2))


@program
def growing_loop_variable(tf, x, n):
    invariants = (tf.TensorShape([]), tf.TensorShape([None, 3]))
    start = (tf.constant(0), tf.ones([1, 3]))
    return tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.concat([y, x], 0)), start, invariants)[1]


@program
def scan_and_map(tf, x, n):
    return tf.map_fn(lambda row: row * tf.reduce_sum(row), tf.scan(lambda total, row: total * 0.5 + row, x))


@program
def array_of_ragged_rows(tf, x, n):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
    _, rows = tf.while_loop(lambda i, _: i <= n, lambda i, rows: (i + 1, rows.write(i, x[:i])), (0, rows))
    return rows.concat() + tf.cast(rows.size(), tf.float32)


@program
def guarded_by_assertion(tf, x, n):
    with tf.control_dependencies([tf.Assert(n >= 0, [n])]):
        return x + 1


@program
def function_call(tf, x, n):
    return tf.function(lambda x: tf.split(x, 3, axis=1)[1] * 2)(x)
