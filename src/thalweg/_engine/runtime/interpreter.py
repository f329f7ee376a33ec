"""Runs a list of steps: NumPy calls for single nodes, and native calls for whole regions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.gpu import GpuArray, on_host
from thalweg._engine.primitives import effects, views
from thalweg._engine.primitives.graph import CONSTANT, QUIET, Kind, Node, NumpyType
from thalweg._engine.runtime import complex_steps

Runnable = Callable[[Sequence[Array]], list[Array]]


class Step(NamedTuple):
    """A call that gives one node's value, or a list with the values of several."""

    function: Callable[..., Any]
    operands: Sequence[Node]
    results: Node | Sequence[Node]


def numpy_step(node: Node, symbol_values: Sequence[int]) -> Step:
    """The step that runs one node's NumPy meaning."""
    params = {name: sizes.evaluate(value, symbol_values) for name, value in node.params.items()}
    if node.dtype.kind == "c" and node.primitive.kind in (Kind.ELEMENTWISE, Kind.OTHER):
        shapes = [sizes.evaluate(x.shape, symbol_values) for x in node.operands]
        large = max(map(math.prod, shapes), default=0) >= complex_steps.MANY and all(map(all, shapes))
        if large and (quicker := complex_steps.quicker(node.primitive, node.dtype, shapes, params)):
            return Step(quicker, node.operands, node)
    return Step(partial(node.primitive.numpy, **params) if params else node.primitive.numpy, node.operands, node)


def with_downloads(step: Step) -> Step:
    """A node's step, for operands that may be on a GPU. They stay there if it only reshapes or picks one."""
    assert isinstance(step.results, Node)
    if step.results.primitive in (views.RESHAPE, effects.RESULT):
        return step
    return step._replace(function=lambda *values: step.function(*map(on_host, values)))


def _left_in_place(value: Any, dtype: NumpyType) -> Any:
    return value if type(value) is GpuArray else np.asarray(value, dtype)


def picker(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """A function that gives these items of a list, several times sooner than a comprehension would."""
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def runnable(inputs: Sequence[Node], steps: Sequence[Step], outputs: Sequence[Node], on_gpu: bool = False) -> Runnable:
    """A function from the inputs' arrays to the outputs'. Each value is dropped after its last use."""
    slots = {node: slot for slot, node in enumerate(inputs)}
    initial: list[Any] = []

    def slot(node: Node) -> int:
        if node not in slots:
            slots[node] = len(inputs) + len(initial)
            initial.append(node.known if node.primitive is CONSTANT else None)
        return slots[node]

    returned = [slot(node) for node in outputs]
    needed_later, code = set(returned), []
    for function, operands, results in reversed(steps):
        reads = [slot(node) for node in operands]
        writes = slot(results) if isinstance(results, Node) else [slot(node) for node in results]
        origin = results.origin if isinstance(results, Node) and "graphs" not in results.params else ""
        code.append((function, picker(reads), writes, tuple(set(reads) - needed_later), origin))
        needed_later.update(reads)
    code.reverse()
    as_output: Any = _left_in_place if on_gpu else np.asarray
    pick_outputs, types = picker(returned), [node.dtype for node in outputs]

    def run(arguments: Sequence[Array]) -> list[Array]:
        values = [*arguments, *initial]
        for function, pick, writes, finished, origin in code:
            try:
                result = function(*pick(values))
            except BadOperand as fault:
                raise located(fault, origin) from None
            if type(writes) is int:
                values[writes] = result
            else:
                for i, value in zip(writes, result):  # type: ignore[arg-type]
                    values[i] = value
            for i in finished:
                values[i] = None
        return list(map(as_output, pick_outputs(values), types))

    return lambda arguments: QUIET.copy().run(run, arguments)


def located(fault: BadOperand, origin: str) -> BadOperand:
    """A fault that says which op of the user's program it comes from."""
    return BadOperand(f"{fault}. In {origin}") if origin else fault
