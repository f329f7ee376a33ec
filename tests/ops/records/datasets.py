"""Each op of tf.data, through the method that makes it. `tests/data/pipelines.py` has the harder cases."""

from tests.ops.record import Call, Record


def record(name, function, **options):
    options = {"differentiable": False, "looped": True, "large": lambda a: None, "dtypes": ("int64",)} | options
    return Record(name, lambda a: [Call(a(6, low=0, high=4))], function=function, **options)


def slices(tf, x):
    return tf.data.Dataset.from_tensor_slices(tf.reshape(x, [6]))


def gathered(dataset):
    return dataset.batch(99).get_single_element()


def transforming(name, transform, **options):
    """`transform(tf, dataset)` gets six numbers, and gives a dataset whose elements have one shape."""
    return record(name, lambda tf, x: gathered(transform(tf, slices(tf, x))), **options)


def by_raw_op(tf, name, like, **inputs):
    """For the ops that no method makes where there is no Graph."""
    variant = getattr(tf.raw_ops, name)(**inputs, output_types=[tf.int64], output_shapes=[[]])
    return tf.data.DatasetSpec(like.element_spec)._from_components(variant)


def applying(name, **inputs):
    return lambda tf, d: by_raw_op(tf, name, d, input_dataset=d._variant_tensor, **inputs)


def first_batch(tf, dataset, padded):
    inputs = {"input_dataset": dataset._variant_tensor, "batch_size": 2, "output_shapes": [[None]]}
    if padded:
        padding = {"padded_shapes": [tf.zeros([0], tf.int64)], "padding_values": [tf.zeros([], tf.int64)]}
        variant = tf.raw_ops.PaddedBatchDataset(**inputs, **padding)
    else:
        variant = tf.raw_ops.BatchDataset(**inputs, output_types=[tf.int64])
    return tf.data.DatasetSpec(tf.TensorSpec([None], tf.int64))._from_components(variant)


def first_parallel_map(tf, dataset):
    square = tf.function(tf.square).get_concrete_function(dataset.element_spec)
    return applying("ParallelMapDataset", other_arguments=[], num_parallel_calls=2, f=square)(tf, dataset)


def ranges(tf):
    return lambda x: tf.data.Dataset.range(x + 1)


def with_options(tf, dataset):
    options = tf.data.Options()
    options.deterministic = True
    return dataset.with_options(options)


def is_reproducible(tf, x):
    return tf.equal(slices(tf, x).fingerprint(), slices(tf, x).fingerprint())


def next_by_raw_op(tf, x):
    handle = iter(slices(tf, x))._iterator_resource
    return tf.raw_ops.IteratorGetNextSync(iterator=handle, output_types=[tf.int64], output_shapes=[[]])


def by_string_handle(tf, x):
    iterator = tf.compat.v1.data.make_initializable_iterator(slices(tf, x))
    return tf.compat.v1.data.Iterator.from_string_handle(iterator.string_handle(), tf.int64).get_next()


def optional(tf, x):
    return tf.experimental.Optional.from_value((x, x * x)).get_value()


TRANSFORMS = {
    "TensorSliceDataset": lambda tf, d: d,
    "TensorDataset": lambda tf, d: d.from_tensors(gathered(d)),
    "RangeDataset": lambda tf, d: d.range(1, 9, gathered(d)[0] + 1),
    "RandomDataset": lambda tf, d: by_raw_op(tf, "RandomDataset", d, seed=1, seed2=2).take(3),
    "RandomDatasetV2": lambda tf, d: d.random(3, rerandomize_each_iteration=True).take(3),
    "DummySeedGenerator": lambda tf, d: d.shuffle(2, seed=1, reshuffle_each_iteration=False),
    "ShuffleDataset": applying("ShuffleDataset", buffer_size=4, seed=1, seed2=2),
    "OptimizeDataset": applying("OptimizeDataset", optimizations=["noop_elimination"]),
    "RewriteDataset": applying("RewriteDataset", rewrite_name="replicate_on_split"),
    "BatchDataset": lambda tf, d: first_batch(tf, d, padded=False),
    "PaddedBatchDataset": lambda tf, d: first_batch(tf, d, padded=True),
    "ParallelMapDataset": first_parallel_map,
    "ShuffleDatasetV3": lambda tf, d: d.shuffle(4, seed=1),
    "ZipDataset": lambda tf, d: d.zip(d, d.skip(1)),
    "ConcatenateDataset": lambda tf, d: d.concatenate(d),
    "DirectedInterleaveDataset": lambda tf, d: d.choose_from_datasets([d, d.skip(2)], d.range(2).repeat()),
    "MapDataset": lambda tf, d: d.map(tf.square),
    "ParallelMapDatasetV2": lambda tf, d: d.map(tf.square, 2),
    "FilterDataset": lambda tf, d: d.filter(lambda x: x > 0),
    "TakeWhileDataset": lambda tf, d: d.range(-2, 0).concatenate(d).take_while(lambda x: x < 3),
    "ScanDataset": lambda tf, d: d.scan(tf.zeros([], tf.int64), lambda total, x: (total + x, total)),
    "FlatMapDataset": lambda tf, d: d.flat_map(ranges(tf)),
    "InterleaveDataset": lambda tf, d: d.interleave(ranges(tf), 2),
    "ParallelInterleaveDatasetV4": lambda tf, d: d.interleave(ranges(tf), 3, 2, 2),
    "WindowDataset": lambda tf, d: d.window(3, 2).flat_map(lambda window: window),
    "GroupByWindowDataset": lambda tf, d: d.group_by_window(lambda x: x % 2, lambda key, window: window, 2),
    "BatchDatasetV2": lambda tf, d: d.batch(4, True),
    "ParallelBatchDataset": lambda tf, d: d.batch(2, num_parallel_calls=2),
    "PaddedBatchDatasetV2": lambda tf, d: d.map(tf.range).padded_batch(3, [5]),
    "DenseToSparseBatchDataset": lambda tf, d: d.map(tf.range).sparse_batch(3, [5]).map(tf.sparse.to_dense),
    "UnbatchDataset": lambda tf, d: d.batch(4).unbatch(),
    "RebatchDatasetV2": lambda tf, d: d.batch(4).rebatch(3),
    "TakeDataset": lambda tf, d: d.take(2),
    "SkipDataset": lambda tf, d: d.skip(2),
    "ShardDataset": lambda tf, d: d.shard(2, 1),
    "RepeatDataset": lambda tf, d: d.repeat(2),
    "UniqueDataset": lambda tf, d: d.unique(),
    "IgnoreErrorsDataset": lambda tf, d: d.concatenate(d.range(2)).map(lambda x: 12 // x).ignore_errors(),
    "PrefetchDataset": lambda tf, d: d.prefetch(2),
    "OptionsDataset": with_options,
    "CacheDataset": applying("CacheDataset", filename=""),
    "CacheDatasetV2": lambda tf, d: d.cache().repeat(2),
    "DummyMemoryCache": lambda tf, d: d.cache(),
    "DatasetToSingleElement": lambda tf, d: d.take(1),
}
_SIZED_BY_VALUES = ("Range", "Filter", "TakeWhile", "FlatMap", "Interleave", "ParallelInterleave", "Unique", "Ignore")


def padded(transform):
    """The first six results, for a pipeline whose length depends on values."""
    return lambda tf, d: transform(tf, d).concatenate(d).take(6)


RECORDS = [
    *(transforming(name, padded(x) if name.startswith(_SIZED_BY_VALUES) else x) for name, x in TRANSFORMS.items()),
    record("ReduceDataset", lambda tf, x: slices(tf, x).reduce(tf.ones([], tf.int64), lambda a, b: 2 * a + b)),
    record("DatasetCardinality", lambda tf, x: slices(tf, x).batch(4).cardinality()),
    # TensorFlow's tuning thread can crash the process if so short a dataset is read.
    record("ModelDataset", lambda tf, x: applying("ModelDataset")(tf, slices(tf, x)).cardinality()),
    record("DatasetFingerprint", is_reproducible),
    record(
        "GetOptions",
        lambda tf, x: (
            tf.strings.length(tf.raw_ops.GetOptions(input_dataset=with_options(tf, slices(tf, x))._variant_tensor)) > 0
        ),
    ),
    *(record(x, lambda tf, x: next(iter(slices(tf, x)))) for x in ("AnonymousIteratorV3", "MakeIterator")),
    record("IteratorGetNext", lambda tf, x: iter(slices(tf, x).batch(2)).get_next()),
    record("IteratorGetNextSync", next_by_raw_op),
    record("IteratorGetNextAsOptional", lambda tf, x: iter(slices(tf, x)).get_next_as_optional().get_value()),
    *(
        record(name, by_string_handle, session=True)
        for name in ("IteratorV2", "IteratorToStringHandle", "IteratorFromStringHandleV2")
    ),
    record(
        "OneShotIterator",
        lambda tf, x: x + tf.compat.v1.data.make_one_shot_iterator(tf.data.Dataset.range(3, 9)).get_next(),
        session=True,
    ),
    record("OptionalFromValue", optional, dtypes=("float32", "float64"), differentiable=True),
    record("OptionalGetValue", optional),
    record("OptionalHasValue", lambda tf, x: tf.experimental.Optional.from_value(x).has_value()),
    record("OptionalNone", lambda tf, x: tf.experimental.Optional.empty(tf.TensorSpec([])).has_value()),
]
