"""Elementwise arithmetic on two or more operands."""

import functools
from typing import Any

from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import NUMBERS
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.broadcasting import unbroadcast
from thalweg._engine.primitives import Value


@raw_op("AddV2(x: T, y: T) -> z: T", T=NUMBERS | {dtypes.string})
def add(x: Value, y: Value) -> Value:
    return x + y


@add.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return lambda: unbroadcast(grad, x), lambda: unbroadcast(grad, y)


@raw_op("Mul(x: T, y: T) -> z: T", T=NUMBERS)
def multiply(x: Value, y: Value) -> Value:
    return x * y


@multiply.gradient
def _(op: Applied, grad: Tensor) -> Any:
    x, y = op.inputs
    return lambda: unbroadcast(grad * y, x), lambda: unbroadcast(grad * x, y)


@raw_op("AddN(inputs: N * T) -> sum: T", T=NUMBERS)
def add_n(inputs: list[Value]) -> Value:
    functools.reduce(sizes.merge, (x.shape for x in inputs))
    return sum(inputs[1:], inputs[0])


@add_n.gradient
def _(op: Applied, grad: Tensor) -> list[Tensor]:
    return [grad] * len(op.inputs)
