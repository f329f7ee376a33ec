"""How the meaning of a TFLite op is written, and which meaning an operator gets.

A rule is called as `rule(op, *inputs)`, on nodes or on NumPy arrays, with None for an optional input that is absent. It
returns a value, or a list with one for each output. It raises BadOperand or Unsupported with only the cause. If it
needs an operand's value and raises NotStatic, it runs on arrays, between compiled segments.

A quantised tensor's value is its stored integers. Its scales and zero points are in `op.inputs` and `op.outputs`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import as_dtype
from thalweg._engine.base.errors import Unsupported
from thalweg._engine.core import registry
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.formats.tflite import Tensor
from thalweg._engine.primitives.graph import Node

Rule = Callable[..., Any]
PLAIN: dict[str, Rule] = {}
QUANTISED: dict[str, Rule] = {}
OTHERS = "others"  # the key of the quantised rule for ops that have none of their own
_ANY_TENSORS: set[str] = set()


@dataclass(eq=False)
class Op:
    """An operator, with the descriptions of its tensors."""

    code: str
    version: int
    options: dict[str, Any]
    custom_options: bytes
    inputs: list[Any]  # each a Tensor, or None
    outputs: list[Tensor]
    intermediates: list[Tensor]
    machine: Any  # the model's subgraphs and state

    def update(self, position: int, value: p.Value) -> None:
        """Sets the variable tensor that is the input at this position."""
        p.write(self.machine.storage(self.inputs[position]), value)


def _registering(table: dict[str, Rule], codes: tuple[str, ...]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(codes, rule))
        return rule

    return register


def builtin(*codes: str, any_tensors: bool = False) -> Callable[[Rule], Rule]:
    """Registers a rule for ops on tensors that aren't quantised, or with `any_tensors` for all, as suits a reshape."""
    _ANY_TENSORS.update(codes if any_tensors else ())
    return _registering(PLAIN, codes)


def quantised(*codes: str) -> Callable[[Rule], Rule]:
    """Registers a rule for operators that have a quantised input or output. It comes before any other."""
    return _registering(QUANTISED, codes)


def is_quantised(tensor: Tensor | None) -> bool:
    """Whether the tensor's integers stand for real numbers."""
    return tensor is not None and tensor.quantization is not None and tensor.dtype.kind in "iu"


def rule_for(op: Op) -> Rule:
    """The operator's meaning. If it has none, raises Unsupported with what to call it in a list."""
    if any(map(is_quantised, [*op.inputs, *op.outputs])):
        if op.code in QUANTISED:
            return QUANTISED[op.code]
        if op.code in PLAIN and op.code not in _ANY_TENSORS:
            return QUANTISED[OTHERS]
    if op.code not in PLAIN:
        raise Unsupported(op.code)
    return PLAIN[op.code]


def raw(name: str, *inputs: Any, state_of: Op | None = None, **attrs: Any) -> Any:
    """A raw op's meaning, with its checks, on values or lists of them. It gives a list, unless it has one output.

    A raw op with state, such as a random stream, keeps it for as long as the operator `state_of`.
    """
    op = registry.op(name)
    groups = [x if isinstance(x, list) else [x] for x in inputs]
    flat, counts = [x for group in groups for x in group], tuple(map(len, groups))
    bound = BoundOp(op, op.signature.resolve([as_dtype(x.dtype) for x in flat], counts, attrs), counts)
    if state_of is not None:
        bound = state_of.machine.resources.setdefault(state_of, bound)
    results = [as_value(x, dtype.numpy) for x, dtype in zip(bound.evaluate(flat), bound.output_dtypes)]
    return results[0] if bound.single else results


def like_raw(pairs: str, any_tensors: bool = False) -> None:
    """Registers each op in "CODE=RawOp ..." as that raw op, with the same inputs and its options as attributes."""
    for code, name in (pair.split("=") for pair in pairs.split()):
        builtin(code, any_tensors=any_tensors)(lambda op, *inputs, name=name: raw(name, *inputs, **op.options))


def scalar(x: p.Value) -> p.Value:
    """An operand that is one number. Files often hold it as a vector."""
    return raw("Reshape", x, p.constant((), np.int32))


def as_value(x: Any, dtype: Any = None) -> p.Value:
    """A node if a graph is being built, and otherwise an array."""
    return x if type(x) is Node else p.constant(x, dtype)


BOUNDS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def activate(x: p.Value, activation: str) -> p.Value:
    """Applies an activation function, given by its name in the schema."""
    if activation == "NONE":
        return x
    if activation == "TANH":
        return raw("Tanh", x)
    if activation not in BOUNDS:
        raise Unsupported(f"the activation {activation} is not supported")
    low, high = BOUNDS[activation]
    x = p.maximum(x, p.constant(low, x.dtype))
    return x if high is None else p.minimum(x, p.constant(high, x.dtype))


def fused(op: Op, x: p.Value, bias: p.Value | None = None) -> p.Value:
    """Adds a bias along the last axis, if there is one, and applies the operator's fused activation."""
    if bias is not None:
        x = raw("AddV2", x, raw("Reshape", bias, p.from_sizes(x.shape[-1:], np.dtype(np.int32))))
    return activate(x, op.options["fused_activation_function"])
