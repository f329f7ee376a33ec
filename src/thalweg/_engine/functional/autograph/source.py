"""Finds the syntax tree of a running function, and compiles a tree to stand in its place."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import itertools
import linecache
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, ModuleType
from typing import Any

from thalweg._engine.functional.autograph import bytecode

Definition = ast.FunctionDef | ast.Lambda


class Unconvertible(Exception):
    """A function must run as it is. The message says why."""


def definition(code: CodeType, namespace: dict[str, Any]) -> ast.FunctionDef:
    """A fresh tree for the code, without what is evaluated outside its body. A lambda comes as a `def`."""
    seen = None
    for _ in range(2):
        lines = linecache.getlines(code.co_filename, namespace)
        if lines is not seen:
            for node in _candidates(code, lines):
                if _matches(_bare(node), code, namespace):
                    return node if isinstance(node, ast.FunctionDef) else _as_def(node)
        seen = lines
        linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    if not seen:
        raise Unconvertible("its source code is not available. Define it in a file or a notebook cell")
    raise Unconvertible(f"it no longer matches the source in {code.co_filename}. Reload it, or restart the program")


def _candidates(code: CodeType, lines: list[str]) -> Iterator[Definition]:
    if code.co_name != "<lambda>" and code.co_firstlineno <= len(lines):
        yield from _definitions(_own_lines(code, lines)).get((code.co_name, code.co_firstlineno), ())
    yield from map(copy.deepcopy, _file_definitions("".join(lines)).get((code.co_name, code.co_firstlineno), ()))


def _own_lines(code: CodeType, lines: list[str]) -> str:
    """The function's text at its own line numbers, judged by indentation. It saves parsing the whole file."""
    start = code.co_firstlineno - 1
    indent = len(lines[start]) - len(lines[start].lstrip())
    end = max((line for _, line, _, _ in code.co_positions() if line), default=start + 1)
    while end < len(lines) and (not lines[end][: indent + 1].strip() or lines[end].lstrip().startswith("#")):
        end += 1
    return ("\n" * (start - 1) + "if 1:\n" if indent else "\n" * start) + "".join(lines[start:end])


def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """The functions in the text, by name and first line."""
    found: dict[tuple[str, int], list[Definition]] = {}
    try:
        tree = _compile(text, "<source>", ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            found[node.name, min([node.lineno, *(x.lineno for x in node.decorator_list)])] = [node]
    return found


_file_definitions = functools.lru_cache(maxsize=8)(_definitions)


def _compile(source: Any, filename: str, flags: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Python gave them when it first compiled this
        return compile(source, filename, "exec", flags, dont_inherit=True)


def _bare(node: Definition) -> Definition:
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg):
        if argument:
            argument.annotation = None
    if isinstance(node, ast.FunctionDef):
        vars(node).update(decorator_list=[], returns=None, type_params=[])
    return node


def _as_def(node: ast.Lambda) -> ast.FunctionDef:
    function: Any = ast.parse("def lambda_(): pass").body[0]
    function.args, function.body = node.args, [ast.copy_location(ast.Return(node.body), node.body)]
    return ast.copy_location(function, node)


def _matches(node: Definition, code: CodeType, namespace: dict[str, Any]) -> bool:
    # Most imported names are modules. Declaring those usually gives the very same bytecode, which is quick to compare.
    imported = [name for name in code.co_names if isinstance(namespace.get(name), ModuleType) and name.isidentifier()]
    try:
        fresh = compile_like(code, node, imported=imported)
    except SyntaxError:
        return False
    asserts = [x for x in ast.walk(node) if isinstance(x, ast.Assert)] if bytecode.is_instrumented(code) else []
    return bytecode.same_program(code, fresh, {n for x in asserts for n in range(x.lineno, (x.end_lineno or 0) + 1)})


def mangling_prefix(code: CodeType) -> str:
    """What Python puts before the code's `__private` names: `_Class`, or nothing outside a class."""
    parts = code.co_qualname.split(".")
    classes = [part for part, after in itertools.pairwise(parts) if after != "<locals>" and part.isidentifier()]
    name = classes[-1].lstrip("_") if classes else ""
    return name and f"_{name}"


def compile_like(code: CodeType, node: Definition, free: Sequence[str] = (), imported: Sequence[str] = ()) -> CodeType:
    """Compiles a function with the file, names and enclosing variables of `code`, and the `free` variables too."""
    owner = f"___{mangling_prefix(code)}"  # mangles as the real class does, without hiding it
    imports = "".join(f"import {name}\n" for name in imported)
    module: Any = ast.parse(f"{imports}def scope({', '.join([*code.co_freevars, *free])}):\n class {owner}: pass")
    module.body[-1].body[0].body = [ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node]
    fresh = _compile(module, code.co_filename, code.co_flags & __future__.annotations.compiler_flag)
    for _ in ("scope", "class", "function"):
        fresh = next(constant for constant in fresh.co_consts if isinstance(constant, CodeType))
    return _requalified(fresh, fresh.co_qualname, code.co_qualname).replace(co_name=code.co_name)


def _requalified(value: Any, old: str, new: str) -> Any:
    if isinstance(value, CodeType):
        constants = tuple(_requalified(constant, old, new) for constant in value.co_consts)
        return value.replace(co_consts=constants, co_qualname=_requalified(value.co_qualname, old, new))
    return new + value.removeprefix(old) if isinstance(value, str) and value.startswith(old) else value
