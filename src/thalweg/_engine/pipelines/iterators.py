"""Iterators, and the other ops that read a dataset."""

from __future__ import annotations

import importlib
import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.functional.lists.optionals import Maybe
from thalweg._engine.ops import resources
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.ops.variants import boxed
from thalweg._engine.pipelines.block import Element
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.running import Traversal, opened, run_for
from thalweg._engine.pipelines.stage import Stage, dataset_in, only_dataset
from thalweg._engine.primitives import Value

Types = tuple[DType, ...]
Shapes = tuple[TensorShape, ...]


class Cursor:
    """The resource behind an iterator. Several threads may read from it."""

    is_opaque = True

    def __init__(self, dataset: Stage | None = None) -> None:
        self.lock = threading.RLock()
        self._traversal = Traversal(dataset, run_for(dataset)) if dataset else None

    def start(self, dataset: Stage) -> None:
        """Goes to the first element of a dataset."""
        traversal = Traversal(dataset, run_for(dataset))
        with self.lock:
            self._traversal = traversal

    def _started(self) -> Traversal:
        if self._traversal is None:
            raise errors.FailedPreconditionError(None, None, "The iterator has no dataset yet. Run its initializer.")
        return self._traversal

    def element(self) -> Element | None:
        """The next element, or None at the end."""
        with self.lock:
            return (self._traversal or self._started()).stage.element()

    def save(self) -> bytes:
        """The state."""
        with self.lock:
            return _snapshots().save(self._started())

    def restore(self, state: bytes) -> None:
        """Goes to where the state was saved. If that fails, it stays where it is."""
        with self.lock:
            self._traversal = _snapshots().restored(self._started().dataset, state)


def _snapshots() -> Any:
    return importlib.import_module("thalweg._engine.pipelines.states")  # few programs need it


def cursor_in(handle: Value) -> Cursor:
    """The resource in an iterator's handle."""
    p.require_eager()
    if handle.ndim or type(cursor := handle.item()) is not Cursor:
        raise BadOperand("the resource is not an iterator")
    return cursor


def checked_element(element: Element, types: Types) -> Element:
    if [x.dtype for x in element] != [dtype.numpy for dtype in types]:
        wanted, found = ", ".join(dtype.name for dtype in types), ", ".join(x.dtype.name for x in element)
        raise BadOperand(f"an element must hold ({wanted}), but holds ({found})")
    return element


def _declared_shapes(*inputs: Any, output_shapes: Shapes, **attrs: Any) -> Shapes:
    return output_shapes


_HOST: dict[str, Any] = {"work": no_work, "differentiable": False}
_SCALAR: dict[str, Any] = _HOST | {"shape": of_rank(0)}
_ELEMENT: dict[str, Any] = _HOST | {"shape": _declared_shapes}


@raw_op("AnonymousIteratorV3() -> handle: resource", effects=True, **_SCALAR)
def anonymous_iterator(*, output_types: Types = (), output_shapes: Shapes = ()) -> Value:
    return resources.fresh(Cursor)


def _home(container: str, shared_name: str, **_: Any) -> resources.Home:
    return resources.Home("iterator", container, shared_name)


@raw_op("IteratorV2() -> handle: resource", state=_home, **_SCALAR)
def shared_iterator(
    *, state: resources.Home, shared_name: str, container: str, output_types: Types, output_shapes: Shapes
) -> Value:
    return state.handle(Cursor)


@raw_op("OneShotIterator() -> handle: resource", state=_home, **_SCALAR)
def one_shot_iterator(
    *,
    state: resources.Home,
    dataset_factory: FuncGraph,
    output_types: Types,
    output_shapes: Shapes,
    container: str = "",
    shared_name: str = "",
) -> Value:
    return state.handle(lambda: Cursor(only_dataset(Callback(dataset_factory, ())(()))))


@raw_op("MakeIterator(dataset: variant, iterator: resource) ->", **_HOST)
def make_iterator(dataset: Value, iterator: Value) -> None:
    cursor_in(iterator).start(dataset_in(dataset))


def _next(iterator: Value, *, output_types: Types, output_shapes: Shapes) -> Element:
    if (element := cursor_in(iterator).element()) is None:
        raise end_of_sequence()
    return checked_element(element, output_types)


def end_of_sequence() -> errors.OpError:
    """What reading past the end raises."""
    return errors.OutOfRangeError(None, None, "End of sequence: the iterator has no more elements.")


for _name in ("IteratorGetNext", "IteratorGetNextSync"):
    raw_op(f"{_name}(iterator: resource) -> components: *output_types", **_ELEMENT)(_next)


@raw_op("IteratorGetNextAsOptional(iterator: resource) -> optional: variant", **_SCALAR)
def next_as_optional(iterator: Value, *, output_types: Types, output_shapes: Shapes) -> Value:
    element = cursor_in(iterator).element()
    return boxed(Maybe.of(None if element is None else checked_element(element, output_types)))


_by_string: weakref.WeakValueDictionary[bytes, Cursor] = weakref.WeakValueDictionary()
_serials = itertools.count()


@raw_op("IteratorToStringHandle(resource_handle: resource) -> string_handle: string", **_SCALAR)
def to_string_handle(iterator: Value) -> Value:
    cursor = cursor_in(iterator)
    name = vars(cursor).setdefault("name", b"iterator %d" % next(_serials))
    _by_string[name] = cursor
    return np.array(name, object)


@raw_op("IteratorFromStringHandleV2(string_handle: string) -> resource_handle: resource", **_SCALAR)
def from_string_handle(name: Value, *, output_types: Types = (), output_shapes: Shapes = ()) -> Value:
    p.require_eager()
    if name.ndim or (cursor := _by_string.get(name.item())) is None:
        raise BadOperand("the string is not the handle of an iterator that still exists")
    return boxed(cursor)


@raw_op(
    "DatasetCardinality(input_dataset: variant) -> cardinality: int64", hints={"cardinality_options": ""}, **_SCALAR
)
def cardinality(dataset: Value) -> Value:
    p.require_eager()
    return np.array(min(dataset_in(dataset).cardinality(), 2**63 - 1), np.int64)


@raw_op("GetOptions(input_dataset: variant) -> serialized_options: string", **_SCALAR)
def get_options(dataset: Value) -> Value:
    p.require_eager()
    return np.array(b"".join(dataset_in(dataset).options), object)


@raw_op(
    "DatasetToSingleElement(dataset: variant) -> components: *output_types",
    hints={"metadata": b""},
    effects=True,
    **_ELEMENT,
)
def single_element(dataset: Value, *, output_types: Types, output_shapes: Shapes) -> Element:
    p.require_eager()
    stage = opened(dataset_in(dataset))
    if (element := stage.element()) is None or stage.element() is not None:
        raise BadOperand(f"the dataset must have one element, but has {'none' if element is None else 'more'}")
    return checked_element(element, output_types)


@raw_op(
    "ReduceDataset(input_dataset: variant, initial_state: *Tstate, other_arguments: *Targuments)"
    " -> components: *output_types",
    hints={"use_inter_op_parallelism": True, "metadata": b""},
    effects=True,
    **_ELEMENT,
)
def reduce(
    dataset: Value,
    state: list[Array],
    captured: Sequence[Array],
    *,
    f: FuncGraph,
    output_types: Types,
    output_shapes: Shapes,
) -> Element:
    p.require_eager()
    stage, function = opened(dataset_in(dataset)), Callback(f, captured)
    while (element := stage.element()) is not None:
        state = function([*state, *element], stage.run)
    return checked_element(state, output_types)
