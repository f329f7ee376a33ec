"""The command `thalweg`.

A subcommand is a module here. Its docstring is its help, `configure` declares its arguments, and `execute` returns its
exit status. All are imported for every command, so they import Thalweg's ops only when they run.
"""

import argparse
from collections.abc import Sequence

import thalweg
from thalweg._alias import API_LEVEL
from thalweg._cli import c_api, compile, run

_COMMANDS = {"run": run, "compile": compile, "c-api": c_api}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the subcommand that `argv`, or else the command line, names. Returns its exit status."""
    parser = argparse.ArgumentParser("thalweg", description="TensorFlow 2, rebuilt in Python.", allow_abbrev=False)
    version = f"thalweg {thalweg.__version__} (TensorFlow API {API_LEVEL})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(execute=module.execute, parser=command)
        module.configure(command)
    arguments = parser.parse_args(argv)
    return arguments.execute(arguments)
