"""The command `thalweg`.

Each public module here is a subcommand. Its docstring is its help, `configure` declares its arguments, and `execute`
returns its exit status. All are imported for every command, so they import Thalweg's ops only when they run.
"""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence

import thalweg
from thalweg._alias import API_LEVEL


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the subcommand that `argv`, or else the command line, names. Returns its exit status."""
    parser = argparse.ArgumentParser("thalweg", description="TensorFlow 2, rebuilt in Python.", allow_abbrev=False)
    version = f"thalweg {thalweg.__version__} (TensorFlow API {API_LEVEL})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for stem in (x.name for x in pkgutil.iter_modules(__path__) if not x.name.startswith("_")):
        name, module = stem.replace("_", "-"), importlib.import_module(f"{__name__}.{stem}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(execute=module.execute, parser=command)
        module.configure(command)
    arguments = parser.parse_args(argv)
    return arguments.execute(arguments)
