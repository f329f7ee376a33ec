"""Native loops for non-maximum suppression."""

import math
from collections.abc import Sequence

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets import vector_math
from thalweg._engine.targets.language import BOOL, FLOAT32, INDEX, Val


def _box(f: Routine, boxes: Elements, *index: Val) -> list[Val]:
    """Top, left, bottom, right and area, from any two opposite corners."""
    y0, x0, y1, x1 = (boxes[(*index, side)] for side in range(4))
    return [f.smaller(y0, y1), f.smaller(x0, x1), f.larger(y0, y1), f.larger(x0, x1), abs((y1 - y0) * (x1 - x0))]


def _intersection_over_union(f: Routine, a: Sequence[Val], b: Sequence[Val]) -> Val:
    tall, wide = (f.larger(f.smaller(a[i + 2], b[i + 2]) - f.larger(a[i], b[i]), 0) for i in range(2))
    return f.larger(tall * wide / (a[4] + b[4] - tall * wide), 0)  # two empty boxes give 0, not NaN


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
            sides = _box(f, boxes, image, box, kind % boxes.shape[2])
            start, count, overlaps = f.variable(0), taken.get(), f.variable(0, BOOL)
            with f.repeat() as leave_if:
                leave_if((start.get() >= count) | overlaps.get())
                other = [kept.vector((f.thread, field, start.get()), lanes) for field in range(5)]
                too_much = _intersection_over_union(f, other, sides) > threshold.to(FLOAT32)
                too_much &= f.first_lanes(count - start.get(), lanes)
                overlaps.set(too_much.any())
                start.set(start.get() + lanes)
            with f.when(~overlaps.get()):
                for field, value in enumerate(sides):
                    kept[f.thread, field, count] = value
                chosen[image, kind, count] = box
                taken.set(count + 1)
        counts[image, kind] = taken.get()


@routine
def rescore_boxes(
    f: Routine,
    boxes: Elements,
    scores: Elements,
    heap: Elements,
    seen: Elements,
    chosen: Elements,
    parameter: Val,
    lowest: Val,
    *,
    soft: bool,
) -> None:
    """Takes the best box again and again, and lowers the `scores` of those that it overlaps.

    If `soft`, a score falls by a Gaussian of the intersection over union (Bodla and others, 2017), and `parameter` is
    sigma. Otherwise `boxes` holds each pair's overlap, and one over `parameter` removes a box. `heap` starts as the
    candidates in order. A score is brought up to date only at its top; `seen` counts the chosen that it allows for.
    """
    taken, parameter = f.variable(0), parameter.to(FLOAT32)

    def better(a: Val, b: Val) -> Val:
        return (scores[a] > scores[b]) | (scores[a].equals(scores[b]) & (a < b))

    def lowered(box: Val, earlier: Val) -> Val:
        if not soft:
            return f.select(boxes[box, earlier] > parameter, -math.inf, scores[box])
        overlap = _intersection_over_union(f, _box(f, boxes, box), _box(f, boxes, earlier))
        return scores[box] * vector_math.exp(overlap * overlap * (-0.5 / parameter))

    size = f.variable(heap.shape[0])
    with f.repeat() as stop_if:
        stop_if(size.get().equals(0) | (taken.get() >= chosen.shape[0]))
        box = heap[0]
        before = scores[box]
        with f.range(seen[box], taken.get()) as i:
            scores[box] = lowered(box, chosen[i])
        seen[box], unchanged = taken.get(), scores[box].equals(before)
        with f.when(unchanged):
            chosen[taken.get()] = box
            taken.set(taken.get() + 1)
        with f.when(unchanged | ~(scores[box] > lowest.to(FLOAT32))):
            size.set(size.get() - 1)
            heap[0] = heap[size.get()]
        place, sinking = f.variable(0), heap[0]
        with f.repeat() as settled_if:
            left = place.get() * 2 + 1
            settled_if(left >= size.get())
            right = f.smaller(left + 1, size.get() - 1)
            child = f.select(better(heap[right], heap[left]), right, left)
            settled_if(better(sinking, heap[child]))
            heap[place.get()], heap[child] = heap[child], sinking
            place.set(child)


@routine
def merge_classes(
    f: Routine, boxes: Elements, scores: Elements, chosen: Elements, counts: Elements, *others: Elements, clip: bool
) -> None:
    """Lists each image's best survivors of `suppress_boxes`, the lower class first among equals. An item is an image.

    `others` has working space like `counts`, which is zero, and then the boxes, scores, classes and number to fill in.
    """
    used, best_boxes, best_scores, best_classes, valid = others
    with f.items() as image, f.repeat() as stop_if:
        place, best, winner = valid[image], f.variable(-math.inf, FLOAT32), f.variable(-1)
        stop_if(place.to(INDEX) >= best_scores.shape[1])
        with f.range(0, counts.shape[1]) as kind, f.when(used[image, kind] < counts[image, kind]):
            score = scores[image, kind, chosen[image, kind, used[image, kind]]]
            winner.set(f.select(score > best.get(), kind, winner.get()))
            best.set(f.larger(score, best.get()))
        stop_if((kind := winner.get()) < 0)
        box = chosen[image, kind, used[image, kind]]
        for side in range(4):
            x = boxes[image, box, kind % boxes.shape[2], side]
            best_boxes[image, place, side] = f.select(x < 0, 0, f.select(x > 1, 1, x)) if clip else x
        best_scores[image, place], best_classes[image, place] = best.get(), kind.to(FLOAT32)
        used[image, kind] += 1
        valid[image] = place + 1
