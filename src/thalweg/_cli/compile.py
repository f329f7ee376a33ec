"""Compiles a model of fixed shapes to an object file and a C header, which need neither Python nor a runtime."""

import argparse
import re
from pathlib import Path

from thalweg._cli import _options
from thalweg._cli._terminal import listed


def _prefix(text: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a letter followed by letters, digits and underscores")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_model(parser)
    add = parser.add_argument
    add("--target", metavar="TRIPLE", help="such as aarch64-linux-android or wasm32-wasi (default: this system)")
    add("--cpu", help="such as x86-64-v3 or native (default: the oldest that is supported)")
    add("--name", type=_prefix, default="model", help="the files are NAME.o and NAME.h, and the function NAME_run")
    add("-o", "--output-dir", metavar="FOLDER", type=Path, default=Path(), help="where to write them (default: here)")


def execute(arguments: argparse.Namespace) -> int:
    from thalweg._cli._models import open_model
    from thalweg._cli._models.model import fixed_shapes
    from thalweg._engine.formats import files
    from thalweg._engine.runtime.standalone import compile_library
    from thalweg._engine.targets.standalone.platforms import machine_for

    machine, model = machine_for(arguments.target, arguments.cpu), open_model(arguments)
    signature = model.runnable(arguments.signature, dict(arguments.shape))
    if model.format == "frozen graph" and not arguments.fetch:  # a C program relies on their number and order
        raise ValueError(
            f"Name each of the frozen graph's outputs with --fetch. It ends in {listed(signature.outputs)}."
        )
    library = compile_library(model.survey(signature, fixed_shapes(signature.required)), arguments.name, machine)
    stem = arguments.output_dir / arguments.name
    code, header = stem.with_suffix(".obj" if "windows" in machine.triple else ".o"), stem.with_suffix(".h")
    with files.replacing(code, follow=True) as first, files.replacing(header, follow=True) as second:
        first.write(library.code)
        second.write(library.header.encode("ascii"))
    print(f"Wrote {code} and {header} for {machine.triple}.")
    return 0
