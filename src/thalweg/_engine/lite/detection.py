"""Non-maximum suppression, and the custom op that ends an SSD detector."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.formats.flatbuffer import flexible_map
from thalweg._engine.lite.rules import Op, builtin, is_quantised, raw, scalar
from thalweg._engine.primitives import Value

_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": False}
_COUNTS = ("max_detections", "max_classes_per_detection", "detections_per_class", "num_classes")
_REALS = ("nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale")


@builtin("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def suppression(op: Op, boxes: Value, scores: Value, *settings: Value) -> list[Value]:
    return raw(f"NonMaxSuppression{op.code[-2:]}", boxes, scores, *map(scalar, settings), pad_to_max_output_size=True)


def _real(op: Op, position: int, x: Value) -> Value:
    if not is_quantised(tensor := op.inputs[position]):
        return x
    return (p.cast(x, np.float32) - tensor.quantization.zero_point.item()) * tensor.quantization.scale.item()


def _corners(encoded: Array, anchors: Array, options: dict[str, Any]) -> Array:
    """Each box, from its scaled offsets from an anchor, which has a centre and a size."""
    offsets = encoded[:, :4] / np.array([options[f"{name}_scale"] for name in "yxhw"], np.float32)
    centres, halves = offsets[:, :2] * anchors[:, 2:] + anchors[:, :2], np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], 1)


def _survivors(boxes: Array, scores: Array, limit: int, options: dict[str, Any]) -> Array:
    just_below = np.nextafter(np.float32(options["nms_score_threshold"]), np.float32(-np.inf))  # equal scores count
    return raw(
        "NonMaxSuppressionV3", boxes, scores, np.int32(limit), np.float32(options["nms_iou_threshold"]), just_below
    )


def _detections(boxes: Array, scores: Array, options: dict[str, Any]) -> tuple[Array, Array, int]:
    """The box and the class of each result, and how many detections that is."""
    most = options["max_detections"]
    if options["use_regular_nms"]:
        kept = [_survivors(boxes, column, options["detections_per_class"], options) for column in scores.T]
        box, kind = np.concatenate(kept), np.repeat(np.arange(len(kept)), list(map(len, kept)))
        best = np.argsort(-scores[box, kind], kind="stable")[:most]
        return box[best], kind[best], len(best)
    box = _survivors(boxes, scores.max(1), most, options)
    kinds = np.argsort(-scores[box], axis=1, kind="stable")[:, : options["max_classes_per_detection"]]
    return np.repeat(box, kinds.shape[1]), kinds.ravel(), len(box)


@builtin("TFLite_Detection_PostProcess", any_tensors=True)
def detection(op: Op, *inputs: Value) -> list[Value]:
    """Gives the boxes, their classes and their scores, all padded with zeros, and their number."""
    options = _DEFAULTS | flexible_map(op.custom_options)
    bad = [name for name in _COUNTS if not (isinstance(options.get(name), int) and 0 < options[name] < 2**31)]
    if bad := bad + [name for name in _REALS if not isinstance(options.get(name), int | float)]:
        raise BadOperand(f"it has no valid {', '.join(bad)}")
    encoded, scores, anchors = (_real(op, position, x) for position, x in enumerate(inputs))
    count, classes = anchors.shape[0], options["num_classes"]
    if anchors.shape != (count, 4) or encoded.shape[:-1] != (1, count) or encoded.shape[-1] < 4:
        raise BadOperand("there must be one image, with an encoded box for each anchor")
    if scores.shape not in ((1, count, classes), (1, count, classes + 1)):
        raise BadOperand(f"each box must have a score for {classes} classes, and perhaps for the background")
    length = options["max_detections"] * options["max_classes_per_detection"]
    types = [(np.dtype(np.float32), p.checked_shape(x)) for x in ((1, length, 4), (1, length), (1, length), (1,))]

    def detect(encoded: Array, scores: Array, anchors: Array) -> list[Array]:
        boxes, scores = _corners(encoded[0], anchors, options), scores[0, :, -classes:]
        box, kind, found = _detections(boxes, scores, options)
        results = [np.zeros(shape, dtype) for dtype, shape in types[:3]]
        for result, values in zip(results, (boxes[box], kind, scores[box, kind])):
            result[0, : len(box)] = values
        return [*results, np.array([found], np.float32)]

    return p.host_call(detect, [encoded, scores, anchors], types)
