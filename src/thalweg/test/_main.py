"""Runs a file's tests or benchmarks from the command line."""

import argparse
import re
import sys
import unittest
from collections.abc import Iterator, Sequence

from thalweg.test._benchmark import Benchmark


def _descendants(cls: type[Benchmark]) -> Iterator[type[Benchmark]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _descendants(subclass)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the main module's tests and exits. With `--benchmark_filter=REGEX`, runs the benchmarks that match."""
    program, *arguments = sys.argv if argv is None else argv
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--benchmark_filter", "--benchmarks")
    options, others = parser.parse_known_args(arguments)
    if options.benchmark_filter is None:
        unittest.main(argv=[program, *others])
    chosen = [
        (cls, name)
        for cls in dict.fromkeys(_descendants(Benchmark))
        for name in dir(cls)
        if name.startswith("benchmark") and callable(getattr(cls, name)) and not cls.is_abstract()
        if options.benchmark_filter == "all" or re.search(options.benchmark_filter, f"{cls.__qualname__}.{name}")
    ]
    if not chosen:
        raise ValueError(f"No benchmark matches {options.benchmark_filter!r}.")
    for cls, name in chosen:
        getattr(cls(), name)()
