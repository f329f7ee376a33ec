"""What the analysis of a function's source tells the code that traces it."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Jump(enum.IntEnum):
    """Where control is going."""

    NONE = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3


Read = tuple[str, ...]  # a variable and attributes of it: `self.cell.size` is ("self", "cell", "size")
Reads = frozenset[Read]
Live = dict[Jump, Reads]  # what may yet be read, for each way of going on

GROWERS = frozenset({"append", "appendleft", "extend", "extendleft", "insert", "add", "update"})
MUTATORS = GROWERS | {"pop", "popleft", "remove", "discard", "clear", "setdefault", "sort", "reverse"}


class Step(NamedTuple):
    """An attribute, or a subscript by a constant, by a variable, or by anything else."""

    kind: str  # "attribute", "constant", "variable" or "any"
    key: Any = None


Path = tuple[str, tuple[Step, ...]]  # a variable, and the way from it to a place


@dataclass
class Effects:
    """What a statement may change."""

    assigned: set[str] = field(default_factory=set)
    stored: list[Path] = field(default_factory=list)  # attributes and items that are assigned
    mutated: list[Path] = field(default_factory=list)  # objects on which a method such as `append` is called
    indexed: list[Path] = field(default_factory=list)  # objects subscripted by a variable that is assigned
    yields: bool = False


@dataclass
class Site:
    """One conditional or loop. Sites are numbered so that each comes after those around it."""

    number: int
    what: str  # such as "`if`", for messages
    line: int
    effects: Effects
    live: Live | None = None  # where a conditional ends, or a loop's turn does. In an expression anything may be.
    tests: bool = False  # whether only the truth of the expression matters
    entering: Reads = frozenset()  # live where an `else` starts, or read by a loop's turn before it is assigned
    # For loops:
    leaving: Reads = frozenset()  # live when the loop runs out
    jumps: bool = False
    has_else: bool = False
    endless: bool = False


class Plan(NamedTuple):
    """What all calls of one converted function share."""

    sites: list[Site]
    captured: Reads  # by nested functions, which may run at any time
    parameters: frozenset[str]
    nonlocals: frozenset[str]
