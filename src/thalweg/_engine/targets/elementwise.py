"""Each elementwise primitive in the kernel language."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.primitives import elementwise, special
from thalweg._engine.primitives.graph import NumpyType, Primitive
from thalweg._engine.targets import special_math, vector_math
from thalweg._engine.targets.language import BYTE, FLOAT32, Type, Val


def _extreme(pick: str, loses: Callable[[Val, Val], Val]) -> Callable[[Val, Val], Val]:
    def emit(x: Val, y: Val) -> Val:
        if y.literal is not None and not math.isnan(y.literal):  # as in ReLU: only x can be NaN, and it fails the test
            return x.f.select(loses(x, y), y, x)
        chosen = getattr(x.f, pick)(x, y)
        return x.f.select(x.differs(x), x, chosen) if x.type.kind == "f" else chosen

    return emit


def _floor_divmod(x: Val, y: Val) -> tuple[Val, Val]:
    """Never traps: a divisor of 0 gives 0, and one of -1 wraps."""
    f = x.f
    if x.type.kind == "u":
        divisor = f.select(y.equals(0), 1, y)
        return f.select(y.equals(0), 0, x // divisor), x % divisor
    trapping = y.equals(0) | y.equals(-1)
    divisor = f.select(trapping, 1, y)
    quotient, rest = f.binary("sdiv", x, divisor), f.binary("srem", x, divisor)
    rounded_up = rest.differs(0) & ((rest ^ divisor) < 0)
    return f.select(trapping, x * y, quotient - rounded_up.to(x.type)), f.select(rounded_up, rest + divisor, rest)


def _truncate_mod(x: Val, y: Val) -> Val:
    if x.type.kind == "u":
        return _floor_divmod(x, y)[1]
    return x.f.binary("srem", x, x.f.select(y.equals(0) | y.equals(-1), 1, y))


def _shift(shift: Callable[[Val, Any], Val]) -> Callable[[Val, Val], Val]:
    def emit(x: Val, y: Val) -> Val:
        last = x.type.bits - 1
        within = y.bits_as("u") <= last
        return x.f.select(within, shift(x, y & last), shift(shift(x, last), 1))

    return emit


def _math(name: str) -> Callable[[Val], Val]:
    return lambda x: x.f.math(name, x)


_ANY, _NUMBER, _INTEGER, _FLOAT, _FLOAT32 = "fiub", "fiu", "iu", "f", np.dtype(np.float32)

# primitive -> (the operand kinds, or the one dtype, that native code handles; how)
_EMITTERS: dict[Primitive, tuple[Any, Callable[..., Val]]] = {
    p.add: (_NUMBER, operator.add),
    p.subtract: (_NUMBER, operator.sub),
    p.multiply: (_NUMBER, operator.mul),
    p.divide: (_FLOAT, operator.truediv),
    p.floor_divide: (_INTEGER, lambda x, y: _floor_divmod(x, y)[0]),
    p.floor_mod: (_INTEGER, lambda x, y: _floor_divmod(x, y)[1]),
    p.truncate_mod: (_INTEGER, _truncate_mod),
    p.power: (_FLOAT32, vector_math.power),
    p.maximum: (_ANY, _extreme("larger", operator.le)),
    p.minimum: (_ANY, _extreme("smaller", operator.ge)),
    p.negative: (_NUMBER, operator.neg),
    p.absolute: (_NUMBER, abs),
    p.floor: (_FLOAT, _math("floor")),
    p.ceil: (_FLOAT, _math("ceil")),
    p.rint: (_FLOAT, _math("rint")),
    p.sqrt: (_FLOAT, _math("sqrt")),
    p.exp: (_FLOAT, vector_math.exp),
    p.expm1: (_FLOAT, vector_math.expm1),
    p.log: (_FLOAT, vector_math.log),
    p.log1p: (_FLOAT, vector_math.log1p),
    p.tanh: (_FLOAT, vector_math.tanh),
    p.sin: (_FLOAT32, vector_math.sin),
    p.cos: (_FLOAT32, vector_math.cos),
    p.erf: (_FLOAT32, vector_math.erf),
    p.erfc: (_FLOAT32, vector_math.erfc),
    p.sinh: (_FLOAT, vector_math.sinh),
    p.cosh: (_FLOAT, vector_math.cosh),
    p.asinh: (_FLOAT, vector_math.asinh),
    p.acosh: (_FLOAT, vector_math.acosh),
    p.atanh: (_FLOAT, vector_math.atanh),
    p.tan: (_FLOAT32, vector_math.tan),
    p.asin: (_FLOAT32, vector_math.asin),
    p.acos: (_FLOAT32, vector_math.acos),
    p.atan: (_FLOAT32, vector_math.atan),
    p.atan2: (_FLOAT32, vector_math.atan2),
    p.lgamma: (_FLOAT32, special_math.lgamma),
    p.digamma: (_FLOAT32, special_math.digamma),
    p.erfinv: (_FLOAT32, special_math.erfinv),
    p.ndtri: (_FLOAT32, special_math.ndtri),
    special.expint: (_FLOAT32, special_math.expint),
    special.fresnel_sin: (_FLOAT32, special_math.fresnel(cosine=False)),
    special.fresnel_cos: (_FLOAT32, special_math.fresnel(cosine=True)),
    **{primitive: (_FLOAT32, special_math.bessel(name)) for name, primitive in special.BESSEL.items()},
    p.equal: (_ANY, lambda x, y: x.equals(y)),
    p.not_equal: (_ANY, lambda x, y: x.differs(y)),
    p.less: (_ANY, operator.lt),
    p.less_equal: (_ANY, operator.le),
    p.bitwise_and: ("iub", operator.and_),
    p.bitwise_or: ("iub", operator.or_),
    p.bitwise_xor: ("iub", operator.xor),
    p.invert: ("iub", operator.invert),
    p.count_ones: ("u", lambda x: x.f.math("ctpop", x).to(BYTE)),
    p.shift_left: (_INTEGER, _shift(operator.lshift)),
    p.shift_right: (_INTEGER, _shift(operator.rshift)),
    p.select: (_ANY, lambda condition, x, y: x.f.select(condition, x, y)),
    p.barrier: (_ANY, lambda x: x),
    elementwise.COPY: (_ANY, lambda x: x),
    elementwise.CAST: (_ANY, lambda x, dtype: x.to(Type.of(dtype))),
    elementwise.BITCAST: (_NUMBER, lambda x, dtype: x.bits_as(Type.of(dtype).kind)),
}
_ON_BITS = (p.select, p.barrier, elementwise.COPY, elementwise.CAST, elementwise.BITCAST)
# Rough costs in instructions, for deciding what is worth sharing between threads.
_COSTS = {
    primitive: cost
    for cost, primitives in {
        4: [p.divide],
        6: [p.sqrt],
        20: [p.exp, p.expm1, p.log, p.log1p, p.tanh, p.sinh, p.cosh, p.erf],
        40: [p.erfc, p.erfinv, p.ndtri, p.asin, p.acos, p.atan, p.atan2, p.asinh, p.acosh, p.atanh],
        48: [p.sin, p.cos],
        64: [p.floor_divide, p.floor_mod, p.truncate_mod],
        96: [*special.BESSEL.values()],
        128: [p.power, p.tan, p.lgamma, p.digamma, special.expint, special.fresnel_sin, special.fresnel_cos],
    }.items()
    for primitive in primitives
}


def handles(primitive: Primitive, dtype: NumpyType) -> bool:
    """Whether `emit` can apply the primitive to operands of this dtype."""
    accepted = _EMITTERS[primitive][0] if primitive in _EMITTERS else ""
    if Type.of(dtype).is_narrow:
        dtype = np.dtype(np.float32)
    return dtype.kind in accepted if isinstance(accepted, str) else dtype == accepted


def emit(primitive: Primitive, *operands: Val, **params: Any) -> Val:
    """Applies a primitive to scalars or vectors."""
    type = operands[-1].type
    if not type.is_narrow or primitive in _ON_BITS:
        return _EMITTERS[primitive][1](*operands, **params)
    result = emit(primitive, *[x.to(FLOAT32) for x in operands], **params)
    return result.to(type) if result.type.kind == "f" else result


def cost(primitive: Primitive) -> int:
    """About how many instructions `emit` takes."""
    return _COSTS.get(primitive, 1)
