"""The command `thalweg`.

Each public module here is a subcommand. Its docstring is its help, `configure` declares its arguments, and `execute`
returns its exit status. All are imported for every command, so they import Thalweg's ops only when they run.
Bad input raises ValueError, OSError or an OpError, which `main` prints with no traceback.
"""

import argparse
import importlib
import io
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import thalweg
from thalweg._alias import API_LEVEL
from thalweg._cli._terminal import printable
from thalweg._engine.formats.paths import without_passwords

_INTERRUPTED, _BROKEN_PIPE = 130, 141  # what a shell reports for these signals


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(without_passwords(message)))  # it may quote a URL that is in the wrong place


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the subcommand that `argv`, or else the command line, names. Returns its exit status."""
    parser = _Parser("thalweg", description="TensorFlow 2, rebuilt in Python.", allow_abbrev=False)
    version = f"thalweg {thalweg.__version__} (TensorFlow API {API_LEVEL})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for stem in (x.name for x in pkgutil.iter_modules(__path__) if not x.name.startswith("_")):
        name, module = stem.replace("_", "-"), importlib.import_module(f"{__name__}.{stem}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(execute=module.execute, parser=command)
        module.configure(command)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model's names may be in any script
    try:
        status = arguments.execute(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`. Python would try to flush once more when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        print(f"{arguments.parser.prog}: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except (ValueError, OSError, MemoryError, thalweg.errors.OpError) as problem:
        print(f"{arguments.parser.prog}: {without_passwords(_explained(problem))}", file=sys.stderr)
        return 1


def _explained(problem: BaseException) -> str:
    if isinstance(problem, OSError) and problem.filename:
        return printable(f"{problem.filename}: {problem.strerror}.")
    text = f"There is not enough memory. {problem}" if isinstance(problem, MemoryError) else str(problem)
    text = re.sub(r", called at .*", "", text)  # which would be the command's own line
    return "\n".join(map(printable, text.rstrip().split("\n")))
