"""Kernels at sizes that need tails, several stretches of depth, several blocks and several threads."""

import ctypes
import itertools
import mmap
import struct
import sys

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import gradient_of
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.targets.cpu import codegen, jit, pool
from thalweg._engine.targets.cpu.machine import Machine


def fenced(array, side):
    """A tensor whose memory starts or ends at a page that can't be read, so that a stray load crashes the test."""
    if sys.platform == "win32":
        return tf.constant(array)
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    start = page + (room - array.nbytes) * (side == "end")
    inside = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    inside[...] = array
    return EagerTensor(inside, tf.as_dtype(array.dtype))


def check(function, reference, *shapes, dtype=np.float32):
    rng, run = np.random.default_rng(0), tf.function(function, jit_compile=True)
    arrays = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    wanted = tf.nest.flatten(reference(*(x.astype(np.float64) for x in arrays)))
    for side in ("start", "end"):
        for got, want in zip(tf.nest.flatten(run(*(fenced(x, side) for x in arrays))), wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=0, atol=40 * np.finfo(dtype).eps * np.abs(want).max())


PRODUCTS = [(1, 1, 1), (1, 700, 130), (5, 3, 1), (13, 17, 65), (67, 1100, 35), (900, 9, 32), (200, 130, 260)]


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize(("rows", "depth", "columns"), PRODUCTS)
def test_matmul(rows, depth, columns, flips, vector_bits):
    left, right = flips
    check(
        lambda a, b, bias: tf.nn.relu(tf.matmul(a, b, left, right) + bias) + 1,
        lambda a, b, bias: np.maximum((a.T if left else a) @ (b.T if right else b) + bias, 0) + 1,
        (depth, rows) if left else (rows, depth),
        (columns, depth) if right else (depth, columns),
        (columns,),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "depth", "columns"), PRODUCTS)
def test_matmul_by_packed_weights(rows, depth, columns, dtype, vector_bits):
    weights = np.random.default_rng(1).standard_normal((2, depth, columns)).astype(dtype)
    check(lambda a: tf.matmul(a, weights), lambda a: a @ weights, (2, rows, depth), dtype=dtype)


@pytest.mark.parametrize(("left", "right"), [(False, False), (False, True), (True, False)])
def test_one_matmul_serves_changing_sizes(left, right, vector_bits):
    rng, specs = np.random.default_rng(0), [tf.TensorSpec([None, None])] * 2
    product = tf.function(lambda a, b: tf.matmul(a, b, left, right), specs, jit_compile=True)
    for rows, depth, columns in [
        *((n, 600, 128) for n in (5, 2, 3, 4, 13, 200)),
        (7, 9, 70),
        (40, 1100, 3),
        (3, 2, 300),
    ]:
        a, b = (rng.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns)))
        got = product(fenced(a.T if left else a, "end"), fenced(b.T if right else b, "end"))
        np.testing.assert_allclose(got, a.astype(float) @ b, atol=2e-4)


def direct_convolution(x, filters, stride):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows[:, ::stride, ::stride], filters, optimize=True)


def direct_transposed_convolution(y, filters, shape, strides, dilation=1):
    x = np.zeros(shape)
    for tap in np.ndindex(filters.shape[:-2]):
        places = [slice(i * dilation, None, stride) for i, stride in zip(tap, strides)]
        x[:, *places][:, *map(slice, y.shape[1:-1])] += y @ filters[tap].T
    return x


@pytest.mark.parametrize(
    ("shape", "filters", "strides", "dilation"),
    [
        ((2, 9, 8, 33), (3, 3, 33, 5), (2, 2), 1),  # a product for each phase
        ((1, 11, 9, 32), (4, 3, 32, 3), (3, 2), 1),
        ((1, 5, 4, 6, 32), (3, 1, 3, 32, 2), (2, 2, 2), 1),
        ((2, 9, 8, 1), (3, 3, 1, 17), (1, 1), 1),  # few features, so tap by tap
        ((2, 9, 8, 3), (2, 3, 3, 16), (1, 1), 2),
        ((2, 9, 10, 2), (3, 4, 2, 16), (2, 2), 1),
    ],
)
def test_transposed_convolution(shape, filters, strides, dilation, vector_bits_by_turns):
    counts = [(size - (taps - 1) * dilation - 1) // step + 1 for size, taps, step in zip(shape[1:], filters, strides)]

    def transposed(y, filters):
        return tf.nn.conv_transpose(y, filters, list(shape), list(strides), "VALID", dilations=dilation)

    def reference(y, filters):
        return direct_transposed_convolution(y, filters, shape, strides, dilation)

    check(transposed, reference, (shape[0], *counts, filters[-1]), filters)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("image", "features"), [((3, 15, 13, 1), 20), ((2, 31, 29, 3), 33), ((5, 9, 11, 70), 18)])
def test_convolution_and_its_gradients(image, features, stride, vector_bits):
    def convolve(x, filters):
        return [tf.nn.conv2d(x, filters, stride, "SAME")]

    def reference(x, filters):
        y = direct_convolution(x, filters, stride)
        # The convolution is linear in each operand, so each gradient's product with its operand is the sum of y.
        return y, np.array([y.sum()] * 2 + [np.abs(y).sum()])

    def both(x, filters):
        (y,), gradients = convolve(x, filters), gradient_of(tf, convolve, [1.0])(x, filters)
        sums = [tf.reduce_sum(gradient * operand) for gradient, operand in zip(gradients, (x, filters))]
        return y, tf.stack([*sums, tf.reduce_sum(tf.abs(y))])

    check(both, reference, image, (3, 3, image[-1], features))


@pytest.mark.parametrize("shape", [(3, 20_001, 1), (700, 130, 1), (2, 1000, 70), (300, 7, 19), (1, 70_000, 3)])
def test_reductions(shape, vector_bits):
    def softmax(x):
        exp = np.exp(x - x.max(1, keepdims=True))
        return exp / exp.sum(1, keepdims=True)

    check(
        lambda x: (tf.reduce_sum(x * x, 1), tf.reduce_max(x, 1), tf.nn.softmax(x, 1)),
        lambda x: ((x * x).sum(1), x.max(1), softmax(x)),
        shape,
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (40, 37), (3, 2050), (130, 75)])
def test_views_and_joins(shape, vector_bits):
    check(
        lambda x: (tf.transpose(x) + 1, tf.pad(x[::-1, ::2], [[1, 1], [0, 3]]), tf.stack([x, -x], -1)),
        lambda x: (x.T + 1, np.pad(x[::-1, ::2], [[1, 1], [0, 3]]), np.stack([x, -x], -1)),
        shape,
    )


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-macosx", "x86_64-pc-windows-msvc"])
def test_code_compiles_for_other_machines(triple, compiled):
    def network(x, filters):
        return [tf.nn.softmax(tf.nn.gelu(tf.nn.max_pool2d(tf.nn.conv2d(x, filters, 1, "SAME"), 2, 2, "VALID")))]

    tf.function(gradient_of(tf, network, [1.0]), jit_compile=True)(tf.ones([2, 9, 9, 3]), tf.ones([3, 3, 3, 21]))
    machine = Machine(triple, "", "", 128, 32, threads=8)
    for source in (codegen.generate(compiled[0].schedule, machine).source, pool.source(machine)):
        assert len(jit.loadable_code(source, machine)) > 500


def test_code_for_windows_reaches_constants_at_any_distance(compiled):
    tf.function(tf.tanh, jit_compile=True)(tf.ones([100]))
    machine = Machine("x86_64-pc-windows-msvc", "", "", 128, 16, threads=2)
    code = jit.loadable_code(codegen.generate(compiled[0].schedule, machine).source, machine)
    name, start, count = struct.unpack_from("<8s16xI4xH", code, 20)  # COFF's first section, and its relocations
    kinds = {kind for (kind,) in struct.iter_unpack("<8xH", code[start : start + 10 * count])}
    assert (name.rstrip(b"\0"), kinds) == (b".text", {1})  # only 64-bit addresses


def test_a_short_sum_of_quotients(vector_bits):
    check(lambda x, y: tf.reduce_sum(x / y, 1), lambda x, y: (x / y).sum(1), (5, 3), (5, 3))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int16, np.float64])
def test_gathered_rows_of_any_length(dtype, vector_bits_by_turns):
    rng, indices = np.random.default_rng(0), [4, 0, 2, 4]

    def gather(x):
        return tf.gather(x, indices, axis=1)

    general = tf.function(gather, [tf.TensorSpec([None, 5, None], dtype)], jit_compile=True)
    for blocks, length in [(4, 1), (8, 3), (6, 7), (3, 16), (4, 33), (2, 64), (1, 131)]:
        x = rng.integers(0, 2 if dtype is np.bool_ else 100, (blocks, 5, length)).astype(dtype)
        for run, side in itertools.product((tf.function(gather, jit_compile=True), general), ("start", "end")):
            np.testing.assert_array_equal(run(fenced(x, side)), x[:, indices])


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("rows", [1, 37, 64])
def test_stacking_along_the_last_axis(rows, count, vector_bits_by_turns):
    check(
        lambda x: tf.stack([x * k + 1 for k in range(count)], -1),
        lambda x: np.stack([x * k + 1 for k in range(count)], -1),
        (rows,),
    )


@pytest.mark.parametrize("constant", [0.0, 6.0, -np.inf, np.nan])
def test_extremes_with_a_constant_pass_nan_on(constant):
    x = np.float32([np.nan, -np.inf, -1, 0, 3, 7, np.inf] * 3)
    got = tf.function(lambda x: [tf.maximum(x, constant), tf.minimum(x, constant)], jit_compile=True)(x)
    np.testing.assert_array_equal(got, [np.maximum(x, constant), np.minimum(x, constant)])


@pytest.mark.parametrize("length", [2, 3, 4, 5, 7])
def test_many_short_rows_have_the_bits_of_a_few(length, vector_bits_by_turns):
    @tf.function(jit_compile=True)
    def rows(x):
        return tf.nn.log_softmax(x), tf.reduce_sum(x * x, -1), tf.reduce_max(x[::-1], -1)[::-1]

    x = np.random.default_rng(0).standard_normal((1029, length), np.float32)
    many, few = rows(fenced(x, "end")), tf.function(rows.python_function, jit_compile=True)(x[-9:])
    for got, last, want in zip(many, few, rows.python_function(tf.constant(x))):
        np.testing.assert_array_equal(got[-9:], last)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
