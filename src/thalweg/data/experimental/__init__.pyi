# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from ._csv import CsvDataset as CsvDataset, make_csv_dataset as make_csv_dataset
from ._older import (
    Counter as Counter,
    RandomDataset as RandomDataset,
    bucket_by_sequence_length as bucket_by_sequence_length,
    cardinality as cardinality,
    choose_from_datasets as choose_from_datasets,
    dense_to_ragged_batch as dense_to_ragged_batch,
    dense_to_sparse_batch as dense_to_sparse_batch,
    enumerate_dataset as enumerate_dataset,
    get_next_as_optional as get_next_as_optional,
    get_single_element as get_single_element,
    group_by_window as group_by_window,
    ignore_errors as ignore_errors,
    load as load,
    map_and_batch as map_and_batch,
    parallel_interleave as parallel_interleave,
    rejection_resample as rejection_resample,
    sample_from_datasets as sample_from_datasets,
    save as save,
    scan as scan,
    shuffle_and_repeat as shuffle_and_repeat,
    snapshot as snapshot,
    take_while as take_while,
    unbatch as unbatch,
    unique as unique,
)
from ._records import (
    SqlDataset as SqlDataset,
    TFRecordWriter as TFRecordWriter,
    make_batched_features_dataset as make_batched_features_dataset,
    parse_example_dataset as parse_example_dataset,
)
from ._shared import (
    AUTOTUNE as AUTOTUNE,
    INFINITE_CARDINALITY as INFINITE_CARDINALITY,
    SHARD_HINT as SHARD_HINT,
    UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
    AutoShardPolicy as AutoShardPolicy,
    AutotuneAlgorithm as AutotuneAlgorithm,
    AutotuneOptions as AutotuneOptions,
    DistributeOptions as DistributeOptions,
    ExternalStatePolicy as ExternalStatePolicy,
    OptimizationOptions as OptimizationOptions,
    Optional as Optional,
    ServiceOptions as ServiceOptions,
    ThreadingOptions as ThreadingOptions,
)
from ._tables import (
    DatasetInitializer as DatasetInitializer,
    index_table_from_dataset as index_table_from_dataset,
    table_from_dataset as table_from_dataset,
)
from ._transformations import (
    Reducer as Reducer,
    assert_cardinality as assert_cardinality,
    copy_to_device as copy_to_device,
    group_by_reducer as group_by_reducer,
    pad_to_cardinality as pad_to_cardinality,
    prefetch_to_device as prefetch_to_device,
)
from ._values import (
    at as at,
    enable_debug_mode as enable_debug_mode,
    from_list as from_list,
    from_variant as from_variant,
    get_structure as get_structure,
    to_variant as to_variant,
)
