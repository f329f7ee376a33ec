"""Compiles a model of fixed shapes to an object file and a C header, which need neither Python nor a runtime."""

import argparse
import importlib
import re
import sys
from pathlib import Path

import thalweg


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"(.+)=(\d{1,9}(?:,\d{1,9})*)?", text, re.ASCII)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like image=1,224,224,3")
    return match[1], tuple(map(int, match[2].split(","))) if match[2] else ()


def _prefix(text: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a letter followed by letters, digits and underscores")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a SavedModel's folder, a .tflite file or a frozen GraphDef")
    add("--target", metavar="TRIPLE", help="such as aarch64-linux-android or wasm32-wasi (default: this system)")
    add("--cpu", help="such as x86-64-v3 or native (default: the oldest that is supported)")
    add("--name", type=_prefix, default="model", help="the files are NAME.o and NAME.h, and the function NAME_run")
    add("-o", "--output-dir", metavar="FOLDER", type=Path, default=Path(), help="where to write them (default: here)")
    add("--signature", metavar="KEY", help="which one to compile (default: the only one, or serving_default)")
    add("--shape", metavar="INPUT=N,N", type=_named_shape, action="append", default=[], help="fixes an input's shape")
    add("--fetch", metavar="TENSOR", action="append", default=[], help="an output of a frozen graph")


def execute(arguments: argparse.Namespace) -> int:
    """Writes the two files, or else neither."""
    platforms = importlib.import_module("thalweg._engine.targets.standalone.platforms")
    models = importlib.import_module("thalweg._cli._models")
    compiler = importlib.import_module("thalweg._engine.runtime.standalone")
    try:
        machine = platforms.machine_for(arguments.target, arguments.cpu)
        survey = models.load(arguments.model, arguments.signature, arguments.fetch, dict(arguments.shape))
        library = compiler.compile_library(survey, arguments.name, machine)
        stem = arguments.output_dir / arguments.name
        arguments.output_dir.mkdir(parents=True, exist_ok=True)
        code, header = stem.with_suffix(".obj" if "windows" in machine.triple else ".o"), stem.with_suffix(".h")
        code.write_bytes(library.code)
        header.write_text(library.header, "ascii")
    except (ValueError, OSError, thalweg.errors.OpError) as problem:
        print(f"thalweg compile: {problem}", file=sys.stderr)
        return 1
    print(f"Wrote {code} and {header} for {machine.triple}.")
    return 0
