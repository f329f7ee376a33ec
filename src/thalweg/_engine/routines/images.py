"""Native loops over images."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT32, FLOAT64, INDEX, Val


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


@routine
def slopes_of_boxes(
    f: Routine, grads: Elements, images: Elements, boxes: Elements, which: Elements, result: Elements, *, few: int
) -> None:
    """The gradient of bilinear crops of images[which[box]] at their boxes' sides. An item is one box."""
    channels, widest = grads.shape[3], f.machine.lanes(FLOAT32)
    with f.items() as box:
        sides, image = [boxes[box, side] for side in range(4)], which[box].to(INDEX)
        f.fail_if(sum((side * 0.0 for side in sides[1:]), sides[0] * 0.0).differs(0), "the boxes must be finite")
        outside = (image < 0) | (image >= images.shape[0])
        f.fail_if(outside, "box index {} is outside [0, {})", image, images.shape[0])
        totals = [f.variable(0, FLOAT64) for _ in sides]

        @contextmanager
        def samples(axis: int) -> Iterator[tuple[Any, ...]]:
            """Those inside the image: the number, the pixels around it, the later one's weight, the sides' shares."""
            start, end, count, last = *sides[axis::2], grads.shape[1 + axis], images.shape[1 + axis] - 1
            span, steps = last.to(FLOAT32), (count - 1).to(FLOAT32)
            with f.range(0, count) as i:
                spaced = start * span + i.to(FLOAT32) * ((end - start) * span / steps)
                place = f.select(count > 1, spaced, (start + end) * 0.5 * span)
                share = f.select(count > 1, i.to(FLOAT32) / steps, 0.5)
                with f.when((place >= 0) & (place <= span)):
                    pixels = [f.smaller(f.math(name, place).to(INDEX), last) for name in ("floor", "ceil")]
                    yield i, pixels, place - f.math("floor", place), [(1 - share) * span, share * span]

        with samples(0) as (y, rows, down, y_shares), samples(1) as (x, columns, across, x_shares):
            slopes = [f.variable(0, FLOAT32) for _ in range(2)]

            def add(c: Any, lanes: int) -> None:
                a, b, p, q = (images.vector((image, i, j, c), lanes).to(FLOAT32) for i in rows for j in columns)
                for slope, near, far, weight in zip(slopes, (p - a, b - a), (q - b, q - p), (across, down)):
                    term = grads.vector((box, y, x, c), lanes) * (near + (far - near) * weight)
                    slope.set(slope.get() + _sum_of_lanes(term))

            if few:
                add(0, few if few > 1 else 0)
            else:
                f.sweep(channels, widest, add)
            for axis, shares in enumerate((y_shares, x_shares)):
                for total, share in zip(totals[axis::2], shares):
                    total.set(total.get() + (slopes[axis].get() * share).to(FLOAT64))
        for side, total in enumerate(totals):
            result[box, side] = total.get().to(FLOAT32)


def _sum_of_lanes(x: Val) -> Val:
    while (half := x.type.lanes // 2) > 2:
        x = x.shuffle(range(half)) + x.shuffle(range(half, 2 * half))
    return sum(map(x.lane, range(1, x.type.lanes)), x.lane(0)) if x.type.lanes else x
