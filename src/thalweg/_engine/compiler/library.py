"""Hands products to libraries, which know only strided matrices and convolutions of dense images."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from thalweg._engine import primitives as p
from thalweg._engine.base.sizes import Size
from thalweg._engine.compiler.layout import Level, Levels, stride_of
from thalweg._engine.compiler.narrow import unwidened
from thalweg._engine.primitives.graph import Graph, Node, rewrite_deeply
from thalweg._engine.primitives.reductions import DOT, LIBRARY_DOT


def with_library_products(graph: Graph, is_native: Callable[[Node], bool]) -> Graph:
    """The same graph, with no native DOT. A product of integers becomes a reduction."""

    def replace(result: Graph, node: Node, operands: Sequence[Node]) -> Node | None:
        if node.primitive is not DOT or not is_native(node):
            return None
        if node.dtype.kind == "f":
            return LIBRARY_DOT(*unwidened(*operands))
        return p.reduce_sum(p.expand_dims(operands[0], -1) * p.expand_dims(operands[1], -3), -2)

    return rewrite_deeply(graph, replace)


class Matrices(NamedTuple):
    """A batch of matrices, each of which is stored by rows or else by columns."""

    by_rows: bool
    pitch: Size  # the elements from one of those to the next
    batch_stride: Size

    @classmethod
    def of(cls, batch: Levels, rows: Levels, columns: Levels) -> Matrices | None:
        """None if these levels can't be described so."""
        apart = stride_of(batch)
        if apart is None or apart < 0 or len(rows) > 1 or len(columns) > 1:
            return None
        for by_rows, lines, within in ((True, rows, columns), (False, columns, rows)):
            length, step = within[0] if within else (1, 1)
            pitch = lines[0].stride if lines else length
            if step == 1 and pitch >= length:
                return cls(by_rows, pitch, apart)
        return None


class Convolution(NamedTuple):
    """Windows over dense images[count, height, width, channels]. Each pair is for the height and the width."""

    count: Size
    image: tuple[int, int]
    channels: int
    taps: tuple[int, int]
    strides: tuple[int, int]
    dilations: tuple[int, int]
    places: tuple[int, int]  # of a window in an image

    @classmethod
    def of(cls, places: Levels, taps: Levels, elements: Size) -> Convolution | None:
        """What a matrix with a window in each row is a view of, if it starts a buffer of so many elements.

        A layout doesn't say where a pixel ends. Any answer whose addresses are right gives the same product.
        """
        if not (1 <= len(places) <= 3 and 1 <= len(taps) <= 3) or taps[-1].stride != 1:
            return None
        if len(places) == 1 or (len(places) == 2 and len(taps) > 1):  # one image
            places = (Level(1, elements), *places)
        (count, apart), *within = places
        numbers = [n for level in (*within, *taps) for n in level]
        if not all(type(n) is int and n > 0 for n in (apart, *numbers)) or count * apart > elements:
            return None
        place_down, place_across = within if len(within) == 2 else (Level(1, apart), *within)
        tap_down = taps[0] if len(taps) > 1 else Level(1, place_down.stride)
        pitch = math.gcd(apart, place_down.stride, tap_down.stride)
        channels = math.gcd(pitch, place_across.stride, taps[-1].size)
        tap_across = taps[1] if len(taps) == 3 else Level(taps[-1].size // channels, channels)
        if len(taps) == 3 and (channels != taps[-1].size or tap_across.stride % channels):
            return None
        found = cls(
            count,
            (apart // pitch, pitch // channels),
            channels,
            (tap_down.size, tap_across.size),
            (place_down.stride // pitch, place_across.stride // channels),
            (tap_down.stride // pitch, tap_across.stride // channels),
            (place_down.size, place_across.size),
        )
        # A library takes every window that fits.
        axes = zip(found.image, found.taps, found.strides, found.dilations)
        fitting = tuple((size - (n - 1) * gap - 1) // stride + 1 for size, n, stride, gap in axes)
        return found if fitting == found.places else None
