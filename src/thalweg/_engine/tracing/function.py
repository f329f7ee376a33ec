"""`tf.function`: traces a Python function once for each kind of arguments, and calls the trace."""

from __future__ import annotations

import functools
import itertools
import sys
import threading
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from thalweg._engine.base import errors, nest
from thalweg._engine.base.tracebacks import filtering
from thalweg._engine.core import registry
from thalweg._engine.core.context import REPLICATED, Replica, context
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.lifting import traced_graph
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor
from thalweg._engine.core.trackable import CHECKPOINT, TrackableFunction
from thalweg._engine.tracing.arguments import Arguments, bind, describe, match_call, scan, tensor_specs
from thalweg._engine.tracing.cache import Request, TraceCache
from thalweg._engine.tracing.concrete import ConcreteFunction, stand_in, trace
from thalweg._engine.tracing.signatures import check_covers, checked_specs, may_be_method, parameters_of

_WARN_AT = (5, 50, 500)  # numbers of traces
# These permit a call to be replaced by one of an equivalent function that suits its device. We never do so.
_HINTS = ("api_implements", "api_preferred_device", "go_backwards", "time_major")  # the last two describe an RNN
_run_eagerly = False


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Makes every tf.function, in all threads, call its Python function instead of a trace. This is for debugging."""
    global _run_eagerly
    _run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    """What `run_functions_eagerly` last set."""
    return _run_eagerly


class Options(NamedTuple):
    """How a function is traced. `function` explains them."""

    input_signature: tuple[Any, ...] | None = None
    autograph: bool = False
    jit_compile: bool = False
    reduce_retracing: bool = False
    autograph_options: Any = None


class Function(TrackableFunction):
    """A Python function that runs as a graph. With an `instance`, it is that object's method."""

    def __init__(self, python_function: Any, options: Options, instance: weakref.ref[Any] | None = None) -> None:
        self._wrapped, self._options, self._instance = python_function, options, instance
        if isinstance(python_function, staticmethod | classmethod):
            python_function = python_function.__func__
        functools.update_wrapper(self, python_function, updated=())
        attributes = getattr(python_function, "__dict__", {}).items()  # such as the variables of a callable module
        vars(self).update({key: x for key, x in attributes if key[0] != "_" and not hasattr(Function, key)})
        self._python = python_function
        self.name = self.__name__ = getattr(python_function, "__name__", type(python_function).__name__)
        self.__signature__ = parameters_of(python_function, bound=instance is not None)
        self.input_signature = options.input_signature
        if self.input_signature is not None and (instance or not may_be_method(python_function, self.__signature__)):
            check_covers(self.name, self.__signature__, self.input_signature)
        self._cache = TraceCache()
        self._calls = self._cache.calls
        self._only_trace: ConcreteFunction | None = None  # for the input signature
        self._methods: dict[int, Function] = {}
        self._replica: Replica | None = None  # the one that its traces are for
        self._variants: dict[Any, Function] = {}  # for others
        self._lock = threading.RLock()
        self._in_progress: list[Request] = []
        self._trace_count = self._kinds_seen = 0
        self._last_pattern: Arguments = (), {}

    @property
    def python_function(self) -> Callable[..., Any]:
        """The function that is traced."""
        return self._bound(self._python)

    def _bound(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self._instance is None:
            return function
        if (instance := self._instance()) is None:
            raise ReferenceError(f"The object whose method {self.name} is no longer exists.")
        return types.MethodType(function, instance)

    def _variant(self) -> Function:
        """The same function, with the traces for the current replica."""
        if (variant := self._variants.get(context.replica)) is None:
            variant = Function(self._python, self._options, self._instance)
            variant._replica, self._variants[context.replica] = context.replica, variant
        return variant

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _run_eagerly:
            return self.python_function(*args, **kwargs)
        if REPLICATED and context.replica != self._replica:
            return self._variant()(*args, **kwargs)
        key: list[Any] = []
        eager = not kwargs and context.plain  # the commonest call, with nothing but eager tensors, skips a few steps
        if eager:
            arrays = []
            for argument in args:
                if type(argument) is not EagerTensor:
                    eager = False
                    break
                arrays.append(array := argument._array)
                key += argument._dtype, array.shape
            else:
                if (known := self._calls.get(tuple(key))) is not None:
                    return known[0].run(arrays)
        if self.input_signature is not None:
            only = self._only_trace
            if only is None or (matched := only.match_leading(args, kwargs)) is None:
                return self._call_with_signature(args, kwargs)
            if eager:
                self._cache.remember(tuple(key), only, None)
            return only.call_flat(matched)
        key = []
        tensors: list[Any] = []
        scan(args, key, tensors)
        if kwargs:
            key.append(tuple(kwargs))
            scan(kwargs.values(), key, tensors)
        known = self._calls.get(tuple(key))
        if known is None:
            return self._call_new(args, kwargs, tuple(key), len(tensors))
        concrete, order = known
        return concrete.call_flat(tensors if order is None else [tensors[index] for index in order])

    @filtering
    def _call_new(self, args: Any, kwargs: Any, key: tuple[Any, ...], count: int) -> Any:
        """Makes a call that is spelled in a new way, and remembers how, unless it leaves out what could change."""
        request, tensors = self._request(bind(self.__signature__, args, kwargs))
        with self._lock:  # other threads wait for the first call, which may give variables their values
            concrete, once = self._find(request, tensors)
            if once is not None:
                return _call_once(once, tensors)
            if len(tensors) == count and _is_reusable(concrete) and self._defaults_are_fixed(args, kwargs):
                self._cache.remember(key, concrete, self._order(args, kwargs))
        return concrete.call_flat(tensors)

    def _defaults_are_fixed(self, args: Any, kwargs: Any) -> bool:
        given = self.__signature__.bind(*args, **kwargs).arguments
        defaults = [p.default for name, p in self.__signature__.parameters.items() if name not in given]
        return not any(isinstance(default, list | dict) for default in defaults)

    def _order(self, args: Any, kwargs: Any) -> list[int] | None:
        """For each input of the trace, its place among the call's tensors as `scan` finds them. None if the same."""
        counter = itertools.count()

        def places(value: Any) -> list[int]:
            return [next(counter) for _ in describe(nest.flatten(value))[1]]

        by_position = list(map(places, args))
        bound = self.__signature__.bind(*by_position, **{name: places(x) for name, x in kwargs.items()})
        for name, parameter in self.__signature__.parameters.items():
            if parameter.default is not parameter.empty:
                bound.arguments.setdefault(name, [])
        order = nest.flatten((bound.args, bound.kwargs))
        return None if order == sorted(order) else order

    @filtering
    def _call_with_signature(self, args: Any, kwargs: Any) -> Any:
        request, call = self._signature_request(), bind(self.__signature__, args, kwargs)
        tensors = self._match(request, call)
        with self._lock:
            concrete, once = self._find(request, tensors)
            if once is not None:
                return _call_once(once, tensors)
            if _is_reusable(concrete):
                self._only_trace = concrete
        return concrete.call_flat(tensors)

    def _signature_request(self) -> Request:
        assert self.input_signature is not None
        check_covers(self.name, self.__signature__, self.input_signature)
        return self._request(bind(self.__signature__, self.input_signature, {}))[0]

    def _match(self, request: Request, call: Arguments) -> list[Tensor]:
        return match_call(self.name, self.__signature__, nest.join(request.structure, request.leaves), call)

    def _request(self, call: Arguments) -> tuple[Request, list[Tensor]]:
        leaves, structure = nest.split(call)
        described, tensors = describe(leaves)
        return Request(described, structure), tensors

    @filtering
    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which specs may stand for tensors. An input signature needs none."""
        if REPLICATED and context.replica != self._replica:
            return self._variant().get_concrete_function(*args, **kwargs)
        tensors: list[Tensor] = []
        if self.input_signature is None:
            request, tensors = self._request(bind(self.__signature__, args, kwargs))
            if len(tensors) != len(tensor_specs(request.specs)):
                tensors = []
        else:
            request = self._signature_request()
            if args or kwargs:
                with (graph := FuncGraph(self.name)).as_default():
                    call = bind(self.__signature__, args, kwargs)
                    self._match(request, nest.map_structure(functools.partial(stand_in, graph, "argument"), call))
        with self._lock:
            return self._find(request, tensors)[0]

    def _find(self, request: Request, tensors: Sequence[Tensor]) -> tuple[ConcreteFunction, ConcreteFunction | None]:
        """A trace for the arguments; and another, if this one call must run that instead. The caller holds the lock."""
        if (concrete := self._cache.find(request)) is not None:
            return concrete, None
        if self._options.reduce_retracing:
            request = self._cache.widened(request)
        if any(other.family == request.family and other.specs == request.specs for other in self._in_progress):
            raise RecursionError(
                f"{self.name} calls itself with the same kind of arguments, so tracing it would never end. Write the "
                "recursion as a loop, or make its depth depend on a Python argument."
            )
        self._in_progress.append(request)
        try:
            concrete, once = self._trace(nest.join(request.structure, request.leaves), tensors)
        finally:
            self._in_progress.pop()
        if _is_reusable(concrete):
            concrete.graph.enclosing = None
            self._cache.add(request, concrete)
        self._kinds_seen += 1
        if self._kinds_seen in _WARN_AT:
            from thalweg._engine.tracing import retracing  # logging is slow to import

            retracing.warn(self.name, self._kinds_seen, self.__signature__, self._last_pattern, concrete._pattern)
        self._last_pattern = concrete._pattern
        return concrete, once

    def _trace(self, call: Arguments, tensors: Sequence[Tensor]) -> tuple[ConcreteFunction, ConcreteFunction | None]:
        python, options = self._python, self._options
        if options.autograph:
            python = registry.autograph().convert(python, options.autograph_options)
        run = functools.partial(trace, self.name, self._bound(python), self.__signature__, call, options.jit_compile)
        first: Any = run(may_create_variables=not self._trace_count, tensors=tensors)
        self._trace_count += 1
        if not (first.graph.created_variables or first.graph.runs_once):
            return first, None
        # Later calls need a trace without the set-up. It also shows that the variables are made only once.
        later = run(may_create_variables=False)
        self._trace_count += 1
        return later, first if first.graph.runs_once or _effects(first) != _effects(later) else None

    def experimental_get_compiler_ir(self, /, *args: Any, **kwargs: Any) -> Callable[..., str]:
        """A function that, given `stage="stablehlo"`, returns the trace for these tensors or specs as StableHLO."""
        from thalweg._engine.tracing import compiler_ir

        graph = self.get_concrete_function(*args, **kwargs).graph
        given = tensor_specs(self._request(bind(self.__signature__, args, kwargs))[0].specs) if args or kwargs else []
        shapes = [x.shape for x in (given if len(given) == len(graph.inputs) else graph.inputs)]
        return compiler_ir.generator(graph, shapes)

    def experimental_get_tracing_count(self) -> int:
        """How many times the function has been traced."""
        return self._trace_count + sum(variant._trace_count for variant in self._variants.values())

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """The signature of each trace."""
        return "\n\n".join(concrete.pretty_printed_signature(verbose) for concrete in self._cache.traces())

    def _list_all_concrete_functions(self) -> list[ConcreteFunction]:
        """The traces, oldest first. An input signature is traced if need be. Keras uses this method and the next."""
        if self.input_signature is not None:
            return [self.get_concrete_function()]
        if not REPLICATED or context.replica == self._replica:
            return self._cache.traces()
        sources = [self, *(variant for variant in self._variants.values() if variant._replica)]
        for args, kwargs in [x.structured_input_signature for source in sources for x in source._cache.traces()]:
            self.get_concrete_function(*args, **kwargs)
        return self._variant()._cache.traces()

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        traces = () if save_type == CHECKPOINT else self._list_all_concrete_functions()
        return {f"trace_{i}": concrete for i, concrete in enumerate(traces)}

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        method = self._methods.get(id(instance))
        return self._bind(instance, owner) if method is None else Method(method, instance)

    def _bind(self, instance: Any, owner: type | None) -> Any:
        if isinstance(self._wrapped, classmethod):
            instance = owner or type(instance)
        if instance is None or isinstance(self._wrapped, staticmethod | types.MethodType):
            return self
        if not type(instance).__weakrefoffset__:  # so it is an argument like any other
            return types.MethodType(self, instance)
        methods, key = self._methods, id(instance)
        if key not in methods:  # each instance has its own traces, which must not keep it alive
            reference = weakref.ref(instance, lambda _: methods.pop(key, None))
            method = Function(self._python, self._options, reference)
            method._wrapped = self
            methods.setdefault(key, method)
        return Method(methods[key], instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A function that can be imported is pickled by name. Any other starts afresh, without traces."""
        name = getattr(self, "__qualname__", "")
        found = functools.reduce(
            lambda x, key: getattr(x, key, None), name.split("."), sys.modules.get(self.__module__)
        )
        return name if found is self else (Function, (self._wrapped, self._options))

    def __repr__(self) -> str:
        return f"<tf.function {self.name}>"


class Method(TrackableFunction):
    """A function's traces for one instance, which it keeps alive as any bound method would."""

    __slots__ = ("__func__", "__self__")

    def __init__(self, function: Function, instance: Any) -> None:
        self.__func__, self.__self__ = function, instance

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return Function  # libraries know a tf.function by `isinstance(x, type(tf.function(f)))`

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(*args, **kwargs)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which specs may stand for tensors."""
        return self.__func__.get_concrete_function(*args, **kwargs)

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return self.__func__._trackable_children(save_type)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and other.__func__ is self.__func__

    def __hash__(self) -> int:
        return hash(self.__func__)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function._bind, (self.__func__._wrapped, self.__self__, None)

    def __repr__(self) -> str:
        return f"<tf.function {self.__func__.name} of {self.__self__!r}>"


def _is_reusable(concrete: ConcreteFunction) -> bool:
    """A trace that uses tensors of the graph around it is no good anywhere else."""
    return not any(isinstance(tensor, SymbolicTensor) for tensor in concrete.captured_inputs)


def _effects(concrete: ConcreteFunction) -> list[str]:
    return [op.type for op in concrete.graph.get_operations() if op.bound.op.effects or not op.outputs]


def _call_once(concrete: ConcreteFunction, tensors: Sequence[Tensor]) -> Any:
    if (caller := traced_graph()) is not None:
        caller.runs_once = True
    return concrete.call_flat(tensors)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: None = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Mapping[str, Any] | None = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Makes a function run as a compiled graph. It is a decorator, with or without arguments.

    Args:
        func: the function. Its Python code runs only while it is traced.
        input_signature: a spec, or nest of them, for each leading argument. One trace serves all calls that fit.
        autograph: whether Python control flow that depends on tensors becomes part of the graph.
        jit_compile: if true, compile even work that is too small to repay it.
        reduce_retracing: if true, a size that has changed is unknown in later traces.
        experimental_implements: not supported.
        experimental_autograph_options: AutoGraph's optional features.
        experimental_attributes: only `api_implements` and the hints that go with it, which have no effect.
        experimental_relax_shapes: the old name of `reduce_retracing`.
        experimental_compile: the old name of `jit_compile`.
        experimental_follow_type_hints: not supported.
    """
    for option, value in (
        ("experimental_implements", experimental_implements),
        *((f"experimental_attributes[{key!r}]", key not in _HINTS) for key in experimental_attributes or ()),
        ("experimental_follow_type_hints", experimental_follow_type_hints),
    ):
        if value:
            raise errors.UnimplementedError(None, None, f"Thalweg doesn't support tf.function's option {option}.")
    options = Options(
        checked_specs(input_signature),
        bool(autograph),
        bool(experimental_compile if jit_compile is None else jit_compile),
        bool(reduce_retracing or experimental_relax_shapes),
        experimental_autograph_options,
    )

    def decorate(python_function: Callable[..., Any]) -> Function:
        if not (callable(python_function) or isinstance(python_function, classmethod)):
            raise TypeError(f"tf.function needs something to call, not {python_function!r}.")
        return Function(python_function, options)

    return decorate if func is None else decorate(func)
