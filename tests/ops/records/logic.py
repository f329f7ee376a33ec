import functools

import numpy as np

from tests.ops.record import INTEGERS, Call, Record
from tests.ops.records.arithmetic import every_way, ties, unbroadcastable

record = functools.partial(Record, differentiable=False)
ORDERED = ("float32", "int64", "uint8")


def table(a):
    x = a(17)
    return [Call(x[:5, None], x)]


def bits(a):
    return [Call(a(2, 17, low=-100, high=100), a(17, low=-100, high=100))]


def special(a):
    return [Call(a.of([np.nan, np.inf, -np.inf, 0, -3]))]


RECORDS = [
    *(
        record(name, table, ["float32", "int64", "bool", "string"], ties, unbroadcastable)
        for name in ("Equal", "NotEqual")
    ),
    *(record(name, table, ORDERED, ties) for name in ("Less", "LessEqual", "Greater", "GreaterEqual")),
    *(record(name, special, ["float32", "float64", "bfloat16"]) for name in ("IsNan", "IsInf", "IsFinite")),
    *(record(name, bits, ["bool"]) for name in ("LogicalAnd", "LogicalOr", "math.logical_xor")),
    record("LogicalNot", lambda a: [Call(a(35))], ["bool"], bad=lambda a: [Call(np.arange(2))]),
    *(record(name, bits, INTEGERS) for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    record("Invert", lambda a: [Call(a(35))], INTEGERS),
    record("comparison operators", table, ["float32", "int64"], function=every_way("eq", "ne", "lt", "le", "gt", "ge")),
    record(
        "equality of unlike shapes",
        table,
        ["float32"],
        unbroadcastable,
        function=lambda tf, x, y: [x == y, x != y, tf.constant([x == None, x != None])],  # noqa: E711
    ),
    record("bitwise operators", bits, ["int32"], function=every_way("and_", "or_", "xor")),
    record(
        "logical operators",
        bits,
        ["bool", "uint8"],
        bad=lambda a: [Call(np.ones(2), np.ones(2))],
        function=lambda tf, x, y: [x & y, x | y, x ^ y, ~x],
    ),
]
