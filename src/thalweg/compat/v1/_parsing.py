"""TensorFlow 1's parsing functions, in which `name` comes earlier."""

from typing import Any

from thalweg import io
from thalweg.io import (  # noqa: F401
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
    decode_json_example,
    parse_single_sequence_example,
)


def parse_example(serialized: Any, features: Any, name: str | None = None, example_names: Any = None) -> Any:
    """See `tf.io.parse_example`."""
    return io.parse_example(serialized, features, example_names, name)


def parse_single_example(serialized: Any, features: Any, name: str | None = None, example_names: Any = None) -> Any:
    """See `tf.io.parse_single_example`."""
    return io.parse_single_example(serialized, features, example_names, name)


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Any = None,
) -> Any:
    """See `tf.io.decode_csv`."""
    return io.decode_csv(records, record_defaults, field_delim, use_quote_delim, na_value, select_cols, name)
