# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import experimental as experimental
from ._constants import (
    AUTOTUNE as AUTOTUNE,
    INFINITE_CARDINALITY as INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
)
from ._dataset import Dataset as Dataset, DatasetSpec as DatasetSpec
from ._iterators import Iterator as Iterator, IteratorSpec as IteratorSpec, NumpyIterator as NumpyIterator
from ._options import Options as Options, ThreadingOptions as ThreadingOptions
from ._readers import (
    FixedLengthRecordDataset as FixedLengthRecordDataset,
    TextLineDataset as TextLineDataset,
    TFRecordDataset as TFRecordDataset,
)
