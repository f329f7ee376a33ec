import zlib

import pytest

from thalweg._engine.base import settings
from thalweg._engine.targets.cpu.region import Region


@pytest.fixture(autouse=True, scope="session")
def whole_tracebacks():
    """Here the package's own frames are the ones of interest."""
    settings.PROCESS.filter_tracebacks = False


WIDTHS = ("512", "256", "128")  # a machine that lacks one uses the widest that it has


def _at_width(width, monkeypatch):
    monkeypatch.setenv("THALWEG_VECTOR_BITS", width)
    settings.vector_bits.cache_clear()
    yield
    settings.vector_bits.cache_clear()


@pytest.fixture(params=WIDTHS)
def vector_bits(request, monkeypatch):
    """Runs the test at each vector width."""
    yield from _at_width(request.param, monkeypatch)


@pytest.fixture
def vector_bits_by_turns(request, monkeypatch):
    """Runs each case of a parametrised test at one of the widths."""
    yield from _at_width(WIDTHS[zlib.crc32(request.node.name.encode()) % len(WIDTHS)], monkeypatch)


@pytest.fixture
def compiled(monkeypatch):
    """Lists the native regions that are made from now on, and counts their calls in `calls`."""
    regions, bind, initialise = [], Region.bind, Region.__init__

    def record(region, *arguments):
        initialise(region, *arguments)
        region.calls = 0
        regions.append(region)

    def counted(region, symbol_values):
        run = bind(region, symbol_values)

        def call(*arguments):
            region.calls = getattr(region, "calls", 0) + 1
            return run(*arguments)

        return call

    monkeypatch.setattr(Region, "__init__", record)
    monkeypatch.setattr(Region, "bind", counted)
    return regions


@pytest.fixture
def tf():
    """The library under test. Tests that take it can be run on TensorFlow too, by overriding it."""
    import thalweg

    return thalweg
