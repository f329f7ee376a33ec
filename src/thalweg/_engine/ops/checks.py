"""Ops for watching a program as it runs."""

import time
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import FLOATS
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.effects import literal


def _checked(tensor: Value, message: str) -> Value:
    x = p.widened(tensor)
    # One pass decides. The passes that say what was found only run after a failure.
    ok = p.reduce_all(p.absolute(x) < np.inf)

    def report() -> list[Value]:
        kinds = p.not_equal(x, x), p.equal(x, np.inf), p.equal(x, -np.inf)
        counts = [p.reduce_sum(p.cast(kind, np.int64)) for kind in kinds]
        p.check(ok, literal(message) + " : the tensor has {} NaN, {} +Inf and {} -Inf elements", *counts)
        return []

    p.switch(ok, [report, list])
    return tensor


def _define_check(name: str) -> None:
    @raw_op(
        f"{name}(tensor: T) -> output: T",
        T=FLOATS,
        effects=True,
        shape=lambda tensor, message: tensor.shape,
        batching="leading axes",
    )
    def check_numerics(tensor: Value, *, message: str) -> Value:
        return _checked(tensor, message)

    @check_numerics.gradient
    def _(op: Applied, grad: Tensor) -> Any:
        return check_numerics(grad, message=f"In the gradient of: {op.attrs['message']}")


_define_check("CheckNumerics")
_define_check("CheckNumericsV2")


@raw_op("Timestamp() -> ts: float64", effects=True, work=no_work, differentiable=False)
def timestamp() -> Value:
    return p.host_value(lambda: np.array(time.time()), [], np.float64, ())
