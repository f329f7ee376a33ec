"""What can be learnt from a code object without its source."""

from __future__ import annotations

import dis
from collections.abc import Collection
from types import CodeType
from typing import Any

Callee = tuple[str, ...]  # a global or enclosing variable, and attributes of it

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NEED_SOURCE = _JUMPS | {dis.opmap[name] for name in ("UNARY_NOT", "MAKE_FUNCTION", "STORE_GLOBAL", "STORE_DEREF")}
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_PADDING = ("PUSH_NULL", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "COPY_FREE_VARS", "RESUME", "KW_NAMES")


def straight_line_callees(code: CodeType) -> set[Callee] | None:
    """Everything that the code calls. None if it has control flow, or calls something that is found another way."""
    if not _NEED_SOURCE.isdisjoint(code.co_code[::2]):
        return None
    callees = set()
    stack: list[Callee | None] = [None]  # None is any other value; () is the empty slot that comes with a callee
    for instruction in dis.get_instructions(code):
        name, effect = instruction.opname, dis.stack_effect(instruction.opcode, instruction.arg)
        if name == "PUSH_NULL":
            stack.append(())
        elif name == "LOAD_GLOBAL" or (name == "LOAD_DEREF" and instruction.argval in code.co_freevars):
            stack += [(), (instruction.argval,)][-effect:]
        elif name in _ATTRIBUTES:
            owner = stack.pop()
            stack += [(), (*owner, instruction.argval) if owner else None][-effect - 1 :]
        elif name == "SWAP":
            stack = [None] * len(stack)
        elif name == "PRECALL":  # Python 3.11 counts the arguments as popped here
            del stack[len(stack) + effect :]
        elif name not in _PADDING:
            depth = max(len(stack) + effect, 1)
            if name in _CALLS:
                first, second = stack[depth - 1 : depth + 1]
                if not (first or second) or () not in (first, second):
                    return None
                callees.add(first or second or ())
            stack[min(depth - 1, len(stack)) :] = [None] * max(depth - len(stack), 1)
    return callees


def is_instrumented(code: CodeType) -> bool:
    """Whether pytest has rewritten `assert` statements in the code. It uses names that Python wouldn't allow."""
    return any(name.startswith("@") for name in code.co_names) or any(map(is_instrumented, _nested(code)))


def same_program(running: CodeType, fresh: CodeType, rewritten_lines: Collection[int] = ()) -> bool:
    """Whether code compiled from the source as it is now does what the running code does."""
    if _parameters(running) != _parameters(fresh):
        return False
    if not rewritten_lines and _verbatim(running) == _verbatim(fresh):
        return True
    return _steps(running, rewritten_lines) == _steps(fresh, rewritten_lines)


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _parameters(code: CodeType) -> Any:
    return code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _verbatim(code: CodeType) -> Any:
    constants = [_verbatim(x) if isinstance(x, CodeType) else _constant(x) for x in code.co_consts]
    return code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars, constants


def _constant(value: Any) -> Any:
    return value if isinstance(value, frozenset) else repr(value)  # tells 1 from 1.0


def _steps(code: CodeType, skipped: Collection[int]) -> Any:
    """The instructions, without what depends on the rest of the module: calls on imported names compile differently."""
    steps: list[tuple[Any, ...]] = []
    indices = {}
    for instruction in dis.get_instructions(code):
        indices[instruction.offset] = len(steps)
        name, value = instruction.opname, instruction.argval
        line = instruction.positions and instruction.positions.lineno
        if name in _PADDING or line in skipped:
            continue
        if instruction.opcode in _JUMPS:
            steps.append(("jump", name, value))
        elif isinstance(value, CodeType):
            steps.append(("code", _steps(value, skipped)))
        elif name in _ATTRIBUTES:
            steps.append(("attribute", value))
        elif not skipped or (line and name.startswith(("LOAD", "STORE", "BINARY", "COMPARE")) and value is not None):
            steps.append((name, _constant(value)))
    if skipped:  # the blocks are laid out differently, so order and jumps tell nothing
        return frozenset(step for step in steps if step[0] != "jump")
    return tuple((step[1], indices[step[2]]) if step[0] == "jump" else step for step in steps)
