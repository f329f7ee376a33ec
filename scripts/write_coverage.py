"""Rewrites the lists at the end of docs/coverage.md from the code. Run it after adding or removing a public name."""

import importlib
import inspect
from collections import defaultdict
from pathlib import Path

import thalweg
from thalweg._engine.core import registry

PAGE = Path(__file__).parent.parent / "docs" / "coverage.md"
MARK = "<!-- scripts/write_coverage.py writes the rest of this page. -->\n"
_LISTED_ELSEWHERE = {"tf.raw_ops", "tf.compat.v2"}


def public_modules():
    """Each namespace's shortest path, with what its `dir()` lists."""
    seen, waiting = set(), [("tf", thalweg)]
    for path, module in waiting:
        if module not in seen and module.__name__.startswith("thalweg"):
            seen.add(module)
            members = {name: getattr(module, name) for name in dir(module) if name[0] != "_"}
            waiting += [(f"{path}.{name}", value) for name, value in members.items() if inspect.ismodule(value)]
            yield path, members


def namespaces():
    """Each namespace's names. Those of `tf.compat.v1` leave out what it shares with the current API."""
    found = {}
    for path, members in public_modules():
        if path not in _LISTED_ELSEWHERE:
            shared = found.get(path.replace(".compat.v1", ""), ()) if ".v1" in path else ()
            found[path] = [
                name for name, value in members.items() if not inspect.ismodule(value) and name not in shared
            ]
    return {path: names for path, names in sorted(found.items()) if names}


def lists():
    """The generated part of the page."""
    families = defaultdict(list)
    for name, module in registry.homes().items():
        summary = importlib.import_module(f"thalweg._engine.{module}").__doc__.split("\n")[0].split(". ")[0]
        families["Control flow, lists and Python functions" if module == "functional.everything" else summary].append(
            name
        )
    lines = ["", "## Names", "", "| Namespace | Names |", "| --- | --- |"]
    lines += [f"| `{path}` | `{'` `'.join(names)}` |" for path, names in namespaces().items()]
    lines += ["", "## Raw ops", "", f"There are {len(registry.homes())}.", "", "| Family | Ops |", "| --- | --- |"]
    lines += [f"| {summary.rstrip('.')} | {' '.join(names)} |" for summary, names in families.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + lists(), encoding="utf-8")
