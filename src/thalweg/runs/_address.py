"""Which database is meant, where its queue is, and how to speak of it without its password."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import re
from pathlib import Path
from typing import Any

import platformdirs

from thalweg._engine.formats.paths import HIDDEN, without_passwords

_DEFAULT = "runs.db"
# Not every "token" is one: models have a `pad_token` and `max_tokens`.
_SECRET = r"pass(?:word|wd|phrase)|secret|(?<![a-z])pwd\b|api[-_]?key|(?:access|api|auth|hf|hub)[-_]?token(?![a-z])"
_SECRET_KEY = re.compile(_SECRET, re.IGNORECASE)
_FLAG = rf"(?<![\w-])--?[\w.-]{{0,40}}(?:{_SECRET})[\w-]{{0,40}}"
_SECRET_FLAG = re.compile(_FLAG, re.IGNORECASE)
_AFTER_SECRET = re.compile(rf"""(?is)((?:{_SECRET})[\w-]{{0,40}}(?:\s*=|['"]\s*:)|{_FLAG}(?:\s|['"],)).*""")
# What decides which tables a connection reaches: libpq's keyword, and the variable that stands in for it.
_PLACE = {
    "user": "PGUSER",
    "host": "PGHOST",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "hostaddr": "PGHOSTADDR",
    "service": "PGSERVICE",
    "options": "PGOPTIONS",
}
_MALFORMED = (
    "The database must be a file's path, or a URL like postgresql://user:password@host:5432/name. In a password, "
    "write @ as %40, ? as %3F and & as %26. For a file with such a name, put sqlite:/// first."
)


class RunLogError(OSError):
    """The run log can't do what was asked. The message holds no password."""


def is_secret(key: str) -> bool:
    """Whether a setting's name says that its value must not be kept."""
    return _SECRET_KEY.search(key) is not None


def is_secret_flag(word: object) -> bool:
    """Whether the next word of a command line is such a value."""
    return isinstance(word, str) and _SECRET_FLAG.fullmatch(word) is not None


def without_secrets(text: str) -> str:
    """A repr, JSON or a command line, cut after the first such name, since there's no telling where its value ends."""
    return _AFTER_SECRET.sub(rf"\1{HIDDEN}", text)


def _required(module: str, requirement: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ModuleNotFoundError(f"The run log needs {module}: pip install '{requirement}'", name=module) from None


def _server_url(text: str) -> Any:
    """Refuses any text in which a piece of the password could be taken for something else, which messages show."""
    sqlalchemy, url = importlib.import_module("sqlalchemy"), None
    with contextlib.suppress(sqlalchemy.exc.ArgumentError, ValueError):  # these quote the text
        url = sqlalchemy.make_url(text)
    if (
        url is None
        or re.search(r"(?s)[@?].*@|\0|%00", text)
        or ("@" in text and url.username is None)
        or ":" in (url.username or "")
        or any("=" in part for part in (url.username, url.host, url.database) if part)
    ):
        raise ValueError(_MALFORMED)
    if url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise ValueError(f"The run log supports SQLite, and PostgreSQL through psycopg, but not {url.drivername}.")
    known = {x.keyword.decode() for x in _required("psycopg", "psycopg[binary]").pq.Conninfo.get_defaults()}
    if unknown := sorted(url.query.keys() - known):
        is_quotable = not any(map(is_secret, url.query))
        raise ValueError(f"PostgreSQL has no connection option {unknown[0]!r}." if is_quotable else _MALFORMED)
    return url.set(drivername="postgresql+psycopg")


class Address:
    """A database: a URL, or the path of an SQLite file. Only `url` may hold a password."""

    file: Path | None = None
    url: Any = None

    def __init__(self, database: Any = None) -> None:
        sqlalchemy = _required("sqlalchemy", "thalweg[runs]")
        if isinstance(database, sqlalchemy.URL):
            database = database.render_as_string(hide_password=False)
        text = os.fsdecode(os.environ.get("THALWEG_RUNS_DATABASE") or _DEFAULT if database is None else database)
        self._text = text
        if found := re.fullmatch(r"(?s)sqlite(?:\+pysqlite)?://(?:/(.*))?", text):
            if "?" in text:
                raise ValueError("The run log takes no options in an SQLite URL.")
            self._name_file(found[1] or "")
        elif re.search(r"(?is)://|:.*@|password\s*=", text):
            self._name_server(_server_url(text))
        else:
            self._name_file(text)

    def _name_file(self, path: str) -> None:
        if path in ("", ":memory:"):
            raise ValueError("The run log needs a file for its SQLite database.")
        self.file = Path(os.path.realpath(os.path.expanduser(path)))
        self.label = str(self.file)
        self.queue = _queue_folder(self.label) or Path(f"{self.file}-queue")

    def _name_server(self, url: Any) -> None:
        given = {"user": url.username, "host": url.host, "port": url.port, "dbname": url.database}
        place = {key: url.query.get(key) or given.get(key) or os.environ.get(name, "") for key, name in _PLACE.items()}
        place["port"] = str(place["port"] or 5432)
        self.url, self.label = url, "postgresql://{user}@{host}:{port}/{dbname}".format(**place)
        if "=" in self.label or self.label.count("://") > 1:
            raise ValueError(_MALFORMED)
        self.queue = _queue_folder(repr(place)) or platformdirs.user_state_path("thalweg") / "runs" / _digest(place)

    def __repr__(self) -> str:
        return self.label

    def without_passwords(self, text: str) -> str:
        """Users' text, with the password of each URL in it masked: that of this one, whatever it holds."""
        return without_passwords(text if self.url is None else text.replace(self._text, self.label))

    def cause(self, problem: BaseException) -> str:
        """One line about a failure, from which the password is cut even if a server or driver has quoted it."""
        inner = getattr(problem, "orig", None) or problem  # SQLAlchemy adds the statement and its values
        text = self.without_passwords(str(inner))
        if self.url is not None:
            in_query = [x for key, values in self.url.normalized_query.items() if is_secret(key) for x in values]
            for secret in filter(None, (self.url.password, os.environ.get("PGPASSWORD"), *in_query)):
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        return text.strip().partition("\n")[0].rstrip(".") or type(inner).__name__


def _digest(place: object) -> str:
    return hashlib.sha256(os.fsencode(str(place))).hexdigest()[:16]


def _queue_folder(place: str) -> Path | None:
    root = os.environ.get("THALWEG_RUNS_QUEUE")
    return Path(root).absolute() / _digest(place) if root else None
