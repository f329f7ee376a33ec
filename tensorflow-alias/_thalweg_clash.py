"""Refuses `import tensorflow` if the real package is installed beside our `tensorflow.py`, which it would hide.

The .pth file imports this whenever Python starts, so it imports nothing more unless there is a clash.
"""

import os
import sys

_FOLDER = os.path.dirname(__file__)
_REAL = os.path.join(_FOLDER, "tensorflow", "__init__.py")


def _refuse(module):
    from importlib.metadata import distributions

    owners = [x.name for x in distributions(path=[_FOLDER]) if "tensorflow/__init__.py" in map(str, x.files or ())]
    removal = f"pip uninstall {' '.join(sorted(owners))}" if owners else f"delete {os.path.dirname(_REAL)}"
    raise ImportError(
        f"Both the real TensorFlow and Thalweg's stand-in for it are installed in {_FOLDER}.\n"
        f"  To use Thalweg: {removal}\n"
        "  To use TensorFlow, and Thalweg only through `thalweg run`: pip uninstall tensorflow",
        name="tensorflow",
    )


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "tensorflow":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin == _REAL:
            spec.loader.exec_module = _refuse
        return spec


if os.path.exists(_REAL):
    sys.meta_path.insert(0, _Finder)
