"""`tf.function`: traces a Python function once for each kind of arguments, and calls the trace."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import nest
from thalweg._engine.base.lru import Lru
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, Reference, SymbolicTensor, Tensor
from thalweg._engine.tracing.concrete import ConcreteFunction, bind, match, trace

_TRACES_KEPT = 256


def _key(leaf: Any) -> Hashable:
    """What must be equal for two arguments to share a trace."""
    if isinstance(leaf, Tensor):
        return leaf._dtype, leaf.shape._dims
    if isinstance(leaf, TensorSpec):
        return (leaf.dtype, leaf.shape._dims) if leaf.name is None else leaf
    if isinstance(leaf, float):
        return float, leaf.hex()  # tells 0.0 from -0.0, and finds NaN again
    try:
        hash(leaf)
    except TypeError:
        return Reference(leaf)
    return type(leaf), leaf


class Function:
    """A Python function that runs as a graph."""

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None, jit_compile: bool
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature, self._jit_compile = python_function, input_signature, jit_compile
        self._name = getattr(python_function, "__name__", type(python_function).__name__)
        self._signature = inspect.signature(python_function)
        self._traces: Lru[ConcreteFunction] = Lru(_TRACES_KEPT)
        self._by_arrays: Lru[ConcreteFunction] = Lru(_TRACES_KEPT)  # for calls with nothing but eager tensors
        self._methods: dict[int, Function] = {}
        self._tracing = threading.RLock()
        self._trace_count = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or not context.plain:
            concrete, tensors = self._find(args, kwargs)
            return concrete.call_flat(tensors)
        key, arrays = [], []
        for argument in args:
            if type(argument) is not EagerTensor:
                concrete, tensors = self._find(args, kwargs)
                return concrete.call_flat(tensors)
            arrays.append(array := argument._array)
            key += argument._dtype, array.shape
        found = self._by_arrays.get(tuple(key))
        if found is None:
            found, tensors = self._find(args, kwargs)
            if len(tensors) != len(args):  # some default is a tensor
                return found.call_flat(tensors)
            self._by_arrays.put(tuple(key), found)
        return found.run(arrays)

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which TensorSpecs may stand for tensors."""
        if self.input_signature is None:
            return self._trace_for(*self._split(args, kwargs))
        return self._trace_for(*self._split(tuple(self.input_signature), {}))

    def experimental_get_tracing_count(self) -> int:
        """How many times the function has been traced."""
        return self._trace_count

    def _split(self, args: Any, kwargs: Any) -> tuple[list[Any], Any]:
        leaves, structure = nest.split(bind(self._signature, args, kwargs))
        return [convert_to_tensor(x) if isinstance(x, np.ndarray | np.generic) else x for x in leaves], structure

    def _find(self, args: Any, kwargs: Any) -> tuple[ConcreteFunction, list[Tensor]]:
        if self.input_signature is not None:
            concrete = self.get_concrete_function()
            (expected_args, expected_kwargs), (args, kwargs) = (
                concrete.structured_input_signature,
                bind(self._signature, args, kwargs),
            )
            count = len(self.input_signature)
            expected_args = (*self.input_signature, *expected_args[count:])
            return concrete, match(expected_args, args, "arguments") + match(expected_kwargs, kwargs, "keywords")
        leaves, structure = self._split(args, kwargs)
        return self._trace_for(leaves, structure), [leaf for leaf in leaves if isinstance(leaf, Tensor)]

    def _trace_for(self, leaves: list[Any], structure: Any) -> ConcreteFunction:
        key = (structure, *map(_key, leaves))
        with self._tracing:
            concrete = self._traces.get(key)
            if concrete is None:
                specs = [TensorSpec.from_tensor(leaf) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
                concrete = self._trace(nest.join(structure, specs))
                # A trace that uses tensors of the graph around it is no good anywhere else.
                if not any(isinstance(tensor, SymbolicTensor) for tensor in concrete.captured_inputs):
                    concrete.graph.outer_graph = None
                    self._traces.put(key, concrete)
        return concrete

    def _trace(self, arguments: Any) -> ConcreteFunction:
        concrete = trace(self._name, self.python_function, self._signature, arguments, self._jit_compile)
        if concrete.graph.created_variables and not self._trace_count:
            # The first trace may make variables. Tracing again shows that it makes them only once.
            concrete = trace(self._name, self.python_function, self._signature, arguments, self._jit_compile)
        if concrete.graph.created_variables:
            raise ValueError(
                f"{self._name} makes a new tf.Variable each time it is traced. "
                "Make the variable outside the function, or only if it doesn't exist yet."
            )
        self._trace_count += 1
        return concrete

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if id(instance) not in self._methods:  # each instance has its own traces, which must not keep it alive
            reference, unbound = weakref.ref(instance), self.python_function

            def method(*args: Any, **kwargs: Any) -> Any:
                return unbound(reference(), *args, **kwargs)

            method.__name__ = self._name
            method.__signature__ = inspect.signature(functools.partial(unbound, None))  # type: ignore[attr-defined]
            self._methods[id(instance)] = Function(method, self.input_signature, self._jit_compile)
            weakref.finalize(instance, self._methods.pop, id(instance), None)
        return _Method(self._methods[id(instance)], instance)


class _Method:
    """A function's traces for one instance, which it keeps alive as a bound method would."""

    def __init__(self, function: Function, instance: Any) -> None:
        self._function, self.__self__ = function, instance

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    jit_compile: bool | None = None,
) -> Any:
    """Makes a function run as a compiled graph. It is a decorator, with or without arguments.

    Args:
        func: the function. Its Python control flow runs once, while it is traced.
        input_signature: a TensorSpec, or nest of them, for each leading argument. One trace serves all that fit.
        jit_compile: if true, compile even work that is too small to repay it.
    """
    if input_signature is not None and not (
        isinstance(input_signature, list | tuple)
        and all(isinstance(x, TensorSpec) for x in nest.flatten(input_signature))
    ):
        raise TypeError(f"input_signature must be a list or tuple of TensorSpecs, not {input_signature!r}.")
    if func is None:
        return functools.partial(function, input_signature=input_signature, jit_compile=jit_compile)
    return Function(func, input_signature, bool(jit_compile))
