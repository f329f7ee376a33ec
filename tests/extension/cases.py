# ruff: noqa: E501
"""Expressions on ragged shapes and structured tensors, to be run eagerly, traced, and on TensorFlow."""

PEOPLE = [
    {"age": 12, "names": ["a"], "pets": [{"toys": [1, 2], "legs": 4}, {"toys": [3], "legs": 2}]},
    {"age": 82, "names": ["b", "c"], "pets": []},
    {"age": 42, "names": [], "pets": [{"toys": [7], "legs": 0}]},
]


def function_of(tf, text):
    """The expression as a function, and its arguments."""
    api, rc = tf.experimental, tf.ragged.constant
    values = {
        "a": rc([[1, 2, 3], [], [4]]),
        "b": rc([[[1, 2], [3, 4]], [[5, 6]]], ragged_rank=1),
        "c": rc([[[1], []], [[2, 3]]]),
        "d": tf.reshape(tf.range(6), [3, 2]),
        "s": api.StructuredTensor.from_pyval(PEOPLE),
    }
    names = {"tf": tf, "rc": rc, "D": api.DynamicRaggedShape, "S": api.StructuredTensor, "P": api.RowPartition}
    names |= {"L": api.DynamicRaggedShape.from_lengths, "PEOPLE": PEOPLE}
    return eval(f"lambda {', '.join(values)}: [{text}]", names), list(values.values())


def plain(tf, value):
    """A result in terms of Python's types."""
    if isinstance(value, list | tuple):
        return [plain(tf, item) for item in value]
    if isinstance(value, tf.experimental.StructuredTensor):
        return value.rank, value.to_pyval()
    if isinstance(value, tf.experimental.DynamicRaggedShape):
        return value.dtype.name, value.num_row_partitions, plain(tf, tf.zeros(value))
    if isinstance(value, tf.RaggedTensor):
        return value.dtype.name, value.ragged_rank, value.to_list()
    return (value.dtype.name, value.numpy().tolist()) if tf.is_tensor(value) else value


CASES = """
tf.shape(a), tf.shape(b, tf.int64), D.from_tensor(c), D.from_tensor(d), D.from_tensor(a, tf.int32).with_dtype(tf.int64)
L([2, (1, 2), 3]), L([2, 3, 2], 1), L([2, 2, (1, 0, 2, 1)]), L([]), L([0, ()]), D([], [2, 3]), L([2, (1, 2), 3], 2)
D.from_row_partitions([P.from_row_lengths([2, 1])]), D([P.from_row_splits(a.row_splits)], [4, 5], validate=True)
tf.shape(a)[0], tf.shape(b)[2], tf.shape(b)[-1], L([2, 3, (1,) * 6])[1], tf.shape(b).inner_shape
D.from_tensor(c)[:1], D.from_tensor(c)[:2], D.from_tensor(b)[:2], D.from_tensor(b)[:-1]
tf.shape(b)[:], L([2, 3, 4], 1)[1:], L([2, 3])[:0]
tf.zeros(tf.shape(a)), tf.ones(tf.shape(b), tf.int8), tf.fill(tf.shape(c), 7), tf.ones(L([2, 3]))
tf.reshape(tf.range(4), tf.shape(a)), tf.reshape(d, tf.shape(b)), tf.reshape(b, L([2, (5, 1)]))
tf.broadcast_to(5, tf.shape(a)), tf.broadcast_to(d[:, :1], tf.shape(a)), tf.broadcast_to(d[0], tf.shape(b))
tf.broadcast_to(a, D.from_tensor(a)), tf.broadcast_to(a[:1], L([2, (3, 3)])), tf.broadcast_to(d[0], L([3, 2]))
tf.broadcast_to(a, L([2, 3, (3, 0, 1) * 2])), tf.broadcast_to(a[:, :, None], L([3, (3, 0, 1), 2]))
tf.broadcast_dynamic_shape(tf.shape(a), tf.constant([3, 1])), tf.broadcast_dynamic_shape(L([2, 1, 1]), L([1, (2,), 3]))
tf.broadcast_dynamic_shape(L([2, 1, 1]), D.from_tensor(a)), tf.broadcast_dynamic_shape(L([2, 1]), L([3]))
tf.cond(d[0, 0] > 0, lambda: tf.shape(a), lambda: tf.shape(a[:2]))
s, s[0], s[1:], s[::-1], s[:, "age"], s[0, "pets", 1, "toys"], s[2]["pets"], s.field_value(("pets", "toys")), s.nrows()
s[:, "pets"][:, :1], s[:, "pets"][0], s[d[0, 1]], s[:, "pets", :, "legs"], s[0]["age"]
s.with_updates({"age": lambda x: x + 1, "names": None, ("pets", "tails"): s[:, "pets", :, "legs"] * 0, "new": d})
s.promote(("pets", "toys"), "toys"), s.promote(("pets", "legs"), "legs"), s[0].promote(("pets", "toys"), "toys")
s[:, "pets"].merge_dims(0, 1), s.partition_outer_dimension(P.from_row_lengths([2, 0, 1])), s.with_shape_dtype(tf.int32)
s.partition_outer_dimension(P.from_uniform_row_length(1, 3)), S.from_fields({"x": d}, [3, 2]).merge_dims(0, -1)
S.from_fields({"x": a, "y": d}, [3]), S.from_fields({"x": b, "y": c}, [2, None]), S.from_fields({"x": 1, "y": a})
S.from_fields({}, [2, 1]), S.from_fields({}, [None], 2), S.from_shape(tf.shape(a)), S.from_fields_and_rank({"x": b}, 3)
S.from_fields({}, [None, None], row_partitions=[P.from_row_lengths([2, 0])]), S.from_fields({"x": d}, [3, 2])[:, 1]
S.from_pyval({}), S.from_pyval([[{}], []]), S.from_pyval([[], [{"x": [[1], []]}]]), S.from_pyval([[1], []])
tf.gather(s, [2, 0, 2]), tf.gather(s, 1), tf.gather(s, rc([[0], [2, 1]])), tf.gather(s, [[0], [1]])
tf.concat([s, s[:1]], 0), tf.concat([s[:, "pets"]] * 2, 1), tf.expand_dims(s, 0), tf.expand_dims(s, -1)
tf.shape(s[:, "pets"]), tf.size(s[:, "pets"]), tf.rank(s), tf.zeros_like(s[:, "pets"]), tf.ones_like(s, tf.int32)
tf.size(tf.random.shuffle(s)), tf.size(s[0]), tf.expand_dims(s[0], 0)
tf.map_fn(lambda x: x["age"] + tf.size(x["names"]), s, fn_output_signature=tf.int32)
tf.cond(d[0, 0] > 0, lambda: s, lambda: s[:2])
""".strip().splitlines()

# These give Python values, which depend on how much is known.
EAGER_CASES = """
repr(tf.shape(b)), repr(L([2, 3], 1)), tf.shape(c).static_lengths(), tf.shape(b).static_lengths(False)
tf.shape(b).rank, tf.shape(b).inner_rank, tf.shape(b).is_uniform(1), tf.shape(b).is_uniform(2), L([2, 3], 1).is_uniform(1)
tf.type_spec_from_value(tf.shape(b)).rank, tf.type_spec_from_value(tf.shape(b)).with_dtype(tf.int64).dtype.name
repr(s), s.shape.as_list(), s[:, "pets"].shape.as_list(), sorted(s.field_names()), repr(s[:, "pets"].row_partitions)
S.from_pyval(PEOPLE, tf.type_spec_from_value(s)), s == S.from_pyval(PEOPLE), tf.shape(a) == tf.shape(a + 1)
""".strip().splitlines()

BAD = """
L([2, (1, 2, 3)])
L([2, 3], 2)
L((2, 3))
D([3], [2])
D.from_row_partitions([])
tf.shape(a)[1]
tf.shape(a)[2]
tf.shape(a)[::2]
tf.shape(b)[1:]
tf.shape(a)["x"]
tf.shape(a).is_uniform(-1)
tf.reshape(d, tf.shape(a))
tf.broadcast_to(d, tf.shape(a))
tf.broadcast_to(a, L([1, (3,)]))
tf.broadcast_to(c, D.from_tensor(a))
tf.broadcast_dynamic_shape(tf.shape(a), tf.shape(a[::-1]))
S.from_fields({"x": a, "y": b}, [None])
S.from_fields({"x": a, "y": a[::-1]}, [3, None])
S.from_fields({"x": 1}, [2])
S.from_fields({"1x": 1})
S.from_fields({1: 1})
S.from_fields({}, [None])
S.from_fields({}, None)
S.from_fields_and_rank({}, 1)
S.from_pyval([{"x": 1}, [{"x": 2}]])
S.from_pyval([{"x": 1}, {"y": 2}])
S.from_pyval([{"x": 1}, {"x": "a"}])
s[0, 0]
s[0, "height"]
s.with_updates({"height": None})
s.with_updates({"pets": None, ("pets", "legs"): None})
s.with_updates({"age": [1, 2]})
s.promote(("age",), "x")
s.merge_dims(0, 1)
s[0].partition_outer_dimension(P.from_row_lengths([1]))
tf.concat([s, s[:, "pets"]], 0)
""".strip().splitlines()
