"""Help with timing."""

from thalweg._engine.core import placement
from thalweg._listing import listing
from thalweg.config._devices import get_visible_devices

__dir__ = listing(__name__)


def sync_devices() -> None:
    """Waits until all ops have finished. Only those on a GPU can outlast their calls."""
    if get_visible_devices("GPU"):
        placement.gpu().wait()
