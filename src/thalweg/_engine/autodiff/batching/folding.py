"""Rules for ops that have an axis along which they work independently. The batch is folded into that axis."""

from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, NoRule, Value, move_axis, rule, sizes_of
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def _folded(call: Call, x: Value, axis: int = 0) -> Tensor:
    """The elements' tensors, joined along one of their axes."""
    moved = move_axis(call.batch.stacked(x), 0, axis)
    sizes = sizes_of(moved)
    return raw.Reshape(moved, [*sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :]])


def _unfolded(call: Call, y: Tensor, axis: int = 0, output: int = 0) -> Tensor:
    """The inverse of `_folded`, for one of the op's outputs."""
    sizes, count, each = sizes_of(y), call.batch.size, call.op.outputs[output].shape[axis]
    if each is None:
        each = sizes[axis] // raw.Maximum(count, 1)
    return move_axis(raw.Reshape(y, [*sizes[:axis], count, each, *sizes[axis + 1 :]]), axis, 0)


def _folded_shape(call: Call, shape: Value, axis: int = 0) -> Tensor:
    """The shape of folded images or filters, from that of one element's."""
    rank = len(call.op.attrs["data_format"])
    if shape.shape != [rank]:
        raise NoRule(f"its rule needs a shape of {rank} sizes")
    return shape.shared * [call.batch.size if i == axis else 1 for i in range(rank)]


def _along_first_axis(call: Call, *inputs: Tensor) -> list[Tensor]:
    return [_unfolded(call, y, 0, index) for index, y in enumerate(call.unchanged(inputs))]


@rule("MaxPool3D MaxPool3DGrad MaxPool3DGradGrad AvgPool3D ExtractImagePatches ExtractVolumePatches LRN LRNGrad")
@rule("MaxPool MaxPoolGrad MaxPoolGradGrad AvgPool ResizeBilinearGrad SparseSoftmaxCrossEntropyWithLogits")
@rule("LowerBound UpperBound SpaceToDepth DepthToSpace InTopK")
def _rows(call: Call, *inputs: Value) -> Any:
    return _along_first_axis(call, *(_folded(call, x) for x in inputs))


@rule("SoftmaxCrossEntropyWithLogits")
def _broadcast_rows(call: Call, features: Value, labels: Value) -> Any:
    shape = raw.Shape(features.aligned(2) + labels.aligned(2))  # compiled code never computes the sum
    return _rows(call, *(Value(raw.BroadcastTo(x.aligned(2), shape), True) for x in (features, labels)))


@rule("AvgPoolGrad AvgPool3DGrad")
def _avg_pool_grad(call: Call, shape: Value, grad: Value) -> Any:
    return _along_first_axis(call, _folded_shape(call, shape), _folded(call, grad))


@rule("ResizeBilinear")
def _resize(call: Call, images: Value, size: Value) -> Any:
    return _along_first_axis(call, _folded(call, images), size.shared)


@rule("CropAndResize")
def _crop(call: Call, images: Value, boxes: Value, indices: Value, size: Value) -> Any:
    return _along_first_axis(call, images.shared, _folded(call, boxes), _folded(call, indices), size.shared)


def _channels(call: Call) -> int:
    if call.batch.static_size == 0:
        raise NoRule("its rule needs a batch that isn't empty")
    return call.op.attrs["data_format"].index("C")


@rule("FusedBatchNormV3")
def _batch_norm(call: Call, x: Value, *vectors: Value) -> Any:
    axis = _channels(call)
    y, *statistics, unused = call(_folded(call, x, axis), *(_folded(call, v) for v in vectors))
    unfolded = (_unfolded(call, vector, 0, index) for index, vector in enumerate(statistics, 1))
    return _unfolded(call, y, axis), *unfolded, Value(unused, False)


@rule("FusedBatchNormGradV3")
def _batch_norm_grad(call: Call, grad: Value, x: Value, *vectors: Value) -> Any:
    axis = _channels(call)
    images = _folded(call, grad, axis), _folded(call, x, axis)
    to_x, *rest = call(*images, *(_folded(call, v) for v in vectors[:3]), vectors[3].tensor)
    return _unfolded(call, to_x, axis), *(_unfolded(call, vector, 0, index) for index, vector in enumerate(rest, 1))


# Where each element has its own filter, or its own filter gradient, the elements become groups of one convolution.


def _features(call: Call) -> int:
    """The axis of the filter that groups share out."""
    return 2 if call.op.type.startswith("Depthwise") else len(call.op.attrs["data_format"]) - 1


def _grouped(call: Call, images: Value, filter_width: Any) -> Tensor:
    """A convolution's input. If it is shared and is a single group, all the elements' features can read one copy."""
    axis = _channels(call)
    if not images.batched and _features(call) > 2 and filter_width is not None and filter_width == images.shape[axis]:
        return images.tensor
    return _folded(call, images, axis)


@rule("Conv2D Conv3D DepthwiseConv2dNative")
def _convolution(call: Call, images: Value, filter: Value) -> Any:
    if not filter.batched:
        return _along_first_axis(call, _folded(call, images), filter.tensor)
    y = call(_grouped(call, images, filter.shape[-2]), _folded(call, filter, _features(call)))
    return _unfolded(call, y, _channels(call))


@rule("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
def _input_gradient(call: Call, shape: Value, filter: Value, grad: Value) -> Any:
    if shape.shape == [2]:  # only the height and width
        sizes = sizes_of(grad.tensor)[-4], shape.shared[0], shape.shared[1], sizes_of(filter.tensor)[-2]
        shape = Value(raw.Pack([sizes["NHWC".index(axis)] for axis in call.op.attrs["data_format"]]), False)
    if not filter.batched:
        return _along_first_axis(call, _folded_shape(call, shape), filter.tensor, _folded(call, grad))
    axis = _channels(call)
    x = call(_folded_shape(call, shape, axis), _folded(call, filter, _features(call)), _folded(call, grad, axis))
    return _unfolded(call, x, axis)


@rule("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
def _filter_gradient(call: Call, images: Value, shape: Value, grad: Value) -> Tensor:
    axis, grouped = _features(call), _grouped(call, images, call.op.output.shape[-2])
    return _unfolded(call, call(grouped, _folded_shape(call, shape, axis), _folded(call, grad, _channels(call))), axis)


@rule("InTopKV2")
def _in_top_k(call: Call, predictions: Value, targets: Value, k: Value) -> Any:
    return _along_first_axis(call, _folded(call, predictions), _folded(call, targets), k.shared)
