"""Notes where a module binds each name, and each dotted name that it uses."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

Parts = tuple[str, ...]
_IMPORTER = re.compile("import|lazy", re.IGNORECASE)  # import_module, importorskip, LazyLoader and their like
_MODULE = re.compile(r"tensorflow(\.\w+)*")
# Not Exception, which is more often caught to report a failure than to do without the name.
_CATCHING = {"AttributeError", "ImportError", "ModuleNotFoundError"}
# A name in a condition that chooses among TensorFlow's versions.
_VERSIONED = re.compile(r"__version__|^VERSION$|^TYPE_CHECKING$|(?i:(^|_)(tf|tensorflow)_?(v?[12]$|version)|_compat$)")


class Reference(NamedTuple):
    """A dotted name. It starts at a variable of `scope`, or at an importable package if that is None."""

    parts: Parts
    scope: Scope | None
    line: int
    proxy: Scope | None = None  # the class of a lazy stand-in for the module, which has names of its own


class Binding(NamedTuple):
    value: Reference | None  # None if it is anything else
    line: int
    is_certain: bool  # not under a condition


class Scope:
    def __init__(self, outer: Scope | None, is_class: bool = False) -> None:
        self.outer, self.is_class = outer, is_class
        self.bindings: dict[str, list[Binding]] = defaultdict(list)
        self.globals: set[str] = set()

    def values(self, name: str, line: float) -> list[Reference | None]:
        """What a variable may hold on a line. From an inner function, it is what the whole scope leaves in it."""
        bindings = self.bindings.get(name, [])
        earlier = [x for x in bindings if x.line < line]
        if not earlier and not (bindings and self.outer and not self.is_class):
            outer = self.outer
            while outer and outer.is_class:
                outer = outer.outer
            return outer.values(name, float("inf")) if outer else []
        start = max((i for i, x in enumerate(earlier) if x.is_certain), default=0)
        return [x.value for x in earlier[start:]]


class Guard(NamedTuple):
    """Why a name's absence may do no harm."""

    always: bool = False  # the error is caught, a version is tested, or it is never evaluated
    probed: tuple[Reference, ...] = ()  # `hasattr` asks one of these, which counts if that is TensorFlow's
    preferred: tuple[Reference, ...] = ()  # it is a fallback, which is needed only if one of these is missing


class Use(NamedTuple):
    reference: Reference
    guard: Guard


class Walker(ast.NodeVisitor):
    """`package` is where the module's relative imports start."""

    def __init__(self, tree: ast.Module, package: Parts) -> None:
        self.top = self._scope = Scope(None)
        self.uses: list[Use] = []
        self.assigned: list[Reference] = []  # attributes that the code sets for itself
        self._package, self._guard, self._is_certain, self._is_fallback = package, Guard(), True, False
        self._classes: dict[str, Scope] = {}
        self._skips_annotations = False
        self.visit(tree)

    def _within(self, nodes: Iterable[ast.AST | None], **state: Any) -> None:
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        for node in filter(None, nodes):
            self.visit(node)
        vars(self).update(before)

    def _bind(self, name: str, line: int, value: Reference | None = None) -> None:
        if value or not self._is_fallback:  # `except ImportError: tf = Stub()` says nothing of what `tf` is meant to be
            is_global = name in self._scope.globals
            scope = self.top if is_global else self._scope
            scope.bindings[name].append(Binding(value, line, self._is_certain and not (is_global or self._is_fallback)))

    def _reference(self, node: Any) -> Reference | None:
        match node:
            case ast.Name(name):
                return Reference((name,), self._scope, node.lineno)
            case ast.Attribute(base, name) | ast.Call(ast.Name("getattr"), [base, ast.Constant(str(name))]):
                found = self._reference(base)
                return found and found._replace(parts=(*found.parts, name))
            case ast.Call(ast.Name(callee) | ast.Attribute(_, callee), arguments) if _IMPORTER.search(callee):
                texts = (x.value for x in arguments if isinstance(x, ast.Constant) and isinstance(x.value, str))
                if module := next(filter(_MODULE.fullmatch, texts), None):
                    parts = tuple(module.split("."))[: 1 if callee == "__import__" else None]
                    return Reference(parts, None, node.lineno, self._classes.get(callee))
        return None

    def _use(self, reference: Reference) -> None:
        self.uses.append(Use(reference, self._guard))

    def _visit_dotted(self, node: Any) -> None:
        if (reference := self._reference(node)) is None:
            self.generic_visit(node)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            self.assigned.append(reference)
            self.visit(node.value)
        else:
            self._use(reference)

    visit_Attribute = visit_Call = _visit_dotted

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):  # a bare use needs no check, as its import has had one
            self._bind(node.id, node.lineno)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._use(whole := Reference(tuple(alias.name.split(".")), None, alias.lineno))
            bound = whole if alias.asname else whole._replace(parts=whole.parts[:1])
            self._bind(alias.asname or whole.parts[0], node.lineno - 1, bound)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        start = self._package[: len(self._package) + 1 - node.level] if node.level else ()
        module = (*start, *node.module.split(".")) if node.module else start
        self._skips_annotations |= module == ("__future__",) and any(x.name == "annotations" for x in node.names)
        for alias in node.names:
            if parts := module if alias.name == "*" else (*module, alias.name):
                self._use(reference := Reference(parts, None, alias.lineno))
                self._bind(alias.asname or alias.name, node.lineno - 1, reference)

    def visit_Assign(self, node: Any) -> None:
        self._within([node.value])
        self._within([getattr(node, "annotation", None)], _guard=self._guarded(self._skips_annotations))
        is_placeholder = node.value is None or (isinstance(node.value, ast.Constant) and node.value.value is None)
        for target in getattr(node, "targets", None) or [node.target]:
            if not isinstance(target, ast.Name):
                self.visit(target)
            elif not is_placeholder:
                self._bind(target.id, node.end_lineno, self._reference(node.value))

    visit_AnnAssign = visit_NamedExpr = visit_Assign

    def visit_Constant(self, node: ast.Constant) -> None:
        """The inherited method is slow."""

    def visit_Global(self, node: ast.Global) -> None:
        self._scope.globals.update(node.names)

    def visit_FunctionDef(self, node: Any) -> None:
        declared, scope = node.args, Scope(self._scope)
        parameters = [*declared.posonlyargs, *declared.args, *declared.kwonlyargs, declared.vararg, declared.kwarg]
        annotations = [*(x and x.annotation for x in parameters), getattr(node, "returns", None)]
        self._within([*getattr(node, "decorator_list", ()), *declared.defaults, *declared.kw_defaults])
        self._within(annotations, _guard=self._guarded(self._skips_annotations))
        if not isinstance(node, ast.Lambda):
            self._bind(node.name, node.lineno)
        for parameter in filter(None, parameters):
            scope.bindings[parameter.arg].append(Binding(None, 0, True))
        body = [node.body] if isinstance(node, ast.Lambda) else node.body
        self._within(body, _scope=scope, _is_certain=True, _is_fallback=False)

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._within([*node.decorator_list, *node.bases, *node.keywords])
        self._classes[node.name] = scope = Scope(self._scope, is_class=True)
        self._within(node.body, _scope=scope)
        self._bind(node.name, node.end_lineno or node.lineno)

    def visit_ListComp(self, node: Any) -> None:
        scope = Scope(self._scope)
        for name in (x.id for loop in node.generators for x in ast.walk(loop.target) if isinstance(x, ast.Name)):
            scope.bindings[name].append(Binding(None, 0, True))
        self._within(ast.iter_child_nodes(node), _scope=scope)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _guarded(self, always: bool) -> Guard:
        return self._guard._replace(always=True) if always else self._guard

    def _tested(self, test: ast.AST) -> Guard:
        """Visits a condition, and gives the guard of the code that depends on it."""
        self.visit(test)
        guard = self._guard
        for node in ast.walk(test):
            match node:
                case ast.Name(name) | ast.Attribute(_, name) if _VERSIONED.search(name):
                    guard = guard._replace(always=True)
                case ast.Call(ast.Name("hasattr" | "getattr"), [owner, *_]) if probed := self._reference(owner):
                    guard = guard._replace(probed=(*guard.probed, probed))
        return guard

    def visit_If(self, node: Any) -> None:
        branches = [node.body, node.orelse] if isinstance(node, ast.IfExp) else [*node.body, *node.orelse]
        self._within(branches, _guard=self._tested(node.test), _is_certain=False)

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self._within(node.values[1:], _guard=self._tested(node.values[0]))

    def visit_Try(self, node: Any) -> None:
        recovering = [x for x in node.handlers if _catches_absence(x) and not isinstance(x.body[-1], ast.Raise)]
        start = len(self.uses)
        self._within(node.body, _guard=self._guarded(bool(recovering)))
        fallback = self._guard._replace(preferred=tuple(use.reference for use in self.uses[start:]))
        for handler in node.handlers:
            self._within([handler], _is_fallback=True, _guard=fallback if handler in recovering else self._guard)
        self._within([*node.orelse, *node.finalbody])

    visit_TryStar = visit_Try


def _catches_absence(handler: ast.ExceptHandler) -> bool:
    return handler.type is not None and any(
        isinstance(x, ast.Name) and x.id in _CATCHING for x in ast.walk(handler.type)
    )
