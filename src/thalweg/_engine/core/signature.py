"""A raw op's inputs, outputs and attributes, and the checks that they imply."""

from __future__ import annotations

import functools
import inspect
import operator
import re
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType, as_dtype
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape, as_shape
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.tensor import Tensor

_ARGUMENT = re.compile(r"(\w+): (?:(\w+) \* )?(\*)?(\w+)")
_LONGEST_LIST = 2**24  # of outputs; a longer one could exhaust memory before the op has checked anything


class BadType(BadOperand):
    """An op refuses a dtype. While tracing this is a TypeError."""


class Argument(NamedTuple):
    """An input or output: `x: T`, `x: int32`, `xs: N * T` (N of one dtype) or `xs: *T` (T lists the dtypes)."""

    name: str
    type: str | DType  # the attribute that holds its dtype, or the dtype
    length: str | None  # the attribute that holds its length
    mixed: bool

    @property
    def is_list(self) -> bool:
        return self.mixed or self.length is not None

    def dtypes(self, attrs: Mapping[str, Any]) -> tuple[DType, ...]:
        """The dtype of each of its tensors."""
        found: Any = self.type if isinstance(self.type, DType) else attrs[self.type]
        return found if self.mixed else (found,) * (attrs[self.length] if self.length else 1)


def _arguments(text: str) -> tuple[Argument, ...]:
    return tuple(
        Argument(
            name, as_dtype(type_) if isinstance(vars(dtypes).get(type_), DType) else type_, count or None, bool(star)
        )
        for name, count, star, type_ in _ARGUMENT.findall(text)
    )


def _text(value: Any) -> str:
    if not isinstance(value, str | bytes):
        raise TypeError("expected a string")
    return value.decode() if isinstance(value, bytes) else value


def _integer(value: Any) -> int:
    if not -(2**63) <= (number := operator.index(value)) < 2**63:
        raise BadOperand(f"{number} doesn't fit int64")
    return number


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError("expected True or False")
    return bool(value)


def _function(value: Any) -> FuncGraph:
    graph = getattr(value, "graph", value)
    if not isinstance(graph, FuncGraph) or graph.captures:
        raise TypeError("expected a concrete function that captures nothing")
    return graph


_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    int: _integer, float: float, bool: _flag, str: _text, DType: as_dtype, TensorShape: as_shape,
    FuncGraph: _function,
}  # fmt: skip


@functools.cache
def _taken_apart(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(annotation), typing.get_args(annotation)


def _convert_attr(annotation: Any, value: Any) -> Any:
    if annotation in _CONVERTERS:
        return _CONVERTERS[annotation](value)
    origin, parameters = _taken_apart(annotation)
    if origin is tuple:
        return tuple(_convert_attr(parameters[0], item) for item in value)
    if origin is Literal:
        if _text(value) not in parameters:
            raise BadOperand(f"{_text(value)!r} is not one of {', '.join(parameters)}")
        return _text(value)
    return value


class Signature:
    """Parsed from text such as `MatMul(a: T, b: T) -> product: T` and the keyword-only parameters of the meaning."""

    def __init__(
        self, text: str, meaning: Callable[..., Any], allowed: Mapping[str, Collection[DType]], hints: Mapping[str, Any]
    ) -> None:
        self.text = text
        self.name, _, rest = text.partition("(")
        self.inputs, self.outputs = map(_arguments, rest.partition(")")[::2])
        self.has_lists = any(argument.is_list for argument in self.inputs)
        self.allowed = allowed
        shared = len({a.type for a in self.inputs if isinstance(a.type, str)}) < len(self.inputs)
        self._independent = not (shared or self.has_lists)  # each input has a type attribute of its own
        self._integers = {name for name, types in allowed.items() if types and all(d.is_integer for d in types)}
        meaning = inspect.unwrap(meaning)  # a general meaning takes its attributes from the function that it wraps
        code = meaning.__code__
        keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        annotations = meaning.__annotations__
        if any(isinstance(annotations.get(name), str) for name in keywords):  # the module postpones its annotations
            annotations = typing.get_type_hints(meaning)
        self.parameters = {name: annotations[name] for name in keywords if name != "state"}
        self.defaults = {**hints, **(meaning.__kwdefaults__ or {})}
        self.inferred = {key for a in self.inputs for key in (a.type, a.length) if isinstance(key, str)}

    def convert(self, inputs: Sequence[Any]) -> tuple[list[Tensor], tuple[int, ...]]:
        """The inputs as a flat list of tensors, and how many each gave. Python values take their siblings' dtype."""
        if len(inputs) != len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} inputs, but got {len(inputs)}.")
        if self._independent:  # the commonest case, as in `Reshape(x, [2, 3])`
            pairs = zip(inputs, self.inputs)
            return [x if isinstance(x, Tensor) else self._convert(x, a, None) for x, a in pairs], (1,) * len(inputs)
        groups = []
        for argument, value in zip(self.inputs, inputs):
            if argument.is_list and not isinstance(value, list | tuple):
                raise TypeError(f"The input {argument.name} of {self.name} must be a list, not {type(value).__name__}.")
            groups.append(value if argument.is_list else (value,))
        chosen: dict[str | DType, DType | None] = {}
        for argument, group in zip(self.inputs, groups):
            if not argument.mixed and chosen.get(argument.type) is None:
                chosen[argument.type] = argument.type if isinstance(argument.type, DType) else first_dtype(group)
        tensors = []
        for argument, group in zip(self.inputs, groups):
            for value in group:
                if not isinstance(value, Tensor):
                    value = self._convert(value, argument, chosen.get(argument.type))
                    if not argument.mixed and chosen[argument.type] is None:
                        chosen[argument.type] = value._dtype
                tensors.append(value)
        return tensors, tuple(map(len, groups))

    def _convert(self, value: Any, argument: Argument, dtype: DType | None) -> Tensor:
        if (found := first_dtype(value)) is not None:
            if not isinstance(value, list | tuple):
                return convert_to_tensor(value)
            needs_integers = argument.type in self._integers and not found.is_integer
            return convert_to_tensor(value, dtypes.int32 if needs_integers else dtype)
        if dtype is not None or hasattr(value, "dtype"):
            return convert_to_tensor(value, dtype)
        return convert_to_tensor(value, dtype_hint=dtypes.int32 if argument.type in self._integers else None)

    def resolve(self, types: Sequence[DType], counts: Sequence[int], given: Mapping[str, Any]) -> dict[str, Any]:
        """All attributes: those given, those that the inputs imply, and defaults."""
        attrs = dict(self.defaults)
        for name, value in given.items():
            if name not in self.parameters and name not in self.defaults:
                raise TypeError(f"{self.name} has no attribute {name!r}.")
            try:
                if value is not None:
                    attrs[name] = _convert_attr(self.parameters.get(name) or type(self.defaults[name]), value)
            except (TypeError, ValueError) as problem:
                raise TypeError(f"The attribute {name} of {self.name} can't be {value!r}: {problem}") from None
            except BadOperand as problem:
                raise BadOperand(f"{name} {problem}") from None
        implied: dict[str | DType, Any] = {}
        remaining = iter(types)
        for argument, count in zip(self.inputs, counts):
            found = tuple(next(remaining) for _ in range(count))
            # An empty list can't tell its dtype, so that must be fixed or have a default.
            untyped = not count and isinstance(argument.type, str) and argument.type not in attrs
            if argument.length and (untyped or implied.setdefault(argument.length, count) != count):
                raise BadOperand(f"{argument.name} can't be a list of {count} tensors")
            for dtype in (found,) if argument.mixed else found:
                wanted = argument.type if isinstance(argument.type, DType) else implied.setdefault(argument.type, dtype)
                if dtype != wanted:
                    raise BadType(f"{argument.name} must have dtype {wanted.name}, like the other inputs; use tf.cast")
        attrs.update({str(key): value for key, value in implied.items()})
        if missing := self.parameters.keys() - attrs.keys():
            raise TypeError(f"{self.name} needs the attributes {sorted(missing)}.")
        for output in self.outputs:
            if output.length and attrs[output.length] > _LONGEST_LIST:
                raise BadOperand(f"{output.length} is {attrs[output.length]}, but the limit is {_LONGEST_LIST} tensors")
        for name, allowed in self.allowed.items():
            if attrs[name] not in allowed:
                raise BadType(
                    f"{name} is {attrs[name].name}, but must be one of {', '.join(sorted(d.name for d in allowed))}"
                )
        return attrs
