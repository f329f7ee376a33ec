# ruff: noqa: E501
"""Expressions on ragged tensors. The tests run them eagerly and traced, and `conformance/` on TensorFlow too."""

import functools
import re

import numpy as np


def operands(tf):
    """The names that the expressions use."""
    ragged = tf.ragged.constant
    return {
        "a": ragged([[1.0, -2.0, 3.0], [], [4.0], [5.0, 6.0]]),
        "b": ragged([[[1.0, 2.0], [], [3.0]], [], [[4.0], [5.0, 6.0, 7.0]]]),
        "c": ragged([[[1.0, 2.0], [3.0, 5.0]], [], [[7.0, 4.0]]], ragged_rank=1),
        "u": tf.RaggedTensor.from_uniform_row_length(ragged([[1.0], [2.0, 3.0], [], [4.0, 5.0, 6.0]]), 2),
        "i": ragged([[2, 0], [], [1], [0, 0, 2]]),
        "n": ragged([[3, 1], [4]], row_splits_dtype=tf.int32),
        "s": ragged([["a", "bc"], [], ["d'"]]),
        "d": tf.constant(np.arange(12, dtype="float32").reshape(4, 3)),
        "v": tf.constant([1.0, 2.0, 3.0, 4.0]),
    }


def function_of(tf, text):
    """A function of the operands that an expression uses, and those operands."""
    code, every = compile(text, "<case>", "eval"), _operands(tf)
    used = {name: every[name] for name in re.findall(r"\b[a-z]\b", text) if name in every}
    scope = {"tf": tf, "R": tf.RaggedTensor, "rc": tf.ragged.constant, "Spec": tf.RaggedTensorSpec}
    return lambda *values: eval(code, scope | dict(zip(used, values))), list(used.values())


_operands = functools.cache(operands)


def plain(tf, value):
    """Results as dtypes, ragged ranks and nested lists, rounded so that they can be compared."""
    if isinstance(value, list | tuple):
        return [plain(tf, x) for x in value]
    if isinstance(value, tf.SparseTensor):
        return plain(tf, [value.indices, value.values, value.dense_shape])
    if isinstance(value, tf.RaggedTensor):
        return plain(tf, [value.flat_values, *value.nested_row_splits])
    array = np.asarray(tf.convert_to_tensor(value))
    shown = [f"{x + 0:.4g}" for x in array.flat] if array.dtype.kind == "f" else array.tolist()
    return array.dtype.name, array.shape, shown


def gradients(tf, function, values):
    """The gradients at the operands of a sum in which each float result has its own weight."""
    sources = [x for x in values if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = [y for y in tf.nest.flatten(function(*values), True) if tf.is_tensor(y) and y.dtype == tf.float32]
        total = sum(tf.reduce_sum(tf.reshape(y, [-1]) * (tf.range(tf.size(y), dtype=y.dtype) + 1)) for y in results)
    found = tape.gradient(total, [getattr(x, "flat_values", x) for x in sources]) if results and sources else []
    return [tf.convert_to_tensor(g) if g is not None else 0.0 for g in found]


CASES = """
R.from_value_rowids(v, [0, 0, 2, 2], 4), R.from_value_rowids(v, [0, 1, 1, 3]), R.from_row_starts(v, [0, 1, 1])
R.from_row_limits(v, [2, 2, 4]), R.from_row_lengths(d, [1, 0, 3]), R.from_uniform_row_length(v, 2)
R.from_nested_row_lengths(v, [[2, 0, 1], [1, 0, 3]]), R.from_nested_value_rowids(v, [[0, 0], [0, 0, 1, 1]], [2, 2])
b.nested_value_rowids(), b.nested_row_lengths(), b.row_starts(), b.row_limits(), b.nrows(), n.value_rowids()
b.row_lengths(2), c.row_lengths(2), b.row_lengths(0), c.bounding_shape(), b.bounding_shape([0, 2]), u.bounding_shape(1)
b.merge_dims(0, 1), b.merge_dims(1, 2), b.merge_dims(0, -1), c.merge_dims(1, 2), c.merge_dims(0, 2), u.merge_dims(1, 1)
a.to_tensor(), b.to_tensor(9.0), c.to_tensor([7.0, 8.0]), s.to_tensor(), u.to_tensor()
b.to_tensor(shape=[2, None, 4]), c.to_tensor(shape=[4, 1, 2]), c.to_tensor(v[0], shape=[None, 3, None])
b.to_sparse(), c.to_sparse(), R.from_sparse(a.to_sparse())
R.from_tensor(d), R.from_tensor(d, lengths=[1, 0, 5, -1]), R.from_tensor(a.to_tensor(), padding=0.0)
R.from_tensor(b.to_tensor(), lengths=b.nested_row_lengths()), R.from_tensor(b.to_tensor(), padding=0.0, ragged_rank=2)
R.from_tensor(c.to_tensor(), padding=[0.0, 0.0])
R._from_variant(b._to_variant(True), tf.float32, 2, 1).flat_values, R._from_variant(a._to_variant(), tf.float32, 1, 1)
a[0], a[-1], b[2], b[2, 1], b[0, 2, 0], c[0, :, 1], a[i[0, 0]], u[1]
a[1:], a[:-1], a[::2], a[::-1], b[1:3], b[5:], a[i[2, 0] :]
a[:, :2], a[:, -2:], a[:, ::-1], a[:, 1::2], a[:, 2:0:-1], b[:, 1:, :1], b[..., -1:], a[:, : i[0, 0]]
c[..., 0], c[:, :, :1], u[:, 1], u[:, -1, 1:], u[:, ::-1]
a[None], a[:, None], a[..., None], b[:, :, None]
a + 1, 2 * a, a - a, a / (a + 10), -a, abs(a), a**2, a // 2, a % 3, 1 - n, i / 2
a > 1, a <= a, (a > 1) & (a < 5), ~(a > 1) | (a > 5), (a > 0) ^ (a > 3), a == a, a != 4.0
a + v[:, None], v[:, None] * a, d[0, :2] * c, c + d[:3, None, :2], v[0] - a, v[:, None] < a
b + rc([[[1.0], [2.0], [3.0]], [], [[4.0], [5.0]]], ragged_rank=1), a + v[:2, None, None], a[:1] + d, u + v[:2, None]
a[..., None] * v, a + rc([[1.0, 1.0, 2.0], [], [3.0], [4.0, 5.0]])
tf.cast(a, tf.int32), tf.nn.relu(a), tf.clip_by_value(a, 0, 4), tf.zeros_like(b), tf.ones_like(n), tf.maximum(a, 2)
tf.bitwise.bitwise_and(i, 1), tf.strings.length(s), tf.strings.upper(s), tf.strings.substr(s, 0, 1), s + "x"
tf.where(a > 2, a, -a), tf.where(a > 2, a, 0.0), tf.where(b > 2), tf.where(v[:, None] > 2, a, 1.0)
tf.concat([a, a], 0), tf.concat([a, d, a], 1), tf.concat([b, b], 1), tf.concat([b, b], 2), tf.concat([c, c], -1)
tf.concat([b, c], 0), tf.concat([a, [[1.0]]], 0), tf.concat([n, n], 1)
tf.stack([a, d]), tf.stack([a, a], 1), tf.stack([a, a], 2), tf.stack([b, b], 2), tf.stack([c, c], 3)
tf.ragged.stack([v, v[:1]])[1], tf.ragged.stack([d, d[:2, :1]]), tf.ragged.stack([v, v], 1), tf.ragged.stack([a])
tf.tile(a, [2, 3]), tf.tile(b, [1, 2, 2]), tf.tile(c, [2, 1, 2]), tf.tile(a, [1, 0])
tf.gather(a, [3, 0, 0]), tf.gather(b, 2), tf.gather(v, i), tf.gather(d, i), tf.gather(b, i), tf.gather(a, [[0, 1], [3, 2]])
tf.gather(d, i, batch_dims=1), tf.gather(a, rc([[2, 0], [], [0], [1]]), batch_dims=1), tf.gather(c, [1], axis=2)
tf.gather(u, [1, 0], axis=1), tf.gather(d, i, axis=1), tf.gather(a[2:], [0, 1], batch_dims=1)
tf.gather_nd(b, [[0, 0], [2, 1]]), tf.gather_nd(b, [2, 1, 2]), tf.gather_nd(a, [[[0]], [[3]]])
tf.gather_nd(d, rc([[[0, 1]], [[2, 2], [3, 0]]], ragged_rank=1)), tf.gather_nd(c, [[0, 1, 1]])
tf.ragged.boolean_mask(a, a > 2), tf.ragged.boolean_mask(b, [True, False, True]), tf.ragged.boolean_mask(d, d > 4)
tf.ragged.boolean_mask(b, b > 2), tf.ragged.boolean_mask(c, c[..., 0] > 2), tf.ragged.boolean_mask(v, v > 2)
tf.expand_dims(b, 0), tf.expand_dims(b, 1), tf.expand_dims(b, 2), tf.expand_dims(c, -1), tf.size(b), tf.rank(c)
tf.squeeze(a[None], [0]), tf.squeeze(b[:, None], [1]), tf.squeeze(a[..., None], [-1]), tf.reshape(a, [2, 3])
tf.reverse(b, [0, 2]), tf.reverse(c, [-1]), tf.split(a, 2), tf.split(b, [1, 2]), tf.split(c, 2, 2)
tf.one_hot(i, 3), tf.one_hot(i, 3, 5, -1), tf.bitcast(a, tf.int32), tf.add_n([a, a, a])
tf.reduce_sum(b), tf.reduce_sum(b, 0), tf.reduce_sum(b, 1), tf.reduce_sum(b, -1), tf.reduce_sum(b, [0, 2])
tf.reduce_sum(c, 2), tf.reduce_sum(c, [1, 2]), tf.reduce_sum(c, 0), tf.reduce_sum(b, [0, 1]), tf.reduce_sum(a, 0)
tf.reduce_sum(a, 1, True), tf.reduce_sum(b, 2, True), tf.reduce_sum(b, None, True), tf.reduce_sum(n, 1)
tf.reduce_max(a, 1), tf.reduce_min(b, 1), tf.reduce_prod(a, 1), tf.reduce_any(a > 4, 1), tf.reduce_all(a > 0, 0)
tf.reduce_mean(a, 1), tf.reduce_mean(b, 0), tf.reduce_mean(i), tf.reduce_mean(i, 1), tf.reduce_mean(c, -1)
tf.math.reduce_variance(a[::3], 1), tf.math.reduce_std(a[::3], 1), tf.math.reduce_variance(c)
tf.math.unsorted_segment_sum(a, [1, 0, 1, 1], 3), tf.math.unsorted_segment_max(b, [0, 0, 0], 1)
tf.math.unsorted_segment_mean(a, [0, 0, 0, 1], 2), tf.math.unsorted_segment_sqrt_n(a, tf.cast(a > 2, tf.int32), 2)
tf.cumsum(a, 1), tf.cumsum(b, 0), tf.cumsum(b, 2, True, True), tf.cumsum(b, 1), tf.cumsum(c, 2)
tf.nn.softmax(a), tf.nn.softmax(b), tf.nn.softmax(c)
tf.matmul(c, c, transpose_b=True), tf.matmul(c, tf.reshape(d, [3, 2, 2])), tf.matmul(R.from_tensor(d), d[:3])
tf.nn.embedding_lookup(d, i), tf.nn.embedding_lookup_sparse(d, i[2:], None, combiner="sum"), tf.nn.dropout(a, 0.0)
tf.math.bincount(i), tf.math.bincount(i, axis=-1), tf.math.bincount(i, i, maxlength=2, axis=-1)
tf.dynamic_partition(a, [1, 0, 1, 1], 2), tf.ragged.stack_dynamic_partitions(v, [2, 0, 2, 0], 4).to_tensor()
tf.ragged.stack_dynamic_partitions(a, tf.cast(a > 2, tf.int32), 2)
tf.strings.join([s, s], "-"), tf.strings.reduce_join(s, 1, separator="+"), tf.strings.reduce_join(s, 0)
tf.strings.format("{} and {}", [i, v], summarize=1), tf.strings.format("{}", s)
tf.image.resize(R.from_tensor(tf.reshape(d, [1, 4, 3, 1]), ragged_rank=2), [2, 2])
tf.ragged.range([3, 0, 2]), tf.ragged.range(i[3], 4, 2), tf.ragged.range([1.0, 5.0], [2.0, 3.0], [0.25, -1.5])
tf.ragged.row_splits_to_segment_ids(a.row_splits), tf.ragged.segment_ids_to_row_splits([0, 0, 2], 4)
tf.ragged.map_flat_values(tf.add, a, a), tf.ragged.map_flat_values(tf.matmul, c, d[:2])
tf.ragged.cross([s, s.to_sparse(), [["x"], ["y"], ["z"]]]), tf.ragged.cross_hashed([s, i[:3]], 100), tf.ragged.cross([n])
tf.map_fn(tf.reduce_sum, a, fn_output_signature=tf.float32), tf.map_fn(lambda x: x * 2, a), tf.map_fn(lambda x: x[1:], b)
tf.map_fn(tf.range, i[3], fn_output_signature=Spec([None], tf.int32)), tf.map_fn(lambda x: x[::-1], c)
tf.cond(v[0] > 0, lambda: a + 1, lambda: a[:2]), tf.cond(v[0] < 0, lambda: u, lambda: u * 2)
tf.while_loop(lambda k, x: k < 2, lambda k, x: (k + 1, tf.concat([x, x * 2], 1)), (0, a))
""".strip().splitlines()

BAD = """
R.from_row_splits(v, [1, 4])
R.from_row_splits(v, [0, 3, 2, 4])
R.from_row_splits(v, [0, 3])
R.from_row_splits(v, [[0, 4]])
R.from_row_splits(v, [0.0, 4.0])
R.from_row_lengths(v, [5, -1])
R.from_row_starts(v, [0, 5])
R.from_row_limits(v, [2, 3])
R.from_value_rowids(v, [0, 2, 1, 2])
R.from_value_rowids(v, [0, 0, 1, 2], 2)
R.from_value_rowids(v, [0, 0])
R.from_uniform_row_length(v, 3)
R.from_tensor(v)
R.from_tensor(d, [1, 1, 1, 1], 0.0)
R.from_sparse(tf.SparseTensor([[0, 1]], [1], [1, 2]))
rc([[1], 2])
rc([[1, 2], [3]], ragged_rank=0)
rc([[[1, 2]], [[3]]], ragged_rank=1)
a[4]
a[:, 0]
a[1.5]
a + d
a + a[::-1]
a + i
bool(a)
a.to_tensor([1.0, 2.0])
tf.concat([a, a[:2]], 1)
tf.concat([a, b], 0)
tf.gather(a, [4])
tf.squeeze(a, [1])
tf.split(a, 2, 1)
tf.reduce_sum(a, 2)
tf.ragged.boolean_mask(a, i > 0)
tf.ragged.range([1], [5], [0])
tf.convert_to_tensor(a)
""".strip().splitlines()
