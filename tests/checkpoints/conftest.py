import os

import pytest


@pytest.fixture(autouse=True)
def no_fsync(monkeypatch):
    """Waiting for the disk would take most of the time, and no test here cuts the power."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
