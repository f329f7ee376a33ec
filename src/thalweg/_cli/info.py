"""Describes this installation: the processor, threads, devices and the kernel cache, which it can clear."""

import argparse
import os
import re
import stat
import sys
import textwrap
from pathlib import Path
from typing import Any

import thalweg
from thalweg._alias import API_LEVEL
from thalweg._cli import _options
from thalweg._cli._terminal import counted, print_json, print_table, size

# A key, or the name under which an entry is written. The folder may be one that holds other things too.
_ENTRY_STEM = r"([0-9a-f]{64}|partial-[a-z0-9_]{8})"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear-cache", action="store_true", help="delete the cache's entries, and nothing else")
    _options.add_json(parser)


def _entries(folder: Path, suffix: str) -> dict[str, int]:
    """The path and the size of each of the cache's own files."""
    found = {}
    for name in os.listdir(folder) if folder.is_dir() else ():
        if re.fullmatch(_ENTRY_STEM + re.escape(suffix), name):
            try:
                if stat.S_ISREG((status := (folder / name).lstat()).st_mode):
                    found[str(folder / name)] = status.st_size
            except FileNotFoundError:  # another process has trimmed the cache
                pass
    return found


def _cache(clear: bool) -> dict[str, Any]:
    from thalweg._engine.targets import object_cache

    folder, suffix = object_cache._folder(), object_cache._SUFFIX
    cleared = _entries(folder, suffix) if clear else {}
    for path in cleared:
        Path(path).unlink(missing_ok=True)
    entries = _entries(folder, suffix)
    report = {"folder": str(folder), "entries": len(entries), "bytes": sum(entries.values())}
    report["limit_bytes"] = object_cache._MOST_BYTES
    return report | ({"cleared": {"entries": len(cleared), "bytes": sum(cleared.values())}} if clear else {})


def _report(clear: bool) -> dict[str, Any]:
    from thalweg._engine.base import settings
    from thalweg._engine.targets.cpu.machine import running

    machine, config = running(), thalweg.config
    versions = {"thalweg": thalweg.__version__, "tensorflow_api": API_LEVEL, "python": sys.version.split()[0]}
    return {
        "versions": versions | {name: sys.modules[name].__version__ for name in ("numpy", "llvmlite")},
        "cpu": {
            "name": machine.cpu,
            "triple": machine.triple,
            "vector_bits": machine.vector_bits,
            "dot_products": list(machine.word_types),
            "features": sorted(x[1:] for x in machine.features.split(",") if x.startswith("+")),
        },
        "threads": machine.threads,
        "available_cpus": settings.cores(),
        "devices": [
            {"name": x.name, "type": x.device_type, "details": config.experimental.get_device_details(x)}
            for x in config.list_physical_devices()
        ],
        "cache": _cache(clear),
    }


def execute(arguments: argparse.Namespace) -> int:
    report = _report(arguments.clear_cache)
    if arguments.json:
        print_json(report)
        return 0
    cpu, cache = report["cpu"], report["cache"]
    products = f", dot products of {' and '.join(cpu['dot_products'])}" if cpu["dot_products"] else ""
    sections = {
        "Versions": [", ".join(f"{name.replace('_', ' ')} {x}" for name, x in report["versions"].items())],
        "CPU": [f"{cpu['name']} ({cpu['triple']}), {cpu['vector_bits']}-bit vectors{products}"],
        "Features": textwrap.wrap(" ".join(cpu["features"]), 100, break_on_hyphens=False),
        "Threads": [f"{report['threads']}, on {counted(report['available_cpus'], 'CPU')}. THALWEG_THREADS sets it."],
        "Devices": ["  ".join([x["name"], *(f"{k}={v}" for k, v in x["details"].items())]) for x in report["devices"]],
        "Cache": [
            f"{cache['folder']}: {counted(cache['entries'], 'file')}, {size(cache['bytes'])}",
            "THALWEG_CACHE_DIR moves it, and `thalweg info --clear-cache` clears it.",
        ],
    }
    if cleared := cache.get("cleared"):
        sections["Cache"][1] = f"Cleared {counted(cleared['entries'], 'file')}, {size(cleared['bytes'])}."
    print_table(((title * (i == 0), x) for title, lines in sections.items() for i, x in enumerate(lines)), indent="")
    return 0
