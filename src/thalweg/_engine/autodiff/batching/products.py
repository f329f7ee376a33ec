"""Rules for matrix products. Each becomes an Einsum with one more label, which finds the largest matrices."""

import string
from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, NoRule, Value, rule
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.complex_numbers import conjugated
from thalweg._engine.ops.einsum import parse


def _einsum(equation: str, *inputs: Value) -> Tensor:
    terms, output = parse(equation, len(inputs))
    label = next((letter for letter in string.ascii_letters if letter not in equation), None)
    if label is None:
        raise NoRule("its equation leaves no letter for the batch")
    batched = ",".join(label * x.batched + term for x, term in zip(inputs, terms))
    return raw.Einsum([x.tensor for x in inputs], equation=f"{batched}->{label}{output}")


rule("Einsum")(lambda call, inputs: _einsum(call.op.attrs["equation"], *inputs))


def _product(a: Value, b: Value, flip_a: bool, flip_b: bool) -> Tensor:
    left, right = ("..." * (x.shape.rank != 2) for x in (a, b))
    equation = f"{left}{'ji' if flip_a else 'ij'},{right}{'kj' if flip_b else 'jk'}->{left or right}ik"
    return _einsum(equation, a, b)


@rule("MatMul")
def _matmul(call: Call, a: Value, b: Value) -> Tensor:
    return _product(a, b, call.op.attrs["transpose_a"], call.op.attrs["transpose_b"])


@rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(call: Call, a: Value, b: Value) -> Tensor:
    dtype = call.op.output.dtype
    a, b = (x if x.tensor.dtype is dtype else Value(raw.Cast(x.tensor, DstT=dtype), x.batched) for x in (a, b))
    adjoints = call.op.attrs["adj_x"], call.op.attrs["adj_y"]
    a, b = (Value(conjugated(x.tensor), x.batched) if adjoint else x for x, adjoint in zip((a, b), adjoints))
    return _product(a, b, *adjoints)


@rule("L2Loss")
def _l2_loss(call: Call, x: Value) -> Any:
    wide = raw.Cast(x.tensor, DstT=dtypes.float32) if x.tensor.dtype.size == 2 else x.tensor
    return raw.Cast(raw.Sum(wide * wide, list(range(1, x.rank + 1))) * 0.5, DstT=x.tensor.dtype)
