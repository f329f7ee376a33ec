"""The run log on SQLite. integration/test_postgres.py has the slower tests, with many processes."""

import contextlib
import os
import shutil
import sqlite3
import sys
import warnings

import pytest

from tests.runs.any_database import *  # noqa: F403
from tests.runs.any_database import STORED, check_stored_run, logged
from tests.runs.support import eventually, query, queued, started, steps
from thalweg import runs
from thalweg.runs import _database, _queue, _run


def test_a_stored_database_opens(database, ask):
    database.parent.mkdir()
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript((STORED / "runs.sql").read_text("utf-8"))
    check_stored_run(ask("show", "stored"))


def test_the_default_places(no_courier, monkeypatch, command):
    monkeypatch.delenv("THALWEG_RUNS_DATABASE")
    monkeypatch.delenv("THALWEG_RUNS_QUEUE")
    logged(1)
    assert os.listdir() == ["runs.db-queue"] and "`thalweg runs sync`" in command(status=1).err
    command("sync", "--database", "sqlite:///runs.db")
    assert "finished" in command("--database", "./runs.db", "list").out and not command().err


def test_a_locked_database_holds_nothing_up(database, monkeypatch, caplog):
    database.parent.mkdir()
    monkeypatch.setattr(_run, "LAST_WAIT", 0.1)
    with contextlib.closing(sqlite3.connect(database)) as other, monkeypatch.context() as patch:
        patch.setattr(_database, "_engine", lambda *_: pytest.fail("Training's own process tried to connect."))
        other.execute("BEGIN EXCLUSIVE")
        logged(100)
        assert "`thalweg runs sync`" in caplog.text
    eventually(lambda: not queued())
    assert steps() == list(range(100))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
def test_fork_and_kill():
    code = """
        run = runs.Run()
        run.log({"x": 0}, 0)
        if not os.fork():
            run.log({"x": 1}, 1)
            os._exit(0)
        os.wait()
        if not os.fork():  # it outlives its parent, whose end must be noticed all the same
            sys.stdin.read()
            os._exit(0)
        run.log({"x": 2}, 2)
        run.sync()
        run.log({"x": 3}, 3)
        os.kill(os.getpid(), 9)
    """
    with started(code) as process:
        assert process.wait() == -9
        eventually(lambda: not queued())
    assert steps() == [0, 1, 2, 3] and query("SELECT status FROM thalweg_runs") == [("killed",)]


def test_delivered_files_are_deleted_during_a_long_run(no_courier, monkeypatch, ask):
    monkeypatch.setattr(_queue, "_FILE_BYTES", 1000)
    with runs.Run() as run:
        for step in range(100):
            run.log({"x": step}, step)
        assert len(queued()) > 3 and ask("list")[0]["status"] == "running" and len(queued()) == 1
    assert ask("list")[0]["status"] == "finished" and steps() == list(range(100))


def test_ctrl_c_at_any_line_of_the_queue(no_courier, monkeypatch, ask):
    monkeypatch.setattr(_queue, "_FILE_BYTES", 0)
    returned, lines_left = [], 0

    def interrupt(frame, event, argument):
        nonlocal lines_left
        lines_left -= event == "line"
        if not lines_left:
            raise KeyboardInterrupt
        return interrupt if frame.f_code.co_name in ("_write_waiting", "begin_file") else None

    with warnings.catch_warnings(action="ignore", category=ResourceWarning), runs.Run() as run:
        for step in range(35):
            lines_left, tracer = step + 1, sys.gettrace()
            with contextlib.suppress(KeyboardInterrupt):
                sys.settrace(interrupt)
                run.log({"x": step}, step)
                returned.append(step)
            sys.settrace(tracer)
    assert ask("list")[0]["status"] == "finished" and 0 < len(returned) < 35
    assert {*returned} <= {*steps()} and len({*steps()}) == len(steps())


def test_a_deleted_queue_is_put_back(no_courier, command):
    with runs.Run() as run:
        run.log({"x": 0}, 0)
        command("sync")
        run.log({"x": 1}, 1)
        shutil.rmtree("queues")
        run.log({"x": 2}, 2)
    command("sync")
    assert steps() == [0, 1, 2]


@contextlib.contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (queued()[0].stat().st_size + 100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("memory", [10_000, 500])
def test_a_full_disk(no_courier, command, caplog, monkeypatch, memory):
    monkeypatch.setattr(_queue, "_MOST_IN_MEMORY", memory)
    with runs.Run() as run:
        with full_disk():
            for step in range(50):
                run.log({"x": step}, step)
            assert not run.sync()
        assert run.sync()
    command("sync")
    assert steps() == list(range(kept := len(steps()))) and caplog.text.count("wait in memory") == 1
    assert kept == 50 if memory > 500 else f"lost {50 - kept} events" in caplog.text


def test_a_file_that_is_no_queue_or_no_database(no_courier, command, database):
    logged(1)
    queued()[0].with_name("0.queue").write_text("words")
    database.parent.mkdir()
    database.write_text("These are not tables. " * 20)
    assert "not a database" in command("sync", status=1).err and database.read_text().startswith("These")
    database.unlink()
    assert "0.rejected" in command("sync", status=1).err and steps() == [0]
