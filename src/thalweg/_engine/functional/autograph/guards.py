"""Arranges statements so that a jump can be recorded instead of taken: what it would skip is put under a guard."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from thalweg._engine.functional.autograph.sites import Jump

JUMPS = {ast.Continue: Jump.CONTINUE, ast.Break: Jump.BREAK, ast.Return: Jump.RETURN}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Guard(ast.stmt):
    """Runs its body unless a jump is pending. One that holds a loop's `else` also ends that loop's `break`."""

    _fields = ("body", "ends_loop")

    def __init__(self, body: list[ast.stmt], ends_loop: bool) -> None:
        self.body, self.ends_loop = body, ends_loop


class Suspend(ast.stmt):
    """Runs a `finally` block with the pending jump set aside. Its body ends with a `Resume`."""

    _fields = ("body",)

    def __init__(self, body: list[ast.stmt]) -> None:
        self.body = body


class Resume(ast.stmt):
    """Takes up the jump that was set aside."""


def _blocks(node: Any) -> Iterator[list[ast.stmt]]:
    if not isinstance(node, _SCOPES):
        yield from (getattr(node, name) for name in ("body", "orelse", "finalbody") if hasattr(node, name))
        yield from (part.body for part in getattr(node, "handlers", ()) or getattr(node, "cases", ()))


def exits(block: list[ast.stmt]) -> set[Jump]:
    """The jumps that may leave the block."""
    found = set()
    for node in block:
        if type(node) in JUMPS:
            found.add(JUMPS[type(node)])
        elif isinstance(node, ast.For | ast.While):
            found |= (exits(node.body) & {Jump.RETURN}) | exits(node.orelse)
        else:
            found.update(*map(exits, _blocks(node)))
    return found


def _always_jumps(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    return type(last) in JUMPS or (isinstance(last, ast.If) and _always_jumps(last.body) and _always_jumps(last.orelse))


def _guard(block: list[ast.stmt], ends_loop: bool = False) -> list[ast.stmt]:
    return [ast.copy_location(Guard(body=block, ends_loop=ends_loop), block[0])] if block else []


def add_guards(function: ast.FunctionDef) -> None:
    """Rearranges the function's body in place."""
    if Jump.RETURN in exits(function.body) and not _always_jumps(function.body):
        function.body.append(ast.copy_location(ast.Return(None), function))
    _arrange(function.body)


def _arrange(block: list[ast.stmt]) -> None:
    for index, node in enumerate(block):
        if index + 1 < len(block) and exits([node]):
            rest = block[index + 1 :]
            del block[index + 1 :]
            # After `if c: return`, the rest is just the other branch, which saves a conditional.
            if isinstance(node, ast.If) and _always_jumps(node.body) != _always_jumps(node.orelse):
                (node.orelse if _always_jumps(node.body) else node.body).extend(rest)
            else:
                block += _guard(rest)
        if isinstance(node, ast.For | ast.While) and exits(node.body):
            node.orelse = _guard(node.orelse, ends_loop=True)
        elif isinstance(node, ast.Try | ast.TryStar):
            if exits(node.body):
                node.orelse = _guard(node.orelse)
            if node.finalbody and exits([node]):
                body = [*node.finalbody, ast.copy_location(Resume(), node)]
                node.finalbody = [ast.copy_location(Suspend(body=body), node)]
        for inner in _blocks(node):
            _arrange(inner)
