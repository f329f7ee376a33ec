"""No spelling of a URL, right or wrong, brings its password into the open."""

import argparse
import socket
import traceback
from pathlib import Path

import pytest
import sqlalchemy as sql

import thalweg as tf
from thalweg import runs
from thalweg.runs import _database
from thalweg.runs._address import Address

HALVES = "hunter", "tango"  # any piece of a password is a leak
REFUSED = [
    "postgresql://me:hunter@tango@{}/db",
    "postgresql://me:hunter@tango/x:y@{}/db",
    "postgresql://me:hunter?tango@{}/db",
    "postgresql://me:hunter%00tango@{}/db",
    "postgresql://me:hunter/db",
    "postgresql://m/e:hunter@{}/db",
    "postgresql://me%3Ahunter@{}/db",
    "postgresql://{}/db?password=hunter@tango",
    "postgresql://{}/db&password=hunter",
    "postgresql:/me:hunter@{}/db",
    " postgresql://me:hunter@{}/db",
    "me:hunter@{}/db",
    "host=127.0.0.1 password=hunter",
    "mysql://me:hunter@{}/db",
    "sqlite://me:hunter@/db",
]
REFUSED_WITH_DRIVER = ["postgresql://{}/db?password=hunter&tango=1", "postgresql://{}/?dbname=password%3Dhunter"]
ACCEPTED = [
    "postgresql://me:hunter%40%3F%25tango@{}/db",
    "postgres://me:hunter: /#'\"\\é%tango@{}/db",
    "postgresql+psycopg://me@{}/db?password=hunter%26 tango&sslpassword=tango",
]


@pytest.fixture
def nowhere():
    """An address on loopback at which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def check(*texts):
    on_disk = [(str(path), path.is_file() and path.read_bytes()) for path in Path().rglob("*")]
    assert not [half for half in HALVES if half in repr([texts, on_disk])]


@pytest.mark.parametrize("url", REFUSED + REFUSED_WITH_DRIVER, ids=range(len(REFUSED + REFUSED_WITH_DRIVER)))
def test_malformed_urls(url, nowhere, no_courier, command, monkeypatch):
    monkeypatch.setattr(_database, "_engine", lambda *_: pytest.fail("It tried to connect."))
    if url in REFUSED_WITH_DRIVER:
        pytest.importorskip("psycopg")
    with pytest.raises(ValueError) as raised:
        runs.Run(database=url.format(nowhere))
    assert raised.value.__context__ is None
    check(traceback.format_exception(raised.value), command("--database", url.format(nowhere), status=1))


@pytest.mark.parametrize("url", ACCEPTED, ids=range(len(ACCEPTED)))
def test_a_server_that_is_down(url, nowhere, no_courier, command, monkeypatch):
    pytest.importorskip("psycopg")
    monkeypatch.setenv("THALWEG_RUNS_DATABASE", url := url.format(nowhere))
    with runs.Run(url, {"arguments": [f"--database={url}"], "url": sql.make_url(url), "db_password": "tango"}) as run:
        tf.summary.text("command", f"train.py --database {url}", 0)
    printed = [command(action, "--json", status=1) for action in ("list", "sync")]
    assert all(f"me@{nowhere}/db" in x.err for x in printed)
    check(printed, vars(run), Address().cause(OSError(f"It said {url} and {Address().url.password}")))
    assert Address().queue == Address(f"postgresql://me:another@{nowhere}/db?sslmode=require").queue
    assert Address().queue != Address(f"postgresql://me@{nowhere}/other").queue


def test_a_url_in_the_wrong_place(no_courier, command, ask):
    url = "postgresql://me:hunter@tango@127.0.0.1/db?password=tango"
    runs.Run(config={url: 1, "url": url, "other": argparse.Namespace(password="hunter tango")}).close()
    config = ask("list")[0]["config"]
    assert config["url"] == "postgresql://me:***@127.0.0.1/db?password=***"
    check(config)
    check([command(*x, status=2) for x in ([url], ["list", url], [f"--databse={url}"])])
    check([command(*x, url, status=1) for x in (["show"], ["history", 1], ["sync", "--queue"])])


def test_secrets_in_settings(no_courier, ask):
    kept = {"pad_token": "<pad>", "max_tokens": 5, "hf_tokenizer": "bert", "words": ["secret", "garden", "--rate", "1"]}
    secrets = {
        "argv": ["train.py", "--db-password", "hunter", "--api_key=tango"],
        "command": "train.py --password hunter",
        "json": '{"password": "hunter"}',
        "objects": [argparse.Namespace(secret_key="hunter"), argparse.Namespace(argv=["--passwd", "tango"])],
        "WANDB_API_KEY": "hunter",
        "hf_token": "tango",
    }
    runs.Run(config=kept | secrets).close()
    config = ask("list")[0]["config"]
    assert {key: config[key] for key in kept} == kept
    assert config["argv"] == ["train.py", "--db-password", "***", "--api_key=***"]
    check(config)
