"""Lists while lowering: buffers with a row for each element. What doesn't fit that raises NotStatic."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import nest, sizes
from thalweg._engine.base.sizes import NotStatic, Size
from thalweg._engine.core.bound_op import SHAPE_LIKE
from thalweg._engine.functional.control import counters
from thalweg._engine.functional.lists import layouts
from thalweg._engine.functional.lists.elements import (
    EMPTY,
    FULL,
    OUTSIDE,
    Elements,
    Pattern,
    fits,
    is_complete,
    merged,
    pattern_in,
)
from thalweg._engine.functional.lists.layouts import Dense, Fixed, Layout, Listed
from thalweg._engine.functional.lists.loose import LooseList, is_blank
from thalweg._engine.functional.lists.optionals import Maybe
from thalweg._engine.ops.gathering import take
from thalweg._engine.ops.shapes import iota_along
from thalweg._engine.ops.variants import boxed
from thalweg._engine.primitives import Value, assembly, views
from thalweg._engine.primitives.graph import QUIET, Node, building

_INT32 = np.dtype(np.int32)
_A_SIZE = object()  # marks where a flattened layout had one


def split(value: Node) -> tuple[Layout, list[Value]]:
    """A value's narrowest layout, and its nodes."""
    known = value.known
    if known is not None and known.size <= SHAPE_LIKE:
        items = tuple(known.ravel().tolist())
        if value.dtype == object and not value.ndim and isinstance(items[0], PackedList | LooseList):
            packed: Any = items[0].adapted()
            return packed.layout, packed.nodes
        if value.dtype == object and not value.ndim and isinstance(items[0], Maybe):
            maybe = items[0].adapted()
            own, nodes = zip(*map(split, (maybe.present, *(maybe.parts or ()))))
            return layouts.Perhaps(own[0], None if maybe.parts is None else own[1:]), [*itertools.chain(*nodes)]
        is_handle = value.dtype == object and not value.ndim and not isinstance(items[0], bytes)
        if is_handle or (value.dtype.kind in "ib" and sizes.is_known(items)):
            return Fixed(value.dtype, value.shape, items), []
    return Dense(value.dtype, value.shape), [value]


def assemble(layout: Layout, nodes: Iterable[Value]) -> Value:
    """The inverse of `split`. Given an iterator, it takes only the nodes that it needs."""
    own = list(itertools.islice(nodes, len(layouts.types_of(layout))))
    if isinstance(layout, Listed):
        return boxed(PackedList(layout, own))
    if isinstance(layout, layouts.Perhaps):
        rest = iter(own)
        present = assemble(layout.present, rest)
        return boxed(Maybe(present, layout.parts and [assemble(part, rest) for part in layout.parts]))
    return layout.value() if isinstance(layout, Fixed) else own[0]


def _is_summed(buffer: Value) -> bool:
    """False for the lengths of inner lists."""
    return buffer.dtype.kind in "fcV"


class PackedList:
    """A list as a layout and its nodes. Between compiled segments, those are arrays."""

    def __init__(self, layout: Listed, nodes: Sequence[Value]) -> None:
        self.layout, self.nodes, self.elements = layout, list(nodes), layout.elements
        self.buffers = self.nodes[len(layouts.types_of(layout.length)) :]

    @classmethod
    def blank(cls, elements: Elements, count: Size = 0) -> PackedList:
        if elements.dtype.kind == "S":
            raise NotStatic
        return cls(Listed(elements, Fixed(_INT32, (), (count,)), count, count), [])

    @classmethod
    def of_rows(cls, elements: Elements, rows: Value) -> PackedList:
        if rows.dtype == object:
            raise NotStatic
        return cls(
            cls.blank(elements, rows.shape[0]).layout._replace(element=Dense(rows.dtype, rows.shape[1:])), [rows]
        )

    @classmethod
    def of_pieces(cls, elements: Elements, rows: Value, lengths: list[Size]) -> PackedList:
        if not lengths or any(length != lengths[0] for length in lengths):
            raise NotStatic
        return cls.of_rows(elements, p.reshape(rows, (len(lengths), lengths[0], *rows.shape[1:])))

    @classmethod
    def of_loose(cls, loose: LooseList) -> PackedList:
        shapes = {item.shape for _, item in loose.written()} | {loose.usual_shape} - {None}
        if len(shapes) > 1:
            raise NotStatic
        if not shapes:
            return cls.blank(loose.elements, loose.count)
        return cls.of_rows(loose.elements, p.constant(QUIET.copy().run(loose.stack, np.asarray(-1))))

    @cached_property
    def _loose(self) -> LooseList:
        count, element = int(self.length), self.layout.element
        if element is None:
            return LooseList(self.elements, count)
        items = [assemble(element, [x[i, ...] for x in self.buffers]) for i in range(count)]
        if not isinstance(element, Dense):
            return LooseList.of(self.elements, items)
        # A row of zeros may never have been written, and then it must be free to stand for zeros of another shape.
        return LooseList.of(self.elements, [None if is_blank(x) else x for x in items], element.shape)

    def adapted(self) -> PackedList | LooseList:
        if building() is None:
            return self._loose
        return PackedList(self.layout, [x if type(x) is Node else p.constant(x) for x in self.nodes])

    def __tf_flatten__(self) -> tuple[Any, tuple[Any, ...]]:
        # Each size travels as the shape of an empty array, so that the code that receives it can make it symbolic.
        leaves, structure = nest.split(self.layout._replace(pushes=0))
        is_size = [isinstance(x, sizes.Symbolic) or (type(x) is int and 0 <= x < 2**31) for x in leaves]
        rulers = [p.full((0, x), 0, np.int32) for x in itertools.compress(leaves, is_size)]
        return (structure, tuple(_A_SIZE if flag else x for x, flag in zip(leaves, is_size))), (rulers, self.nodes)

    @classmethod
    def __tf_unflatten__(cls, metadata: Any, components: tuple[Any, ...]) -> PackedList:
        (structure, leaves), rulers = metadata, iter(components[0])
        return cls(nest.join(structure, [next(rulers).shape[1] if x is _A_SIZE else x for x in leaves]), components[1])

    @property
    def length(self) -> Value:
        return assemble(self.layout.length, self.nodes)

    def changed(self, length: Value, buffers: Sequence[Value], **changes: Any) -> PackedList:
        length_layout, nodes = split(length)
        if isinstance(length_layout, Fixed):
            changes["bound"] = max(length_layout.items[0], 0)
        assert isinstance(length_layout, Dense | Fixed)
        return PackedList(self.layout._replace(length=length_layout, **changes), [*nodes, *buffers])

    def _widened(self, element: Layout | None, bound: Size = 0) -> PackedList:
        """The same list, able to hold such an element and to be this long."""
        if isinstance(element, Dense) and element.dtype == object:
            raise NotStatic
        old = self.layout
        element = layouts.join(old.element, element)
        if old.element is None and old.bound != 0:
            element = layouts.varying(element)
        new = old._replace(element=element, bound=max(old.bound, bound), capacity=max(old.capacity, bound))
        return PackedList(new, layouts.convert(self.nodes, old, new))

    def _readable(self, pattern: Pattern) -> PackedList:
        """The same list, with buffers even if nothing was written. `pattern` is the reader's idea of an element."""
        if (element := self.layout.element) is not None:
            if not fits(pattern, element.shape if isinstance(element, Dense | Fixed) else ()):
                raise NotStatic  # the reader may mean an element that was never written
            return self
        shape: Any = merged(self.elements.pattern, pattern)
        if not is_complete(shape):
            raise NotStatic
        return self._widened(Dense(self.elements.dtype.numpy, shape))

    def _rows(self, element_shape: Value) -> Value:
        """The one buffer of a list of arrays."""
        readable = self._readable(pattern_in(element_shape))
        if isinstance(readable.layout.element, Listed | layouts.Perhaps):
            raise NotStatic
        return readable._widened(layouts.varying(readable.layout.element)).buffers[0]

    def _check(self, indices: Value) -> None:
        if indices.size != 0:
            low, high = (p.reduce_min(indices), p.reduce_max(indices)) if indices.ndim else (indices, indices)
            p.check((low >= 0) & (high < self.length), OUTSIDE, p.select(low < 0, low, high), self.length)

    def _read(self, index: Value, element_shape: Value) -> Value:
        readable = self._readable(pattern_in(element_shape))
        assert readable.layout.element is not None
        return assemble(readable.layout.element, [take(buffer, index, 0) for buffer in readable.buffers])

    def _written(self, indices: Value, rows: Sequence[Value], add: bool = False) -> list[Value]:
        indices, results = p.reshape(indices, (indices.size,)), []
        for buffer, new in zip(self.buffers, rows, strict=True):
            inner = math.prod(buffer.shape[1:])
            flat = p.reshape(buffer, (buffer.shape[0], inner))
            flat = p.scatter(flat, indices, p.reshape(new, (indices.size, inner)), add=add)
            results.append(p.reshape(flat, buffer.shape))
        return results

    def _cleaned(self) -> PackedList:
        """The same list, with zeros past its length."""
        if not self.layout.stale:
            return self
        own = self._widened(layouts.varying(self.layout.element))
        buffers = [
            p.select(iota_along(0, x.ndim, x.shape[0], np.int32) < self.length, x, p.constant(0, x.dtype))
            for x in own.buffers
        ]
        return own.changed(self.length, buffers, stale=False)

    def get(self, index: Value, element_shape: Value) -> Value:
        self._check(index)
        return self._read(index, element_shape)

    def set(self, index: Value, item: Value, grow: bool) -> PackedList:
        layout, nodes = split(item)
        if grow:
            target = self._cleaned()._widened(layouts.varying(layout), counters.highest(index) + 1)
            target = target.changed(p.maximum(self.length, index + 1), target.buffers)
        else:
            target = self._widened(layouts.varying(layout))
        target._check(index)
        # Adding to zeros is the form that the compiler merges with a sum, as in the gradient of a read.
        add = self.layout.element is None and all(map(_is_summed, target.buffers))
        buffers = target._written(index, layouts.convert(nodes, layout, target.layout.element), add)
        return target.changed(target.length, buffers)

    def push(self, item: Value) -> PackedList:
        if self.elements.limit >= 0:
            p.check(self.length < p.constant(self.elements.limit, np.int32), FULL, self.length)
        layout, nodes = split(item)
        target = self._widened(layout, self.layout.bound + 1)
        buffers = target._written(self.length, layouts.convert(nodes, layout, target.layout.element))
        return target.changed(self.length + 1, buffers, pushes=self.layout.pushes + 1)

    def pop(self, element_shape: Value) -> tuple[PackedList, Value]:
        p.check(self.length > 0, EMPTY)
        last, old = self.length - 1, self.layout
        rest = self.changed(last, self.buffers, bound=max(old.bound - 1, 0), stale=True, pushes=old.pushes - 1)
        return rest, self._read(last, element_shape)

    def resize(self, size: Value) -> PackedList:
        if size.primitive is p.minimum and split(self.length) in map(split, size.operands):  # it can only shrink
            return self.changed(size, self.buffers, stale=True)
        count = max(p.to_sizes(size), 0)
        own = self._cleaned()._widened(layouts.varying(self.layout.element))
        return own.changed(size, [layouts.resized(x, 0, count) for x in own.buffers], capacity=count)

    def gather(self, indices: Value, element_shape: Value) -> Value:
        self._check(indices)
        return take(self._rows(element_shape), indices, 0)

    def stack(self, element_shape: Value, count: int = -1) -> Value:
        return layouts.resized(self._rows(element_shape), 0, count if count >= 0 else p.to_sizes(self.length))

    def _clamps(self, indices: Value) -> bool:
        """Whether the indices are a minimum with the last index, which says that they need no more room."""
        limits = indices.operands if indices.primitive is p.minimum else ()
        scalars = [x.operands[0] if x.primitive is views.BROADCAST else x for x in limits]
        return split(self.length - 1) in map(split, scalars)

    def scatter(self, indices: Value, rows: Value, grow: bool) -> PackedList:
        target = self
        if grow and not self._clamps(indices):
            counts_up = indices.primitive is assembly.IOTA
            end = p.constant(indices.size if counts_up else p.to_array(indices).max(initial=-1) + 1, np.int32)
            target = self._cleaned()._widened(layouts.varying(self.layout.element), p.to_sizes(end))
            target = target.changed(p.maximum(self.length, end), target.buffers)
        target = target._widened(Dense(rows.dtype, rows.shape[1:]))
        target._check(indices)
        return target.changed(target.length, target._written(indices, [rows]))

    def concat(self, pattern: Pattern, leading: Value) -> tuple[Value, Value]:
        rows = self.stack(p.constant(-1, np.int32) if pattern is None else p.from_sizes(pattern, _INT32))
        if rows.ndim < 2:
            raise NotStatic
        count, each, *rest = rows.shape
        if leading.size != 0 and leading.primitive is not views.BROADCAST and set(p.to_sizes(leading)) != {each}:
            raise NotStatic
        return p.reshape(rows, (count * each, *rest)), p.full((count,), each, np.int64)

    def zeros_like(self) -> PackedList:
        if not isinstance(self.layout.element, Listed | layouts.Perhaps):
            own = self._widened(layouts.varying(self.layout.element))
            return own.changed(self.length, [p.full(x.shape, 0, x.dtype) for x in own.buffers], stale=False)
        return self.changed(self.length, [p.full(x.shape, 0, x.dtype) if _is_summed(x) else x for x in self.buffers])

    def plus(self, other: PackedList) -> PackedList:
        p.check(
            p.equal(self.length, other.length), "lists of {} and {} elements can't be added", self.length, other.length
        )
        if self.layout.element is None or other.layout.element is None:
            return other if self.layout.element is None else self
        terms = self, other.changed(self.length, other.buffers, pushes=self.layout.pushes)
        layout = layouts.join(terms[0].layout, terms[1].layout)
        columns = zip(*(layouts.convert(x.nodes, x.layout, layout) for x in terms))
        return PackedList(layout, [x + y if _is_summed(x) else x for x, y in columns])


LooseList.packer = PackedList.of_loose
