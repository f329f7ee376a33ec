"""The size of a framework's files and those of all that it requires, as installed in this environment."""

import compileall
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks.frameworks import JAX, PYTORCH, TENSORFLOW, THALWEG
from benchmarks.process import ROOT

DISTRIBUTIONS = {THALWEG: "thalweg", TENSORFLOW: "tensorflow-cpu", JAX: "jax", PYTORCH: "torch"}


def _files(name, extras=()):
    distribution = metadata.distribution(name)
    files = {Path(file.locate()).resolve() for file in distribution.files}
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            files |= _files(needed.name, needed.extras)
    return files


def _bytes(paths):
    return sum(path.stat().st_size for path in paths if path.is_file())


def _own_bytes():
    """An editable install lists no sources. This is what a plain one would hold, bytecode included."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "src/thalweg", folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        compileall.compile_dir(folder, quiet=1)
        return _bytes(Path(folder).rglob("*"))


def run(framework, _):
    own = _own_bytes() if framework == THALWEG else 0
    return {"megabytes": (own + _bytes(_files(DISTRIBUTIONS[framework]))) / 1e6}
