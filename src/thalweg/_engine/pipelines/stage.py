"""The protocol of stages, and how one becomes a raw op.

    @dataset_op("TakeDataset(input_dataset: variant, count: int64)")
    class Take(Transform):
        kept = ("left",)                                  # the state, for checkpoints

        def __init__(self, input: Stage, count: int):     # the op's inputs, and then its attributes by keyword
            self.input, self.count = input, count

        def start(self):                                  # runs on a copy of the description
            self.left = self.count

        def produce(self):                                # the next Block, or None at the end
            block = self.upstream.take(self.left) if self.left else None
            self.left -= block.size if block else 0
            return block

The rules for `produce`:

- Give as many elements as are at hand, up to about BLOCK_BYTES, but ask upstream only when one more element is needed.
  A stage with effects gives one element at a time, so under this rule nobody can see any reading ahead.
- Where blocks end must depend only on the state, never on timing, so that a resumed run has the same bits.
- Raise BadOperand or one of `tf.errors` for a bad element, and be ready to go on after it, as `ignore_errors` will. If
  good elements come before it, `hold` them and the error instead.

A stage is never closed. It is dropped, so it must not be in a reference cycle if it holds a file or a thread.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import threading
import typing
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.raw_op import FAULTS, as_op_error, raw_op
from thalweg._engine.formats import files
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.variants import boxed
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.primitives import Value

AUTOTUNE = INFINITE = -1
UNKNOWN = -2

Item = Block | BaseException
State = dict[str, Any]


class Misfit(Exception):
    """A saved state doesn't suit the stage that it is restored to. The message says how."""


@dataclasses.dataclass(frozen=True)
class Run:
    """What all the stages of one iterator share: what its options ask for, and where its random streams stand."""

    cores: int  # the threads that AUTOTUNE stands for
    most_threads: int  # for any one stage
    buffer_bytes: int  # that any one stage may read ahead, if its buffer's size is left to AUTOTUNE
    deterministic: bool
    autotune: bool
    vectorise: bool
    parallelise: bool  # whether a slow map may use threads without being asked
    splits_ops: bool  # whether one op may use several threads
    streams: dict[p.Storage, Array] = dataclasses.field(default_factory=dict)
    saving: ExitStack = dataclasses.field(default_factory=ExitStack)  # keeps threads still until all is saved


class Abandoned(BaseException):
    """Unwinds a thread whose results nobody can ask for any more."""


class _Worker(threading.local):
    """What this thread reads ahead for, if anything."""

    run: Run | None = None
    is_abandoned: Callable[[], bool]

    def check(self, run: Run) -> None:
        """Ends a job, such as filling a shuffle, but never inside another iterator that the job's Python code reads."""
        if self.run is run and self.is_abandoned():
            raise Abandoned


worker = _Worker()


class Stage:
    """A dataset. As an op makes it, it is a description that never changes. `open` gives a copy that has state."""

    # The attributes that are the state: None, numbers, strings, arrays, Blocks, lists and sets, or open stages.
    kept: ClassVar[tuple[str, ...]] = ()
    # The attributes of the description that must be the same where a state is restored. Numbers or strings.
    fixed: ClassVar[tuple[str, ...]] = ()
    # What outlives an iteration, such as a cache. It has `save()` and `restore(state)`.
    lasting: Any = None
    options: tuple[bytes, ...] = ()  # its own and its inputs', as messages of which the later ones win
    access: tuple[files.Access, ...] = ()  # the limits on files that held when it was made
    output_shapes: tuple[TensorShape, ...] = ()  # of an element's components, as its op declares them
    output_types: tuple[DType, ...] = ()  # likewise, if it does
    is_quiet = True  # whether reading it ahead would go unseen. The op clears this if its inputs or functions aren't
    recipe: Any = None  # the op's name, inputs and attributes

    def cardinality(self) -> int:
        """The number of elements, INFINITE or UNKNOWN."""
        return UNKNOWN

    def whole(self) -> Block | None:
        """All the elements, if the description holds them."""
        return None

    def constant(self) -> Element | None:
        """The element, if the description gives the same one for ever."""
        return None

    def without_constants(self) -> tuple[Stage, Element]:
        """A description of the elements' first components, and the remaining ones, which are the same in all."""
        return self, []

    def start(self) -> None:
        """Sets up the state. Open other stages with `self.run`."""

    def produce(self) -> Block | None:
        """The next elements, or None at the end, after which it isn't called again."""
        raise NotImplementedError

    def open(self, run: Run) -> Self:
        """A stage at the first element."""
        stage = self.copied()
        stage._begin(run)
        stage.guarded(stage.start)
        return stage

    def copied(self) -> Self:
        """Like `copy.copy`, but quicker: `flat_map` may open a dataset for each element."""
        stage = object.__new__(type(self))
        vars(stage).update(vars(self))
        return stage

    def _begin(self, run: Run) -> None:
        self.run, self.access = run, (*self.access, *files.restrictions())
        self._held: deque[Item] = deque()
        self._block: Block | None = None
        self._at = self._size = 0
        self._ended = False

    def guarded(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Does some of the stage's work, on any thread, under its limits and with faults as `tf.errors`."""
        try:
            if not self.access:
                return work(*arguments)
            with files.restricted(*self.access):
                return work(*arguments)
        except FAULTS as fault:
            name = self.recipe[0] if self.recipe else type(self).__name__
            raise as_op_error(fault, f"{name}: {fault}.") from None

    def _refill(self) -> bool:
        worker.check(self.run)
        self._block, self._at, self._size = None, 0, 0
        if self._held:
            item = self._held.popleft()
            if not isinstance(item, Block):
                try:
                    raise item
                finally:
                    del item  # or else it would be in a cycle with this frame
        elif self._ended or (item := self.guarded(self.produce)) is None:
            self._ended = True
            return False
        self._block, self._size = item, item.size
        return True

    def hold(self, items: list[Item]) -> Block | None:
        """For `produce` to return, if it has several blocks or errors. It gives or raises the first.

        It empties the list. An error that a frame of its traceback refers to would keep the stages alive in a cycle.
        """
        self._held.extend(items)
        items.clear()
        self._refill()
        return self._block

    def next(self) -> Block | None:
        """For consumers: the next elements, however many, or None at the end."""
        return self.take(2**62)

    def take(self, limit: int) -> Block | None:
        """For consumers: from one to `limit` elements, or None at the end."""
        if self._at == self._size and not self._refill():
            return None
        assert self._block is not None
        start, self._at = self._at, min(self._at + limit, self._size)
        return self._block if self._at - start == self._size else self._block.part(start, self._at)

    @property
    def at_hand(self) -> int:
        """For consumers: how many elements `take` could give without any work."""
        return self._size - self._at

    def put_back(self, count: int) -> None:
        """For consumers: returns the last elements of the block that was just taken."""
        self._at -= count

    def element(self) -> Element | None:
        """For consumers: the next element, or None at the end."""
        if self._at == self._size and not self._refill():
            return None
        assert self._block is not None
        self._at += 1
        return self._block.element(self._at - 1)

    def gather(self, count: int) -> Block | None:
        """For consumers: `count` elements, or all that are left. An error loses those that came before it."""
        blocks = []
        while count and (block := self.take(count)):
            blocks.append(block)
            count -= block.size
        return Block.joined(blocks) if blocks else None

    def save(self) -> State:
        """The state. Later steps must leave it unchanged. Override this and `restore` for what `kept` can't say."""
        state = {}
        for name in self.kept:
            value = getattr(self, name)
            state[name] = [stage.save() for stage in inner] if (inner := _open_in(value)) else copy.copy(value)
        rest = self._block.part(self._at, self._size) if self._block and self.at_hand else None
        return state | {"stage": self._outline(), "rest": rest, "held": list(self._held), "ended": self._ended}

    def restore(self, state: State) -> None:
        """Sets the state of a stage that has just been opened."""
        if state["stage"] != self._outline():
            raise Misfit(f"the state is that of {state['stage']}, where the pipeline has {self._outline()}")
        self._held, self._ended = deque(state["held"]), state["ended"]
        self._block, self._at, self._size = state["rest"], 0, state["rest"].size if state["rest"] else 0
        for name in self.kept:
            if inner := _open_in(getattr(self, name)):
                for stage, saved in zip(inner, state[name], strict=True):
                    stage.restore(saved)
            else:
                setattr(self, name, state[name])

    def _outline(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self.fixed)})"

    def adapted(self) -> Self:
        return self


def _open_in(value: Any) -> list[Stage]:
    return [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, Stage)]


class Transform(Stage):
    """A stage that reads one dataset, `input`. While it is open, so is that, as `upstream`, whose state it keeps."""

    input: Stage

    def _begin(self, run: Run) -> None:
        super()._begin(run)
        self.upstream = self.guarded(self.open_input)

    def open_input(self) -> Stage:
        return self.input.open(self.run)

    def save(self) -> State:
        return super().save() | {"upstream": self.upstream.save()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.upstream.restore(state["upstream"])


class Relay(Transform):
    """A stage that gives its input's elements as they are, unless a subclass has other ideas."""

    def __init__(self, input: Stage) -> None:
        self.input = input

    def cardinality(self) -> int:
        return self.input.cardinality()

    def produce(self) -> Block | None:
        return self.upstream.next()


def stages_in(value: Any) -> Iterator[Stage]:
    """The datasets that an attribute of a description holds."""
    if isinstance(value, Stage):
        yield value
    elif isinstance(value, list | Block | Callback):
        for item in value if isinstance(value, list) else value.columns if isinstance(value, Block) else value.captured:
            yield from stages_in(item)
    elif isinstance(value, np.ndarray) and value.size and isinstance(value.flat[0], Stage):
        yield from value.flat


def unsavable(reason: str) -> errors.OpError:
    """The error for `save` to raise."""
    return errors.FailedPreconditionError(None, None, f"This iterator can't be saved, because {reason}.")


def dataset_in(value: Array) -> Stage:
    """The description that a variant scalar holds."""
    if value.ndim or not isinstance(value.item(), Stage):
        raise BadOperand("the variant must be a scalar that holds a dataset")
    return value.item()


def only_dataset(results: Sequence[Array]) -> Stage:
    """The result of a function that must return a dataset."""
    if len(results) != 1:
        raise BadOperand(f"the function must return one dataset, but returns {len(results)} tensors")
    return dataset_in(results[0])


def _converted(name: str, annotation: Any, value: Any) -> Any:
    if typing.get_origin(annotation) is list:
        return [_converted(name, typing.get_args(annotation)[0], item) for item in value]
    if annotation is Stage:
        return dataset_in(value)
    if annotation in (int, bool, float, bytes, str):
        if value.ndim:
            raise BadOperand(f"{name} must be a scalar, but has shape {list(value.shape)}")
        return value.item().decode(errors="surrogateescape") if annotation is str else value.item()
    return value


Maker = TypeVar("Maker", bound=Callable[..., Stage])
_ELEMENT_ATTRS = {"output_types": tuple[DType, ...], "output_shapes": tuple[TensorShape, ...]}


def dataset_op(
    text: str, hints: dict[str, Any] | None = None, without: str = "", **options: Any
) -> Callable[[Maker], Maker]:
    """Defines the raw op that makes a dataset, from a Stage's constructor or from a function that returns one.

    An input that is annotated Stage, int, bool, float, bytes or str, or as a list of those, arrives as that. Any other
    is an array. The op also has the attributes `output_types`, `output_shapes` and `metadata`, apart from those that
    `without` names. `options` go to `raw_op`. The op is left as the attribute `op`, the way to reach a private one.
    """

    def define(make: Maker) -> Maker:
        declared = make.__init__ if isinstance(make, type) else make  # type: ignore[misc]
        annotations = typing.get_type_hints(declared)
        names = list(inspect.signature(make).parameters)

        @functools.wraps(declared)
        def meaning(*inputs: Any, **attrs: Any) -> Value:
            p.require_eager()
            arguments = [_converted(name, annotations[name], x) for name, x in zip(names, inputs)]
            described = {name: attrs.pop(name) for name in added}
            made = make(*arguments, **attrs).copied()  # a function may return its input
            made.output_shapes = described.get("output_shapes", made.output_shapes)
            made.output_types = (described | attrs).get("output_types", ())
            own = [x for x, name in zip(arguments, names) if annotations[name] in (Stage, list[Stage])]
            settings = [*(x for input in stages_in(own) for x in input.options), *made.options]
            made.options = tuple(dict.fromkeys(settings[::-1]))[::-1]
            parts: list[Any] = [
                *stages_in(arguments),
                *[x.facts for x in vars(made).values() if isinstance(x, Callback)],
            ]
            made.is_quiet &= all(part.is_quiet for part in parts)
            made.access, made.recipe = (*made.access, *files.restrictions()), (op.name, arguments, attrs)
            return boxed(made)

        shared = {} if "metadata" in without else {"metadata": b""}
        added = {name: kind for name, kind in _ELEMENT_ATTRS.items() if name not in (*without.split(), *names)}
        settled: dict[str, Any] = {
            "shape": of_rank(0),
            "work": no_work,
            "differentiable": False,
            "hints": shared | (hints or {}),
        }
        op = raw_op(f"{text} -> handle: variant", **settled | options)(meaning)
        op.signature.parameters |= added
        make.op = op  # type: ignore[attr-defined]
        return make

    return define
