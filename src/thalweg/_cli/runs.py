"""Reads the run log: lists runs, shows and compares them, and says which made or used a checkpoint."""

import argparse
from typing import Any

_RUN = "a run's number, name or UUID"


def _add_common(parser: argparse.ArgumentParser) -> None:
    """With no defaults, so that these may come before the action or after it."""
    where = "an SQLite file or a PostgreSQL URL (default: THALWEG_RUNS_DATABASE, or else runs.db)"
    parser.add_argument("--database", metavar="FILE_OR_URL", default=argparse.SUPPRESS, help=where)
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")


def configure(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    parser.set_defaults(action="list", database=None, json=False, queue=None)
    parser.epilog = "The exit status is 1 after a failure or if nothing is found, and 2 for a wrong command line."
    actions = parser.add_subparsers(title="actions", metavar="ACTION")

    def action(name: str, summary: str) -> Any:
        command = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(action=name)
        _add_common(command)
        return command.add_argument

    action("list", "Lists the runs. This is the default.")
    action("show", "Shows a run's settings, metrics and artifacts.")("run", metavar="RUN", help=_RUN)
    add = action("compare", "Puts runs' last metrics, and the settings that differ, side by side.")
    add("runs", metavar="RUN", nargs="+", help=_RUN)
    add = action("history", "Prints a metric's value at each step.")
    add("run", metavar="RUN", help=_RUN)
    add("tag", metavar="TAG", help="the metric's name")
    add = action("which", "Says which runs made or used a checkpoint, SavedModel or file.")
    add("path", metavar="PATH", help="a checkpoint's prefix, file or folder, a SavedModel's folder, or any file")
    add = action("export", "Writes a run's summaries as an event file for TensorBoard.")
    add("run", metavar="RUN", help=_RUN)
    add("folder", metavar="FOLDER", help="where to write it")
    add = action("sync", "Delivers the events that wait on disk.")
    add("--queue", metavar="FOLDER", help="a queue that was meant for another database, or has been moved")


def execute(arguments: argparse.Namespace) -> int:
    from thalweg._cli import _runs

    return _runs.execute(arguments)
