"""Help with timing."""

from thalweg._engine.core import placement
from thalweg._listing import listing

__dir__ = listing(__name__)


def sync_devices() -> None:
    """Waits until all ops have finished. Only those on a GPU can outlast their calls."""
    placement.wait_for_the_gpu()
