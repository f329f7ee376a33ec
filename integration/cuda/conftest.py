"""These tests run on an emulated GPU, or with `--gpu` on a real one. The emulation would leak into other suites."""

import zlib

import pytest

import thalweg as tf
from thalweg._engine.base import settings


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real GPU")
    parser.addoption(
        "--sample", type=int, default=1, metavar="N", help="run one in N of the records and random programs"
    )


def pytest_collection_modifyitems(config, items):
    def is_chosen(item):
        is_one_of_many = {"record", "seed"} & set(item.fixturenames)
        return not is_one_of_many or zlib.crc32(item.name.encode()) % config.getoption("sample") == 0

    items[:] = filter(is_chosen, items)


@pytest.fixture(autouse=True, scope="session")
def machine(request, tmp_path_factory, empty_kernel_cache):
    """The emulated GPU, or None."""
    settings.PROCESS.filter_tracebacks = False
    if request.config.getoption("gpu"):
        assert tf.config.list_physical_devices("GPU"), "There is no GPU."
        yield None
        return
    from integration.cuda.emulation import driver, libraries, machine

    with pytest.MonkeyPatch.context() as patch:
        driver.install(tmp_path_factory.mktemp("driver"), patch)
        libraries.install(patch)
        yield machine.machine


@pytest.fixture
def calls(machine):
    """Counts the calls of the emulated driver and libraries, from now on."""
    if machine is None:
        pytest.skip("only the emulated GPU counts calls")
    machine.calls.clear()
    return machine.calls


@pytest.fixture(autouse=True)
def exact_and_lawful(machine):
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    if machine:
        faults, machine.faults = machine.faults, []
        assert not faults, faults[0]
