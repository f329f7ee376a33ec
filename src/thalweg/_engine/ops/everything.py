"""Importing this defines every op in the package."""

import importlib
import pkgutil

from thalweg._engine import ops

for _module in pkgutil.iter_modules(ops.__path__):
    importlib.import_module(f"{ops.__name__}.{_module.name}")
