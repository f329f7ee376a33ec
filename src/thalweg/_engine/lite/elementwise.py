"""Elementwise ops, reductions and random numbers."""

import functools
import math
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.lite.rules import Op, activate, builtin, fused, like_raw, raw, scalar
from thalweg._engine.primitives import Value

like_raw("""
    ABS=Abs ATAN2=Atan2 BITWISE_XOR=BitwiseXor CEIL=Ceil COS=Cos ELU=Elu EQUAL=Equal EXP=Exp FLOOR=Floor
    FLOOR_DIV=FloorDiv FLOOR_MOD=FloorMod GREATER=Greater GREATER_EQUAL=GreaterEqual LESS=Less LESS_EQUAL=LessEqual
    LOG=Log LOGICAL_AND=LogicalAnd LOGICAL_NOT=LogicalNot LOGICAL_OR=LogicalOr LOGISTIC=Sigmoid LOG_SOFTMAX=LogSoftmax
    MAXIMUM=Maximum MINIMUM=Minimum NEG=Neg NOT_EQUAL=NotEqual POW=Pow RIGHT_SHIFT=RightShift ROUND=Round RSQRT=Rsqrt
    SELECT=Select SELECT_V2=SelectV2 SIGN=Sign SIN=Sin SQRT=Sqrt SQUARE=Square SQUARED_DIFFERENCE=SquaredDifference
    TANH=Tanh ZEROS_LIKE=ZerosLike LEAKY_RELU=LeakyRelu BUCKETIZE=Bucketize FAKE_QUANT=FakeQuantWithMinMaxArgs
""")

_ARITHMETIC = {"ADD": "AddV2", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
_REDUCTIONS = {"MEAN": "Mean", "SUM": "Sum"} | {f"REDUCE_{x.upper()}": x for x in ("Prod", "Max", "Min", "Any", "All")}
_PARTS = {"REAL": "Real", "IMAG": "Imag", "COMPLEX_ABS": "ComplexAbs"}
_RANDOM = {"RANDOM_UNIFORM": "RandomUniform", "RANDOM_STANDARD_NORMAL": "RandomStandardNormal"}


def _result_type(op: Op) -> Any:
    return as_dtype(op.outputs[0].dtype)


@builtin(*_ARITHMETIC)
def arithmetic(op: Op, x: Value, y: Value) -> Value:
    return fused(op, raw(_ARITHMETIC[op.code], x, y))


@builtin("ADD_N")
def add_n(op: Op, *terms: Value) -> Value:
    return functools.reduce(functools.partial(raw, "AddV2"), terms)


@builtin("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def clamp(op: Op, x: Value) -> Value:
    return activate(x, op.code)


@builtin("PRELU")
def prelu(op: Op, x: Value, alpha: Value) -> Value:
    return p.select(x >= 0, x, raw("Mul", x, alpha))


@builtin("HARD_SWISH")
def hard_swish(op: Op, x: Value) -> Value:
    return x * activate(x + 3, "RELU6") * (1 / 6)


@builtin("GELU")
def gelu(op: Op, x: Value) -> Value:
    if op.options["approximate"]:
        return 0.5 * x * (1 + raw("Tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * raw("Erfc", x * -math.sqrt(0.5))


@builtin("CAST", "DEQUANTIZE")  # of float16
def cast(op: Op, x: Value) -> Value:
    return raw("Cast", x, DstT=_result_type(op))


@builtin("BITCAST")
def bitcast(op: Op, x: Value) -> Value:
    return raw("Bitcast", x, type=_result_type(op))


@builtin(*_PARTS)
def complex_part(op: Op, x: Value) -> Value:
    return raw(_PARTS[op.code], x, Tout=_result_type(op))


@builtin(*_REDUCTIONS)
def reduction(op: Op, x: Value, axes: Value) -> Value:
    distinct = {p.axis_of(axis, x.ndim) for axis in p.to_array(axes).reshape(-1).tolist() if x.ndim}
    return raw(_REDUCTIONS[op.code], x, p.constant(sorted(distinct), axes.dtype), **op.options)


@builtin("ARG_MAX", "ARG_MIN", any_tensors=True)
def arg_extreme(op: Op, x: Value, axis: Value) -> Value:
    return raw("ArgMax" if op.code == "ARG_MAX" else "ArgMin", x, scalar(axis), output_type=_result_type(op))


@builtin("CUMSUM")
def cumsum(op: Op, x: Value, axis: Value) -> Value:
    return raw("Cumsum", x, scalar(axis), **op.options)


@builtin("SOFTMAX")
def softmax(op: Op, x: Value) -> Value:
    return raw("Softmax", x if op.options["beta"] == 1 else x * op.options["beta"])


@builtin("L2_NORMALIZATION")
def l2_normalisation(op: Op, x: Value) -> Value:
    norm = raw("Sqrt", p.expand_dims(p.reduce_sum(x * x, -1), -1))
    return fused(op, x / p.maximum(norm, p.constant(1e-6, x.dtype)))


@builtin(*_RANDOM)
def random(op: Op, shape: Value) -> Value:
    return raw(_RANDOM[op.code], shape, state_of=op, dtype=_result_type(op), **op.options)


@builtin("MULTINOMIAL")
def multinomial(op: Op, logits: Value, count: Value) -> Value:
    return raw("Multinomial", logits, scalar(count), state_of=op, output_dtype=_result_type(op), **op.options)
