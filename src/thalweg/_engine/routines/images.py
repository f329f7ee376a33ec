"""Native loops over images and boxes."""

from typing import Any

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import BOOL, FLOAT32, Val


@routine
def filter_separably(f: Routine, images: Elements, result: Elements, row: Elements, *taps: Elements, few: int) -> None:
    """Multiplies images[batch, height, width * channels] by a sparse matrix down, and by another across.

    `taps` has each matrix in compressed rows: where each starts, source pixels, weights. An item is one of the result's
    rows, and `row` is working space. `few` is the number of channels if they fit in a vector, and otherwise 0.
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
def suppress_boxes(
    f: Routine, boxes: Elements, ranked: Elements, counts: Elements, chosen: Elements, kept: Elements, threshold: Val
) -> None:
    """Greedy non-maximum suppression of boxes[batch, count, classes or 1, 4]. An item is one class of one image.

    The first counts[batch, classes] of ranked[batch, classes, count] are the candidates. Those that survive go to
    chosen[batch, classes, limit], and their number to `counts`. kept[threads, 5, limit + 16] is working space.
    """
    lanes = f.machine.lanes(FLOAT32)
    with f.items() as item:
        image, kind = item // ranked.shape[1], item % ranked.shape[1]
        taken, rank = f.variable(0), f.variable(0)
        with f.repeat() as stop_if:
            stop_if((rank.get() >= counts[image, kind]) | (taken.get() >= chosen.shape[2]))
            box = ranked[image, kind, rank.get()]
            rank.set(rank.get() + 1)
            y0, x0, y1, x1 = (boxes[image, box, kind % boxes.shape[2], side] for side in range(4))
            top, left, bottom, right = f.smaller(y0, y1), f.smaller(x0, x1), f.larger(y0, y1), f.larger(x0, x1)
            area = (bottom - top) * (right - left)
            start, count, overlaps = f.variable(0), taken.get(), f.variable(0, BOOL)
            with f.repeat() as leave_if:
                leave_if((start.get() >= count) | overlaps.get())
                other = [kept.vector((f.thread, field, start.get()), lanes) for field in range(5)]
                tall = f.larger(f.smaller(other[2], bottom) - f.larger(other[0], top), 0)
                shared = tall * f.larger(f.smaller(other[3], right) - f.larger(other[1], left), 0)
                too_much = shared / (other[4] + area - shared) > threshold.to(FLOAT32)  # not if both are empty: NaN
                too_much &= f.first_lanes(count - start.get(), lanes)
                overlaps.set(f.intrinsic(f"vector.reduce.or.{too_much.type.suffix}", BOOL, too_much))
                start.set(start.get() + lanes)
            with f.when(~overlaps.get()):
                for field, value in enumerate((top, left, bottom, right, area)):
                    kept[f.thread, field, count] = value
                chosen[image, kind, count] = box
                taken.set(count + 1)
        counts[image, kind] = taken.get()
