"""The order of a matrix product's sums. It follows from shapes and layouts alone, never from the processor.

Each element is a chain of multiply-adds within a stretch of the depth, plus the earlier stretches. A deep product with
a small result, such as a filter's gradient, would give threads too little to share. Its stretches are dealt to several
parts, whose results a reduction adds.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from thalweg._engine.base import sizes
from thalweg._engine.base.sizes import Size, ceil_div
from thalweg._engine.compiler.layout import Level, Levels

STRETCH = 512  # the most depth that is summed in one chain; a panel of it stays in the second-level cache
_PARTS, _MOST_PARTED_RESULTS = 8, 2**17
_UNCUT = Level(1, 0)


class Stretches(NamedTuple):
    """The depth's levels: `outer` ones, one that is cut into pieces of `step`, and `inner` ones that are kept whole."""

    outer: Levels
    cut: Level
    step: Size
    inner: Levels

    @classmethod
    def of(cls, levels: Levels) -> Stretches:
        # Cutting a level that would have fitted changes nothing, so a symbolic batch is cut without a guard.
        whole, least = len(levels), int(bool(levels) and isinstance(levels[0].size, sizes.Symbolic))
        while whole > least and math.prod(level.size for level in levels[whole - 1 :]) <= STRETCH:
            whole -= 1
        if not whole:
            return cls((), _UNCUT, 1, levels)
        # At sizes where two levels would merge, the stretches differ. Testing for 0 records that as a guard.
        for a, b in itertools.pairwise(levels):
            bool(a.stride - b.size * b.stride)
        inner = levels[whole:]
        return cls(levels[: whole - 1], levels[whole - 1], STRETCH // math.prod(x.size for x in inner), inner)

    @property
    def is_cut(self) -> bool:
        return self.cut is not _UNCUT

    @property
    def cuts(self) -> Size:
        return ceil_div(self.cut.size, self.step)

    @property
    def count(self) -> Size:
        return math.prod(level.size for level in self.outer) * self.cuts

    @property
    def unit(self) -> Size:
        return math.prod(level.size for level in self.inner)

    def parts(self, results: Size) -> int:
        """How many parts a product with so many results has.

        With at most a stretch each, parts change no sum. So a symbolic depth that is usually large needs no guard.
        """
        deep = sizes.typical(self.count) > _PARTS or self.count > _PARTS
        return _PARTS if deep and 1 < results <= _MOST_PARTED_RESULTS else 1
