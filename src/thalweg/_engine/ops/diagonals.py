"""Diagonals and bands of matrices, and the cross product."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import INDICES, NUMBERS, REALS
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.sizes import Shape, Size
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import zero_for
from thalweg._engine.ops.matrices import diagonal_numbers, matrix_shape
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value

# On which side short diagonals lie when they are packed: first those above the main one, then those below.
Align = Literal["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"]


def _taken(x: Value, kept: int, places: Value) -> Value:
    """Picks by flat position among all axes but the first `kept`. Positions are clamped."""
    batch = x.shape[:kept]
    flat = p.reshape(x, (math.prod(batch), math.prod(x.shape[kept:]), 1))
    return p.reshape(p.gather(flat, p.reshape(places, (places.size,))), (*batch, *places.shape))


class Band(NamedTuple):
    """The diagonals from `low` to `high`. Packed, they are the rows of a matrix, highest first, or one is a vector."""

    low: int = 0
    high: int = 0
    align: str = "LEFT_LEFT"

    @classmethod
    def of(cls, k: Value, align: str = "LEFT_LEFT") -> Band:
        numbers = p.to_array(k).reshape(-1).tolist()
        if k.ndim > 1 or len(numbers) not in (1, 2) or numbers[0] > numbers[-1]:
            raise BadOperand(f"k must be one diagonal or a rising pair of them, but is {numbers}")
        return cls(numbers[0], numbers[-1], align)

    @property
    def rank(self) -> int:
        return 1 if self.low == self.high else 2

    def within(self, x: Value) -> tuple[Shape, Size, Size]:
        """The batch shape, rows and columns of matrices, which must have all these diagonals."""
        batch, rows, columns = matrix_shape(x)
        if any(k and (k <= -rows or k >= columns) for k in (self.low, self.high)):
            raise BadOperand(f"the diagonals {self.low} to {self.high} don't all lie in a {rows} by {columns} matrix")
        return batch, rows, columns

    def packed_shape(self, rows: Size, columns: Size) -> Shape:
        longest = sizes.smaller(rows + min(self.high, 0), columns - max(self.low, 0))
        return (self.high - self.low + 1, longest)[-self.rank :]

    def _placement(self, k: Value, rows: Size, columns: Size) -> tuple[Value, Value]:
        """Where in its packed row each diagonal starts, and its length."""
        longest, m, n = (p.constant(size, "int64") for size in (self.packed_shape(rows, columns)[-1], rows, columns))
        length = p.minimum(m + p.minimum(k, 0), n - p.maximum(k, 0))
        above, below = (int(side == "RIGHT") for side in self.align.split("_"))
        return p.select(k > 0, (longest - length) * above, (longest - length) * below), length

    def pack(self, x: Value, padding: Value) -> Value:
        batch, rows, columns = self.within(x)
        shape = self.packed_shape(rows, columns)
        if self.rank == 1 and type(columns) is int:
            first = self.low if self.low > 0 else -self.low * columns
            return p.slice_axis(p.reshape(x, (*batch, rows * columns)), -1, first, shape[0], columns + 1)
        k = p.reshape(self.high - p.iota(self.high - self.low + 1, "int64"), (*shape[:-1], 1))
        start, length = self._placement(k, rows, columns)
        step = p.iota(shape[-1], "int64") - start
        places = (step - p.minimum(k, 0)) * p.constant(columns, "int64") + step + p.maximum(k, 0)
        return p.select((step >= 0) & (step < length), _taken(x, len(batch), places), padding)

    def unpack(self, packed: Value, rows: Size, columns: Size, others: Value) -> Value:
        """Matrices that hold the band, and `others` outside it."""
        shape = self.packed_shape(rows, columns)
        sizes.merge(packed.shape[-self.rank :], shape, "the shapes of the diagonals and of the band")
        k = diagonal_numbers(rows, columns)
        if self.rank == 1:  # each row, or each column, has at most one element of the diagonal
            axis, size = (-1, rows) if self.low >= 0 else (-2, columns)
            if not size == packed.shape[-1]:  # noqa: SIM201  (either may be unknown)
                packed = p.embed(
                    packed, zero_for(packed), [0] * packed.ndim, (*packed.shape[:-1], size), [1] * packed.ndim
                )
            return p.select(p.equal(k, self.low), p.expand_dims(packed, axis), others)
        k = p.cast(k, "int64")
        step = p.iota(columns, "int64") - p.maximum(k, 0) + self._placement(k, rows, columns)[0]
        places = (self.high - k) * p.constant(shape[1], "int64") + step
        return p.select((k >= self.low) & (k <= self.high), _taken(packed, packed.ndim - 2, places), others)


def _from_band(packed: Value, band: Band, rows: Size, columns: Size, padding: Value) -> Value:
    """A size of -1 stands for the least that fits, and two of them for the least square."""
    if packed.ndim < band.rank:
        raise BadOperand(f"diagonal must have rank {band.rank} or more, but has rank {packed.ndim}")
    fewest_rows, fewest_columns = packed.shape[-1] - min(band.high, 0), packed.shape[-1] + max(band.low, 0)
    if rows == -1 and columns == -1:
        rows = columns = packed.shape[-1] + max(-band.high, band.low, 0)
    rows, columns = fewest_rows if rows == -1 else rows, fewest_columns if columns == -1 else columns
    p.checked_shape((rows, columns))
    return band.unpack(packed, rows, columns, padding)


def _with_band(x: Value, packed: Value, band: Band) -> Value:
    batch, rows, columns = band.within(x)
    sizes.merge(packed.shape, (*batch, *band.packed_shape(rows, columns)), "the shapes of diagonal and of the band")
    return band.unpack(packed, rows, columns, x)


def _spread_work(diagonal: Any, *_: Any, **attrs: Any) -> int:
    return diagonal.size * diagonal.shape[-1] if diagonal.ndim else 0


@raw_op("MatrixDiag(diagonal: T) -> output: T", work=_spread_work, batching="leading axes")
def matrix_diag(diagonal: Value) -> Value:
    return _from_band(diagonal, Band(), -1, -1, zero_for(diagonal))


_FROM_BAND = "(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> output: T"
_SCALARS = {"num_rows": 0, "num_cols": 0, "padding_value": 0}


@raw_op("MatrixDiagV3" + _FROM_BAND, ranks=_SCALARS, work=_spread_work)
def matrix_diag_v3(
    diagonal: Value, k: Value, rows: Value, columns: Value, padding: Value, *, align: Align = "RIGHT_LEFT"
) -> Value:
    return _from_band(diagonal, Band.of(k, align), p.to_sizes(rows), p.to_sizes(columns), padding)


@raw_op("MatrixDiagV2" + _FROM_BAND, ranks=_SCALARS, work=_spread_work)
def matrix_diag_v2(*inputs: Value) -> Value:
    return matrix_diag_v3.meaning(*inputs, align="LEFT_LEFT")


@raw_op("MatrixDiagPart(input: T) -> diagonal: T", work=no_work, batching="leading axes")
def matrix_diag_part(input: Value) -> Value:
    return Band().pack(input, zero_for(input))


_TO_BAND = "(input: T, k: int32, padding_value: T) -> diagonal: T"


@raw_op("MatrixDiagPartV3" + _TO_BAND, ranks={"padding_value": 0}, work=no_work)
def matrix_diag_part_v3(input: Value, k: Value, padding: Value, *, align: Align = "RIGHT_LEFT") -> Value:
    return Band.of(k, align).pack(input, padding)


@raw_op("MatrixDiagPartV2" + _TO_BAND, ranks={"padding_value": 0}, work=no_work)
def matrix_diag_part_v2(input: Value, k: Value, padding: Value) -> Value:
    return Band.of(k).pack(input, padding)


@raw_op("MatrixSetDiag(input: T, diagonal: T) -> output: T", shape=like_input(0), batching="leading axes")
def matrix_set_diag(input: Value, diagonal: Value) -> Value:
    return _with_band(input, diagonal, Band())


@raw_op("MatrixSetDiagV2(input: T, diagonal: T, k: int32) -> output: T", shape=like_input(0))
def matrix_set_diag_v2(input: Value, diagonal: Value, k: Value) -> Value:
    return _with_band(input, diagonal, Band.of(k))


@raw_op("MatrixSetDiagV3(input: T, diagonal: T, k: int32) -> output: T", shape=like_input(0))
def matrix_set_diag_v3(input: Value, diagonal: Value, k: Value, *, align: Align = "RIGHT_LEFT") -> Value:
    return _with_band(input, diagonal, Band.of(k, align))


def _band_of(op: Applied, index: int) -> tuple[Any, str]:
    """The `k` and the `align` of any version of an op."""
    return op.inputs[index] if len(op.inputs) > index else 0, op.attrs.get("align", "LEFT_LEFT")


@matrix_diag.gradient
@matrix_diag_v2.gradient
@matrix_diag_v3.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    if op.inputs[0].shape[-1] == 0:  # an empty diagonal may lie just outside its matrix
        return raw.ZerosLike(op.inputs[0])
    k, align = _band_of(op, 1)
    return matrix_diag_part_v3(grad, k, 0, align=align)


@matrix_diag_part.gradient
@matrix_diag_part_v2.gradient
@matrix_diag_part_v3.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    k, align = _band_of(op, 1)
    return matrix_set_diag_v3(raw.ZerosLike(op.inputs[0]), grad, k, align=align)


@matrix_set_diag.gradient
@matrix_set_diag_v2.gradient
@matrix_set_diag_v3.gradient
def _(op: Applied, grad: Tensor) -> Any:
    k, align = _band_of(op, 2)
    return (
        lambda: matrix_set_diag_v3(grad, raw.ZerosLike(op.inputs[1]), k, align=align),
        lambda: matrix_diag_part_v3(grad, k, 0, align=align),
    )


@raw_op(
    "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> band: T",
    Tindex=INDICES,
    ranks={"num_lower": 0, "num_upper": 0},
    shape=like_input(0),
)
def matrix_band_part(input: Value, num_lower: Value, num_upper: Value) -> Value:
    _, rows, columns = matrix_shape(input)
    k = diagonal_numbers(rows, columns)
    lower, upper = _reach(num_lower, rows, "num_lower"), _reach(num_upper, columns, "num_upper")
    return p.select((k >= -lower) & (k <= upper), input, zero_for(input))


def _reach(count: Value, size: Size, what: str) -> Value:
    """How many diagonals to keep on one side. A negative count keeps them all."""
    message = what + " is {}, but there are only {} such diagonals"
    if p.is_constant(count):
        if (number := int(p.to_array(count))) > size:
            raise BadOperand(message.format(number, size))
        return p.constant(number if 0 <= number < 2**31 else 2**31 - 1, "int32")
    limit = p.constant(size, count.dtype)
    p.check(count <= limit, message, count, limit)
    return p.cast(p.select(count < 0, limit, count), "int32")


@matrix_band_part.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return matrix_band_part(grad, *op.inputs[1:])


@raw_op("Diag(diagonal: T) -> output: T", T=NUMBERS, work=lambda diagonal: diagonal.size**2)
def diag(diagonal: Value) -> Value:
    if diagonal.ndim == 0:
        raise BadOperand("diagonal can't be a scalar")
    return p.reshape(matrix_diag.meaning(p.reshape(diagonal, (diagonal.size,))), diagonal.shape * 2)


@raw_op("DiagPart(input: T) -> diagonal: T", T=NUMBERS, work=no_work)
def diag_part(input: Value) -> Value:
    half, odd = divmod(input.ndim, 2)
    if odd or not half:
        raise BadOperand(f"the rank must be even and positive, but is {input.ndim}")
    shape = sizes.merge(input.shape[:half], input.shape[half:], "the two halves of the shape")
    return p.reshape(matrix_diag_part.meaning(p.reshape(input, (math.prod(shape),) * 2)), shape)


diag.gradient(lambda op, grad: diag_part(grad))
diag_part.gradient(lambda op, grad: diag(grad))


@raw_op("Cross(a: T, b: T) -> product: T", T=REALS, shape=like_input(0), batching="leading axes")
def cross(a: Value, b: Value) -> Value:
    shape = sizes.merge(a.shape, b.shape)
    if not shape or shape[-1] != 3:
        raise BadOperand(f"the last axis must have size 3, but the shape is {list(shape)}")
    x, y = ([p.slice_axis(v, -1, i, 1) for i in range(3)] for v in (a, b))
    return p.concatenate([x[i - 2] * y[i - 1] - x[i - 1] * y[i - 2] for i in range(3)], -1)


@cross.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return lambda: cross(op.inputs[1], grad), lambda: cross(grad, op.inputs[0])
