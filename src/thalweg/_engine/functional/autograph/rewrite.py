"""Rewrites a function's tree so that its control flow asks a `Frame` what to do, and its callees are converted."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from thalweg._engine.functional.autograph import guards, liveness
from thalweg._engine.functional.autograph.sites import Jump, Reads, Site

RUNTIME, FRAME = "autograph__", "flow__"  # the free variable through which code finds us, and the local that it makes


def rewrite(function: ast.FunctionDef, variables: Sequence[str], prefix: str) -> tuple[list[Site], Reads]:
    """Changes the function in place. Returns its sites, and what its nested functions read."""
    if prefix:
        _mangle(function, prefix)
    guards.add_guards(function)
    rewriter = _Rewriter(function)
    body = rewriter.block(function.body)
    if rewriter.sites:
        if rewriter.defers_return:
            body.append(_at(ast.Return(_flow("result", function)), function))
        # The lambda is never called. It makes cells of the variables, so that the frame can read and set them.
        cells = _thunk(ast.Tuple([ast.Name(name, ast.Load()) for name in variables], ast.Load()))
        entry = ast.withitem(_call(RUNTIME, "enter", function, cells), ast.Name(FRAME, ast.Store()))
        body = [_at(ast.With([entry], body), function)]
    function.body = body
    ast.fix_missing_locations(function)
    return rewriter.sites, rewriter.captured


def _mangle(function: ast.FunctionDef, prefix: str) -> None:
    """Spells private names as the compiler will, since the frame looks them up by name."""
    for node in liveness.walk(function.body, closed=(ast.ClassDef,)):
        field = "id" if isinstance(node, ast.Name) else "attr"
        name = getattr(node, field, "")
        if name.startswith("__") and not name.endswith("__"):
            setattr(node, field, prefix + name)


def _at(node: Any, where: Any) -> Any:
    """Places a new node on the first line of the user's."""
    node.lineno = node.end_lineno = where.lineno
    node.col_offset = where.col_offset
    node.end_col_offset = where.end_col_offset if where.end_lineno == where.lineno else where.col_offset
    return node


def _call(owner: str, method: str, where: Any, *arguments: Any) -> ast.expr:
    values = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return _at(ast.Call(ast.Attribute(ast.Name(owner, ast.Load()), method, ast.Load()), values, []), where)


def _flow(method: str, where: Any, *arguments: Any) -> ast.expr:
    return _call(FRAME, method, where, *arguments)


def _do(method: str, where: Any, *arguments: Any) -> ast.stmt:
    return _at(ast.Expr(_flow(method, where, *arguments)), where)


def _if(test: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return _at(ast.If(test, body, []), test)


def _thunk(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


def _either(first: ast.expr, second: ast.expr) -> ast.expr:
    """Each operand gives None, or the expression's value in a tuple."""
    return _at(ast.Subscript(ast.BoolOp(ast.Or(), [first, second]), ast.Constant(0), ast.Load()), second)


def _sets_options(node: ast.stmt) -> bool:
    callee = node.value.func if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else None
    return getattr(callee, "attr", getattr(callee, "id", "")) == "set_loop_options"


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        self.sites: list[Site] = []
        self.defers_return = False
        self._function = function
        self._loops: list[int] = []  # the sites of the loops around the current statement
        self._finals: list[int] = []  # those of the `finally` blocks around it
        self._depth = 0  # how many conditionals and loops are around it
        self._tested: set[ast.AST] = set()  # expressions of which only the truth matters
        # Rewriting changes the tree, so the analysis can't wait for the first site. Most functions have none.
        flow = (ast.If, ast.IfExp, ast.For, ast.While, ast.BoolOp, ast.Assert, guards.Guard, guards.Suspend)
        nodes = liveness.walk(function.body)
        has_flow = any(isinstance(x, flow) or (isinstance(x, ast.Compare) and len(x.ops) > 1) for x in nodes)
        self.captured = self._analysis.captured if has_flow else frozenset()

    @cached_property
    def _analysis(self) -> liveness.Analysis:
        return liveness.Analysis(self._function)

    def _site(self, what: str, node: Any, *parts: ast.AST) -> Site:
        effects, live = self._analysis.effects(*parts), self._analysis.live.get(node)
        entering = self._analysis.entering.get(node, frozenset())
        self.sites.append(Site(len(self.sites), what, node.lineno, effects, live, node in self._tested, entering))
        return self.sites[-1]

    def block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for node in block:
            new = self.visit(node)
            result += new if isinstance(new, list) else [new]
        return result

    def _inside(self, block: list[ast.stmt]) -> list[ast.stmt]:
        self._depth += 1
        result = self.block(block)
        self._depth -= 1
        return result

    def _test(self, node: ast.expr) -> ast.expr:
        self._tested.add(node)
        return self.visit(node)

    # Conditionals

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        site = self._site("`if`", node, *node.body, *node.orelse).number
        result = [_if(_flow("branch", node.test, site, self._test(node.test)), self._inside(node.body))]
        if node.orelse:
            result.append(_if(_flow("otherwise", node, site), self._inside(node.orelse)))
        return [*result, _do("merge", node, site)]

    def visit_Guard(self, node: guards.Guard) -> list[ast.stmt]:
        site = self._site("code after a `break`, `continue` or `return`", node, *node.body).number
        result = [_if(_flow("guard", node, site), self._inside(node.body))]
        if node.ends_loop:
            result.append(_if(_flow("otherwise", node, site), [_do("end_break", node)]))
        return [*result, _do("merge", node, site)]

    def _choice(self, site: int, question: ast.expr, first: ast.expr, second: Any) -> ast.expr:
        taken = ast.IfExp(question, _flow("first", question, site, first), ast.Constant(None))
        return _either(taken, _flow("second", question, site, second))

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        site = self._site("conditional expression", node, node.body, node.orelse)
        visit = self._test if site.tests else self.visit
        question = _flow("branch", node, site.number, self._test(node.test))
        return self._choice(site.number, question, visit(node.body), visit(node.orelse))

    def _short_circuit(self, site: Site, method: str, node: ast.expr, left: ast.expr, right: ast.expr) -> ast.expr:
        return _either(_flow(method, node, site.number, left), _flow("second", node, site.number, right))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        word = "and" if isinstance(node.op, ast.And) else "or"
        left, *rest = node.values
        right = rest[0] if len(rest) == 1 else ast.copy_location(ast.BoolOp(node.op, rest), rest[0])
        site = self._site(f"`{word}`", node, right)
        visit = self._test if site.tests else self.visit
        return self._short_circuit(site, f"{word}_", node, visit(left), visit(right))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        sites = [self._site("chained comparison", node, *node.comparators[i:]) for i in range(1, len(node.ops))]
        first, *middle, last = map(self.visit, [node.left, *node.comparators])
        lefts = [first, *(_flow("held", node, site.number) for site in sites)]
        rights = [*(_flow("hold", node, site.number, x) for site, x in zip(sites, middle)), last]
        *links, result = (_at(ast.Compare(x, [op], [y]), node) for x, op, y in zip(lefts, node.ops, rights))
        for site, link in zip(reversed(sites), reversed(links)):
            result = self._short_circuit(site, "and_", node, link, result)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _call(RUNTIME, "not_", node, self._test(node.operand))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        site = self._site("`assert`", node).number
        holds = _flow("holds", node, site, self._test(node.test))
        message = [self.visit(node.msg)] if node.msg else []
        node.test = _at(ast.BoolOp(ast.Or(), [holds, _flow("defer_assert", node, site, *message)]), node.test)
        node.msg = _flow("held", node, site) if message else None
        return node

    # Loops and jumps

    def _loop(self, node: ast.For | ast.While, what: str, head: ast.expr) -> tuple[Site, list[ast.stmt]]:
        """Rewrites the loop's blocks. Returns its site, and the statements to put before it."""
        site = self._site(what, node, head, *node.body)
        site.jumps, site.has_else = bool(guards.exits(node.body)), bool(node.orelse)
        site.leaving, site.endless = self._analysis.leaving[node], liveness.is_endless(node)
        before = []
        first: Any = node.body[0]
        if _sets_options(first):
            before.append(_do("set_options", first, site.number, _thunk(first.value)))
            node.body[0] = _at(ast.Pass(), first)
        self._loops.append(site.number)
        node.body = self._inside(node.body)
        self._loops.pop()
        node.orelse = self.block(node.orelse)
        return site, before

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        site, before = self._loop(node, "`for` loop", node.target)
        node.iter = _flow("iterate", node.iter, site.number, self.visit(node.iter))
        return [*before, node]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        site, before = self._loop(node, "`while` loop", node.test)
        guard = self._site("`while` condition", node.test, node.test)
        guard.tests = True
        uses_frame = any(read[0] in ("super", "locals", "vars", "eval") for read in liveness.reads(node.test))
        test = self._test(node.test)
        again = None if uses_frame or guard.effects.assigned or guard.effects.yields else _thunk(test)
        if site.jumps:  # after a jump the condition must not be evaluated
            test = self._choice(guard.number, _flow("next_turn", node, guard.number), test, False)
        node.test = _flow("turn", node.test, site.number, test, again)
        return [*before, node]

    def _final_within(self, target: int) -> list[int]:
        """The outermost `finally` block that a jump to this site leaves, if any."""
        return [site for site in self._finals if site >= target][:1]

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.stmt:
        jump: Jump = guards.JUMPS[type(node)]
        return _if(_flow(f"{jump.name.lower()}_", node, self._loops[-1], *self._final_within(self._loops[-1])), [node])

    visit_Continue = visit_Break

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        if not self._depth:
            return node
        self.defers_return = True
        really = _flow("return_", node, node.value, *self._final_within(0))
        return _if(really, [_at(ast.Return(_flow("result", node)), node)])

    # Exceptions

    def _protected(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """Rewrites a block from which an exception may go on to more of the user's code."""
        count, result = len(self.sites), self.block(block)
        if len(self.sites) == count:
            return result
        return [_at(ast.With([ast.withitem(_flow("protect", block[0]))], result), block[0])]

    def visit_With(self, node: ast.With) -> ast.AST:
        node.items, node.body = list(map(self.visit, node.items)), self._protected(node.body)
        return node

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.AST:
        rewrite_rest = self._protected if node.finalbody else self.block
        node.body = self._protected(node.body)
        for handler in node.handlers:
            handler.body = rewrite_rest(handler.body)
        node.orelse, node.finalbody = rewrite_rest(node.orelse), self.block(node.finalbody)
        return node

    visit_TryStar = visit_Try

    def visit_Suspend(self, node: guards.Suspend) -> list[ast.stmt]:
        self._finals.append(site := self._site("`finally`", node).number)
        body = self.block(node.body)
        self._finals.pop()
        return [_do("suspend", node, site), *body]

    def visit_Resume(self, node: guards.Resume) -> ast.stmt:
        return _do("resume", node, self._finals[-1])

    # Functions. Nested ones are left as they are, and converted when they are made, as they may become callbacks.

    def visit_Call(self, node: ast.Call) -> ast.AST:
        callee: Any = node.func
        if isinstance(callee, ast.Attribute) and callee.end_lineno != node.lineno:  # as Python reports such a call
            node.lineno, node.col_offset = (
                callee.end_lineno or 0,
                max((callee.end_col_offset or 0) - len(callee.attr), 0),
            )
        self.generic_visit(node)
        node.func = _call(RUNTIME, "call", node, node.func)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        return _call(RUNTIME, "define", node, node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list.append(_at(ast.Attribute(ast.Name(RUNTIME, ast.Load()), "define", ast.Load()), node))
        return node

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef
