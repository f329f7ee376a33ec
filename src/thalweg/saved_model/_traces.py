"""Which traces of a function are saved, and the signatures that are made of them."""

from __future__ import annotations

import inspect
import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import nest
from thalweg._engine.core.spec import TensorSpec, TypeSpec, type_spec_from_value
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.core.variable import Variable
from thalweg._engine.tracing.arguments import tensor_specs
from thalweg._engine.tracing.concrete import ConcreteFunction
from thalweg._engine.tracing.function import Function, Method
from thalweg.saved_model._constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from thalweg.saved_model._encoding import NotEncodable, encode_parameters, encode_structure
from thalweg.saved_model._functions import RestoredConcreteFunction, RestoredFunction
from thalweg.saved_model._library import LibraryWriter, Stored, call, new_graph
from thalweg.saved_model._structures import VariableSpec

POLYMORPHIC = Function | Method | RestoredFunction
CONCRETE = ConcreteFunction | RestoredConcreteFunction
_KEYWORDS_ONLY = inspect.signature(lambda **kwargs: None)


def _variables_in(concrete: Any) -> list[Any]:
    return [x for x in nest.flatten(concrete.structured_input_signature) if isinstance(x, Variable | VariableSpec)]


class Traces:
    """The traces to save for each function. Finding them may trace, and so make variables."""

    def __init__(self) -> None:
        self._found: dict[Any, list[Any]] = {}
        self._stand_ins: list[Variable] = []  # traces hold them only weakly

    def of(self, function: Any) -> list[Any]:
        """The concrete functions that stand for a function."""
        if function not in self._found:
            self._found[function] = self._find(function)
        return self._found[function]

    def _find(self, function: Any) -> list[Any]:
        if isinstance(function, CONCRETE):
            return [function]
        if isinstance(function, RestoredFunction):
            return function.concrete_functions
        found: dict[bytes, Any] = {}
        for concrete in function._list_all_concrete_functions():
            try:
                key = encode_structure(arguments_of(concrete)).SerializeToString(deterministic=True)
            except NotEncodable as problem:
                if function.input_signature is not None:
                    raise ValueError(f"Can't save the function {function.name}: {problem}.") from None
                logging.getLogger("thalweg").warning(f"A trace of {function.name} is not saved, because {problem}.")
                continue
            if key not in found:
                found[key] = self._for_any_variables(function, concrete) if _variables_in(concrete) else concrete
        return list(found.values())

    def _for_any_variables(self, function: Any, concrete: ConcreteFunction) -> ConcreteFunction:
        """A trace for new variables. One for the model's own can't tell an argument from the same variable captured."""

        def replaced(x: Any) -> Any:
            if isinstance(x, Variable):
                self._stand_ins.append(x := Variable(x, x.trainable, shape=x.shape))
            return x

        args, kwargs = nest.map_structure(replaced, concrete.structured_input_signature)
        return function.get_concrete_function(*args, **kwargs)


def arguments_of(concrete: Any) -> Any:
    """What a trace takes, with specs in place of variables."""
    aliases = itertools.count()

    def described(x: Any) -> Any:
        is_variable = isinstance(x, Variable | VariableSpec)
        return VariableSpec(x.shape, x.dtype, x.trainable, next(aliases)) if is_variable else x

    return nest.map_structure(described, concrete.structured_input_signature)


def store_trace(library: LibraryWriter, concrete: Any) -> Stored:
    """Adds a trace to the library."""
    graph, inputs, variables = concrete.graph, [], []
    own = iter(graph.inputs)
    for leaf in nest.flatten(concrete.structured_input_signature):
        taken = [graph.capture(leaf.handle)] if isinstance(leaf, Variable) else [next(own) for _ in tensor_specs(leaf)]
        inputs += taken
        variables += [
            VariableSpec(leaf.shape, leaf.dtype) if isinstance(leaf, Variable | VariableSpec) else None
        ] * len(taken)
    results = nest.map_structure(
        lambda x: x if isinstance(x, TypeSpec | None) else type_spec_from_value(x), concrete.structured_outputs
    )
    return library.store(graph, inputs, arguments_of(concrete), results, variables)


def function_spec(function: Any) -> Any:
    """The FunctionSpec of any kind of function."""
    if isinstance(function, RestoredFunction | RestoredConcreteFunction):
        return function._function_spec
    if isinstance(function, ConcreteFunction):
        return encode_parameters(function._signature)
    return encode_parameters(function.__signature__, function.input_signature)


def keywords_of(concrete: Any) -> list[str]:
    """A name for each tensor that a concrete function takes."""
    if isinstance(concrete, RestoredConcreteFunction):
        return concrete._keywords or [x.op.name for x in concrete.graph.inputs]
    if _variables_in(concrete):
        raise ValueError(f"{concrete!r} takes a variable, so it can be saved only as a trace of its tf.function.")
    return [x.op.name for x in concrete.graph.inputs]


def bare_fields(concrete: Any, name: str) -> dict[str, Any]:
    """The SavedBareConcreteFunction for a concrete function that is stored under a name."""
    keywords = keywords_of(concrete)
    return {
        "concrete_function_name": name,
        "argument_keywords": keywords,
        "allowed_positional_arguments": getattr(concrete, "_positional", len(keywords)),
        "function_spec": function_spec(concrete),
    }


class Signature(NamedTuple):
    """A trace that takes tensors by name, and gives tensors and composites by name."""

    concrete: Any
    keywords: Sequence[str]  # for the trace's inputs
    outputs: Mapping[str, Any]
    defaults: Mapping[str, EagerTensor]

    def store(self, library: LibraryWriter, callee: Stored) -> tuple[Stored, dict[str, Any]]:
        """Adds the function that calls the stored trace. Returns it, and its SavedBareConcreteFunction."""
        graph, keys = new_graph(f"signature_{self.concrete.name}"), list(map(_parameter_name, self.keywords))
        graph.inputs = inputs = [
            graph.placeholder(x.dtype, x.shape, key) for x, key in zip(self.concrete.graph.inputs, keys)
        ]
        with graph.as_default():
            outputs = iter(call(callee.name, [*inputs, *callee.bound], callee.outputs, callee.is_stateful).outputs)
        results = _named_outputs(callee.results)
        parts = [[next(outputs) for _ in tensor_specs(spec)] for spec in nest.flatten(callee.results)]
        places = _named_outputs(nest.pack_sequence_as(callee.results, list(range(len(parts)))))
        graph.outputs = [x for key in sorted(places) for x in parts[places[key]]]
        specs = {key: TensorSpec(x.shape, x.dtype, name) for key, name, x in zip(keys, self.keywords, inputs)}
        results = {
            key: TensorSpec(x.shape, x.dtype, key) if isinstance(x, TensorSpec) else x for key, x in results.items()
        }
        stored = library.store(graph, [inputs[keys.index(key)] for key in sorted(keys)], ((), specs), results)
        return stored, {
            "concrete_function_name": stored.name,
            "argument_keywords": [specs[key].name for key in sorted(keys)],
            "allowed_positional_arguments": int(len(keys) == 1),  # the order of several would be a surprise
            "function_spec": encode_parameters(_KEYWORDS_ONLY),
        }


def _parameter_name(keyword: str) -> str:
    name = re.sub(r"\W", "_", keyword)
    return name if name[0].isalpha() else f"arg_{name}"


def _named_outputs(results: Any) -> dict[str, Any]:
    if hasattr(results, "_asdict"):
        results = results._asdict()
    if not isinstance(results, Mapping):
        results = {f"output_{i}": x for i, x in enumerate(results if isinstance(results, Sequence) else [results])}
    for key, x in results.items():
        if not isinstance(key, str) or x is None or nest.is_nested(x):
            raise ValueError(f"it must return a tensor, or a flat list or dict of them, but its result {key!r} is {x}")
    return dict(results)


def _signature(function: Any, traces: Traces) -> Signature:
    if isinstance(function, POLYMORPHIC) and function.input_signature is not None and traces.of(function):
        concrete, parameters = traces.of(function)[0], function.__signature__.parameters
    elif isinstance(function, CONCRETE):
        concrete, parameters = function, {}
    else:
        raise ValueError(f"it must be a concrete function or have an input_signature, unlike {function!r}")
    if _variables_in(concrete):
        raise ValueError("it takes a variable")
    keywords = keywords_of(concrete)
    if len(set(map(_parameter_name, keywords))) < len(keywords):
        raise ValueError(f"the names of its inputs, {keywords}, differ only in punctuation")
    defaults = {
        name: p.default for name, p in parameters.items() if name in keywords and isinstance(p.default, EagerTensor)
    }
    return Signature(concrete, keywords, _named_outputs(concrete.structured_outputs), defaults)


def _found_signatures(children: Mapping[str, Any], traces: Traces) -> Mapping[str, Any]:
    """The function that the root asks for, or else its only one that could be a signature."""
    if "_default_save_signature" in children:
        return {DEFAULT_SERVING_SIGNATURE_DEF_KEY: children["_default_save_signature"]}
    able = []
    for child in children.values():
        try:
            able += [child] * bool(_signature(child, traces).outputs)
        except ValueError:
            continue
    return {DEFAULT_SERVING_SIGNATURE_DEF_KEY: able[0]} if len(able) == 1 else {}


def signatures_of(given: Any, children: Mapping[str, Any], traces: Traces) -> dict[str, Signature]:
    """The signatures that were given to `save`, or those that the root's children imply."""
    if given is None:
        given = _found_signatures(children, traces)
    signatures = {}
    for key, function in given.items() if isinstance(given, Mapping) else [(DEFAULT_SERVING_SIGNATURE_DEF_KEY, given)]:
        try:
            signatures[key] = _signature(function, traces)
        except ValueError as problem:
            raise ValueError(f"Can't save the signature {key!r}: {problem}.") from problem
    return signatures
