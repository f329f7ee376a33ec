"""What statements read and change, and which variables may yet be read at each point of a function."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from thalweg._engine.functional.autograph.guards import JUMPS, Guard, Suspend
from thalweg._engine.functional.autograph.sites import MUTATORS, Effects, Jump, Live, Path, Read, Reads, Step

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*FUNCTIONS, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NOTHING: Reads = frozenset()


def walk(nodes: Iterable[Any], closed: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    """The nodes and those under them, but not what is inside nested scopes, nor the targets of comprehensions."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.comprehension):
            waiting += node.iter, *node.ifs
        elif not isinstance(node, closed):
            waiting += ast.iter_child_nodes(node)


def _bound_by(node: Any) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return getattr(node, "name", None) or getattr(node, "rest", None)  # def, class, except, and patterns


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes if (name := _bound_by(node))}


def _nonlocals(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}


def _without(live: Iterable[Read], names: set[str]) -> Reads:
    return frozenset(read for read in live if read[0] not in names)


def reads(*nodes: Any) -> Reads:
    """All that the nodes read from their own scope, now or from a nested function later."""
    found: set[Read] = set()
    waiting = [node for node in nodes if node is not None]
    while waiting:
        node, attributes = waiting.pop(), []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                found.add((node.id, *reversed(attributes)))
        elif isinstance(node, FUNCTIONS):
            body: list[Any] = [node.body] if isinstance(node, ast.Lambda) else node.body
            own = _bound(walk(body)) | {x.arg for x in ast.iter_child_nodes(node.args) if isinstance(x, ast.arg)}
            found |= _without(reads(*body), own - _nonlocals(walk(body)))
            waiting += node.args, *getattr(node, "decorator_list", ())
        elif isinstance(node, _COMPREHENSIONS):
            found |= _without(reads(*ast.iter_child_nodes(node)), _bound(walk(x.target for x in node.generators)))
            waiting.append(node.generators[0].iter)
        else:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                found.add((node.target.id,))
            waiting += ast.iter_child_nodes(node)
    return frozenset(found)


def _path(node: ast.AST, assigned: set[str]) -> list[Path]:
    """The expression as a path, if it is one. A subscript by a variable that is being assigned could be any."""
    steps = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            steps.append(Step("attribute", node.attr))
        elif isinstance(node.slice, ast.Constant):
            steps.append(Step("constant", node.slice.value))
        elif isinstance(node.slice, ast.Name) and node.slice.id not in assigned:
            steps.append(Step("variable", node.slice.id))
        else:
            steps.append(Step("any"))
        node = node.value
    return [(node.id, tuple(reversed(steps)))] if isinstance(node, ast.Name) else []


def is_endless(node: ast.AST) -> bool:
    """Whether this is `while True`."""
    return isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and bool(node.test.value)


class Analysis:
    """Liveness in one function, whose guards are in place.

    It errs towards "live". Erring the other way would not give a wrong result: a variable that a tensor conditional or
    loop changes without passing it on is left unbound.
    """

    def __init__(self, function: ast.FunctionDef) -> None:
        self.live: dict[ast.AST, Live] = {}
        self.entering: dict[ast.AST, Reads] = {}
        self.leaving: dict[ast.AST, Reads] = {}
        scopes = [node for node in walk(function.body) if isinstance(node, (*_SCOPES, ast.GeneratorExp))]
        self.captured = reads(*scopes)  # these may be read at any time
        self._assigned_by = {x.name: _nonlocals(ast.walk(x)) for x in scopes if isinstance(x, ast.FunctionDef)}
        self._block(function.body, dict.fromkeys(Jump, _NOTHING), _NOTHING)

    def effects(self, *parts: ast.AST) -> Effects:
        """What these statements or expressions may change."""
        nodes = list(walk(parts))
        found = Effects(_bound(nodes))
        assigned = found.assigned
        assigned.update(*(self._assigned_by.get(node.id, ()) for node in nodes if isinstance(node, ast.Name)))
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                found.stored += _path(node, assigned)
            elif isinstance(node, ast.Attribute) and node.attr in MUTATORS:
                found.mutated += _path(node.value, assigned)
            elif isinstance(node, ast.Yield | ast.YieldFrom):
                found.yields = True
            if isinstance(node, ast.Subscript) and any(read[0] in assigned for read in reads(node.slice)):
                found.indexed += _path(node.value, assigned)
        return found

    def _block(self, block: list[ast.stmt], after: Live, on_error: Reads) -> Reads:
        """What is live before the block."""
        live = after[Jump.NONE]
        for node in reversed(block):
            live = self._statement(node, {**after, Jump.NONE: live}, on_error) | on_error
        return live

    def _statement(self, node: ast.stmt, after: Live, on_error: Reads) -> Reads:
        self.live[node] = after
        if type(node) in JUMPS:
            return after[JUMPS[type(node)]] | reads(node)
        if isinstance(node, ast.Raise):
            return reads(node)
        if isinstance(node, Guard | Suspend):
            return self._block(node.body, after, on_error)
        if isinstance(node, ast.If):
            self.entering[node] = self._block(node.orelse, after, on_error)
            return _before([node.test], self._block(node.body, after, on_error) | self.entering[node])
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, after, on_error)
        if isinstance(node, ast.With):
            return _before(node.items, self._block(node.body, after, on_error))
        if isinstance(node, ast.Try | ast.TryStar):
            return self._try(node, after, on_error)
        if isinstance(node, ast.Match):
            cases = [_before([x.pattern], reads(x.guard) | self._block(x.body, after, on_error)) for x in node.cases]
            last = node.cases[-1]
            complete = isinstance(last.pattern, ast.MatchAs) and not (last.pattern.pattern or last.guard)
            return reads(node.subject).union(*cases, () if complete else after[Jump.NONE])
        if isinstance(node, ast.AnnAssign) and node.value is None:
            return after[Jump.NONE]
        return _before([node], after[Jump.NONE])

    def _loop(self, node: ast.For | ast.While, after: Live, on_error: Reads) -> Reads:
        leaving = self._block(node.orelse, after, on_error)
        target, test = ([node.target], []) if isinstance(node, ast.For) else ([], [node.test])
        if node not in self.entering:
            self.entering[node] = _before(target, self._block(node.body, dict.fromkeys(Jump, _NOTHING), _NOTHING))
            self.entering[node] |= _without(reads(*test), _bound(walk(test)))
        turn = self.entering[node] | (_NOTHING if is_endless(node) else leaving)  # live where the loop may end
        while True:
            end = _before(test, turn)
            inside = {**after, Jump.NONE: end, Jump.CONTINUE: end, Jump.BREAK: after[Jump.NONE]}
            turn, earlier = turn | _before(target, self._block(node.body, inside, on_error)), turn
            if turn == earlier:
                break
        self.live[node], self.leaving[node] = {**inside, Jump.NONE: turn}, leaving
        return _before([node.test if isinstance(node, ast.While) else node.iter], turn)

    def _try(self, node: ast.Try | ast.TryStar, after: Live, on_error: Reads) -> Reads:
        if node.finalbody:
            before = {jump: self._block(node.finalbody, {**after, Jump.NONE: after[jump]}, on_error) for jump in Jump}
            # The block is traced once for all the ways out.
            self._block(node.finalbody, {**after, Jump.NONE: _NOTHING.union(*after.values())}, on_error)
            after = before
        handlers = [
            reads(x.type) | _without(self._block(x.body, after, on_error), {x.name or ""}) for x in node.handlers
        ]
        succeeded = self._block(node.orelse, after, on_error)
        return self._block(node.body, {**after, Jump.NONE: succeeded}, on_error.union(*handlers))


def _before(nodes: list[Any], live: Reads) -> Reads:
    """What is live before code that has no statements inside it."""
    certain = walk(nodes, closed=(*_SCOPES, *_COMPREHENSIONS, ast.BoolOp, ast.IfExp))
    return _without(live, _bound(certain)) | reads(*nodes)
