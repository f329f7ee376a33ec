"""The debugger's ops, which summarise tensors and write them to a dump."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import CPU
from thalweg._engine.formats import debug_events as events, values
from thalweg._engine.ops.basics import pass_through
from thalweg._engine.ops.rules import like_input, no_work
from thalweg._engine.primitives import Value

_SIZES_KEPT = 6
_LENGTHS = {
    events.CURT_HEALTH: 2,
    events.CONCISE_HEALTH: 5,
    events.FULL_HEALTH: 11,
    events.SHAPE: 4 + _SIZES_KEPT,
    events.INF_NAN_SLOTS: 3,
}


def _summary(x: Array, mode: int, tensor_id: int) -> list[float]:
    form = [dtypes.as_dtype(x.dtype).as_datatype_enum, x.ndim, x.size]
    if mode == events.SHAPE:
        return [tensor_id, *form, *x.shape[-_SIZES_KEPT:], *[0] * (_SIZES_KEPT - x.ndim)]
    x = x.astype(np.float64)
    below, above, nans, negative, zeros, positive = (
        int(np.count_nonzero(marks)) for marks in (x == -np.inf, x == np.inf, np.isnan(x), x < 0, x == 0, x > 0)
    )
    if mode == events.CURT_HEALTH:
        return [tensor_id, below + above + nans > 0]
    if mode == events.CONCISE_HEALTH:
        return [tensor_id, x.size, below, above, nans]
    if mode == events.FULL_HEALTH:  # -1 is an unspecified device
        return [tensor_id, -1, *form, below, above, nans, negative - below, zeros, positive - above]
    return [-np.inf if below else 0, np.inf if above else 0, np.nan if nans else 0]


@raw_op(
    "DebugNumericSummaryV2(input: T) -> output: output_dtype",
    T=dtypes.REALS | {dtypes.bool},
    output_dtype={dtypes.float32, dtypes.float64},
    shape=lambda input, **attrs: [_LENGTHS.get(attrs["tensor_debug_mode"])],
    work=no_work,
    differentiable=False,
)
def summarise(
    input: Value, *, output_dtype: DType = dtypes.float32, tensor_debug_mode: int = -1, tensor_id: int = -1
) -> Value:
    if tensor_debug_mode not in _LENGTHS:
        raise Unsupported(f"tensor_debug_mode is {tensor_debug_mode}, not one of {list(_LENGTHS)}")
    if tensor_id > 2 ** (np.finfo(output_dtype.numpy).nmant + 1):
        raise BadOperand(f"{output_dtype.name} can't hold the tensor_id {tensor_id} exactly")

    def compute(x: Array) -> Array:
        return np.array(_summary(x, tensor_debug_mode, tensor_id), output_dtype.numpy)

    return p.host_value(compute, [input], output_dtype.numpy, (_LENGTHS[tensor_debug_mode],))


@raw_op(
    "DebugIdentityV2(input: T) -> output: T",
    shape=like_input(0),
    work=no_work,
    effects=True,
    batching="leading axes",
    hints={"circular_buffer_size": 1000},
)
def dump(
    input: Value,
    *,
    T: DType,
    tfdbg_context_id: str = "",
    op_name: str = "",
    output_slot: int = -1,
    tensor_debug_mode: int = -1,
    debug_urls: tuple[str, ...] = (),
    tfdbg_run_id: str = "",
) -> Value:
    """Writes only to a dump that this process has open, so a graph from a file can't create files."""

    def write(x: Array) -> None:
        if writer := events.OPEN.get(tfdbg_run_id):
            is_empty = tensor_debug_mode == events.NO_TENSOR
            writer.write(
                "graph_execution_trace",
                tfdbg_context_id=tfdbg_context_id,
                op_name=op_name,
                output_slot=output_slot,
                tensor_debug_mode=max(tensor_debug_mode, 0),
                tensor_proto=values.encode_tensor(np.empty(0, np.float32))
                if is_empty
                else values.encode_tensor(x, dtype=T),
                device_name=CPU,
            )

    p.host_call(write, [input])
    return input


dump.gradient(pass_through)
