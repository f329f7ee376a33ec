"""Describes a model: its signatures, variables and size, and any op that Thalweg can't run."""

from __future__ import annotations

import argparse
import math
from typing import TYPE_CHECKING, Any

from thalweg._cli import _options
from thalweg._cli._terminal import counted, print_json, print_table, printable, size

if TYPE_CHECKING:
    from thalweg._cli._models.model import Model, Port

_PICTURES = (".dot", ".svg", ".png", ".pdf")
_MOST_ROWS = {"variables": 30, "constants": 10}


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser, runs=False)
    parser.add_argument("--all", action="store_true", help="list all variables and constants, not just the largest")
    formats = "draw it, as .dot or, with Graphviz, as .svg, .png or .pdf"
    parser.add_argument("--graph", metavar="FILE", type=_options.ending(_PICTURES), help=formats)
    _options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    from thalweg._cli._models import open_model

    model = open_model(arguments)
    report = _report(model, arguments.signature)
    if arguments.graph:
        from thalweg._cli._picture import draw

        _options.check_spares(arguments.graph, model.files())
        draw(model.boxes(model.signature(arguments.signature)), arguments.graph)
    if arguments.json:
        print_json(report)
    else:
        _print(report, arguments.all)
    return 0


def _ports(ports: dict[str, Port]) -> dict[str, Any]:
    return {
        name: {"dtype": x.dtype.name, "shape": x.shape._dims}
        | ({"quantization": dict(zip(("scale", "zero_point"), x.quantization))} if x.quantization else {})
        | ({"optional": True} if x.optional else {})
        | ({} if x.dense else {"dense": False})
        for name, x in ports.items()
    }


def _unsupported(model: Model) -> list[dict[str, Any]]:
    """One entry for each op, with the reason for its first node."""
    found: dict[str, dict[str, Any]] = {}
    for op, reason, signatures in model.obstacles():
        entry = found.setdefault(op, {"op": op, "nodes": 0, "reason": reason, "signatures": []})
        entry.update(nodes=entry["nodes"] + 1, signatures=sorted({*entry["signatures"], *signatures}))
    return [found[op] for op in sorted(found)]


def _report(model: Model, key: str | None) -> dict[str, Any]:
    signatures = model.signatures() if key is None else {key: model.signature(key)}
    files = {str(path): path.stat().st_size for path in model.files()}
    return {
        "path": str(model.path),
        "format": model.format,
        "details": model.details(),
        "bytes": sum(files.values()),
        "files": files,
        "signatures": {
            key: {"inputs": _ports(x.inputs), "outputs": _ports(x.outputs)} for key, x in signatures.items()
        },
        "variables": [x._asdict() for x in model.variables()],
        "constants": [x._asdict() for x in model.constants()],
        "ops": dict(model.ops().most_common()),
        "unsupported": _unsupported(model),
    }


def _remarks(port: dict[str, Any]) -> str:
    if steps := port.get("quantization"):
        return f"scale {steps['scale']:.8g}, zero point {steps['zero_point']}"
    return "optional" if "optional" in port else "sparse or ragged" if "dense" in port else ""


def _print(report: dict[str, Any], everything: bool) -> None:
    from thalweg._cli._models.model import shape_text

    extent = f"{size(report['bytes'])} in {counted(len(report['files']), 'file')}"
    print(printable(f"{report['path']}: {report['format']}, {extent}"))
    details = ((name.replace("_", " "), x) for name, x in report["details"].items() if x)
    print_table((name, x if isinstance(x, str) else "  ".join(x)) for name, x in details)
    for key, signature in report["signatures"].items():
        print(f"\nSignature {printable(key)}")
        print_table(
            (side[:-1], name, port["dtype"], shape_text(port["shape"]), _remarks(port))
            for side, ports in signature.items()
            for name, port in ports.items()
        )
        if not signature["outputs"] and report["format"] != "SavedModel":
            print("  Name its outputs with --fetch. --graph draws the nodes to choose from.")
    for title, most in _MOST_ROWS.items():
        if tensors := report[title]:
            elements, total = sum(math.prod(x["shape"]) for x in tensors), sum(x["bytes"] for x in tensors)
            print(f"\n{counted(len(tensors), title[:-1])}: {counted(elements, 'element')}, {size(total)}")
            shown = tensors if everything or len(tensors) <= most else sorted(tensors, key=lambda x: -x["bytes"])[:most]
            print_table([(size(x["bytes"]), x["dtype"], shape_text(x["shape"]), x["name"]) for x in shown], right=[0])
            if len(shown) < len(tensors):
                print(f"  and {len(tensors) - len(shown):,} more, which --all lists")
    if ops := report["ops"]:
        verdict = "Thalweg can't run these:" if report["unsupported"] else "Thalweg has them all."
        print(f"\n{counted(sum(ops.values()), 'node')} of {counted(len(ops), 'op')}. {verdict}")
        print_table(
            (x["op"], counted(x["nodes"], "node"), f"stops {', '.join(x['signatures']) or 'no signature'}", x["reason"])
            for x in report["unsupported"]
        )
