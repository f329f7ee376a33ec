"""The run log on a real PostgreSQL server, which these tests start on loopback, and with many processes at once."""

import contextlib
import glob
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
import uuid
from pathlib import Path

import psycopg
import pytest

import thalweg as tf
from tests.runs.any_database import *  # noqa: F403
from tests.runs.any_database import logged
from tests.runs.support import *  # noqa: F403
from tests.runs.support import eventually, query, queued, started, steps
from tests.runs.test_passwords import *  # noqa: F403
from tests.runs.test_passwords import check
from thalweg import runs
from thalweg.runs import _courier, _database
from thalweg.runs._address import Address

PASSWORD = "hunter@:/?&#% '\"\\é tango"
# The server stops, as in a crash, when this process's pipe closes, which it does even on kill -9.
SERVE = 'trap "" INT TERM HUP; "$@" </dev/null & read -r _; kill -CONT $!; kill -QUIT $!; wait'


def program(name):
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "These tests need PostgreSQL's server. On Debian: apt-get install postgresql"
    return found[-1]


class Server:
    def __init__(self, folder):
        self._folder, self._process, self._options = folder, None, {"cwd": folder, "env": {"LC_ALL": "C"}}
        (folder / "password").write_text(PASSWORD, "utf-8")
        if os.getuid() == 0:  # which PostgreSQL refuses
            nobody = pwd.getpwnam("nobody")
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=me", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run([program("initdb"), *options, "data"], check=True, stdout=subprocess.DEVNULL, **self._options)
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.port = placeholder.getsockname()[1]

    def connect(self, name="postgres"):
        options = {"user": "me", "password": PASSWORD, "dbname": name, "autocommit": True}
        return psycopg.connect(host="127.0.0.1", port=self.port, **options)

    def _is_ready(self):
        with contextlib.suppress(psycopg.OperationalError), self.connect():
            return True

    def start(self):
        if self._process is None:
            options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]  # -F: no fsync
            command_line = ["/bin/sh", "-c", SERVE, "sh", program("postgres"), *options]
            self._process = subprocess.Popen(command_line, stdin=subprocess.PIPE, **self._options)
            eventually(self._is_ready)

    def stop(self):
        if self._process is not None:
            self._process.communicate()
            self._process = None

    @contextlib.contextmanager
    def frozen(self):
        """Connections are accepted by the system, and never answered."""
        pid = int((self._folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def _execute(self, statement):
        self.start()
        with self.connect() as connection:
            connection.execute(statement)

    @contextlib.contextmanager
    def new_database(self, options=""):
        self._execute(f"CREATE DATABASE {(name := f'log_{uuid.uuid4().hex}')} {options}")
        yield f"postgresql://me:{urllib.parse.quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"
        self._execute(f"DROP DATABASE {name} WITH (FORCE)")  # its files are slow to delete once they reach the disk


@pytest.fixture(scope="session")
def server():
    with tempfile.TemporaryDirectory() as folder:  # another user can't reach pytest's
        server = Server(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture
def database(server, request, tmp_path):
    if getattr(request, "param", None) == "sqlite":
        yield tmp_path / "runs.db"
    else:
        with server.new_database() as url:
            yield url


on_both = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def test_stopping_the_server_in_mid_training(server, ask, caplog):
    weight, count = tf.Variable(0.0), tf.Variable(0, dtype=tf.int64)
    manager, losses = tf.train.CheckpointManager(tf.train.Checkpoint(weight=weight), "out", None), []

    @tf.function
    def train_step():
        with tf.GradientTape() as tape:
            loss = (weight - 3) ** 2
        weight.assign_sub(1e-4 * tape.gradient(loss, weight))
        tf.summary.scalar("x", loss, count)
        count.assign_add(1)
        return loss

    def train_until(condition):
        def train():
            losses.extend(float(train_step()) for _ in range(50))
            return condition()

        eventually(train)
        manager.save()

    with runs.Run("trained"):
        losses.append(float(train_step()))
        for outage in (1, 2):
            train_until(steps)
            server.stop()
            train_until(lambda outage=outage: caplog.text.count("training goes on") == outage)
            server.start()
            assert len(steps()) < len(losses)
            train_until(lambda outage=outage: caplog.text.count("caught up") == outage)
    assert not queued()
    assert query("SELECT step, value FROM thalweg_metrics ORDER BY step") == list(enumerate(losses))
    assert [x["path"] for x in ask("show", "trained")["artifacts"]] == list(map(os.path.realpath, manager.checkpoints))
    check(caplog.text)


def test_stopping_the_server_between_the_rows_and_their_offset(server):
    with runs.Run() as run:
        run.log({"x": 0}, 0)
        eventually(run.sync)
        with contextlib.closing(server.connect(Address().url.database)) as other:
            other.execute("BEGIN; LOCK thalweg_deliveries IN EXCLUSIVE MODE")  # it can be read, but not advanced
            for step in range(1, 20_000):
                run.log({"x": step}, step)
            eventually(lambda: query("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert steps() == [0]
            server.stop()
        server.start()
        eventually(run.sync)
    assert steps() == list(range(20_000))


@pytest.mark.parametrize("is_delivered_by_a_run", [False, True])
def test_killing_training_while_the_server_is_down(server, command, is_delivered_by_a_run):
    server.stop()
    code = """
        run = runs.Run()
        for step in range(10**9):
            run.log({"x": step}, step)
            print(step, flush=True)
    """
    with started(code) as process:
        warning = process.stderr.readline()
        process.kill()
        assert "Can't use the database" in warning and "training goes on" in warning
        last = int(process.stdout.read().split()[-1])
    check(warning, command("sync", status=1))
    server.start()
    if is_delivered_by_a_run:
        with runs.Run() as run:
            assert run.sync()
    else:
        sync_in_a_process()
    assert steps() in (list(range(last + 1)), list(range(last + 2)))
    assert query("SELECT status FROM thalweg_runs ORDER BY id")[0] == ("killed",)


def sync_in_a_process():
    with started("from thalweg._cli import main; sys.exit(main(['runs', 'sync']))") as process:
        assert process.wait() == 0


def test_exit_while_the_server_hangs(server):
    code = """
        runs.Run().set_as_default()
        for step in range(1000):
            tf.summary.scalar("x", 0.5, step)
    """
    with server.frozen(), started(code) as process:
        _, warning = process.communicate()
        assert process.returncode == 0
    assert "`thalweg runs sync`" in warning
    sync_in_a_process()
    assert steps() == list(range(1000)) and query("SELECT status FROM thalweg_runs") == [("finished",)]


@on_both
def test_a_program_that_never_closes_its_run():
    with started("runs.Run().log({'x': 0}, 0)") as process:
        assert process.communicate() == ("", "")
    assert steps() == [0] and query("SELECT status FROM thalweg_runs") == [("finished",)]


@on_both
def test_a_stuck_delivery_is_begun_again(monkeypatch, caplog):
    monkeypatch.setattr(_courier, "PATIENCE", 2)
    with runs.Run() as run:
        eventually(run.sync)
        with _database.connected(Address(), create=True) as connection, _database.writing(connection):
            run.log({"x": 0}, 0)
            assert not run.sync() and "none in 2 seconds" in caplog.text
        eventually(run.sync)
    assert steps() == [0]


@on_both
def test_processes_that_share_a_queue_and_a_database(command):
    code = """
        import multiprocessing

        def work(run, start):
            run = run or runs.Run("forked")
            for step in range(start, start + 5000):
                run.log({"x": step}, step)
            run.close()

        with runs.Run("parent") as run:
            start = int(sys.stdin.readline())
            child = multiprocessing.get_context("fork").Process(target=work, args=(start and run, start + 5000))
            child.start()
            for step in range(start, start + 5000):
                run.log({"x": step}, step)
            child.join()
    """
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(started(code)) for _ in range(3)]
        for number, process in enumerate(processes):
            print(10_000 * number, file=process.stdin, flush=True)
        while None in [process.poll() for process in processes]:
            command("sync")
            time.sleep(0.05)
        assert [process.returncode for process in processes] == [0] * 3
    command("sync")
    assert steps() == list(range(30_000)) and not queued()
    assert (
        sorted(query("SELECT name, status FROM thalweg_runs"))
        == [("forked", "finished")] + [("parent", "finished")] * 3
    )


def test_a_password_in_the_query_and_a_wrong_one(database, command, caplog, monkeypatch):
    secret = urllib.parse.quote(PASSWORD, safe="")
    monkeypatch.setenv("THALWEG_RUNS_DATABASE", database.replace(secret, f"{secret}wrong"))
    logged(3)
    assert "authentication failed" in caplog.text and "`thalweg runs sync`" in caplog.text
    check(caplog.text, command(status=1))
    monkeypatch.setenv("THALWEG_RUNS_DATABASE", database.replace(f":{secret}", "") + f"?password={secret}")
    check(command("sync", "--json"), command("show", 1, "--json"))
    assert steps() == [0, 1, 2]


def test_an_encoding_that_lacks_characters_is_refused(server, no_courier, command, monkeypatch):
    with server.new_database("ENCODING 'LATIN1' TEMPLATE template0") as url:
        monkeypatch.setenv("THALWEG_RUNS_DATABASE", url)
        logged(1)
        assert "not UTF8" in command("sync", status=1).err and queued()


def test_an_unknown_option_is_named(database):
    with pytest.raises(ValueError, match="option 'sslmood'"):
        runs.Run(database=f"{database}?sslmood=require")
