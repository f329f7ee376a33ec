"""Native loops over images."""

import itertools
from typing import Any

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT32, INDEX, Val


def few_channels(channels: int) -> int:
    """The constant `few` of these routines: the number of channels if there is code for just that many, or else 0."""
    return channels if channels <= 4 else 0


@routine
def filter_separably(f: Routine, images: Elements, result: Elements, row: Elements, *taps: Elements, few: int) -> None:
    """Multiplies images[batch, height, width * channels] by a sparse matrix down, and by another across.

    `taps` has each matrix in compressed rows: where each starts, source pixels, weights. An item is one of the result's
    rows, and `row` is working space.
    """
    widest, (_, height, width, channels) = f.machine.lanes(FLOAT32), result.shape

    def weighted(matrix: tuple[Elements, ...], line: Val, lanes: int, read: Any) -> Val:
        starts, sources, weights = matrix
        total = f.variable(0, FLOAT32.by(lanes))
        with f.range(starts[line], starts[line + 1]) as tap:
            total.set(total.get() + read(sources[tap]).to(FLOAT32) * weights[tap])
        return total.get()

    with f.items() as item:
        image, y = item // height, item % height

        def down(i: Val, lanes: int) -> None:
            row[f.thread, i] = weighted(taps[:3], y, lanes, lambda source: images.vector((image, source, i), lanes))

        f.sweep(images.shape[2], widest, down)
        with f.range(0, width) as x:

            def across(c: Any, lanes: int) -> None:
                result[image, y, x, c] = weighted(
                    taps[3:], x, lanes, lambda source: row.vector((f.thread, source * channels + c), lanes)
                )

            if few:
                across(0, few if few > 1 else 0)
            else:
                f.sweep(channels, widest // 2, across)


@routine
def outline_boxes(f: Routine, images: Elements, boxes: Elements, colours: Elements) -> None:
    """Draws boxes[batch, count, 4], in whole pixels, on images[batch, height, width, channels]. An item is an image."""
    _, height, width, channels = images.shape
    with f.items() as image, f.range(0, boxes.shape[1]) as box:
        top, left, bottom, right = (boxes[image, box, side] for side in range(4))

        def paint(y: Val, x: Val) -> None:
            with f.range(0, channels) as c:
                images[image, y, x, c] = colours[box % colours.shape[0], c]

        with f.when((top <= bottom) & (left <= right)):
            for y in (top, bottom):
                with f.when((y >= 0) & (y < height)), f.range(f.larger(left, 0), f.smaller(right + 1, width)) as i:
                    paint(y, i)
            for x in (left, right):
                with f.when((x >= 0) & (x < width)), f.range(f.larger(top, 0), f.smaller(bottom + 1, height)) as i:
                    paint(i, x)


@routine
def spread_crops(f: Routine, grads: Elements, which: Elements, result: Elements, *grid: Elements, few: int) -> None:
    """Adds each sample of grads[box, y, x] to its four neighbours in result[which[box]]. An item is one image.

    `grid` has, for the rows and then the columns, the pixel before each sample, the one after, and that one's weight.
    """
    count, rows, columns, channels = grads.shape

    def neighbours(axis: tuple[Elements, ...], box: Val, i: Val) -> list[tuple[Val, Val]]:
        before, after, weight = (part[box, i] for part in axis)
        return [(before, 1 - weight), (after, weight)]

    with f.items() as image, f.range(0, count) as box:
        ours = which[box].to(INDEX).equals(image)
        with f.when(ours), f.range(0, rows) as y, f.range(0, columns) as x:
            corners = list(itertools.product(neighbours(grid[:3], box, y), neighbours(grid[3:], box, x)))

            def add(c: Any, lanes: int) -> None:
                grad = grads.vector((box, y, x, c), lanes)
                for (row, down), (column, across) in corners:
                    place = image, row, column, c
                    result[place] = result.vector(place, lanes) + grad * (down * across)

            if few:  # a short vector would wait for the stores of the last sample, which it overlaps
                for c in range(few):
                    add(c, 0)
            else:
                f.sweep(channels, f.machine.lanes(FLOAT32), add)
