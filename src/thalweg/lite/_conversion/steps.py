"""A TFLite model while it is being made: values are objects rather than indices, so that passes can rewrite it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.shapes import TensorShape

HANDLE = np.dtype("V1")  # stands for the type of a variable's handle in the model


class Grid(NamedTuple):
    """Integers q that stand for `scale * (q - zero)`. With several scales, each is for one position along `axis`."""

    scale: tuple[float, ...]
    zero: int = 0
    axis: int = 0


@dataclass(eq=False)
class Value:
    """A tensor. A TensorList is the stack of its elements."""

    dtype: np.dtype[Any]
    shape: TensorShape
    name: str = ""
    data: Any = None  # a constant's array
    grid: Grid | None = None


def constant(data: Any, dtype: Any = None, name: str = "", grid: Grid | None = None) -> Value:
    """A value that is stored in the model."""
    array: Array = np.asarray(data, dtype)
    return Value(array.dtype, TensorShape(array.shape), name, array, grid)


@dataclass(eq=False)
class Step:
    """A builtin op. An option that is a `Body` stands for its subgraph's index."""

    op: str
    inputs: list[Value]
    outputs: list[Value]
    options: dict[str, Any] = field(default_factory=dict)
    source: str = ""  # the raw op that it comes from
    origin: str = ""  # the user's line
    problem: str = ""  # why LiteRT can't run it; this only matters if the step turns out to be needed

    @property
    def bodies(self) -> list[Body]:
        return [option for option in self.options.values() if isinstance(option, Body)]

    @property
    def has_effects(self) -> bool:
        return not self.outputs or any(step.has_effects for body in self.bodies for step in body.steps)


@dataclass(eq=False)
class Body:
    """A subgraph."""

    name: str
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def readers(self) -> defaultdict[Value, list[Step | None]]:
        """The steps that read each value, once for each use, with None for its use as an output."""
        found: defaultdict[Value, list[Step | None]] = defaultdict(list)
        for step in self.steps:
            for x in step.inputs:
                found[x].append(step)
        for x in self.outputs:
            found[x].append(None)
        return found

    def prune(self) -> None:
        """Drops the steps that no output needs."""
        live, kept = set(self.outputs), []
        for step in reversed(self.steps):
            if step.has_effects or not live.isdisjoint(step.outputs):
                live.update(step.inputs)
                kept.append(step)
        self.steps = kept[::-1]

    def family(self) -> Iterator[Body]:
        """This body, and those of the loops and branches within it."""
        yield self
        for step in self.steps:
            for body in step.bodies:
                yield from body.family()
