"""The first step of every raw op's call: it looks for a plan. It is written out for each number of inputs, since a loop
over them would take as long as many plans do.
"""

import functools
from collections.abc import Callable
from typing import Any

from thalweg._engine.core.bound_op import SHAPE_LIKE
from thalweg._engine.core.context import context
from thalweg._engine.core.plans import described
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.runtime.straight_line import Names

SPREAD, PACKED = "*inputs, name=None, **attrs", "inputs, name, attrs"  # the two ways to take arguments

_TEMPLATE = """
def function(plans, general, unkeyed):
    table = plans.table

    def call({parameters}):
        if not context.plain and (context.graph is not None or context.on_gpu):
            return general(inputs, name, attrs, None)
        try:
            [{inputs}] = inputs
            {descriptions}
            key = ({key})
            if attrs:
                for attr in attrs:
                    key += attr, tuple(value) if type(value := attrs[attr]) is list else value
            if plans.decisive:
                for index in plans.decisive:
                    if type(x := inputs[index]) is Tensor and x._array.size <= SHAPE_LIKE:
                        key += (x._array.tobytes(),)
            plan = table.get(key, False)
        except (TypeError, ValueError):
            key = None
        if key is None:
            return unkeyed(inputs, name, attrs)
        if plan and (result := plan({inputs})) is not NotImplemented:
            return result
        return general(inputs, name, attrs, key if plan is False else None)

    return call
"""
_DESCRIPTION = """
            if type(x{i}) is Tensor:
                kind{i}, form{i} = x{i}._dtype, x{i}._array.shape
            elif type(x{i}) is int:
                kind{i}, form{i} = int, x{i}
            else:
                kind{i}, form{i} = None, described(x{i})
"""


@functools.cache
def entry_maker(parameters: str, arity: int) -> Callable[..., Callable[..., Any]]:
    """`maker(plans, general, unkeyed)` gives an entry.

    A call without a plan goes to `general(inputs, name, attrs, key)`, with no key if it can have no plan. One that no
    key can stand for goes to `unkeyed(inputs, name, attrs)`.
    """
    source = _TEMPLATE.format(
        parameters=parameters,
        inputs="".join(f"x{i}, " for i in range(arity)),
        descriptions="".join(_DESCRIPTION.format(i=i) for i in range(arity)),
        key="".join(f"kind{i}, form{i}, " for i in range(arity)),
    )
    return Names(context=context, described=described, Tensor=EagerTensor, SHAPE_LIKE=SHAPE_LIKE).define(source)
