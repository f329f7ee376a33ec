"""Lets composite values, such as ragged tensors, stand in for tensors in the public functions.

A function pays nothing until it gets a handler. Then its body moves to a copy, and its own `__code__` becomes a
trampoline with the same parameters, so every alias and every earlier import of it dispatches too.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thalweg._engine.core import registry
from thalweg._engine.core.tensor import EagerTensor, GpuTensor, Operand, SymbolicTensor
from thalweg._engine.core.variable import Variable

Function = TypeVar("Function", bound=Callable[..., Any])
_PLAIN = frozenset(
    {EagerTensor, GpuTensor, SymbolicTensor, Variable, np.ndarray, int, float, bool, str, bytes, type(None)}
)


class Handler(NamedTuple):
    """`function` is called like the public function if `accepts` the values of the named parameters.

    It may return NotImplemented, to pass the call on. `owner` is what `unregister` knows it by.
    """

    function: Callable[..., Any]
    parameters: Sequence[str]
    accepts: Callable[..., bool]
    owner: Any = None


@functools.cache
def _compiled(source: str) -> CodeType:
    scope: dict[str, Any] = {}
    exec(source, scope)
    return scope["outer"]().__code__


def _trampoline(code: CodeType, watched: set[str], body: Any, dispatcher: Any) -> CodeType:
    """Code with the parameters of `code`. It calls `body` if the watched ones are plain, and else `dispatcher`."""
    arguments = inspect.getargs(code)
    positional, keywords = arguments.args[: code.co_argcount], arguments.args[code.co_argcount :]
    star = [f"*{arguments.varargs}"] if arguments.varargs else []
    stars = [f"**{arguments.varkw}"] if arguments.varkw else []
    declared = ", ".join([*positional, *(star or ["*"] * bool(keywords)), *keywords, *stars])
    passed = ", ".join([*positional, *star, *[f"{name}={name}" for name in keywords], *stars])
    tests = [f"{name}.__class__ in 'plain'" if name in arguments.args else "False" for name in sorted(watched)]
    cells = [f"_cell{i}" for i in range(len(code.co_freevars))]  # a function can't change its number of cells
    # The function keeps its globals, so what the trampoline needs goes among its constants.
    template = _compiled(
        f"def outer({', '.join(f'{cell}=None' for cell in cells)}):\n"
        f" def inner({declared}): {''.join(f'nonlocal {cell}; ' for cell in cells)}"
        f"_target = 'body' if {' and '.join(tests)} else 'dispatcher'; return _target({passed})\n"
        " return inner"
    )
    constants = {"plain": _PLAIN, "body": body, "dispatcher": dispatcher}
    return template.replace(
        co_consts=tuple(constants.get(x, x) for x in template.co_consts),
        co_posonlyargcount=code.co_posonlyargcount,
        **{name: getattr(code, name) for name in ("co_name", "co_qualname", "co_filename", "co_firstlineno")},
    )


class _Dispatcher:
    """The handlers of one function."""

    def __init__(self, api: FunctionType) -> None:
        self.api, self.handlers = api, list[Handler]()
        self.body = FunctionType(api.__code__, api.__globals__, api.__name__, api.__defaults__, api.__closure__)
        self.body.__kwdefaults__ = api.__kwdefaults__
        # Where each parameter is among the positional arguments: *args is a slice, and a keyword is nowhere.
        self.places: dict[str, Any] = {
            x.name: slice(i, None) if x.kind is x.VAR_POSITIONAL else None if x.kind is x.KEYWORD_ONLY else i
            for i, x in enumerate(inspect.signature(api).parameters.values())
        }

    def update(self, handlers: list[Handler]) -> None:
        self.handlers, code = handlers, self.body.__code__
        watched = {name for handler in handlers for name in handler.parameters}
        self.api.__code__ = _trampoline(code, watched, self.body, self.call) if handlers else code

    def call(self, *args: Any, **kwargs: Any) -> Any:
        for function, parameters, accepts, _ in self.handlers:
            values = []
            for name in parameters:
                place = self.places[name]
                given = type(place) is slice or (place is not None and place < len(args))
                values.append(args[place] if given else kwargs.get(name))
            if accepts(*values) and (result := function(*args, **kwargs)) is not NotImplemented:
                return result
        return self.body(*args, **kwargs)


_dispatchers: dict[Any, _Dispatcher] = {}


def find(api: Any) -> Any:
    """The public function with this path under `tf`, such as "math.add". A function is given back as it is."""
    if isinstance(api, str):
        return functools.reduce(getattr, api.split("."), importlib.import_module("thalweg"))
    return api


def register(api: Any, handler: Handler, first: bool = False) -> None:
    """Gives a public function, or its path, a handler: before its others if `first`, and else after them."""
    api = find(api)
    if not isinstance(api, FunctionType):
        raise ValueError(f"{api!r} doesn't support dispatch: it is not a Python function.")
    dispatcher = _dispatchers.get(api) or _dispatchers.setdefault(api, _Dispatcher(api))
    if unknown := set(handler.parameters) - dispatcher.places.keys():
        raise ValueError(f"{api.__name__} has no parameters {sorted(unknown)} to dispatch on.")
    dispatcher.update([handler, *dispatcher.handlers] if first else [*dispatcher.handlers, handler])


def undispatched(api: Any) -> Callable[..., Any]:
    """What a function that has handlers does without them."""
    return _dispatchers[api].body


def unregister(owner: Any) -> bool:
    """Removes the handlers that have this owner. False if there were none."""
    holders = [x for x in _dispatchers.values() if any(handler.owner is owner for handler in x.handlers)]
    for dispatcher in holders:
        dispatcher.update([handler for handler in dispatcher.handlers if handler.owner is not owner])
    return bool(holders)


def instances(cls: Any) -> Callable[..., bool]:
    """Accepts values of which one is a `cls`."""
    return lambda *values: any(map(isinstance, values, itertools.repeat(cls)))


def listing(cls: Any) -> Callable[..., bool]:
    """Accepts values of which one is a `cls`, or is a list or tuple with one among its own items."""

    def accepts(*values: Any) -> bool:
        for value in values:
            for kind in set(map(type, value)) if isinstance(value, list | tuple) else (type(value),):
                if issubclass(kind, cls):
                    return True
        return False

    return accepts


def handles(api: Any, accepts: Callable[..., bool], *parameters: str) -> Callable[[Function], Function]:
    """Decorates what a public function becomes when `accepts` the values of these parameters.

    The handler gets every argument, defaults included, by position unless it is keyword-only.
    """

    def decorate(function: Function) -> Function:
        register(api, Handler(function, parameters, accepts))
        return function

    return decorate


# For each binary operator: the method that it tries on its right operand, and the function that it stands for.
OPERATORS = {
    "add": ("radd", "math.add"),
    "sub": ("rsub", "math.subtract"),
    "mul": ("rmul", "math.multiply"),
    "truediv": ("rtruediv", "math.truediv"),
    "floordiv": ("rfloordiv", "math.floordiv"),
    "mod": ("rmod", "math.floormod"),
    "pow": ("rpow", "math.pow"),
    "matmul": ("rmatmul", "linalg.matmul"),
    "and": ("rand", "math.logical_and"),
    "or": ("ror", "math.logical_or"),
    "xor": ("rxor", "math.logical_xor"),
    "lt": ("gt", "math.less"),
    "le": ("ge", "math.less_equal"),
    "gt": ("lt", "math.greater"),
    "ge": ("le", "math.greater_equal"),
    "eq": ("eq", "math.equal"),
    "ne": ("ne", "math.not_equal"),
}
_claimants: tuple[type, ...] = ()


def _yielding(operator: Callable[[Any, Any], Any], reflected: str, api: str) -> Callable[[Any, Any], Any]:
    def yielding(x: Any, y: Any) -> Any:
        if y.__class__ in _PLAIN or not isinstance(y, _claimants):
            return operator(x, y)
        has_own = getattr(type(y), reflected, None) is not getattr(object, reflected, None)
        return NotImplemented if has_own else find(api)(x, y)

    return yielding


def claim_operators(cls: type) -> None:
    """Makes `tensor + value` use the `__radd__` of this class, or else `tf.add`; and so for every binary operator."""
    global _claimants
    if not _claimants:
        registry.load_operators()
        for name, (reflected, api) in OPERATORS.items():
            setattr(Operand, f"__{name}__", _yielding(getattr(Operand, f"__{name}__"), f"__{reflected}__", api))
    if not issubclass(cls, _claimants):
        _claimants += (cls,)
