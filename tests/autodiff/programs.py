"""Programs that differentiate. Each takes `tf`, and gives results that `conformance/` compares with TensorFlow's.

`@program(expected)` also states the results, as numbers, for the tests that run without TensorFlow.
"""

import numpy as np

PROGRAMS = {}
X = np.array([0.5, -1.5, 2.0])
W = np.array([2.0, 3.0, -1.0])


def program(*expected, modes=("eager", "traced")):
    """Registers `function(tf, x, w, call)`, for a tensor of X and a variable of W. `call(f)` is f or tf.function(f)."""

    def register(function):
        PROGRAMS[function.__name__] = function, list(expected), modes
        return function

    return register


def cases():
    return [
        (name, mode, calls) for name, (_, _, modes) in PROGRAMS.items() for mode in modes for calls in (False, True)
    ]


def run(tf, name, mode, calls):
    """The program's results as arrays, with (indices, values) for IndexedSlices."""
    function, w = PROGRAMS[name][0], tf.Variable(W)

    def whole(x):
        results = tf.nest.flatten(function(tf, x, w, tf.function if calls else lambda f: f))
        return [(r.indices, r.values) if isinstance(r, tf.IndexedSlices) else r for r in results]

    if mode == "traced":
        whole = tf.function(whole, autograph=False)
    elif mode == "unknown size":
        whole = tf.function(whole, [tf.TensorSpec([None], "float64")], autograph=False)
    return tf.nest.map_structure(lambda r: None if r is None else np.asarray(r), whole(tf.constant(X)))


def assert_close(got, want):
    assert len(got) == len(want)
    for index, (a, b) in enumerate(zip(got, want)):
        assert (a is None, type(a) is tuple) == (b is None, type(b) is tuple), f"result {index}: {a} and {b}"
        if type(a) is tuple:
            assert_close(a, b)
        elif a is not None:
            assert a.shape == np.shape(b), f"result {index}: {a} and {b}"
            np.testing.assert_allclose(a, b, rtol=1e-6, atol=1e-12, err_msg=f"result {index}")


def derivative(tf, f, wrt=None):
    """The function that gives the gradient of the sum of `f(x)`, at `x` or at `wrt`."""

    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x if wrt is None else wrt)

    return slope


def jvp(tf, f, tangent):
    def along(x):
        with tf.autodiff.ForwardAccumulator(x, tf.constant(tangent, x.dtype)) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return along


EVERYWHERE = ("eager", "traced", "unknown size")
ONES = np.ones(3)


@program(W * np.cos(X), -W * np.sin(X), -W * np.cos(X), W * np.sin(X), -np.sin(X), modes=EVERYWHERE)
def four_orders(tf, x, w, call):
    slopes = [derivative(tf, call(lambda x: tf.sin(x) * w))]
    for _ in range(3):
        slopes.append(derivative(tf, slopes[-1]))
    return [slope(x) for slope in slopes], derivative(tf, slopes[1], w)(x)


@program(3 * X**2, 6 * X, 6 * ONES)
def persistent_tape_sees_its_own_gradients(tf, x, w, call):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        first = tape.gradient(call(lambda x: x * x * x)(x), x)
        second = tape.gradient(first, x)
    return first, second, tape.gradient(second, x)


@program(W * X + 1, X * X, None, 0 * X, None, ONES, 2 * W)
def nests_seeds_and_unconnected_sources(tf, x, w, call):
    other, count = x + 1, tf.constant(3)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch({"x": x, "other": other})
        product, same = call(lambda x: (x * w, tf.identity(x)))(x)
    found = tape.gradient([product, same], {"a": x, "b": (w, other)}, [x, tf.ones_like(x)])
    zero = tape.gradient(product, other, unconnected_gradients="zero")
    return found, zero, tape.gradient(product, count), tape.gradient(w, w), tape.gradient(product, x, 2 + 0 * x)


@program(None, None, W, ONES)
def only_what_is_watched(tf, x, w, call):
    f = call(lambda x: x * w)
    with tf.GradientTape() as unwatched:
        y = f(x)
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(x)
        z = f(x)
        with tape.stop_recording():
            hidden = f(x)
        total = hidden + x
    return unwatched.gradient(y, x), tape.gradient(z, [w, x]), tape.gradient(total, x)


@program(2 * X * W, 2 * W)
def captured_tensor(tf, x, w, call):
    slope = derivative(tf, lambda x: call(lambda: x * x * w)())
    return slope(x), derivative(tf, slope)(x)


@program(W, X, W + 1)
def variable_changes_after_it_is_read(tf, x, w, call):
    def step(x):
        y = x * w
        w.assign_add(tf.ones_like(x))
        return y

    return derivative(tf, call(step), [x, w])(x), w.read_value()


@program(([2, 0, 2], [0.5, -1.5, 2]), ([2, 0], [1, 1]), [3, 1, 1], [2, 0, 0], ([1], [1]), modes=EVERYWHERE)
def sparse_gradients(tf, x, w, call):
    functions = (
        (lambda x: tf.gather(w, [2, 0, 2]) * x, w),
        (lambda x: tf.gather(tf.identity(x), [[2], [0]]), x),
        (lambda x: tf.reduce_sum(tf.gather(w, [0, 0])) + tf.reduce_sum(w), w),
        (lambda x: tf.gather(tf.reshape(w, [3, 1]), [0, 0]), w),
        (lambda x: tf.gather(tf.cast(w, "float32"), [1]), w),
    )
    return [derivative(tf, call(f), wrt)(x) for f, wrt in functions]


@program(True, [1, 2, 0], [4, 0, 0])
def sparse_gradients_add_up(tf, x, w, call):
    both = derivative(tf, call(lambda x: tf.concat([w.sparse_read([1]), tf.gather(w, [0, 1])], 0)), w)(x)
    slope = derivative(tf, call(lambda x: tf.gather(x, [0, 0]) ** 2))
    second = derivative(tf, lambda x: tf.convert_to_tensor(slope(x)))(x)
    return tf.constant(isinstance(both, tf.IndexedSlices)), tf.convert_to_tensor(both), tf.convert_to_tensor(second)


@program([0.5, 3, 1.5], [-0.5, 3, 1.5], [-0.5, 7, 1.5])
def scatters(tf, x, w, call):
    def update(x):
        w.scatter_add(tf.IndexedSlices(x, tf.constant([2, 0, 2])))
        added = w.read_value()
        w.scatter_sub(tf.IndexedSlices(tf.constant(1, x.dtype), tf.constant([0], "int64")))
        subtracted = w.read_value()
        w.scatter_update(tf.IndexedSlices(tf.constant([[7]], x.dtype), tf.constant([[1]])))
        return added, subtracted, w.read_value()

    return call(update)(x)


SOFTMAX = np.exp(X) / np.exp(X).sum()


@program(SOFTMAX - [0, 1, 0], SOFTMAX * (W - SOFTMAX @ W))
def cross_entropy_twice(tf, x, w, call):
    slope = derivative(tf, call(lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([1], x[None])))
    return slope(x), derivative(tf, lambda x: slope(x) * w)(x)


@program(np.exp(X), 2 * np.exp(X) * W, 2 * np.exp(X) * W, modes=EVERYWHERE)
def custom_gradient_keeps_intermediates(tf, x, w, call):
    @tf.custom_gradient
    def doubled(x):
        y = tf.exp(x)
        return y, lambda dy: 2 * dy * y

    slope = derivative(tf, call(lambda x: doubled(x) * w))
    return doubled(x), slope(x), derivative(tf, slope)(x)


@program(7 * ONES, 5 * X)
def custom_gradient_with_variables(tf, x, w, call):
    @tf.custom_gradient
    def scaled(x):
        def grad(dy, variables):
            assert len(variables) == 1 and variables[0] is w
            return 7 * dy, [5 * dy * x]

        return x * w, grad

    return derivative(tf, call(scaled), [x, w])(x)


@program(2 * ONES + 3 * 4, 5 * X)
def custom_gradient_of_nests_and_methods(tf, x, w, call):
    class Layer:
        @tf.custom_gradient
        def apply(self, pair, blocked):
            def grad(d_sum, d_unused):
                return [2 * d_sum + d_unused, 3 * d_sum], None

            return {"sum": pair[0] + pair[1] + blocked, "unused": pair[0] * 1}, grad

    @tf.custom_gradient
    def outer_scale(y):
        return y * 1, lambda dy: dy * scale

    scale = 5 * x
    first = derivative(tf, call(lambda x: Layer().apply([x, 4 * x], x)["sum"]))
    return first(x), derivative(tf, call(lambda y: outer_scale(y)))(x)


@program(3 * X, 11 * ONES)
def custom_second_derivative(tf, x, w, call):
    @tf.custom_gradient
    def square(x):
        @tf.custom_gradient
        def slope(x):
            return 3 * x, lambda ddy: 11 * ddy

        return x * x, lambda dy: dy * slope(x)

    first = derivative(tf, call(square))
    return first(x), derivative(tf, first)(x)


@program(2 * np.exp(X), 4 * np.exp(X), 8 * np.exp(X))
def recursive_custom_gradient(tf, x, w, call):
    @tf.custom_gradient
    def exp(x):
        return tf.exp(x), lambda dy: 2 * dy * exp(x)

    first = derivative(tf, call(lambda x: exp(x)))
    return first(x), derivative(tf, first)(x), derivative(tf, derivative(tf, first))(x)


@program(np.floor(X), 2 * np.floor(X))
def straight_through(tf, x, w, call):
    floor = call(lambda x: tf.grad_pass_through(tf.floor)(x))
    return floor(x), derivative(tf, lambda x: floor(x) ** 2)(x)


@program(W * np.cos(X * W), X * np.cos(X * W), modes=EVERYWHERE)
def recomputed(tf, x, w, call):
    return derivative(tf, call(tf.recompute_grad(lambda x: tf.sin(x * w))), [x, w])(x)


@program(W * W * np.cos(X * W), X * np.cos(X * W), None, 0 * X, W, modes=EVERYWHERE)
def forward_mode(tf, x, w, call):
    f = call(lambda x: tf.sin(x * w))
    with tf.autodiff.ForwardAccumulator(w, tf.ones_like(w)) as accumulator:
        y, constant = f(x), x * 2
    unconnected = accumulator.jvp(constant), accumulator.jvp(constant, "zero")
    return jvp(tf, f, W)(x), accumulator.jvp(y), unconnected, jvp(tf, lambda x: x, W)(x)


@program(6 * X * W, 6 * X * W, 6 * X * W * W, 6 * W * W * W)
def forward_mode_nests(tf, x, w, call):
    cube = call(lambda x: x * x * x)
    once = jvp(tf, cube, W)
    twice = jvp(tf, once, W)
    return jvp(tf, derivative(tf, cube), W)(x), derivative(tf, once)(x), twice(x), jvp(tf, twice, W)(x)


@program([-1, 2, -1], 2 * X @ W, 3 * W)
def forward_mode_through_gathers_products_and_custom_gradients(tf, x, w, call):
    @tf.custom_gradient
    def tripled(x):
        return tf.floor(x), lambda dy: 3 * dy

    functions = lambda x: tf.gather(x, [2, 0, 2]), lambda x: tf.matmul(x[None], x[:, None])[0, 0], lambda x: tripled(x)
    return [jvp(tf, call(f), W)(x) for f in functions]


GRAPHS = ("traced", "unknown size")


@program(2 * X * W + 1, X * X, 2 * X * W * X, ONES, W, None, 0 * X, 2 * W, ([1], [1]), modes=GRAPHS)
def graph_gradients(tf, x, w, call):
    square, other = call(tf.square)(x), x * 3
    y = square * w
    return (
        tf.gradients([y, x], [x, w]),
        tf.gradients(y, x, grad_ys=x),
        tf.gradients(y + x, [x, square], stop_gradients=[square]),
        tf.gradients(y, other),
        tf.gradients(y, other, unconnected_gradients="zero"),
        tf.gradients(tf.gradients(y, x), x),
        tf.gradients(tf.gather(w, [1]), w),
    )


@program(np.diag(6 * X * W) + 2, 2 * np.eye(3).reshape(3, 1, 3, 1), modes=GRAPHS)
def graph_hessians(tf, x, w, call):
    column = x[:, None]
    y = call(lambda x: tf.reduce_sum(x * x * x * w) + tf.square(tf.reduce_sum(x)))(x)
    return tf.hessians(y, x), tf.hessians(column * column, [column])


def power_by_loop(tf, x, w):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (0, tf.ones_like(x) * w))[1]


@program(3 * X**2 * W, X**3, 6 * X * W, 3 * X**2 * W)
def loops(tf, x, w, call):
    f = call(lambda x: power_by_loop(tf, x, w))
    second = derivative(tf, derivative(tf, f))
    return derivative(tf, f, [x, w])(x), second(x), derivative(tf, tf.recompute_grad(f))(x)


def steep_branch(tf, x, w):
    @tf.custom_gradient
    def exp(x):
        y = tf.exp(x)
        return y, lambda dy: 3 * dy * y

    return tf.cond(x[0] > 0, lambda: exp(x) * w, lambda: x)


@program(3 * np.exp(X) * W, 3 * np.exp(X) * W)
def custom_gradient_in_a_branch(tf, x, w, call):
    slope = derivative(tf, call(lambda x: steep_branch(tf, x, w)))
    return slope(x), derivative(tf, slope)(x)


@program(3 * X**2 * W * W, 3 * np.exp(X) * W * W, 6 * X * W * W, 3 * np.exp(X) * W * W)
def forward_mode_in_control_flow(tf, x, w, call):
    functions = call(lambda x: power_by_loop(tf, x, w)), call(lambda x: steep_branch(tf, x, w))
    return [jvp(tf, f, W)(x) for f in (*functions, *(derivative(tf, f) for f in functions))]


@program(np.diag(np.cos(X) * W), np.diag(2 * np.cos(X)), np.diag(np.cos(X)))
def jacobians(tf, x, w, call):
    doubled = tf.custom_gradient(lambda x: (tf.sin(x), lambda dy: 2 * dy * tf.cos(x)))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = call(lambda x: (tf.sin(x) * w, doubled(x), tf.recompute_grad(tf.sin)(x)))(x)
    return [tape.jacobian(y, x) for y in ys]
