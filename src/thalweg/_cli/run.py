"""Runs a Python program in which `import tensorflow` gives Thalweg."""

import argparse
import os
import signal
import subprocess
import sys

from thalweg._alias import STAND_IN_FOLDER


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"
    kind = parser.add_mutually_exclusive_group()
    for flag, meaning in [("-m", "a module's name"), ("-c", "Python code")]:
        kind.add_argument(flag, dest="kind", action="store_const", const=flag, help=f"the program is {meaning}")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the program, and the arguments that it gets")


def execute(arguments: argparse.Namespace) -> int:
    """Hands over to Python itself, with our `tensorflow.py` ahead of any other, for its child processes too."""
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        arguments.parser.error("name a script, or a module after -m")
    command = [sys.executable, arguments.kind or "--", *program]
    path = os.pathsep.join(filter(None, [STAND_IN_FOLDER, os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path}
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    # Windows can't replace a process. There Ctrl-C reaches both, and is the program's to handle.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    return subprocess.call(command, env=environment)
