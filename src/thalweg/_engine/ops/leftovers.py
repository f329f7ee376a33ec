"""Ops that TensorFlow's Python no longer makes, but that its graph tools, debugger and early versions left in files."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.dtypes import FLOATS
from thalweg._engine.core import raw, registry
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops import basics
from thalweg._engine.ops.padding import Mirror, mirror_pad
from thalweg._engine.ops.rules import like_input, no_work, of_rank
from thalweg._engine.ops.windows import Implicit, Ints
from thalweg._engine.primitives import Value

# The debugger's attributes say where TensorFlow would send a copy of the tensor. Nothing is sent.
_WATCHED: dict[str, Any] = {"device_name": "", "tensor_name": "", "gated_grpc": False}


def _watched(input: Value, *, debug_urls: tuple[str, ...] = ()) -> Value:
    return input


for _name, _meaning, _hints in (
    ("RefIdentity", basics.identity.meaning, {}),
    ("DebugGradientIdentity", basics.identity.meaning, {}),
    ("DebugIdentity", _watched, _WATCHED),
    ("DebugIdentityV3", _watched, _WATCHED | {"io_of_node": "", "is_input": False, "io_index": -1}),
):
    _define = raw_op(
        f"{_name}(input: T) -> output: T", shape=like_input(0), work=no_work, hints=_hints, batching="leading axes"
    )
    _define(_meaning).gradient(basics.pass_through)


@raw_op("ToBool(input: T) -> output: bool", shape=of_rank(0), work=no_work, differentiable=False)
def to_bool(input: Value) -> Value:
    """The rule by which If and While read a condition: any tensor but a scalar is true unless it is empty."""
    if input.ndim:
        return p.constant(input.size, np.int64) > 0
    if input.dtype == object:
        return p.host_value(lambda text: np.array(bool(text.item())), [input], bool, ())
    return p.not_equal(input, p.constant(0, input.dtype))


@raw_op("DeviceIndex() -> index: int32", differentiable=False)
def device_index(*, device_names: tuple[str, ...]) -> Value:
    """Chooses among versions of a function for several devices. The one after the last serves all others."""
    return p.constant((*device_names, "CPU").index("CPU"), np.int32)


@raw_op(
    "BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> result: T",
    T=FLOATS,
    ranks={"t": 4, "m": 1, "v": 1, "beta": 1, "gamma": 1},
)
def global_batch_norm(
    t: Value, m: Value, v: Value, beta: Value, gamma: Value, *, variance_epsilon: float, scale_after_normalization: bool
) -> Value:
    for vector in (m, v, beta, gamma):
        sizes.merge(vector.shape, t.shape[3:], "the size of each vector and the channels")
    x, m, v, beta, gamma = map(p.widened, (t, m, v, beta, gamma))
    return p.cast(
        (x - m) * ((gamma if scale_after_normalization else 1) / p.sqrt(v + variance_epsilon)) + beta, t.dtype
    )


@global_batch_norm.gradient
def _(op: Applied, grad: Tensor) -> tuple[Any, ...]:
    t, m, v, _, gamma = op.inputs
    inverse, is_scaled = (v + op.attrs["variance_epsilon"]) ** -0.5, op.attrs["scale_after_normalization"]
    scale = inverse * gamma if is_scaled else inverse
    total, moment = raw.Sum(grad, [0, 1, 2]), raw.Sum(grad * (t - m), [0, 1, 2])
    return (
        grad * scale,
        -total * scale,
        -0.5 * moment * scale * inverse**2,
        total,
        moment * inverse if is_scaled else None,
    )


def _convolution_work(input: Any, *others: Any, **attrs: Any) -> int:
    filter = others[-1]
    return input.size * filter.size // max(input.shape[-1], 1) // 2 if input.ndim else 0


_FUSED: dict[str, Any] = {
    "T": {dtypes.float16, dtypes.float32, dtypes.float64},
    "ranks": {"input": 4, "size": 1, "paddings": 2, "filter": 4},
    "shape": of_rank(4),
    "work": _convolution_work,
}


@raw_op("FusedPadConv2D(input: T, paddings: int32, filter: T) -> output: T", **_FUSED)
def pad_and_convolve(
    input: Value, paddings: Value, filter: Value, *, mode: Mirror, strides: Ints, padding: Implicit
) -> Value:
    padded = mirror_pad.meaning(input, paddings, mode=mode)
    return registry.op("Conv2D").meaning(padded, filter, strides=strides, padding=padding)


@raw_op("FusedResizeAndPadConv2D(input: T, size: int32, paddings: int32, filter: T) -> output: T", **_FUSED)
def resize_pad_and_convolve(
    input: Value, size: Value, paddings: Value, filter: Value, *, mode: Mirror, strides: Ints, padding: Implicit,
    resize_align_corners: bool = False,
) -> Value:  # fmt: skip
    resized = p.cast(
        registry.op("ResizeBilinear").meaning(input, size, align_corners=resize_align_corners), input.dtype
    )
    return pad_and_convolve.meaning(resized, paddings, filter, mode=mode, strides=strides, padding=padding)
