"""The distribution named `tensorflow`. Its files are laid out as pip would, without building a wheel."""

import re
import shutil
import tomllib

import pytest

from tests.alias.processes import ROOT, python, run_code, write_files
from thalweg._alias import API_LEVEL

FOLDER = ROOT / "tensorflow-alias"
PROJECT = tomllib.loads((FOLDER / "pyproject.toml").read_text())
START = "import importlib.util, site; site.addsitedir('site'); assert importlib.util.find_spec('tensorflow'); "
IMPORT = "import tensorflow; print(tensorflow.__version__)"


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "site").mkdir()
    for source, target in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items():
        shutil.copy(FOLDER / source, tmp_path / "site" / target)
    return tmp_path


def test_has_the_api_level_as_its_version_and_cannot_be_published():
    version = PROJECT["tool"]["hatch"]["version"]
    assert re.search(version["pattern"], (FOLDER / version["path"]).read_text())["version"] == API_LEVEL
    assert "Private :: Do Not Upload" in PROJECT["project"]["classifiers"]


def test_plain_import_works_despite_what_an_uninstall_leaves(installed):
    (installed / "site/tensorflow/include").mkdir(parents=True)
    assert run_code(installed, START + IMPORT).stdout.strip() == API_LEVEL


def test_names_a_real_tensorflow_beside_it(installed):
    real = {
        "tensorflow/__init__.py": "",
        "tensorflow_cpu-2.0.dist-info/METADATA": "Name: tensorflow_cpu\nVersion: 2.0\n",
        "tensorflow_cpu-2.0.dist-info/RECORD": "tensorflow/__init__.py,,\n",
    }
    write_files(installed / "site", real)
    assert "pip uninstall tensorflow_cpu" in run_code(installed, START + IMPORT, status=1).stderr
    assert python(installed, "-m", "thalweg", "run", "-c", START + IMPORT).stdout.strip() == API_LEVEL


def test_says_that_it_needs_thalweg(installed):
    assert "needs Thalweg to be installed" in python(installed, "-I", "-S", "-c", START + IMPORT, status=1).stderr
