"""`tf.custom_gradient` and `tf.grad_pass_through`."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.autodiff.recorder import Recorder
from thalweg._engine.base import dtypes, errors, introspection, nest
from thalweg._engine.core import lowering, pruning, raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied, FuncGraph
from thalweg._engine.core.indexed_slices import IndexedSlices
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.functional.custom_gradient import with_gradient

# From the results' gradients and the kept tensors, to the gradients of the sources, which are the first kept tensors.
Pullback = Callable[[Sequence[Any], Sequence[Tensor]], list[Any]]

_being_traced: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("custom gradients", default=())


class _Variables(Recorder):
    def __init__(self) -> None:
        self.used: dict[int, Variable] = {}

    def note_variable(self, variable: Variable) -> None:
        self.used[id(variable._handle)] = variable


def _is_source(value: Any) -> bool:
    return isinstance(value, Tensor) or (hasattr(type(value), "__tf_tensor__") and not hasattr(value, "__tf_flatten__"))


def _read(values: Sequence[Any]) -> list[Tensor]:
    """The tensors among the values, and a read of each variable: so tapes watch even one that the function ignores."""
    return [convert_to_tensor(x) for x in values if _is_source(x)]


def _takes_variables(grad_fn: Callable[..., Any]) -> bool:
    parameters = introspection.signature(grad_fn).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class _Call:
    """One call of a function that returns its results and their gradient function."""

    def __init__(self, f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._f, self._args, self._kwargs, self._leaves = f, args, kwargs, nest.flatten(args)
        self._name = getattr(f, "__name__", repr(f))
        if composites := [type(x).__name__ for x in self._leaves if hasattr(x, "__tf_flatten__")]:
            message = f"tf.custom_gradient doesn't support {composites[0]} as an argument of {self._name}."
            raise errors.UnimplementedError(None, None, message)
        with _Variables() as watcher:
            self.result, self._grad_fn = f(*args, **kwargs)
        with _Variables() as given:
            arguments = _read(self._leaves)
            _read(nest.flatten(kwargs))
        used = [variable for key, variable in watcher.used.items() if key not in given.used]
        self._variables = sorted(used, key=lambda variable: variable._storage.serial)
        if self._variables and not _takes_variables(self._grad_fn):
            raise TypeError(
                f"{self._name} uses the variables {[v.name for v in self._variables]}, so its gradient function must "
                "take the keyword `variables`, and return (gradients of the arguments, gradients of the variables)."
            )
        self.sources = [*arguments, *(variable.handle for variable in self._variables)]

    def pull_back(self, grads: Sequence[Any], kept: Sequence[Tensor] = ()) -> list[Any]:
        """Calls the gradient function, and gives one gradient for each source."""
        if self._variables:
            for_arguments, for_variables = self._grad_fn(*grads, variables=list(self._variables))
        else:
            for_arguments, for_variables = self._grad_fn(*grads), ()
        gradients = []
        for what, values, found in (
            (
                "arguments",
                self._leaves,
                nest.flatten(for_arguments) if self._leaves or for_arguments is not None else [],
            ),
            ("variables", self._variables, list(for_variables)),
        ):
            if len(found) != len(values):
                raise ValueError(
                    f"The gradient function of {self._name} must give {len(values)} gradients for its {what}, "
                    f"but gave {len(found)}. Give None for one that has no gradient."
                )
            for value, gradient in zip(values, found):
                if _is_source(value):
                    as_is = gradient is None or isinstance(gradient, IndexedSlices)
                    usable = dtypes.as_dtype(value.dtype) in dtypes.INEXACT
                    gradients.append(
                        gradient if as_is else convert_to_tensor(gradient, value.dtype) if usable else None
                    )
        return gradients

    def traced(self, results: Sequence[Tensor]) -> tuple[Pullback, list[Tensor]]:
        """For graphs: a pullback that uses no tensor of this graph, and what to keep for it besides the sources."""
        code = getattr(self._f, "__code__", self._f)
        if code in _being_traced.get():  # the gradient calls the function, so tracing ahead would never end
            return self._call_again, []
        body = FuncGraph(f"{self._name}_gradient")
        body.inputs = [body.placeholder(y._dtype, y.shape, "gradient") for y in results]
        token = _being_traced.set((*_being_traced.get(), code))
        try:
            with body.as_default():
                leaves, structure = nest.split(self.pull_back(body.inputs), expand_composites=True)
                body.outputs = [body.capture(convert_to_tensor(x)) for x in leaves if x is not None]
        except Exception as error:
            return functools.partial(_fail, error), []
        finally:
            _being_traced.reset(token)
        captures = [pair for pair in body.captures if pair[1]._dtype is not dtypes.resource]
        feeds, start = [*body.inputs, *[stand_in for _, stand_in in captures]], len(self.sources)
        closed = pruning.prune(body, feeds, body.outputs, lowering.needed_operations(body), body.name)

        def pull_back(grads: Sequence[Any], kept: Sequence[Tensor]) -> list[Any]:
            found = iter(lowering.replay(closed, [*map(convert_to_tensor, grads), *kept[start:]]))
            return nest.join(structure, [None if leaf is None else next(found) for leaf in leaves])

        return pull_back, [outside for outside, _ in captures]

    def _call_again(self, grads: Sequence[Any], kept: Sequence[Tensor]) -> list[Any]:
        current = dict(zip(map(id, self.sources), kept))
        args = nest.map_structure(lambda x: current.get(id(x), x), self._args)
        return _Call(self._f, args, self._kwargs).pull_back(grads)


def _fail(error: Exception, grads: Sequence[Any], kept: Sequence[Tensor]) -> list[Any]:
    """A gradient function that can't be traced is only an error where it is needed."""
    raise error


def _apply(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = _Call(f, args, kwargs)
    leaves, structure = nest.split(call.result, expand_composites=True)
    results = [convert_to_tensor(leaf) for leaf in leaves if leaf is not None]
    pull_back, extra = (call.pull_back, []) if context.graph is None else call.traced(results)

    def backward(op: Applied, grads: list[Any], wanted: list[bool]) -> list[Any]:
        grads = [raw.ZerosLike(y) if grad is None else grad for y, grad in zip(op.outputs, grads)]
        return [None] * len(grads) + pull_back(grads, op.inputs[len(grads) :])

    outputs = iter(with_gradient(results, [*call.sources, *extra], backward))
    return nest.join(structure, [None if leaf is None else next(outputs) for leaf in leaves])


class _WithCustomGradient:
    """A decorated function. As a method, it doesn't count `self` among the arguments that need a gradient."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f = f

    @property
    def __signature__(self) -> inspect.Signature:
        """`inspect.getfullargspec` doesn't follow `__wrapped__`."""
        return introspection.signature(self._f)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _apply(self._f, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else _WithCustomGradient(self._f.__get__(instance, owner))


def custom_gradient(f: Callable[..., Any] | None = None) -> Any:
    """A decorator for a function that returns `(results, grad_fn)`, and is then differentiated by `grad_fn`.

    `grad_fn(*gradients)` gets one gradient for each tensor in the results, and gives one for each leaf of the
    positional arguments. If the function uses other trainable variables, `grad_fn` also gets them as the keyword
    `variables`, and gives `(gradients of the arguments, gradients of the variables)`.
    """
    return custom_gradient if f is None else _WithCustomGradient(f)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function with the values of `f`, and the gradient of the identity."""

    def identity(*grads: Any, variables: Sequence[Variable] | None = None) -> Any:
        return grads if variables is None else (grads, [None] * len(variables))

    @functools.wraps(f, updated=())
    def forward(*args: Any, **kwargs: Any) -> Any:
        return f(*args, **kwargs), identity

    return custom_gradient(forward)
