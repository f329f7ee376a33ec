"""Restored functions. Each decodes its signature, and imports its graph, only when it is first needed."""

from __future__ import annotations

import inspect
import itertools
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors, nest
from thalweg._engine.base.origin import user_line
from thalweg._engine.core import lowering
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.outside_state import TrackableResource
from thalweg._engine.core.spec import TensorSpec, TypeSpec, is_composite, type_spec_from_value
from thalweg._engine.core.tensor import Operand, Tensor
from thalweg._engine.core.trackable import CHECKPOINT, TrackableFunction
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.importer import inline
from thalweg._engine.functional.library import Library, decoding
from thalweg._engine.tracing.arguments import bind, match, tensor_specs
from thalweg._engine.tracing.concrete import ConcreteFunction
from thalweg._engine.tracing.function import Function, Options
from thalweg.saved_model._structures import (
    UnsupportedSpec,
    VariableSpec,
    decode_arguments,
    decode_parameters,
    decode_structure,
)
from thalweg.types import experimental as kinds

_UNKNOWN_SPEC = "Thalweg has no such class. If it is the model's own, define it before the function's first use."
_NEED_THE_GRAPH = frozenset({
    "function_def", "graph", "inputs", "outputs", "output_shapes", "output_dtypes", "captured_inputs", "variables",
    "trainable_variables",
})  # fmt: skip


def as_argument(captured: Any) -> Tensor:
    """The tensor through which a function gets an object that it captured."""
    if isinstance(captured, Variable):
        captured.note_use()
        return captured.handle
    return captured.resource_handle if isinstance(captured, TrackableResource) else convert_to_tensor(captured)


class Trace:
    """A saved graph that is imported when it is first needed. `arguments` and `results` are nests of specs."""

    arguments: Any
    results: Any

    def __init__(self, name: str, origin: str) -> None:
        self.name, self.origin = name, origin
        self._concrete: dict[Any, ConcreteFunction] = {}  # by replica, since a graph holds copies of variables
        self._importing = threading.RLock()

    def _import(self) -> ConcreteFunction:
        raise NotImplementedError

    @cached_property
    def repeats(self) -> dict[int, int]:
        """For each input that was the same variable as an earlier one, that one's index. The graph takes it once."""
        leaves = nest.flatten(self.arguments)
        aliases = [x.alias_id if isinstance(x, VariableSpec) else None for x in leaves for _ in tensor_specs(x)]
        return {i: aliases.index(x) for i, x in enumerate(aliases) if x is not None and aliases.index(x) < i}

    def check_supported(self, structure: Any) -> None:
        """Raises UnimplementedError if the arguments or results hold a spec whose class doesn't exist here."""
        if names := sorted({repr(leaf) for leaf in nest.flatten(structure) if isinstance(leaf, UnsupportedSpec)}):
            message = f"The signature of {self.origin} holds {', '.join(names)}. {_UNKNOWN_SPEC}"
            raise errors.UnimplementedError(None, None, message)

    def pack(self, outputs: Sequence[Tensor]) -> Any:
        """The graph's outputs in the structure of its results. Any further outputs only served its gradient."""
        leaves, structure = nest.split(self.results)
        wanted = [spec.dtype for spec in tensor_specs(leaves)]
        with decoding(self.origin):
            if len(wanted) > len(outputs) or not all(isinstance(x, TypeSpec | None) for x in leaves):
                raise Malformed(f"its {len(outputs)} outputs don't fit the signature {self.results}")
        remaining = iter(outputs)
        return nest.join(structure, [leaf and leaf.from_tensors(remaining) for leaf in leaves])

    def concrete(self) -> ConcreteFunction:
        """The imported graph."""
        if (concrete := self._concrete.get(context.replica)) is None:
            with self._importing, entered(None):
                concrete = self._concrete[context.replica] = self._concrete.get(context.replica) or self._import()
        return concrete

    def _as_function(self, graph: FuncGraph, outputs: Sequence[Tensor]) -> ConcreteFunction:
        self.check_supported((self.arguments, self.results))
        with graph.as_default():
            results = self.pack([graph.capture(x) for x in outputs])
            graph.outputs = [x for x in nest.flatten(results, expand_composites=True) if x is not None]
        return ConcreteFunction(graph, inspect.Signature(), self.arguments, results)

    def call(self, tensors: Sequence[Tensor]) -> Any:
        """Calls the graph on one tensor for each TensorSpec in its arguments, and in their composites."""
        concrete = self.concrete()
        try:
            if context.tapes and any(x._dtype is dtypes.resource for x in tensors):  # variables, which a tape must see
                return self.pack(lowering.replay(concrete.graph, tensors))
            return concrete.call_flat(tensors)
        except errors.OpError as error:  # it names the node, but only this call knows the user's line
            error.message += f", called at {user_line()}"
            raise


class SavedTrace(Trace):
    """A function of a model's library. `capture(node_id)` gives an object that it uses."""

    def __init__(self, library: Library, name: str, proto: Any, capture: Callable[[int], Any]) -> None:
        super().__init__(name, f"function {name!r} in {library.path}")
        self._library, self._proto, self._capture = library, proto, capture

    @cached_property
    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        with decoding(self.origin):
            return decode_arguments(self._proto.canonicalized_input_signature)

    @cached_property
    def results(self) -> Any:
        with decoding(self.origin):
            return decode_structure(self._proto.output_signature)

    def _import(self) -> ConcreteFunction:
        self.check_supported(self.arguments)
        captured = [self._capture(node_id) for node_id in self._proto.bound_inputs]
        graph = FuncGraph(self.name)
        graph.inputs = [graph.placeholder(x.dtype, x.shape, x.name or "input") for x in tensor_specs(self.arguments)]
        passed = [x for index, x in enumerate(graph.inputs) if index not in self.repeats]
        with graph.as_default():
            outputs = inline(self._library, self.name, [*passed, *map(as_argument, captured)])
        return self._as_function(graph, outputs)


class _Option:
    """A trace as one way of calling a Python signature."""

    def __init__(self, trace: Trace, parameters: inspect.Signature) -> None:
        self.trace = trace
        # Old files leave out defaults, and may give by keyword what `bind` gives by position.
        try:
            self.pattern = bind(parameters, *trace.arguments)
        except TypeError:
            self.pattern = trace.arguments
        self._leaves = nest.flatten(self.pattern)
        counter = itertools.count()
        places = {id(leaf): [next(counter) for _ in tensor_specs(leaf)] for leaf in self._leaves}
        self._order = [index for leaf in nest.flatten(trace.arguments) for index in places.get(id(leaf), ())]

    def tensors(self, args: Any, kwargs: Any) -> list[Tensor]:
        """The graph's inputs for a bound call. Raises TypeError if the call doesn't fit."""
        found = match(self.pattern[0], args, "arguments") + match(self.pattern[1], kwargs, "keywords")
        tensors = [found[index] for index in self._order]
        for later, first in self.trace.repeats.items():
            if tensors[later] is not tensors[first]:
                raise TypeError("It was traced for one variable given twice.")
        return tensors

    def needs_conversion(self, leaves: list[Any]) -> bool:
        """Whether some argument is not of the kind that was traced, such as a Python number for a tensor."""
        return len(leaves) != len(self._leaves) or not all(map(_same_kind, self._leaves, leaves))


def _same_kind(expected: Any, given: Any) -> bool:
    if isinstance(expected, TensorSpec):
        return isinstance(given, Operand | np.ndarray | np.generic) and expected.dtype == given.dtype
    return isinstance(expected, TypeSpec) or type(expected) is type(given)


def _is_structured(value: Any) -> bool:
    """Whether an argument, or its spec, is something other than one tensor or a plain Python value."""
    is_spec = isinstance(value, TypeSpec) and not isinstance(value, TensorSpec)
    return is_spec or nest.is_nested(value) or is_composite(value) or isinstance(value, Variable)


def _spell(args: Any, kwargs: Any) -> str:
    """A call's arguments, with tensors and arrays as specs."""

    def summary(leaf: Any) -> Any:
        is_array = isinstance(leaf, Operand) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc")
        return (
            TensorSpec(leaf.shape, leaf.dtype)
            if is_array
            else type_spec_from_value(leaf)
            if is_composite(leaf)
            else leaf
        )

    args, kwargs = nest.map_structure(summary, (args, kwargs))
    return f"({', '.join([*map(repr, args), *(f'{name}={value!r}' for name, value in kwargs.items())])})"


@kinds.ConcreteFunction.register
class RestoredConcreteFunction(TrackableFunction):
    """A saved concrete function, such as one of a model's signatures."""

    def __init__(self, trace: Trace, function_spec: Any, keywords: Sequence[str] = (), positional: int = 0) -> None:
        """`keywords` name the tensors of the flattened arguments, of which `positional` may come by position."""
        self.name, self._trace, self._function_spec = trace.name, trace, function_spec
        self._keywords, self._positional = list(keywords), positional

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._trace.arguments

    @property
    def structured_outputs(self) -> Any:
        return self._trace.results

    def __getattr__(self, name: str) -> Any:
        if name not in _NEED_THE_GRAPH:
            raise AttributeError(f"A restored concrete function has no attribute {name!r}.")
        return getattr(self._trace.concrete(), name)

    @cached_property
    def _specs(self) -> list[TensorSpec]:
        self._trace.check_supported(self._trace.arguments)
        return tensor_specs(self._trace.arguments)

    @cached_property
    def _takes_nests(self) -> bool:
        args, kwargs = self._trace.arguments
        return any(map(_is_structured, (*args, *kwargs.values())))

    @cached_property
    def _parameters(self) -> inspect.Signature:
        with decoding(self._trace.origin):
            return decode_parameters(self._function_spec)

    @cached_property
    def _option(self) -> _Option:
        return _Option(self._trace, self._parameters)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the graph, with its arguments as they were traced or as flat tensors."""
        specs, by_name = self._specs, self._keywords[len(args) :]
        if len(args) <= self._positional and len(args) + len(kwargs) == len(specs) and kwargs.keys() == set(by_name):
            flat = [*args, *[kwargs[name] for name in by_name]]
            if not (self._takes_nests and any(map(_is_structured, flat))):
                matches = map(match, specs, flat, self._keywords)
                return self._trace.call([tensor for found in matches for tensor in found])
        try:
            tensors = self._option.tensors(*self._bind(args, kwargs))
        except TypeError as problem:
            raise TypeError(f"{self!r} can't be called with {_spell(args, kwargs)}: {problem}") from None
        return self._trace.call(tensors)

    def _bind(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """A structured call, in which the Python values that were traced may be left out."""
        bound = self._parameters.bind_partial(*args, **kwargs)
        traced_args, traced_kwargs = self._option.pattern
        for name, value in self._parameters.bind(*traced_args, **traced_kwargs).arguments.items():
            if not tensor_specs(value):
                bound.arguments.setdefault(name, value)
        return bind(self._parameters, bound.args, bound.kwargs)

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        """What the function takes and returns: on one line, or on several with what it captures."""
        concrete = self._trace.concrete()
        twin = ConcreteFunction(concrete.graph, self._parameters, self._option.pattern, concrete.structured_outputs)
        return twin.pretty_printed_signature(verbose)

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.name}{_spell(*self._trace.arguments)}>"


@kinds.PolymorphicFunction.register
class RestoredFunction(TrackableFunction):
    """A saved `tf.function`. Its Python code is gone, so it can only choose among the traces that were saved."""

    def __init__(self, traces: Sequence[SavedTrace], function_spec: Any, origin: str) -> None:
        self._traces, self._function_spec, self._origin = traces, function_spec, origin

    @cached_property
    def __signature__(self) -> inspect.Signature:
        with decoding(self._origin):
            return decode_parameters(self._function_spec)

    @cached_property
    def input_signature(self) -> tuple[Any, ...] | None:
        if not self._function_spec.HasField("input_signature"):
            return None
        with decoding(self._origin):
            return decode_structure(self._function_spec.input_signature)

    @cached_property
    def concrete_functions(self) -> list[RestoredConcreteFunction]:
        return [RestoredConcreteFunction(trace, self._function_spec) for trace in self._traces]

    def _list_all_concrete_functions(self) -> list[RestoredConcreteFunction]:
        return self.concrete_functions

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """The signature of each trace."""
        return "\n\n".join(concrete.pretty_printed_signature(verbose) for concrete in self.concrete_functions)

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        traces = () if save_type == CHECKPOINT else self.concrete_functions
        return {f"trace_{i}": concrete for i, concrete in enumerate(traces)} | super()._trackable_children()

    @cached_property
    def _options(self) -> list[_Option]:
        return [_Option(trace, self.__signature__) for trace in self._traces]

    @cached_property
    def _retraced(self) -> Function:
        return Function(self, Options(self.input_signature))

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """A trace for these arguments, in which TensorSpecs may stand for tensors."""
        return self._retraced.get_concrete_function(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the first trace that fits as the arguments are, or else the first that fits once they are converted."""
        call, options = bind(self.__signature__, args, kwargs), self._options
        if len(options) > 1:
            leaves = nest.flatten(call)
            options = sorted(options, key=lambda option: option.needs_conversion(leaves))
        for option in options:
            try:
                tensors = option.tensors(*call)
            except TypeError:
                continue
            return option.trace.call(tensors)
        raise self._no_match(call)

    def _no_match(self, call: Any) -> Exception:
        if not self._traces:
            return ValueError(f"The {self._origin} can't be called: it was never traced before it was saved.")
        listed = "".join(f"\n  {_spell(*option.pattern)}" for option in self._options)
        message = f"The {self._origin} has no trace for\n  {_spell(*call)}\nIt was saved for{listed}"
        leaves = nest.flatten([trace.arguments for trace in self._traces])
        if unsupported := next((leaf for leaf in leaves if isinstance(leaf, UnsupportedSpec)), None):
            return errors.UnimplementedError(None, None, f"{message}\nOne needs {unsupported}. {_UNKNOWN_SPEC}")
        return (ValueError if self.input_signature is None else TypeError)(message)

    def __repr__(self) -> str:
        return f"<restored {self._origin}>"
