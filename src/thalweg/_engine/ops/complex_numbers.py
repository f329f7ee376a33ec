"""Putting complex numbers together and taking them apart.

The gradient at `a + bi` is `dL/da + i dL/db`, so an analytic op multiplies it by the conjugate of its derivative.
"""

from collections.abc import Callable
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import COMPLEX, INDICES, DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import shapes
from thalweg._engine.ops.broadcasting import summed_down
from thalweg._engine.ops.rules import ranked_by
from thalweg._engine.primitives import Value

COMPLEX_OF = {dtype.real_dtype: dtype for dtype in COMPLEX}


def conjugated(x: Tensor) -> Tensor:
    """The conjugate of a complex tensor. Any other is returned as it is, with no op."""
    return conj(x) if x._dtype.kind == "c" else x


def real_part(x: Tensor) -> Tensor:
    """The real part of a complex tensor. Any other is returned as it is."""
    return real(x, Tout=x._dtype.real_dtype) if x._dtype.kind == "c" else x


def magnitude(x: Tensor, name: str | None = None) -> Tensor:
    """`abs(x)`, which is real."""
    return complex_abs(x, Tout=x._dtype.real_dtype, name=name) if x._dtype.kind == "c" else raw.Abs(x, name=name)


def _checked(result: Value, Tout: DType) -> Value:
    if result.dtype != Tout.numpy:
        raise BadOperand(f"Tout must be {result.dtype.name} for this operand, but is {Tout.name}")
    return result


@raw_op("Complex(real: T, imag: T) -> out: Tout", T=COMPLEX_OF, Tout=COMPLEX, batching="broadcasting")
def complex_(real: Value, imag: Value, *, Tout: DType = dtypes.complex64) -> Value:
    return _checked(p.make_complex(real, imag), Tout)


@complex_.gradient
def _(op: Applied, grad: Tensor) -> Any:
    return summed_down(op, lambda: real_part(grad), lambda: imag(grad, Tout=grad.dtype.real_dtype))


def _measure(text: str, meaning: Callable[[Value], Value], gradient: Callable[[Tensor, Tensor], Tensor]) -> RawOp:
    """Defines a real function of complex numbers. `gradient(grad, x)` gets `grad` in the dtype of `x`."""

    @raw_op(text, T=COMPLEX, Tout=COMPLEX_OF, batching="leading axes")
    def op(x: Value, *, Tout: DType = dtypes.float32) -> Value:
        return _checked(meaning(x), Tout)

    op.gradient(lambda applied, grad: gradient(raw.Cast(grad, DstT=applied.attrs["T"]), applied.inputs[0]))
    return op


def _direction(x: Tensor) -> Tensor:
    """Like Sign, but with a gradient of its own."""
    return raw.DivNoNan(x, raw.Cast(magnitude(x), DstT=x.dtype))


def _turned(x: Tensor) -> Tensor:
    """`x * 1j`, without the NaN that a product makes of infinity."""
    return complex_(-imag(x, Tout=x.dtype.real_dtype), real_part(x), Tout=x.dtype)


real = _measure("Real(input: T) -> output: Tout", p.real, lambda grad, x: grad)
imag = _measure("Imag(input: T) -> output: Tout", p.imag, lambda grad, x: _turned(grad))
complex_abs = _measure("ComplexAbs(x: T) -> y: Tout", p.absolute, lambda grad, x: grad * _direction(x))
angle = _measure(
    "Angle(input: T) -> output: Tout",
    lambda x: p.atan2(p.imag(x), p.real(x)),
    lambda grad, x: raw.DivNoNan(_turned(grad), conjugated(x)),
)


@raw_op("Conj(input: T) -> output: T", T=COMPLEX, batching="leading axes")
def conj(input: Value) -> Value:
    return p.conj(input)


conj.gradient(lambda op, grad: conj(grad))


@raw_op("ConjugateTranspose(x: T, perm: Tperm) -> y: T", Tperm=INDICES, ranks={"perm": 1}, shape=ranked_by(1))
def conjugate_transpose(x: Value, perm: Value) -> Value:
    return p.conj(shapes.transpose.meaning(x, perm))


@conjugate_transpose.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return shapes.transpose_gradient(op, conjugated(grad))
