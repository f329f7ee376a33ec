"""Describes this installation: the processor, threads, devices and the kernel cache, which it can clear."""

import argparse
import sys
import textwrap
from typing import Any

import thalweg
from thalweg._alias import API_LEVEL
from thalweg._cli import _options
from thalweg._cli._terminal import counted, print_json, print_table, size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear-cache", action="store_true", help="delete the cache's entries, and nothing else")
    _options.add_json(parser)


def _cache(clear: bool) -> dict[str, Any]:
    from thalweg._engine.targets import object_cache

    cleared = object_cache.entries() if clear else {}
    for path in cleared:
        path.unlink(missing_ok=True)
    entries = object_cache.entries()
    report = {"folder": str(object_cache.folder()), "entries": len(entries), "bytes": sum(entries.values())}
    report["limit_bytes"] = object_cache.MOST_BYTES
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
