"""Functions that see every op as it is called. While there are none, eager shortcuts and plans don't look for them."""

from collections.abc import Callable, Sequence

from thalweg._engine.core import registry
from thalweg._engine.core.context import OBSERVERS, reconsider_shortcuts
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor

Observer = Callable[[Applied], Sequence[Tensor]]  # it gives the outputs that the op's caller should get


def set_observer(key: str, observer: Observer | None, sees_copies: bool = True) -> None:
    """Adds, replaces or removes the observer that has this key. Copies are the ops of inlined or imported graphs."""
    OBSERVERS.pop(key, None)
    if observer is not None:
        OBSERVERS[key] = observer, sees_copies
        for op in list(registry.OPS.values()):
            op._plans.table.clear()
    reconsider_shortcuts()
