"""What converted code asks at each conditional, loop and jump. The first argument is always the number of a site."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from thalweg._engine.base.errors import OperatorNotAllowedInGraphError
from thalweg._engine.core import raw
from thalweg._engine.functional.autograph import iterables
from thalweg._engine.functional.autograph.branches import Branch, Construct
from thalweg._engine.functional.autograph.loops import Loop, LoopOptions
from thalweg._engine.functional.autograph.sites import GROWERS, Jump, Plan, Site
from thalweg._engine.functional.autograph.state import State
from thalweg._engine.functional.autograph.values import RUNNING, Pending, is_symbolic, is_tensor_like, truth
from thalweg._engine.functional.control.cond import cond

_MAX_GUARDED_TURNS = 1000  # of a Python loop, each of which adds a conditional to the graph


class _Protection:
    """Abandons the graphs that an exception leaves, before any more of the user's code runs."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._depth = frame, len(frame._open)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            self._frame._unwind(self._depth, error)


class Frame:
    """One call of a converted function."""

    def __init__(self, plan: Plan, cells: FunctionType) -> None:
        self._sites, self._state = plan.sites, State(plan, cells)
        self._open: list[Construct] = []  # the tensor conditionals and loops around the current statement
        self._taken: dict[int, bool] = {}
        self._held: dict[int, Any] = {}
        self._options: dict[int, Callable[[], Any]] = {}
        self._turns: dict[int, int] = {}  # that Python has run of a `while` with options
        self._escaped: BaseException | None = None

    def __enter__(self) -> Frame:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            self._unwind(0, error)
        elif self._escaped is not None:
            raise OperatorNotAllowedInGraphError(
                f"A {type(self._escaped).__name__} was raised under a tensor condition, and caught outside it. "
                "The graph would always take the handler's path. Set a flag, or catch it inside the branch or loop."
            ) from self._escaped

    def protect(self) -> _Protection:
        return _Protection(self)

    def _unwind(self, depth: int, error: BaseException) -> None:
        reason = self._state.why_unbound(error) if isinstance(error, NameError) else None
        if len(self._open) > depth:
            notes = [construct.abandon() for construct in reversed(self._open[depth:])]
            del self._open[depth:]
            self._escaped = reason or error
            self._escaped.add_note(notes[0])
        if reason is not None:
            raise reason.with_traceback(error.__traceback__) from None

    def _current(self, site: int) -> Any:
        return self._open[-1] if self._open and self._open[-1].site.number == site else None

    def _finish(self, construct: Any, *arguments: Any) -> Any:
        self._open.pop()
        try:
            return construct.finish(*arguments)
        except BaseException:
            construct.abandon()
            raise

    # Conditionals

    def branch(self, site: int, condition: Any, jumps: tuple[Pending, Pending] | None = None) -> bool:
        """Whether to run the block for a true condition."""
        self._taken[site] = taken = truth(condition)
        if type(taken) is bool:
            return taken
        self._open.append(Branch(self._state, self._sites[site], taken, jumps))
        return True

    def guard(self, site: int) -> bool:
        """Whether to run statements that a pending jump skips."""
        jump = self._state.jump
        if jump is RUNNING:
            self._taken[site] = True
            return True
        return self.branch(site, jump.running(), (RUNNING, jump.besides(Jump.NONE)))

    def otherwise(self, site: int) -> bool:
        """Whether to run the block for a false condition."""
        if branch := self._current(site):
            branch.switch()
            return True
        return not self._taken[site]

    def merge(self, site: int) -> None:
        if branch := self._current(site):
            self._finish(branch)

    def _value(self, site: int, value: Any) -> Any:
        return truth(value) if self._sites[site].tests else value

    def first(self, site: int, value: Any) -> tuple[Any] | None:
        """Takes an expression's value for a true condition. None asks for the other value."""
        value = self._value(site, value)
        if branch := self._current(site):
            branch.switch(value)
            return None
        return (value,)

    def second(self, site: int, value: Any) -> tuple[Any]:
        value = self._value(site, value)
        return (self._finish(branch, value) if (branch := self._current(site)) else value,)

    def _short_circuit(self, site: int, left: Any, decisive: bool) -> tuple[Any] | None:
        test, tests = truth(left), self._sites[site].tests
        if type(test) is bool:
            return (test if tests else left,) if test is decisive else None
        self.branch(site, test if decisive else raw.LogicalNot(test))
        return self.first(site, decisive if tests else left)

    def and_(self, site: int, left: Any) -> tuple[Any] | None:
        """The expression's value, or None to ask for the right operand."""
        return self._short_circuit(site, left, False)

    def or_(self, site: int, left: Any) -> tuple[Any] | None:
        return self._short_circuit(site, left, True)

    def hold(self, site: int, value: Any) -> Any:
        """Keeps a value that is needed twice, but must be evaluated once."""
        self._held[site] = value
        return value

    def held(self, site: int) -> Any:
        return self._held.pop(site)

    def holds(self, site: int, condition: Any) -> bool:
        """Whether an assertion is sure to hold, so that its message isn't needed."""
        self._taken[site] = test = truth(condition)
        return test is True

    def defer_assert(self, site: int, *message: Any) -> bool:
        """Puts the assertion in the graph, or returns False to have Python fail it."""
        if self._taken[site] is False:
            self._held[site] = message[0] if message else None
            return False
        parts = message[0] if message and isinstance(message[0], list | tuple) else message
        data = [x if is_tensor_like(x) else str(x) for x in parts]
        raw.Assert(self._taken[site], data or [f"The `assert` on line {self._sites[site].line} failed."])
        return True

    # Jumps. Each says whether Python may really take it.

    def _jump(self, jump: Jump, target: int, final: int | None) -> bool:
        if not self._open or self._open[-1].site.number < target:
            return True
        if final is not None and final < self._open[-1].site.number:  # it might have to cancel a jump that Python took
            raise NotImplementedError(f"A tensor can't decide on a `{jump.name.lower()}` out of a `finally` block.")
        self._state.jump = Pending.of(jump)
        return False

    def break_(self, loop: int, final: int | None = None) -> bool:
        return self._jump(Jump.BREAK, loop, final)

    def continue_(self, loop: int, final: int | None = None) -> bool:
        return self._jump(Jump.CONTINUE, loop, final)

    def return_(self, value: Any, final: int | None = None) -> bool:
        self._state.returned = value
        return self._jump(Jump.RETURN, 0, final)

    def result(self) -> Any:
        return self._state.returned

    def end_break(self) -> None:
        self._state.jump = self._state.jump.arrived(Jump.BREAK)

    def suspend(self, site: int) -> None:
        self._held[site] = self._state.jump, self._state.returned
        self._state.jump = RUNNING

    def resume(self, site: int) -> None:
        self._state.jump, self._state.returned = self._held.pop(site)

    # Loops

    def set_options(self, site: int, options: Callable[[], Any]) -> None:
        self._options[site], self._turns[site] = options, 0

    def _open_loop(self, site: int, first: Any, cursor: Any = ()) -> Loop:
        options = self._options[site]() if site in self._options else LoopOptions()
        loop = Loop(self._state, self._sites[site], first, options, self._turns.get(site, 0), cursor)
        self._open.append(loop)
        return loop

    def _end_loop(self, site: Site) -> None:
        if not site.has_else:
            self.end_break()

    def next_turn(self, guard: int) -> bool:
        """Whether to evaluate the condition of a `while`."""
        self._state.jump = self._state.jump.arrived(Jump.CONTINUE)
        return self.guard(guard)

    def turn(self, site: int, condition: Any, test: Callable[[], Any] | None) -> bool:
        """Whether to run the body of a `while`. `test` evaluates the condition again."""
        condition = truth(condition)
        if loop := self._current(site):

            def protected() -> Any:
                with self.protect():
                    return test and test()

            self._finish(loop, test and protected, (), condition)
        elif is_symbolic(condition):
            self._open_loop(site, condition)
            return True
        elif condition:
            if site in self._turns:
                self._turns[site] += 1
            return True
        self._end_loop(self._sites[site])
        return False

    def iterate(self, number: int, iterable: Any) -> Any:
        """What a `for` goes through."""
        site, source = self._sites[number], iterables.source_for(iterable)
        if source is not None and not self._unrolls(site, source, iterable):
            return self._traced_turn(site, source)
        return self._python_turns(site, iterable) if site.jumps else iterable

    def _unrolls(self, site: Site, source: iterables.Source, iterable: Any) -> bool:
        """A loop of known length stays in Python if it yields, or uses `zip` or `enumerate` to work on containers."""
        effects = site.effects
        if source.static_length is None or not (effects.yields or isinstance(iterable, iterables.Combined)):
            return source.static_length == 0
        used = [slot.get() for path in (*effects.mutated, *effects.indexed) for slot in self._state.resolve(path)]
        containers = [x for x in used if isinstance(x, tuple) or any(hasattr(x, name) for name in GROWERS)]
        return effects.yields or source.static_length == 0 or bool(containers)

    def _traced_turn(self, site: Site, source: iterables.Source) -> Iterator[Any]:
        cursor = source.start()
        loop = self._open_loop(site.number, source.has_item(*cursor), cursor)
        yield source.item(*loop.cursor)
        advance = functools.partial(source.advance, *loop.cursor)
        goes_on = loop.goes_on() if source.consumes else None
        self._finish(
            loop, source.has_item, advance() if goes_on is None else cond(goes_on, advance, lambda: loop.cursor)
        )
        self._end_loop(site)

    def _python_turns(self, site: Site, iterable: Any) -> Iterator[Any]:
        """Once a tensor decides whether the loop has ended, each further turn is a conditional."""
        state, guarded = self._state, 0
        for item in iterable:
            guarded += state.jump.tensor is not None
            if guarded > _MAX_GUARDED_TURNS:
                raise OperatorNotAllowedInGraphError(
                    f"A tensor decides when the `for` loop on line {site.line} ends, so all its turns must be traced, "
                    f"but there are more than {_MAX_GUARDED_TURNS}. Loop over tf.range, or use `while`."
                )
            self.guard(site.number)
            yield item
            state.jump = state.jump.arrived(Jump.CONTINUE)
            self.merge(site.number)
            if Jump.NONE not in state.jump.possible:
                break
        self._end_loop(site)
