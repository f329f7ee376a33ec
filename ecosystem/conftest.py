"""The pytest plugin under which other projects' tests run. It chooses the library, seeds tests and records outcomes."""

import importlib.util
import random
import sys
import zlib

import numpy as np
import pytest

# The first posts to port 9000. The second names a bucket, which TensorFlow would reach past Python's blocked sockets.
NAME_A_HOST = ("::test_RemoteMonitor", "::test_disk_io_store_remote_working_dir_is_preserved")


def skip_if_backend(backend, reason):
    """The decorator that Keras's tests import from here."""
    return pytest.mark.skipif(backend == "tensorflow", reason=reason)


def pytest_addoption(parser):
    parser.addoption("--outcomes", help="a file to which each test's outcome is appended")
    parser.addoption("--share", default="0/1", help="K/N: deal the tests into N shares by their ids, and run share K")


def pytest_configure(config):
    if not importlib.util.find_spec("tensorflow"):
        import thalweg

        thalweg.install()
    if path := config.getoption("outcomes"):
        config.pluginmanager.register(Recorder(path))


def pytest_collection_modifyitems(config, items):
    share, shares = map(int, config.getoption("share").split("/"))
    items[:] = [x for x in items if digest(x.nodeid) % shares == share and not x.nodeid.endswith(NAME_A_HOST)]
    # Sonnet's doctests leave its layers patched, and in half precision.
    items.sort(key=lambda item: "doctest_test.py" in item.nodeid)


def pytest_collectstart(collector):
    seed(collector.nodeid)


@pytest.fixture(autouse=True)
def seeded_in_an_empty_folder(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    seed(request.node.nodeid)


def digest(name):
    """A number below 2**31 that depends only on the name."""
    return zlib.crc32(name.encode()) >> 1


def seed(name):
    """Many tests draw unseeded inputs. This gives each the same ones, whatever ran before it."""
    number = digest(name)
    random.seed(number)
    np.random.seed(number)
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(number)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(number)


class Recorder:
    """Appends `outcome, id, seconds, message` as each test ends, so that a crash loses nothing."""

    def __init__(self, path):
        self.path = path

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.write(report, report.duration)

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(report, 0)

    def write(self, report, seconds):
        crash = getattr(report.longrepr, "reprcrash", None)
        message = " ".join((crash.message if crash else report.longreprtext[-300:]).split())[:300]
        with open(self.path, "a") as file:
            print(report.outcome, report.nodeid, f"{seconds:.2f}", message, sep="\t", file=file)
