"""Concrete functions: one traced graph, with the structure of its arguments and results."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from thalweg._engine.base import nest, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import lowering
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph, out_of_scope
from thalweg._engine.core.raw_op import FAULTS, as_op_error
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor
from thalweg._engine.runtime.specialiser import Specialiser


def trace(
    name: str, function: Callable[..., Any], signature: inspect.Signature, arguments: Any, jit_compile: bool = False
) -> ConcreteFunction:
    """Calls a function on `(args, kwargs)` in which each TensorSpec stands for a tensor, and records its ops."""
    graph = FuncGraph(name)
    leaves, positional = [], list(signature.parameters)
    for (group, key, *_), leaf in nest.flatten_with_paths(arguments):
        if isinstance(leaf, TensorSpec):
            label = key if group else positional[min(key, len(positional) - 1)]
            graph.inputs.append(leaf := graph.placeholder(leaf.dtype, leaf.shape, leaf.name or label))
        leaves.append(leaf)
    args, kwargs = nest.pack_sequence_as(arguments, leaves)
    with graph.as_default():
        results, structure = nest.split(function(*args, **kwargs))
        results = [None if result is None else graph.capture(_as_result(result, name)) for result in results]
    graph.outputs = [result for result in results if result is not None]
    return ConcreteFunction(graph, signature, arguments, nest.join(structure, results), jit_compile)


def _as_result(value: Any, name: str) -> Tensor:
    try:
        return convert_to_tensor(value)
    except (TypeError, ValueError) as problem:
        raise TypeError(f"{name} must return tensors, None or nests of them, but returned {value!r}.") from problem


def bind(signature: inspect.Signature, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The one spelling of a call: defaults filled in, and by position wherever that is allowed."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.args, bound.kwargs


def match(expected: Any, given: Any, path: str) -> list[Tensor]:
    """The tensors in `given`, one for each TensorSpec in `expected`. Raises TypeError if anything doesn't fit."""
    if isinstance(expected, TensorSpec):
        try:
            tensor = convert_to_tensor(given, dtype_hint=expected.dtype)
        except (TypeError, ValueError) as problem:
            raise TypeError(f"{path} must be a tensor like {expected}, but is {given!r}.") from problem
        if not expected.is_compatible_with(tensor):
            raise TypeError(f"{path} must be like {expected}, but is {TensorSpec.from_tensor(tensor)}.")
        return [tensor]
    if isinstance(expected, dict) and isinstance(given, dict) and expected.keys() == given.keys():
        return [x for key in sorted(expected) for x in match(expected[key], given[key], f"{path}[{key!r}]")]
    if isinstance(expected, list | tuple) and isinstance(given, list | tuple) and len(expected) == len(given):
        return [x for i, pair in enumerate(zip(expected, given)) for x in match(*pair, f"{path}[{i}]")]
    if nest.is_nested(expected) and type(expected) is type(given) and not isinstance(expected, dict | list | tuple):
        return match(nest.flatten(expected), nest.flatten(given), path)
    if expected is given or (_is_plain(expected) and _is_plain(given) and expected == given):
        return []
    raise TypeError(f"{path} must be like {expected!r}, as when the function was traced, but is {given!r}.")


def _is_plain(value: Any) -> bool:
    return not (nest.is_nested(value) or hasattr(value, "__array__"))


class ConcreteFunction:
    """A function's graph for one kind of arguments."""

    def __init__(
        self, graph: FuncGraph, signature: inspect.Signature, arguments: Any, results: Any, jit_compile: bool = False
    ) -> None:
        self.graph, self.name, self._signature = graph, graph.name, signature
        self.structured_input_signature, self.structured_outputs = arguments, results
        leaves, self._structure = nest.split(results)
        self._gaps = [i for i, leaf in enumerate(leaves) if leaf is None]
        self._dtypes = [tensor._dtype for tensor in graph.outputs]
        self._program: Specialiser | None = Specialiser(partial(lowering.lower, graph), graph.name, jit_compile)

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return self.graph.inputs + [stand_in for _, stand_in in self.graph.captures]

    @property
    def outputs(self) -> list[SymbolicTensor]:
        return self.graph.outputs

    @property
    def captured_inputs(self) -> list[Tensor]:
        return [tensor for tensor, _ in self.graph.captures]

    @property
    def variables(self) -> tuple[Any, ...]:
        return self.graph.variables

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the graph. Arguments that were Python values when it was traced may be left out."""
        expected_args, expected_kwargs = self.structured_input_signature
        if len(args) != len(expected_args) or kwargs.keys() != expected_kwargs.keys():
            bound = self._signature.bind_partial(*args, **kwargs)
            for name, value in self._signature.bind(*expected_args, **expected_kwargs).arguments.items():
                if name not in bound.arguments:
                    if any(isinstance(leaf, TensorSpec) for leaf in nest.flatten(value)):
                        raise TypeError(f"{self.name} is missing its argument {name!r}.")
                    bound.arguments[name] = value
            args, kwargs = bound.args, bound.kwargs
        return self.call_flat(match(expected_args, args, "arguments") + match(expected_kwargs, kwargs, "keywords"))

    def call_flat(self, tensors: Sequence[Any]) -> Any:
        """Calls the graph on one tensor for each of its inputs, which the caller has checked."""
        if not context.plain:
            with name_scope(self.name):
                return self._pack(lowering.replay(self.graph, tensors))
        for tensor in tensors:
            if type(tensor) is not EagerTensor:
                raise out_of_scope(tensor)
        return self.run([tensor._array for tensor in tensors])

    def run(self, arrays: list[Array]) -> Any:
        """Runs the graph, with no graph or tape listening."""
        if self._program is not None:
            try:
                results = self._program(arrays)
            except sizes.NotStatic:  # raised while compiling, before anything ran
                self._program = None
            except FAULTS as fault:
                raise as_op_error(fault, str(fault)) from None
            else:
                if self._structure is None and results:
                    return EagerTensor(results[0], self._dtypes[0])
                return self._pack(list(map(EagerTensor, results, self._dtypes)))
        tensors = [EagerTensor(array, x._dtype) for array, x in zip(arrays, self.graph.inputs)]
        return self._pack(lowering.replay(self.graph, tensors))

    def _pack(self, results: list[Any]) -> Any:
        for index in self._gaps:
            results.insert(index, None)
        return nest.join(self._structure, results)

    def __repr__(self) -> str:
        args, kwargs = self.structured_input_signature
        parameters = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
        return f"<ConcreteFunction {self.name}({', '.join(parameters)})>"
