"""Pipelines as text, for any module with TensorFlow's API. `D` is its Dataset, and `R` is `D.range`."""

import collections

import numpy as np

Point = collections.namedtuple("Point", "x y")

CASES = """
R(2, 20, 3, output_type=tf.float32)
R(5, -4, -2, output_type=tf.int32, name="down")
R(0)
D.from_tensors(({"b": [1, 2], "a": "text"}, Point(1.5, None)))
D.from_tensor_slices(({"a": rows, "b": words}, Point(rows[:, 0], None)))
D.from_tensor_slices(ragged)
D.from_tensor_slices(ragged).batch(3).map(lambda x: x + 1).unbatch()
D.from_tensor_slices(sparse).batch(2)
D.from_tensors((sparse, ragged[:3])).unbatch().map(lambda s, r: (tf.sparse.to_dense(s), r))
D.from_tensor_slices([R(2), R(3, 6)]).interleave(lambda x: x, cycle_length=2)
D.counter(3, -2, tf.int32).take(5)
D.random(7).take(9)
D.random(7, rerandomize_each_iteration=True).take(3).repeat(2)
D.zip((R(9), {"a": R(3, 20).batch(2)}))
D.zip(R(9).map(lambda x: x * x), R(4).repeat())
R(3).concatenate(R(2)).concatenate(R(0)).concatenate(R(7, 9))
R(4).batch(2, True).concatenate(R(3).batch(3, True))
D.choose_from_datasets([R(5), R(10, 14), R(20, 40)], R(3).repeat(7))
D.choose_from_datasets([R(5), R(10, 14), R(20, 40)], R(3).repeat(7), stop_on_empty_dataset=False)
D.sample_from_datasets([R(9), R(10, 19)], [0.3, 0.7], seed=5)
D.sample_from_datasets([R(9), R(10, 19), R(20, 25)], [0.5, 0.5, 0.0], seed=5, stop_on_empty_dataset=True)
D.sample_from_datasets([R(9), R(10, 19)], D.from_tensors([0.6, 0.4]).repeat(), seed=1)
R(20).map(lambda x: [x, {"half": x / 2, "none": None}])
R(20).map(lambda x: tf.cond(tf.equal(x % 3, 0), lambda: x * 2, lambda: -x))
R(20).map(lambda x: tf.range(x), num_parallel_calls=3)
R(20).map(lambda x: tf.constant(rows)[x % 6] + 1, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
D.from_tensor_slices((rows, words)).map(lambda r, w: (tf.reduce_sum(r), tf.strings.length(w), w + "!", 1))
D.from_tensor_slices(words).map(tf.strings.bytes_split).ragged_batch(4)
R(6).map(lambda x: tf.random.uniform([2], 0, 100, tf.int32, seed=3))
R(3).map(lambda x: tf.random.uniform([], 0, 100, tf.int32, seed=3)).repeat(2)
R(20).filter(lambda x: tf.not_equal(x % 3, 1))
R(20).map(tf.range).filter(lambda x: tf.size(x) > 16)
R(20).take_while(lambda x: tf.not_equal(x, 11))
R(8).scan((0, tf.zeros([0], tf.int64)), lambda s, x: ((s[0] + 1, tf.concat([s[1], [x]], 0)), s))
R(5).flat_map(lambda x: R(x))
R(6).shuffle(6, seed=1).cache().take(2).repeat(3)
R(1, 7).interleave(lambda x: R(10 * x, 11 * x), cycle_length=3, block_length=2)
R(1, 7).interleave(lambda x: R(100 * x, 104 * x), cycle_length=2, num_parallel_calls=2)
R(5).interleave(lambda x: R(4 * x).shuffle(3, seed=2), 3, 2, num_parallel_calls=tf.data.AUTOTUNE)
R(11).batch(4)
R(11).batch(4, drop_remainder=True, num_parallel_calls=2).unbatch()
R(25).filter(lambda x: tf.not_equal(x, 5)).batch(3).batch(2, True)
R(6).map(lambda x: (tf.range(x), tf.fill([x, 2], "a"))).padded_batch(4)
R(6).map(lambda x: {"a": tf.range(x), "b": x}).padded_batch(4, {"a": [7], "b": []}, tf.constant(-1, tf.int64), True)
R(5).map(lambda x: (tf.range(x), tf.ones([2, x]), tf.ones([x, 2]), x)).ragged_batch(2)
R(5).map(lambda x: tf.fill([x, 2], x)).sparse_batch(3, [None, 3])
R(12).batch(4, True).rebatch(2)
R(11).batch(4).rebatch(3, drop_remainder=True)
R(10).batch(4).rebatch([2, 1, 1])
R(8).window(3, 2)
R(12).window(3, 1, 2, drop_remainder=True).flat_map(lambda w: w.batch(3))
D.from_tensor_slices({"a": rows, "b": words}).window(2, 3).flat_map(D.zip)
R(14).group_by_window(lambda x: x % 3, lambda k, w: w.batch(9), window_size=2)
R(14).group_by_window(lambda x: x % 3, lambda k, w: w.map(lambda x: x * k), window_size_func=lambda k: k + 1)
R(9).map(lambda x: tf.range(x * 5 % 7)).bucket_by_sequence_length(tf.size, [2, 5], [3, 2, 2])
R(9).map(lambda x: tf.range(x * 5 % 7)).bucket_by_sequence_length(tf.size, [3, 8], [2] * 3, pad_to_bucket_boundary=True)
R(30).shuffle(7, seed=1)
R(9).shuffle(100, seed=1).repeat(3)
R(9).shuffle(4, seed=0, reshuffle_each_iteration=False).repeat(2)
R(9).repeat(2).shuffle(tf.data.UNKNOWN_CARDINALITY, seed=tf.constant(4, tf.int64))
D.from_tensor_slices((rows, words)).shuffle(4, seed=3).repeat(3).batch(4)
D.zip(D.from_tensor_slices(rows), D.from_tensor_slices(words[:5])).shuffle(9, seed=3)
R(12).map(tf.range).shuffle(5, seed=8)
R(4).batch(1).concatenate(R(9).batch(2)).shuffle(5, seed=8)
D.from_tensor_slices(ragged).shuffle(3, seed=8)
R(7).window(2).shuffle(3, seed=2).flat_map(lambda w: w)
R(3).repeat(0)
R(9).shuffle(4, seed=1).batch(2).repeat(2)
R(5).filter(lambda x: x > 9).repeat()
R(9).skip(2).take(5).skip(0).take(-1)
R(9).skip(-1)
R(20).shard(3, 1).enumerate(5)
R(20).map(lambda x: x * x % 7).unique()
D.from_tensor_slices(words).repeat(2).unique()
R(6).shuffle(6, seed=1).cache().repeat(3)
R(9).prefetch(2).batch(2).prefetch(0)
R(9).map(lambda x: 12 // (x % 4)).ignore_errors()
D.zip(R(9).map(lambda x: 12 // (x % 4)), R(9)).prefetch(3).ignore_errors()
R(9).map(lambda x: tf.gather([1, 2, 3], x % 5)).batch(2).apply(lambda d: d.take(1))
R(5).with_options(options(deterministic=True)).map(lambda x: x + 1, 2)
""".strip().splitlines()

# Making these, or iterating over them, must fail.
BAD = """
R(1, 2, 3, 4)
R(1, 2, 0)
R(3, name="not a name")
D.from_tensor_slices(1)
D.from_tensor_slices(([1, 2], [1, 2, 3]))
D.from_tensor_slices([[1, 2], [3]])
D.zip([R(1), R(2)])
D.zip(R(1), 2)
R(3).concatenate(R(3, output_type=tf.int32))
R(3).concatenate(D.zip(R(1), R(1)))
D.choose_from_datasets([R(5), R(5)], R(3))
D.choose_from_datasets([R(5)], R(1, output_type=tf.int32))
D.sample_from_datasets([R(5), R(5)], [1.0])
D.list_files("/no/such/folder/*")
D.from_generator(lambda: [[1, 2]], output_signature=tf.TensorSpec([3], tf.int32))
D.from_generator(lambda: [1 / 0], output_signature=tf.TensorSpec([]))
D.from_generator(lambda: [1])
D.from_generator([1], tf.int32)
R(3).map(lambda: 1)
R(3).map(lambda x: object())
R(9).map(lambda x: tf.gather([1, 2, 3], x))
R(3).filter(lambda x: x)
R(3).interleave(R, 0)
R(3).interleave(R, 2, 0)
R(3).map(lambda x: x, num_parallel_calls=0)
R(3).scan(0, lambda s, x: (x, x))
R(3).scan(0, lambda s, x: s)
R(3).batch(0)
R(3).map(tf.range).batch(2)
R(5).map(tf.range).padded_batch(5, [2])
R(5).map(tf.range).padded_batch(5, [2, 2])
R(5).map(tf.range).padded_batch(5, padding_values=1.5)
R(5).map(tf.range).sparse_batch(5, [2])
R(3).unbatch()
R(3).window(0)
R(3).group_by_window(lambda x: x, lambda k, w: w)
R(3).group_by_window(lambda x: x, lambda k, w: w, 0)
R(3).shuffle(0)
R(3).shard(2, 2)
R(3).prefetch(-2)
R(3, output_type=tf.float32).unique()
R(3).apply(lambda d: 1)
[R(3).get_single_element()]
[len(R(3).repeat())]
[tf.experimental.Optional.empty(tf.TensorSpec([])).get_value()]
""".strip().splitlines()


def build(tf, text):
    def options(**values):
        made = tf.data.Options()
        for name, value in values.items():
            setattr(made, name, value)
        return made

    names = {"tf": tf, "D": tf.data.Dataset, "R": tf.data.Dataset.range, "Point": Point, "options": options}
    names["rows"], names["words"] = np.arange(18, dtype=np.float32).reshape(6, 3), ["a", "bc", "", "a", "def", "bc"]
    if "ragged" in text:
        names["ragged"] = tf.ragged.constant([[[1], []], [], [[2, 3]], [[4], [5, 6], [7]]])
    if "sparse" in text:
        names["sparse"] = tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1.0, 2.0, 3.0], [3, 4])
    return eval(text, names)


def plain(tf, element):
    """An element as Python values, with its dtypes and shapes."""

    def leaf(x):
        if isinstance(x, tf.data.Dataset):
            return elements(tf, x)
        parts = [] if x is None else tf.nest.flatten(x, expand_composites=True)
        return [(part.dtype.name, np.shape(part), np.asarray(part).tolist()) for part in parts]

    return tf.nest.map_structure(leaf, element)


def elements(tf, iterable):
    return [plain(tf, element) for element in iterable]
