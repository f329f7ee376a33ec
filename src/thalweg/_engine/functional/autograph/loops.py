"""A loop on a tensor: its body is traced once, with placeholders in its variables, and becomes a While op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.tensor import Operand, SymbolicTensor, Tensor
from thalweg._engine.functional.autograph import values
from thalweg._engine.functional.autograph.branches import Construct, Result, joined
from thalweg._engine.functional.autograph.sites import Jump, Site
from thalweg._engine.functional.autograph.state import Slot, State, is_live, may_return, restore
from thalweg._engine.functional.autograph.values import RUNNING, UNDEFINED, Pending, Undefined
from thalweg._engine.functional.control import bodies, structures
from thalweg._engine.functional.control.loops import while_op
from thalweg._engine.functional.control.while_loop import (
    check_composite_shapes,
    implied_invariants,
    invariant_shapes,
    loosened,
)

# Ops that can't fail, so that a condition made of them may be evaluated once more after a `break`.
_HARMLESS = frozenset(
    {"Placeholder", "Const", "Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "AddV2", "Sub", "Mul"}
)


class LoopOptions(NamedTuple):
    """What `set_loop_options` was given."""

    maximum_iterations: Any = None
    shape_invariants: Sequence[tuple[Any, Any]] = ()


class Loop(Construct):
    """Starts in the body. `first` says whether there is a first turn, `cursor` is further state for the caller to
    advance, and `turns` have already been run by Python."""

    def __init__(
        self, state: State, site: Site, first: Any, options: LoopOptions, turns: int = 0, cursor: Sequence[Tensor] = ()
    ) -> None:
        super().__init__(state, site)
        self._first, self._when = first, (f"before {self._where}", "after a turn of it")
        self._body = FuncGraph("while_body")
        self._invariants = list(options.shape_invariants)  # the last that covers a tensor decides
        self._initial: list[Tensor] = []
        self._updates: dict[int, Tensor] = {}
        self.cursor = [self._carry(x) for x in cursor]
        self._counter = None
        if options.maximum_iterations is not None:
            self._limit = convert_to_tensor(options.maximum_iterations)
            self._counter = self._carry(convert_to_tensor(turns, self._limit.dtype))
            self._first = raw.LogicalAnd(first, turns < self._limit)

        live = state.live(site, Pending(frozenset(Jump)))
        self._carried: dict[Slot, Any] = {}  # each variable's value as a turn starts
        self._origins: dict[int, Any] = {}  # by the id of a placeholder, the leaf that it stands for
        for slot in self._assigned:
            value = slot.get()
            is_set = type(value) is not Undefined and (value is not None or is_live(slot, site.entering))
            if is_set and is_live(slot, live):
                self._invariants[:0] = implied_invariants(value)
                stand_ins = list(map(self._stand_in, values.leaves(value)))
                self._carried[slot] = structures.rebuilt([loosened(value, options.shape_invariants)], stand_ins)
            elif value is UNDEFINED and slot.local and is_live(slot, site.entering):
                problem = f"`{slot.label}` has no value as {self._where} starts, but a turn may read it."
                slot.put(Undefined(ValueError(f"{problem} Assign it before the loop.")))
        restore(list(self._carried), list(self._carried.values()))
        # The body may change those nests in place, so we keep copies.
        self._carried = {slot: structures.rebuilt([x], values.leaves(x)) for slot, x in self._carried.items()}
        self._inside.enter_context(self._body.as_default())
        state.jump = RUNNING

    def _carry(self, initial: Tensor, shape: TensorShape | None = None) -> SymbolicTensor:
        self._initial.append(initial)
        return bodies.add_input(self._body, initial, initial.shape if shape is None else shape)

    def _stand_in(self, leaf: Any) -> Any:
        if not values.is_tensor_like(leaf):
            return leaf
        tensor, shape = convert_to_tensor(leaf), None
        for target, given in self._invariants:
            pairs = zip(values.leaves(target), invariant_shapes(target, given))
            shape = next((invariant for x, invariant in pairs if x is leaf), shape)
        if shape is not None and not tensor.shape.is_subtype_of(shape):
            raise ValueError(f"A variable of {self._where} has shape {tensor.shape}, outside its invariant {shape}.")
        placeholder = self._carry(tensor, shape)
        self._origins[id(placeholder)] = leaf
        return placeholder

    def _position(self, placeholder: Tensor) -> int:
        return next(i for i, x in enumerate(self._body.inputs) if x is placeholder)

    def _update(self, placeholder: Tensor, make: Callable[[], Tensor]) -> Result:
        """Says what a loop variable is in the next turn."""
        index = self._position(placeholder)
        with self._body.as_default():
            self._updates[index] = self._body.capture(make())
        return lambda outputs: outputs[index]

    def abandon(self) -> str:
        numbers = [
            f"`{slot.label}` started as the Python value {self._origins[id(x)]!r}, so it is {values.describe(x)}."
            for slot, x in self._carried.items()
            if type(self._origins.get(id(x))) in (bool, int, float)
        ]
        return " ".join([super().abandon(), *numbers])

    def goes_on(self) -> Tensor | None:
        """At the end of the body: whether nothing but the loop's test could end it now. None if that is always so."""
        jump = self._state.jump.arrived(Jump.CONTINUE)
        tests = [] if jump.possible == {Jump.NONE} else [raw.Equal(jump.code(), int(Jump.NONE))]
        tests += [] if self._counter is None else [self._counter + 1 < self._limit]
        return functools.reduce(raw.LogicalAnd, tests) if tests else None

    def finish(self, test: Callable[..., Any] | None, cursor: Sequence[Tensor] = (), again: Any = None) -> None:
        """Adds the op and sets the state from it.

        `test(*cursor)` says whether there is another turn. A `while` also gives `again`, its condition as evaluated
        after the body. That is carried as a flag, which hides the number of turns, unless `test` proves safe to move.
        """
        state = self._state
        jump, returned = state.jump.arrived(Jump.CONTINUE), self._detached(state.returned)
        after = self._current()
        self._leave()
        self._check_containers()
        for placeholder, tensor in zip(self.cursor, cursor):
            self._update(placeholder, lambda tensor=tensor: tensor)  # type: ignore[misc]
        if (counter := self._counter) is not None:
            self._update(counter, lambda: counter + 1)
        changed = [
            (slot, self._result_for(slot, before, value, jump))
            for slot, before, value in zip(self._slots, self._before, after)
            if value is not before or slot in self._carried
        ]
        result = self._returned_value(returned, jump)
        possible = self._jump.possible | jump.possible
        code = self._carry(self._jump.code()) if len(possible) > 1 else None
        final_code = self._update(code, jump.code) if code is not None else lambda outputs: None

        cond = self._condition(test, code, trusted=again is None) if test else None
        if cond is None:
            self._update(flag := self._carry(convert_to_tensor(self._first)), lambda: convert_to_tensor(again))
            cond = self._graph_of(lambda inputs: inputs[self._position(flag)], None)
        self._body.outputs = [self._updates.get(i, x) for i, x in enumerate(self._body.inputs)]  # type: ignore[misc]
        outputs = while_op(cond, self._body, self._initial, "while")

        for slot, value in changed:
            slot.put(value(outputs))
        state.jump, state.returned = Pending(possible, final_code(outputs)), result(outputs)
        if self.site.endless and counter is None and len(possible) > 1:
            state.jump = state.jump.besides(Jump.NONE)

    def _check_containers(self) -> None:
        live = self._state.live(self.site, Pending(frozenset(Jump)))
        self._watch.check(live, "Collect the values in a tf.TensorArray, or loop over a Python range.")

    def _graph_of(self, test: Callable[[list[SymbolicTensor]], Any], code: Tensor | None) -> FuncGraph:
        graph = FuncGraph("while_cond")
        inputs = [bodies.add_input(graph, x, x.shape) for x in self._body.inputs]
        with graph.as_default():
            tests = [convert_to_tensor(test(inputs))]
            if code is not None:
                tests.append(raw.Equal(inputs[self._position(code)], int(Jump.NONE)))
            if self._counter is not None:
                tests.append(inputs[self._position(self._counter)] < self._limit)
            graph.outputs = [graph.capture(functools.reduce(raw.LogicalAnd, tests))]
        return graph

    def _condition(self, test: Callable[..., Any], code: Tensor | None, trusted: bool) -> FuncGraph | None:
        """The test as a function of the loop's variables, if it may be evaluated that way."""
        usable = True

        def evaluate(inputs: list[SymbolicTensor]) -> Any:
            nonlocal usable
            own = dict(zip(map(id, self._body.inputs), inputs))
            for slot, value in self._carried.items():
                slot.put(structures.rebuilt([value], [own.get(id(x), x) for x in values.leaves(value)]))
            start = [slot.get() for slot in self._slots]
            result = values.truth(test(*(own[id(x)] for x in self.cursor)))
            operations = inputs[0].graph.get_operations() if inputs else []
            usable = trusted or (
                bool(inputs)
                and not any(map(lowering.has_effects, operations))
                and all(slot.get() is value for slot, value in zip(self._slots, start))
                and ((code is None and self._counter is None) or all(x.type in _HARMLESS for x in operations))
            )
            return result

        try:
            graph = self._graph_of(evaluate, code)
        finally:
            restore(self._slots, self._before)
        return graph if usable else None

    def _result_for(self, slot: Slot, before: Any, after: Any, jump: Pending) -> Result:
        site, state = self.site, self._state
        assert site.live is not None
        if slot not in self._carried:
            if slot not in self._assigned and type(before) is not Undefined and is_live(slot, state.live(site, jump)):
                raise ValueError(
                    f"`{slot.label}` is assigned by a function that is called in {self._where}, which depends on a "
                    "tensor. Return the value from that function, and assign it in the loop itself."
                )
            exits = site.leaving.union(*(site.live[kind] for kind in jump.possible - {Jump.NONE}))
            if is_live(slot, exits):
                return self._settle(slot, lambda: self._first_set_inside(slot, after))
            return lambda outputs: self._unused(slot)
        start = self._carried[slot]
        if not is_live(slot, state.live(site, jump)):  # every turn jumps past its readers
            return lambda outputs: before
        if is_live(slot, site.entering) or self._is_used(start):
            return self._carried_on(slot.label, before, start, after)
        return self._settle(slot, lambda: self._carried_on(slot.label, before, start, after))

    def _is_used(self, value: Any) -> bool:
        own = set(map(id, values.leaves(value)))
        return any(id(x) in own for operation in self._body.get_operations() for x in operation.inputs)

    def _carried_on(self, label: str, before: Any, start: Any, after: Any) -> Result:
        if type(after) is Undefined:
            raise after.error or ValueError(f"`{label}` is deleted in {self._where}, but is needed again.")
        parts = [self._next_leaf(*pair) for pair in values.paired_leaves(label, start, after, self._when)]
        check_composite_shapes(start, after)
        return joined([before, after], parts)

    def _next_leaf(self, name: str, start: Any, after: Any) -> Result:
        original = self._origins.get(id(start), start)
        if after is start:
            return lambda outputs: original
        if original is start or not values.is_tensor_like(after):
            raise values.type_change(name, original, after, self._when)
        with self._body.as_default():
            tensor = convert_to_tensor(after, dtype_hint=start.dtype)
        if tensor.dtype is not start.dtype:
            raise values.type_change(name, original, after, self._when)
        if not tensor.shape.is_subtype_of(start.shape):
            shape = start.shape.most_specific_compatible_shape(tensor.shape)
            raise ValueError(
                f"`{name}` has shape {start.shape} {self._when[0]}, but {tensor.shape} {self._when[1]}. "
                "If it may change, start the body with tf.autograph.experimental.set_loop_options("
                f"shape_invariants=[({name}, tf.{shape!r})]). If it doesn't, say so with set_shape."
            )
        return self._update(start, lambda: tensor)

    def _passed_out(self, value: Any) -> Result:
        """Plans a value that the body makes, and that means nothing until then."""

        def part(leaf: Any) -> Result:
            if not (isinstance(leaf, SymbolicTensor) and leaf.graph is self._body):
                return lambda outputs: leaf
            return self._update(self._carry(raw.FakeParam(dtype=leaf.dtype, shape=leaf.shape)), lambda: leaf)

        return joined([value], list(map(part, values.leaves(value))))

    def _first_set_inside(self, slot: Slot, after: Any) -> Result:
        if type(after) is Undefined:
            return lambda outputs: after
        if is_live(slot, self.site.leaving) and not self.site.endless:
            problem = f"`{slot.label}` has no value, because {self._where} ran no turns. Assign it before the loop."
            raw.Assert(self._first, [problem])
        return self._passed_out(after)

    def _returned_value(self, after: Any, jump: Pending) -> Result:
        if not may_return(jump):
            return lambda outputs: self._returned if may_return(self._jump) else UNDEFINED
        if not may_return(self._jump):
            return self._passed_out(after)
        # An earlier turn, which Python ran, may have returned.
        parts: list[Result] = []
        for name, a, b in values.paired_leaves("the return value", self._returned, after, self._when):
            if values.same(a, b):
                parts.append(lambda outputs, a=a: a)  # type: ignore[misc]
            else:
                if isinstance(b, Operand) and values.is_tensor_like(a):
                    a = convert_to_tensor(a, dtype_hint=b.dtype)
                parts.append(self._next_leaf(name, self._stand_in(a), b))
        return joined([self._returned, after], parts)
