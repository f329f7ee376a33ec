"""Decides what to convert, keeps the converted code, and makes functions of it."""

from __future__ import annotations

import ast
import builtins
import dis
import enum
import functools
import inspect
import os
import weakref
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from thalweg._engine.base.errors import OperatorNotAllowedInGraphError
from thalweg._engine.core.context import context
from thalweg._engine.functional.autograph import bytecode, overloads, source
from thalweg._engine.functional.autograph.rewrite import RUNTIME, rewrite
from thalweg._engine.functional.autograph.sites import Plan

_LIBRARIES = frozenset({"thalweg", "tensorflow", "keras", "tf_keras", "numpy", "scipy", "ml_dtypes"})
_STANDARD = os.path.dirname(os.__file__) + os.sep
_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
LISTENERS: list[Callable[[str, str], None]] = []  # each is told of every attempt to convert, and given the new source


class Feature(enum.Enum):
    """AutoGraph's optional conversions. LISTS and NAME_SCOPES, and so ALL, are refused. The others always apply."""

    ALL = "ALL"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"


_ALWAYS_ON = Feature.ASSERT_STATEMENTS, Feature.AUTO_CONTROL_DEPS, Feature.BUILTIN_FUNCTIONS, Feature.EQUALITY_OPERATORS


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


class _Entry:
    """What is known of one code object. It doesn't refer to that object, whose end removes it."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        path = code.co_filename
        standard = path.startswith("<frozen") or (path.startswith(_STANDARD) and "-packages" not in path)
        self.exempt = standard or _is_library(function.__globals__.get("__name__")) or RUNTIME in code.co_freevars
        self.callees = None if self.exempt else bytecode.straight_line_callees(code)
        self.converted: tuple[CodeType, Plan] | None = None
        self.failure: str | None = None


_entries: dict[int, _Entry] = {}  # by id, since equal code objects may come from different files


def _entry(function: FunctionType) -> _Entry:
    key = id(code := function.__code__)
    if key not in _entries:
        _entries[key] = _Entry(function)
        weakref.finalize(code, _entries.pop, key, None)
    return _entries[key]


def _rewritten(function: FunctionType) -> tuple[ast.FunctionDef, Plan]:
    code = function.__code__
    if code.co_flags & _ASYNC:
        raise source.Unconvertible("it is asynchronous")
    tree = source.definition(code, function.__globals__)
    names = dict.fromkeys(filter(str.isidentifier, (*code.co_varnames, *code.co_cellvars, *code.co_freevars)))
    parameters = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    sites, captured = rewrite(tree, list(names), source.mangling_prefix(code))
    return tree, Plan(sites, captured, parameters, frozenset(code.co_freevars))


def _compile(function: FunctionType, entry: _Entry) -> None:
    try:
        tree, plan = _rewritten(function)
        entry.converted = source.compile_like(function.__code__, tree, [RUNTIME]), plan
    except source.Unconvertible as cause:
        entry.failure = str(cause)
    except (RecursionError, SyntaxError) as cause:  # Python limits how deep blocks may nest, and we add some
        entry.failure = f"it is nested too deeply ({cause}). Split it into smaller functions"
    for listener in LISTENERS:
        if entry.failure:
            listener(f"AutoGraph can't convert {function.__qualname__}, because {entry.failure}.", "")
        else:
            listener(f"AutoGraph converted {function.__qualname__}.", ast.unparse(tree))


def _with_code(function: FunctionType, code: CodeType, **cells: CellType) -> FunctionType:
    """A function that shares the globals, enclosing variables and defaults of this one."""
    cells |= dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] if name in cells else CellType() for name in code.co_freevars)
    new = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def _dressed(new: Any, old: Any) -> Any:
    if new is not old and isinstance(new, FunctionType):
        functools.update_wrapper(new, old)
        new.__dict__ = dict(old.__dict__)  # without the `__wrapped__` that was just added
    return new


def _calls_only_libraries(function: FunctionType, callees: set[bytecode.Callee]) -> bool:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    for name, *attributes in callees:
        try:
            value = cells[name].cell_contents if name in cells else _global(function, name)
        except (KeyError, ValueError):
            return False
        if not (isinstance(value, ModuleType) and _is_library(value.__name__)):
            for attribute in attributes:
                if not isinstance(value, ModuleType):
                    return False
                value = vars(value).get(attribute)
            exempt = isinstance(value, FunctionType) and _entry(value).exempt
            plain = exempt or inspect.isbuiltin(value) or type(value) is type
            if not plain or _overload(value) or value is map or value is filter:
                return False
    return True


def _global(function: FunctionType, name: str) -> Any:
    return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]


def _overload(callee: Any) -> Any:
    return overloads.OVERLOADS.get(id(callee))


class Runtime:
    """What converted code finds in its extra free variable."""

    not_ = staticmethod(overloads.not_)

    def __init__(self, original: CodeType, plan: Plan, recursive: bool) -> None:
        self.original, self._plan, self._recursive = original, plan, recursive

    def enter(self, cells: FunctionType) -> Any:
        from thalweg._engine.functional.autograph.frame import Frame  # only control flow needs it

        return Frame(self._plan, cells)

    def call(self, callee: Any) -> Any:
        """What to call in place of this."""
        if context.graph is None:
            return _overload(callee) if callee is locals or callee is vars else callee
        if self._recursive and (callee is map or callee is filter):
            return lambda function, *iterables, **options: callee(self.call(function), *iterables, **options)
        return _overload(callee) or (_converted(callee) if self._recursive else callee)

    def define(self, function: FunctionType) -> FunctionType:
        """What to use in place of a nested function."""
        return _dressed(_converted_function(function, self._recursive), function)


def _has_own_loop(function: FunctionType) -> bool:
    """Whether another library's function has a `for` loop. If it is traced directly, that may be over a tensor."""
    code, package = function.__code__, str(function.__globals__.get("__name__")).partition(".")[0]
    foreign = package in _LIBRARIES - {"thalweg"} and RUNTIME not in code.co_freevars
    return foreign and dis.opmap["FOR_ITER"] in code.co_code[::2]


def _converted_function(function: FunctionType, recursive: bool, requested: bool = False) -> FunctionType:
    entry = _entry(function)
    if entry.exempt and not (requested and _has_own_loop(function)):
        return function
    if entry.converted is None:
        if entry.failure:
            return function
        if entry.callees is not None and _calls_only_libraries(function, entry.callees):
            return function
        _compile(function, entry)
        if entry.converted is None:
            return function
    code, plan = entry.converted
    return _with_code(function, code, **{RUNTIME: CellType(Runtime(function.__code__, plan, recursive))})


def _converted(callee: Any, recursive: bool = True, requested: bool = False) -> Any:
    kind = type(callee)
    if kind is FunctionType:
        return _converted_function(callee, recursive, requested)
    if kind is MethodType:
        function = _converted(callee.__func__, recursive)
        return callee if function is callee.__func__ else MethodType(function, callee.__self__)
    if kind is functools.partial:
        function = _overload(callee.func) or _converted(callee.func, recursive)
        return callee if function is callee.func else functools.partial(function, *callee.args, **callee.keywords)
    method = next((vars(cls)["__call__"] for cls in kind.__mro__ if "__call__" in vars(cls)), None)
    if isinstance(method, FunctionType | staticmethod | classmethod):
        bound = method.__get__(callee, kind)
        return callee if (new := _converted(bound, recursive)) is bound else new
    return callee


def _explain(error: OperatorNotAllowedInGraphError) -> None:
    """Adds why the function that met a symbolic tensor was not converted."""
    traceback, code = error.__traceback__, None
    while traceback:
        if not _is_library(traceback.tb_frame.f_globals.get("__name__")):
            code = traceback.tb_frame.f_code
        traceback = traceback.tb_next
    entry = _entries.get(id(code))
    if code and entry and entry.failure and entry.failure not in str(error):
        error.args = (f"{error} AutoGraph could not convert {code.co_qualname}, because {entry.failure}.",)


def convert(callee: Callable[..., Any], features: Any = None, recursive: bool = True) -> Callable[..., Any]:
    """Something to call in place of `callee` while tracing. What can't be converted runs as it is."""
    _refuse(features)
    converted = _converted(callee, recursive, requested=True)

    def explaining(*args: Any, **kwargs: Any) -> Any:
        try:
            return converted(*args, **kwargs)
        except OperatorNotAllowedInGraphError as error:
            _explain(error)
            raise

    return explaining


def _refuse(features: Any) -> None:
    asked = features if isinstance(features, list | tuple | set | frozenset) else [features] * bool(features)
    if any(feature not in _ALWAYS_ON for feature in asked):
        raise NotImplementedError(
            f"AutoGraph doesn't support the features {features!r}. Builtins and `assert` are always converted."
        )


def unconverted(callee: Any) -> Any:
    """The function from which this one was converted, or else this one."""
    if not isinstance(callee, FunctionType) or RUNTIME not in callee.__code__.co_freevars:
        return callee
    runtime = dict(zip(callee.__code__.co_freevars, callee.__closure__ or ()))[RUNTIME].cell_contents
    return _dressed(_with_code(callee, runtime.original), callee)


def _checked(entity: Any, features: Any) -> ast.FunctionDef:
    _refuse(features)
    function = unconverted(getattr(entity, "__func__", entity))
    if not isinstance(function, FunctionType):
        raise ValueError(f"AutoGraph converts Python functions and methods, not {entity!r}.")
    try:
        return _rewritten(function)[0]
    except source.Unconvertible as cause:
        raise ValueError(f"AutoGraph can't convert {function.__qualname__}, because {cause}.") from None


def to_graph(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> Callable[..., Any]:
    """A function like this one, whose control flow becomes ops where it depends on symbolic tensors.

    With `recursive`, the functions that it calls are converted too.
    """
    _checked(entity, experimental_optional_features)
    function = unconverted(getattr(entity, "__func__", entity))  # as in TensorFlow, a method then takes `self`
    return functools.wraps(function)(convert(function, recursive=recursive))


def to_code(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> str:
    """The source of the converted function, for reading. It is the same whatever `recursive` is."""
    return ast.unparse(_checked(entity, experimental_optional_features))
