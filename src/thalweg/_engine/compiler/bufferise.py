"""Turns a stage's nodes into steps over buffers. Views vanish into layouts, and joining becomes storing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from thalweg._engine.base.sizes import Shape
from thalweg._engine.compiler import layout as layouts
from thalweg._engine.compiler.layout import Layout, Level, Levels, stride_of
from thalweg._engine.compiler.library import Convolution, Matrices
from thalweg._engine.compiler.partition import Stage, is_hoisted
from thalweg._engine.compiler.schedule import Access, Buffer, Role, Shift, Step
from thalweg._engine.compiler.stretches import Stretches
from thalweg._engine.primitives import assembly, control, effects, indexing, reductions, winograd
from thalweg._engine.primitives.elementwise import COPY, add, barrier
from thalweg._engine.primitives.graph import CONSTANT, Effect, Kind, Node, Primitive, uniform_value


def bufferise(stage: Stage) -> tuple[list[Step], list[Buffer], list[Buffer]]:
    """The steps, in program order, and the buffers of the stage's arguments and results."""
    builder = _Builder()
    arguments = [builder.leaf(node, Role.ARGUMENT, node) for node in stage.inputs if node.dtype != object]
    for node in stage.nodes:
        builder.add(node)
    return builder.steps, arguments, [builder.result(node) for node in stage.outputs]


class _Builder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._places: dict[Node, Access] = {}
        self._copies: dict[Node, Access] = {}
        self._results: dict[Node, list[Buffer]] = {}  # of loops and branches
        self._origin = ""
        self._last_check: list[Step] = []
        self._writes_since_check: list[Step] = []

    def leaf(self, node: Node, role: Role, source: Any = None) -> Buffer:
        buffer = Buffer(role, node.dtype, node.size, source)
        self._places[node] = buffer.whole()
        return buffer

    def result(self, node: Node) -> Buffer:
        access = self._places[node]
        buffer = (access if access.buffer.role is Role.TEMPORARY else self._copy(node)).buffer
        buffer.role, buffer.source = Role.RESULT, node
        return buffer

    def add(self, node: Node) -> None:
        primitive, self._origin = node.primitive, node.origin
        if primitive is CONSTANT:
            self.leaf(node, Role.LITERAL, uniform_value(node))
        elif primitive is assembly.SIZE:
            self.leaf(node, Role.LITERAL, node.params["size"])
        elif primitive is assembly.IOTA:
            self.leaf(node, Role.COUNTER)
        elif primitive is effects.READ:
            self.leaf(node, Role.VARIABLE, node.params["storage"])
        elif is_hoisted(node):
            self.leaf(node, Role.HOISTED, node.params["index"])
        elif primitive is effects.RESULT:
            self._places[node] = self._results[node.operands[0]][node.params["index"]].whole()
        elif primitive.kind is Kind.VIEW:
            self._places[node] = self._view(node.operands[0], lambda layout: layouts.viewed(layout, node))
        elif primitive.kind is Kind.ELEMENTWISE:
            self._compute(node, (node.size,), [self._broadcast(x, node.shape) for x in node.operands])
        else:
            _HANDLERS[primitive](self, node, *node.operands)

    def _step(
        self,
        primitive: Primitive,
        params: dict[str, Any],
        extents: Shape,
        operands: list[Access],
        target: Access | None,
    ) -> Step:
        step = Step(primitive, params, extents, operands, target, self._origin, len(self.steps))
        self.steps.append(step)
        for operand in operands:
            operand.buffer.readers.append(step)
        if target is not None:
            target.buffer.writers.append(step)
        return step

    def _compute(self, node: Node, extents: Shape, operands: list[Access]) -> None:
        self._step(node.primitive, node.params, extents, operands, self.leaf(node, Role.TEMPORARY).whole())

    def _copy(self, node: Node) -> Access:
        """The node's elements, dense, in a buffer of their own."""
        if node not in self._copies:
            self._copies[node] = Buffer(Role.TEMPORARY, node.dtype, node.size).whole()
            self._step(COPY, {}, (node.size,), [self._places[node]], self._copies[node])
        return self._copies[node]

    def _view(self, node: Node, change: Callable[[Layout], Layout | None]) -> Access:
        buffer, layout = self._places[node]
        changed = change(layout)
        if changed is None:
            buffer, layout = self._copy(node)
            changed = change(layout)
            assert changed is not None
        return Access(buffer, changed)

    def _broadcast(self, node: Node, shape: Shape) -> Access:
        return self._view(node, lambda layout: layouts.broadcast(layout, node.shape, shape))

    def _readable(self, node: Node, extents: Shape, suits: Callable[..., bool] = lambda *parts: True) -> Access:
        """The node in memory, in a layout that factors into these extents in a way that suits the kernel."""
        access = self._places[node]
        parts = access.layout.factor(extents)
        return access if access.buffer.in_memory and parts is not None and suits(*parts) else self._copy(node)

    def _dense(self, node: Node) -> Access:
        return self._readable(node, (node.size,), lambda part: not part or stride_of(part) == 1)

    def _reduce(self, node: Node, x: Node) -> None:
        operand = self._readable(x, x.shape, lambda outer, length, inner: bool(inner) or len(length) <= 1)
        if x.shape[2] == 1 and layouts.runs_across(operand.layout):
            operand = self._copy(x)
        self._compute(node, x.shape, [operand])

    def _dot(self, node: Node, a: Node, b: Node) -> None:
        batch, (rows, depth), columns = math.prod(a.shape[:-2]), a.shape[-2:], node.shape[-1]

        def packable(_: Levels, down: Levels, across: Levels) -> bool:
            return not across or stride_of(across) == 1 or (len(across) == 1 and stride_of(down) == 1)

        right = (
            self._readable(b, (batch, depth, columns), packable) if node.primitive is reductions.DOT else self._dense(b)
        )
        left, group = self._readable(a, (batch, rows, depth)), node.dtype.itemsize // a.dtype.itemsize
        if layouts.in_words(left.layout, group) is None:
            left = self._copy(a)
        extents, layout = (batch, rows, depth // group, columns), layouts.in_words(left.layout, group)
        params = {} if node.primitive is reductions.DOT else {"width": b.shape[-1], "types": node.params.get("types")}
        parts = Stretches.of(((layout and layout.factor(extents[:3])) or [])[2]).parts(node.size)
        result = self.leaf(node, Role.TEMPORARY).whole()
        if parts == 1:
            self._step(node.primitive, params, extents, [left, right], result)
            return
        partials = Buffer(Role.TEMPORARY, node.dtype, parts * node.size).whole()
        self._step(node.primitive, params | {"parts": parts}, extents, [left, right], partials)
        self._step(reductions.REDUCE, {"combine": add, "block": None}, (1, parts, node.size), [partials], result)

    def _library_dot(self, node: Node, a: Node, b: Node) -> None:
        extents = batch, rows, depth, columns = math.prod(a.shape[:-2]), *a.shape[-2:], node.shape[-1]
        # With channels last, cuDNN has few algorithms for float64, and none for the filters' gradient.
        if batch == 1 and a.dtype == "float32" and self._library_convolution(node, a, b, extents):
            return
        shapes = {0: (batch, rows, depth), 1: (batch, depth, columns)}
        operands = [
            self._readable(x, shapes[i], lambda *parts: bool(Matrices.of(*parts))) for i, x in enumerate((a, b))
        ]
        matrices = tuple(Matrices.of(*x.layout.factor(shapes[i]) or ()) for i, x in enumerate(operands))
        self._step(node.primitive, {"matrices": matrices}, extents, operands, self.leaf(node, Role.TEMPORARY).whole())

    def _library_convolution(self, node: Node, a: Node, b: Node, extents: Shape) -> bool:
        """Adds the product if its left operand is windows, or their transpose. Libraries keep filters transposed."""
        (buffer, layout), (_, rows, depth, columns) = self._places[a], extents
        parts = layout.factor((rows, depth))
        if not parts or Matrices.of((), *parts) or layout.offset != 0 or not _starts_an_allocation(buffer):
            return False
        forward = Convolution.of(parts[0], parts[1], buffer.count)
        if not (windows := forward or Convolution.of(parts[1], parts[0], buffer.count)):
            return False
        other, dense = self._dense(b), Layout.dense(node.size)
        if forward or not (other.is_whole and _starts_an_allocation(other.buffer)):
            place = Layout.of(0, [(depth, 1), (columns, depth)]) if forward else Layout.dense(b.size)
            other = self._store(other, Buffer(Role.TEMPORARY, b.dtype, b.size), place).result.buffer.whole()
        result, params = Buffer(Role.TEMPORARY, node.dtype, node.size), {"windows": windows, "forward": bool(forward)}
        self._step(node.primitive, params, extents, [self._places[a], other], result.whole())
        turned = Access(result, dense if forward else Layout.of(0, [(rows, 1), (columns, rows)]))
        self._step(COPY, {}, (node.size,), [turned], self.leaf(node, Role.TEMPORARY).whole())
        return True

    def _by_rows(self, node: Node) -> Access:
        """The node in memory, with its last axis dense."""
        return self._readable(node, node.shape, lambda *parts: stride_of(parts[-1]) == 1)

    def _pack_filters(self, node: Node, filters: Node) -> None:
        self._compute(node, filters.shape, [self._by_rows(filters)])

    def _winograd(self, node: Node, windows: Node, other: Node) -> None:
        extents = (*windows.shape[:3], windows.shape[-1], node.shape[-1])
        is_forward = node.primitive is winograd.CONVOLVE
        self._compute(
            node, extents, [self._by_rows(windows), self._dense(other) if is_forward else self._by_rows(other)]
        )
        if is_forward:
            self.steps[-1].params = {"width": other.shape[-1]}

    def _barrier(self, node: Node, x: Node) -> None:
        self._compute(node, (node.size,), [self._places[x]])

    def _gather(self, node: Node, x: Node, indices: Node) -> None:
        self._compute(node, x.shape, [self._dense(x), self._dense(indices)])

    def _scatter(self, node: Node, x: Node, indices: Node, rows: Node) -> None:
        operands, buffer = [self._dense(indices), self._dense(rows)], self.leaf(node, Role.TEMPORARY)
        copy = self._store(self._places[x], buffer, Layout.dense(x.size))
        self._step(node.primitive, node.params, (x.shape[0], *rows.shape), operands, buffer.whole()).after = [copy]

    def _store(self, source: Access, buffer: Buffer, layout: Layout | None) -> Step:
        assert layout is not None
        buffer.assembled = True
        count = math.prod(level.size for level in layout.levels)
        return self._step(COPY, {}, (count,), [source], Access(buffer, layout))

    def _concatenate(self, node: Node, *parts: Node) -> None:
        buffer, starts = self.leaf(node, Role.TEMPORARY), [0] * node.ndim
        for part in parts:
            place = layouts.sliced(Layout.dense(node.size), node.shape, tuple(starts), part.shape, [1] * node.ndim)
            self._store(self._places[part], buffer, place)
            starts[node.params["axis"]] += part.shape[node.params["axis"]]

    def _pack(self, node: Node, b: Node) -> None:
        """The columns past the edge are left unset: no result comes from them."""
        buffer, (*batch, panels, depth, width) = self.leaf(node, Role.TEMPORARY), node.shape
        whole, rest = b.shape[-1] // width, b.shape[-1] % width
        for first, count, columns in ((0, whole, width), (whole, 1, rest)):
            if count * columns != 0:
                starts, shape = (*[0] * (b.ndim - 1), first * width), (*b.shape[:-1], count * columns)
                part = self._view(
                    b, partial(layouts.sliced, old=b.shape, starts=starts, shape=shape, steps=[1] * b.ndim)
                )
                levels = [
                    (math.prod(batch), panels * depth * width),
                    (depth, width),
                    (count, depth * width),
                    (columns, 1),
                ]
                self._store(part, buffer, Layout.of(first * depth * width, levels))

    def _embed(self, node: Node, x: Node, fill: Node) -> None:
        buffer, dense = self.leaf(node, Role.TEMPORARY), Layout.dense(node.size)
        starts, steps = node.params["starts"], node.params["steps"]
        interleaved = any(step != 1 for step in steps)
        fills = [
            self._store(self._broadcast(fill, tuple(level.size for level in gap.levels)), buffer, gap)
            for gap in ([dense] if interleaved else _borders(node.shape, starts, x.shape))
        ]
        interior = self._store(self._places[x], buffer, layouts.sliced(dense, node.shape, starts, x.shape, steps))
        interior.after = fills if interleaved else []

    def _write(self, node: Node, x: Node) -> None:
        variable = Buffer(Role.VARIABLE, x.dtype, x.size, node.params["storage"])
        step = self._store(self._places[x], variable, Layout.dense(x.size))
        step.after = self._last_check
        self._writes_since_check.append(step)

    def _check(self, node: Node, *operands: Node) -> None:
        self._may_stop(self._step(node.primitive, node.params, (), [self._places[x] for x in operands], None))

    def _may_stop(self, step: Step) -> None:
        step.after = self._last_check + self._writes_since_check
        self._last_check, self._writes_since_check = [step], []

    def _carried(self, initial: Sequence[Node]) -> list[Buffer]:
        buffers = [Buffer(Role.TEMPORARY, x.dtype, x.size) for x in initial]
        for x, buffer in zip(initial, buffers):
            self._store(self._places[x], buffer, Layout.dense(x.size))
        return buffers

    def _while(self, node: Node, *operands: Node) -> None:
        carried = self._carried(operands[: control.changing_inputs(node)])
        self._control(node, [buffer.whole() for buffer in carried], carried, operands[len(carried) :])

    def _switch(self, node: Node, index: Node, *operands: Node) -> None:
        results = [Buffer(Role.TEMPORARY, x.dtype, x.size, assembled=True) for x in node.params["graphs"][0].outputs]
        self._control(node, [self._dense(index)], results, operands)

    def _scan(self, node: Node, *operands: Node) -> None:
        turns, count, changing = node.params["turns"], node.params["carried"], control.changing_inputs(node)
        carried, own, rows = self._carried(operands[:count]), [], []
        for x in operands[count:changing]:
            extents = (turns, math.prod(x.shape[1:]))
            own.append(self._readable(x, extents, lambda along, _: len(along) == 1))
            (buffer, layout), ((along,), within) = own[-1], own[-1].layout.factor(extents) or []
            row = Buffer(Role.SHIFTED, x.dtype, extents[1], Shift(buffer, layout.offset, along.stride))
            rows.append(Access(row, Layout.of(0, within)))
        outputs = node.params["graphs"][0].outputs[count:]
        stacks = [Buffer(Role.TEMPORARY, x.dtype, turns * x.size, assembled=True) for x in outputs]
        own += [buffer.whole() for buffer in (*carried, *stacks)]
        step = self._control(node, own, [*carried, *stacks], operands[changing:], rows, stacks)
        step.extents = (turns,)
        step.shifted += [row.buffer for row in rows]

    def _as_row(self, node: Node, stack: Buffer) -> Buffer:
        """Puts a node of a scan's body in this turn's row of a stack. A temporary is computed there to begin with."""
        access = self._places[node]
        if access.buffer.role is not Role.TEMPORARY or not access.is_whole:
            access = self._store(access, Buffer(Role.TEMPORARY, node.dtype, node.size), Layout.dense(node.size)).result
        access.buffer.role, access.buffer.source = Role.SHIFTED, Shift(stack, 0, node.size)
        return access.buffer

    def _control(
        self,
        node: Node,
        own: list[Access],
        results: list[Buffer],
        arguments: Sequence[Node],
        rows: Sequence[Access] = (),
        stacks: Sequence[Buffer] = (),
    ) -> Step:
        """Adds a step whose bodies write into `results`. The first operand of a while or switch steers it."""
        borrowed = [self._places[x] for x in arguments]
        step = self._step(node.primitive, {}, (), own + borrowed, None)
        for graph in node.params["graphs"]:
            body = _Builder()
            carried = len(graph.inputs) - len(rows) - len(borrowed)
            for x, buffer in zip(graph.inputs[:carried], results):
                body.leaf(x, Role.CARRIED, buffer)
            body._places |= zip(graph.inputs[carried:], rows)
            for x, (outer, layout) in zip(graph.inputs[carried + len(rows) :], borrowed):
                role, source = (Role.BORROWED, outer) if outer.in_memory else (outer.role, outer.source)
                body._places[x] = Access(Buffer(role, outer.dtype, outer.count, source), layout)
            for inner in graph.nodes:
                body.add(inner)
            overwritten = results[: len(results) - len(stacks)]
            for x, stack in zip(graph.outputs[len(overwritten) :], stacks):
                step.shifted.append(body._as_row(x, stack))
            for x, buffer in zip(graph.outputs, overwritten):
                body._store(body._places[x], Buffer(Role.CARRIED, x.dtype, x.size, buffer), Layout.dense(x.size))
            step.bodies.append(body.steps)
        for buffer in results:
            buffer.writers.append(step)
        self._results[node] = results
        if node.effect is not Effect.PURE:
            self._may_stop(step)
        return step


def _starts_an_allocation(buffer: Buffer) -> bool:
    """Then it is as well aligned as any library could want."""
    return buffer.in_memory and buffer.owner.role is not Role.SHIFTED


def _borders(shape: Shape, starts: Shape, inner: Shape) -> Sequence[Layout]:
    """Layouts that cover all of an array but a box inside it."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    borders, offset = [], 0
    for axis, (start, stride) in enumerate(zip(starts, strides)):
        end, within = start + inner[axis], list(map(Level, inner[:axis], strides))
        if start != 0 and start == shape[axis] - end:
            borders.append(Layout.of(offset, [*within, (2, end * stride), (start * stride, 1)]))
        else:
            gaps = ((0, start), (end, shape[axis] - end))
            borders += [Layout.of(offset + at * stride, [*within, (n * stride, 1)]) for at, n in gaps if n != 0]
        offset += start * stride
    return borders


_HANDLERS: dict[Primitive, Callable[..., None]] = {
    reductions.REDUCE: _Builder._reduce,
    **dict.fromkeys(reductions.PRODUCTS, _Builder._dot),
    reductions.LIBRARY_DOT: _Builder._library_dot,
    reductions.PACK: _Builder._pack,
    winograd.PACK_FILTERS: _Builder._pack_filters,
    winograd.CONVOLVE: _Builder._winograd,
    winograd.FILTER_GRADIENT: _Builder._winograd,
    barrier: _Builder._barrier,
    indexing.gather: _Builder._gather,
    indexing.scatter: _Builder._scatter,
    assembly.CONCATENATE: _Builder._concatenate,
    assembly.EMBED: _Builder._embed,
    effects.WRITE: _Builder._write,
    effects.CHECK: _Builder._check,
    control.WHILE: _Builder._while,
    control.SCAN: _Builder._scan,
    control.SWITCH: _Builder._switch,
}
SCHEDULABLE = frozenset({*_HANDLERS, assembly.SIZE, assembly.IOTA, effects.READ})  # besides elementwise primitives
