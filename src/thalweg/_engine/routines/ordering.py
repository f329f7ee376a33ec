"""Ranking, searching and grouping the elements of rows. In either direction, NaN comes after every number."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import INDEX, Type, Val

_SMALL = 2**10  # elements, below which the plainest method is the fastest
_LANES = 8
_SHORT = 64  # up to this length, comparing with a whole sequence beats bisecting it
_FEW_LEADERS = 64  # up to here, keeping the best so far in order beats partitioning


def flipped(x: Array) -> Array:
    """Numbers that sort in the opposite order."""
    return ~x if x.dtype.kind in "iu" else -x


def _before(a: Val, b: Val, rising: bool) -> Val:
    plain = a < b if rising else a > b
    return plain | (b.differs(b) & a.equals(a)) if a.type.kind == "f" else plain


@routine
def _leaders(f: Routine, x: Elements, best: Elements, places: Elements, *, rising: bool) -> None:
    k = best.shape[1]
    with f.items() as row:
        worst = f.variable(0, x.type)
        with f.range(0, x.shape[1]) as i:
            value = x[row, i]
            trails = value >= worst.get() if rising else value <= worst.get()
            with f.when(~trails | (i < k)), f.when(_before(value, worst.get(), rising) | (i < k)):
                slot = f.variable(f.smaller(i, k - 1))
                with f.repeat() as leave_if:
                    j = slot.get()
                    leave_if(j.equals(0))
                    ahead = best[row, j - 1]
                    leave_if(~_before(value, ahead, rising))
                    best[row, j], places[row, j] = ahead, places[row, j - 1]
                    slot.set(j - 1)
                best[row, slot.get()], places[row, slot.get()] = value, i
                worst.set(best[row, f.smaller(i, k - 1)])


@routine
def _pack(f: Routine, x: Elements, keys: Elements) -> None:
    """Each key has, in its high half, an integer that falls as the element rises, and its position in the low half."""
    with f.items() as row, f.range(0, x.shape[1]) as i:
        value = x[row, i]
        if x.type.kind == "f":
            bits = value.bits_as("i").to(INDEX)
            rank = f.select(value.differs(value), 2**31 - 1, f.select(bits < 0, bits & (2**31 - 1), -bits))
        else:
            rank = (2**31 - 1 if x.type.kind == "u" else -1) - value.to(INDEX)
        keys[row, i] = (rank << 32) + i


def _keys(x: Array) -> Array:
    """Distinct integers that sort as `top_places` does. With no ties, NumPy's unstable vectorised sort will do."""
    if x.dtype.itemsize <= 4:
        keys = np.empty(x.shape, np.int64)
        _pack(x, keys, items=len(x), cycles=3 * x.shape[1])
        return keys
    keys = flipped(x).argsort()
    ranked = np.take_along_axis(x, keys, 1)
    keys[:, 1:] += ((ranked[:, 1:] != ranked[:, :-1]) & (ranked[:, :-1] == ranked[:, :-1])).cumsum(1) << 32
    return keys


def _are_few(k: int, length: int) -> bool:
    return k <= min(_FEW_LEADERS, max(length // 32, 4))


def _leading(x: Array, k: int, rising: bool) -> tuple[Array, Array]:
    """The first `k` elements of each row in that order, and their positions."""
    best, places = np.empty((len(x), k), x.dtype), np.empty((len(x), k), np.int64)
    _leaders(x, best, places, rising=rising, items=len(x), cycles=2 * x.shape[1] + 20 * k * k)
    return best, places


def nth_elements(x: Array, n: int, rising: bool) -> Array:
    """The element that would be at place `n` in each row, were it sorted."""
    x = p.widened(x)
    if x.size >= _SMALL and _are_few(n + 1, x.shape[-1]):
        return _leading(x.reshape(-1, x.shape[-1]), n + 1, rising)[0][:, n].reshape(x.shape[:-1])
    return np.partition(x, n)[..., n] if rising else flipped(np.partition(flipped(x), n)[..., n])


def top_places(x: Array, k: int) -> Array:
    """The positions of each row's `k` largest elements, from the largest down. Equal ones keep their order."""
    x, length = p.widened(x), x.shape[1]
    if x.size < _SMALL or not k or length >= 2**31:
        return flipped(x).argsort(kind="stable")[:, :k]
    if _are_few(k, length):
        return _leading(x, k, rising=False)[1]
    keys = _keys(x)
    if 2 * k < length and length > 256:
        keys.partition(k)
        keys = keys[:, :k]
    keys.sort()
    return keys[:, :k] & 0xFFFFFFFF


def _vector(scalars: list[Val]) -> Val:
    vector = scalars[0].widen(len(scalars))
    for lane, x in enumerate(scalars[1:], 1):
        vector = x.f.pure(vector.type, f"insertelement {vector}, {x}, i32 {lane}", vector, x)
    return vector


@routine
def _search(f: Routine, sequences: Elements, values: Elements, places: Elements, *, right: bool) -> None:
    """An item is a vector of a row's values. Every search takes the same turns, so they share a loop with no branch."""
    last, vectors = values.shape[1] - 1, (values.shape[1] + (_LANES - 1)) // _LANES
    with f.items() as item:
        row = item // vectors
        columns = [f.smaller(item % vectors * _LANES + lane, last) for lane in range(_LANES)]
        wanted = _vector([values[row, column] for column in columns])
        low, left = f.variable(0, INDEX.by(_LANES)), f.variable(sequences.shape[1])

        def passed(found: Val) -> Val:
            return ~_before(wanted, found, True) if right else _before(found, wanted, True)

        def at(indices: Val) -> Val:
            return _vector([sequences[row, indices.lane(lane)] for lane in range(_LANES)])

        with f.when(left.get() <= _SHORT), f.range(0, left.get()) as i:
            low.set(low.get() + passed(sequences[row, i].widen(_LANES)).to(INDEX))
        with f.when(left.get() > _SHORT):
            with f.repeat() as leave_if:
                half = left.get() >> 1
                leave_if(half.equals(0))
                middle = low.get() + half
                low.set(f.select(passed(at(middle)), middle, low.get()))
                left.set(left.get() - half)
            low.set(low.get() + passed(at(low.get())).to(INDEX))
        result = low.get().to(places.type)
        for lane, column in enumerate(columns):
            places[row, column] = result.lane(lane)


def insertion_places(sequences: Array, values: Array, right: bool, dtype: np.dtype[np.integer]) -> Array:
    """Where each value would go in its row's rising sequence: before its equals, or with `right` after them."""
    sequences, values, places = p.widened(sequences), p.widened(values), np.zeros(values.shape, dtype)
    if not (sequences.size and values.size):
        return places
    if values.dtype == object or (len(values) <= 8 and values.size < _SMALL):
        for row, sequence in enumerate(sequences):
            places[row] = sequence.searchsorted(values[row], "right" if right else "left")
    else:
        items = len(values) * -(-values.shape[1] // _LANES)
        _search(sequences, values, places, items=items, cycles=20 * sequences.shape[1].bit_length(), right=right)
    return places


@routine
def _group(f: Routine, x: Elements, table: Elements, groups: Elements, firsts: Elements, count: Elements) -> None:
    """`table` is a hash table whose size is a power of two. A slot holds one more than the position of a first."""
    mask, found = table.shape[0] - 1, f.variable(0)
    with f.range(0, x.shape[0]) as i:
        value, first = x[i], f.variable(i)
        with f.when(value.equals(value)):
            bits = f.select(value.equals(0), 0, value).bits_as("u").to(Type("u", 64))
            for _ in range(2):
                bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15
            probe = f.variable((bits ^ (bits >> 32)).to(INDEX))
            with f.repeat() as leave_if:
                slot = probe.get() & mask
                with f.when(table[slot].equals(0)):
                    table[slot] = (i + 1).to(table.type)
                first.set(table[slot].to(INDEX) - 1)
                leave_if(x[first.get()].equals(value))
                probe.set(slot + 1)
        with f.when(first.get().equals(i)):
            groups[i], firsts[found.get()] = found.get().to(groups.type), i
            found.set(found.get() + 1)
        groups[i] = groups[first.get()]
    count[0] = found.get()


def grouped(x: Array) -> tuple[Array, Array]:
    """Where each distinct element of a vector first appears, and which of those each element is. NaNs all differ."""
    if x.dtype == object or x.size < 128:
        seen: dict[object, int] = {}
        own_first = np.fromiter(map(seen.setdefault, x.tolist(), range(x.size)), np.int64, x.size)
        firsts = np.fromiter(seen.values(), np.int64, len(seen))
        return firsts, firsts.searchsorted(own_first)
    index = np.int32 if x.size < 2**31 - 1 else np.int64
    table = np.zeros(2 ** (x.size * 3 // 2).bit_length(), index)
    groups, firsts, count = np.empty(x.size, index), np.empty(x.size, np.int64), np.empty(1, np.int64)
    _group(x.view(np.uint8) if x.dtype == bool else p.widened(x), table, groups, firsts, count)
    return firsts[: count[0]], groups
