"""Hands Keras 2 the calls that are given its symbolic inputs, so that `tf.exp(x) + 1` becomes layers of a model."""

import abc
import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import thalweg as tf
from thalweg._alias.keras2 import operators, symbols
from thalweg._engine.core import dispatch
from thalweg._engine.core.tensor import Operand
from thalweg._engine.ops.operators import METHODS

# Functions that ask about a value, or only hold it, and compute nothing.
_NOT_OPS = "constant control_dependencies get_static_value is_symbolic_tensor is_tensor type_spec_from_value"
_global: list["GlobalOpDispatcher"] = []
_specific: dict[Any, list["OpDispatcher"]] = {}  # its keys are all the functions that offer their calls


class _Foreign(abc.ABC):  # noqa: B024
    """The classes that say that they are like tensors, but are neither our tensors nor composites of them."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return hasattr(other, "is_tensor_like") and not (issubclass(other, Operand) or hasattr(other, "__tf_flatten__"))


class OpDispatcher:
    """A handler for one function. A subclass defines `handle(args, kwargs)`."""

    NOT_SUPPORTED = NotImplemented
    handle: Callable[..., Any]

    def register(self, op: Any) -> None:
        _specific[add_dispatch_support(getattr(op, "__func__", op))].append(self)


class GlobalOpDispatcher:
    """A handler for all functions and operators. A subclass defines `handle(op, args, kwargs)`."""

    NOT_SUPPORTED = NotImplemented
    handle: Callable[..., Any]

    def register(self) -> None:
        if not _global:
            for api in symbols.functions().keys() - {getattr(tf, name) for name in _NOT_OPS.split()}:
                add_dispatch_support(api)
            _divert_operators()
        _global.append(self)


def add_dispatch_support(target: Any) -> Any:
    """A decorator that offers a function's calls to the dispatchers."""
    if target not in _specific:
        _specific[target] = []
        _divert(target, _Foreign, functools.partial(_offer, target))
    return target


def _divert(api: Any, kind: Any, handler: Callable[..., Any]) -> None:
    """Sends `handler` the calls of `api` in which an argument is, or lists, a `kind`."""
    if parameters := list(inspect.signature(api).parameters):
        dispatch.register(api, dispatch.Handler(handler, parameters, dispatch.listing(kind)), first=True)


def _offer(api: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The result of the first dispatcher to take a call. It sees no default values, since Keras would store them."""
    call = inspect.signature(api).bind(*args, **kwargs)
    for name, value in list(call.arguments.items()):
        if value is call.signature.parameters[name].default:
            del call.arguments[name]
    handlers = [x.handle for x in _specific[api]] + [functools.partial(x.handle, api) for x in _global]
    results = (handle(call.args, call.kwargs) for handle in handlers)
    return next((result for result in results if result is not NotImplemented), NotImplemented)


def _offer_operator(api: Any, x: Any, *rest: Any, **kwargs: Any) -> Any:
    if rest and not tf.is_tensor(x):
        x = tf.convert_to_tensor(x, rest[0].dtype)  # in `1 - y`, Keras would make the 1 an int32
    return _offer(api, x, *rest, **kwargs)


def _divert_operators() -> None:
    """Keras copies the tensors' operators to its own class. Each stands for a function that has a name."""
    apis: dict[str, Any] = {name: dispatch.find(path) for name, (_, path) in dispatch.OPERATORS.items()}
    apis |= {"abs": tf.abs, "neg": tf.negative, "invert": tf.logical_not}
    apis |= {name: getattr(operators, name) for name in ("add", "eq", "ne", "getitem")}
    for name, api in apis.items():
        _divert(METHODS[name], _Foreign, functools.partial(_offer_operator, api))
    _divert(tf.RaggedTensor.__getitem__, _Foreign, functools.partial(_offer, operators.ragged_getitem))


def dispatch_for_types(op: FunctionType, *types: type) -> Callable[[dispatch.Function], dispatch.Function]:
    """Decorates what `op` becomes when an argument has one of these types, and `op` itself refuses it."""

    def decorate(function: dispatch.Function) -> dispatch.Function:
        def fall_back(*args: Any, **kwargs: Any) -> Any:
            try:
                return dispatch.undispatched(op)(*args, **kwargs)
            except (TypeError, ValueError):
                return function(*args, **kwargs)

        _divert(op, types, fall_back)
        return function

    return decorate
