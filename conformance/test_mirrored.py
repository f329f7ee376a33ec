"""What tests/distribute expects of MirroredStrategy is what TensorFlow does.

Logical devices can only be made before TensorFlow's first op, so the tests run in a new process, with this plug-in.
"""

import pytest
import tensorflow

from tests.alias.processes import ROOT, python


def pytest_configure():
    cpu = tensorflow.config.list_physical_devices("CPU")[0]
    tensorflow.config.set_logical_device_configuration(cpu, [tensorflow.config.LogicalDeviceConfiguration()] * 3)


@pytest.fixture
def tf():
    return tensorflow


def test_tensorflow_agrees(tmp_path):
    (tmp_path / "pytest.ini").touch()
    options = "-c", "pytest.ini", "--noconftest", "-p", "conformance.test_mirrored", "--tb=short"
    tests = ROOT / "tests/distribute/test_mirrored.py"
    result = python(tmp_path, "-m", "pytest", *options, tests, status=None, PYTHONPATH=str(ROOT))
    assert result.returncode == 0, result.stdout
