"""Help with timing."""


def sync_devices() -> None:
    """Waits until all ops have finished. It returns at once, since each op finishes before its own call returns."""
