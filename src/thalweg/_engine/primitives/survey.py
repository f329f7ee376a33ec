"""A model's primitives for use outside Python, and the ops that stand in the way."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from thalweg._engine.primitives.graph import Graph, Node, NumpyType

_GUESSED_SIZE = 2


@dataclasses.dataclass
class Survey:
    """A lowering that goes on past an op that fails, with new inputs for its results, to find all such ops.

    `core/survey.py` makes one from a function, and `lite/survey.py` from a TFLite model.
    """

    graph: Graph = dataclasses.field(default_factory=Graph)
    inputs: dict[str, Node] = dataclasses.field(default_factory=dict)
    outputs: Mapping[str, Node] = dataclasses.field(default_factory=dict)
    obstacles: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # an op's origin, and what is wrong
    _guessed: bool = False

    def input(self, name: str, dtype: NumpyType, shape: tuple[int, ...]) -> Node:
        """Adds one of the model's inputs."""
        self.inputs[name] = self.graph.input(dtype, shape)
        return self.inputs[name]

    def stand_in(self, dtype: NumpyType, shape: Iterable[int | None]) -> Node:
        """Takes the place of a result of an op that wasn't lowered. None is a size that only the op could tell."""
        self._guessed |= None in (shape := tuple(shape))
        return self.graph.input(dtype, tuple(_GUESSED_SIZE if size is None else size for size in shape))

    def keep(self, nodes: Iterable[Node | None]) -> None:
        """Makes sure that the work behind these nodes is looked at, though its user wasn't lowered."""
        self.graph.outputs += [x for x in nodes if x is not None and x.dtype != object]

    def stalled(self, origin: str) -> None:
        self.obstacles.append((origin, "has shapes that depend on values, or runs in Python"))

    def failed(self, origin: str, fault: Exception) -> None:
        if not self._guessed:  # or else the guess may be to blame
            self.obstacles.append((origin, f"fails: {fault}"))
