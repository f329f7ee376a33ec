"""Programs with branches, loops and lists. Each maps a matrix `x` and a variable `w` to a float tensor."""

import collections

import numpy as np

PROGRAMS, NOT_COMPILED = {}, set()
Pair = collections.namedtuple("Pair", "left right")


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def driven(function):
    """Marks a program whose shapes change, so that Python drives its loop."""
    NOT_COMPILED.add(function.__name__)
    return program(function)


def count(tf, n, body, *state, **options):
    return tf.while_loop(lambda i, *_: i < n, lambda i, *s: (i + 1, *body(i, *s)), (0, *state), **options)[1:]


@program
def branch(tf, x, w):
    first = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.tanh(x @ w) * x, lambda: x * x)
    return tf.cond(tf.reduce_sum(x) < 0, lambda: tf.exp(first), lambda: tf.reshape(tf.tanh(first), tf.shape(x)))


@program
def nested_branches(tf, x, w):
    def inner():
        return {"a": tf.cond(x[0, 0] > x[0, 1], lambda: tf.tanh(x) @ w, lambda: tf.sigmoid(x @ w)), "b": None, "c": 2}

    result = tf.cond(tf.reduce_max(x) > 0, inner, lambda: {"a": x, "b": None, "c": 3})
    return result["a"] * tf.cast(result["c"], x.dtype)


@program
def cases(tf, x, w):
    choices = [lambda: tf.tanh(x), lambda: tf.tanh(x @ w), lambda: x * x]
    total = tf.case([(x[0, 0] > 5, choices[0]), (x[0, 0] > -5, choices[1])], default=choices[2])
    for index in (0, 1, 7):
        total *= tf.switch_case(index + tf.cast(x[0, 0] > 5, tf.int32), choices)
    return total


@program
def recurrence(tf, x, w):
    return count(tf, tf.shape(x)[0], lambda i, h: [tf.tanh(h @ tf.transpose(w) + x[i])], tf.zeros([1, 3], x.dtype))[0]


@program
def swapped_state(tf, x, w):
    def body(i, pair, unused):
        return Pair(pair.right, tf.tanh(pair.left) + x @ w), unused + 1

    return count(tf, 3, body, Pair(x, x * x), x)[0].left


@program
def no_turns(tf, x, w):
    return count(tf, 0, lambda i, h: [tf.tanh(h @ w)], x * x @ w)[0]


@program
def early_exit(tf, x, w):
    def body(h):
        return [tf.tanh(h @ w) * 0.5]

    return tf.while_loop(lambda h: tf.reduce_max(tf.abs(h)) > 0.05, body, [x], maximum_iterations=20)[0]


@program
def nested_loops(tf, x, w):
    def outer(i, h):
        return count(tf, 2, lambda j, g: [tf.tanh(g @ w + x[i] * x[j])], h)

    return count(tf, tf.shape(x)[0], outer, x)[0]


@program
def branch_in_loop(tf, x, w):
    return count(tf, 4, lambda i, h: [tf.cond(i % 2 == 0, lambda: tf.tanh(h @ w), lambda: h * tf.sigmoid(x))], x)[0]


@program
def loop_in_branch(tf, x, w):
    def turn(i, h):
        return [tf.cond(i % 2 == 0, lambda: count(tf, 2, lambda j, g: [tf.tanh(g @ w)], h)[0], lambda: h * x)]

    return count(tf, 3, turn, x)[0]


@program
def arrays(tf, x, w):
    n = tf.shape(x)[0]
    rows = tf.TensorArray(x.dtype, n, clear_after_read=False).unstack(x @ w)

    def body(i, h, out):
        h = tf.tanh(h * rows.read(i) + rows.read(n - 1 - i))
        return h, out.write(i, h)

    return count(tf, n, body, x[0], tf.TensorArray(x.dtype, n))[1].stack()


@program
def array_read_back(tf, x, w):
    n = tf.shape(x)[0]
    first = tf.TensorArray(x.dtype, n + 1, clear_after_read=False).write(0, (x @ w)[0])
    return count(tf, n, lambda i, out: [out.write(i + 1, tf.tanh(out.read(i) * x[i]))], first)[0].stack()


@program
def growing_array(tf, x, w):
    def body(i, out):
        return [out.write(2 * i, tf.tanh(x[i])).write(2 * i + 1, tf.sigmoid(x @ w)[i])]

    return count(tf, tf.shape(x)[0], body, tf.TensorArray(x.dtype, 0, dynamic_size=True))[0].stack()


@program
def array_in_branch(tf, x, w):
    def body(i, out):
        return [tf.cond(x[i, 0] > 0, lambda: out.write(i, tf.tanh(x @ w)[i]), lambda: out.write(i, x[i] * x[i]))]

    return count(tf, tf.shape(x)[0], body, tf.TensorArray(x.dtype, tf.shape(x)[0]))[0].stack()


@program
def gather_and_scatter(tf, x, w):
    array = tf.TensorArray(x.dtype, 3, clear_after_read=False).scatter([2, 0], tf.tanh(x @ w)[:2]).write(1, x[0] * x[1])
    return array.gather([1, 2]) * array.read(0) * tf.cast(array.size(), x.dtype)


@program
def mapped(tf, x, w):
    def each(pair):
        return {"sum": tf.reduce_sum(tf.tanh(pair[0] * pair[1])), "inner": tf.map_fn(tf.sigmoid, pair[1])}

    result = tf.map_fn(each, (x, x @ w), fn_output_signature={"sum": x.dtype, "inner": x.dtype})
    return result["sum"][:, None] * result["inner"]


@program
def scans_and_folds(tf, x, w):
    def step(state, row):
        return tf.tanh(state + row * w[0])

    scans = tf.scan(step, x) * tf.scan(step, x, x[0], reverse=True)
    return scans * tf.foldl(step, x) + tf.foldr(step, x, x[1])


@program
def gathered_variable(tf, x, w):
    return count(tf, 4, lambda i, h: [tf.tanh(h * tf.gather(w, i % 3))], x)[0]


@program
def pushed_and_popped(tf, x, w):
    def body(i, items):
        return [tf.raw_ops.TensorListPushBack(input_handle=items, tensor=tf.tanh(x @ w)[i])]

    options = {"element_shape": [3], "element_dtype": x.dtype}
    (items,) = count(tf, tf.shape(x)[0], body, tf.raw_ops.EmptyTensorList(max_num_elements=-1, **options))
    rest, last = tf.raw_ops.TensorListPopBack(input_handle=items, **options)
    return tf.raw_ops.TensorListStack(input_handle=rest, **options) * last


@driven
def unbounded(tf, x, w):
    return tf.while_loop(lambda h: tf.reduce_max(tf.abs(h)) > 0.05, lambda h: [tf.tanh(h @ w) * 0.5], [x])[0]


@driven
def growing_shape(tf, x, w):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
    return count(tf, 2, lambda i, h: [tf.concat([h, tf.tanh(h @ w)], 0)], x, shape_invariants=shapes)[0]


@driven
def ragged_array(tf, x, w):
    array = tf.TensorArray(x.dtype, 2, infer_shape=False, element_shape=[None, 3])
    return count(tf, 2, lambda i, out: [out.write(i, tf.tanh(x @ w)[: i + 1])], array)[0].concat()


@driven
def branches_of_two_shapes(tf, x, w):
    return tf.cond(x[0, 0] > 0, lambda: tf.tanh(x @ w)[:1], lambda: tf.sigmoid(x @ w))


def operands(rows):
    random = np.random.default_rng(rows)
    return random.uniform(-0.6, 1, (rows, 3)), random.uniform(-0.6, 0.6, (3, 3))


def derivatives(tf, function, x, w, order):
    """The function's value, then the gradients of its square, of their squares, and so on, two to each order."""
    if not order:
        return [function(x)]
    with tf.GradientTape() as tape:
        tape.watch(x)
        results = derivatives(tf, function, x, w, order - 1)
        loss = sum(tf.reduce_sum(y * y) for y in results[-2:])
    return results + [tf.convert_to_tensor(grad) for grad in tape.gradient(loss, [x, w])]


def run(tf, name, mode, order, rows=(4,)):
    """The results for each number of rows, and the traced function if there is one."""
    w = tf.Variable(operands(0)[1])
    signature = [tf.TensorSpec([None, 3], tf.float64)]

    def traced(function):
        options = {"jit_compile": True} if mode == "compiled" else {}
        return tf.function(function, input_signature=signature, autograph=False, **options)

    def forward(x):
        return PROGRAMS[name](tf, x, w)

    inner = traced(forward) if mode == "called" else forward

    def whole(x):
        return derivatives(tf, inner, x, w, order)

    outer = whole if mode in ("eager", "called") else traced(whole)
    return [[y.numpy() for y in outer(tf.constant(operands(n)[0]))] for n in rows], outer


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        for a, b in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-10, strict=True)
