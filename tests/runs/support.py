"""Fixtures and helpers for the run log's tests. Each suite has its own fixture `database`, which names an empty one."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time

import pytest
import sqlalchemy as sql

from thalweg import _cli
from thalweg.runs import _courier, _database, _run
from thalweg.runs._address import Address, RunLogError


@pytest.fixture(autouse=True)
def settings(database, tmp_path, monkeypatch):
    """Makes the test's database the default one, and ends the runs that the test leaves open."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THALWEG_RUNS_DATABASE", str(database))
    monkeypatch.setenv("THALWEG_RUNS_QUEUE", str(tmp_path / "queues"))
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    yield
    for sink, _ in _run._open_sinks():
        sink.close()


@pytest.fixture
def no_courier(monkeypatch):
    """Events stay in the queue until the test delivers them, which spares the start of a process."""
    monkeypatch.setattr(_courier.Courier, "_delivery", lambda self: None)


@pytest.fixture
def command(capsys):
    """Runs `thalweg runs`, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        try:
            found = _cli.main(["runs", *map(str, arguments)])
        except SystemExit as exit:
            found = exit.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def ask(command):
    """Delivers the queue, and gives an action's answer, which must be strict JSON."""

    def run(*arguments, status=0):
        command("sync")
        return json.loads(command("--json", *arguments, status=status).out, parse_constant=pytest.fail)

    return run


def query(statement):
    with _database.connected(Address()) as connection:
        result = connection.execute(sql.text(statement))
        rows = [tuple(row) for row in result] if result.returns_rows else None
        connection.commit()
        return rows


def steps(tag="x"):
    """The steps of a metric that are in the database now, with any repeats."""
    with contextlib.suppress(RunLogError):
        return [step for (step,) in query(f"SELECT step FROM thalweg_metrics WHERE tag = '{tag}' ORDER BY step")]
    return []


def queued(pattern="*.queue"):
    return sorted(Address().queue.glob(pattern))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It didn't happen within a minute."
        time.sleep(0.02)


def started(code):
    """A Python that runs some code, in which `tf` and `runs` are defined."""
    program = "import os, sys, time, thalweg as tf\nfrom thalweg import runs\n" + textwrap.dedent(code)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", program], text=True, **pipes)
