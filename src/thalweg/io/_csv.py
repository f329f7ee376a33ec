"""Parsing lines of CSV."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One tensor for each column of the records, or for each of `select_cols`.

    Each default gives its column's dtype, and the value of a field that is empty or spells `na_value`. An empty default
    makes the column required.
    """
    if select_cols is not None:
        select_cols = tuple(select_cols)
        if len(select_cols) != len(record_defaults) or any(a >= b for a, b in pairwise((-1, *select_cols))):
            raise ValueError(f"select_cols must be rising numbers from 0 on, one for each default, not {select_cols}.")
    options: Any = {"field_delim": field_delim, "use_quote_delim": use_quote_delim, "na_value": na_value}
    return raw.DecodeCSV(records, record_defaults, **options, select_cols=select_cols, name=name)
