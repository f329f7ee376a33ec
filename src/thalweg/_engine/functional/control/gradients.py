"""The gradients of If, Case and While."""

from thalweg._engine.functional.control import branches, loops
