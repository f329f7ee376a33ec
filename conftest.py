"""What keeps the tests of every suite independent of each other, and of the user's files."""

import os
import signal
import sys

import pytest

# The oracle turns oneDNN on only for some processors, and without it refuses channels-first convolutions.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"


@pytest.fixture(autouse=True, scope="session")
def empty_kernel_cache(tmp_path_factory):
    """Every run compiles its kernels afresh, and leaves the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THALWEG_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background job starts with SIGINT ignored, and the tests of Ctrl-C would then wait for ever."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(autouse=True)
def no_global_seed():
    for library in filter(None, map(sys.modules.get, ("thalweg", "tensorflow"))):
        library.random.set_seed(None)
