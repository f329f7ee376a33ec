"""Switches for what errors and logs show."""

import sys
from collections.abc import Sequence

from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core.context import OBSERVERS, context
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.observers import set_observer
from thalweg._engine.core.tensor import CPU, Tensor


def enable_traceback_filtering() -> None:
    """Leaves Thalweg's own frames out of the tracebacks of failed ops and traces. This is the default."""
    PROCESS.filter_tracebacks = True


def disable_traceback_filtering() -> None:
    """Keeps every frame in tracebacks."""
    PROCESS.filter_tracebacks = False


def is_traceback_filtering_enabled() -> bool:
    """Whether Thalweg's own frames are left out of tracebacks."""
    return PROCESS.filter_tracebacks


def _log_placement(op: Applied) -> Sequence[Tensor]:
    print(f"{op.type} {'ran' if context.graph is None else 'will run'} on {CPU}", file=sys.stderr)
    return op.outputs


def set_log_device_placement(enabled: bool) -> None:
    """Prints to standard error each op that is run eagerly or added to a graph, with its device."""
    set_observer("placement", _log_placement if enabled else None)


def get_log_device_placement() -> bool:
    """What `set_log_device_placement` last set."""
    return "placement" in OBSERVERS
