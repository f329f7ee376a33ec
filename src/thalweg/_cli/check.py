"""Lists the TensorFlow names in your source code that Thalweg lacks. It doesn't run the code."""

import argparse
from pathlib import Path
from typing import Any

from thalweg._cli import _options
from thalweg._cli._terminal import counted, print_json, printable, progress

_NAMES_ARE_MISSING = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"The exit status is {_NAMES_ARE_MISSING} if a name is missing, or else 1 if some code wasn't checked."
    )
    add = parser.add_argument
    add(
        "paths", metavar="PATH", type=Path, nargs="*", default=[Path()], help="files, notebooks or folders (default: .)"
    )
    add("--all", action="store_true", help="also list the uses under a guard, such as hasattr or `except ImportError`")
    _options.add_json(parser)


def _spelt(parts: tuple[str, ...]) -> str:
    return ".".join(("tf", *parts[1:]))


def _report(roots: list[Path]) -> dict[str, Any]:
    from thalweg._cli._names import files, lookup

    if absent := [path for path in roots if not path.exists()]:
        raise FileNotFoundError(f"There is no {absent[0]}.")
    found: dict[str, list[dict[str, Any]]] = {"missing": [], "guarded": [], "unchecked": []}
    names, reasons = set(), set()

    def skip(path: object, reason: str) -> None:
        found["unchecked"].append({"file": str(path), "reason": reason})

    walks = (files.sources_under(root, lambda fault: skip(fault.filename, files.explained(fault))) for root in roots)
    paths = list(dict.fromkeys(path for walk in walks for path in walk))
    if not paths:
        raise ValueError(f"There are no .py or .ipynb files under {', '.join(map(str, roots))}.")
    with progress("check", len(paths), "file") as bar:
        for path in paths:
            bar.update()
            try:
                uses, layout = lookup.uses(path)
            except files.FAULTS as fault:
                skip(path, files.explained(fault))
                continue
            for problem in layout.problems:
                skip(path, problem)
            for position, name, gap, is_guarded in uses:
                names.add(name)
                if gap and gap.is_known:
                    cell, line = layout.locate(position)
                    place = {"file": str(path)} | ({"cell": cell} if cell else {}) | {"line": line}
                    entry = {"name": _spelt(name), "lacks": _spelt(gap.parts), "advice": gap.advice}
                    found["guarded" if is_guarded else "missing"].append(place | entry)
                elif gap and gap.advice not in reasons:
                    reasons.add(gap.advice)
                    skip(path, f"the names under {_spelt(gap.parts)}, here and elsewhere. {gap.advice}")
    return {"files": len(paths), "names": len(names)} | found


def execute(arguments: argparse.Namespace) -> int:
    report = _report(arguments.paths)
    if arguments.json:
        print_json(report)
    else:
        _print(report, arguments.all)
    return _NAMES_ARE_MISSING if report["missing"] else 1 if report["unchecked"] else 0


def _print(report: dict[str, Any], everything: bool) -> None:
    for kind in ("missing", "guarded")[: 1 + everything]:
        for x in report[kind]:
            place = f"{x['file']}:cell {x['cell']}:{x['line']}" if "cell" in x else f"{x['file']}:{x['line']}"
            cause = x["advice"] or f"there is no {x['lacks']}" * (x["lacks"] != x["name"])
            remarks = "; ".join(filter(None, [cause, "guarded" * (kind == "guarded")]))
            print(printable(f"{place}: {x['name']}" + f" ({remarks})" * bool(remarks)))
    for x in report["unchecked"]:
        print(printable(f"{x['file']}: not checked: {x['reason']}"))
    lacking = len({x["name"] for x in report["missing"]})
    verdict = (
        f"Thalweg lacks {lacking:,}, in {counted(len(report['missing']), 'place')}" if lacking else "None is missing"
    )
    print(f"Found {counted(report['names'], 'TensorFlow name')} in {counted(report['files'], 'file')}. {verdict}.")
    if report["guarded"] and not everything:
        print(f"Under guards, --all lists {counted(len(report['guarded']), 'more use')} of missing names.")
