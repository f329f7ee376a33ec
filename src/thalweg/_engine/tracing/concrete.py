"""Concrete functions: one traced graph, with the structure of its arguments and results."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from thalweg._engine.base import dtypes, errors, nest, timeline
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import lowering, raw, registry
from thalweg._engine.core.context import context, name_scope
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.effects import order_effects
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.core.lifting import TracedGraph
from thalweg._engine.core.raw_op import FAULTS, as_op_error
from thalweg._engine.core.segments import Runner
from thalweg._engine.core.spec import TensorSpec, TypeSpec, type_spec_from_value
from thalweg._engine.core.tensor import EagerTensor, Operand, SymbolicTensor, Tensor
from thalweg._engine.core.trackable import TrackableFunction
from thalweg._engine.tracing.arguments import (
    Arguments,
    match_call,
    match_each,
    named,
    positional_names,
    strengthened,
    tensor_specs,
    weakened,
)

CALL_LOGS: dict[str, dict[FuncGraph, None]] = {}  # each collects the graphs that are run while it is here


class InvalidArgumentError(errors.InvalidArgumentError, TypeError):
    """A tensor doesn't fit a concrete function. Other misfits raise TypeError, but TensorFlow's runtime finds this."""


def trace(
    name: str,
    function: Callable[..., Any],
    signature: inspect.Signature,
    arguments: Arguments,
    jit_compile: bool = False,
    *,
    may_create_variables: bool = True,
    tensors: Sequence[Tensor] = (),
) -> ConcreteFunction:
    """Calls a function on `(args, kwargs)` in which specs stand for tensors, and records its ops.

    `tensors` are those of the call that needs the trace, if there is one. New variables may take values from them.
    """
    graph = TracedGraph(name)
    graph.may_create_variables, graph.arguments = may_create_variables, tensors
    names, values = zip(*parameters) if (parameters := list(named(signature, arguments))) else ((), ())
    patterns = [nest.map_structure(partial(_with_name, label), value) for label, value in zip(names, values)]
    stand_ins = [nest.map_structure(partial(stand_in, graph, label), value) for label, value in zip(names, values)]

    def regrouped(flat: list[Any]) -> Arguments:
        count = len(arguments[0])
        keywords = dict(zip(names[count:], flat[count:]))
        return tuple(flat[:count]), {key: keywords[key] for key in arguments[1]}

    args, kwargs = regrouped(stand_ins)
    before = [nest.split(value) for value in stand_ins]
    try:
        with timeline.span(timeline.COMPILE, f"trace {name}"), graph.as_default():
            results, structure = nest.split(function(*args, **kwargs), expand_composites=True)
            results = [_as_result(graph, result) for result in results]
    finally:
        graph.arguments = ()
    for label, value, (leaves, form) in zip(names, stand_ins, before):
        leaves_now, form_now = nest.split(value)
        if form_now != form or any(map(operator.is_not, leaves_now, leaves)):
            raise ValueError(
                f"{name} changes its argument {label!r}, which its caller would never see, because a tf.function gets "
                "a copy. Change a copy of your own, and return that."
            )
    graph.outputs = [result for result in results if result is not None]
    return ConcreteFunction(graph, signature, regrouped(patterns), nest.join(structure, results), jit_compile)


def _with_name(name: str, leaf: Any) -> Any:
    return TensorSpec.from_spec(leaf, leaf.name or name) if isinstance(leaf, TensorSpec) else leaf


def stand_in(graph: FuncGraph, name: str, leaf: Any) -> Any:
    """What the Python function gets for a leaf of its arguments. Each TensorSpec adds an input to the graph."""
    if isinstance(leaf, TensorSpec):
        graph.inputs.append(graph.placeholder(leaf.dtype, leaf.shape, leaf.name or name))
        return graph.inputs[-1]
    if isinstance(leaf, TypeSpec):
        parts, structure = leaf._split()
        return nest.join(structure, [stand_in(graph, name, part) for part in parts])
    return leaf


def _as_result(graph: FuncGraph, value: Any) -> SymbolicTensor | None:
    if isinstance(value, Operation | None):
        return None
    try:
        tensor = convert_to_tensor(value)
    except (TypeError, ValueError) as problem:
        raise TypeError(
            f"{graph.name} must return tensors, composites, None or nests of them, but returned {value!r}."
        ) from problem
    # Each output is a tensor of its own, under the name that TensorFlow gives it. Handles stay as they are.
    return graph.capture(tensor) if tensor._dtype in (dtypes.resource, dtypes.variant) else raw.Identity(tensor)


class ConcreteFunction(TrackableFunction):
    """A function's graph for one kind of arguments."""

    def __init__(
        self, graph: FuncGraph, signature: inspect.Signature, arguments: Any, results: Any, jit_compile: bool = False
    ) -> None:
        self.graph, self.name, self._signature = graph, graph.name, signature
        self._pattern: Arguments = nest.map_structure(weakened, arguments)
        self.structured_outputs = results
        args, kwargs = self._pattern
        self._names = [name for name, _ in named(signature, (args, {}))]
        self._keywords = [name for name in positional_names(signature) if name in self._names]
        # The fewest leading arguments that hold all the tensors.
        self._required = max((i + 1 for i, x in enumerate((*args, kwargs)) if tensor_specs(x)), default=0)
        leaves, self._structure = nest.split(results, expand_composites=True)
        self._gaps = [i for i, leaf in enumerate(leaves) if leaf is None]
        self._dtypes = [tensor._dtype for tensor in graph.outputs]
        self._runner = Runner(graph, jit_compile)

    @property
    def structured_input_signature(self) -> Arguments:
        return nest.map_structure(strengthened, self._pattern)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda x: getattr(x, "shape", TensorShape(None)), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(lambda x: getattr(x, "dtype", None), self.structured_outputs)

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return self.graph.inputs + [x for _, x in self.graph.captures]

    @property
    def outputs(self) -> list[SymbolicTensor]:
        return self.graph.outputs

    @property
    def captured_inputs(self) -> list[Tensor]:
        return [tensor for tensor, _ in self.graph.captures]

    @property
    def function_def(self) -> Any:
        """The graph as a FunctionDef of `inputs`. The functions that it uses are in `graph.as_graph_def().library`."""
        return registry.interchange().to_function_def(self.graph)

    @property
    def variables(self) -> tuple[Any, ...]:
        return self.graph.variables

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the graph, with arguments as they were traced or with one tensor for each of its inputs.

        Arguments that were Python values when it was traced may be left out.
        """
        try:
            tensors = self.match_leading(args, kwargs)
            if tensors is None:
                tensors = match_call(self.name, self._signature, self._pattern, self._completed(args, kwargs))
        except TypeError:
            if (tensors := self._match_flat(args, kwargs)) is None:
                raise
        return self.call_flat(tensors)

    def match_leading(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor] | None:
        """The tensors of a call that gives some leading arguments and leaves out no tensor. None for other calls."""
        expected, count = self._pattern[0], len(args) + len(kwargs)
        if not self._required <= count <= len(expected):
            return None
        if kwargs:
            args += tuple([kwargs[name] for name in self._keywords[len(args) : count] if name in kwargs])
            if len(args) != count:
                return None
        return match_each(expected, args, self._names)

    def _completed(self, args: Any, kwargs: Any) -> Arguments:
        bound, (traced_args, traced_kwargs) = self._signature.bind_partial(*args, **kwargs), self._pattern
        for name, value in self._signature.bind(*traced_args, **traced_kwargs).arguments.items():
            if name not in bound.arguments:
                if tensor_specs(value):
                    raise TypeError(f"{self.name} is missing its argument {name!r}.")
                bound.arguments[name] = value
        return bound.args, bound.kwargs

    def _match_flat(self, args: Any, kwargs: Any) -> list[Tensor] | None:
        inputs = self.graph.inputs
        names = [x.op.name for x in inputs]
        flat = [*args, *[kwargs.get(name) for name in names[len(args) :]]]
        if len(args) + len(kwargs) != len(inputs) or not all(isinstance(x, Operand) for x in flat):
            return None
        try:
            return match_each(map(TensorSpec.from_tensor, inputs), flat, names)
        except TypeError as problem:
            if context.graph is None and all(isinstance(x, EagerTensor) for x in flat):
                raise InvalidArgumentError(None, None, str(problem)) from None
            raise

    def call_flat(self, tensors: Sequence[Any]) -> Any:
        """Calls the graph on one tensor for each of its inputs, which the caller has checked."""
        if context.graph is not None:
            return self._inlined(tensors)
        if context.tapes:
            self._log_call()
            return self._pack(self._recorded(tensors))
        if CALL_LOGS:
            self._log_call()
        try:
            return self._pack(self._runner.on_tensors(tensors, self._dtypes))
        except FAULTS as fault:
            raise as_op_error(fault, str(fault)) from None

    def _inlined(self, tensors: Sequence[Tensor]) -> Any:
        graph, start = context.graph, context.graph.version
        with name_scope(self.name):
            results = lowering.replay(self.graph, tensors)
            if not graph.orders_effects and (last := order_effects(graph, start)):
                with graph.control_dependencies(last):  # whoever needs any result gets all the effects
                    if self.structured_outputs is None:
                        return raw.NoOp()
                    results = list(map(raw.Identity, results))
        return self._pack(results)

    @cached_property
    def _recorded(self) -> Callable[[Sequence[Tensor]], list[Tensor]]:
        from thalweg._engine.autodiff.calls import RecordedCalls  # a program with no tape never needs it

        return RecordedCalls(self.graph, self._runner)

    def run(self, arrays: list[Array]) -> Any:
        """`call_flat`, for the arrays of the CPU's tensors, in a plain context."""
        if self._runner.prefers_the_gpu:
            return self.call_flat([EagerTensor(array, x._dtype) for array, x in zip(arrays, self.graph.inputs)])
        if CALL_LOGS:
            self._log_call()
        try:
            results = self._runner(arrays)
        except FAULTS as fault:
            raise as_op_error(fault, str(fault)) from None
        if self._structure is None and results:
            return EagerTensor(results[0], self._dtypes[0])
        return self._pack(list(map(EagerTensor, results, self._dtypes)))

    def _log_call(self) -> None:
        for log in list(CALL_LOGS.values()):
            log[self.graph] = None

    def _pack(self, results: list[Any]) -> Any:
        for index in self._gaps:
            results.insert(index, None)
        return nest.join(self._structure, results)

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        """What the function takes and returns: on one line, or on several with what it captures."""
        parameters = [f"{name}: {value!r}" for name, value in named(self._signature, self._pattern)]
        results = nest.map_structure(lambda x: x if x is None else type_spec_from_value(x), self.structured_outputs)
        if not verbose:
            return f"({', '.join(parameters)}) -> {results!r}"
        captures = [repr(type_spec_from_value(x)) for x in self.captured_inputs]
        sections = {"Input Parameters": parameters, "Output Type": [repr(results)], "Captures": captures}
        return "\n".join("\n  ".join([f"{title}:", *(lines or ["None"])]) for title, lines in sections.items())

    def __str__(self) -> str:
        return f"ConcreteFunction {self.pretty_printed_signature()}"

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.name}{self.pretty_printed_signature(verbose=False)}>"
