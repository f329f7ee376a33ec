"""Fused batch normalisation, local response normalisation, and their gradients."""

import math
from typing import Any, Literal

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import RawOp, raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.windows import channels_last, in_layout
from thalweg._engine.primitives import Value

_Layout = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
_INPUTS = frozenset({dtypes.float16, dtypes.bfloat16, dtypes.float32})


def _images(x: Value, data_format: _Layout, **vectors: Value) -> Value:
    """`x` in float32 with its channels last, having checked that each vector has an entry for each channel."""
    if x.ndim != len(data_format):
        raise BadOperand(f"an input in {data_format} must have rank {len(data_format)}, but has rank {x.ndim}")
    x = channels_last(p.widened(x), data_format)
    channels = x.shape[-1:]
    for name, vector in vectors.items():
        channels = sizes.merge(channels, vector.shape, f"the number of channels and the shape of {name}")
    return p.reshape(x, x.shape[:-1] + channels)


def _total(x: Value) -> Value:
    return p.reduce_sum(x, range(x.ndim - 1))


def _population(x: Value) -> Value:
    return p.cast(p.constant(math.prod(x.shape[:-1]), np.int64), x.dtype)


def _batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: _Layout,
    is_training: bool,
) -> tuple[Value, ...]:
    # Training that replaces the running statistics outright doesn't read them, and they may be empty.
    replaces = is_training and exponential_avg_factor == 1
    running = {} if replaces else {"mean": mean, "variance": variance}
    images = _images(x, data_format, scale=scale, offset=offset, **running)
    if is_training:
        count = _population(images)
        used_mean = _total(images) / count
        centred = images - used_mean
        used_variance = _total(centred * centred) / count
        y = centred * (scale / p.sqrt(used_variance + epsilon)) + offset
        updated = [used_mean, used_variance * (count / p.maximum(count - 1, 1))]
        if not replaces:
            updated = [old + (new - old) * exponential_avg_factor for old, new in zip((mean, variance), updated)]
    else:
        updated = [used_mean, used_variance] = [p.reshape(v, images.shape[-1:]) for v in (mean, variance)]
        gain = scale / p.sqrt(variance + epsilon)
        y = images * gain + (offset - mean * gain)
    return in_layout(p.cast(y, x.dtype), data_format), *updated, used_mean, used_variance, p.constant(0, scale.dtype)


def _batch_norm_grad(
    y_backprop: Value,
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    *unused: Value,
    epsilon: float = 0.0001,
    data_format: _Layout = "NHWC",
    is_training: bool = True,
) -> tuple[Value, ...]:
    sizes.merge(y_backprop.shape, x.shape, "the shapes of y_backprop and x")
    grad = _images(y_backprop, data_format, scale=scale, reserve_space_1=mean, reserve_space_2=variance)
    count = _population(grad)
    spread = p.select(count > 0, p.sqrt(variance + epsilon), 1)  # an empty batch's NaN must not reach the weights
    centred = _images(x, data_format) - mean
    to_scale, to_offset = _total(grad * centred) / spread, _total(grad)
    if is_training:  # the statistics depend on x too
        grad = grad - to_offset / count - centred * (to_scale / (spread * count))
    empty = p.full((0,), 0, scale.dtype)
    return in_layout(p.cast(grad * (scale / spread), x.dtype), data_format), to_scale, to_offset, empty, empty


def _second_order(op: Applied, *grads: Tensor) -> Any:
    data_format, dtype = op.attrs["data_format"], op.output.dtype
    axes = [axis for axis, letter in enumerate(data_format) if letter != "C"]
    per_channel = [-1 if letter == "C" else 1 for letter in data_format]
    grad, x, at_x = (raw.Cast(images, DstT=dtypes.float32) for images in (*op.inputs[:2], grads[0]))
    scale, mean, variance, at_scale, at_offset = (raw.Reshape(v, per_channel) for v in (*op.inputs[2:5], *grads[1:3]))

    def average(images: Tensor) -> Tensor:
        return raw.Mean(images, axes, keep_dims=True)

    def projected(images: Tensor) -> Tensor:
        """Without the parts that training's normalisation removes."""
        return images - average(images) - normal * average(images * normal) if op.attrs["is_training"] else images

    if op.attrs["is_training"]:  # taken from x again, so that a further derivative sees them
        mean = average(x)
        variance = average(raw.SquaredDifference(x, mean))
    inverse = raw.Rsqrt(variance + op.attrs["epsilon"])
    normal, gain = (x - mean) * inverse, scale * inverse
    paired = at_x * projected(grad)
    to_normal = at_scale * grad
    if op.attrs["is_training"]:
        to_normal -= gain * (at_x * average(grad * normal) + grad * average(at_x * normal))
        to_x = inverse * (projected(to_normal) - gain * average(paired) * normal)
    else:
        to_x = inverse * to_normal
    to_grad = gain * projected(at_x) + at_scale * normal + at_offset
    return raw.Cast(to_grad, DstT=dtype), raw.Cast(to_x, DstT=dtype), raw.Sum(paired * inverse, axes)


def _define_version(version: str, statistic: str, reserves: int, **allowed: Any) -> None:
    """The versions differ in the dtypes that they take, and in how many outputs they keep for the gradient."""
    vectors = dict.fromkeys(("scale", "offset", "mean", "variance", "reserve_space_1", "reserve_space_2"), 1)
    spaces = [f"reserve_space_{i + 1}: {statistic}" for i in range(reserves + 2)]
    kept, empty = ", ".join(spaces[:reserves]), ", ".join(spaces[reserves:])

    @raw_op(
        f"FusedBatchNorm{version}(x: T, scale: {statistic}, offset: {statistic}, mean: {statistic}, "
        f"variance: {statistic}) -> y: T, batch_mean: {statistic}, batch_variance: {statistic}, {kept}",
        ranks=vectors,
        shape=lambda x, scale, *_, data_format, **attrs: [[None] * len(data_format), *[scale.shape] * 4, []][
            : 3 + reserves
        ],
        **allowed,
    )
    def forward(
        x: Value, scale: Value, offset: Value, mean: Value, variance: Value, *, epsilon: float = 0.0001,
        exponential_avg_factor: float = 1.0, data_format: _Layout = "NHWC", is_training: bool = True,
    ) -> tuple[Value, ...]:  # fmt: skip
        outputs = _batch_norm(
            x, scale, offset, mean, variance, epsilon, exponential_avg_factor, data_format, is_training
        )
        return outputs[: 3 + reserves]

    backward: RawOp = raw_op(
        f"FusedBatchNormGrad{version}(y_backprop: T, x: T, scale: {'float32' if version else 'T'}, {kept}) -> "
        f"x_backprop: T, scale_backprop: {statistic}, offset_backprop: {statistic}, {empty}",
        ranks=vectors,
        shape=lambda grad, x, scale, *_, **attrs: (x.shape, scale.shape, scale.shape, [0], [0]),
        **allowed,
    )(_batch_norm_grad)
    backward.gradient(_second_order)

    @forward.gradient
    def _(op: Applied, grad: Tensor, *_: Tensor) -> Any:
        # As in TensorFlow, no gradient flows from the statistics that it returns, or to those that it is given.
        attrs = {name: op.attrs[name] for name in backward.signature.parameters}
        return backward(grad, *op.inputs[:2], *op.outputs[3:], **attrs)[:3]


_define_version("", "T", 2, T={dtypes.float32})
_define_version("V2", "U", 2, T=_INPUTS, U={dtypes.float32})
_define_version("V3", "U", 3, T=_INPUTS, U={dtypes.float32})


def _neighbourhood_sums(x: Value, radius: int) -> Value:
    if radius < 0:
        raise BadOperand(f"depth_radius can't be negative, but is {radius}")
    if radius > x.shape[3]:
        radius = int(x.shape[3])
    padded = p.pad(x, [(0, 0)] * 3 + [(radius, radius)])
    return p.reduce_sum(p.windows(padded, 3, 2 * radius + 1, x.shape[3]), 3)


def _over_power(x: Value, base: Value, exponent: float) -> Value:
    if exponent in (0.5, 0.75):  # nearly all models use one of these
        root = p.sqrt(base)
        return x / (root if exponent == 0.5 else root * p.sqrt(root))
    return x * p.power(base, p.constant(-exponent, base.dtype))


_LRN: dict[str, Any] = {
    "T": _INPUTS,
    "ranks": dict.fromkeys(("input", "input_grads", "input_image", "output_image"), 4),
    "work": lambda x, *_, depth_radius, **attrs: x.size * (2 * depth_radius + 1),
}


@raw_op("LRN(input: T) -> output: T", **_LRN)
def lrn(input: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5) -> Value:
    x = p.widened(input)
    return p.cast(_over_power(x, _neighbourhood_sums(x * x, depth_radius) * alpha + bias, beta), input.dtype)


@raw_op("LRNGrad(input_grads: T, input_image: T, output_image: T) -> output: T", **_LRN)
def lrn_grad(
    grad: Value, input: Value, output: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0,
    beta: float = 0.5,
) -> Value:  # fmt: skip
    sizes.merge(sizes.merge(grad.shape, input.shape), output.shape)
    grad, x, y = map(p.widened, (grad, input, output))
    base = _neighbourhood_sums(x * x, depth_radius) * alpha + bias
    through_base = x * _neighbourhood_sums(grad * y / base, depth_radius) * (2 * alpha * beta)
    return p.cast(_over_power(grad, base, beta) - through_base, input.dtype)


@lrn.gradient
def _(op: Applied, grad: Tensor) -> Tensor:
    return lrn_grad(grad, op.inputs[0], op.output, **op.bound.parameters)
