"""The little language in which C code declares an op's inputs, outputs and attributes."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import text_format

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.signature import Signature
from thalweg._engine.formats import schemas, values

_ATTR = re.compile(r"\s*(\w+)\s*:\s*(list\s*\()?\s*(\w+|\{.*?\})\s*(?(2)\))\s*(?:>=\s*(-?\d+))?\s*(?:=(.+))?", re.S)
_ARGUMENT = re.compile(r"\s*([a-z]\w*)\s*:\s*(?:(\w+)\s*\*\s*)?(\w+)\s*")
# Each kind of attribute has an annotation in a signature, and a field in an AttrValue.
_KINDS: dict[str, tuple[Any, str]] = {
    "string": (bytes, "s"), "int": (int, "i"), "float": (float, "f"), "bool": (bool, "b"), "type": (DType, "type"),
    "shape": (TensorShape, "shape"), "tensor": (Array, "tensor"),
}  # fmt: skip
_REALS = dtypes.REALS | dtypes.QUANTIZED
_FAMILIES = {
    "realnumbertype": _REALS,
    "numbertype": _REALS | dtypes.COMPLEX,
    "quantizedtype": dtypes.QUANTIZED,
}


class Attribute(NamedTuple):
    """Parsed from text such as `T: {float, int32}` or `sizes: list(int) >= 1 = [2]`."""

    name: str
    kind: str
    is_list: bool
    allowed: frozenset[Any] | None
    minimum: int | None  # of its value, or of its length if it is a list
    default: Any

    def check(self, value: Any) -> None:
        items = value if self.is_list else (value,)
        if self.kind == "string" and not all(isinstance(item, bytes | str) for item in items):
            raise BadOperand(f"{self.name} must hold strings, not {value!r}")
        if self.allowed is not None and not all(_plain(item) in self.allowed for item in items):
            raise BadOperand(f"{self.name} is {value!r}, but must be among {sorted(self.allowed, key=str)}")
        if self.minimum is not None and (len(value) if self.is_list else value) < self.minimum:
            raise BadOperand(f"{'the length of ' * self.is_list}{self.name} must be at least {self.minimum}")


def _plain(item: Any) -> Any:
    return item.encode() if isinstance(item, str) else item


def _dtype(name: str) -> DType:
    return dtypes.as_dtype({"float": "float32", "double": "float64", "half": "float16"}.get(name, name))


def parse_attribute(spec: str) -> Attribute:
    if (match := _ATTR.fullmatch(spec)) is None:
        raise ValueError(f"{spec!r} is not an attribute such as 'count: int >= 1 = 2'.")
    name, listed, kind, minimum, default = match.groups()
    allowed = None
    if re.match(r"\{\s*['\"]", kind):
        kind, allowed = "string", frozenset(map(_plain, ast.literal_eval(kind)))
    elif kind[0] == "{" or kind in _FAMILIES:
        groups = [_FAMILIES.get(word) or [_dtype(word)] for word in re.findall(r"\w+", kind)]
        kind, allowed = "type", frozenset().union(*groups)
    if kind == "func":
        raise errors.UnimplementedError(None, None, f"An op from C can't have a function as an attribute: {spec!r}.")
    if kind not in _KINDS or (minimum and not listed and kind != "int"):
        raise ValueError(f"The attribute {spec!r} has an unknown type, or a minimum that its type can't have.")
    if default is not None:
        field = f"{_KINDS[kind][1]}: {default}"
        try:
            proto = text_format.Parse(f"list {{ {field} }}" if listed else field, schemas.message("AttrValue")())
        except text_format.ParseError as problem:
            raise ValueError(f"The attribute {spec!r} has an invalid default: {problem}") from None
        default = values.decode_attr(proto)
    return Attribute(name, kind, bool(listed), allowed, int(minimum) if minimum else None, default)


def _argument(spec: str, attributes: Mapping[str, Attribute]) -> str:
    """An input or output, as a signature spells it."""
    if "Ref(" in spec:
        raise errors.UnimplementedError(None, None, f"An op from C can't take or give a reference: {spec!r}.")
    if (match := _ARGUMENT.fullmatch(spec)) is None:
        raise ValueError(f"{spec!r} is not an argument such as 'x: T' or 'xs: N * float'.")
    name, length, type_ = match.groups()
    if length and (length not in attributes or attributes[length].kind != "int"):
        raise ValueError(f"In {spec!r}, {length} must be an attribute of type int.")
    if type_ not in attributes:
        type_ = _dtype(type_).name
    elif attributes[type_].kind != "type":
        raise ValueError(f"In {spec!r}, {type_} must be a dtype, or an attribute that holds one.")
    elif attributes[type_].is_list:
        type_ = f"*{type_}"
    return f"{name}: {f'{length} * ' if length else ''}{type_}"


class DeclaredSignature(Signature):
    """A signature from specs. All its attributes are parameters, since a kernel may ask for any."""

    def __init__(self, name: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Sequence[str]) -> None:
        if not re.fullmatch(r"[A-Z][\w>]*", name):
            raise ValueError(f"{name!r} can't name an op: use letters, digits and _, and start with a capital.")
        self._attributes = declared = {a.name: a for a in map(parse_attribute, attributes)}
        taken, given = (", ".join(_argument(spec, declared) for spec in specs) for specs in (inputs, outputs))
        allowed = {a.name: a.allowed for a in declared.values() if a.allowed and a.kind == "type" and not a.is_list}
        defaults = {a.name: a.default for a in declared.values() if a.default is not None}
        super().__init__(f"{name}({taken}) -> {given}", lambda: None, allowed, defaults)
        for a in declared.values():
            annotation = _KINDS[a.kind][0]
            self.parameters[a.name] = tuple[annotation, ...] if a.is_list else annotation  # type: ignore[valid-type]

    def resolve(self, types: Sequence[DType], counts: Sequence[int], given: Mapping[str, Any]) -> dict[str, Any]:
        attrs = super().resolve(types, counts, given)
        for name, attribute in self._attributes.items():
            attribute.check(attrs[name])
        return attrs
