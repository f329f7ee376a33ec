"""Writes the index that says which module defines each raw op. Run it after adding, moving or removing an op."""

import inspect
from collections import defaultdict
from pathlib import Path

from thalweg._engine.core import registry

families = defaultdict(list)


class Noting(dict):
    """A registry that notes which module is being imported when an op is defined."""

    def __setitem__(self, name, op):
        frame = inspect.currentframe()
        while frame.f_code.co_name != "<module>":
            frame = frame.f_back
        module = frame.f_globals["__name__"].removeprefix("thalweg._engine.")
        # The ops that hold functions get their gradients from other modules.
        families["functional.everything" if module.startswith("functional.") else module].append(name)
        super().__setitem__(name, op)


registry.OPS = Noting()
registry.load()
lines = [" ".join([module, *sorted(names)]) + "\n" for module, names in sorted(families.items())]
Path(registry.INDEX_FILE).write_text("".join(lines), encoding="ascii")
