"""Pipelines over files, and those of tf.data.experimental, as text for Thalweg or TensorFlow to build."""

import contextlib
import gzip
import sqlite3
import zlib

import numpy as np

import thalweg


def write_records(path, records, compression=None):
    with thalweg.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def _example(index):
    feature = {"n": {"int64_list": {"value": [index]}}, "v": {"float_list": {"value": [0.5] * (index % 3)}}}
    return thalweg.train.Example(features={"feature": feature}).SerializeToString()


def make_files(folder):
    """Fills the folder that the pipelines read."""
    for index, count in enumerate([1, 4, 0, 2, 3, 2]):
        records = [b"%d%d" % (index, number) for number in range(count)]
        (folder / f"{index}.txt").write_bytes(b"".join(record + b"\n" for record in records))
        write_records(folder / f"{index}.rec", records)
    table = b'id,big,x,name,none,huge\n1,3000000000,1.5,"a,""b""\nc",,1e40\n2,1,NA,d,,1\n3,4, 5 ,\xc3\xa9,,2\n'
    contents = {
        "a.csv": table,
        "b.csv": table.replace(b"\n2,", b"\n7,"),
        "csv.gz": gzip.compress(table),
        "one.csv1": b"1\n\n2\n",
        "bad.csv1": b'1,a\n2\n3,b,c\nx,d\n,e\n4,"f"\r5,g',
        "quotes.tsv": b'1\t"a\n2\tb"',
        "fixed": b"hhaabbccf",
        "fixed.z": zlib.compress(b"hhaabbccf"),
        "cut": (folder / "1.rec").read_bytes()[:-3],
    }
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    write_records(folder / "gz", [b"a", b"", b"c"], "GZIP")
    write_records(folder / "0.examples", map(_example, range(5)))
    write_records(folder / "1.examples", map(_example, range(5, 8)))
    with contextlib.closing(sqlite3.connect(folder / "db")) as database, database:
        database.execute("create table t (a, b)")
        rows = [(1, "x"), (None, None), (2.7, 3), ("12ab", 1.5), (300, b"\0z"), (2**40, "é")]
        database.executemany("insert into t values (?, ?)", rows)


def build(tf, text):
    """The dataset, for a process that is in that folder."""
    scope = {"tf": tf, "np": np, "D": tf.data.Dataset, "X": tf.data.experimental}
    scope |= {"Lines": tf.data.TextLineDataset, "Records": tf.data.TFRecordDataset}
    scope |= {"Fixed": tf.data.FixedLengthRecordDataset}
    scope |= {"texts": [f"{i}.txt" for i in range(6)], "recs": [f"{i}.rec" for i in range(6)]}
    scope["features"] = {"n": tf.io.FixedLenFeature([], tf.int64), "v": tf.io.VarLenFeature(tf.float32)}
    return eval(text, scope)


CASES = [
    "Lines(texts)",
    "Lines([texts[:3], texts[3:]], buffer_size=2)",
    "Lines([])",
    "Lines('csv.gz', 'GZIP')",
    "Lines(texts, num_parallel_reads=2)",
    "Records(recs, num_parallel_reads=3)",
    "Records(D.from_tensor_slices(recs).skip(1), num_parallel_reads=9)",
    "Records(D.list_files('*.rec', seed=3)).repeat(2)",
    "Records('gz', tf.constant('GZIP'))",
    "Records(['cut', '3.rec']).ignore_errors()",
    "D.from_tensor_slices(recs).interleave(Records, 2, 2)",
    "Fixed(['fixed', 'fixed'], 2, 2, 1, num_parallel_reads=2)",
    "Fixed('fixed.z', 3, 2, 1, compression_type='ZLIB')",
    "X.CsvDataset('a.csv', [tf.int32, tf.int64, [9.0], '', ['-'], tf.float64], header=True, na_value='NA')",
    "X.CsvDataset(['a.csv', 'b.csv'], [0, ''], header=True, select_cols=[0, 3])",
    "X.CsvDataset('csv.gz', [0, ''], 'GZIP', header=True, exclude_cols=[1, 2, 4, 5])",
    "X.CsvDataset('one.csv1', [[7]])",
    "X.CsvDataset('bad.csv1', [tf.int32, tf.string]).ignore_errors()",
    "X.CsvDataset('quotes.tsv', [0, ''], field_delim='\\t', use_quote_delim=False)",
    "X.make_csv_dataset('*.csv', 4, num_epochs=1, shuffle=False, na_value='NA')",
    "X.make_csv_dataset(['*.csv'], 2, label_name='id', shuffle_seed=1, num_parallel_reads=2).take(7)",
    "X.make_csv_dataset('csv.gz', 2, select_columns=['x', 0], num_epochs=2, shuffle_seed=2, compression_type='GZIP')",
    "X.make_csv_dataset('bad.csv1', 9, 'ab', [tf.int64, ''], header=False, ignore_errors=True, shuffle=False).take(1)",
    "X.make_batched_features_dataset('*.examples', 3, features, num_epochs=1, shuffle=False)",
    "X.make_batched_features_dataset('*.examples', 3, features, Records, 'n', [''], shuffle_seed=1).take(5)",
    "Records('0.examples').batch(2).apply(X.parse_example_dataset(features, 2))",
    *[f"X.SqlDataset('sqlite', 'db', 'select * from t', (tf.{x}, tf.string))" for x in ("uint8", "bool", "float64")],
    "X.SqlDataset('sqlite', 'db', 'select a from t where 0', tf.int64)",
    "X.from_list([{'a': 1, 'b': ([1.0], 'x')}, {'a': 2, 'b': ([1.0, 2.0], 'y')}])",
    "Lines(texts).apply(X.assert_cardinality(12))",
    "D.from_tensor_slices({'a': [[1, 2]], 'b': ['x']}).apply(X.pad_to_cardinality(3, 'real'))",
    "D.range(9).apply(X.group_by_reducer(lambda x: -x % 3, X.Reducer(lambda k: k * 9, tf.add, lambda s: (s, 1))))",
    "D.range(5).apply(X.group_by_reducer(lambda x: x % 2,"
    " X.Reducer(lambda k: k[None], lambda s, x: tf.concat([s, [x]], 0), tf.identity)))",
    "D.range(7).apply(X.map_and_batch(tf.square, 3, 2))",
    "D.range(5).apply(X.shuffle_and_repeat(3, 3, 1))",
    "D.from_tensor_slices(texts).apply(X.parallel_interleave(Lines, 3, 2))",
    "D.range(4).map(tf.range).apply(X.dense_to_ragged_batch(3))",
    "D.range(4).map(tf.range).apply(X.dense_to_sparse_batch(3, [4]))",
    "X.Counter(2, 3).apply(X.take_while(lambda x: x < 9)).apply(X.enumerate_dataset(1))",
    "X.RandomDataset(4).take(3).apply(X.scan(np.int64(0), lambda s, x: (s + x, s))).apply(X.unique())",
    "D.range(5).apply(X.group_by_window(lambda x: x % 2, lambda k, w: w.batch(2), 2)).apply(X.unbatch())",
    "X.choose_from_datasets([D.range(1), D.range(3)], D.range(2).repeat(3))",
    "X.from_variant(X.to_variant(D.range(3)), X.get_structure(D.range(1))).apply(X.prefetch_to_device('/cpu:0'))",
    "D.from_tensors(X.at(D.zip(D.range(9).shuffle(9, 1), D.range(4).repeat(3).skip(1)).batch(2).map(tf.add), 3))",
    "D.from_tensors(X.at(D.range(2).concatenate(D.range(9).shard(2, 1)).take(5).prefetch(1), 4))",
    "D.from_tensors(X.index_table_from_dataset(Lines(texts), 3, 4)[tf.constant(['10', '13', 'z'])])",
    "D.from_tensors(X.table_from_dataset(D.range(3).map(lambda x: (x, 'v')), default_value='')"
    "[tf.constant(np.int64([2, 3]))])",
]

BAD = [
    "Lines('missing')",
    "Lines([1])",
    "Lines(D.range(2))",
    "Lines(D.from_tensors(texts))",
    "Lines(texts, 'unknown')",
    "Lines(texts, num_parallel_reads=0)",
    "Records('cut')",
    "Records('gz')",
    "Fixed('fixed', 0)",
    "X.CsvDataset('bad.csv1', [0, ''])",
    "X.CsvDataset('2.txt', [0], header=True)",
    "X.CsvDataset('a.csv', [0, 0], select_cols=[1, 0])",
    "X.CsvDataset('a.csv', [0], select_cols=[0], exclude_cols=[1])",
    "X.CsvDataset('a.csv', [0], field_delim='ab')",
    "X.CsvDataset('a.csv', [[0, 1]])",
    "X.make_csv_dataset('missing*', 1)",
    "X.make_csv_dataset('2.txt', 1)",
    "X.make_csv_dataset('a.csv', 1, header=False)",
    "X.make_csv_dataset('a.csv', 1, label_name='ID')",
    "X.make_csv_dataset('a.csv', 1, select_columns=[0, 'id'])",
    "X.make_csv_dataset(['a.csv', 'bad.csv1'], 1)",
    "X.make_batched_features_dataset('*.examples', 3, features, label_key='z')",
    "Records('0.examples').apply(X.parse_example_dataset(features))",
    "X.SqlDataset('other', 'db', 'select a from t', tf.int64)",
    "X.SqlDataset('sqlite', 'db', 'select * from t', tf.int64)",
    "X.SqlDataset('sqlite', 'db', 'select * from u', tf.int64)",
    "X.from_list([])",
    *[f"D.range(3).apply(X.assert_cardinality({count}))" for count in (-1, 2, 4)],
    "D.range(3).apply(X.pad_to_cardinality(4))",
    "D.from_tensor_slices({'a': [1, 2]}).apply(X.pad_to_cardinality(1))",
    "X.at(D.range(3), 3)",
    "X.at(D.range(3).repeat(), 3)",
    "X.at(Lines(texts), 0)",
    "X.table_from_dataset(D.range(3))",
    "X.index_table_from_dataset(Lines(texts), vocab_size=99)",
    "X.TFRecordWriter('out').write(D.range(2))",
    "D.load('missing')",
]

# To be saved and loaded.
STORED = [
    "D.range(0)",
    "D.range(5).map(lambda x: {'a': tf.range(x), 'b': (tf.strings.as_string(x), x > 1, tf.cast(x, tf.half))})",
    "D.from_tensor_slices((np.ones((3, 0)), np.ones((3, 2), np.complex64), [['a', '']] * 3))",
    "D.from_tensor_slices((tf.ragged.constant([[[1], []], [[2, 3]]]), tf.sparse.from_dense([['', 'a'], ['b', '']])))",
    "D.from_tensors((tf.ragged.constant([['a'], []]), tf.sparse.from_dense([0, 1.0]))).repeat(3).batch(2)",
    "D.range(3).map(lambda x: tf.range(50_000) + tf.cast(x, tf.int32))",
]
