import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg as tf

v1 = tf.compat.v1
Pairs, Static = tf.lookup.KeyValueTensorInitializer, tf.lookup.StaticHashTable
Mutable, Dense = tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable


@pytest.mark.parametrize("spell", [lambda x: x * 2**32, lambda x: x.astype("S").astype(object)], ids=["int", "string"])
def test_a_mutable_table_acts_like_a_dict(spell):
    random, expected = np.random.default_rng(0), {}
    universe = spell(np.arange(-3000, 3000))
    table = Mutable(universe.dtype, tf.int64, -1)
    for turn in range(24):
        keys = random.choice(universe, random.integers(6000))
        if turn % 4:
            table.remove(keys)
            expected = {key: expected[key] for key in expected.keys() - set(keys.tolist())}
        else:
            table.insert(keys, np.arange(len(keys)))
            expected.update(zip(keys.tolist(), range(len(keys))))
        assert table.size() == len(expected)
        assert table[universe].numpy().tolist() == [expected.get(key, -1) for key in universe.tolist()]
    assert dict(zip(*(x.numpy().tolist() for x in table.export()))) == expected


def test_threads_share_a_table():
    table = Mutable(tf.int64, tf.int64, -1)

    @tf.function
    def put_and_get(keys):
        table.insert(keys, 2 * keys)
        return table.lookup(keys)

    batches = np.arange(40_000).reshape(40, -1)
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(put_and_get, batches)), 2 * batches)
    assert table.size() == batches.size


def test_a_table_made_in_a_function_lasts_between_calls():
    @tf.function
    def count(word):
        counts = Mutable(tf.string, tf.int32, 0)
        counts.insert(word, counts[word] + Static(Pairs(["a", "b"], [1, 10]), 0)[word])
        return counts[word]

    assert [int(count(tf.constant(word))) for word in "abab"] == [1, 10, 2, 20]


def test_a_static_table_is_not_silently_filled_again():
    look_up = tf.function(lambda keys: Static(Pairs(keys, [1, 2]), 0)[tf.constant("b")])
    assert look_up(tf.constant(["a", "b"])) == look_up(tf.constant(["a", "b"])) == 2
    with pytest.raises(tf.errors.FailedPreconditionError, match="other entries"):
        look_up(tf.constant(["b", "a"]))


def test_lookups_in_loops_and_branches():
    successor = Static(Pairs([1, 2, 3], [2, 3, 0]), -1)

    @tf.function(jit_compile=True)
    def steps(node):
        count = 0
        while node > 0:
            node, count = successor[node], count + 1
        return count if node == 0 else tf.cast(successor.size(), tf.int32) * 100

    assert [int(steps(tf.constant(start))) for start in (1, 3, 9)] == [3, 1, 300]


def test_ragged_and_sparse_keys():
    table, keys = tf.lookup.StaticVocabularyTable(Pairs(["a"], np.array([0])), 1), tf.ragged.constant([["a", "z"], []])
    assert table[keys].to_list() == [[0, 1], []]
    assert table[tf.SparseTensor([[1], [3]], ["z", "a"], [5])].values.numpy().tolist() == [1, 0]


def test_each_session_has_its_own_tables():
    with tf.Graph().as_default():
        static = Static(Pairs(["a"], [4]), -1)
        first, second = (
            tf.raw_ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, shared_name="both") for _ in "12"
        )
        insert = tf.raw_ops.LookupTableInsertV2(table_handle=first, keys=[1], values=[2])
        fetches = static[tf.constant("a")], tf.raw_ops.LookupTableSizeV2(table_handle=second)
        for _ in range(2):
            with v1.Session() as session:
                with pytest.raises(tf.errors.FailedPreconditionError, match="tables_initializer"):
                    session.run(fetches)
                session.run(v1.tables_initializer())
                assert session.run(fetches) == (4, 0)
                session.run([insert, static.initializer])
                assert session.run(fetches) == (4, 1)


def test_a_graph_knows_the_shapes_of_lookups_in_its_loops():
    with tf.Graph().as_default(), v1.Session() as session:
        table = Mutable(tf.int32, tf.int32, [1, 2])

        def body(total):
            found = tf.cond(total[0] > 0, lambda: table[total], lambda: table[-total])
            assert found.shape == (2, 2)
            return [total + found[0]]

        assert session.run(tf.while_loop(lambda total: total[0] < 3, body, [tf.zeros(2, tf.int32)]))[0].tolist() == [
            3,
            6,
        ]


def test_eager_tables_are_shared_only_by_name():
    def make(name):
        return tf.raw_ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, shared_name=name)

    for name, size in (("", 0), ("eagerly shared", 1)):
        tf.raw_ops.LookupTableInsertV2(table_handle=make(name), keys=[1], values=[2])
        assert tf.raw_ops.LookupTableSizeV2(table_handle=make(name)) == size


def test_a_table_is_freed_with_its_last_handle():
    table = Static(Pairs([1], [2]), 0)
    assert table[1] == 2
    held = weakref.ref(table.resource_handle._array.item())
    del table
    gc.collect()
    assert held() is None


def test_dense_buckets_can_be_imported():
    source, copy = (Dense(tf.string, tf.float32, [0, 0], "", "$", 4) for _ in "12")
    source.insert(list("abcde"), np.arange(10).reshape(5, 2))
    source.erase(["b"])
    keys, values = source.export()
    tf.raw_ops.LookupTableImportV2(table_handle=copy.resource_handle, keys=keys, values=values)
    assert copy.size() == 4 and copy[["e", "b"]].numpy().tolist() == [[8, 9], [0, 0]]


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: Static(Pairs(["a", "a"], [1, 2]), 0), tf.errors.FailedPreconditionError),
        (lambda: Static(Pairs(["a"], [1]), [0]), ValueError),
        (lambda: Static(Pairs([1.5], [1]), 0), tf.errors.InvalidArgumentError),
        (lambda: Static(Pairs(["a"], [1]), 0)[tf.constant(1)], TypeError),
        (lambda: Dense(tf.int64, tf.int64, 0, 1, 1), tf.errors.InvalidArgumentError),
        (lambda: Dense(tf.int64, tf.int64, 0, 1, 2, 6), tf.errors.InvalidArgumentError),
        (lambda: Dense(tf.int64, tf.int64, 0, 1, 2)[[2]], tf.errors.InvalidArgumentError),
        (lambda: Dense(tf.int64, tf.int64, 0, [1, 1], [2, 2])[[3, 4, 5]], tf.errors.InvalidArgumentError),
        (lambda: tf.lookup.StaticVocabularyTable(None, 0), ValueError),
        (lambda: tf.lookup.StaticVocabularyTable(Pairs(["a"], [1]), 1), TypeError),
        (lambda: tf.raw_ops.LookupTableSizeV2(table_handle=tf.Variable(1).handle), tf.errors.InvalidArgumentError),
    ],
)
def test_mistakes(mistake, error):
    with pytest.raises(error):
        mistake()
