"""What all assertions share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.graph import Operation
from thalweg._top.values import Assert as Assert


class Report(NamedTuple):
    """What the caller wants of a failure. `data`, if it is given, replaces our own account of it."""

    message: Any = None
    summarize: int | None = None
    name: str | None = None
    data: Sequence[Any] | None = None

    def unless(self, ok: Any, account: Sequence[Any]) -> Operation | None:
        """Fails, when it runs, unless the bool scalar is true."""
        items = [self.message] if self.message is not None else []
        items += account if self.data is None else self.data
        return raw.Assert(ok, items or [""], summarize=self.summarize, name=self.name)

    def text(self, account: str) -> str:
        """The message of an error that is raised at once."""
        return account if self.message is None else f"{self.message} {account}"

    def passed(self) -> Operation | None:
        """What an assertion returns if it is already known to hold: in a graph, an op to depend on."""
        return None if context.graph is None else raw.NoOp(name=self.name)
