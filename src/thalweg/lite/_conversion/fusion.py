"""Folds scales, biases and activations into the ops that come before them."""

import numpy as np

from thalweg.lite._conversion.steps import Body, Step, Value, constant

# The ops whose second input is weights and whose last is a bias, with the weights' axis of output channels.
WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
_ACTIVATED = {*WEIGHTED, "ADD", "SUB", "MUL"} - {"TRANSPOSE_CONV"}
_ACTIVATION = "fused_activation_function"


def _per_channel(x: Value, y: Value, channels: int) -> np.ndarray | None:
    """A finite constant as a number for each channel of y, if that is how it broadcasts."""
    if x.data is None or x.data.ndim > (y.shape.rank or 1) or not np.isfinite(x.data).all():
        return None
    fits = x.data.size == 1 or x.data.size == x.data.shape[-1] == channels
    return np.broadcast_to(x.data.ravel(), channels) if fits else None


def _absorb(step: Step, reader: Step) -> bool:
    """Makes a step do its only reader's work too, if it can."""
    (y,) = step.outputs
    if _ACTIVATION in step.options or y.dtype != np.float32 or reader.problem or step.problem:
        return False
    if reader.op in ("RELU", "RELU6") and step.op in _ACTIVATED:
        step.options[_ACTIVATION] = reader.op
        return True
    if step.op not in WEIGHTED or reader.op not in ("ADD", "SUB", "MUL", "DIV"):
        return False
    left, right = reader.inputs
    weights, bias = step.inputs[1], step.inputs[-1].data
    numbers = _per_channel(right if left is y else left, y, len(bias))
    if numbers is None or (left is not y and reader.op in ("SUB", "DIV")):
        return False
    if reader.op in ("ADD", "SUB"):
        step.inputs[-1] = constant(bias + numbers if reader.op == "ADD" else bias - numbers)
        return True
    if weights.data is None or (reader.op == "DIV" and not numbers.all()):
        return False
    factors = numbers if reader.op == "MUL" else 1 / numbers
    trailing = [1] * (weights.data.ndim - 1 - WEIGHTED[step.op])
    step.inputs[1] = constant(weights.data * factors.reshape(-1, *trailing), name=weights.name)
    step.inputs[-1] = constant(bias * factors)
    return True


def fuse(body: Body) -> None:
    """Fuses in place."""
    readers, absorbed = body.readers(), set()
    for step in body.steps:
        while step not in absorbed and len(step.outputs) == 1 and len(only := readers[step.outputs[0]]) == 1:
            if only[0] is None or not _absorb(step, only[0]):
                break
            step.outputs = only[0].outputs
            absorbed.add(only[0])
    body.steps = [step for step in body.steps if step not in absorbed]
