"""A conditional on a tensor: both of its blocks are traced, and what they leave is merged by an If op."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from thalweg._engine.base import nest
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.tensor import SymbolicTensor, Tensor
from thalweg._engine.functional.autograph import values
from thalweg._engine.functional.autograph.sites import Site
from thalweg._engine.functional.autograph.state import Slot, State, Watch, is_live, may_return, restore
from thalweg._engine.functional.autograph.values import UNDEFINED, Pending, Undefined
from thalweg._engine.functional.control import structures
from thalweg._engine.functional.control.branches import branch_op

Result = Callable[[list[Tensor]], Any]  # makes a value from the op's outputs


class Construct:
    """A conditional or loop whose graph is being traced."""

    def __init__(self, state: State, site: Site) -> None:
        if site.effects.yields:
            raise NotImplementedError(
                f"A generator can't yield inside the {site.what} on line {site.line}, which depends on a tensor."
            )
        self.site, self._state = site, state
        self._where = f"the {site.what} on line {site.line}"
        self._assigned = state.assigned(site)
        self._slots = state.slots(self._assigned)
        self._before = [slot.get() for slot in self._slots]
        self._jump, self._returned = state.jump, state.returned
        self._watch, self._inside = Watch(state, site), ExitStack()

    def _detached(self, value: Any) -> Any:
        """The value, copied if it is a nest whose items `_leave` will put back."""
        edited = {id(slot.holder) for slot in self._assigned}
        return nest.map_structure(lambda leaf: leaf, value) if _holds(value, edited) else value

    def _current(self) -> list[Any]:
        return [self._detached(slot.get()) if slot in self._assigned else slot.get() for slot in self._slots]

    def _leave(self) -> None:
        """Stops tracing, and puts everything back as it was."""
        self._inside.close()
        restore(self._slots, self._before)
        self._state.jump, self._state.returned = self._jump, self._returned

    def abandon(self) -> str:
        """Gives up because of an exception. Returns a note to add to it."""
        self._leave()
        return f"This happened while tracing {self._where}, which depends on a tensor."

    def _unused(self, slot: Slot) -> Undefined:
        message = f"`{slot.label}` is assigned in {self._where}, which depends on a tensor, and has no value after it."
        return Undefined(ValueError(f"{message} Give it a value beforehand, and use it by name."))

    def _settle(self, slot: Slot, make: Callable[[], Result]) -> Result:
        """Plans a slot's new value. A local variable's error waits until it is read, which it may never be."""
        try:
            return make()
        except (TypeError, ValueError) as error:
            if not slot.local:
                raise
            unbound = Undefined(error.with_traceback(None))
            return lambda outputs: unbound


class _Outcome(NamedTuple):
    values: list[Any]
    jump: Pending
    returned: Any
    expression: Any


class Branch(Construct):
    """Starts in the block for a true condition. `jumps` gives what is pending as each block starts."""

    def __init__(self, state: State, site: Site, condition: Tensor, jumps: tuple[Pending, Pending] | None = None):
        super().__init__(state, site)
        self._condition, self._jumps = condition, jumps or (state.jump, state.jump)
        self._graphs = FuncGraph("if_true"), FuncGraph("if_false")
        self._when = f"if {self._where} is taken", "if it is not"
        self._outcomes: list[_Outcome] = []
        self._start(0)

    def _start(self, side: int) -> None:
        self._inside.enter_context(self._graphs[side].as_default())
        self._state.jump = self._jumps[side]

    def _end(self, expression: Any) -> None:
        state, found = self._state, self._current()
        self._outcomes.append(outcome := _Outcome(found, state.jump, self._detached(state.returned), expression))
        self._leave()
        self._watch.check(state.live(self.site, outcome.jump), "Assign a variable in each branch, and use that after.")

    def switch(self, expression: Any = None) -> None:
        """Goes on to the block for a false condition."""
        self._end(expression)
        self._watch.undo(self.site.entering)
        self._start(1)

    def finish(self, expression: Any = None) -> Any:
        """Adds the op and sets the state from it. Returns the merged value of the two blocks' expressions."""
        if not self._outcomes:
            self.switch()
        self._end(expression)
        state, (true, false) = self._state, self._outcomes
        lives = [state.live(self.site, outcome.jump) for outcome in self._outcomes]
        changed: list[tuple[Slot, Result]] = []
        for slot, before, a, b in zip(self._slots, self._before, true.values, false.values):
            if a is not before or b is not before:
                changed.append((slot, self._merge_slot(slot, a, b, [is_live(slot, live) for live in lives])))
        returns = [may_return(true.jump), may_return(false.jump)]
        returned = self._merge("the return value", true.returned, false.returned, returns)
        value = self._merge(f"the value of the {self.site.what}", true.expression, false.expression, [True, True])
        jump = self._merge_jumps(true.jump, false.jump)

        outputs = branch_op(self._condition, self._graphs, name="cond")
        for slot, result in changed:
            slot.put(result(outputs))
        state.jump, state.returned = jump(outputs), returned(outputs)
        return value(outputs)

    def _merge_jumps(self, true: Pending, false: Pending) -> Result:
        if true is self._jumps[0] and false is self._jumps[1]:
            return lambda outputs: self._jump
        possible = true.possible | false.possible
        if len(possible) == 1:
            return lambda outputs: Pending(possible)
        code = self._output([true.code, false.code])
        return lambda outputs: Pending(possible, code(outputs))

    def _merge_slot(self, slot: Slot, a: Any, b: Any, needed: list[bool]) -> Result:
        if not any(needed):
            return lambda outputs: self._unused(slot)
        return self._settle(slot, lambda: self._merge(slot.label, a, b, needed))

    def _merge(self, label: str, a: Any, b: Any, needed: list[bool]) -> Result:
        """Plans one value from two. One that isn't needed belongs to a block that jumps past all its readers."""
        if a is b or not any(needed):
            return lambda outputs: a if any(needed) else UNDEFINED
        alternatives = [x for x, wanted in zip((a, b), needed) if wanted]
        if undefined := [x for x in alternatives if type(x) is Undefined]:
            raise undefined[0].error or ValueError(
                f"`{label}` has a value after only one branch of {self._where}, which depends on a tensor. "
                "Assign it in the other branch too, or before."
            )
        if all(needed):
            parts = [self._merge_leaves(*pair) for pair in values.paired_leaves(label, a, b, self._when)]
        else:
            parts = [self._pass_out(leaf, needed.index(True)) for leaf in values.leaves(alternatives[0])]
        return joined(alternatives, parts)

    def _merge_leaves(self, name: str, a: Any, b: Any) -> Result:
        if values.same(a, b):
            return lambda outputs: a
        if not (values.is_tensor_like(a) and values.is_tensor_like(b)):
            raise values.type_change(name, a, b, self._when)
        hint = first_dtype([a, b])
        x = self._within(0, lambda: convert_to_tensor(a, dtype_hint=hint))
        y = self._within(1, lambda: convert_to_tensor(b, dtype_hint=hint or x.dtype))
        if x.dtype is not y.dtype:  # as for 1 and 0.5
            x = self._within(0, lambda: convert_to_tensor(a, dtype_hint=y.dtype))
        if x.dtype is not y.dtype:
            raise values.type_change(name, a, b, self._when)
        return self._output([lambda: x, lambda: y])

    def _pass_out(self, leaf: Any, side: int) -> Result:
        if not (isinstance(leaf, SymbolicTensor) and leaf.graph is self._graphs[side]):
            return lambda outputs: leaf
        makers = [lambda: raw.FakeParam(dtype=leaf.dtype, shape=leaf.shape)]
        makers.insert(side, lambda: leaf)
        return self._output(makers)

    def _within(self, side: int, make: Callable[[], Tensor]) -> SymbolicTensor:
        with self._graphs[side].as_default():
            return self._graphs[side].capture(make())

    def _output(self, makers: list[Callable[[], Tensor]]) -> Result:
        index = len(self._graphs[0].outputs)
        for graph, tensor in zip(self._graphs, [self._within(side, make) for side, make in enumerate(makers)]):
            graph.outputs.append(tensor)
        return lambda outputs: outputs[index]


def _holds(value: Any, containers: set[int]) -> bool:
    """Whether the value is one of the containers, or a nest around one."""
    seen, waiting = set(), [value]
    while waiting:
        if isinstance(value := waiting.pop(), list | tuple | dict) and id(value) not in seen:
            seen.add(id(value))
            waiting += value.values() if isinstance(value, dict) else value
    return not seen.isdisjoint(containers)


def joined(alternatives: list[Any], parts: list[Result]) -> Result:
    """Plans a value like the alternatives, from plans for its leaves."""
    leaves = values.leaves(alternatives[0])
    structures.rebuilt(alternatives, leaves)  # composites that can't be joined say so now

    def result(outputs: list[Tensor]) -> Any:
        new = [part(outputs) for part in parts]
        if len(alternatives) == 1 and all(a is b for a, b in zip(new, leaves)):
            return alternatives[0]
        return structures.rebuilt(alternatives, new)

    return result
