"""Stand-ins for the nodes that Thalweg can't run. A graph may hold them, and writes them back as they came."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import Unsupported
from thalweg._engine.core import registry
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.raw_op import RawOp
from thalweg._engine.core.signature import Signature


class Foreign(NamedTuple):
    """What is kept of such a node."""

    proto: Any  # its NodeDef
    functions: list[Any]  # the FunctionDefs that it uses
    outputs: list[str]  # how a function spells each of its outputs, after the node's name
    problem: str


def _refuse(inputs: list[p.Value], *, _foreign: Foreign) -> None:
    p.require_eager()  # so that a branch which isn't taken doesn't fail
    raise Unsupported(_foreign.problem.removesuffix("."))


def bind(foreign: Foreign, attrs: dict[str, Any], inputs: int, results: Sequence[DType], effects: bool) -> BoundOp:
    """An op that fails when it runs, with these decoded attributes, number of inputs and dtypes of outputs."""
    signature = Signature("Foreign(inputs: *_inputs) -> outputs: *_outputs", _refuse, {}, {})
    signature.name = foreign.proto.op
    op = RawOp(signature, _refuse, ranks={}, shape=None, work=lambda inputs, _foreign: 0, state=None)
    op.effects, op.gradient_function = effects, registry.gradient(op.name)
    return BoundOp(op, {**attrs, "_foreign": foreign, "_outputs": tuple(results)}, (inputs,))
