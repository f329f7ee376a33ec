"""Data types, shapes, errors and nests: what every other layer speaks in."""
