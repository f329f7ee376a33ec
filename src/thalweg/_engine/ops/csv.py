"""The op that parses lines of CSV."""

from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.signature import BadType
from thalweg._engine.ops.strings import string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines import csv


def _like_records(records: Any, defaults: list[Any], **attrs: Any) -> list[Any]:
    return [records.shape] * len(defaults)


@string_op("DecodeCSV(records: string, record_defaults: *OUT_TYPE) -> output: *OUT_TYPE", shape=_like_records)
def decode_csv(
    records: Value,
    record_defaults: list[Value],
    *,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: tuple[int, ...] = (),
) -> list[Value]:
    if not record_defaults:
        raise BadOperand("record_defaults must have a default for each column, but is empty")
    for column, default in enumerate(record_defaults):
        if default.dtype not in csv.KINDS:
            raise BadType(f"column {column} must be float32, float64, int32, int64 or string, not {default.dtype}")
        if default.ndim > 1 or default.size > 1:
            raise BadOperand(f"the default of column {column} must be one value or none, not {list(default.shape)}")

    def decode(lines: Array, *defaults: Array) -> list[Array]:
        if len(defaults) == 1 and not all(lines.flat):  # with more columns, the count of fields gives it away
            raise BadOperand(f"record {list(lines.flat).index(b'')} is blank")
        columns = csv.parse(lines.reshape(-1), defaults, field_delim, use_quote_delim, na_value.encode(), select_cols)
        return columns if lines.ndim == 1 else [column.reshape(lines.shape) for column in columns]

    return p.host_call(decode, [records, *record_defaults], [(x.dtype, records.shape) for x in record_defaults])
