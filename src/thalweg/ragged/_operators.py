"""Gives RaggedTensor its Python operators, each of which is a public function that dispatches back here."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import dispatch
from thalweg.ragged._indexing import getitem
from thalweg.ragged._tensor import RaggedTensor
from thalweg.ragged._text import as_text

_BITWISE = {"math.logical_not": "bitwise.invert"} | {
    f"math.logical_{x}": f"bitwise.bitwise_{x}" for x in ("and", "or", "xor")
}


def _operator(api: str, reflected: bool = False) -> Callable[..., Any]:
    def operator(self: RaggedTensor, *other: Any) -> Any:
        function = dispatch.find(api if self.dtype is dtypes.bool else _BITWISE.get(api, api))
        return function(*other, self) if reflected else function(self, *other)

    return operator


def _comparison(api: str, if_unlike: bool) -> Callable[[RaggedTensor, Any], Any]:
    def operator(self: RaggedTensor, other: Any) -> Any:
        try:
            return if_unlike if other is None else dispatch.find(api)(self, other)
        except (errors.InvalidArgumentError, ValueError):  # the shapes don't broadcast
            return if_unlike

    return operator


_METHODS = {
    **{reflected: _operator(api, reflected=True) for reflected, api in dispatch.OPERATORS.values()},
    **{name: _operator(api) for name, (_, api) in dispatch.OPERATORS.items()},
    "eq": _comparison("math.equal", False),
    "ne": _comparison("math.not_equal", True),
    "neg": _operator("math.negative"),
    "abs": _operator("math.abs"),
    "invert": _operator("math.logical_not"),
    "getitem": getitem,
    "tf_text": as_text,
}

for _name, _method in _METHODS.items():
    setattr(RaggedTensor, f"__{_name}__", _method)
