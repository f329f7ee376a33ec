"""Importing this defines the raw ops of datasets and iterators."""

import importlib
import pkgutil

from thalweg._engine import pipelines

for _module in pkgutil.iter_modules(pipelines.__path__):
    importlib.import_module(f"{pipelines.__name__}.{_module.name}")
