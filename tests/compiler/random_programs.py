"""Seeded random programs, and a check that they give the same results and gradients however they are run.

`python -m tests.compiler.random_programs FIRST STOP` checks a range of seeds.
"""

import contextlib
import math
import random
import sys
from unittest import mock

import numpy as np

import thalweg as tf
from thalweg._engine.compiler import strips
from thalweg._engine.runtime import program, specialiser
from thalweg._engine.targets.cpu import target

# Of the largest expected element, or of 1 if that is more. Integers must be equal.
TOLERANCE = {"float32": 2e-4, "float64": 1e-10}
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33, 70, 300)
MOST_ELEMENTS = 30_000


def random_shape(rng, rank=None, most=MOST_ELEMENTS):
    while True:
        shape = [rng.choice(SIZES) for _ in range(rng.randint(0, 4) if rank is None else rank)]
        if math.prod(shape) <= most:
            return shape


class Block:
    """Applies random ops to a pool of tensors. Its choices depend only on its seed and on shapes."""

    def __init__(self, seed, values, variables, depth=0):
        self.rng, self.values, self.variables, self.depth = random.Random(seed), list(values), variables, depth
        self.dtype = values[0].dtype

    def run(self, steps):
        ops = [getattr(self, name) for name in dir(self) if name.startswith("op_")]
        for _ in range(steps):
            result = self.rng.choice([*ops, self.op_unary, self.op_binary, self.op_binary])(self.pick())
            if result is not None and result.shape.num_elements() <= MOST_ELEMENTS:
                self.values.append(result)
        return self.values[-1]

    def pick(self):
        return self.rng.choice(self.values[-3:] if self.rng.random() < 0.7 else self.values)

    def fit(self, x, shape):
        """Some of x's elements, in this shape."""
        count, have = math.prod(shape), x.shape.num_elements()
        if not have:
            return tf.fill(shape, tf.reduce_sum(x))
        x = tf.reshape(x, [-1])
        return tf.reshape(x if have == count else tf.tile(x, [-(-count // have)])[:count], shape)

    def shaped(self, shape):
        matches = [x for x in self.values if x.shape == shape]
        return self.rng.choice(matches) if matches else self.fit(self.pick(), shape)

    def broadcastable(self, x):
        shape = [size if self.rng.random() < 0.7 else 1 for size in x.shape]
        return self.shaped(shape[self.rng.choice([0, 0, self.rng.randint(0, len(shape))]) :])

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def integers(self, shape, stop):
        """They come from the program's inputs, so they are neither constant nor rounded differently."""
        return tf.cast(tf.abs(self.fit(tf.stop_gradient(self.values[0]), shape)) * 64, tf.int32) % stop

    def op_unary(self, x):
        functions = [tf.tanh, tf.sigmoid, tf.sin, tf.negative, tf.nn.gelu, tf.nn.softplus, tf.identity]
        functions += [
            lambda x: tf.math.log1p(x * x),
            lambda x: tf.math.rsqrt(x * x + 1),
            lambda x: tf.exp(-tf.square(x)),
        ]
        return self.rng.choice(functions)(x)

    def op_binary(self, x):
        functions = [lambda x, y: (x + y) * 0.5, lambda x, y: (x - y) * 0.5, lambda x, y: x * tf.tanh(y)]
        return self.rng.choice([*functions, lambda x, y: y / (x * x + 1)])(x, self.broadcastable(x))

    def op_where(self, x):
        return tf.where(self.integers(x.shape[-1:], 2) > 0, x, self.broadcastable(x))

    def op_reshape(self, x):
        shape, left = [], x.shape.num_elements()
        while left > 1 and len(shape) < 3:
            shape.append(self.rng.choice([size for size in range(1, 40) if left % size == 0]))
            left //= shape[-1]
        return tf.reshape(x, self.rng.sample([*shape, left], len(shape) + 1))

    def op_transpose(self, x):
        return tf.transpose(x, self.rng.sample(range(x.ndim), x.ndim))

    def op_slice(self, x):
        def part(size):
            start, step = self.rng.randint(0, size // 2), self.rng.choice([1, 1, 1, 2, -1, -3])
            choices = [slice(None), slice(None), slice(start, None, step), slice(None, start, step)]
            return self.rng.choice(choices + [start] * (size > 0))

        return x[tuple(map(part, x.shape))]

    def op_broadcast(self, x):
        axis = self.rng.randint(0, x.ndim)
        shape = [*x.shape[:axis], self.rng.choice([2, 3, 5]), *x.shape[axis:]]
        return tf.broadcast_to(tf.expand_dims(x, axis), shape) if x.ndim < 5 else None

    def op_pad(self, x):
        widths = [[self.rng.choice([0, 0, 1, 2]) for _ in range(2)] for _ in x.shape]
        return tf.pad(x, widths, constant_values=self.rng.choice([0, 0.5])) if x.ndim else None

    def op_concat(self, x):
        return tf.concat([x, self.shaped(x.shape)], self.axis(x)) if x.ndim else tf.stack([x, x])

    def op_reduce(self, x):
        axes = [axis for axis in range(x.ndim) if self.rng.random() < 0.5]
        count, keep = math.prod(x.shape[axis] for axis in axes), self.rng.random() < 0.5
        return tf.reduce_sum(x, axes, keep) / max(count, 1)

    def op_normalise(self, x):
        if x.ndim and x.shape.num_elements():
            mean, variance = tf.nn.moments(x, [axis := self.axis(x)], keepdims=True)
            return self.rng.choice([lambda: (x - mean) * tf.math.rsqrt(variance + 1), lambda: tf.nn.softmax(x, axis)])()

    def op_matmul(self, x):
        if x.ndim >= 2:
            left, right = self.rng.random() < 0.3, self.rng.random() < 0.3
            depth, columns = x.shape[-2 if left else -1], self.rng.choice(SIZES)
            shape = [*x.shape[: self.rng.choice([0, -2])], *([columns, depth] if right else [depth, columns])]
            if math.prod(shape) <= MOST_ELEMENTS:
                return tf.matmul(x, self.shaped(shape), left, right) / max(depth, 1)

    def op_convolve(self, x):
        rng = self.rng
        image = self.shaped(
            [rng.randint(1, 3), rng.randint(4, 9), rng.randint(4, 9), channels := rng.choice(SIZES[:-2])]
        )
        taps, stride, padding = [rng.randint(1, 3), rng.randint(1, 3)], rng.randint(1, 3), rng.choice(["SAME", "VALID"])
        kind = rng.randrange(3)
        if kind == 0:
            filters = self.shaped([*taps, channels, rng.choice(SIZES[:-1])])
            return tf.nn.conv2d(image, filters, stride, padding) / (channels * math.prod(taps))
        if kind == 1:
            filters = self.shaped([*taps, channels, rng.randint(1, 2)])
            return tf.nn.depthwise_conv2d(image, filters, [1, stride, stride, 1], padding) / math.prod(taps)
        return tf.nn.avg_pool2d(image, taps, stride, padding)

    def op_gather(self, x):
        if x.ndim and x.shape[axis := self.axis(x)]:
            indices = self.integers(random_shape(self.rng, self.rng.randint(0, 1), 20), x.shape[axis])
            return tf.gather(x, indices, axis=axis)

    def op_read(self, x):
        return self.rng.choice(self.variables).read_value()

    def op_assign(self, x):
        variable = self.rng.choice(self.variables)
        self.rng.choice([variable.assign, variable.assign_add])(tf.tanh(self.shaped(variable.shape)))

    def op_scatter(self, x):
        variable = self.rng.choice(self.variables)
        if variable.ndim:
            count = self.rng.randint(1, 3)
            rows = tf.tanh(self.shaped([count, *variable.shape[1:]]))
            variable.scatter_add(tf.IndexedSlices(rows, self.integers([count], variable.shape[0])))

    def inner(self, seed, extra, shapes):
        block = Block(seed, [*self.values, *extra], self.variables, self.depth + 1)
        block.run(block.rng.randint(0, 4))
        return [tf.tanh(block.shaped(shape)) if block.rng.random() < 0.7 else block.shaped(shape) for shape in shapes]

    def op_cond(self, x):
        if self.depth < 2:
            first, second, condition = self.rng.random(), self.rng.random(), self.integers([], 2) > 0
            return tf.cond(
                condition, lambda: self.inner(first, [], [x.shape])[0], lambda: self.inner(second, [], [x.shape])[0]
            )

    def op_loop(self, x):
        if self.depth < 2:
            seed, y, turns = self.rng.random(), self.pick(), self.rng.choice([0, 1, 3, self.integers([], 4)])

            def body(i, x, y):
                return i + 1, *self.inner(seed, [tf.cast(i, self.dtype), x, y], [x.shape, y.shape])

            _, x, y = tf.while_loop(lambda i, x, y: i < turns, body, (tf.constant(0), x, y))
            self.values.append(y)
            return x

    def op_scan(self, x):
        if self.depth < 2 and x.ndim and 0 < x.shape[0] < 9:
            seed = self.rng.random()
            return tf.scan(lambda total, row: self.inner(seed, [total, row], [row.shape])[0], x, x[0])

    def op_recur(self, x):
        """A loop over any axis, in either direction, whose turns share a matrix."""
        if self.depth < 2 and x.ndim == 3 and x.shape.num_elements() and max(x.shape) < 40:
            seed, axis, backwards = self.rng.random(), self.rng.randrange(2), self.rng.random() < 0.5
            weights, length = self.shaped([x.shape[2]] * 2) / x.shape[2], tf.shape(x)[axis]

            def body(i, state):
                row = tf.gather(x, length - 1 - i if backwards else i, axis=axis)
                state = tf.tanh(row @ weights + state @ weights)
                return i + 1, (state + self.inner(seed, [state], [state.shape])[0]) * 0.5

            return tf.while_loop(lambda i, _: i < length, body, (tf.constant(0), tf.gather(x, 0, axis=axis)))[1]

    def op_winograd(self, x):
        if self.depth == 0:
            rng = self.rng
            image = self.shaped([rng.randint(3, 4), rng.randint(13, 16), rng.randint(13, 16), rng.randint(16, 18)])
            filters = self.shaped([3, 3, image.shape[3], rng.randint(16, 18)])
            return tf.nn.conv2d(image, filters, 1, rng.choice(["SAME", "VALID"])) / 144


def outcome(seed, wrap=lambda function: function):
    """The program's results, gradients and variables after two calls."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype = rng.choice(list(TOLERANCE))
    arrays = [numbers.uniform(-1, 1, random_shape(rng, most=3000)).astype(dtype) for _ in range(5)]
    inputs, variables = [tf.constant(x) for x in arrays[:3]], [tf.Variable(x) for x in arrays[3:]]

    def step(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            block = Block(seed, inputs, variables)
            results = [block.run(block.rng.randint(3, 14)), block.pick()]
            loss = tf.add_n([tf.reduce_sum(tf.sin(x)) / max(x.shape.num_elements(), 1) ** 0.5 for x in results])
        gradients = tape.gradient(loss, [*inputs, *variables], unconnected_gradients="zero")
        return [*results, *map(tf.convert_to_tensor, gradients)]

    function = wrap(step)
    return [np.asarray(x) for x in (*function(*inputs), *function(*inputs), *variables)]


@contextlib.contextmanager
def all_sizes_symbolic():
    def generalise(self, shapes, symbols):
        made = {}
        return [
            tuple(n if n < 2 else made.get(n) or made.setdefault(n, symbols.new(n)) for n in shape) for shape in shapes
        ]

    with mock.patch.object(specialiser.Specialiser, "_generalise", generalise):
        yield


def without_strips():
    return mock.patch.object(strips._Chain, "pays", False)


@contextlib.contextmanager
def strips_wherever_possible():
    """Small programs would get none."""
    with (
        mock.patch.multiple(strips, _LEAST_WORK=0, _ROWS=(1, 1), _ROWS_IN_A_LOOP=(1, 1), _ROWS_TO_PACK=(1, 1)),
        mock.patch.object(target, "cores", lambda: strips.Cores(threads=1, near_bytes=256)),
        mock.patch.object(strips._Chain, "pays", True),
    ):
        yield


def assert_close(got, want, label):
    for index, (x, y) in enumerate(zip(got, want, strict=True)):
        tolerance = TOLERANCE[y.dtype.name] * np.abs(y).max(initial=1)
        np.testing.assert_allclose(x, y, 0, tolerance, strict=True, err_msg=f"{label}, result {index}")


def check(seed):
    def traced(jit_compile):
        return outcome(seed, lambda step: tf.function(step, autograph=False, jit_compile=jit_compile))

    want, ways = outcome(seed), {"compiled": traced(True)}
    with mock.patch.object(program, "repays_compiling", lambda nodes: False):
        ways["interpreted"] = traced(False)
    if seed % 4 == 0:
        with all_sizes_symbolic():
            ways["symbolic"] = traced(True)
            if seed % 8 == 0:
                with strips_wherever_possible():
                    np.testing.assert_equal(traced(True), ways["symbolic"], f"seed {seed}, symbolic, in strips")
    if seed % 4 == 1:
        with strips_wherever_possible():
            np.testing.assert_equal(traced(True), ways["compiled"], f"seed {seed}, in strips")
    for way, got in ways.items():
        assert_close(got, want, f"seed {seed}, {way}")


if __name__ == "__main__":
    seeds, failed = range(*map(int, sys.argv[1:])), 0
    for seed in seeds:
        try:
            check(seed)
        except Exception as problem:
            failed += 1
            print(f"seed {seed}: {type(problem).__name__}: {' '.join(str(problem).split())[:300]}", flush=True)
    print(f"{len(seeds) - failed} passed, {failed} failed")
    sys.exit(failed > 0)
