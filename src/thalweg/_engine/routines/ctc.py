"""Connectionist temporal classification (Graves and others, 2006). Probabilities are logarithms, in float64."""

import math
from collections.abc import Callable

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets import vector_math
from thalweg._engine.targets.language import FLOAT64, Val

LANES = 8  # states that are updated at once
MARGIN = 2  # impossible states at each end of a row, so that a step needs no test for the ends
ROWS = 5  # of working space for each thread of `align`
NEVER = -math.inf


def _either(*terms: Val) -> Val:
    """The logarithm of the sum of the exponentials."""
    f, top = terms[0].f, terms[0]
    for term in terms[1:]:
        top = f.larger(top, term)
    top = f.select(top.equals(NEVER), 0, top)
    first, *others = (vector_math.exp(term - top) for term in terms)
    return top + vector_math.log(sum(others, first))


@routine
def align(
    f: Routine, scores: Elements, lengths: Elements, classes: Elements, counts: Elements, merge: Val,
    forward: Elements, rows: Elements, losses: Elements, gradient: Elements,
) -> None:  # fmt: skip
    """The forward-backward algorithm. It subtracts from `gradient` the chance that an alignment uses each score.

    An example's states are its `counts` labels, with blanks around them. `classes` says what each emits. A thread keeps
    all its forward rows, and ROWS more: the backward row, the emissions, the chances, and `stay` and `skip`, which are
    0 if a state can be entered from itself or from two states before, and otherwise NEVER. Unused frames get zeros.
    """
    me, merging, (back, emitted, chances, stay, skip) = f.thread, merge.differs(0), range(ROWS)
    with f.items() as b:
        length = lengths[b]
        end = f.select(length > 0, counts[b] * 2, 0) + (1 + MARGIN)

        def moves(kind: int, s: Val) -> Val:
            return rows.vector((me, kind, s), LANES)

        def emit(t: Val) -> None:
            with f.range(MARGIN, end) as s:
                rows[me, emitted, s] = scores[t, b, classes[b, s]].to(FLOAT64)

        with f.range(0, rows.shape[2]) as s:
            forward[me, 0, s] = rows[me, back, s] = rows[me, emitted, s] = NEVER
            rows[me, stay, s], rows[me, skip, s] = 0, NEVER
        with f.range(MARGIN + 1, end, 2) as s:  # if repeats merge, a blank must lie between equal labels
            with f.when(~merging):
                rows[me, stay, s] = NEVER
            with f.when(~merging | classes[b, s].differs(classes[b, s - 2])):
                rows[me, skip, s] = 0
        with f.range(length, gradient.shape[0]) as t, f.range(0, gradient.shape[2]) as c:
            gradient[t, b, c] = 0
        forward[me, 0, MARGIN] = 0  # before the first frame, in the first blank
        with f.range(0, length) as t:
            emit(t)
            forward[me, t + 1, 0] = forward[me, t + 1, 1] = NEVER
            with f.range(MARGIN, end, LANES) as s:
                same, one, two = (forward.vector((me, t, s - i), LANES) for i in range(3))
                entered = _either(same + moves(stay, s), one, two + moves(skip, s))
                forward[me, t + 1, s] = entered + rows.vector((me, emitted, s), LANES)
        total = _either(forward[me, length, end - 1], forward[me, length, end - 2])
        losses[b] = (-total).to(losses.type)
        rows[me, back, end - 1] = 0  # after the last frame, in the last blank
        with f.when(total.differs(NEVER)), f.range(length - 1, -1, -1) as t:
            emit(t)
            with f.range(MARGIN, end, LANES) as s:
                same, one, two = (rows.vector((me, back, s + i), LANES) for i in range(3))
                rest = _either(same + moves(stay, s), one, two + moves(skip, s + 2))
                rows[me, chances, s] = vector_math.exp(forward.vector((me, t + 1, s), LANES) + rest - total)
                rows[me, back, s] = rest + rows.vector((me, emitted, s), LANES)
            with f.range(MARGIN, end) as s:
                place = t, b, classes[b, s]
                gradient[place] = gradient[place] - rows[me, chances, s].to(gradient.type)


# A prefix is a node of a tree, in which the root is the empty one. SLOT is its place in the beam, or -1.
NODE_FIELDS = _PARENT, _LABEL, _CHILD, _SIBLING, _SLOT = range(5)
# For each place in the beam. A candidate's code is `slot * classes + class`, where the blank keeps the prefix as it is.
REAL_FIELDS = _TOTAL, _AFTER_BLANK, _NEXT_BLANK, _NEXT_LABEL, _AFTER_LABEL, _HEAP = range(6)
INTEGER_FIELDS = _NODE, _OLD_NODE, _EVICTED, _HEAP_CODE = range(4)


class _Beam:
    """One thread's search. Candidates for the next frame compete in a heap, which has the worst at its root."""

    def __init__(self, f: Routine, tree: Elements, reals: Elements, integers: Elements, classes: Val) -> None:
        self.f, self.tree, self.reals, self.integers = f, tree, reals, integers
        self.me, self.classes, self.width = f.thread, classes, reals.shape[2]
        self.size, self.nodes = f.variable(1), f.variable(0)
        integers[self.me, _NODE, 0] = self._new_node(-1, -1, -1)
        tree[self.me, 0, _SLOT] = reals[self.me, _TOTAL, 0] = reals[self.me, _AFTER_BLANK, 0] = 0
        reals[self.me, _AFTER_LABEL, 0] = NEVER

    def _new_node(self, parent: Val | int, label: Val | int, sibling: Val | int) -> Val:
        node = self.nodes.get()
        self.nodes.set(node + 1)
        for field, value in zip(NODE_FIELDS, (parent, label, -1, sibling, -1)):
            self.tree[self.me, node, field] = value
        return node

    def _replace_worst(self, score: Val | float, code: Val | int) -> None:
        f, me, reals, integers = self.f, self.me, self.reals, self.integers
        place = f.variable(0)
        with f.repeat() as leave_if:
            here = place.get()
            left = here * 2 + 1
            leave_if(left >= self.width)
            right = f.smaller(left + 1, self.width - 1)
            lesser = f.select(reals[me, _HEAP, right] < reals[me, _HEAP, left], right, left)
            leave_if(reals[me, _HEAP, lesser] >= score)
            reals[me, _HEAP, here] = reals[me, _HEAP, lesser]
            integers[me, _HEAP_CODE, here] = integers[me, _HEAP_CODE, lesser]
            place.set(lesser)
        reals[me, _HEAP, place.get()], integers[me, _HEAP_CODE, place.get()] = score, code

    def _offer(self, score: Val, code: Val) -> None:
        with self.f.when(score > self.reals[self.me, _HEAP, 0]):
            loser = self.integers[self.me, _HEAP_CODE, 0]
            with self.f.when((loser >= 0) & (loser % self.classes).equals(self.classes - 1)):
                self.integers[self.me, _EVICTED, loser // self.classes] = 1
            self._replace_worst(score, code)

    def _before(self, slot: Val, label: Val) -> Val:
        """The probability of the prefix at a slot, by the paths after which a label would extend it."""
        repeats = self.tree[self.me, self.integers[self.me, _NODE, slot], _LABEL].equals(label)
        return self.reals[self.me, self.f.select(repeats, _AFTER_BLANK, _TOTAL), slot]

    def offer_unchanged(self, scores: Elements, t: Val, b: Val) -> None:
        """Starts a frame with the prefixes that the beam holds."""
        f, me, tree, reals, integers = self.f, self.me, self.tree, self.reals, self.integers
        with f.range(0, self.width) as slot:
            reals[me, _HEAP, slot], integers[me, _HEAP_CODE, slot], integers[me, _EVICTED, slot] = NEVER, -1, 0
        with f.range(0, self.size.get()) as slot:
            node, ending = integers[me, _NODE, slot], f.variable(reals[me, _AFTER_LABEL, slot])
            with f.when(node > 0):
                label, parent = tree[me, node, _LABEL], tree[me, tree[me, node, _PARENT], _SLOT]
                with f.when(parent >= 0):
                    ending.set(_either(ending.get(), self._before(parent, label)))
                ending.set(ending.get() + scores[t, b, label].to(FLOAT64))
            blank = reals[me, _TOTAL, slot] + scores[t, b, self.classes - 1].to(FLOAT64)
            reals[me, _NEXT_BLANK, slot], reals[me, _NEXT_LABEL, slot] = blank, ending.get()
            self._offer(_either(blank, ending.get()), (slot + 1) * self.classes - 1)

    def _each_child(self, node: Val, visit: Callable[[Val], None]) -> None:
        child = self.f.variable(self.tree[self.me, node, _CHILD])
        with self.f.repeat() as leave_if:
            leave_if(child.get() < 0)
            visit(child.get())
            child.set(self.tree[self.me, child.get(), _SIBLING])

    def offer_longer(self, scores: Elements, t: Val, b: Val, held: Elements) -> None:
        """Offers each prefix with one more label. `held` has the slots of those that the beam has already."""
        f, me, tree, reals, integers = self.f, self.me, self.tree, self.reals, self.integers

        def note(child: Val) -> None:
            held[me, tree[me, child, _LABEL]] = tree[me, child, _SLOT]

        with f.range(0, self.size.get()) as slot, f.when(reals[me, _TOTAL, slot] > reals[me, _HEAP, 0]):
            self._each_child(integers[me, _NODE, slot], note)
            with f.range(0, self.classes - 1) as label:
                twin = held[me, label]
                with f.when(twin < 0):
                    score = self._before(slot, label) + scores[t, b, label].to(FLOAT64)
                    self._offer(score, slot * self.classes + label)
                with f.when(twin >= 0):
                    held[me, label] = -1
                    with f.when(integers[me, _EVICTED, twin] > 0):  # TensorFlow doesn't extend such a prefix
                        reals[me, _TOTAL, twin] = NEVER

    def _extended(self, node: Val, label: Val) -> Val:
        f, me, found = self.f, self.me, self.f.variable(-1)
        self._each_child(node, lambda c: found.set(f.select(self.tree[me, c, _LABEL].equals(label), c, found.get())))
        with f.when(found.get() < 0):
            found.set(self._new_node(node, label, self.tree[me, node, _CHILD]))
            self.tree[me, node, _CHILD] = found.get()
        return found.get()

    def advance(self) -> None:
        """Makes the surviving candidates the beam, best first."""
        f, me, tree, reals, integers = self.f, self.me, self.tree, self.reals, self.integers
        with f.range(0, self.size.get()) as slot:
            integers[me, _OLD_NODE, slot] = old = integers[me, _NODE, slot]
            tree[me, old, _SLOT] = -1
        self.size.set(0)
        with f.range(self.width - 1, -1, -1) as slot:
            score, code = reals[me, _HEAP, 0], integers[me, _HEAP_CODE, 0]
            self._replace_worst(math.inf, -1)
            with f.when(code >= 0):
                source, label = code // self.classes, code % self.classes
                node, same = f.variable(integers[me, _OLD_NODE, source]), label.equals(self.classes - 1)
                with f.when(~same):
                    node.set(self._extended(node.get(), label))
                integers[me, _NODE, slot], tree[me, node.get(), _SLOT] = node.get(), slot
                reals[me, _TOTAL, slot] = score
                reals[me, _AFTER_BLANK, slot] = f.select(same, reals[me, _NEXT_BLANK, source], NEVER)
                reals[me, _AFTER_LABEL, slot] = f.select(same, reals[me, _NEXT_LABEL, source], score)
                self.size.set(self.size.get() + 1)


@routine
def search(
    f: Routine, scores: Elements, lengths: Elements, tree: Elements, reals: Elements, integers: Elements,
    held: Elements, paths: Elements, totals: Elements,
) -> None:  # fmt: skip
    """Prefix beam search, with the last class as the blank. Each path is written at the end of its row."""
    with f.items() as b:
        beam = _Beam(f, tree, reals, integers, scores.shape[2])
        with f.range(0, lengths[b]) as t:
            beam.offer_unchanged(scores, t, b)
            beam.offer_longer(scores, t, b, held)
            beam.advance()
        found, wanted = beam.size.get(), paths.shape[1]
        f.fail_if((found > 0) & (found < wanted), "top_paths is {}, but example {} has only {}", wanted, b, found)
        with f.range(0, f.smaller(found, wanted)) as slot:
            totals[b, slot] = reals[f.thread, _TOTAL, slot].to(totals.type)
            node, place = f.variable(integers[f.thread, _NODE, slot]), f.variable(paths.shape[2])
            with f.repeat() as leave_if:
                leave_if(node.get().equals(0))
                place.set(place.get() - 1)
                paths[b, slot, place.get()] = tree[f.thread, node.get(), _LABEL]
                node.set(tree[f.thread, node.get(), _PARENT])
