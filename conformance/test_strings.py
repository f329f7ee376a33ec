"""What records can't express about strings and tables."""

import numpy as np
import pytest
import tensorflow

import thalweg


def test_the_script_of_every_assigned_character():
    codes = np.concatenate([np.arange(0x20000), np.arange(0x20000, 0x110000, 4099)]).astype(np.int32)
    ours, theirs = (tf.strings.unicode_script(codes).numpy() for tf in (thalweg, tensorflow))
    differ = ours != theirs
    # RE2 and ICU may follow different versions of Unicode, so the newest characters can be unassigned in one.
    assert ((ours[differ] == 103) | (theirs[differ] == 103)).all() and differ.mean() < 0.05


@pytest.mark.parametrize(
    ("dtype", "keys", "markers"),
    [
        ("int64", np.arange(1, 50) * -16, (0, 1)),
        ("string", np.arange(49).astype("S").astype(object), ("", "$")),
        ("int64", np.arange(98).reshape(49, 2), ([0, 0], [1, 1])),
    ],
)
def test_dense_buckets_pass_both_ways(dtype, keys, markers):
    for writer, reader in ((thalweg, tensorflow), (tensorflow, thalweg)):
        source, copy = (
            tf.lookup.experimental.DenseHashTable(dtype, "int64", -1, *markers, 8) for tf in (writer, reader)
        )
        source.insert(keys, np.arange(49))
        source.remove(writer.constant(keys[:1]))
        buckets, values = (x.numpy() for x in source.export())
        reader.raw_ops.LookupTableImportV2(table_handle=copy.resource_handle, keys=buckets, values=values)
        assert copy.lookup(keys).numpy().tolist() == [-1, *range(1, 49)]


def test_tables_with_string_handles():
    def run(tf):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            ops, types = tf.raw_ops, {"key_dtype": tf.string, "value_dtype": tf.int64}
            named, same = (
                ops.HashTable(use_node_name_sharing=True, name="t", **types),
                ops.HashTable(shared_name="t", **types),
            )
            session.run(ops.InitializeTable(table_handle=named, keys=["a"], values=np.array([7])))
            return session.run(ops.LookupTableFind(table_handle=same, keys=["b", "a"], default_value=np.int64(0)))

    assert run(thalweg).tolist() == run(tensorflow).tolist() == [0, 7]
