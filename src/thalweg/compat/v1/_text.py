"""TensorFlow 1's top-level functions for strings and tables."""

from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg.compat.v1 import strings
from thalweg.compat.v1._arguments import either
from thalweg.compat.v1._graphs import GraphKeys, get_collection
from thalweg.compat.v1.strings import _wants_sparse

reduce_join, regex_replace, substr = strings.reduce_join, tf.strings.regex_replace, strings.substr
string_join, string_strip, string_to_number = tf.strings.join, tf.strings.strip, strings.to_number
string_to_hash_bucket = strings.to_hash_bucket
string_to_hash_bucket_fast = tf.strings.to_hash_bucket_fast
string_to_hash_bucket_strong = tf.strings.to_hash_bucket_strong
encode_base64, decode_base64, decode_compressed = tf.io.encode_base64, tf.io.decode_base64, tf.io.decode_compressed


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Any:
    """Reads each string as a vector of numbers."""
    return tf.io.decode_raw(either(input_bytes=input_bytes, bytes=bytes), out_type, little_endian, name=name)


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Splits a vector of strings at each of the bytes in `sep`, or into single bytes if that is empty."""
    separators = either(" ", sep=sep, delimiter=delimiter)
    indices, values, shape = raw.StringSplit(source, separators, skip_empty=skip_empty, name=name)
    if _wants_sparse(result_type):
        return tf.SparseTensor(indices, values, shape)
    return tf.RaggedTensor.from_value_rowids(values, indices[:, 0], shape[0], validate=False)


def tables_initializer(name: str = "init_all_tables") -> Operation | None:
    """The op that fills all the static tables of the current graph."""
    return tf.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


initialize_all_tables = tables_initializer
