"""Diagonals and bands. A diagonal's number `k` is positive above the main one; a pair of them names a band.

A band is packed as the rows of a matrix, highest diagonal first. `align` says on which side the short ones lie, for
those above the main diagonal and then for those below.
"""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def _padding(value: Any, x: Tensor) -> Any:
    return bool(value) if x.dtype is dtypes.bool and isinstance(value, int) else value


def diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with these diagonals, and `padding_value` elsewhere. Sizes that are left out are the least that fit."""
    diagonal = convert_to_tensor(diagonal)
    if diagonal.shape.rank == 1 and isinstance(k, list | tuple) and len(k) == 2 and k[0] != k[1]:
        raise ValueError(f"The band k={k} needs a row for each diagonal, but diagonal has shape {diagonal.shape}.")
    return raw.MatrixDiagV3(diagonal, k, num_rows, num_cols, _padding(padding_value, diagonal), align=align, name=name)


def diag_part(
    input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """A diagonal of each matrix, or a band of them with `padding_value` beside the short ones."""
    if type(k) is int and k == 0:
        return raw.MatrixDiagPart(input, name=name)
    input = convert_to_tensor(input)
    return raw.MatrixDiagPartV3(input, k, _padding(padding_value, input), align=align, name=name)


def set_diag(input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """The matrices with a diagonal, or a band, replaced."""
    return raw.MatrixSetDiagV3(input, diagonal, k, align=align, name=name)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Zeroes all but the main diagonal and so many below and above it. A negative number keeps that whole side."""
    return raw.MatrixBandPart(input, num_lower, num_upper, name=name)


def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, which is zero but for `result[*i, *i] = diagonal[*i]`."""
    return raw.Diag(diagonal, name=name)


def tensor_diag_part(input: Any, name: str | None = None) -> Tensor:
    """The inverse of `tensor_diag`."""
    return raw.DiagPart(input, name=name)


def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    return raw.Sum(raw.MatrixDiagPart(x), -1, name=name)
