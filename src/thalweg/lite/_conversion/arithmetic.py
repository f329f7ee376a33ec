"""Rules for elementwise ops and reductions."""

import math
from typing import Any

import numpy as np

from thalweg._engine.core import raw
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg.lite._conversion.builder import Builder, Refusal, expansion, known, rank, rule
from thalweg.lite._conversion.steps import Value, constant

_SAME_OPERANDS = {
    "Abs": "ABS", "Add": "ADD", "AddV2": "ADD", "Atan2": "ATAN2", "Ceil": "CEIL", "Cos": "COS", "Div": "DIV",
    "Elu": "ELU", "Equal": "EQUAL", "Exp": "EXP", "Floor": "FLOOR", "FloorDiv": "FLOOR_DIV", "FloorMod": "FLOOR_MOD",
    "Greater": "GREATER", "GreaterEqual": "GREATER_EQUAL", "Less": "LESS", "LessEqual": "LESS_EQUAL", "Log": "LOG",
    "LogSoftmax": "LOG_SOFTMAX", "LogicalAnd": "LOGICAL_AND", "LogicalNot": "LOGICAL_NOT", "LogicalOr": "LOGICAL_OR",
    "Maximum": "MAXIMUM", "Minimum": "MINIMUM", "Neg": "NEG", "NotEqual": "NOT_EQUAL", "Pow": "POW", "RealDiv": "DIV",
    "Relu": "RELU", "Relu6": "RELU6", "Rint": "ROUND", "Round": "ROUND", "Rsqrt": "RSQRT", "Select": "SELECT",
    "SelectV2": "SELECT_V2", "Sigmoid": "LOGISTIC", "Sign": "SIGN", "Sin": "SIN", "Sqrt": "SQRT",
    "SquaredDifference": "SQUARED_DIFFERENCE", "Sub": "SUB", "Tanh": "TANH", "ZerosLike": "ZEROS_LIKE",
}  # fmt: skip
_ONLY_FLOAT = {"RELU", "RELU6", "ROUND"}
_NOT_INT64 = {"ABS", "DIV", "FLOOR_DIV", "POW", "SIGN", "SQUARED_DIFFERENCE"}
_REDUCTIONS = {
    "All": "REDUCE_ALL", "Any": "REDUCE_ANY", "Max": "REDUCE_MAX", "Mean": "MEAN", "Min": "REDUCE_MIN",
    "Prod": "REDUCE_PROD", "Sum": "SUM",
}  # fmt: skip


def as_int32(b: Builder, x: Value) -> Value:
    """Axes, sizes or positions, in the one dtype that every builtin takes."""
    return x if x.dtype == np.int32 else b.call(lambda x: raw.Cast(x, DstT=np.int32), x)[0]


@rule(*_SAME_OPERANDS)
def _same_operands(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    name, dtype = _SAME_OPERANDS[op.type], inputs[0].dtype
    if (name in _ONLY_FLOAT and dtype.kind != "f") or (name in _NOT_INT64 and dtype == np.int64):
        raise Refusal(f"has no builtin for {dtype}")
    if name == "SQUARED_DIFFERENCE" and (op.output.shape.rank or 0) > 4:  # SUB and MUL take more axes
        return b.call(lambda x, y: raw.Square(x - y), *inputs)
    if name == "ATAN2":  # it doesn't broadcast
        inputs = tuple(b.call(lambda *pair: [raw.BroadcastTo(x, raw.Shape(pair[0] + pair[1])) for x in pair], *inputs))
    return b.emit(name, inputs, op.outputs)


@rule("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot", "EnsureShape", "CheckNumerics")
def _identity(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    return list(inputs)


@rule("Cast")
def _cast(b: Builder, op: Operation, x: Value) -> list[Value]:
    if op.attrs["Truncate"]:
        raise Refusal("has no builtin with Truncate")
    return [x] if x.dtype == op.output._dtype.numpy else b.emit("CAST", [x], op.outputs)


def _scaled(tensor: Any, factor: float) -> Any:
    """The x of a tensor that is `factor * x`, or None."""
    for x, other in (tensor.op.inputs, tensor.op.inputs[::-1]) if tensor.op.type == "Mul" else ():
        value = static_value(other, rely=False)
        if value is not None and not value.ndim and math.isclose(value, factor, rel_tol=1e-6):
            return x
    return None


@rule("Mul")
def _multiply(b: Builder, op: Operation, *inputs: Value) -> list[Value]:
    half, tail = op.inputs
    # `tf.nn.gelu` is 0.5 x erfc(-x / sqrt 2).
    x = _scaled(half, 0.5) if tail.op.type == "Erfc" else None
    if x is not None and _scaled(tail.op.inputs[0], -math.sqrt(0.5)) is x:
        return b.emit("GELU", [b.value_of(x)], op.outputs)
    return b.emit("MUL", inputs, op.outputs)


@rule("Softmax")
def _softmax(b: Builder, op: Operation, x: Value) -> list[Value]:
    return b.emit("SOFTMAX", [x], op.outputs, beta=1.0)


@rule("LeakyRelu")
def _leaky_relu(b: Builder, op: Operation, x: Value) -> list[Value]:
    return b.emit("LEAKY_RELU", [x], op.outputs, alpha=op.attrs["alpha"])


@rule(*_REDUCTIONS)
def _reduction(b: Builder, op: Operation, x: Value, axes: Value) -> list[Value]:
    if axes.shape.num_elements() == 0:
        return [x]
    return b.emit(_REDUCTIONS[op.type], [x, as_int32(b, axes)], op.outputs, keep_dims=op.attrs["keep_dims"])


@rule("ArgMax", "ArgMin")
def _position(b: Builder, op: Operation, x: Value, axis: Value) -> list[Value]:
    name = "ARG_MAX" if op.type == "ArgMax" else "ARG_MIN"
    return b.emit(name, [x, as_int32(b, axis)], op.outputs, output_type=op.output._dtype.numpy)


@rule("Cumsum")
def _cumsum(b: Builder, op: Operation, x: Value, axis: Value) -> list[Value]:
    options = {name: op.attrs[name] for name in ("exclusive", "reverse")}
    return b.emit("CUMSUM", [x, as_int32(b, axis)], op.outputs, **options)


@rule("TopKV2")
def _top_k(b: Builder, op: Operation, x: Value, k: Value) -> list[Value]:
    if op.outputs[1]._dtype.numpy != np.int32:
        raise Refusal("needs int32 indices")
    return b.emit("TOPK_V2", [x, as_int32(b, k)], op.outputs)


@rule("OnesLike")
def _ones_like(b: Builder, op: Operation, x: Value) -> list[Value]:
    return b.call(lambda x, one: raw.Fill(raw.Shape(x), one), x, constant(1, x.dtype))


@expansion("Erfc")
def _erfc(op: Operation, x: Tensor) -> Tensor:
    """Formula 7.1.26 of Abramowitz and Stegun, whose absolute error is under 1.5e-7."""
    t = 1 / (1 + 0.3275911 * abs(x))
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    tail = series * raw.Exp(-x * x)
    return raw.SelectV2(x < 0, 2 - tail, tail)


@expansion("BiasAdd")
def _bias_add(op: Operation, x: Tensor, bias: Tensor) -> Tensor:
    return x + (bias if op.attrs["data_format"] == "NHWC" else raw.Reshape(bias, [-1] + [1] * (rank(x) - 2)))


@expansion("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(op: Operation, x: Tensor, *parameters: Tensor) -> list[Tensor]:
    if op.attrs["is_training"]:
        raise Refusal("has no builtin for training")
    trailing = 0 if op.attrs["data_format"].endswith("C") else rank(x) - 2
    scale, offset, mean, variance = (raw.Reshape(y, [-1] + [1] * trailing) for y in parameters)
    factor = scale * raw.Rsqrt(variance + op.attrs["epsilon"])
    return [x * factor + (offset - mean * factor), *(parameters[2:] * 3)][: len(op.outputs)]


@expansion("MatrixBandPart")
def _band(op: Operation, x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    rows, columns = (raw.Range(0, raw.Shape(x)[axis], 1) for axis in (-2, -1))
    below = raw.ExpandDims(rows, 1) - columns
    for distance, limit in ((below, int(known(lower, "limits"))), (-below, int(known(upper, "limits")))):
        if limit >= 0:
            x = raw.SelectV2(distance <= limit, x, np.zeros((), x._dtype.numpy))
    return x


_FORMULAS: dict[str, Any] = {
    "AddN": lambda first, *rest: sum(rest, first),
    "ClipByValue": lambda x, low, high: raw.Maximum(raw.Minimum(x, high), low),
    "Cosh": lambda x: (raw.Exp(x) + raw.Exp(-x)) * 0.5,
    "DivNoNan": lambda x, y: raw.SelectV2(raw.Equal(y, 0), 0.0, x / y),
    "Erf": lambda x: 1 - raw.Erfc(x),
    "Expm1": lambda x: raw.Exp(x) - 1,
    "Inv": lambda x: 1 / x,
    "IsFinite": lambda x: abs(x) < math.inf,
    "IsInf": lambda x: raw.Equal(abs(x), math.inf),
    "IsNan": lambda x: raw.NotEqual(x, x),
    "L2Loss": lambda x: raw.Sum(x * x, np.arange(rank(x), dtype=np.int32)) * 0.5,
    "Log1p": lambda x: raw.Log(x + 1),
    "MulNoNan": lambda x, y: raw.SelectV2(raw.Equal(y, 0), 0.0, x * y),
    "Reciprocal": lambda x: 1 / x,
    "Selu": lambda x: 1.0507009873554805 * (raw.Relu(x) + 1.6732632423543772 * raw.Elu(raw.Minimum(x, 0))),
    "Sinh": lambda x: (raw.Exp(x) - raw.Exp(-x)) * 0.5,
    "Softplus": lambda x: raw.Relu(x) + raw.Log(raw.Exp(-abs(x)) + 1),
    "Softsign": lambda x: x / (abs(x) + 1),
    "Square": lambda x: x * x,
    "Tan": lambda x: raw.Sin(x) / raw.Cos(x),
}
expansion(*_FORMULAS)(lambda op, *tensors: _FORMULAS[op.type](*tensors))
