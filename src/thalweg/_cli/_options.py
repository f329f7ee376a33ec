"""The options that several commands have."""

import argparse
import codecs
import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"(.+)=(\d{1,9}(?:,\d{1,9})*)?", text, re.ASCII)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like image=1,224,224,3")
    return match[1], tuple(map(int, match[2].split(","))) if match[2] else ()


def _named_value(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not like keep_prob=1 or 'limits=[0.6, 0.7]'")
    return text.partition("=")[::2]


def names(text: str) -> list[str]:
    """The names between commas. One that holds a comma is in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding, such as cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text


def number(kind: type, above: float = -math.inf) -> Callable[[str], float]:
    """The `type` of an option that takes a finite int or float."""

    def parse(text: str) -> float:
        if not above < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a finite number above {above}")
        return value

    parse.__name__ = kind.__name__  # which argparse shows
    return parse


def ending(suffixes: Sequence[str]) -> Callable[[str], Path]:
    """The `type` of an option that names a file to write, whose suffix gives its format."""

    def parse(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text!r} doesn't end in one of {', '.join(suffixes)}")
        return Path(text)

    return parse


def check_spares(output: Path, inputs: Iterable[Path]) -> None:
    """Raises if writing a file would replace an input, under any of its names."""
    if output.exists() and any(map(output.samefile, inputs)):
        raise ValueError(f"{output} is one of the inputs, which it would replace. Name another file.")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_model(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    """Adds what names a model and a part of it, and what a command needs if it `runs` that."""
    parser.add_argument(
        "model", metavar="MODEL", type=Path, help="a SavedModel, frozen graph, checkpoint or TFLite file"
    )
    add = parser.add_argument_group("choosing within the model").add_argument
    add("--signature", metavar="KEY", help="which signature (default: the only one, or serving_default)")
    add("--tags", metavar="TAG,TAG", type=names, help="which graph of a SavedModel (default: the only one, or serve)")
    add("--fetch", metavar="TENSOR", action="append", default=[], help="an output of a frozen graph or a checkpoint")
    if runs:
        add(
            "--shape",
            metavar="INPUT=N,N",
            type=_named_shape,
            action="append",
            default=[],
            help="fixes an input's shape",
        )
        add("--allow-files", metavar="FOLDER", action="append", default=[], help="lets the model read under a folder")
    else:
        parser.set_defaults(shape=[], allow_files=[])


def add_data(parser: argparse.ArgumentParser) -> None:
    """Adds what gives a model's inputs their values."""
    add = parser.add_argument_group("the data").add_argument
    files = add("data", metavar="[INPUT=]FILE", nargs="+", default=[], help=".npy, .npz, CSV, JSON or images")
    files.required = False  # with nargs="*", they couldn't follow an option
    add("--set", metavar="INPUT=JSON", type=_named_value, action="append", default=[], help="one value for all calls")
    add("--batch-size", metavar="N", type=number(int, 0), help="the rows in a call (default: chosen by their size)")
    add("--quantise", action="store_true", help="a quantised model takes and gives real numbers, not its integers")
    add = parser.add_argument_group("CSV and JSON").add_argument
    add("--columns", metavar="[INPUT=]A,B", action="append", default=[], help="the columns of an input, in its order")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a CSV file has one, if that is unclear")
    add("--delimiter", choices=list(DELIMITERS), help="what separates a CSV file's cells, if that is unclear")
    add("--decimal", choices=["point", "comma"], help="the decimal mark of a CSV file, if that is unclear")
    add("--encoding", metavar="NAME", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    add = parser.add_argument_group("images").add_argument
    add("--pixels", metavar=("BLACK", "WHITE"), nargs=2, type=number(float), help="their values, such as 0 1 or -1 1")
    add("--resize", action="store_true", help="stretch each to the size that the model takes")
