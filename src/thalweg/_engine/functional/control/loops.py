"""The raw op While."""

import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import NotStatic, Size
from thalweg._engine.core import lowering, registry
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import dispatch, raw_op
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.functional.control import bodies, eager_loops
from thalweg._engine.functional.control.counters import Counters
from thalweg._engine.functional.lists import layouts, packed
from thalweg._engine.functional.lists.layouts import Fixed, Listed
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variants import boxed, leave_shapes_to_rule
from thalweg._engine.primitives import Value
from thalweg._engine.primitives.counting import step_between
from thalweg._engine.primitives.graph import building

_MAX_ATTEMPTS = 8  # two are usual for a loop with lists
_MAX_SPARE = 2**26  # elements that a list may reserve for turns that might never be taken


def _source(x: SymbolicTensor) -> SymbolicTensor:
    """The earliest tensor that is sure to have the same value."""
    while x.op.type == "Identity" or (x.op.bound.op in OPS and x.value_index in unchanged(x.op.attrs["body"])):
        x = x.op.inputs[x.value_index]
    return x


def unchanged(body: FuncGraph) -> set[int]:
    """The positions of the loop variables that a body passes on as they are."""
    return {i for i, (before, after) in enumerate(zip(body.inputs, body.outputs)) if _source(after) is before}


class _TooNarrow(Exception):
    """The carried values' layouts were widened, so the loop must be lowered again."""


class _Lowering:
    """Lowers one loop, starting from the layouts of the initial values and widening them until they suit every turn."""

    def __init__(self, cond: FuncGraph, body: FuncGraph, initial: list[Value]) -> None:
        self._cond, self._body, self._initial = cond, body, initial
        kept = unchanged(body)
        self._first: dict[int, Any] = {i: packed.split(x) for i, x in enumerate(initial) if i not in kept}
        self._layouts: dict[int, Any] = {}
        for i, (layout, _) in self._first.items():
            if isinstance(layout, Listed):
                self._layouts[i] = layout._replace(pushes=0)
            else:  # numbers are sure to change; a handle is likely not to
                self._layouts[i] = layout if layout.dtype == object else layouts.varying(layout)
        self._growth: dict[int, Size] = dict.fromkeys(self._first, 0)  # pushes a turn that each list has room for

    def results(self) -> list[Value]:
        graph: Any = building()
        mark = len(graph.nodes)
        for _ in range(_MAX_ATTEMPTS):
            try:
                return self._finished(p.while_loop(self._test, self._turn, self._nodes(self._first)))
            except _TooNarrow:
                del graph.nodes[mark:]
        raise NotStatic

    def _nodes(self, values: dict[int, Any]) -> list[Value]:
        return [x for i, (layout, nodes) in values.items() for x in layouts.convert(nodes, layout, self._layouts[i])]

    def _values(self, nodes: Sequence[Value]) -> list[Value]:
        """All the loop variables. Those that don't change are the outer nodes, so what is known of them stays known."""
        rest = iter(nodes)
        return [packed.assemble(self._layouts[i], rest) if i in self._first else x for i, x in enumerate(self._initial)]

    def _test(self, nodes: list[Value]) -> Value:
        return bodies.truth(lowering.inline(self._cond, self._values(nodes))[0])

    def _turn(self, nodes: list[Value]) -> list[Value]:
        arguments = self._values(nodes)
        self._counters = Counters(self._cond, self._body, arguments, self._initial)
        with self._counters.enclosing():
            results = bodies.inline_in_case(self._body, arguments)
        after = {i: packed.split(results[i]) for i in self._first}
        self._scalars = {i: (_scalar(arguments[i]), _scalar(results[i])) for i in self._first}
        wider = {i: self._widened(i, layout) for i, (layout, _) in after.items()}
        if wider != self._layouts:
            self._layouts = wider
            raise _TooNarrow
        return self._nodes(after)

    def _widened(self, i: int, after: Any) -> Any:
        if not isinstance(after, Listed):
            return layouts.join(self._layouts[i], after)
        # The bound is on the length as a turn starts. The pushes of that turn go in the spare capacity.
        growth = max(after.pushes, 0)
        layout = layouts.join(self._layouts[i], after._replace(bound=after.bound - growth, pushes=0))
        # With no counter to go by, wait for an attempt in which the lengths are nodes, so that their steps show.
        if growth > self._growth[i] and (
            self._counters.turns[0] is not None or layout.length == self._layouts[i].length
        ):
            bound = layout.bound + (growth - self._growth[i]) * max(self._most_turns() - 1, 0)
            layout = layout._replace(bound=bound, capacity=max(layout.capacity, bound + growth))
            self._growth[i] = growth
        room = sizes.hint(sum(math.prod(shape) for _, shape in layouts.types_of(layout)))
        if room > _MAX_SPARE and layout.capacity != self._layouts[i].capacity and not self._counters.turns[1]:
            raise NotStatic
        return layout

    def _most_turns(self) -> Size:
        if self._counters.turns[0] is not None:
            return self._counters.turns[0]
        for i, (before, after) in self._scalars.items():  # a loop that pops a list in each turn can't outlast it
            if isinstance(self._layouts[i], Listed) and (step_between(before, after) or 0) < 0:
                return self._first[i][0].bound
        raise NotStatic

    def _finished(self, nodes: Sequence[Value]) -> list[Value]:
        """The loop's results, with the lengths and counters that are known."""
        results = self._values(nodes)
        if not any(isinstance(x, Listed) and not isinstance(x.length, Fixed) for x in self._layouts.values()):
            return results  # no shape can depend on the count, so don't tie the code to it
        for i, (first, _) in self._first.items():
            start = first.length if isinstance(first, Listed) else first
            final = None
            if isinstance(start, Fixed) and start.dtype.kind == "i" and not start.shape:
                final = self._counters.final(start.items[0], *self._scalars[i])
            if isinstance(first, Listed):
                items, growth = p.to_array(results[i]).item(), self._growth[i]
                pushes = first.pushes + (growth * self._most_turns() if growth else 0)
                length = items.length if final is None else p.constant(final, start.dtype)
                results[i] = boxed(
                    items.changed(length, items.buffers, bound=items.layout.bound + growth, pushes=pushes)
                )
            elif final is not None:
                results[i] = p.constant(final, start.dtype)
        return results


def _scalar(value: Value) -> Value:
    """A list's length, or any other value itself."""
    layout, nodes = packed.split(value)
    return packed.assemble(layout.length, nodes) if isinstance(layout, Listed) else value


def _while(
    input: list[Value], *, cond: FuncGraph, body: FuncGraph, output_shapes: tuple[TensorShape, ...] = ()
) -> list[Value]:
    leave_shapes_to_rule()
    return eager_loops.run(cond, body, input) if building() is None else _Lowering(cond, body, input).results()


def _shapes(input: list[Tensor], *, cond: FuncGraph, body: FuncGraph, output_shapes: Any) -> list[TensorShape]:
    for role, tensors in (("cond's inputs", cond.inputs), ("body's inputs", body.inputs), ("results", body.outputs)):
        bodies.check_types(f"the {role}", input, tensors)
    if len(cond.outputs) != 1:
        raise BadOperand(f"cond must have one output, but has {len(cond.outputs)}")
    if len(output_shapes) == len(input):
        return list(output_shapes)
    return [x.shape.most_specific_compatible_shape(y.shape) for x, y in zip(input, body.outputs)]


def _unrolled(input: list[Tensor], *, cond: FuncGraph, body: FuncGraph, output_shapes: Any) -> list[Tensor]:
    while bodies.truth(lowering.replay(cond, input)[0]._value("a condition")):
        input = lowering.replay(body, input)
    return input


OPS = [
    raw_op(f"{name}(input: *T) -> output: *T", shape=_shapes, work=no_work, hints={"parallel_iterations": 10})(_while)
    for name in ("While", "StatelessWhile")
]
for _op in OPS:
    _op.unrolled = _unrolled


def while_op(cond: FuncGraph, body: FuncGraph, initial: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Adds a While, and returns the last values. Both graphs take the loop variables, and are closed in place."""
    inputs = [*initial, *bodies.close([cond, body])]
    body.outputs += body.inputs[len(initial) :]
    op = registry.op("StatelessWhile" if bodies.is_stateless([cond, body]) else "While")
    shapes = [x.shape for x in body.inputs]
    bound = bodies.bind(op, inputs, (len(inputs),), cond=cond, body=body, output_shapes=shapes)
    return with_handles_kept(body, initial, dispatch(bound, inputs, name))


def with_handles_kept(body: FuncGraph, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """A loop's outputs, but its inputs for the handles that it passes on: only those say which variable they are."""
    kept = unchanged(body)
    return [x if i in kept and x._dtype is dtypes.resource else y for i, (x, y) in enumerate(zip(inputs, outputs))]
